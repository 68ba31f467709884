"""A ridge, against brute force on points that each have a further coordinate of their own."""

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import AFFINE, FAMILIES
from tests import oracle, problems
from tests.problems import seeded
from tests.search.problem import Problem
from tests.search.test_rules import RULES, SIZES


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_answers_are_optimal(kind, family):
    rng = seeded("ridge", kind.__name__, family)
    for k in (1, 2, 3, 4, 5) * 2:
        points, vector = kind(rng, rng.integers(1, 10), rng.integers(2, 9))
        options = {
            "ridge": min(np.median(np.abs(points)) * 10.0 ** rng.integers(-5, 2), 1e49) ** 2,
            "origin": family in AFFINE and rng.random() < 0.4,
            "intercept": rng.random() < 0.3,
            "include": [0] if rng.random() < 0.3 else [],
        }
        fits = Index(points).query(vector, k=k, family=family, time_limit=None, **options)
        oracle.check(fits, 0, points, vector, family, k, **options)
        assert fits.status[0] == "optimal" or family == "flat"


@pytest.mark.parametrize("family", FAMILIES)
def test_copies_share_their_weight(family):
    fits = Index([[1.0, 0], [0, 1], [1, 0]]).query([1.0, 0], k=2, family=family, ridge=0.5)
    weight = 0.5 if family in AFFINE else 0.4
    assert sorted(fits.indices[0]) == [0, 2]
    assert fits.weights[0] == pytest.approx([weight, weight])
    assert fits.distance[0] == pytest.approx(1 - 2 * weight, abs=1e-12)
    assert fits.objective[0] ** 2 == pytest.approx((1 - 2 * weight) ** 2 + weight**2)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_each_rule_agrees_with_the_plain_scan(kind, family):
    rng = seeded("ridge rules", kind.__name__, family)
    for turn, ridge in enumerate((1e-6, 0.3)):
        for k, most in SIZES[1:]:
            problem = Problem(rng, kind, family, k, most, with_options=turn == k % 2, ridge=ridge)
            for name, rules in RULES.items():
                found = problem.search(rules, audit=problem.audit(guard=0))
                assert (found.status == problem.plain.status).all(), name
                problem.check(found)
