"""Which matrices the `gram` kind derives, and the one budget that they come from."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.control import Control
from nearspan.indexes import gram
from nearspan.search.gram.budget import Budget
from tests.problems import seeded
from tests.search.test_stopping import forward_selection

POINTS, VECTORS = np.split(seeded("derived").random((1000, 40)), [700])


@pytest.fixture
def builds(monkeypatch):
    """Whether each derived matrix was stored whole."""
    seen, build = [], gram.Gram._build
    monkeypatch.setattr(
        gram.Gram, "_build", lambda self, task, stored: seen.append(stored) or build(self, task, stored)
    )
    return seen


def lacking(vectors, *dimensions):
    return np.where(np.isin(np.arange(vectors.shape[1]), dimensions), np.nan, vectors)


def test_vectors_with_gaps_of_their_own_derive_no_matrix(builds):
    index = Index(POINTS)
    before, vectors = index.nbytes, np.where(seeded("own").random(VECTORS.shape) < 0.1, np.nan, VECTORS)
    assert (index.query(vectors, 2, "simplex").status == "optimal").all()
    assert (builds, index.nbytes) == ([], before)


def test_queries_with_one_gap_share_one_matrix(builds):
    index = Index(POINTS)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: index.query(lacking(VECTORS, 3), 2, "flat", threads=1), range(8)))
    assert builds == [True]
    assert all((fits.distance == answers[0].distance).all() for fits in answers)


def test_a_gap_that_keeps_coming_gets_its_matrix(builds):
    index = Index(POINTS)
    for vector in lacking(VECTORS[:60], 5):
        index.query(vector, 2, "cone")
    assert builds == [True]


def test_concurrent_metrics_stay_within_the_budget(monkeypatch):
    monkeypatch.setattr(gram, "SPARE_BYTES", 1 << 20)
    index = Index(POINTS)
    before, budget = index.nbytes, index._structure.budget

    def query(gap):
        return index.query(lacking(VECTORS[:60], gap), 2, "subspace", threads=1, time_limit=None)

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(query, range(8)))
    assert 0 < index.nbytes - before <= budget.peak <= budget.limit < 1.5 * before
    for gap, fits in enumerate(answers):
        alone = Index(np.delete(POINTS, gap, 1)).query(np.delete(VECTORS[:60], gap, 1), 2, "subspace")
        assert fits.distance == pytest.approx(alone.distance)


@pytest.mark.parametrize("family", ["subspace", "simplex"])
@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"total_time_limit": 0}])
def test_a_late_vector_builds_no_matrix_and_is_no_worse_than_forward_selection(builds, family, limit):
    weights, vector = seeded("late").uniform(0.1, 4, 40), lacking(VECTORS[:1], 1, 2)[0]
    fits = Index(POINTS).query(vector, 4, family, dimension_weights=weights, **limit)
    assert builds == [False]
    kept = ~np.isnan(vector)
    rows = (np.vstack([POINTS, vector]) * np.sqrt(weights))[:, kept]
    assert fits.distance[0] <= forward_selection(rows[:-1], rows[-1], family, 4) * (1 + 1e-9)


def test_the_budget_evicts_only_what_is_idle():
    budget, control = Budget(100), Control()
    with budget.shared("a", 60, lambda: "first", 0.0, control) as first:
        with budget.shared("b", 60, lambda: "second", 0.0, control) as second, budget.lease(70) as granted:
            assert (first, second, granted, budget.nbytes) == ("first", None, 20, 80)
        with pytest.raises(ZeroDivisionError), budget.shared("c", 30, lambda: 1 / 0, 0.0, control):
            pass
    assert ("a" in budget, budget.nbytes) == (True, 60)
    with budget.lease(70) as granted:
        assert (granted, "a" in budget, budget.peak) == (70, False, 90)
