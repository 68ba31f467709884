"""Bounds on weights and a ridge on a graph index, which searches a pool of candidates for each vector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearspan import Index
from tests import oracle
from tests.library.test_weight_bounds import bounds_of

rng = np.random.default_rng(3)
POINTS = rng.random((3000, 24))
VECTORS = np.vstack([POINTS[:2], rng.random((3, 24))])


@pytest.fixture(scope="module")
def graph():
    return Index(POINTS, groups=np.arange(3000) % 20, kind="graph")


@pytest.mark.parametrize("options", [{}, {"one_per_group": True}, {"origin": True, "max_origin": 0.05}], ids=str)
def test_a_cap_is_met_even_where_one_point_would_fit_exactly(graph, options):
    fits = graph.query(VECTORS, 12, "simplex", min_weight=0.02, max_weight=0.1, **options)
    bounds = bounds_of(3000, 0.02, 0.1, (0, 0.05))
    for row, vector in enumerate(VECTORS):
        oracle.check_fit(fits, row, POINTS, vector, "simplex", 12, bounds=bounds, origin="origin" in options)


def test_the_few_points_that_can_carry_the_weight_are_found(graph):
    caps = np.full(3000, 0.01)
    caps[[1234, 2999]] = 0.5
    fits = graph.query(VECTORS, 3, "simplex", max_weight=caps)
    assert (np.sort(fits.indices[:, :2]) == [1234, 2999]).all()
    assert (fits.dense() <= caps).all()
    assert (fits.distance <= 1.01 * Index(POINTS).query(VECTORS, 3, "simplex", max_weight=caps).distance).all()


def test_infeasible_is_said_only_when_it_holds_for_all_the_points(graph):
    assert set(graph.query(VECTORS, 3, "simplex", max_weight=0.3).status) == {"infeasible"}
    least, most = np.full(3000, 0.6), np.full(3000, 0.7)
    least[:9], most[:9], most[9:18], least[9:18] = 0.0, 0.1, 2.0, 1.5
    least[2000], most[2000] = 0.35, 0.35  # the one way to a sum of 1, and neither the lowest nor the highest
    fits = graph.query(VECTORS, 2, "flat", min_weight=least, max_weight=most)
    assert set(fits.status) == {"unproven"}
    assert ((fits.indices == 2000).any(axis=1) == ~np.isnan(fits.distance)).all()


def test_a_pool_of_all_the_allowed_points_gives_the_exact_answer(graph):
    options = {"only": range(0, 3000, 100), "ridge": 0.4, "max_weight": np.linspace(0.2, 0.6, 3000)}
    fits, exact = (index.query(VECTORS, 3, "cone", **options) for index in (graph, Index(POINTS)))
    assert set(exact.status) == {"optimal"}
    assert_allclose(fits.objective, exact.objective)
