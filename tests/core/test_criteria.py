from math import comb, log

import numpy as np
import pytest

from nearspan.core.criteria import largest_size, penalties, squares_factors, squares_score


@pytest.mark.parametrize("m", [1, 7])
@pytest.mark.parametrize(("d", "usable"), [(96, 86), (10, 3), (5, 0), (2000, 250_000)])
def test_penalties_follow_their_definitions(d, usable, m):
    sizes = range(13)
    sets = [sum(comb(usable, size) for size in range(s + 1)) for s in sizes]
    assert penalties("aic", 12, d, usable, m) == pytest.approx([2 * m * s for s in sizes])
    assert penalties("bic", 12, d, usable, m) == pytest.approx([m * s * log(d) for s in sizes])
    assert penalties("ebic", 12, d, usable, m) == pytest.approx([m * s * log(d) + 2 * log(sets[s]) for s in sizes])


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic"])
def test_each_query_may_have_its_own_dimensions_and_points(criterion):
    rows = penalties(criterion, 4, [10, 20], [3, 50])
    np.testing.assert_array_equal(rows, [penalties(criterion, 4, 10, 3), penalties(criterion, 4, 20, 50)])
    assert penalties(criterion, 4, 10, [3, 50]).shape == (2, 5)


def test_scores_survive_extreme_units_and_exact_fits():
    assert squares_score(3.0, 10, 4.0, m=2) == pytest.approx(20 * log(9 / 20) + 4)
    assert squares_score(1e-200, 10, 0.0) == pytest.approx(10 * (-400 * log(10) - log(10)))
    assert squares_score(0.0, 10, 4.0) == -np.inf


def test_factors_rank_as_scores_do():
    objectives, penalty = np.geomspace(9, 5, 7), penalties("ebic", 6, 30, 100, m=4)
    values = squares_factors(30, penalty, m=4) * objectives**2
    np.testing.assert_allclose(120 * np.log(values / 120), squares_score(objectives, 30, penalty, m=4))


def test_sizes_stop_at_half_the_dimensions():
    assert largest_size(4, [1, 5, 96]).tolist() == [0, 2, 4]
