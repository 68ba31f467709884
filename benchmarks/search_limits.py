"""Hard problems, time limits, epsilon, threads, options and memory of the exact search."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import duration, heading, row, timed
from benchmarks.workloads import Workload, read
from nearspan import Index


def hard_ground(seed: int) -> None:
    """One vector a call, with the default time limit."""
    rng, spectra = np.random.default_rng(seed), read("usgs498")["points"].astype(np.float64)
    supports = np.array([rng.choice(len(spectra), 6, replace=False) for _ in range(60)])
    clean = np.einsum("mk,mkd->md", 0.1 + 0.4 * rng.dirichlet(np.ones(6), len(supports)), spectra[supports])
    noisy = clean + 0.01 * np.sqrt((clean**2).mean(axis=1, keepdims=True)) * rng.normal(size=clean.shape)
    signatures, tumours = Workload("cosmic_pcawg", "cone", 12, 200).load(seed)
    digits = Workload("usps", "simplex", 4, 50).load(seed)[1]
    heading("Points, family, k", "Proven within 1 s", "Median", "Mean")
    for name, index, vectors, family, k in (
        ("usgs498", Index(spectra), noisy, "simplex", 6),
        ("cosmic_pcawg", Index(signatures), tumours, "cone", 12),
        ("36,455 digits", Index(_shifted_digits(), kind="gram", memory_limit=1 << 30), digits, "simplex", 4),
    ):
        runs = [timed(partial(index.query, vector, k, family, threads=1), 0) for vector in vectors]
        times, proven = [seconds for seconds, _ in runs], np.mean([fits.status[0] == "optimal" for _, fits in runs])
        row(f"{name}, {family}, {k}", f"{proven:.0%}", duration(np.median(times)), duration(np.mean(times)))


def _shifted_digits() -> np.ndarray:
    """usps, and its shifts by a pixel each way."""
    images = read("usps")["points"].astype(np.float64).reshape(-1, 16, 16)
    images, shifts = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge"), ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2))
    return np.vstack([images[:, down : down + 16, right : right + 16].reshape(-1, 256) for down, right in shifts])


def time_limits(seed: int) -> None:
    heading("Data, family, k", "Setting", "Mean time", "Longest", "Above the best", "Proven", "Mean lower bound")
    for load, settings in (
        (Workload("usgs498", "simplex", 4, 200), ({"time_limit": 0.002}, {"epsilon": 0.01}, {"epsilon": 0.05})),
        (Workload("earthlib", "simplex", 3, 20), ({"time_limit": 0.02},)),
    ):
        points, queries = load.load(seed)
        query = partial(Index(points).query, k=load.k, family=load.family, threads=1)
        best = None
        for setting in ({"time_limit": None}, *settings):
            times, fits = zip(*(timed(partial(query, vector, **setting), 0) for vector in queries), strict=True)
            distances, bounds = np.array([(fit.distance[0], fit.lower_bound[0]) for fit in fits]).T
            best = distances if best is None else best
            proven = np.mean([fit.status[0] != "unproven" for fit in fits])
            name = "`{}={}`".format(*next(iter(setting.items())))
            above, bound = f"{np.mean(distances / best - 1):.2%}", f"{np.mean(bounds / best):.1%}"
            row(load.name, name, duration(np.mean(times)), duration(max(times)), above, f"{proven:.0%}", bound)


def threads(seed: int) -> None:
    heading("Data, family, k", "Vectors a call", "Speed-up on two threads")
    for load in (
        Workload("usgs498", "subspace", 2, 20_000),
        Workload("jasper", "simplex", 3, 2000),
        Workload("usgs498", "simplex", 4, 200),
        Workload("usgs498", "subspace", 4, 1),
        Workload("indtrack5", "simplex", 5, 1),
        Workload("diabetes64", "subspace", 12, 1),
        Workload("earthlib", "subspace", 3, 1),
    ):
        points, queries = load.load(seed)
        query = partial(Index(points).query, queries, load.k, load.family, time_limit=None)
        one, two = (timed(partial(query, threads=count), 0.7)[0] for count in (1, 2))
        row(load.name, f"{len(queries):,}", f"{one / two:.2f}")


def options(seed: int) -> None:
    """Each option's time over the plain query's, once its Gram matrix is cached."""
    loads = (
        Workload("jasper", "simplex", 2, 2000),
        Workload("jasper", "simplex", 3, 300),
        Workload("samson", "cone", 3, 2000),
        Workload("cosmic_pcawg", "cone", 5, 200),
        Workload("usgs498", "subspace", 3, 60),
        Workload("diabetes64", "subspace", 6, 1),
    )
    table: dict[str, list[str]] = {}
    for load in loads:
        points, queries = load.load(seed)
        (n, d), rng = points.shape, np.random.default_rng(seed)
        index = Index(points, groups=read(load.data).get("groups", np.arange(n) // 3))
        query = partial(index.query, vectors=queries, k=load.k, family=load.family, time_limit=None, threads=1)
        settings: dict[str, dict[str, Any]] = {
            "exclude": {"exclude": list(range(0, n, 10))},
            "include": {"include": [0]},
            "one_per_group": {"one_per_group": True},
            "origin": {"origin": True},
            "intercept": {"intercept": True},
            "dimension_weights": {"dimension_weights": rng.uniform(0.5, 2, d)},
            "missing dimensions": {"vectors": np.where(np.arange(d) % 20 == 0, np.nan, queries)},
            "reconstruct": {"reconstruct": True},
            "top=5": {"top": 5},
            "by_size": {"by_size": True},
            "min_gain=0.05": {"min_gain": 0.05},
        }
        plain = timed(query, 0.15)[0]
        for name, setting in settings.items():
            applies = name != "origin" or load.family == "simplex"
            ratio = f"{timed(partial(query, **setting), 0.15)[0] / plain:.1f}" if applies else ""
            table.setdefault(name, []).append(ratio)
    heading("Option", *(load.name for load in loads))
    for name, cells in table.items():
        row(name, *cells)


def memory(seed: int) -> None:
    heading("Points", "Build, one thread", "Index", "Beyond two copies of the points")
    for name in ("usgs498", "earthlib"):
        points = read(name)["points"].astype(np.float64)
        seconds, index = timed(partial(Index, points, threads=1))
        share = (index.nbytes - 2 * points.nbytes) / len(points) ** 2
        row("{} x {}".format(*points.shape), duration(seconds), f"{index.nbytes / 1e6:.1f} MB", f"{share:.1f} n² bytes")
