"""The data sets and queries that the search is timed on."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.core.options import Family


@dataclass(frozen=True)
class Workload:
    data: str
    family: Family
    k: int
    count: int
    peers: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.data}, {self.family}, {self.k}"

    def load(self, seed: int) -> tuple[Floats, Floats]:
        """The points, and `count` queries: the set's own if it has any, or else mixtures of k points."""
        rng = np.random.default_rng(seed)
        if self.data.startswith("gaussian"):
            n, d = map(int, self.data.split()[1].split("x"))
            return rng.normal(size=(n, d)), rng.normal(size=(self.count, d))
        data = read(self.data)
        points = data["points"].astype(np.float64)
        if "queries" not in data:
            return points, mixtures(points, self.count, self.k, rng)
        queries = data["queries"].astype(np.float64)
        if "query_in_library" in data:  # the library was cut from the image
            queries = np.delete(queries, data["query_in_library"], axis=0)
        return points, queries[rng.choice(len(queries), min(self.count, len(queries)), replace=False)]


@cache
def read(name: str) -> dict[str, np.ndarray]:
    folder = os.environ.get("NEARSPAN_TEST_DATA")
    if not folder:
        raise SystemExit("Set NEARSPAN_TEST_DATA to the folder of real data (see docs/performance.md).")
    with np.load(Path(folder) / "data" / f"{name}.npz") as data:
        return dict(data)


def planted(
    points: Floats, count: int, k: int, rng: np.random.Generator, noise: float = 10**-1.5
) -> tuple[Floats, Ints]:
    """Mixtures of k random points with Dirichlet(1) weights and white noise (30 dB), and the points in each."""
    supports = np.array([rng.choice(len(points), k, replace=False) for _ in range(count)])
    clean = np.einsum("mk,mkd->md", rng.dirichlet(np.ones(k), count), points[supports])
    return clean + noise * np.sqrt((clean**2).mean(axis=1, keepdims=True)) * rng.normal(size=clean.shape), supports


def mixtures(points: Floats, count: int, k: int, seed: int | np.random.Generator = 0) -> Floats:
    return planted(points, count, k, np.random.default_rng(seed))[0]


CONTENTS = {"cosmic_pcawg": "signatures", "ibk_temperature": "predictors", "usps": "digits"}  # the others are spectra

HEADLINE = (
    Workload("usgs498", "subspace", 2, 2000, ("SPAMS omp",)),
    Workload("usgs498", "subspace", 3, 200, ("R leaps",)),
    Workload("samson", "cone", 3, 2000, ("mesma",)),
    Workload("usgs498", "simplex", 3, 300, ("SPAMS decompSimplex",)),
    Workload("usgs498", "simplex", 4, 500, ("SPAMS decompSimplex",)),
    Workload("jasper", "simplex", 3, 500, ("SPAMS decompSimplex",)),
    Workload("cosmic_pcawg", "cone", 5, 1000, ("SciPy nnls",)),
    Workload("ibk_temperature", "subspace", 12, 1, ("lmSubsets",)),
    Workload("usps", "simplex", 4, 1000, ("SPAMS decompSimplex",)),
)

OTHERS = (
    Workload("earthlib", "simplex", 2, 100),
    Workload("earthlib", "subspace", 2, 64),
    Workload("indtrack5", "simplex", 4, 1),
    Workload("indtrack2", "simplex", 5, 1),
    Workload("diabetes64", "subspace", 6, 1),
    Workload("usps", "cone", 3, 50),
    Workload("jasper", "flat", 3, 100),
    Workload("jasper", "simplex", 2, 2000),
    Workload("gaussian 500x3", "simplex", 3, 50),
    Workload("gaussian 500x3", "subspace", 2, 200),
    Workload("gaussian 1000x30", "subspace", 3, 20),
    Workload("gaussian 300x30", "simplex", 4, 10),
    Workload("gaussian 1000x1000", "subspace", 3, 10),
    Workload("gaussian 300x1000", "cone", 4, 10),
)
