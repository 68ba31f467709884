"""The lower bound of an unfinished proof: always true, and higher with more time."""

from dataclasses import replace

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.core.fits import UNPROVEN
from nearspan.core.options import FAMILIES, NON_NEGATIVE
from nearspan.search.audit import Audit
from nearspan.search.rules import ALL_RULES, BEAM, CEILINGS, EAGER, LEAPS, Event
from nearspan.search.task import Task
from tests import problems
from tests.problems import seeded
from tests.search.problem import Problem, gram_of


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("bounds", [None, "cap and buy-in"])
def test_no_set_is_below_a_ceiling_that_was_proven(family, bounds):
    rng, audit = seeded("ceilings", family), Audit(guard=0)
    k, most = (6, 20) if bounds else (5, 60) if family in NON_NEGATIVE else (7, 36)  # too many sets to finish at once
    for turn in range(24):
        kind = (problems.inside, problems.spectra, problems.regression)[turn % 3]
        problem = Problem(rng, kind, family, k, most, with_options=turn % 4 == 3, bounds=bounds)
        for seconds in (1e-9, 1e-4, 5e-4):
            changes = {"seconds": np.full(1, seconds), "audit": audit, "control": Control(1 + turn % 2)}
            problem.check(problem.search(ALL_RULES & ~BEAM, **changes))
    assert audit.fired(Event.CEILING_PROVEN)


@pytest.mark.parametrize("counts", [False, True])
def test_ceilings_hold_under_a_criterion(counts):
    rng, audit, k = seeded("ceilings", "criterion"), Audit(guard=0), 8
    for _ in range(12):
        points = rng.dirichlet(np.ones(40), 24)
        vector = rng.poisson(3000 * rng.dirichlet(np.ones(24)) @ points).astype(float)
        size_costs = 2.0 * np.arange(k + 1) if counts else 1.05 ** np.arange(k + 1)
        task = Task(vector[None], "cone", k, np.full(1, np.inf), counts=counts, size_costs=size_costs[None])
        best = gram_of(points).search(task).merit[0, 0]
        for seconds in (1e-9, 3e-4):
            found = gram_of(points).search(replace(task, seconds=np.full(1, seconds), audit=audit))
            assert min(found.floor[0], found.merit[0, 0]) <= best * (1 + 1e-9)
    assert audit.fired(Event.CEILING_PROVEN)


@pytest.mark.parametrize("family", FAMILIES)
def test_ceilings_raise_the_bound_above_the_roots(family):
    rng = seeded("rising", family)
    points = rng.normal(size=(120, 200))
    task = Task(rng.dirichlet(np.ones(120))[None] @ points + rng.normal(size=200) / 50, family, 14, np.full(1, 0.1))
    at_the_root = gram_of(points).search(replace(task, rules=ALL_RULES & ~CEILINGS))
    assert at_the_root.status[0, 0] == UNPROVEN
    raised = (gram_of(points).search(task).lower_bound[0, 0] for _ in range(20))  # a busy machine may give it no turn
    assert any(bound > 1.001 * at_the_root.lower_bound[0, 0] > 0 for bound in raised)


def test_a_ceiling_covers_the_smaller_sets_of_a_node_whose_candidates_all_fit():
    rng, n = seeded("ceilings", "all fit"), 22
    for _ in range(30):
        points = rng.normal(size=(n, 60))
        vector = rng.normal(size=n - 3) @ points[:-3] + rng.normal(size=60)
        task = Task(vector[None], "subspace", n, np.full(1, np.inf), size_costs=1.07 ** np.arange(n + 1)[None])
        best = gram_of(points).search(task).merit[0, 0]
        for seconds in (1e-9, 1e-4, 1e-3):
            found = gram_of(points).search(replace(task, seconds=np.full(1, seconds), rules=CEILINGS))
            assert found.floor[0] <= best * (1 + 1e-9)


def test_the_roots_bound_proves_nothing_of_a_fit_that_the_matrix_blurs():
    rng = seeded("ceilings", "blurred")
    for _ in range(60):
        points = rng.normal(size=(12, 15))
        vector = points[2] + 1e-7 * rng.normal(size=15)
        task = Task(vector[None], "flat", 8, np.full(1, np.inf), size_costs=1.01 ** np.arange(9)[None])
        best = gram_of(points).search(task).merit[0, 0]
        found = gram_of(points).search(replace(task, seconds=np.full(1, 1e-9), rules=LEAPS | CEILINGS | EAGER))
        assert found.floor[0] <= best * (1 + 1e-5)
