"""Corrected and computed Gram rows, and fits too near for the stored matrix, against brute force and the plain scan."""

from dataclasses import replace

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.control import Control
from nearspan.core.fits import OPTIMAL
from nearspan.core.options import AFFINE, FAMILIES
from nearspan.search import costs
from nearspan.search.audit import Audit
from nearspan.search.rules import ALL_RULES, ANGLES, BEAM, EAGER, PARTNERS, Event
from nearspan.search.task import Task
from tests import oracle, problems
from tests.problems import seeded
from tests.search.problem import Problem, gram_of

SIZES = ((1, 200), (2, 300), (3, 130), (4, 44), (6, 18))  # k, and the most points


def by_rows(points, **names):
    """A `gram` index whose memory limit leaves no room for its matrix."""
    n, d = points.shape
    index = Index(points, kind="gram", memory_limit=(n + 32) * (16 * d + 64), **names)
    assert not index._structure.arrays()["gram"].size
    return index


def with_gaps(rng, vector):
    gaps = rng.permutation(len(vector)) < rng.integers(0, len(vector) // 2 + 1)
    return np.where(gaps, np.nan, vector)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_gaps_and_computed_rows_agree_with_brute_force(kind, family):
    rng = seeded("gaps", kind.__name__, family)
    for turn, k in enumerate((1, 2, 3, 4) * 3):
        points, vector = kind(rng, rng.integers(2, 10), rng.integers(4, 12))
        options = {"intercept": turn % 3 == 1, "origin": family in AFFINE and turn % 5 == 0}
        if turn % 3 == 2:
            options["dimension_weights"] = 10.0 ** rng.uniform(-3, 3, len(vector))
        vectors = np.array([with_gaps(rng, vector) for _ in range(2)])
        for index in (Index(points), by_rows(points)):
            fits = index.query(vectors, k, family, time_limit=None, **options)
            for row in range(2):
                oracle.check(fits, row, points, vectors[row], family, k, **options)
            assert family == "flat" or (fits.status == "optimal").all()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("share", [1e2, 1e5, 1e8, 1e14])
def test_gaps_that_hold_most_of_the_points_length_do_not_cancel_the_rest(family, share):
    rng = seeded("cancel", family, str(share))
    for k in (1, 2, 3) * 4:
        points, vector = problems.gaussian(rng, 9, 8)
        points[rng.random(9) < 0.5, :2] *= share
        vector[:2] = np.nan
        for limit in (None, 0):
            fits = Index(points).query(vector, k, family, time_limit=limit)
            oracle.check(fits, 0, points, vector, family, k)
            assert fits.status[0] == "optimal" or limit == 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_every_row_source_agrees_with_the_plain_scan(kind, family, monkeypatch):
    monkeypatch.setattr(costs, "SOLO_WORK", 0.0)
    rng = seeded("sources", kind.__name__, family)
    for turn, (k, most) in enumerate(SIZES * 2):
        problem = Problem(rng, kind, family, k, most, with_options=turn >= len(SIZES) and k > 1)
        n, d = problem.points.shape
        places = np.arange(0, d, 3)
        padded = np.insert(problem.points, places, problem.points[rng.permutation(n)][:, places], axis=1)
        missing = np.insert(np.zeros((1, d), bool), places, True, axis=1)
        gaps = {"vectors": np.insert(problem.task.vectors, places, 0.0, axis=1), "missing": missing}
        for gram, changes in (
            (gram_of(problem.points, stored=False), {}),
            (gram_of(padded), gaps),
            (gram_of(padded, stored=False), gaps),
        ):
            for rules in (ALL_RULES, ALL_RULES & ~BEAM | EAGER):
                task = replace(problem.task, rules=rules, **changes)
                for found in (
                    gram.search(replace(task, audit=problem.audit(guard=0))),
                    gram.search(replace(task, control=Control(2))),
                ):
                    assert (found.status == problem.plain.status).all()
                    problem.check(found)


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_outlast_their_vector_only_if_they_suit_the_next(family):
    rng = seeded("kept", family)
    points = rng.random((300, 24))
    vectors = np.array([problems.mixture(rng, points, 3, 0.05) for _ in range(40)])
    vectors[rng.random(vectors.shape) < 0.03] = np.nan
    fits = by_rows(points).query(vectors, 3, family, time_limit=None, threads=1)
    assert (fits.status == "optimal").all()
    for row, vector in enumerate(vectors):
        kept = ~np.isnan(vector)
        alone = Index(points[:, kept]).query(vector[kept], 3, family, time_limit=None)
        assert fits.distance[row] == pytest.approx(alone.distance[0], rel=1e-6)


def near_exact(rng, n, d):
    """A rounded mixture of points that lie far from the origin, some of them near copies."""
    points = rng.random((n, d)) + rng.choice([0, 1, 5])
    copies = rng.integers(0, n // 2)
    points[:copies] = points[n - copies :] + 10.0 ** rng.uniform(-8, -2) * rng.normal(size=(copies, d))
    return points, problems.mixture(rng, points, rng.integers(1, 4), 0).round(rng.integers(3, 8))


@pytest.mark.parametrize("family", AFFINE)
@pytest.mark.parametrize(
    "options", [{}, {"origin": True}, {"top": 3}, {"include": [0]}, {"include": [1], "origin": True}]
)
def test_nearly_exact_fits_agree_with_brute_force(family, options):
    rng = seeded("rounded", family, *options)
    rules = {name: value for name, value in options.items() if name != "top"}
    for k in (1, 2, 3, 4) * 15:
        points, vector = near_exact(rng, 8, rng.integers(3, 30))
        fits = Index(points).query(vector, k, family, time_limit=None, **options)
        oracle.check(fits, 0, points, vector, family, k, **rules)
        assert fits.status[0] == "optimal" or family == "flat"


@pytest.mark.parametrize("family", AFFINE)
def test_nearly_exact_fits_on_many_points_agree_with_a_matrix_about_the_vector(family):
    rng, audit = seeded("many rounded", family), Audit(guard=0)
    for k, most in ((2, 400), (3, 150), (4, 60)) * 25:
        problem = Problem(rng, near_exact, family, k, most)
        moved = replace(problem.task, vectors=0 * problem.task.vectors, rules=0)
        problem.plain = gram_of(problem.points - problem.vector).search(moved)
        problem.check(problem.search(ALL_RULES, audit=audit))
    assert audit.fired(Event.SURVIVOR_REFITTED) > audit.fired(Event.OWN_MATRIX) > 0


@pytest.mark.parametrize("family", AFFINE)
def test_a_rounded_mixture_or_point_needs_no_matrix_of_its_own(family):
    rng, audit = seeded("round trip"), Audit(guard=0)
    points = rng.random((1500, 60))
    vectors = np.array([problems.mixture(rng, points, size, 0).round(4) for size in (1, 2, 2) * 10])
    found = gram_of(points).search(Task(vectors, family, 2, np.full(30, np.inf), audit=audit))
    assert (found.status == OPTIMAL).all()
    assert audit.fired(Event.SURVIVOR_REFITTED)
    assert not audit.fired(Event.OWN_MATRIX)


@pytest.mark.parametrize("kind", ["gram", "graph"])
@pytest.mark.parametrize(
    ("points", "options"),
    [
        ([[0, 0, 0], [1, 2, 3]], {"k": 1, "origin": True}),
        ([[0, 0, 0], [0, 0, 0], [0, 0, 0]], {"k": 2, "origin": True}),
        ([[1, 2, 3], [1, 2, 3], [1, 2, 3], [9, 9, 7]], {"k": 2}),
        ([[1, 2, 3], [1.1, 2.1, 3.1], [1.7, 2.7, 3.7]], {"k": 2, "intercept": True}),
        ([[1, 2, 3], [1, 2, 4], [1, 2, 5]], {"k": 3, "dimension_weights": [1, 1, 0]}),
    ],
)
def test_flats_with_coincident_points_are_proven(points, options, kind):
    assert Index(points, kind=kind).query([1, 0, 0], family="flat", **options).status[0] == "optimal"


def test_an_index_of_rows_is_saved_as_one(tmp_path):
    points, vector = problems.spectra(seeded("saved"), 200, 30)
    index = by_rows(points)
    index.save(tmp_path / "rows")
    loaded = Index.load(tmp_path / "rows")
    assert loaded.nbytes == index.nbytes < 8 * 200**2
    assert loaded.query(vector, 3, "simplex").distance == pytest.approx(
        Index(points).query(vector, 3, "simplex").distance
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("intercept", [False, True])
def test_partners_hold_with_gaps_from_the_middle_to_far_outside(family, intercept):
    rng, audit = seeded("partners", family), Audit(guard=0)
    for n, d, shift in ((64, 6, 0.0), (100, 20, 2.0), (70, 60, 0.0), (70, 30, 50.0)):
        points = rng.normal(size=(n, d)) * rng.uniform(0.3, 2, d) + shift
        pairs = rng.normal(0.5, 1, (1500, 1)) * (points[rng.integers(n, size=1500)] - points[0]) + points[0]
        missing = rng.permuted(np.arange(d) < rng.integers(0, d // 3, (1500, 1)), axis=1)
        vectors = (pairs + rng.normal(size=(1500, d)) * np.geomspace(1e-3, 3, 1500)[:, None]) * ~missing
        task = Task(vectors, family, 2, np.full(1500, np.inf), intercept=intercept, missing=missing, audit=audit)
        plain, found = (gram_of(points).search(replace(task, rules=rules)) for rules in (0, PARTNERS | EAGER))
        np.testing.assert_allclose(found.distance, plain.distance, rtol=1e-5)
    assert audit.fired(Event.PARTNERS_NARROWED) > 1000


def test_equal_terms_that_round_the_same_way_hide_no_nearer_point():
    for seed in (63, 72, 215, *range(100)):
        rng = np.random.default_rng(seed)
        points = rng.random((8, 6))
        points[1:4] = points[0] + 10 ** rng.uniform(-8, -6) * rng.normal(size=(3, 6))
        for last, gaps in ((128, 0), (4000, 2000)):
            level = np.repeat(points, [26] * 5 + [last], axis=1)
            vector = np.where(np.arange(130 + last) < 130 + last - gaps, level[0].round(8), np.nan)
            oracle.check(Index(level).query(vector, 1, "simplex"), 0, level, vector, "simplex", 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_weight_of_a_missing_dimension_changes_nothing_under_an_intercept(family):
    rng = seeded("heavy gap", family)
    for weight in (1e4, 1e10, 1e16, 1e20) * 5:
        points, vector = rng.random((12, 8)), np.where(np.arange(8) == 3, np.nan, rng.random(8))
        options = {"intercept": True, "dimension_weights": np.where(np.arange(8) == 3, weight, 1.0)}
        oracle.check(Index(points).query(vector, 2, family, **options), 0, points, vector, family, 2, **options)


def test_an_exact_fit_with_the_origin_is_within_the_slack():
    rng = seeded("half a point")
    for _ in range(60):
        points = 7 + rng.random(6) + 10 ** rng.uniform(-5.3, -4.5) * rng.normal(size=(8, 6))
        fits = Index(points).query(points[0] / 2, 1, "simplex", origin=True)
        oracle.check(fits, 0, points, points[0] / 2, "simplex", 1, origin=True)


def test_a_table_of_angles_outlasts_the_rows_that_its_wild_pairs_evict():
    """Each near copy of point 0 makes a wild pair with it, whose search fetches rows in the middle of that point's."""
    rng = seeded("evicted by wild pairs")
    for _ in range(16):
        points = rng.normal(size=(300, 12))
        vector = points[[0, -2, -1]].sum(axis=0) + 0.01 * rng.normal(size=12)
        points[-2:] += np.outer([3, -3], rng.normal(size=12))
        points[64:96] = points[0] + 1e-5 * rng.normal(size=(32, 12))
        task = Task(vector[None], "subspace", 3, np.full(1, np.inf), top=33, rules=ANGLES | EAGER)
        computed, stored = (gram_of(points, stored).search(task).distance for stored in (False, True))
        np.testing.assert_allclose(computed, stored, rtol=1e-6)
