import numpy as np
import pandas as pd
import pytest

from nearspan import Index
from nearspan.core.options import FAMILIES
from nearspan.errors import DimensionMismatch, InvalidInput, InvalidOption, LimitExceeded
from tests import oracle, problems

NAMES = {"labels": ["a", "b", "b", "c"], "groups": ["x", "x", "y", "z"], "dimensions": ["r", "s", "t"]}
POINTS = np.arange(12.0).reshape(4, 3) ** 2


@pytest.fixture(scope="module")
def index():
    return Index(POINTS, **NAMES)


@pytest.mark.parametrize(
    "options", [{"kind": "gram"}, {"kind": "graph"}, {"kind": "induced", "family": "flat", "k": 2}]
)
def test_the_rest_keep_their_order_the_added_follow_and_the_old_index_stays(options):
    old = Index(POINTS, **NAMES, **options)
    new = old.change(add=[[5, 0, 5], [1, 9, 1]], labels=["d", "a"], groups=["w", "x"], remove=["b", 2])
    assert new.points.tolist() == [*POINTS[[0, 3]].tolist(), [5, 0, 5], [1, 9, 1]]
    assert (new.labels, new.groups, new.dimensions) == (tuple("acda"), tuple("xzwx"), tuple("rst"))
    assert new.options == old.options
    assert sorted(new.query([3, 4.5, 3], 2, "flat", time_limit=None).indices[0]) == [2, 3]
    assert (old.points.tolist(), old.labels) == (POINTS.tolist(), tuple("abbc"))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_a_changed_gram_index_proves_what_brute_force_finds(kind, family):
    rng = problems.seeded("change", kind.__name__, family)
    for k in (1, 2, 3):
        points, vector = kind(rng, 10, 5)
        removed = rng.choice(7, rng.integers(8), replace=False)
        index = Index(points[:7]).change(points[7:], remove=removed)
        left = np.delete(points, removed, axis=0)
        fits, fresh = (each.query(vector, k, family, time_limit=None) for each in (index, Index(left)))
        oracle.check(fits, 0, left, vector, family, k)
        assert (fits.status, fits.distance, fits.indices.tolist()) == (
            fresh.status,
            fresh.distance,
            fresh.indices.tolist(),
        )


def test_a_frame_gives_labels_and_its_columns_are_matched_by_name(index):
    frame = pd.DataFrame({"t": [3.0], "r": [1.0], "s": [2.0]}, index=["new"])
    for add in (frame, frame.iloc[0]):
        changed = index.change(add, groups=["x"])
        assert (changed.points[-1].tolist(), changed.labels[-1]) == ([1, 2, 3], "new")
    assert Index(POINTS).change(frame).labels is None
    assert index.change([3, 1, 2], ["new"], ["x"], dimensions=["t", "r", "s"]).points[-1].tolist() == [1, 2, 3]


def test_added_points_lose_no_digit():
    single = Index(POINTS.astype(np.float32), kind="graph")
    assert single.change([0.5, 1, 2]).points.dtype == np.float32
    assert single.change([0.1, 1e100, 2]).points[-1].tolist() == [0.1, 1e100, 2]


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"add": [1, 2, 3], "groups": ["x"]}, InvalidInput, "have labels"),
        ({"add": [1, 2, 3], "labels": ["d"]}, InvalidInput, "have groups"),
        ({"labels": ["d"]}, InvalidInput, "1 labels for 0 added points"),
        ({"add": [1, 2]}, DimensionMismatch, "2 dimensions"),
        ({"add": [1, 2, 3], "dimensions": list("rsx")}, DimensionMismatch, "'t'"),
        ({"add": [1, 2, np.nan]}, InvalidInput, "missing"),
        ({"remove": [4]}, InvalidOption, "no point 4"),
        ({"remove": [-1]}, InvalidOption, "no point -1"),
        ({"remove": ["e"]}, InvalidOption, "labelled 'e'"),
        ({"remove": "abc"}, InvalidOption, "remove"),
        ({"remove": np.array([True, False, False, False])}, InvalidOption, "remove"),
        ({"remove": range(4)}, InvalidInput, "every point"),
    ],
)
def test_a_bad_change_is_refused(index, change, error, words):
    with pytest.raises(error, match=words):
        index.change(**change)


def test_names_are_not_added_to_points_that_have_none():
    with pytest.raises(InvalidInput, match="have no labels"):
        Index(POINTS).change([1, 2, 3], labels=["d"])


def test_the_builds_memory_limit_holds_for_changes_even_after_a_save(tmp_path):
    Index(POINTS, kind="graph", memory_limit=100_000).save(tmp_path / "index")
    index, many = Index.load(tmp_path / "index"), np.random.default_rng(0).random((5000, 3))
    with pytest.raises(LimitExceeded):
        index.change(many)
    assert len(index.change(many, memory_limit=10**8)) == 5004
