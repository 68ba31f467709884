"""Each pruning rule against the plain scan, on problems large enough for it to fire.

The beams are off unless named, so that the proof starts from a poor answer and has to find the best one itself.
"""

from dataclasses import replace

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.core.fits import OPTIMAL, UNPROVEN, WITHIN_EPSILON
from nearspan.core.options import AFFINE, FAMILIES, IndexOptions
from nearspan.indexes.gram import Gram
from nearspan.search import driver
from nearspan.search.state import ALL_RULES, ANGLES, BEAM, COPIES, EAGER, HEAVY_PAIRS, LEAPS, RELAXATION
from nearspan.search.task import Task
from tests import oracle, problems
from tests.problems import seeded

RULES = {
    "relaxation": RELAXATION | EAGER,
    "leaps": LEAPS | EAGER,
    "heavy pairs": HEAVY_PAIRS | EAGER,
    "angles": ANGLES | EAGER,
    "copies": COPIES,
    "all but the beams": ALL_RULES & ~BEAM,
    "all": ALL_RULES,
}
SIZES = ((2, 400), (2, 150), (3, 130), (3, 40), (4, 44), (5, 24), (7, 15))  # k, and the most points


class Problem:
    def __init__(self, rng, kind, family, k, most, with_options=False):
        self.points, self.vector = kind(rng, rng.integers(most // 2, most + 1), rng.choice([k + 2, 12, 40, 200]))
        n, options = len(self.points), {}
        if with_options:
            groups, order = rng.integers(0, k + 2, n), rng.permutation(n)
            choices = {
                "top": 4,
                "groups": groups,
                "origin": family in AFFINE,
                "include": np.sort(order[np.unique(groups[order], return_index=True)[1][: rng.integers(1, k)]]),
            }
            options = {name: value for name, value in choices.items() if rng.random() < 0.4}
        self.task = Task(self.vector[None], family, k, np.full(1, np.inf), **options)
        self.frame, self.table = Gram.build(self.points, IndexOptions(), Control()).prepare(self.task)
        self.plain = self.search(0)

    def search(self, rules, **changes):
        return driver.search(self.frame, replace(self.task, **changes), self.table, rules)

    def check(self, found, epsilon=0.0):
        """The contract, with the plain scan's fits as the rivals."""
        rows, target, scale = oracle.transformed(self.points, self.vector, self.task.family)
        plain = self.plain
        for rank in np.flatnonzero(plain.status[0] == OPTIMAL):
            status, distance = found.status[0, rank], found.distance[0, rank] / scale
            if np.isnan(plain.distance[0, rank]):
                assert np.isnan(distance)
                continue
            weights = np.append(plain.weights[0, rank], plain.origin_weight[0, rank])
            shares = weights**2 @ (rows[np.append(plain.indices[0, rank], -1)] ** 2).sum(axis=1)
            squares = weights @ weights if self.task.family in AFFINE else 0.0
            rival = oracle.Candidate(
                None, (plain.distance[0, rank] / scale) ** 2, 1e-12 * (target @ target + shares), squares
            )
            allowed = np.sqrt(rival.allowance(np.nan_to_num(distance))) * (1 + 1e-14)
            assert found.lower_bound[0, rank] / scale <= allowed
            if status == OPTIMAL:
                assert distance <= allowed
            if status == WITHIN_EPSILON:
                assert found.distance[0, rank] <= (1 + epsilon) * found.lower_bound[0, rank]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_each_rule_agrees_with_the_plain_scan(kind, family):
    rng = seeded("rules", kind.__name__, family)
    for turn in range(6):
        for k, most in SIZES:
            problem = Problem(rng, kind, family, k, most, with_options=turn >= 4)
            for name, rules in RULES.items():
                found = problem.search(rules)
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
        frame, table = Gram.build(points, IndexOptions(), Control()).prepare(task)
        plain, found = (driver.search(frame, task, table, rules).distance for rules in (0, ANGLES | EAGER))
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
    monkeypatch.setattr(driver, "SOLO_WORK", 0.0)
    rng = seeded("threads", kind.__name__, family)
    for turn, (k, most) in enumerate(((3, 300), (4, 70), (5, 36), (8, 20), (4, 60), (3, 150))):
        problem = Problem(rng, kind, family, k, most, with_options=turn >= 4)
        for rules in (ALL_RULES, ALL_RULES & ~BEAM, ALL_RULES & ~BEAM | EAGER):
            found, again = (problem.search(rules, control=Control(2 + turn % 2)) for _ in range(2))
            assert (found.status == problem.plain.status).all()
            assert (found.indices == again.indices).all()
            problem.check(found)
