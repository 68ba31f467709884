import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import FAMILIES
from nearspan.indexes.hnsw import Hnsw
from tests import problems

N, D = 4000, 24
CENTRES = 2 * np.random.default_rng(0).normal(size=(60, D))


def clustered(random, count):
    return CENTRES[random.integers(len(CENTRES), size=count)] + random.normal(size=(count, D))


@pytest.fixture(scope="module")
def changed():
    """After changes just short of a new build: scattered points, the entry points and a whole cluster go."""
    random = np.random.default_rng(1)
    index = Index(clustered(random, N), kind="graph", threads=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Hnsw, "build")
        states = [graph.index.neighbours._index.__getstate__()[0] for graph in index._structure.graphs]
        tops = [graph.index.neighbours.arrays("")["labels"] for graph in index._structure.graphs]
        index = index.change(
            remove=[int(top[state["enterpoint_node"]]) for top, state in zip(tops, states, strict=True)]
        )
        index = index.change(remove=np.linalg.norm(index.points - CENTRES[0], axis=1).argsort()[:80])
        for _ in range(15):
            index = index.change(clustered(random, 10), remove=random.choice(len(index), 10, replace=False), threads=1)
    return index


@pytest.mark.parametrize("family", FAMILIES)
def test_it_answers_as_well_as_a_fresh_index(changed, family):
    random, points = np.random.default_rng(2), changed.points
    vectors = np.array([problems.mixture(random, among, 2, 0.1) for among in (points, points[-150:]) * 100])
    fresh = Index(points, kind="graph", threads=1)
    ours, theirs = (each.query(vectors, 2, family, time_limit=None).distance for each in (changed, fresh))
    assert np.mean(ours / theirs) < 1.02


def test_its_graphs_hold_each_point_once_and_find_it(changed):
    for graph in changed._structure.graphs:
        assert sorted(graph.index.neighbours.arrays("")["labels"]) == list(range(len(changed)))
        found = graph.index.neighbours.nearest(graph.index.view(changed.points), 32)[:, 0]
        assert np.mean(found == np.arange(len(changed))) > 0.995


def test_an_added_point_gets_the_sketch_that_a_build_would_give_it():
    points = clustered(np.random.default_rng(3), N) * np.geomspace(1, 0.01, D)
    index = Index(points, kind="graph")
    again = index.change(points[:50], remove=range(50))
    for old, new in zip(index._structure.graphs, again._structure.graphs, strict=True):
        signs, moved = (np.hstack(list(each.sketch.arrays("")["signs"]))[:, :N] for each in (old, new))
        assert np.bitwise_count(np.roll(signs, -50, axis=1) ^ moved).sum() <= 2  # a coordinate may round across 0
        lengths, moved = (each.sketch.lengths.ravel()[:N].astype(int) for each in (old, new))
        assert np.abs(np.roll(lengths, -50) - moved).max() <= 1


def test_it_is_saved_with_the_views_of_its_build(changed, tmp_path):
    changed.save(tmp_path / "index")
    loaded, vectors = Index.load(tmp_path / "index"), clustered(np.random.default_rng(4), 30)
    assert loaded._structure.changes == changed._structure.changes > 380
    for family in ("flat", "cone"):
        before, after = (each.query(vectors, 3, family, time_limit=None, threads=1) for each in (changed, loaded))
        np.testing.assert_array_equal(before.indices, after.indices)


def test_changes_to_a_tenth_of_the_points_build_it_anew(changed):
    assert changed.change(remove=range(20))._structure.changes == 0


def test_copies_share_a_node_whichever_of_them_comes_or_goes():
    points = clustered(np.random.default_rng(5), 2000)
    points[[10, 20]], points[31] = points[0], points[30]
    far = np.full(D, 9.0)
    index = Index(points, kind="graph").change([points[0], far, points[30], far, points[5]], remove=[0, 30, 31])
    for graph in index._structure.graphs:
        links = {point: int(copy) for point, copy in enumerate(graph.index.next_copy) if copy >= 0}
        assert links == {4: 2001, 9: 19, 19: 1997, 1998: 2000}
        assert sorted(graph.index.neighbours.arrays("")["labels"]) == sorted({*range(2002)} - {*links.values()})
    assert index.query(points[0], 1, "flat", exclude=[9, 19]).indices.tolist() == [[1997]]


def test_a_point_of_another_length_or_far_away_is_found():
    points = clustered(np.random.default_rng(6), 2000)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    index = Index(points, kind="graph")
    assert len(index.change(-points[0])._structure.graphs) == 1
    index = index.change(5 * points[1] + points[2]).change(1e6 * (points[3] - points[4]))
    assert (len(index._structure.graphs), index._structure.changes) == (2, 1)
    for family in FAMILIES:
        assert index.query(index.points[-2:], 1, family).indices.tolist() == [[2000], [2001]]
