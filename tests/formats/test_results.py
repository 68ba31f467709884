from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearspan import Fits, formats
from nearspan.errors import DamagedFile

NAMES = np.array(["=1+1", "-a", 'b,"é"', None], object)


def plain(indices, distance, vector_labels):
    indices, distance = np.array(indices), np.array(distance)
    weights = np.where(indices < 0, 0, (indices + 1) / 3)
    return Fits(
        indices,
        weights,
        distance,
        distance / 2,
        np.where(np.isnan(distance), "no_data", "optimal"),
        NAMES[indices],
        origin_weight=distance + 1,
        intercept=distance + 2,
        group_weights=np.column_stack([distance + 3, distance + 4]),
        group_names=("tree", "=soil"),
        fitted=np.column_stack([distance + 5, distance + 6]),
        rmse=distance + 7,
        cosine=distance + 8,
        objective=distance + 9,
        vector_labels=vector_labels,
        notes=("A note.",),
        point_count=3,
    )


@pytest.fixture
def chunks():
    first = plain([[0, 1], [-1, -1]], [0.1, np.nan], ("@v", "w"))
    second = plain([[2, -1]], [0.3], ("a longer name",))
    return [
        replace(first, alternatives=[plain([[2, 1], [-1, -1]], [0.2, np.nan], ("@v", "w"))], by_size=[first] * 2),
        replace(second, alternatives=[plain([[-1, -1]], [np.nan], second.vector_labels)], by_size=[second] * 2),
    ]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_tables_hold_every_field(form, chunks, tmp_path):
    formats.write_fits(tmp_path / "out", form, iter(chunks), ("450", "550"))
    table = pd.read_csv(tmp_path / "out") if form == "csv" else pd.read_parquet(tmp_path / "out")
    guard = "'" if form == "csv" else ""
    assert table.iloc[0].to_dict() == {
        **{"vector": 0, "vector_label": f"{guard}@v", "fit": "best"},
        **{"status": "optimal", "distance": 0.1, "lower_bound": 0.05},
        **{"index_1": 0, "label_1": f"{guard}=1+1", "weight_1": 1 / 3},
        **{"index_2": 1, "label_2": f"{guard}-a", "weight_2": 2 / 3},
        **{"origin_weight": 1.1, "intercept": 2.1, "group_tree": 3.1, "group_=soil": 4.1},
        **{"fitted_450": 5.1, "fitted_550": 6.1, "rmse": 7.1, "cosine": 8.1, "objective": 9.1},
    }
    assert table.vector.tolist() == [0, 0, 0, 0, 1, 2, 2, 2]
    assert table.fit.tolist() == ["best", "alternative 1", "size 1", "size 2", "best", "best", "size 1", "size 2"]
    assert table.iloc[4].dropna().tolist() == [1, "w", "best", "no_data"]
    assert table.label_1[1] == 'b,"é"'


def test_npz_has_the_arrays_of_fits(chunks, tmp_path):
    formats.write_fits(tmp_path / "out", "npz", iter(chunks))
    with np.load(tmp_path / "out", allow_pickle=False) as arrays:
        for name in ("indices", "weights", "distance", "lower_bound", "status", "intercept", "group_weights", "fitted"):
            assert_array_equal(arrays[name], np.concatenate([getattr(chunk, name) for chunk in chunks]))
        assert arrays["labels"].tolist() == [["=1+1", "-a"], ["", ""], ['b,"é"', ""]]
        assert arrays["vector_labels"].tolist() == ["@v", "w", "a longer name"]
        assert arrays["group_names"].tolist() == ["tree", "=soil"]
        assert_array_equal(arrays["alternatives/0/distance"], [0.2, np.nan, np.nan])
        assert_array_equal(arrays["by_size/1/indices"], arrays["indices"])


@pytest.mark.parametrize("form", ["csv", "parquet", "npz"])
def test_a_failure_leaves_the_old_file(form, chunks, tmp_path):
    def failing():
        yield chunks[0]
        raise RuntimeError("stopped")

    (tmp_path / "out").write_text("old")
    with pytest.raises(RuntimeError, match="stopped"):
        formats.write_fits(tmp_path / "out", form, failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def assert_same(ours, theirs):
    for field in fields(Fits):
        a, b = getattr(ours, field.name), getattr(theirs, field.name)
        assert type(a) is type(b)
        if isinstance(a, list):
            for pair in zip(a, b, strict=True):
                assert_same(*pair)
        else:
            assert_array_equal(a, b, strict=True)


def test_a_shard_loses_nothing_and_notices_damage(chunks, tmp_path):
    bare = Fits(
        *(getattr(chunks[0], field.name) for field in fields(Fits)[:5]),
        **dict.fromkeys(("rmse", "cosine", "objective"), np.ones(2)),
    )
    for fits in (*chunks, bare):
        formats.save_fits(tmp_path / "shard", fits)
        assert_same(formats.load_fits(tmp_path / "shard"), fits)
    (tmp_path / "shard").write_bytes((tmp_path / "shard").read_bytes()[:-30])
    with pytest.raises(DamagedFile):
        formats.load_fits(tmp_path / "shard")
