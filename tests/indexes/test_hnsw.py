import numpy as np
import pytest

from nearspan.core.control import Control
from nearspan.indexes.hnsw import Hnsw, Scan, Shape, first_copies


def graph_on(points, shape=Shape(12, 64)):  # noqa: B008
    return Hnsw.build(np.arange(len(points)), points.__getitem__, shape, Control())


def test_a_scan_ranks_by_distance_under_its_labels():
    random = np.random.default_rng(0)
    points, queries, labels = random.normal(size=(90, 5)), random.normal(size=(7, 5)), np.arange(10, 90, 2)
    order = np.argsort(np.linalg.norm(points[labels] - queries[:, None], axis=2))
    scan = Scan(labels, points.__getitem__)
    assert np.array_equal(scan.nearest(queries, 6), labels[order[:, :6]])
    assert np.array_equal(scan.nearest(queries, 1000), labels[order])


@pytest.mark.parametrize("d", [3, 16, 20, 21])
def test_a_restored_graph_gives_the_same_near_replies(d):
    random = np.random.default_rng(d)
    points, queries = random.normal(size=(1500, d)), random.normal(size=(100, d))
    graph = graph_on(points)
    arrays = graph.arrays("a/")
    assert not any(array.dtype.hasobject for array in arrays.values())
    replies = graph.nearest(queries, 40)
    assert np.array_equal(Hnsw.restore(arrays, points.__getitem__, "a/").nearest(queries, 40), replies)
    assert (replies[:, :1] == Scan(np.arange(1500), points.__getitem__).nearest(queries, 1)).mean() >= 0.95


@pytest.mark.parametrize("query", [[1.0, 2.0], [1.0, np.nan, 0.0], [1.0, 2.0, 3.0, 4.0]])
def test_queries_that_hnswlib_would_misread_are_refused(query):
    with pytest.raises(ValueError, match="finite queries"):
        graph_on(np.eye(3)).nearest(np.array([query]), 1)


def test_a_graph_that_cannot_reach_enough_points_is_scanned():
    points = np.random.default_rng(0).normal(size=(400, 30))
    graph = graph_on(points, Shape(2, 2))
    with pytest.raises(RuntimeError, match="contiguous"):
        graph._index.knn_query(points[:3], 400)
    assert np.array_equal(
        graph.nearest(points[:3], 400), Scan(np.arange(400), points.__getitem__).nearest(points[:3], 400)
    )


def test_copies_point_to_the_first():
    points = np.array([[1, 0.0], [2, 3], [1, -0.0], [2, 3 + 1e-12], [2, 3.001]])
    assert first_copies(np.arange(5), points.__getitem__, Control()).tolist() == [0, 1, 0, 1, 4]
