"""Unmixing against the truth: simulated scenes, and mixtures of spectra that the library does not hold."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from time import process_time

import numpy as np
from scipy.optimize import nnls

from benchmarks.timing import duration, heading, row
from benchmarks.workloads import read
from nearspan import Fits, Index, formats
from nearspan.core.arrays import Floats, Ints

PUBLISHED = {("dc1", 20): "6.70", ("dc1", 30): "10.25", ("dc1", 40): "15.20"}  # SUnCNN
DRAWS = 5  # of the noise for a scene, and of the library for held-out mixtures
MIXTURES = 200  # for each draw
PER_CLASS = 40

SHADE = {"family": "simplex", "origin": True}
SETTINGS = {
    "simplex, origin, k = 32": {**SHADE, "k": 32},
    "simplex, origin, k = 5": {**SHADE, "k": 5},
    "simplex, origin, k = 3": {**SHADE, "k": 3},
    "the same with one_per_group": {**SHADE, "k": 3, "one_per_group": True},
    "and min_gain = 0.1 (MESMA)": {**SHADE, "k": 3, "one_per_group": True, "min_gain": 0.1},
    "simplex, origin, intercept, k = 32": {**SHADE, "k": 32, "intercept": True},
    "simplex, k = 32": {"family": "simplex", "k": 32},
    "simplex, one_per_group, k = 3": {"family": "simplex", "k": 3, "one_per_group": True},
}


def with_noise(clean: Floats, decibels: float, rng: np.random.Generator) -> Floats:
    return clean + np.sqrt((clean**2).mean()) * 10 ** (-decibels / 20) * rng.normal(size=clean.shape)


def plain_nnls(library: Floats, vectors: Floats) -> Floats:
    return np.array([nnls(library.T, vector, maxiter=50 * len(library))[0] for vector in vectors])


def scenes(seed: int) -> None:
    """`select` by aic and then a simplex, as `fit --select 20` does. The score is 10 log10(|truth| / |error|)."""
    heading("Scene", "Score (least to most)", "SUnCNN", "No selection", "True spectra", "Others", "Proven", "Time")
    for name in ("dc1", "dc2"):
        library, truth = read(name)["points"], read(name)["truth"]
        index, present = Index(library), truth.any(axis=0)
        index.select(library[:2], 1)
        for decibels in (20, 30, 40):
            rng, draws = np.random.default_rng([seed, decibels]), []
            for _ in range(DRAWS):
                pixels = with_noise(truth @ library, decibels, rng)
                began = process_time()
                selection = index.select(pixels, 20, "aic")
                fits = index.query(pixels, 20, "simplex", only=selection.indices, threads=1)
                seconds, found = process_time() - began, present[selection.indices]
                draws.append((_score(truth, fits), found.sum(), (~found).sum(), selection.status, seconds))
            scores, true, false, statuses, times = zip(*draws, strict=True)
            alone = _score(truth, index.query(pixels, 32, "simplex", time_limit=0.002))
            row(
                f"{name}, {decibels} dB",
                f"{np.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})",
                PUBLISHED.get((name, decibels), ""),
                f"{alone:.2f}",
                f"{np.mean(true):.2g} of {present.sum()}",
                f"{np.mean(false):.2g}",
                f"{statuses.count('optimal')} of {DRAWS}",
                "the limit" if "unproven" in statuses else duration(np.mean(times)),
            )


def _score(truth: Floats, fits: Fits) -> float:
    return 10 * np.log10(np.linalg.norm(truth) / np.linalg.norm(truth - fits.dense()))


def libraries() -> Iterator[tuple[str, Floats, Ints]]:
    """Real libraries, and each spectrum's class."""
    for name in ("earthlib", "jasper", "samson"):
        yield name, read(name)["points"].astype(np.float64), np.unique(read(name)["groups"], return_inverse=True)[1]
    path = Path(os.environ["NEARSPAN_TEST_DATA"], "data", "files", "library_berlin.sli")
    berlin = formats.read_points(formats.local_source(path), formats.ReadOptions(group_column="level_3"))
    yield "berlin", berlin.values.astype(np.float64), np.unique(berlin.groups, return_inverse=True)[1]


def held_out_mixtures(
    spectra: Floats, classes: Ints, shaded: bool, rng: np.random.Generator
) -> tuple[Index, Floats, Floats]:
    """A library of at most half of each class, and mixtures of the rest with their classes' fractions."""
    members = [rng.permutation(np.flatnonzero(classes == each)) for each in range(classes.max() + 1)]
    kept, held = zip(*(np.split(each, [min(PER_CLASS, len(each) // 2)]) for each in members), strict=True)
    fractions, clean = np.zeros((MIXTURES, len(members))), np.empty((MIXTURES, spectra.shape[1]))
    for mixture in range(MIXTURES):
        mixed = rng.choice(len(members), rng.integers(2, 4), replace=False)
        fractions[mixture, mixed] = rng.dirichlet(np.ones(len(mixed)))
        light = rng.uniform(0.6, 1.0) if shaded else 1.0
        clean[mixture] = light * fractions[mixture, mixed] @ spectra[[rng.choice(held[each]) for each in mixed]]
    library = np.concatenate(kept)
    return Index(spectra[library], groups=classes[library]), with_noise(clean, 40, rng), fractions


def _methods() -> dict[str, Callable[[Index, Floats], Floats]]:
    """Each gives the mixtures' total weight in each class."""

    def by_nnls(index: Index, mixtures: Floats) -> Floats:
        classes = np.array(index.groups, int)
        return plain_nnls(index.points, mixtures) @ np.eye(classes.max() + 1)[classes]

    def by_query(options: dict) -> Callable[[Index, Floats], Floats]:
        return lambda index, mixtures: index.query(mixtures, threads=1, **options).group_weights

    def selected(index: Index, mixtures: Floats) -> Floats:
        only = index.select(mixtures, 20, "aic").indices
        return index.query(mixtures, 20, only=only, threads=1, **SHADE).group_weights

    ours = {name: by_query(options) for name, options in SETTINGS.items()}
    return {"SciPy nnls": by_nnls, **ours, "select 20, then simplex, origin": selected}


def held_out(seed: int) -> None:
    """The mean absolute error of the classes' fractions, once those are rescaled to add up to 1."""
    methods, sets = _methods(), list(libraries())
    cases = [(*each, True) for each in sets] + [(*sets[0], False)]
    errors, seconds = np.empty((len(methods), len(cases), DRAWS, MIXTURES)), np.zeros(len(methods))
    for case, (_, spectra, classes, shaded) in enumerate(cases):
        rng = np.random.default_rng([seed, case])
        for draw in range(DRAWS):
            index, mixtures, truth = held_out_mixtures(spectra, classes, shaded, rng)
            for number, method in enumerate(methods.values()):
                began = process_time()
                weights = method(index, mixtures)
                seconds[number] += process_time() - began
                errors[number, case, draw] = np.abs(weights / weights.sum(axis=1, keepdims=True) - truth).mean(axis=1)
    heading("Settings", *(name if shaded else f"{name}, no shade" for name, _, _, shaded in cases), "A mixture")
    for name, each, spent in zip(methods, errors, seconds, strict=True):
        row(name, *(f"{error:.3f}" for error in each.mean(axis=(1, 2))), duration(spent / each.size))
    beside_nnls = (errors[1:] - errors[0]).mean(axis=3).std(axis=2, ddof=1) / np.sqrt(DRAWS)
    row("Standard error of a difference from nnls", *(f"{error:.3f}" for error in np.median(beside_nnls, axis=0)), "")
