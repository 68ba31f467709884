"""The tangent plane and the one scan of both faces, against brute force and on many vectors against the plain scan."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import NON_NEGATIVE
from nearspan.search.audit import Audit
from nearspan.search.bounds import tangent
from nearspan.search.rules import ALL_RULES, ANGLES, BOTH_FACES, EAGER, RELAXATION, TANGENT, Event
from nearspan.search.task import Task
from tests import oracle
from tests.problems import seeded
from tests.search.problem import gram_of


def task_for(vectors, family, k, rules, **options):
    return Task(vectors, family, k, np.full(len(vectors), np.inf), rules=rules, audit=Audit(guard=0), **options)


@pytest.mark.parametrize("family", NON_NEGATIVE)
@pytest.mark.parametrize(("k", "n", "d"), [(3, 40, 8), (3, 70, 20), (4, 30, 8), (5, 20, 12)])
def test_the_tangent_keeps_the_best_set_of_vectors_deep_inside_the_hull(family, k, n, d):
    rng = seeded("tangent", family, str(n))
    points = rng.random((n, d)) ** 2
    vectors = rng.dirichlet(np.full(n, 0.2), 300) @ points + 0.02 * rng.normal(size=(300, d))
    for options in ({}, {"top": 3}, {"origin": family == "simplex"}, {"groups": np.arange(n) // 2}, {"ridge": 0.01}):
        plain = gram_of(points).search(task_for(vectors, family, k, 0, **options))
        for rules in (RELAXATION | TANGENT, RELAXATION | TANGENT | EAGER, ALL_RULES):
            task = task_for(vectors, family, k, rules, **options)
            np.testing.assert_allclose(gram_of(points).search(task).objective, plain.objective, rtol=1e-6)
            assert task.audit.fired(Event.TANGENT_NARROWED) > (100 if rules & EAGER else 0)


def test_a_child_whose_point_has_a_positive_gradient_does_not_use_its_parents_tangent():
    """Given points are branched on whatever their gradients. One of these vectors loses its best set otherwise."""
    rng = np.random.default_rng(2198)
    k, n, d = (int(rng.integers(*span)) for span in ((3, 6), (5, 16), (3, 12)))
    points = rng.random((n, d)) ** 2
    vectors = rng.dirichlet(np.full(n, 0.5), 400) @ points + 0.02 * rng.normal(size=(400, d))
    plain, found = (
        gram_of(points).search(task_for(vectors, "simplex", k, rules, origin=True, include=np.array([0])))
        for rules in (0, RELAXATION | TANGENT)
    )
    np.testing.assert_allclose(found.objective, plain.objective, rtol=1e-6)


@pytest.mark.parametrize(("family", "k", "n"), [("cone", 3, 22), ("simplex", 4, 15), ("simplex", 2, 64)])
def test_brute_force_agrees(family, k, n):
    rng, options = seeded("brute", family, str(k)), {"origin": True} if k == 2 else {}
    points = rng.random((n, 7)) ** 2
    vectors = rng.uniform(0.8, 1.2, (6, 1)) * rng.dirichlet(np.full(n, 0.3), 6) @ points + 0.02 * rng.normal(
        size=(6, 7)
    )
    fits = Index(points).query(vectors, k, family, time_limit=None, **options)
    assert (fits.status == "optimal").all()
    for row, vector in enumerate(vectors):
        oracle.check(fits, row, points, vector, family, k, **options)


@pytest.mark.parametrize("brightness", [0.5, 1.0, 1.3, 4.0])
@pytest.mark.parametrize("top", [1, 4])
def test_one_scan_finds_the_pairs_with_the_origin_and_without_it(brightness, top):
    rng = seeded("faces", str(brightness))
    points = (rng.random((100, 3)) @ rng.random((3, 10)) + 0.2 * rng.random((100, 10))) * rng.uniform(0.3, 1, (100, 1))
    vectors = brightness * points[rng.integers(100, size=(1500, 2))].mean(axis=1) + 0.01 * rng.normal(size=(1500, 10))
    task = task_for(vectors, "simplex", 2, ANGLES | BOTH_FACES | EAGER, origin=True, top=top)
    found, fired = gram_of(points).search(task), task.audit.fired(Event.BOTH_FACES_SCANNED)
    gram_of(points).search(replace(task, rules=ANGLES | EAGER))
    plain = gram_of(points).search(replace(task, rules=0))
    np.testing.assert_allclose(found.distance, plain.distance, rtol=1e-6)
    assert task.audit.fired(Event.BOTH_FACES_SCANNED) == fired > 100


def test_the_stored_angles_leave_a_node_whose_included_points_are_still_open():
    """With so many included points the origin may be branched on first, and the table knows nothing of them."""
    rng = seeded("many included")
    points = rng.normal(size=(70, 12)) + 3
    points[:7] *= -5
    vectors = 0.3 * rng.dirichlet(np.full(63, 0.05), 20) @ points[7:] + 0.1 * rng.normal(size=(20, 12))
    task = task_for(vectors, "simplex", 9, ANGLES | BOTH_FACES, origin=True, include=np.arange(7))
    plain = gram_of(points).search(replace(task, rules=0))
    np.testing.assert_allclose(gram_of(points).search(task).distance, plain.distance, rtol=1e-6)


def test_a_wild_point_whose_pairs_were_cut_short_stays_in_the_lower_bound():
    rng = seeded("wild and late")
    for n in range(100, 260, 20):
        points = rng.normal(size=(n, 160))
        vectors = 0.6 * points[:20] + 0.02 * rng.normal(size=(20, 160))
        task = task_for(vectors, "simplex", 2, ALL_RULES, origin=True, top=30)
        whole = gram_of(points).search(replace(task, rules=0))
        for seconds in (1e-9, 5e-5, 1e-4, 2e-4):
            found = gram_of(points).search(replace(task, seconds=np.full(20, seconds)))
            assert (found.lower_bound <= whole.distance * (1 + 1e-6)).all()


def test_the_plane_just_touches_the_goals_sphere():
    rng = seeded("touches")
    for _ in range(50):
        points, vector = rng.random((4, 9)), rng.random(9)
        weights = np.linalg.lstsq(points.T, vector, rcond=None)[0]
        short = vector - weights @ points
        goal = rng.uniform(short @ short, vector @ vector)
        node = SimpleNamespace(depth=0, residual_squared=vector @ vector, correlations=points @ vector)
        fit = SimpleNamespace(size=4, points=range(4), weights=weights, value=short @ short)
        normal = short + tangent._share_of_base(node, fit, goal) * (vector - short)
        assert normal @ vector / np.linalg.norm(normal) == pytest.approx(np.sqrt(goal), rel=1e-10)
