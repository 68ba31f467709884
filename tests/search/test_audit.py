"""The safety nets themselves: every rule fires, no buffer is overrun at any size, and each net can fail."""

from dataclasses import replace

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import AFFINE, FAMILIES, NON_NEGATIVE
from nearspan.search import workspace
from nearspan.search.audit import Audit, AuditFailure
from nearspan.search.rules import (
    ALL_RULES,
    ANGLES,
    BEAM,
    COPIES,
    EAGER,
    HEAVY_PAIRS,
    LEAPS,
    PARTNERS,
    RELAXATION,
    SEPARABLE,
    TANGENT,
    Event,
)
from nearspan.search.task import Task
from tests import oracle, problems
from tests.problems import seeded
from tests.search.problem import Problem, gram_of

SIGNED = ("subspace", "flat")
NEEDS = {TANGENT: RELAXATION}
FIRINGS = {  # the rule that an event needs, and where it should be seen
    Event.RELAXATION_CLOSED: (RELAXATION, NON_NEGATIVE, problems.spectra, 4, 44),
    Event.RELAXATION_NARROWED: (RELAXATION, NON_NEGATIVE, problems.spectra, 4, 44),
    Event.POINTS_SET_ASIDE: (RELAXATION, NON_NEGATIVE, problems.spectra, 2, 300),
    Event.HOT_STEP: (RELAXATION, NON_NEGATIVE, problems.spectra, 3, 130),
    Event.TANGENT_NARROWED: (TANGENT, NON_NEGATIVE, problems.spectra, 4, 60),
    Event.LEAPS_CLOSED: (LEAPS, SIGNED, problems.regression, 5, 24),
    Event.LEAPS_NARROWED: (LEAPS, SIGNED, problems.regression, 5, 24),
    Event.SEPARABLE_CLOSED: (SEPARABLE, FAMILIES, problems.regression, 5, 24),
    Event.DIAGONAL_FOUND: (SEPARABLE, FAMILIES, problems.regression, 5, 24),
    Event.EXCHANGES_IMPROVED: (BEAM, SIGNED, problems.collinear_regression, 8, 18),
    Event.HEAVY_PAIRS_NARROWED: (HEAVY_PAIRS, FAMILIES, problems.regression, 4, 44),
    Event.STORED_ANGLES_SCANNED: (ANGLES, FAMILIES, problems.spectra, 2, 300),
    Event.PARTNERS_NARROWED: (PARTNERS, FAMILIES, problems.planted, 2, 300),
    Event.TRIPLES_SCANNED: (ANGLES, FAMILIES, problems.gaussian, 3, 130),
    Event.COPY_SKIPPED: (COPIES, FAMILIES, problems.duplicates, 3, 40),
    Event.ALL_SPANNED: (BEAM, SIGNED, problems.low_rank, 4, 44),
    Event.BEAM_IMPROVED: (BEAM, FAMILIES, problems.spectra, 4, 120),
}


@pytest.mark.parametrize("event", FIRINGS, ids=lambda event: event.name)
def test_each_rule_fires_and_only_when_allowed(event):
    rule, families, kind, k, most = FIRINGS[event]
    for family in families:
        rng, allowed, forbidden = seeded(event.name, family), Audit(guard=0), Audit(guard=0)
        for _ in range(12):
            problem = Problem(rng, kind, family, k, most)
            problem.check(problem.search(rule | NEEDS.get(rule, 0) | EAGER, audit=allowed))
            problem.check(problem.search(ALL_RULES & ~rule | EAGER, audit=forbidden))
        assert allowed.fired(event), family
        assert not forbidden.fired(event), family


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("n", "d", "k", "top"),
    [
        (1, 1, 1, 1),
        (15, 17, 3, 40),
        (63, 16, 2, 1),
        (64, 5, 4, 3),
        (255, 40, 3, 1),
        (1301, 33, 5, 1),
        (150, 200, 40, 100),
        (420, 330, 130, 1),
    ],
)
def test_no_buffer_is_overrun_or_read_unset(family, n, d, k, top):
    rng = seeded("guards", family, str(n))
    points, vectors = rng.normal(size=(n, d)), rng.normal(size=(2, d)) / 5
    missing = np.arange(d) % np.array([[3], [7]]) == 1
    options = {"top": top, "origin": family in AFFINE, "work": 0.0}
    task = Task(vectors, family, k, np.full(2, 0.03), **options)
    for stored in (True, False):
        for changes in ({}, {"missing": missing, "vectors": vectors * ~missing, "intercept": d > 1}):
            audit = Audit()
            found = gram_of(points, stored).search(replace(task, audit=audit, **changes))
            assert np.isfinite(found.distance[:, 0]).all()
            assert audit.fired(Event.ROW_COMPUTED) or stored or n == 1
            assert audit.fired(Event.ROW_CORRECTED) or not changes or d < 16
            assert audit.fired(Event.ROW_EVICTED) or stored or n < 255


def test_an_overrun_is_noticed(monkeypatch):
    ends = workspace.buffer_ends
    monkeypatch.setattr(workspace, "buffer_ends", lambda layout: ends(layout) - 8)
    problem = Problem(seeded("overrun"), problems.gaussian, "cone", 3, 40)
    with pytest.raises(AuditFailure, match="past the end"):
        problem.search(ALL_RULES, audit=Audit())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_bound_that_is_too_tight_is_caught_at_its_node(family):
    """A large epsilon makes every rule prune sets that it otherwise must keep."""
    rng, missed = seeded("known", family), 0
    for _ in range(20):
        problem = Problem(rng, problems.inside, family, 4, 44)
        audit = problem.audit(guard=0)
        if problem.search(ALL_RULES & ~BEAM, epsilon=0.5).distance[0, 0] > audit.known_distance:
            missed += 1
            with pytest.raises(AuditFailure, match="The node with base"):
                problem.search(ALL_RULES & ~BEAM, epsilon=0.5, audit=audit)
    assert missed


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_brute_force_agrees_where_the_stored_tables_start(kind, family):
    rng = seeded("tables", kind.__name__, family)
    points, vector = kind(rng, rng.integers(64, 70), rng.integers(3, 12))
    fits = Index(points).query(vector, 2, family, time_limit=None)
    oracle.check(fits, 0, points, vector, family, 2)


@pytest.mark.parametrize("family", FAMILIES)
def test_brute_force_agrees_on_triples_of_such_a_set(family):
    points, vector = problems.spectra(seeded("triples", family), 65, 12)
    fits = Index(points).query(vector, 3, family, time_limit=None)
    assert fits.status[0] == "optimal"
    oracle.check(fits, 0, points, vector, family, 3)
