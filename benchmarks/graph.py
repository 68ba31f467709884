"""How often `graph` ends far from a full scan's answer: python -m benchmarks.graph [DATA...] [--cache FOLDER]

The vectors are planted mixtures, with noise at 30 dB and without. With --cache each index is built only once.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from benchmarks.indexes import built, real, timed, token_embeddings
from benchmarks.timing import heading, row
from nearspan.core.options import AFFINE, FAMILIES, NON_NEGATIVE

FAR = 1.5  # times the other distance


def gaussian(d):
    return lambda cache: built(np.random.default_rng(3).standard_normal((100_000, d), np.float32), f"g{d}", cache)[0]


def uneven(cache):
    """Gaussian points off the origin, whose lengths vary some tenfold."""
    random = np.random.default_rng(3)
    points = (random.normal(size=(100_000, 64)) + 0.5) * random.lognormal(0.0, 0.6, (100_000, 1))
    return built(points.astype(np.float32), "uneven", cache)[0]


def digits(cache):
    """The USPS digits, each in 15 shifts."""
    images = real("usps")["points"].reshape(-1, 16, 16).astype(np.float32)
    shifted = [np.roll(images, (down, right), (1, 2)) for down in range(-1, 2) for right in range(-2, 3)]
    return built(np.concatenate(shifted).reshape(-1, 256), "digits", cache)[0]


DATA = {
    "gaussian32": gaussian(32),
    "gaussian128": gaussian(128),
    "uneven64": uneven,
    "digits": digits,
    "embeddings": lambda cache: token_embeddings(cache)[0],
}


def planted(points, count, k, family, random):
    """Mixtures, and the points in each. The first half have noise at 30 dB.

    Half have Dirichlet(1) weights. The others' are nearly even, with random signs where the family allows.
    """
    supports = np.array([random.choice(len(points), k, replace=False) for _ in range(count)])
    weights = random.dirichlet(np.ones(k), count)
    weights[::2] = random.dirichlet(np.full(k, 10), len(weights[::2]))
    if family not in NON_NEGATIVE:
        weights[::2] *= random.choice([-1, 1], weights[::2].shape)
        weights[:, 0] += (family == "flat") * (1 - weights.sum(axis=1))
    vectors = np.einsum("mk,mkd->md", weights, points[supports])
    noisy = vectors[: count // 2]
    noisy += 10**-1.5 * np.sqrt((noisy**2).mean(axis=1, keepdims=True)) * random.normal(size=noisy.shape)
    return vectors, supports


def refit(chosen, vector, family):
    """The residual of the family's best weights on some points."""
    chosen = chosen.astype(np.float64)
    if family == "simplex":
        weights = nnls(np.vstack([(chosen - vector).T, np.ones(len(chosen))]), np.append(0 * vector, 1.0))[0]
        return vector - weights @ chosen / weights.sum()
    if family == "flat":
        chosen, vector = chosen[1:] - chosen[0], vector - chosen[0]
    weights = nnls(chosen.T, vector)[0] if family == "cone" else np.linalg.lstsq(chosen.T, vector)[0]
    return vector - weights @ chosen


def omp(points, vectors, k, family):
    """The distances of orthogonal matching pursuit over all the points, with the family's own weights.

    Each step takes the point at the least angle to the residual, as seen from the origin or, for flats and simplices,
    from the fit so far. Those start at the nearest point.
    """
    squares, residuals, chosen = np.vecdot(points, points), vectors, np.empty((len(vectors), 0), np.int64)
    for step in range(k):
        scores = residuals.astype(points.dtype) @ points.T
        if family in AFFINE and step == 0:
            scores -= squares / 2
        else:
            lengths = squares
            if family in AFFINE:
                fits = (vectors - residuals).astype(points.dtype)
                scores -= np.vecdot(residuals, fits)[:, np.newaxis]
                lengths = squares - 2 * fits @ points.T + np.vecdot(fits, fits)[:, np.newaxis]
            scores /= np.sqrt(np.maximum(lengths, 1e-6 * squares.mean()))
            scores = scores if family in NON_NEGATIVE else np.abs(scores, out=scores)
        np.put_along_axis(scores, chosen, -np.inf, axis=1)
        chosen = np.column_stack([chosen, scores.argmax(axis=1)])
        residuals = np.array([refit(points[some], v, family) for some, v in zip(chosen, vectors, strict=True)])
    return np.linalg.norm(residuals, axis=1)


def compare(index, k, family, count, seed):
    """`graph`'s fits and seconds, and its distances over OMP's and over those of the planted points."""
    points = index.points
    vectors, supports = planted(points, count, k, family, np.random.default_rng([seed, k]))
    index.query(vectors[0], k, family)
    fits, seconds = timed(index.query, vectors, k, family, threads=1)
    truth = [np.linalg.norm(refit(points[some], v, family)) for some, v in zip(supports, vectors, strict=True)]
    exact = 1e-5 * np.linalg.norm(vectors, axis=1)
    scanned = [omp(points, vectors[start : start + 50], k, family) for start in range(0, count, 50)]
    others = np.concatenate(scanned), np.array(truth)
    return fits, seconds, *(np.maximum(fits.distance, exact) / np.maximum(other, exact) for other in others)


def main(names, cache, count, seed):
    """A row holds `count` vectors of each family."""
    heading("Data", "k", "ms", "Far from OMP", "Worst ratio", "OMP far from `graph`", "Far from the planted set")
    for name in names:
        index = DATA[name](cache)
        for k in (3, 8):
            _, seconds, *ratios = zip(*(compare(index, k, family, count, seed) for family in FAMILIES), strict=True)
            over_omp, over_truth = map(np.concatenate, ratios)
            omp_far, missed = (f"{(ratio > FAR).mean():.1%}" for ratio in (1 / over_omp, over_truth))
            far, worst = f"{np.count_nonzero(over_omp > FAR)} of {len(over_omp)}", f"{over_omp.max():.3g}"
            row(name, k, f"{1e3 * sum(seconds) / len(over_omp):.2g}", far, worst, omp_far, missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=list(DATA), help=", ".join(DATA))
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        main(arguments.data, arguments.cache, arguments.count, arguments.seed)
