"""Bounds on weights where the vector or the points are degenerate."""

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.fits import OPTIMAL
from nearspan.core.options import AFFINE
from nearspan.search.audit import Audit
from nearspan.search.rules import ALL_RULES, UNBOUNDED_FIRST, Activity
from nearspan.search.task import Task
from tests import oracle
from tests.problems import seeded
from tests.search.problem import gram_of


def alike(n, least, most):
    return np.tile([[least], [most]], n + 1)


@pytest.mark.parametrize("family", ["subspace", "cone"])
def test_points_that_do_nothing_for_the_vector_may_offset_a_buy_in(family):
    rng = seeded("offset", family)
    for turn in range(16):
        points, vector = rng.normal(size=(12, 6)) * (np.arange(6) > 0), np.eye(6)[0] * (turn % 2)
        fits = Index(points).query(vector, 3, family, include=[0], min_weight=0.5, time_limit=None)
        assert fits.status[0] == "optimal"
        oracle.check(fits, 0, points, vector, family, 3, bounds=alike(12, 0.5, np.inf), include=[0])


@pytest.mark.parametrize(("of_points", "of_vector"), [(1, 1e-152), (1, 1e-250), (1e-170, 0), (1e90, 1e-90)])
def test_a_buy_in_may_dwarf_the_vector(of_points, of_vector):
    rng = seeded("dwarfed")
    points, vector, options = rng.normal(size=(8, 4)), rng.normal(size=4), {"include": [0], "min_weight": 0.5}
    fits = Index(points * of_points).query(vector * of_vector, 3, "cone", **options)
    plain = Index(points).query(np.zeros(4), 3, "cone", **options)
    assert fits.status[0] == "optimal"
    np.testing.assert_allclose(fits.distance, plain.distance * of_points, rtol=1e-9)


def test_a_fit_too_far_off_to_square_is_not_said_not_to_exist():
    for size in 10.0 ** -np.arange(149, 156):
        second = Index(np.eye(2)).query([size, size], 1, "cone", min_weight=1.0, top=2).alternatives[0]
        assert second.status[0] == "unproven" or second.distance[0] == pytest.approx(1.0)


@pytest.mark.parametrize("family", AFFINE)
@pytest.mark.parametrize("copies", [1, 2])
def test_a_capped_point_at_the_vector_leaves_an_exact_fit_proven(family, copies):
    rng = seeded("capped at", family)
    for _ in range(8):
        points = rng.normal(size=(12, 2))
        points[:copies] = points[copies:].mean(axis=0)
        fits = Index(points).query(points[0], 5, family, max_weight=0.4, time_limit=None)
        assert fits.status[0] == "optimal"
        assert fits.distance[0] < 1e-6


@pytest.mark.parametrize("last_cap", [0.02, 0.5])
def test_a_sum_that_few_points_can_meet_is_not_tried_with_each(last_cap):
    rng, audit, bounds = seeded("hopeless"), Audit(guard=0), alike(600, 0.0, 0.02)
    bounds[1, 599] = last_cap
    rules = ALL_RULES & ~UNBOUNDED_FIRST
    task = Task(rng.random((1, 8)), "simplex", 3, np.zeros(1), weight_bounds=bounds, rules=rules, audit=audit)
    found = gram_of(rng.random((600, 8)), True).search(task)
    assert audit.work_on[Activity.DESCENDING] < 20_000
    assert found.floor[0] == np.inf


def test_the_objective_holds_a_ridge_too_large_to_search_with():
    points, vector = seeded("huge ridge").normal(size=(5, 3)) * 1e-40, np.zeros(3)
    fits = Index(points).query(vector, 2, "simplex", ridge=1e100)
    assert fits.objective[0] == pytest.approx(1e50 * np.linalg.norm(fits.weights[0]))


@pytest.mark.parametrize("family", AFFINE)
def test_the_few_points_that_can_carry_the_sum_are_the_needed_ones(family):
    rng, audit, bounds = seeded("carriers", family), Audit(guard=0), alike(400, -np.inf, 0.01)
    points, vector, bounds[1, :2] = rng.random((400, 24)), rng.random((1, 24)), 0.5
    found = gram_of(points, True).search(Task(vector, family, 3, np.full(1, np.inf), weight_bounds=bounds, audit=audit))
    each = [Index(points[[0, 1, j]]).query(vector, 3, family, max_weight=[0.5, 0.5, 0.01]) for j in range(2, 400)]
    assert found.status[0, 0] == OPTIMAL
    assert found.distance[0, 0] == pytest.approx(min(fits.distance[0] for fits in each))
    assert audit.work_on[Activity.DESCENDING] < 50_000


@pytest.mark.parametrize("family", AFFINE)
def test_a_relaxation_that_rounding_keeps_from_converging_ends(family):
    """From so far off, the points differ only by rounding. A criterion asks for their relaxation's optimum."""
    rng, bounds = seeded("cycling", family), alike(100, 0.0, 0.6)
    bounds[1, -1] = 0.1
    for _ in range(40):
        points, vector, audit = rng.normal(size=(100, 12)), 1e20 * rng.normal(size=(1, 12)), Audit(guard=0)
        options = {"origin": True, "weight_bounds": bounds, "size_costs": 1.2 ** np.arange(3)[None], "audit": audit}
        found = gram_of(points).search(Task(vector, family, 2, np.full(1, 5.0), **options))
        assert audit.work_on[Activity.BOX] < 1e8
        assert found.distance[0, 0] == pytest.approx(np.linalg.norm(vector))
