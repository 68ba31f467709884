"""Bounds on weights: against brute force over sets and active bounds, and each rule against the plain scan."""

from dataclasses import replace

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.fits import OPTIMAL
from nearspan.core.options import AFFINE, FAMILIES
from nearspan.search.audit import Audit
from nearspan.search.rules import (
    ALL_RULES,
    ANGLES,
    BEAM,
    BOX_GAINS,
    BOX_RELAXATION,
    BOX_SUMS,
    EAGER,
    HEAVY_PAIRS,
    LEAPS,
    PARTNERS,
    UNBOUNDED_FIRST,
    Activity,
    Event,
)
from nearspan.search.task import Task
from tests import oracle, problems
from tests.problems import seeded
from tests.search.problem import Problem, bounds_for, gram_of

RULES = {
    "sums": BOX_SUMS,
    "gains": BOX_GAINS,
    "relaxation": BOX_RELAXATION | EAGER,
    "signed rules": LEAPS | HEAVY_PAIRS | ANGLES | PARTNERS | EAGER,
    "unbounded first": UNBOUNDED_FIRST,
    "all within the bounds": ALL_RULES & ~UNBOUNDED_FIRST & ~BEAM,
    "all": ALL_RULES,
}
OPTIONS = (
    *("include", "exclude", "one_per_group", "origin", "intercept", "dimension_weights", "missing", "ridge"),
    *("top", "by_size", "criterion", "epsilon", "members"),
)


def as_options(bounds, origin):
    sides = [[bound if np.isfinite(bound) else None for bound in side] for side in bounds.tolist()]
    options = {"min_weight": sides[0][:-1], "max_weight": sides[1][:-1]}
    return options | ({"min_origin": sides[0][-1], "max_origin": sides[1][-1], "origin": True} if origin else {})


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_answers_are_optimal(kind, family):
    rng, unproven = seeded("box", kind.__name__, family), 0
    for style in problems.BOUNDS:
        for k, most in ((1, 9), (2, 8), (3, 6), (4, 5)):
            points, vector = kind(rng, rng.integers(1, most + 1), rng.integers(1, 9))
            bounds = bounds_for(rng, len(points), k, style, family)
            origin, include = family in AFFINE and k < 4 and rng.random() < 0.4, [0] if rng.random() < 0.3 else []
            options = as_options(bounds, origin)
            fits = Index(points).query(vector, k=k, family=family, time_limit=None, include=include, **options)
            oracle.check(fits, 0, points, vector, family, k, bounds=bounds, origin=origin, include=include)
            unproven += fits.status[0] == "unproven"
    assert unproven == 0 or family == "flat"  # through points that, seen from the vector, nearly coincide


@pytest.mark.parametrize("first", OPTIONS)
@pytest.mark.parametrize("family", FAMILIES)
def test_bounds_with_other_options(family, first):
    rng = seeded("box options", family, first)
    for turn, style in enumerate(problems.BOUNDS):
        names = {first, *rng.choice(OPTIONS, turn % 3)} - (set() if family in AFFINE else {"origin"})
        check_options(rng, names, family, style, (problems.gaussian, problems.spectra, problems.inside)[turn % 3])


def check_options(rng, names, family, style, kind):
    n, k = 6, 3
    points, vector = kind(rng, n, 12)
    d, groups, bounds = len(vector), [*"abcd", *rng.choice([*"abcd"], n - 4)], bounds_for(rng, n, k, style, family)
    values = {"include": [1], "exclude": [2], "dimension_weights": rng.uniform(0, 3, d), "ridge": 0.05}
    values |= {"top": 5, "criterion": "bic", "epsilon": 0.1}
    options = {name: values.get(name, True) for name in names - {"missing", "members"}}
    shared = ("include", "exclude", "origin", "intercept", "dimension_weights", "ridge")
    rules = {name: options[name] for name in shared if name in names} | {"bounds": bounds}
    if "one_per_group" in names:
        rules["groups"] = groups
    if "members" in names:
        vector, options["members"], rules["exclude"] = points[5], [5], [*rules.get("exclude", ()), 5]
    else:
        options["vectors"] = vector = np.where((np.arange(d) == 4) & ("missing" in names), np.nan, vector)
    options |= as_options(bounds, "origin" in names)
    fits = Index(points, groups=groups).query(k=k, family=family, time_limit=None, **options)

    epsilon = options.get("epsilon", 0.0)
    for size, fit in enumerate(fits.by_size or (), 1):
        oracle.check(fit, 0, points, vector, family, size, epsilon, **rules)
        assert fit.status[0] != "unproven"
    rivals, scale = oracle.candidates(points, vector, family, k, **rules)
    used = np.isfinite(vector).sum()
    cost = used ** (1 / used) if "criterion" in names else 1.0  # of each point, as a factor on the squared objective

    def merit(objective, chosen):
        return objective * np.sqrt(cost) ** len({*chosen, *rules.get("include", ())} - {n, -1})

    expected = sorted(merit(np.sqrt(rival.squared) * scale, rival.points) for rival in rivals)
    assert fits.status[0] in (("optimal", "within_epsilon") if rivals else ("infeasible",))
    for rank, fit in enumerate([fits, *(fits.alternatives or ())]):
        if rank >= len(rivals):
            assert np.isnan(fit.distance[0])
            continue
        oracle.check_fit(fit, 0, points, vector, family, k, **rules)
        own = merit(fit.objective[0], fit.indices[0].tolist())
        assert expected[rank] * (1 - 1e-9) <= own <= expected[rank] * (1 + epsilon) * (1 + 1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_copies_share_a_weight_that_one_may_not_carry(family):
    points = [[1.0, 0], [0, 1], [1, 0], [1, 0], [3, 3]]
    fits = Index(points).query([1.0, 0], k=3, family=family, max_weight=0.4)
    assert fits.status[0] == "optimal"
    assert sorted(fits.indices[0]) == [0, 2, 3]
    assert fits.distance[0] < 1e-12


@pytest.mark.parametrize(("k", "cap"), [(3, 1 / 3), (10, 0.1), (25, 0.04), (49, 1 / 49), (250, 0.004)])
def test_caps_that_add_up_to_one_but_for_rounding_are_feasible(k, cap):
    rng = seeded("rounding")
    index, vector = Index(rng.normal(size=(260, 20))), rng.normal(size=20)
    fits = index.query(vector, k=k, family="simplex", max_weight=cap, time_limit=0)
    assert fits.weights[0] == pytest.approx(np.full(k, cap), rel=1e-12)
    assert index.query(vector, k=k - 1, family="simplex", max_weight=cap).status[0] == "infeasible"


def test_no_number_of_points_can_add_up_to_one():
    rng = seeded("gap")
    index = Index(rng.normal(size=(300, 20)))
    fits = index.query(rng.normal(size=20), k=60, family="flat", min_weight=0.0295, max_weight=0.03, time_limit=None)
    assert fits.status[0] == "infeasible"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_each_rule_agrees_with_the_plain_scan(kind, family):
    rng = seeded("box rules", kind.__name__, family)
    for turn, style in enumerate(problems.BOUNDS):
        for k, most in ((2, 130), (3, 40), (4, 18), (6, 12)):
            with_options, ridge = rng.random() < 0.4, 0.01 * (rng.random() < 0.2)
            problem = Problem(rng, kind, family, k, most, with_options, ridge, style)
            for name, rules in RULES.items():
                audit = Audit(guard=0) if rules & UNBOUNDED_FIRST else problem.audit(guard=128 * (turn == k))
                found = problem.search(rules, audit=audit)
                assert (found.status <= problem.plain.status).all(), name
                problem.check(found)


@pytest.mark.parametrize(
    ("event", "rule", "families"),
    [
        (Event.BOX_SUMS_NARROWED, BOX_SUMS, AFFINE),
        (Event.BOX_GAINS_CLOSED, BOX_GAINS, FAMILIES),
        (Event.BOX_CLOSED, BOX_RELAXATION, FAMILIES),
        (Event.BOX_NARROWED, BOX_RELAXATION, FAMILIES),
        (Event.BOX_NEGATIVES_BOUNDED, BOX_RELAXATION, ("subspace", "flat")),
    ],
)
def test_each_rule_fires_and_only_when_allowed(event, rule, families):
    for family in families:
        rng, allowed, forbidden = seeded(event.name, family), Audit(guard=0), Audit(guard=0)
        for style in problems.BOUNDS * 2:
            problem = Problem(rng, problems.spectra, family, 4, 18, bounds=style)
            problem.check(problem.search(rule | EAGER, audit=allowed))
            problem.check(problem.search(ALL_RULES & ~rule | EAGER, audit=forbidden))
        assert allowed.fired(event), family
        assert not forbidden.fired(event), family


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_early_stops_claim_only_what_is_true(kind, family):
    rng = seeded("box stops", kind.__name__, family)
    for turn, style in enumerate(problems.BOUNDS):
        problem = Problem(rng, kind, family, *((3, 40), (5, 16))[turn % 2], with_options=turn > 3, bounds=style)
        for seconds in (0, 1e-9, 1e-4):
            problem.check(problem.search(ALL_RULES, seconds=np.full(1, seconds, float)))
        problem.check(problem.search(ALL_RULES & ~BEAM, epsilon=0.3), 0.3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "d", "k", "top"), [(1, 1, 1, 1), (15, 17, 3, 40), (1301, 33, 5, 1), (700, 330, 130, 2)])
def test_no_buffer_is_overrun_or_read_unset(family, n, d, k, top):
    rng = seeded("box guards", family, str(n))
    points, vectors = rng.normal(size=(n, d)), rng.normal(size=(2, d)) / 5
    missing = np.arange(d) % np.array([[3], [7]]) == 1
    bounds = np.tile([[-0.1 / k], [1.3 / k]], n + 1)
    task = Task(vectors, family, k, np.full(2, 0.05), top=top, origin=family in AFFINE, weight_bounds=bounds)
    for stored in (True, False):
        for changes in ({}, {"missing": missing, "vectors": vectors * ~missing, "ridge": 0.1}):
            found = gram_of(points, stored).search(replace(task, audit=Audit(), **changes))
            assert np.isfinite(found.distance[:, 0]).all()
            assert (found.weights <= 1.3 / k).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_bounds_that_the_best_fit_keeps_need_no_search_of_their_own(family):
    problem, audit = Problem(seeded("kept", family), problems.planted, family, 3, 100), Audit(guard=0)
    found = problem.search(ALL_RULES, weight_bounds=np.tile([[-9.0], [9.0]], len(problem.points) + 1), audit=audit)
    assert found.status[0, 0] == OPTIMAL
    assert audit.work_on[Activity.BOX] == 0
    problem.check(found)
