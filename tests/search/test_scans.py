"""The filters on pairs and triples, where the best set is built to lie at their edges."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from nearspan.core.fits import OPTIMAL
from nearspan.core.options import AFFINE, FAMILIES, NON_NEGATIVE
from nearspan.search.audit import Audit
from nearspan.search.gram.angles import RIGHT_ANGLE, WILD
from nearspan.search.rules import ANGLES, BEAM, EAGER, Event
from nearspan.search.task import Task
from tests import problems
from tests.problems import seeded
from tests.search.problem import gram_of

UNIT = np.pi / 2 / RIGHT_ANGLE
SHAPES = [(family, "opposite") for family in FAMILIES] + [("subspace", "parallel"), ("flat", "parallel")]


def brute_force(points, vector, family, k):
    """The least distance, by a QR factorisation of every set. No set may be dependent."""
    least = np.linalg.norm(points - vector, axis=1).min() if family in AFFINE else np.linalg.norm(vector)
    for size in range(1 + (family in AFFINE), k + 1):
        sets = points[np.array(list(combinations(range(len(points)), size)))]
        edges, targets = (sets[:, 1:] - sets[:, :1], vector - sets[:, :1]) if family in AFFINE else (sets, vector[None])
        basis, factor = np.linalg.qr(edges.mT)
        weights = np.linalg.solve(factor, (targets @ basis).mT)
        distances = np.linalg.norm(weights.mT @ edges - targets, axis=(1, 2))
        if family in NON_NEGATIVE:
            distances[(weights.min(axis=(1, 2)) < 0) | (family in AFFINE and weights.sum(axis=(1, 2)) > 1)] = np.inf
        least = min(least, distances.min())
    return least


def hidden_triple(vector, family, rival, gain, gap, shape):
    """Three points that beat the distance `rival` by the share `gain`, though no two of them come near it.

    In the table for that goal, the first two are about `gap` units from opposite or parallel. They use the last three
    dimensions, where the vector must be 0.
    """
    away, across, along = np.eye(len(vector))[-3:]
    distance, squared = rival * (1 - gain), vector @ vector
    if family in AFFINE:
        foot = vector + distance * away
    else:
        foot = vector * (1 - distance**2 / squared) + distance * np.sqrt(1 - distance**2 / squared) * away
    width = 2 * np.sqrt(squared)  # about the span of the pair's middle
    middle, angle = foot + width * across, gap * UNIT
    steps = (2 / angle, -2 / angle) if shape == "opposite" else (0.5 / angle, 1 / angle)
    return np.array([*(middle + step * width * along for step in steps), foot - width * across])


def with_room(points, vector):
    return np.pad(points, ((0, 0), (0, 3))), np.pad(vector, (0, 3))


@pytest.mark.parametrize(("family", "shape"), SHAPES)
def test_a_triple_is_found_on_either_side_of_where_its_pair_becomes_wild(family, shape):
    rng, edge = seeded("wild", family, shape), RIGHT_ANGLE - WILD
    for n in (29, 30, 38):  # with the three, a full block, and a last row that has no other to share its pass
        others, vector = with_room(*problems.gaussian(rng, n, 8))
        rival, task = brute_force(others, vector, family, 3), Task(vector[None], family, 3, np.full(1, np.inf))
        for gap in (0.5, 1.5, 2.5, 6, edge - 2, edge - 0.5, edge + 0.5, edge + 2, 100):
            points = rng.permutation(np.vstack([others, hidden_triple(vector, family, rival, 1e-2, gap, shape)]))
            least = brute_force(points, vector, family, 3)
            assert least < rival * (1 - 9e-3)
            for stored, rules in ((True, ANGLES), (True, ANGLES | BEAM), (False, ANGLES)):
                audit = Audit()
                found = gram_of(points, stored).search(replace(task, rules=rules | EAGER, audit=audit))
                assert audit.fired(Event.TRIPLES_SCANNED)
                assert found.status[0, 0] == OPTIMAL
                assert found.distance[0, 0] == pytest.approx(least, rel=1e-6), (n, gap)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_triple_that_barely_wins_is_found_in_every_strip(family):
    """Computed rows keep the points in their given order, so the three may lie anywhere in the table."""
    rng = seeded("strips", family)
    others, vector = with_room(*problems.gaussian(rng, 72, 8))
    rival, task = brute_force(others, vector, family, 3), Task(vector[None], family, 3, np.full(1, np.inf))
    points = np.vstack([others, hidden_triple(vector, family, rival, 1e-5, 6000, "opposite")])
    least, audit = brute_force(points, vector, family, 3), Audit(guard=0)
    assert least < rival * (1 - 9e-6)
    for _ in range(200):
        found = gram_of(rng.permutation(points), False).search(replace(task, rules=ANGLES | BEAM | EAGER, audit=audit))
        assert found.distance[0, 0] == pytest.approx(least, rel=1e-9)
    assert audit.fired(Event.TRIPLES_SCANNED) >= 200


@pytest.mark.parametrize(("family", "flipped"), [*product(("subspace", "flat"), (0, 1, 35, 69)), ("subspace", 70)])
def test_signed_pairs_are_found_whether_or_not_some_points_face_away(family, flipped):
    """Where no point does, the stored table leaves out the test for two negative weights."""
    rng, audit = seeded("obtuse", family, str(flipped)), Audit()
    points = problems.spectra(rng, 70, 10)[0]
    shares, (one, other) = rng.uniform(-2, 3, (150, 1)), points[rng.integers(0, 70, (2, 150))]
    vectors = shares * one + (1 - shares) * other + 0.02 * rng.normal(size=one.shape)
    points[:flipped] *= -1
    task = Task(vectors, family, 2, np.full(len(vectors), np.inf), rules=ANGLES | EAGER, audit=audit)
    found = gram_of(points).search(task)
    assert audit.fired(Event.STORED_ANGLES_SCANNED) >= len(vectors) / 2
    assert (found.status == OPTIMAL).all()
    np.testing.assert_allclose(found.distance[:, 0], [brute_force(points, each, family, 2) for each in vectors], 1e-9)
