"""One regression on many predictors, from raw arrays to the answer, in processor time on one thread."""

from functools import partial
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from benchmarks import regression_peers as peers
from benchmarks.timing import duration, fastest, heading, row
from benchmarks.workloads import read
from nearspan import Fits, Index
from nearspan.core.arrays import Floats, Ints

BY_BIC = {"k": 32, "criterion": "bic", "intercept": True}


class Design(NamedTuple):
    """Unit predictors with Toeplitz correlations, and a unit response from equally spaced ones of equal weight."""

    d: int
    n: int
    true: int
    correlation: float
    ratio: float = 5.0  # of signal to noise

    def __str__(self) -> str:
        return f"{self.d:,} x {self.n:,}, {self.true} true, correlation {self.correlation}, ratio {self.ratio:g}"

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        points = rng.normal(size=(self.n, self.d))
        for j in range(1, self.n):
            points[j] = self.correlation * points[j - 1] + np.sqrt(1 - self.correlation**2) * points[j]
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        signal = points[np.arange(self.true) * (self.n // self.true)].sum(axis=0)
        response = signal + rng.normal(size=self.d) * np.sqrt(signal @ signal / self.d / self.ratio)
        return points, response / np.linalg.norm(response)


PROOFS: tuple[tuple[Design | str, dict[str, Any]], ...] = (
    (Design(2000, 1000, 10, 0.5), {"k": 10}),
    (Design(4000, 2000, 10, 0.7), {"k": 10}),
    (Design(3000, 1500, 20, 0.4, 3), {"k": 20}),
    (Design(1000, 10000, 10, 0.3), {"k": 10, "ridge": 0.1}),
    (Design(800, 4000, 15, 0.6), {"k": 15, "ridge": 0.2}),
    ("ibk_temperature", BY_BIC),
    (Design(1000, 100, 15, 0.5, 2), BY_BIC),
    (Design(500, 60, 18, 0.7, 2), BY_BIC),
)
GUESSES = (
    Design(1000, 1000, 10, 0.9, 1),
    Design(1000, 1000, 100, 0.5),
    Design(500, 3000, 40, 0.7, 3),
    Design(2000, 5000, 60, 0.0),
    Design(1000, 10000, 10, 0.95, 1),
    Design(1000, 10000, 30, 0.3),
    Design(1000, 10000, 100, 0.6),
)


def proofs(seed: int) -> None:
    rng = np.random.default_rng(seed)
    heading("Cases x predictors", "Query", "Build", "Proof", "Peer", "Its time", "Over ours")
    for design, options in PROOFS:
        if isinstance(design, str):
            points, response = read(design)["points"].astype(float), read(design)["queries"][0].astype(float)
        else:
            points, response = design.draw(rng)
        seconds, (building, fits) = fastest(partial(_solve, points, response, {}, 60.0, options), 3.0)
        query = "by BIC" if options is BY_BIC else ", ".join(f"{name} = {value}" for name, value in options.items())
        proof = duration(seconds - building) if fits.status[0] == "optimal" else "unproven"
        if options is BY_BIC:
            name, answer = "lmSubsets", peers.lm_subsets(points, response)
        else:
            name, answer = "OKRidge", None if "ridge" in options else peers.okridge(points, response, options["k"])
        if answer is None:
            row(design, query, duration(building), proof, "none", "", "")
            continue
        name += "" if set(answer[1]) == set(fits.indices[0][fits.weights[0] != 0]) else ", with another set"
        row(design, query, duration(building), proof, name, duration(answer[0]), f"{answer[0] / seconds:,.0f}x")


def guesses(seed: int) -> None:
    """Distances over that of abess: in its time on an index that stores no matrix, and in 1 s after a usual build."""
    rng = np.random.default_rng(seed)
    heading("Cases x predictors, and k", "abess", "Ours", "Distance", "Usual build", "Distance after 1 s")
    for design in GUESSES:
        (points, response), options = design.draw(rng), {"k": design.true}
        allowed, chosen = fastest(partial(peers.abess, points, response, design.true))
        by_rows = {"kind": "gram", "memory_limit": 2 * points.nbytes + 9 * design.n**2}
        seconds, (_, quick) = fastest(partial(_solve, points, response, by_rows, 0.0, options), 0.5)
        for share in np.geomspace(0.3, 3, 10):  # a time limit is on the wall's clock, which other processes share
            longer, (_, fits) = _solve(points, response, by_rows, share * allowed, options)
            if longer <= allowed and fits.distance[0] < quick.distance[0]:
                seconds, quick = longer, fits
        _, (building, usual) = _solve(points, response, {}, 1.0, options)
        ratios = [f"{fits.distance[0] / _distance(points, response, chosen):.3f}" for fits in (quick, usual)]
        row(design, duration(allowed), duration(seconds), ratios[0], duration(building), ratios[1])


def _solve(
    points: Floats, response: Floats, build: dict[str, Any], limit: float, options: dict[str, Any]
) -> tuple[float, tuple[float, Fits]]:
    """The whole time, and then the build's and the answer."""
    began = process_time()
    index = Index(points, threads=1, **build)
    building = process_time() - began
    fits = index.query(response, family="subspace", time_limit=limit, threads=1, **options)
    return process_time() - began, (building, fits)


def _distance(points: Floats, response: Floats, chosen: Ints) -> float:
    return float(np.linalg.norm(np.linalg.lstsq(points[chosen].T, response)[0] @ points[chosen] - response))
