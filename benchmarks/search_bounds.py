"""Bounds on weights: what they cost, and how a capped portfolio compares with pruning a full fit."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import duration, heading, row, timed
from benchmarks.workloads import Workload, read
from nearspan import Index
from nearspan.core.arrays import Floats

_KEPT: dict[str, Any] = {"min_weight": -1e3, "max_weight": 1e3}
_BINDING: dict[str, Any] = {"min_weight": 0.1, "max_weight": 0.6}


def table(seed: int) -> None:
    _costs(seed)
    _portfolios(seed)
    _rising_bound()


def _costs(seed: int) -> None:
    heading("Data, family, k", "Plain", "Bounds that it keeps", "Weights from 0.1 to 0.6", "Answers that those change")
    for load in (
        Workload("usgs498", "simplex", 2, 1),
        Workload("usgs498", "simplex", 2, 2000),
        Workload("usgs498", "simplex", 3, 200),
        Workload("usgs498", "subspace", 3, 60),
        Workload("jasper", "simplex", 3, 300),
    ):
        points, queries = load.load(seed)
        query = partial(Index(points).query, queries, load.k, load.family, time_limit=None, threads=1)
        (plain, free), (binding, bounded) = timed(query, 0.5), timed(partial(query, **_BINDING), 0.5)
        kept = timed(partial(query, **_KEPT | ({"min_weight": 0} if load.family == "simplex" else {})), 0.5)[0]
        changed = np.mean(bounded.distance > free.distance * (1 + 1e-9))
        name = f"{load.name}, {len(queries):,} at once"
        row(name, duration(plain / len(queries)), f"{kept / plain:.2f}", f"{binding / plain:.1f}", f"{changed:.0%}")


def _portfolios(seed: int) -> None:
    heading("Weeks of indtrack5", "k, cap", "Pruned at once", "One at a time", "nearspan", "Nearer by", "Lower bound")
    data, start = read("indtrack5"), int(np.random.default_rng(seed).integers(1, 100))
    for first, last, k, cap in ((0, 290, 40, 0.04), (start, start + 190, 40, 0.04), (0, 290, 20, 0.06)):
        points, vector = data["points"][:, first:last].astype(float), data["queries"].ravel()[first:last].astype(float)
        fits = Index(points).query(vector, k, "simplex", max_weight=cap, threads=1)
        at_once, in_turn = (_pruned(points, vector, k, cap, step) for step in (len(points), 1))
        distance = fits.distance[0]
        gains = f"{1 - distance / at_once:.0%}, {1 - distance / in_turn:.0%}"
        figures = (f"{value:.4f}" for value in (at_once, in_turn, distance))
        row(f"{first + 1} to {last}", f"{k}, {cap:.0%}", *figures, gains, f"{fits.lower_bound[0] / distance:.0%}")


def _pruned(points: Floats, vector: Floats, k: int, cap: float, step: int) -> float:
    """Fit on all the points, then drop up to `step` of the smallest weights and refit, until k are left."""
    while True:
        fits = Index(points).query(vector, len(points), "simplex", max_weight=cap, time_limit=None)
        used = fits.indices[0][fits.weights[0] > 0]
        if len(used) <= k:
            return float(fits.distance[0])
        points = points[used[: max(k, len(used) - step)]]


def _rising_bound() -> None:
    limits = (0.01, 0.1, 1.0, 10.0)
    heading("Lower bound over distance", *(f"After {duration(limit)}" for limit in limits))
    for name in ("indtrack2", "indtrack5"):
        data = read(name)
        query = partial(Index(data["points"]).query, data["queries"], 10, "simplex", threads=1)
        answers = (query(time_limit=limit) for limit in limits)
        row(f"{name}, simplex, 10", *(f"{fits.lower_bound[0] / fits.distance[0]:.0%}" for fits in answers))
