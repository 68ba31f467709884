import numpy as np
import pytest

from nearspan.core.fits import OPTIMAL, UNPROVEN
from nearspan.core.options import AFFINE, FAMILIES
from nearspan.indexes.pools import search_pools
from nearspan.search.task import Task
from tests import oracle
from tests.problems import seeded


@pytest.mark.parametrize("family", FAMILIES)
def test_each_vector_gets_the_best_of_its_own_pool(family):
    rng = seeded("pools", family)
    points, members = rng.normal(size=(40, 7)).astype(np.float32), np.arange(1, 9)
    pools = np.where(rng.random((8, 30)) < np.linspace(0, 1, 8)[:, None], rng.integers(0, 40, (8, 30)), -1)
    allowed, groups, origin = np.arange(40) % 7 != 3, np.arange(40) % 9, family in AFFINE
    options = {"allowed": allowed, "include": np.array([20]), "groups": groups, "members": members, "origin": origin}
    vectors = points[members].astype(float)
    found = search_pools(points, Task(vectors, family, 3, np.full(8, np.inf), **options), pools)
    for row, pool in enumerate(pools):
        exclude = {j for j in range(40) if j != 20 and (j not in pool or not allowed[j] or j == members[row])}
        rules = {"exclude": exclude, "include": [20], "groups": groups, "origin": origin}
        rivals, scale = oracle.candidates(points, vectors[row], family, 3, **rules)
        assert found.distance[row, 0] == pytest.approx(np.sqrt(rivals[0].squared) * scale, rel=1e-10)
        assert set(found.indices[row, 0][found.weights[row, 0] != 0]) == rivals[0].points - {40}
    assert (found.status == UNPROVEN).all()
    assert not found.lower_bound.any()


def test_a_whole_pool_or_an_exact_fit_is_a_proof():
    points = seeded("proof").normal(size=(12, 6))
    vectors = np.array([np.ones(6), points[[2, 5]].mean(axis=0)])
    pools = np.array([np.arange(12), [2, 5, 7, *[-1] * 9]])
    found = search_pools(points, Task(vectors, "simplex", 2, np.full(2, np.inf)), pools)
    assert (found.status == OPTIMAL).all()


def test_a_limit_on_work_is_repeatable_and_claims_nothing():
    rng = seeded("work")
    points, vectors, pools = rng.normal(size=(300, 20)), rng.normal(size=(3, 20)), np.tile(np.arange(300), (3, 1))
    first, second = (search_pools(points, Task(vectors, "flat", 8, np.full(3, np.inf), work=2e6), pools) for _ in "12")
    assert (first.indices == second.indices).all()
    assert (first.status == UNPROVEN).all()
