"""The vectors of a batch share their set-up where they can, and must still be answered as each is alone."""

import numpy as np
import pytest

from nearspan.core.fits import OPTIMAL
from nearspan.core.options import FAMILIES
from nearspan.search.audit import Audit
from nearspan.search.task import Task
from nearspan.search.vectors import ROWS_A_PRODUCT
from tests import problems
from tests.problems import seeded
from tests.search.problem import gram_of

N, D, K, M = 70, 12, 3, 2 * ROWS_A_PRODUCT + 9


def with_gaps(rng, points, vectors):
    missing = np.arange(D) == rng.integers(0, 2 * D, (M, 1))  # about half of the vectors have none
    return {"missing": missing, "vectors": vectors * ~missing}


def with_members(rng, points, vectors):
    members = rng.integers(0, N, M)
    return {"members": members, "vectors": points[members]}


def with_size_costs(rng, points, vectors):
    """Some vectors, the first among them, may use no point but the included one."""
    costs = np.where(np.arange(K + 1) <= 1 + np.arange(M)[:, None] % K, 1.2 ** np.arange(K + 1), np.inf)
    return {"size_costs": costs, "include": np.array([5])}


OPTIONS = {
    "none": lambda *_: {},
    "ridge and top": lambda *_: {"ridge": 0.1, "top": 3},
    "choices": lambda *_: {"include": np.array([5]), "allowed": np.arange(N) % 3 > 0, "groups": np.arange(N) % 7},
    "gaps": with_gaps,
    "members": with_members,
    "criterion": with_size_costs,
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", OPTIONS)
def test_a_batch_is_answered_as_its_vectors_are_one_by_one(name, family):
    rng = seeded("batch", name, family)
    points = problems.spectra(rng, N, D)[0]
    vectors = np.array([problems.mixture(rng, points, 4, 0.05) for _ in range(M)]) * 10.0 ** rng.uniform(-1, 1, (M, 1))
    vectors[::9], vectors[4::9] = 0.0, points[6]  # these need no search, and leave the last one's state as it was
    options = {"vectors": vectors} | OPTIONS[name](rng, points, vectors)
    task = Task(family=family, k=K, seconds=np.full(M, np.inf), audit=Audit(), **options)
    for stored in (True, False):
        gram = gram_of(points, stored)
        together = gram.search(task)
        assert (together.status[:, 0] == OPTIMAL).all()
        for row in range(M):
            alone = gram.search(task.rows(slice(row, row + 1)))
            np.testing.assert_array_equal(together.status[row], alone.status[0])
            np.testing.assert_allclose(together.objective[row], alone.objective[0], rtol=1e-9, atol=1e-12)
            if not alone.exact.any():
                np.testing.assert_array_equal(together.indices[row], alone.indices[0])
                np.testing.assert_allclose(together.weights[row], alone.weights[0], rtol=1e-7)
