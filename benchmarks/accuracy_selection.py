"""How far `select` can prove its answers, within the default time limit."""

from collections.abc import Iterator
from time import process_time

import numpy as np

from benchmarks.accuracy_spectra import with_noise
from benchmarks.timing import duration, heading, row
from benchmarks.workloads import read
from nearspan import Index
from nearspan.core.arrays import Floats


def _scene(points: Floats, m: int, used: int, decibels: float, rng: np.random.Generator) -> Floats:
    clean = rng.dirichlet(np.ones(used), m) @ points[rng.choice(len(points), used, replace=False)]
    return with_noise(clean, decibels, rng)


def _responses(n: int, d: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Predictors with Toeplitz correlation 0.5, and three responses to ten of them, with as much noise as signal."""
    predictors = rng.normal(size=(n, d))
    for j in range(1, n):
        predictors[j] = 0.5 * predictors[j - 1] + np.sqrt(0.75) * predictors[j]
    return predictors, with_noise(rng.normal(size=(3, 10)) @ predictors[:: n // 10], 0, rng)


def _problems(rng: np.random.Generator) -> Iterator[tuple[str, Floats, Floats, list[tuple[int, str | None]]]]:
    for name in ("samson", "jasper", "cosmic_pcawg"):
        yield name, read(name)["points"], read(name)["queries"], [(3, None), (6, None), (20, "aic")]
    usgs, earthlib = read("usgs498")["points"], read("earthlib")["points"]
    yield "usgs498, 8 spectra at 40 dB", usgs, _scene(usgs, 500_000, 8, 40, rng), [(20, "aic")]
    yield "earthlib, 6 spectra at 40 dB", earthlib, _scene(earthlib, 5000, 6, 40, rng), [(20, "aic")]
    for n, d in ((40, 200), (500, 50_000)):
        yield "regression", *_responses(n, d, rng), [(10, None), (20, "bic")]


def reach(seed: int) -> None:
    heading("Data", "n x d", "Vectors", "k", "Chosen", "Status", "Bound / distance", "Time")
    Index([[1.0]]).select([1.0], 1)
    for name, points, vectors, questions in _problems(np.random.default_rng(seed)):
        index = Index(points)
        for k, criterion in questions:
            began = process_time()
            selection = index.select(vectors, k, criterion)
            seconds = process_time() - began
            row(
                name,
                "{:,} x {:,}".format(*points.shape),
                f"{len(vectors):,}",
                f"{k}, {criterion}" if criterion else k,
                len(selection.indices),
                selection.status,
                f"{selection.lower_bound / selection.distance:.3f}",
                duration(seconds) if selection.status == "optimal" else "the limit",
            )
