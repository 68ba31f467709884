import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.indexes.graph.sketch import Sketch
from nearspan.indexes.views import Centred, unit

N, D = 20_000, 100
NONE = np.empty((50, 0), np.int64)


@pytest.fixture(scope="module")
def points():
    """Far from the origin, and a thousand times wider along some axes than others."""
    return np.random.default_rng(0).normal(size=(N, D)) * np.geomspace(1, 1e-3, D) + 5


@pytest.fixture(scope="module")
def sketch(points):
    return Sketch.build(points, Centred(np.zeros(D), 1.0), Control())


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("axes", [slice(0, D), slice(60, 80)])
def test_the_most_correlated_point_is_found_in_wide_and_narrow_directions(axes, signed, points, sketch):
    residuals = np.zeros((50, D))
    residuals[:, axes] = unit(np.random.default_rng(1).normal(size=(50, D))[:, axes])
    pivots = points[:50]
    scores = residuals @ points.T - np.vecdot(residuals, pivots)[:, None]
    best = (np.abs(scores) if signed else scores).argmax(axis=1)
    replies = sketch.most_correlated(residuals, pivots, 400, signed, NONE.ravel(), NONE)
    assert (replies == best[:, None]).any(axis=1).mean() >= 0.7  # by chance, 0.02


def test_excluded_points_and_taken_groups_are_passed_over(points, sketch):
    allowed, groups = np.arange(N) < 900, np.arange(N) % 3
    taken = np.tile([0, -1], (50, 1))
    replies = sketch.only(allowed).most_correlated(unit(points[:50]), points[:50], 2000, True, groups, taken)
    assert all(set(row) == {-1, *np.flatnonzero(allowed & (groups != 0))} for row in replies)
