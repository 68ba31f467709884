import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.indexes.graph.sketch import LANES, Sketch
from nearspan.indexes.graph.spans import Aims
from nearspan.indexes.views import Centred, unit

N, D = 20_000, 100
NONE, FAR = np.empty((50, 0), np.int64), np.full(50, np.inf)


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
    replies = sketch.most_correlated(Aims(residuals, pivots, FAR), 400, signed, NONE.ravel(), NONE)
    assert (replies == best[:, None]).any(axis=1).mean() >= 0.7  # by chance, 0.02


def test_excluded_points_and_taken_groups_are_passed_over(points, sketch):
    allowed, groups = np.arange(N) < 900, np.arange(N) % 3
    taken = np.tile([0, -1], (50, 1))
    replies = sketch.only(allowed).most_correlated(Aims(unit(points[:50]), points[:50], FAR), 2000, True, groups, taken)
    assert all(set(row) == {-1, *np.flatnonzero(allowed & (groups != 0))} for row in replies)


def test_two_points_of_one_lane_are_both_found():
    points = np.random.default_rng(2).normal(size=(3 * LANES, 200))
    aims = Aims(unit(points[[5]] - points[[5 + 2 * LANES]]), np.zeros((1, 200)), FAR[:1])
    sketch = Sketch.build(points, Centred(np.zeros(200), 1.0), Control())
    assert set(sketch.most_correlated(aims, 2, True, NONE.ravel(), NONE[:1])[0]) == {5, 5 + 2 * LANES}


@pytest.mark.parametrize("d", [3, 150, 250, 600])
def test_signs_are_stored_as_format_1_has_them(d):
    """Bit b of word w of a point is the sign of its coordinate 32 w + b, and the words are tiles x words x LANES."""
    points = np.random.default_rng(d).normal(size=(9 * LANES + 7, d))
    sketch = Sketch.build(points, Centred(np.zeros(d), 1.0), Control())
    stored = sketch.arrays("")
    words = stored["signs"].transpose(0, 2, 1).reshape(10 * LANES, -1)[: len(points)]
    negative = (words[:, :, None] >> np.arange(32, dtype=np.uint32) & 1).reshape(len(points), -1)
    estimates = (1 - 2.0 * negative) @ sketch.dual.T
    assert np.vecdot(unit(estimates), unit(points)).mean() > 0.6
    restored = Sketch.restore(stored, "")
    assert np.array_equal(restored.signs, sketch.signs)
    aims = Aims(unit(points[-50:]), np.zeros((50, d)), FAR)
    best = (aims.directions @ (estimates * sketch.lengths.ravel()[: len(points), None]).T).argmax(axis=1)
    assert (restored.most_correlated(aims, 30, False, NONE.ravel(), NONE) == best[:, None]).any(axis=1).all()
