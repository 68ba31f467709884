"""Whether the stated probabilities and errors come true, and what they cost."""

from collections.abc import Iterator
from itertools import pairwise
from time import process_time

import numpy as np

from benchmarks.accuracy_spectra import held_out_mixtures, libraries, with_noise
from benchmarks.timing import duration, heading, row
from benchmarks.workloads import read
from nearspan import Fits, Index
from nearspan.core.arrays import Bools, Floats

BINS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
RANGES = [f"{low:g} to {high:g}" for low, high in pairwise(BINS)]
VECTORS = 1000
ASKED = {"k": 4, "family": "cone", "criterion": "ebic", "threads": 1}


def _mixtures(points: Floats, rng: np.random.Generator) -> Floats:
    """The weights of one to four points each, with Dirichlet(1) fractions."""
    truth = np.zeros((VECTORS, len(points)))
    for weights in truth:
        size = rng.integers(1, 5)
        weights[rng.choice(len(points), size, replace=False)] = rng.dirichlet(np.ones(size))
    return truth


def _simulated(rng: np.random.Generator) -> Iterator[tuple[str, Floats, Floats, Floats, dict]]:
    """Each case's name, points, vectors, true weights and options."""
    usgs = read("usgs498")["points"]
    for name, decibels, options in (
        ("30 dB", 30, {}),
        ("40 dB", 40, {}),
        ("30 dB, simplex", 30, {"family": "simplex"}),
        ("30 dB, no criterion", 30, {"criterion": None}),
        ("30 dB, bic", 30, {"criterion": "bic"}),
        ("30 dB, time_limit 0", 30, {"time_limit": 0}),
    ):
        points = usgs[rng.choice(len(usgs), 200, replace=False)]
        truth = _mixtures(points, rng)
        yield f"USGS, {name}", points, with_noise(truth @ points, decibels, rng), truth, ASKED | options
    points = rng.normal(size=(30, 100)) + rng.normal(size=100)
    truth = _mixtures(points, rng) * rng.choice([-2, 2], (VECTORS, 30))
    noisy = truth @ points + rng.normal(size=(VECTORS, 100))
    yield "Regression", points, noisy, truth, ASKED | {"family": "subspace", "intercept": True}
    points = read("cosmic_pcawg")["points"]
    for name, mutations, dispersion, options in (
        ("300 mutations", 300, 0.0, {}),
        ("300 mutations, bic", 300, 0.0, {"criterion": "bic"}),
        ("10,000, dispersion 0.02 estimated", 10_000, 0.02, {}),
        ("10,000, dispersion 0.02 given", 10_000, 0.02, {"dispersion": 0.02}),
    ):
        truth = mutations * _mixtures(points, rng)
        means = truth @ points
        counts = rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape) if dispersion else means)
        yield f"COSMIC, {name}", points, counts, truth, ASKED | {"loss": "counts"} | options


def _rates(stated: Floats, is_true: Bools) -> list[str]:
    """For each range: the share that is true, the mean probability stated, and the count."""
    bins = np.digitize(stated, BINS[1:-1])
    inside = (bins == each for each in range(len(RANGES)))
    return [
        f"{is_true[own].mean():.2f} / {stated[own].mean():.2f} ({own.sum()})" if own.any() else "" for own in inside
    ]


def _named(fits: Fits) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The vector, the point and the probability, for each point of an answer and each rival."""
    points = np.hstack([fits.indices, fits.rival_indices])
    rows, places = np.nonzero(points >= 0)
    return rows, points[rows, places], np.hstack([fits.probability, fits.rival_probability])[rows, places]


def _timed(index: Index, vectors: Floats, **options) -> tuple[Fits, str]:
    index.query(vectors[:2], **options)
    began = process_time()
    return index.query(vectors, **options), duration((process_time() - began) / len(vectors))


def simulated(seed: int) -> None:
    heading("Vectors", *RANGES, "Within two errors", "Complete", "Capped", "Plain", "With uncertainty")
    for name, points, vectors, truth, options in _simulated(np.random.default_rng(seed)):
        index = Index(points)
        (_, plain), (fits, spent) = (_timed(index, vectors, **options, uncertainty=each) for each in (False, True))
        rows, named, stated = _named(fits)
        within = np.abs(fits.weights - np.take_along_axis(truth, fits.indices, axis=1)) <= 2 * fits.weight_error
        shares = within[fits.indices >= 0], fits.enumeration == "complete", fits.enumeration == "capped"
        row(name, *_rates(stated, truth[rows, named] != 0), *(f"{each.mean():.0%}" for each in shares), plain, spent)


def held_out(seed: int) -> None:
    """No point is truly in these mixtures, so a point counts as true if its class is."""
    heading("Library", *RANGES, "Class totals within two errors", "Their median miss, in errors", "Complete")
    rng = np.random.default_rng(seed)
    for name, spectra, classes in libraries():
        stated, is_true, misses, complete = [], [], [], []
        for _ in range(3):
            index, mixtures, truth = held_out_mixtures(spectra, classes, False, rng)
            fits = index.query(mixtures, **ASKED, uncertainty=True)
            rows, named, probability = _named(fits)
            truth, present = truth[:, np.array(fits.group_names, int)], fits.group_weights > 0
            groups = np.array([fits.group_names.index(group) for group in index.groups])
            stated.append(probability)
            is_true.append(truth[rows, groups[named]] > 0)
            misses.append(np.abs(fits.group_weights - truth)[present] / fits.group_weight_error[present])
            complete.append(fits.enumeration == "complete")
        stated, is_true, misses, complete = map(np.concatenate, (stated, is_true, misses, complete))
        row(
            name,
            *_rates(stated, is_true),
            f"{(misses <= 2).mean():.0%}",
            f"{np.median(misses):.1f}",
            f"{complete.mean():.0%}",
        )
