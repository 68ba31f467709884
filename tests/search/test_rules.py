"""Each pruning rule against the plain scan, on problems large enough for it to fire.

The beams are off unless named, so that the proof starts from a poor answer and has to find the best one itself.
"""

from dataclasses import replace

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.core.fits import UNPROVEN
from nearspan.core.options import AFFINE, FAMILIES
from nearspan.search import costs
from nearspan.search.rules import (
    ALL_RULES,
    ANGLES,
    BEAM,
    BOTH_FACES,
    COPIES,
    EAGER,
    HEAVY_PAIRS,
    LEAPS,
    PARTNERS,
    RELAXATION,
    SEPARABLE,
    TANGENT,
)
from nearspan.search.task import Task
from tests import problems
from tests.problems import seeded
from tests.search.problem import Problem, gram_of

RULES = {
    "relaxation": RELAXATION | EAGER,
    "tangent": RELAXATION | TANGENT | EAGER,
    "leaps": LEAPS | EAGER,
    "separable": SEPARABLE | EAGER,
    "heavy pairs": HEAVY_PAIRS | EAGER,
    "angles": ANGLES | EAGER,
    "partners": PARTNERS | EAGER,
    "copies": COPIES,
    "all but the beams": ALL_RULES & ~BEAM,
    "all": ALL_RULES,
}
SIZES = ((2, 400), (2, 150), (3, 130), (3, 40), (4, 44), (5, 24), (7, 15))  # k, and the most points


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_each_rule_agrees_with_the_plain_scan(kind, family):
    rng = seeded("rules", kind.__name__, family)
    for turn in range(6):
        for k, most in SIZES:
            problem = Problem(rng, kind, family, k, most, with_options=turn >= 4)
            for name, rules in RULES.items():
                found = problem.search(rules, audit=problem.audit(guard=0))
                assert (found.status == problem.plain.status).all(), name
                problem.check(found)


@pytest.mark.parametrize(("family", "origin"), [(name, False) for name in FAMILIES] + [(name, True) for name in AFFINE])
def test_stored_angles_hold_from_the_middle_to_far_outside(family, origin):
    """Around the longest distance that the table can hold, a falling goal lengthens the vector's own distances."""
    rng = seeded("stored", family)
    for n, d in ((64, 5), (128, 10), (64, 30), (300, 5)):
        points = rng.normal(size=(n, d))
        vectors = rng.normal(size=(6000, d)) * np.linspace(0, 6, 6000)[:, None]
        points += {10: 2.0, 30: 50.0}.get(d, 0.0)  # at 50, the matrix is about the median
        task = Task(vectors + points.mean(axis=0), family, 2, np.full(len(vectors), np.inf), origin=origin)
        plain = gram_of(points).search(replace(task, rules=0)).distance
        for rule in (ANGLES, ANGLES | BOTH_FACES, PARTNERS):
            found = gram_of(points).search(replace(task, rules=rule | EAGER)).distance
            np.testing.assert_allclose(found, plain, rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_early_stops_claim_only_what_is_true(kind, family):
    rng = seeded("stops", kind.__name__, family)
    for turn, (k, most) in enumerate(((3, 200), (4, 70), (6, 26), (4, 50))):
        problem = Problem(rng, kind, family, k, most, with_options=turn == 3)
        for seconds in (0, 1e-9, 1e-4):
            problem.check(problem.search(ALL_RULES, seconds=np.full(1, seconds, float)))
        for epsilon in (0.01, 0.5):
            found = problem.search(ALL_RULES & ~BEAM, epsilon=epsilon)
            assert ((found.status == UNPROVEN) <= (problem.plain.status == UNPROVEN)).all()
            problem.check(found, epsilon)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_threads_divide_a_proof_without_losing_a_set(kind, family, monkeypatch):
    monkeypatch.setattr(costs, "SOLO_WORK", 0.0)
    rng = seeded("threads", kind.__name__, family)
    for turn, (k, most) in enumerate(((3, 300), (4, 70), (5, 36), (8, 20), (4, 60), (3, 150))):
        problem = Problem(rng, kind, family, k, most, with_options=turn >= 4)
        for rules in (ALL_RULES, ALL_RULES & ~BEAM, ALL_RULES & ~BEAM | EAGER):
            found, again = (problem.search(rules, control=Control(2 + turn % 2)) for _ in range(2))
            assert (found.status == problem.plain.status).all()
            assert (found.indices == again.indices).all()
            problem.check(found)
