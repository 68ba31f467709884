"""Seeded problems of the kinds that break solvers. Each maker returns points and one vector."""

from zlib import crc32

import numpy as np


def seeded(*names):
    return np.random.default_rng(crc32(" ".join(names).encode()))


def mixture(rng, points, k, noise):
    chosen = rng.choice(len(points), min(k, len(points)), replace=False)
    vector = rng.dirichlet(np.ones(len(chosen))) @ points[chosen]
    return vector + noise * np.sqrt(np.mean(vector**2)) * rng.normal(size=len(vector))


def gaussian(rng, n, d):
    return rng.normal(size=(n, d)), rng.normal(size=d)


def inside(rng, n, d):
    return rng.normal(size=(n, d)), 0.1 * rng.normal(size=d)


def spectra(rng, n, d):
    points = np.exp(np.cumsum(rng.normal(size=(n, d)), axis=1) / np.sqrt(d) / 2)
    return points, mixture(rng, points, 3, 10.0 ** rng.uniform(-3, -1))


def regression(rng, n, d):
    points = rng.normal(size=(n, n + d)) + rng.uniform(0, 3) * rng.normal(size=n + d)
    return points, (rng.normal(size=n) * (rng.random(n) < 0.3)) @ points + rng.normal(size=n + d)


def collinear_regression(rng, n, d):
    points, vector = regression(rng, n, d)
    points[-1] = points[: n // 3 + 1].sum(axis=0) + 10.0 ** rng.uniform(-12, -2) * rng.normal(size=n + d)
    return points, vector


def planted(rng, n, d):
    points = rng.normal(size=(n, d))
    return points, mixture(rng, points, rng.integers(1, 4), rng.choice([0, 1e-12, 1e-7, 1e-4, 0.05]))


def duplicates(rng, n, d):
    points, vector = gaussian(rng, n, d)
    return points[rng.integers(0, n // 2 + 1, n)], vector


def near_duplicates(rng, n, d):
    points, vector = duplicates(rng, n, d)
    return points + 10.0 ** rng.integers(-10, -1) * rng.normal(size=(n, d)), vector


def float32_copies(rng, n, d):
    points, vector = gaussian(rng, n, d)
    points[n // 2 :] = points[: n - n // 2].astype(np.float32)
    return points, vector


def opposites(rng, n, d):
    points, vector = near_duplicates(rng, n, d)
    return points * rng.choice([-2.0, -1.0, 1.0], (n, 1)), vector


def lattice(rng, n, d):
    return rng.integers(-1, 2, (n, d)).astype(float), rng.integers(-3, 4, d) / 2


def zero_points(rng, n, d):
    points, vector = gaussian(rng, n, d)
    return points * (rng.random((n, 1)) < 0.7), vector * (rng.random() < 0.9)


def low_rank(rng, n, d):
    rank = rng.integers(1, 4)
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)), rng.normal(size=d)


def exponentials(rng, n, d):
    points = np.exp(-np.outer(rng.uniform(0.1, 6, n), np.linspace(0, 1, d + 10)))
    return points, mixture(rng, points, 3, 0.01)


def uneven_norms(rng, n, d):
    points, vector = gaussian(rng, n, d)
    return points * 10.0 ** rng.uniform(-6, 6, (n, 1)), vector * 10.0 ** rng.uniform(-6, 3)


def extreme_units(rng, n, d):
    unit = 10.0 ** rng.choice([-150, -20, -6, 20, 150])
    points, vector = gaussian(rng, n, d)
    return points * unit, vector * unit


def offset(rng, n, d):
    shift = 10.0 ** rng.integers(1, 13) * rng.normal(size=d)
    points, vector = gaussian(rng, n, d)
    return points + shift, vector + shift


def outlier(rng, n, d):
    points, vector = gaussian(rng, n, d)
    points[rng.integers(n)] *= 1e12
    return points, vector


def clusters(rng, n, d):
    points, vector = gaussian(rng, n, d)
    points[n // 3 :] += 10.0 ** rng.integers(3, 10) * rng.normal(size=d)
    return points, vector


def near_a_point(rng, n, d):
    points, vector = gaussian(rng, n, d)
    return points, points[rng.integers(n)] + rng.choice([0, 1e-11, 1e-7, 1e-3]) * vector


def far_vector(rng, n, d):
    points, vector = gaussian(rng, n, d)
    return points, vector * 10.0 ** rng.integers(1, 4)


def bounds(rng, n, k, style):
    """2 x (n + 1) bounds on the weights of n points and the origin."""
    lows, highs = np.full(n + 1, -np.inf), np.full(n + 1, np.inf)
    if style in ("cap", "cap and buy-in"):
        highs[:n] = rng.uniform(0.9, 2) / k
    if style in ("buy-in", "cap and buy-in"):
        lows[:n] = rng.uniform(0.2, 0.9) / k
    if style == "equal":  # the sum is met only to rounding
        lows[:n] = highs[:n] = 1 / rng.integers(1, k + 2)
    if style == "near the simplex":
        lows[:], highs[:] = -0.05, 1.05
    if style == "each its own":
        lows, highs = np.sort(rng.choice([-np.inf, -0.5, -0.1, 0, 0, 0.1, 0.25, 0.5, 1, np.inf], (2, n + 1)), axis=0)
        lows, highs = np.minimum(lows, 1), np.maximum(highs, -0.1)
    elif rng.random() < 0.7:
        lows[n], highs[n] = rng.choice([-np.inf, 0, 0.1]), rng.choice([0.1, 0.8, np.inf])
    return np.array([lows, highs])


BOUNDS = ("cap", "buy-in", "cap and buy-in", "equal", "near the simplex", "each its own")
KINDS = (
    gaussian, inside, spectra, regression, collinear_regression, planted, duplicates, near_duplicates, float32_copies,
    opposites, lattice, zero_points, low_rank, exponentials, uneven_norms, extreme_units, offset, outlier, clusters,
    near_a_point, far_vector,
)  # fmt: skip
