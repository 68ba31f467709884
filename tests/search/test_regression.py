"""The bounds and the local search that serve one regression on many predictors."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.core.fits import OPTIMAL, UNPROVEN
from nearspan.core.options import AFFINE, FAMILIES, NON_NEGATIVE
from nearspan.search import costs, workspace
from nearspan.search.audit import Audit
from nearspan.search.rules import ALL_RULES, BEAM, EAGER, LEAPS, SEPARABLE, UNBOUNDED_FIRST, Event
from nearspan.search.task import Task
from tests.problems import seeded
from tests.search.problem import bounds_for, gram_of

SIGNED = ("subspace", "flat")


def design(rng, n, d, k, correlation=0.5, ratio=5.0):
    """Unit predictors with Toeplitz correlations, and a noisy mean of k of them."""
    points = rng.normal(size=(n, d))
    for j in range(1, n):
        points[j] = correlation * points[j - 1] + np.sqrt(1 - correlation**2) * points[j]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    signal = points[np.arange(k) * (n // k)].mean(axis=0)
    return points, signal + rng.normal(size=d) * np.sqrt(signal @ signal / d / ratio)


def task_for(vector, family, k, seconds=np.inf, **options):
    return Task(vector[None], family, k, np.full(1, seconds), **options)


def near_ties(rng, family, with_ridge):
    """Nearly orthogonal points of nearly equal use. Both bounds are then sharp, and a first guess is often wrong."""
    n = int(rng.integers(9, 15))
    d = int(rng.integers(n - 2, 2 * n)) if with_ridge else 2 * n + 8
    points = np.eye(n, d) + 10.0 ** rng.uniform(-2.5, -1) * rng.normal(size=(n, d))
    shares = (1 + 0.02 * rng.normal(size=n)) * (rng.choice([-1, 1], n) if family == "subspace" else 1)
    vector = shares @ points / (n if family in AFFINE else 1) + 0.01 * rng.normal(size=d)
    return points * (1.0 if family in AFFINE or with_ridge else 2.0 ** rng.uniform(-3, 3, (n, 1))), vector


def best_by_enumeration(points, vector, family, k, ridge, weights, intercept, fewest=1):
    """The least objective, by a solve for each set of at most k points. It shares no code with the search."""
    if intercept:
        points, vector = (each - (each @ weights / weights.sum())[..., None] for each in (points, vector))
    points, vector, least = points * np.sqrt(weights), vector * np.sqrt(weights), np.inf
    for size in range(fewest, k + 1):
        chosen = points[np.array(list(combinations(range(len(points)), size)))]
        edges = chosen - vector if family in AFFINE else chosen
        gram = edges @ edges.transpose(0, 2, 1) + ridge * np.eye(size)
        sides = np.ones(chosen.shape[:2]) if family in AFFINE else chosen @ vector
        w = np.linalg.solve(gram, sides[..., None])[..., 0]
        w = w / w.sum(axis=1, keepdims=True) if family in AFFINE else w
        squares = ((np.einsum("sk,skd->sd", w, chosen) - vector) ** 2).sum(axis=1) + ridge * (w**2).sum(axis=1)
        least = min(least, squares[(w >= 0).all(axis=1) | (family not in NON_NEGATIVE)].min(initial=np.inf))
    return np.sqrt(least)


def changed_metric(rng, metric, task):
    """The task in a metric, and that metric's dimension weights."""
    d = task.vectors.shape[1]
    weights = rng.uniform(0.8, 1.25, d) if "weights" in metric else np.ones(d)
    task = replace(task, dimension_weights=weights if "weights" in metric else None, intercept="intercept" in metric)
    if "gaps" not in metric:
        return task, weights
    missing = np.arange(d) >= d - 3
    missing[0] = rng.random() < 0.3  # which holds most of one point
    return replace(task, missing=missing[None], vectors=task.vectors * ~missing), weights * ~missing


@pytest.mark.parametrize("metric", ["plain", "gaps", "weights", "intercept", "gaps, weights and intercept"])
@pytest.mark.parametrize(
    ("family", "rule", "with_ridge"),
    [(family, SEPARABLE, ridge) for family in FAMILIES for ridge in (False, True)]
    + [(family, LEAPS, ridge) for family in SIGNED for ridge in (False, True)],
)
def test_a_sharp_bound_keeps_the_best_of_near_ties(family, rule, with_ridge, metric):
    rng, audit = seeded("ties", family, str(rule), str(with_ridge), metric), Audit(guard=0)
    for turn in range(24):
        points, vector = near_ties(rng, family, with_ridge)
        k, ridge = int(rng.integers(3, 6)), 10.0 ** rng.uniform(-1, 1) * with_ridge
        task, weights = changed_metric(rng, metric, task_for(vector, family, k, ridge=ridge, rules=rule | EAGER))
        best = best_by_enumeration(points, vector, family, k, ridge, weights, task.intercept)
        found = gram_of(points, stored=turn % 4 > 0).search(replace(task, audit=audit))
        assert found.status[0, 0] == OPTIMAL
        assert found.objective[0, 0] == pytest.approx(best, rel=1e-9)
    assert audit.fired(Event.SEPARABLE_CLOSED if rule == SEPARABLE else Event.LEAPS_CLOSED)
    assert audit.fired(Event.DIAGONAL_FOUND) or rule == LEAPS or with_ridge


def few_left_out(rng, family, n):
    """Correlated points whose rises nearly tie, so that leaps and bounds is sharp when only a few are left out."""
    points = np.eye(n, n + 2) + rng.uniform(0.1, 1.2) * rng.normal(size=(n, n + 2)) / np.sqrt(n)
    shares = np.sqrt(np.diag(np.linalg.inv(points @ points.T))) * (1 + 0.02 * rng.normal(size=n))
    shares *= 1 / shares.sum() if family in AFFINE else rng.choice([-1, 1], n)
    return points, shares @ points + 1e-4 * rng.normal(size=n + 2)


@pytest.mark.parametrize("family", SIGNED)
def test_sharp_leaps_keep_the_best_set_when_few_points_are_left_out(family):
    rng, audit = seeded("few left out", family), Audit(guard=0)
    for _ in range(500):
        n = int(rng.integers(8, 13))
        (points, vector), k = few_left_out(rng, family, n), n - int(rng.integers(1, 6))
        best = best_by_enumeration(points, vector, family, k, 0.0, np.ones(n + 2), False, fewest=k)
        found = gram_of(points).search(task_for(vector, family, k, rules=LEAPS | EAGER, audit=audit))
        assert found.objective[0, 0] == pytest.approx(best, rel=1e-9)
    assert audit.fired(Event.LEAPS_NARROWED)


@pytest.mark.parametrize("rule", [LEAPS, SEPARABLE])
@pytest.mark.parametrize("family", SIGNED)
def test_a_sharp_bound_on_all_the_sizes_ends_a_criterion_no_sooner_than_it_may(family, rule):
    """It is the bound that an unfinished search reports, but here no clock decides what is left."""
    rng, ridge, size_costs = seeded("all sizes", family), 5.0 * (rule == SEPARABLE), np.ones((1, 12))
    for _ in range(100):
        points, vector = few_left_out(rng, family, 12)
        smaller, best = (best_by_enumeration(points, vector, family, k, ridge, np.ones(14), False, k) for k in (10, 11))
        size_costs[0, 11] = max((smaller / best) ** 2 / 1.0001, 1.0)  # the largest size only just wins
        task = task_for(vector, family, 11, ridge=ridge, rules=rule | EAGER, size_costs=size_costs)
        assert gram_of(points).search(task).objective[0, 0] == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_ridge_proves_a_fit_on_more_points_than_dimensions(family):
    points, vector = design(seeded("wide", family), 1500, 400, 8, 0.3)
    audit = Audit()
    found = gram_of(points).search(task_for(vector, family, 8, 30.0, ridge=0.2, audit=audit))
    assert found.status[0, 0] == OPTIMAL
    assert sorted(found.indices[0, 0]) == list(np.arange(8) * 187)
    assert audit.fired(Event.SEPARABLE_CLOSED)


@pytest.mark.parametrize("family", SIGNED)
def test_one_inverse_proves_a_fit_on_many_predictors(family):
    points, vector = design(seeded("tall", family), 1100, 2000, 10)
    audit = Audit()
    task = task_for(vector, family, 10, 30.0, rules=LEAPS | BEAM, audit=audit)
    found = gram_of(points).search(task)
    assert found.status[0, 0] == OPTIMAL
    assert sorted(found.indices[0, 0]) == list(np.arange(10) * 110)
    assert audit.fired(Event.LEAPS_NARROWED)


@pytest.mark.parametrize("ridge", [0.0, 0.3])
@pytest.mark.parametrize("family", FAMILIES)
def test_both_bounds_agree_with_the_other_rules_at_a_size_past_brute_force(family, ridge, monkeypatch):
    monkeypatch.setattr(costs, "SOLO_WORK", 0.0)
    rng = seeded("middling", family, str(ridge))
    for turn in range(6):
        n, k = int(rng.integers(34, 70)), int(rng.integers(4, 6))
        points, vector = design(rng, n, 3 * n, 7, rng.uniform(0, 0.8), 1.0)
        options = [
            {},
            {"top": 5},
            {"groups": np.arange(n) // 2},
            {"include": np.array([3])},
            {"origin": family in AFFINE},
        ]
        task, gram = task_for(vector, family, k, ridge=ridge, **options[turn % 5]), gram_of(points)
        rival = gram.search(replace(task, rules=ALL_RULES & ~LEAPS & ~SEPARABLE))
        for rules, threads in ((ALL_RULES, 1), (LEAPS | SEPARABLE | EAGER, 1), (ALL_RULES & ~BEAM | EAGER, 3)):
            found = gram.search(replace(task, rules=rules, control=Control(threads)))
            assert (found.status == OPTIMAL).all()
            np.testing.assert_allclose(found.objective, rival.objective, rtol=1e-9)


@pytest.mark.parametrize(("d", "ridge"), [(100, 0.5), (1200, 0.0)])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_unfinished_search_has_a_bound_above_the_fit_on_all_the_points(family, d, ridge):
    rng = seeded("unfinished", family, str(d))
    points, vector = design(rng, 300, d, 150, 0.3, 1.0)
    gram = gram_of(points)
    found = gram.search(task_for(vector, family, 20, 0.3, ridge=ridge))
    edges = points - vector if family in AFFINE else points
    solved = np.linalg.solve(
        edges @ edges.T + ridge * np.eye(300), np.ones(300) if family in AFFINE else points @ vector
    )
    on_all = np.sqrt(1 / solved.sum() if family in AFFINE else vector @ vector - solved @ points @ vector)
    assert found.status[0, 0] == UNPROVEN
    assert 1.1 * on_all < found.lower_bound[0, 0] < found.objective[0, 0]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_single_exchange_improves_an_unproven_fit_of_many_points(family):
    points, vector = design(seeded("exchanges", family), 120, 100, 40, 0.8, 2.0)
    audit, k = Audit(), 10
    found = gram_of(points).search(task_for(vector, family, k, 0.1, audit=audit, rules=BEAM))
    chosen = found.indices[0, 0]
    assert audit.fired(Event.EXCHANGES_IMPROVED)
    for j in np.setdiff1d(np.arange(120), chosen):
        rival = best_by_enumeration(points[np.append(chosen, j)], vector, family, k, 0.0, np.ones(100), False)
        assert found.objective[0, 0] <= rival * (1 + 1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_most_points_fit_in_their_buffers_and_keep_to_their_groups(family):
    points, vector = design(seeded("most", family), 700, 720, 350, 0.3)
    task = task_for(vector, family, 256, 0.2, audit=Audit(), groups=np.arange(700) // 2, include=np.array([1]))
    found = gram_of(points).search(task)
    chosen = found.indices[0, 0][found.weights[0, 0] != 0]
    assert 200 < len(chosen) == len(set(chosen // 2))
    assert family in SIGNED or (found.weights >= 0).all()
    assert found.distance[0, 0] == pytest.approx(
        np.linalg.norm(found.weights[0, 0] @ points[found.indices[0, 0]] - vector)
    )


@pytest.mark.parametrize("signed", [False, True])
def test_memory_grows_gently_with_k(signed):
    small, large = (workspace.plan(1008, 2000, k, 1, signed, False, False, 0, 0, 0)[1] for k in (32, 256))
    assert large < 4 * small
    assert large < 150e6


def test_a_node_that_the_box_branches_on_does_not_hide_the_inverse_above_it():
    rng, boxed = seeded("inverse and box", "subspace"), ALL_RULES & ~UNBOUNDED_FIRST & ~BEAM | EAGER
    for _ in range(60):
        points, vector = rng.normal(size=(13, 26)), rng.normal(size=26)
        task = task_for(vector, "subspace", 5, top=30, weight_bounds=bounds_for(rng, 13, 5, "buy-in", "subspace"))
        found, rival = (gram_of(points).search(replace(task, rules=rules)) for rules in (boxed, boxed & ~LEAPS))
        np.testing.assert_allclose(found.distance, rival.distance, rtol=1e-6)
