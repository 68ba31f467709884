from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

from nearspan import Index
from nearspan.indexes.graph.separation import separate
from nearspan.indexes.pools import search_pools
from nearspan.search.task import Task
from tests import oracle, problems

N, D = 8, 6
OPTIONS = {
    "plain": {},
    "origin": {"origin": True},
    "intercept": {"intercept": True},
    "weights": {"dimension_weights": np.array([0, 4, 1, 0.01, 1, 2.0])},
    "ridge": {"ridge": 0.01},
    "exclude": {"exclude": [1, 2]},
    "member": {"exclude": [3], "members": np.array([3])},
    "include": {"include": np.array([4])},
}


@pytest.mark.parametrize(
    ("family", "name"), [(f, name) for f in oracle.NON_NEGATIVE for name in OPTIONS if (f, name) != ("cone", "origin")]
)
def test_no_fit_goes_below_a_floor(family, name):
    """The fits come from pools that hold some or all of the points, and so are poor or the best."""
    rules = {key: value for key, value in OPTIONS[name].items() if key != "members"}
    fields = {key: value for key, value in OPTIONS[name].items() if key != "exclude"}
    if name == "exclude":
        fields["allowed"] = ~np.isin(np.arange(N), rules["exclude"])
    attained = below = 0
    for maker in problems.KINDS:
        points, vector = maker(problems.seeded(maker.__name__, family, name), N, D)
        points, vector = np.array(points, float), np.array(points[3] if name == "member" else vector, float)
        if name == "weights":
            weights = np.resize(OPTIONS[name]["dimension_weights"], len(vector))
            fields["dimension_weights"] = rules["dimension_weights"] = weights
        if name == "ridge":
            fields["ridge"] = rules["ridge"] = 0.01 * min(np.median(np.abs(points)), 1e100) ** 2 + 1e-200
        rivals, scale = oracle.candidates(points, vector, family, 6, **rules)
        for k, size in [(2, 5), (2, N), (6, 6), (6, 7), (6, N)]:
            task = Task(vector[None], family, k, np.array([np.inf]), **fields)
            found = search_pools(points, task, np.arange(size)[None])
            floor = separate(points, np.median(points, axis=0), task, found, np.inf).floors[0]
            least = min(rival.allowance(found.objective[0, 0] / scale) for rival in rivals)
            assert (floor / scale) ** 2 <= least * (1 + 1e-14), (maker.__name__, k, size)
            attained += floor == found.objective[0, 0] > 0
            below += 0.3 * found.objective[0, 0] < floor < found.objective[0, 0]
    assert attained >= (0 if name == "ridge" else 20)
    assert below >= (5 if family == "simplex" else 0)


@pytest.mark.parametrize("family", oracle.NON_NEGATIVE)
@pytest.mark.parametrize("gain", [1e-2, 1e-4, 1e-6])
def test_a_point_that_gains_very_little_spoils_the_proof(family, gain):
    points, vector = np.array([[1.0, 0, 0], [1, 1, gain]]), np.array([1.0, 0, 1])
    points = np.vstack([points[:1], [1, -1, 0], points[1:]])
    task = Task(vector[None], family, 3, np.array([np.inf]))
    found = search_pools(points, task, np.array([[0, 1]]))
    floors, rivals = separate(points, np.zeros(3), task, found, np.inf)
    assert 2 in rivals
    assert floors[0] ** 2 <= min(rival.allowance(1.0) for rival in oracle.candidates(points, vector, family, 3)[0])
    without = replace(task, allowed=np.array([True, True, False]))
    assert separate(points, np.zeros(3), without, found, np.inf).floors[0] == found.objective[0, 0]
    assert separate(points, np.zeros(3), without, found, 0.0).floors[0] == 0  # out of time


@pytest.fixture(scope="module", params=[np.float32, np.float64])
def graph(request):
    return Index(np.random.default_rng(0).random((3000, 40)).astype(request.param), kind="graph", threads=1)


def nearest_in_hull(points, vector, family):
    if family == "cone":
        return nnls(points.T, vector)[1]
    weights = nnls(np.vstack([(points - vector).T, np.ones(len(points))]), np.append(0 * vector, 1))[0]
    return np.linalg.norm(weights @ points / weights.sum() - vector)


@pytest.mark.parametrize("family", oracle.NON_NEGATIVE)
@pytest.mark.parametrize("k", [40, 256])
def test_a_fit_with_places_to_spare_is_proven(family, k, graph):
    vectors = np.random.default_rng(1).normal(0.5, 0.6, size=(5, 40))
    fits = graph.query(vectors, k, family, time_limit=None)
    assert set(fits.status) == {"optimal"}
    assert fits.distance == pytest.approx([nearest_in_hull(graph.points.astype(float), v, family) for v in vectors])


def test_a_simplex_outside_the_hull_has_a_bound_that_epsilon_can_use(graph):
    vectors = np.random.default_rng(2).normal(0.5, 1.0, size=(5, 40))
    hull = np.array([nearest_in_hull(graph.points.astype(float), vector, "simplex") for vector in vectors])
    fits = graph.query(vectors, 3, "simplex", time_limit=None)
    assert set(fits.status) == {"unproven"}
    assert ((0.7 * hull < fits.lower_bound) & (fits.lower_bound <= hull)).all()
    assert set(graph.query(vectors, 3, "simplex", time_limit=None, epsilon=0.5).status) == {"within_epsilon"}
