"""The selection's bounds and proofs against brute force.

Swaps alone find the best of so few sets, so most of these tests switch them off and leave the tree to find it.
"""

from itertools import combinations, repeat
from math import inf

import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.core.fits import STATUSES
from nearspan.search import selection
from nearspan.search.selection import spectral, summary, swaps, tree
from nearspan.search.selection.problem import JITTER
from tests import problems
from tests.problems import seeded
from tests.search.selection.oracle import BruteForce, scene

CRITERIA = (None, None, "aic", "bic", "ebic")


def run(points, vectors, k, chunks=1, **options):
    kept = summary.Summary(points, np.arange(len(points)), np.ones(points.shape[1]), False, Control())
    for chunk in np.array_split(vectors, chunks):
        kept.add(chunk)
    kept.finish()
    found = selection.select(kept, k, control=Control(), **options)
    return found.chosen.tolist(), found.distance, found.lower_bound, STATUSES[found.status], found.score


def start_from(monkeypatch, chosen):
    """The tree gets this set to beat, and no other help."""
    monkeypatch.setattr(swaps.LocalSearch, "forward", lambda self: iter(self._best.offer(chosen) or ()))
    monkeypatch.setattr(swaps.LocalSearch, "polish", lambda self: iter(()))
    monkeypatch.setattr(swaps.LocalSearch, "restart", lambda self: repeat(tree.SLICE))


@pytest.mark.parametrize("kind", problems.KINDS)
def test_answers_are_optimal(kind):
    rng = seeded("select", kind.__name__)
    for k, criterion in zip((1, 2, 3, 4, 5, 6) * 3, CRITERIA * 4, strict=False):
        points, vectors = scene(kind, rng, rng.integers(1, 11), rng.integers(1, 30), rng.choice([1, 2, 5, 40]))
        answer = run(points, vectors, k, chunks=rng.integers(1, 4), criterion=criterion)
        BruteForce(points, vectors, k, criterion).check(*answer)
        assert answer[3] == "optimal"


@pytest.mark.parametrize("patience", [0.0, 1e-4, inf], ids=["nodes", "both", "walk"])
@pytest.mark.parametrize("kind", problems.KINDS)
def test_the_tree_finds_the_best_set_from_the_second_best_or_from_none(kind, patience, monkeypatch):
    rng = seeded("tree", kind.__name__, str(patience))
    monkeypatch.setattr(tree, "_PATIENCE", patience)
    monkeypatch.setattr(tree, "SLICE", 100.0)
    for k, criterion in zip((2, 3, 4, 5) * 2, CRITERIA * 2, strict=False):
        n = rng.integers(5, {2: 40, 3: 22, 4: 13, 5: 11}[k])
        points, vectors = scene(kind, rng, n, rng.integers(3, 30), rng.choice([1, 2, 5, 20]))
        included, groups = rng.choice([0, 0, 1]), rng.integers(0, n, n) if rng.random() < 0.3 else None
        brute = BruteForce(points, vectors, k, criterion, include=range(included), groups=groups)
        for start in (range(included), *brute.ranked()[1:2]):
            start_from(monkeypatch, start)
            answer = run(points, vectors, k, criterion=criterion, included=included, groups=groups)
            brute.check(*answer)
            assert answer[3] == "optimal"


@pytest.mark.parametrize("kind", [problems.regression, problems.collinear_regression])
def test_leaps_hold_across_lanes(kind, monkeypatch):
    rng = seeded("lanes", kind.__name__)
    for n, m in ((16, 1), (17, 3), (33, 2), (20, 18)):
        points, vector = kind(rng, n, 9)
        vectors = vector + rng.normal(size=(m, len(vector)))
        brute = BruteForce(points, vectors, 3 if n > 20 else 4)
        start_from(monkeypatch, brute.ranked()[1])
        brute.check(*run(points, vectors, brute.k))


@pytest.mark.parametrize("kind", [problems.spectra, problems.regression, problems.near_duplicates, problems.lattice])
def test_bounds_are_true_wherever_the_search_stops(kind, monkeypatch):
    rng = seeded("stops", kind.__name__)
    monkeypatch.setattr(tree, "_PATIENCE", 0.0)
    statuses = set()
    for criterion in CRITERIA:
        points, vectors = scene(kind, rng, 10, 12, 9)
        brute = BruteForce(points, vectors, 4, criterion)
        start_from(monkeypatch, brute.ranked()[3])
        for steps in (0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 10**6):
            monkeypatch.setattr(selection, "monotonic", iter(range(10**7)).__next__)
            epsilon = rng.choice([0, 0.02])
            answer = run(points, vectors, 4, criterion=criterion, seconds=steps, epsilon=epsilon)
            brute.check(*answer, epsilon=epsilon)
            statuses.add(answer[3])
    assert statuses == {"optimal", "within_epsilon", "unproven"}


def test_a_proof_too_large_for_memory_is_not_claimed(monkeypatch):
    monkeypatch.setattr(tree, "_MEMORY", 10)
    monkeypatch.setattr(selection, "_FRUITLESS", 1e7)
    rng = seeded("memory")
    points, vectors = rng.normal(size=(12, 8)), rng.normal(size=(9, 8))
    answer = run(points, vectors, 3)
    BruteForce(points, vectors, 3).check(*answer)
    assert answer[3] == "unproven"
    assert answer[2] > 0


@pytest.mark.parametrize("rank", [2, 5, 30])
def test_the_spectral_bound_is_true_and_near_the_exact_one(rank):
    rng = seeded("spectral", str(rank))
    rows = rng.normal(size=(rank, 30)) * 0.6 ** np.arange(rank)[:, None]
    points = np.vstack([rng.normal(size=(20, rank)) @ rows + 0.01 * rng.normal(size=(20, 30)), np.eye(30)[:3]])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    _, singular, directions = np.linalg.svd(rows, full_matrices=False)
    places = np.arange(1, min(rank, 4) + 1)
    rests = np.array([np.linalg.svd(rows - np.outer(rows @ u, u), compute_uv=False) ** 2 for u in points]).T
    exact = np.array([rests[p - 1 :].sum(axis=0) - (singular[p:] ** 2).sum() for p in places])
    losses = spectral.losses(points, singular**2, directions, places, inf)
    assert (losses <= exact + 100 * JITTER * singular[0] ** 2).all()
    assert (losses >= 0.9 * exact - 1e-3 * singular[places - 1, None] ** 2).all()


@pytest.mark.parametrize(("n", "d", "m"), [(6, 5, 300), (5, 200, 3), (5, 200, 300), (30, 20, 7)])
def test_a_summary_is_small_and_keeps_every_distance(n, d, m, monkeypatch):
    monkeypatch.setattr(summary, "BLOCK_CELLS", 400)
    rng = seeded("summary")
    points, vectors = rng.normal(size=(n, d)), rng.normal(size=(m, d)) * np.geomspace(1e-3, 1e3, m)[:, None]
    kept = summary.Summary(points, np.arange(n), np.ones(d), False, Control())
    kept.add(vectors)
    kept.finish()
    assert max(kept.rows.shape) <= 2 * (n + min(m, n))
    for chosen in map(list, combinations(range(5), 2)):
        rest = kept.outside + np.linalg.lstsq(kept.points[chosen].T, kept.rows.T)[1].sum()
        assert kept.unit**2 * rest == pytest.approx(np.linalg.lstsq(points[chosen].T, vectors.T)[1].sum(), rel=1e-12)


def test_a_copy_in_another_group_is_still_searched(monkeypatch):
    points, groups = np.eye(3)[[0, 1, 0, 1, 2, 2]], np.array([0, 0, 0, 1, 0, 1])
    start_from(monkeypatch, [])
    rng = seeded("copies")
    for order in (rng.permutation(6) for _ in range(20)):
        chosen = run(points[order], np.diag([3.0, 2, 1]), 2, groups=groups[order])[0]
        assert sorted(order[chosen]) in ([0, 3], [2, 3])
