import numpy as np
import pytest

from benchmarks.graph import FAR, omp, planted
from nearspan import Index
from nearspan.core.options import FAMILIES
from nearspan.indexes.graph.candidates import CandidateFinder
from nearspan.indexes.graph.forward import ForwardSelection
from nearspan.search.task import Task
from tests import oracle, problems


@pytest.fixture(scope="module")
def uneven():
    """Points whose lengths vary some tenfold."""
    random = np.random.default_rng(0)
    return Index((random.normal(size=(6000, 48)) + 0.5) * random.lognormal(0, 0.6, (6000, 1)), kind="graph", threads=1)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [3, 6])
def test_planted_mixtures_are_never_far_from_a_full_scan(family, k, uneven):
    vectors, _ = planted(uneven.points, 40, k, family, problems.seeded(family, str(k)))
    distances = uneven.query(vectors, k, family, time_limit=None).distance
    assert (distances <= FAR * omp(uneven.points, vectors, k, family) + 1e-9).all()


def test_the_sketch_leads_matching_pursuit_to_the_nearest_point(uneven):
    vectors, _ = planted(uneven.points, 100, 6, "simplex", problems.seeded("nearest"))
    task = Task(vectors, "simplex", 6, np.full(100, np.inf))
    finder = CandidateFinder.of(uneven.points, *uneven._structure.graphs, task)
    nothing, any_point = np.empty((100, 0), np.int64), np.zeros((100, 1), np.int64)
    replies = ForwardSelection(finder, task, nothing, np.zeros(100, bool), any_point, 6, by_angle=True).sieve(64)
    nearest = np.linalg.norm(uneven.points - vectors[:, None], axis=2).argmin(axis=1)
    assert (replies == nearest[:, None]).any(axis=1).mean() >= 0.85


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [40, 256])
def test_many_points_come_as_near_as_a_full_scan(family, k):
    random = np.random.default_rng(1)
    points, vector = random.normal(size=(1100, 400)), random.normal(size=400)
    graph = Index(points / np.linalg.norm(points, axis=1, keepdims=True), kind="graph", threads=1)
    fits, hurried = (graph.query(vector / 50, k, family, time_limit=limit) for limit in (None, 0))
    for each in (fits, hurried):
        oracle.check_fit(each, 0, graph.points, vector / 50, family, k)
    assert fits.distance[0] <= min(hurried.distance[0], 1.01 * omp(graph.points, vector[None] / 50, k, family)[0])


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("simplex", {"max_weight": 0.4}),
        ("simplex", {"min_weight": 0.3}),
        ("cone", {"max_weight": 0.2}),
        ("subspace", {"ridge": 30.0}),
        ("flat", {"ridge": 30.0, "min_weight": -0.2}),
    ],
)
def test_bounds_and_a_ridge_come_near_the_best(family, options):
    random = np.random.default_rng(2)
    points = random.normal(size=(400, 100)) * random.lognormal(0, 0.3, (400, 1))
    vectors = np.array([problems.mixture(random, points, 2, 0.1) for _ in range(6)])
    indexes = (Index(points, kind=kind) for kind in ("graph", "gram"))
    fits, best = (index.query(vectors, 3, family, time_limit=None, **options) for index in indexes)
    assert (fits.lower_bound <= best.objective * (1 + 1e-9)).all()
    assert fits.objective.mean() <= 1.02 * best.objective.mean()
