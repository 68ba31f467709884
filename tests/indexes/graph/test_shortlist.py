import numpy as np
import pytest

from nearspan.indexes.graph.shortlist import shortlist
from nearspan.indexes.graph.spans import Rules, aim
from tests import oracle

NONE = np.empty(0, np.int64)


@pytest.mark.parametrize("origin", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("family", ["subspace", "flat"])
def test_the_first_choices_are_the_best_addition_and_swaps(family, intercept, origin):
    random = np.random.default_rng(0)
    points, vectors, weights = random.normal(size=(200, 12)) + 1, random.normal(size=(1, 12)), random.random(12)
    points.flags.writeable = False
    weights /= weights.max()
    origin = origin and family == "flat"
    rows, target, _ = oracle.transformed(points, vectors[0], family, weights, intercept)

    def residual(chosen):
        own = rows[[*chosen, 200] if origin else chosen]
        return target - oracle.least_squares(own, target, family) @ own

    def best_with(base, taken):
        return min((j for j in range(200) if j not in taken), key=lambda j: np.linalg.norm(residual([*base, j])))

    copies = np.full(200, -1, np.int32)
    rules = Rules(family == "flat", True, intercept, np.sqrt(weights), NONE > 0, NONE, NONE, copies, np.zeros(12))
    supports, origins = np.array([[3, 4, -1]]), np.array([origin])
    pool = shortlist(points, vectors, np.array([-1]), supports, origins, np.arange(200)[None], 4, rules)[0].tolist()
    assert pool[3] == best_with([3, 4], pool[:3])
    assert pool[5] == best_with([3, 4], pool[:5])
    assert any(
        (pool[4], pool[6]) == (best_with([first], pool[:4]), best_with([second], pool[:6]))
        for first, second in [(3, 4), (4, 3)]
    )
    (direction,), (pivot,), _ = aim(points, vectors, supports, origins, rules)
    lacking = residual([3, 4]) * np.sqrt(weights)
    assert direction == pytest.approx(lacking / np.linalg.norm(lacking))
    assert (points[[3, 4]] - pivot) @ direction == pytest.approx([0, 0], abs=1e-12)
