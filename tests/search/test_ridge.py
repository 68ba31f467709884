"""A ridge, against brute force on points that each have a further coordinate of their own."""

import pytest

from nearspan.core.options import FAMILIES
from tests import problems
from tests.problems import seeded
from tests.search.problem import Problem
from tests.search.test_rules import RULES, SIZES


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
