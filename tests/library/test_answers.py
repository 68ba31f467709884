"""What `Fits` says of each fit, its tables, and pandas and masked inputs."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearspan import Index, formats
from nearspan.core import archive
from nearspan.core.options import FAMILIES
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.offline import nearest_segments

rng = np.random.default_rng(0)
POINTS, VECTORS = rng.random((12, 9)), rng.random((6, 9))
FRAME = pd.DataFrame(POINTS, [f"p{row}" for row in range(12)], [*"abcdefghi"])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("size", [1e-180, 1, 1e180])
@pytest.mark.parametrize("options", [{}, {"intercept": True}, {"dimension_weights": [0, 1, 2, 3, 0, 1, 1, 9, 1]}])
def test_rmse_and_cosine_are_unweighted_over_the_dimensions_in_use(family, size, options):
    vectors = VECTORS.copy()
    vectors[1, :3], vectors[2] = np.nan, np.nan
    fits = Index(POINTS * size).query(vectors * size, 2, family, reconstruct=True, top=2, by_size=True, **options)
    for each in fits.with_nested():
        for row in (0, 1, 3):
            used = ~np.isnan(vectors[row]) & (np.array(options.get("dimension_weights", 1)) > 0)
            vector, fitted = vectors[row, used], each.fitted[row, used] / size
            assert each.rmse[row] / size == pytest.approx(np.sqrt(np.mean((vector - fitted) ** 2)))
            assert each.cosine[row] == pytest.approx(vector @ fitted / np.linalg.norm(vector) / np.linalg.norm(fitted))
        assert np.isnan([each.rmse[2], each.cosine[2]]).all()
        assert_array_equal(each.objective, each.distance)


def test_a_zero_vector_or_fit_has_cosine_zero():
    assert Index(POINTS.astype(np.float32), kind="graph").query([[0] * 9, [-1] * 9], 2, "cone").cosine.tolist() == [
        0,
        0,
    ]


def test_a_rejected_fit_is_still_listed():
    index = Index(POINTS)
    plain = index.query(VECTORS, 2, "simplex")
    fits = index.query(VECTORS, 2, "simplex", max_rmse=np.sort(plain.rmse)[2])
    assert sorted(fits.status) == ["optimal"] * 3 + ["rejected"] * 3
    assert fits.status[plain.rmse.argmax()] == "rejected"
    assert_array_equal(fits.weights, plain.weights)


@pytest.mark.parametrize("wide", [False, True])
def test_the_frame_is_the_written_table(wide, tmp_path):
    vectors = pd.DataFrame(VECTORS, [*"uvwxyz"], FRAME.columns).where(np.arange(6)[:, np.newaxis] != np.full(9, 4))
    fits = Index(FRAME, groups=[*"ab"] * 6).query(vectors, 3, "simplex", top=2, by_size=True, reconstruct=True)
    formats.write_fits(tmp_path / "out", "parquet", [fits.rows(slice(2)), fits.rows(slice(2, None))], wide=wide)
    pd.testing.assert_frame_equal(fits.to_frame(wide), pd.read_parquet(tmp_path / "out"), check_dtype=False)
    assert list(fits.to_frame(wide))[-4:] == ["fitted_i", "rmse", "cosine", "objective"]


def test_dense_and_wide_have_a_column_for_a_point():
    index = Index(np.eye(5), labels=["a", "a", "status", "b", "unused"])
    fits = index.query([[1, 2, 0, 0, 0], [0, 0, 3, 4, 0], [np.nan] * 5, [0, 0, 0, 5, 0]], 2, "cone")
    assert_array_equal(fits.dense(), [[1, 2, 0, 0, 0], [0, 0, 3, 4, 0], [np.nan] * 5, [0, 0, 0, 5, 0]])
    table = fits.to_frame(wide=True).iloc[:, 4:-3]
    assert list(table) == ["a #0", "a #1", "status #2", "b"]
    assert_array_equal(table, fits.dense()[:, :4])


def test_series_are_aligned_by_their_index():
    groups, weights = pd.Series([*"abc"] * 4, FRAME.index), pd.Series(np.arange(9.0), FRAME.columns)
    index = Index(FRAME, labels=groups.str.upper()[::-1], groups=groups[::-1])
    assert (index.labels, index.groups) == ((*"ABC" * 4,), (*"abc" * 4,))
    assert Index(POINTS, FRAME.index, groups[::-1]).groups == index.groups
    counted = groups.reset_index(drop=True)
    assert Index(FRAME.reset_index(drop=True), groups=counted[::-1]).groups == index.groups
    assert Index(FRAME[::-1], groups=counted).groups == index.groups
    assert Index(POINTS, groups=counted[::-1]).groups == index.groups[::-1]
    assert index.change(FRAME[:2], groups[1::-1], groups[1::-1]).groups[-2:] == ("a", "b")
    expected = index.query(VECTORS, 2, "flat", dimension_weights=weights.to_numpy()).distance
    for series in (weights[::-1], weights.reset_index(drop=True)):
        assert_array_equal(index.query(VECTORS, 2, "flat", dimension_weights=series).distance, expected)
    with pytest.raises(InvalidInput, match="does not name each point once"):
        Index(FRAME, groups=groups.rename({"p3": "other"}))
    with pytest.raises(InvalidOption, match="does not name each"):
        index.query(VECTORS, 2, "flat", dimension_weights=weights.rename({"a": "z"}))


def test_lists_of_rows_keep_their_masks_and_names():
    index, masked = Index(FRAME), np.ma.masked_greater(VECTORS, 0.8)
    expected = index.query(masked.filled(np.nan), 2, "flat").distance
    assert_array_equal(index.query(list(masked), 2, "flat").distance, expected)
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(index.query(list(masked[0]), 2, "flat").distance, expected[:1])
    assert index.query([FRAME.iloc[3], FRAME.iloc[5][::-1]], 1, "flat").labels.tolist() == [["p3"], ["p5"]]


@pytest.mark.parametrize("kind", [{}, {"kind": "graph"}, {"kind": "induced", "family": "flat", "k": 2}])
def test_an_index_can_be_pickled_and_copied(kind):
    index = Index(FRAME, groups=[*"ab"] * 6, **kind)
    expected = index.query(VECTORS, 2, "flat", time_limit=None)
    for other in (pickle.loads(pickle.dumps(index, 5)), copy.deepcopy(index), copy.copy(index)):
        assert (other.kind, other.labels, other.groups) == (index.kind, index.labels, index.groups)
        assert_allclose(
            pickle.loads(pickle.dumps(other.query(VECTORS, 2, "flat", time_limit=None))).dense(), expected.dense()
        )


def test_the_offline_method_leaves_its_callers_array_writable():
    points = POINTS.copy()
    nearest_segments(points, VECTORS)
    assert points.flags.writeable


def test_repeated_and_long_labels_cost_little(monkeypatch):
    index = Index(POINTS, labels=["same"] * 11 + ["x" * 100_000])
    finds, find = [], index._catalog.find
    monkeypatch.setattr(index._catalog, "find", lambda *arguments: finds.append(1) or find(*arguments))
    assert index.query(VECTORS[0], 1, "flat", exclude=["same"] * 50_000).indices.tolist() == [[11]]
    assert len(finds) == 1
    with pytest.raises(InvalidOption, match=r"^exclude: no point is labelled 'x{57}\.\.\.'\. Name it") as refusal:
        index.query(VECTORS[0], 1, "flat", exclude=["x" * 99_999 + "y"])
    assert refusal.value.options == pickle.loads(pickle.dumps(refusal.value)).options == ("exclude",)


def test_a_lone_surrogate_is_escaped_and_still_found():
    index = Index(np.eye(2), labels=["a\udc80", "b"])
    assert index.labels == ("a\\udc80", "b")
    assert index.query([1, 0], 1, "flat", exclude=["a\udc80"]).labels.tolist() == [["b"]]


def test_windows_is_not_asked_to_open_a_directory(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive.os, "name", "nt")
        archive.sync_directory(tmp_path / "absent")
    with pytest.raises(FileNotFoundError):
        archive.sync_directory(tmp_path / "absent")


@pytest.mark.parametrize("n", [1, 4])
@pytest.mark.parametrize("options", [{}, {"min_gain": 1e-9}, {"criterion": "aic"}], ids=str)
def test_sizes_beyond_the_number_of_points_repeat_the_last_fit(n, options):
    rng = np.random.default_rng(0)
    index, vectors = Index(rng.random((n, 30))), rng.random((2, 30))
    fits = index.query(vectors, 256, "flat", by_size=True, **options)
    assert [each.indices.shape[1] for each in fits.with_nested()] == [256, *range(1, 257)]
    np.testing.assert_allclose(fits.by_size[-1].dense(), index.query(vectors, n, "flat").dense())
    np.testing.assert_allclose(fits.dense(), index.query(vectors, n, "flat", **options).dense())


@pytest.mark.parametrize("total_time_limit", [None, 60])
def test_min_gain_on_many_vectors_goes_a_block_at_a_time(total_time_limit, monkeypatch):
    rng = np.random.default_rng(0)
    index, vectors = Index(rng.random((9, 12))), np.where(rng.random((11, 12)) < 0.05, np.nan, rng.random((11, 12)))
    at_once = index.query(vectors, 4, "cone", min_gain=0.05, top=2)
    monkeypatch.setattr("nearspan.library.plan._BLOCK_PLACES", 70)
    in_blocks = index.query(vectors, 4, "cone", min_gain=0.05, top=2, total_time_limit=total_time_limit)
    for ours, theirs in zip(in_blocks.with_nested(), at_once.with_nested(), strict=True):
        np.testing.assert_allclose(ours.dense(), theirs.dense())
        assert (ours.status == theirs.status).all()
