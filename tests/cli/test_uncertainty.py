"""Uncertainty in the printed table, and in each kind of result file."""

import numpy as np
import pandas as pd
import pytest

from nearspan import Index
from nearspan.formats.writers.shards import load_fits, save_fits

RNG = np.random.default_rng(12)
POINTS = RNG.random((4, 12))[[0, 1, 2, 3, 1]]
NAMES = {"labels": ["grass", "loam", "lake", "roof", "=loam"], "groups": ["plant", "soil", "water", "built", "soil"]}
VECTORS = np.array([0.75 * POINTS[0] + 0.25 * POINTS[1], POINTS[2] + RNG.normal(0, 0.05, 12), np.full(12, np.nan)])
FIT = "fit points.npz vectors.npy -k 2 --family cone --uncertainty"


@pytest.fixture
def fits(run):
    np.savez("points.npz", points=POINTS, **NAMES)
    np.save("vectors.npy", VECTORS)
    return Index(POINTS, **NAMES).query(VECTORS, 2, "cone", uncertainty=True, top=2)


def test_the_printed_table(run, fits):
    lines = run(FIT).out.splitlines()
    assert "grass (>99%) + 0.25+/-0.18 loam (50%)  [plant 0.75+/-" in lines[1]
    assert lines[2].split() == ["rivals", "=loam", "(50%)"]


def test_printed_counts_have_errors_in_their_own_unit(run):
    np.save("shapes.npy", [[50.0, 50, 0], [0, 0, 1]])
    np.save("events.npy", [[200.0, 200, 0]])
    printed = run("fit shapes.npy events.npy -k 1 --family cone --loss counts --dispersion 0 --uncertainty").out
    assert "400+/-20 #0 (>99%)" in printed


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_tables_gain_columns_at_their_end(run, fits, suffix):
    run(f"{FIT} --top 2 -o sure.{suffix}")
    run(f"{FIT.removesuffix('--uncertainty')} --top 2 -o plain.{suffix}")
    table, plain = (getattr(pd, f"read_{suffix}")(f"{name}.{suffix}") for name in ("sure", "plain"))
    assert list(table.columns[: plain.shape[1]]) == list(plain.columns)
    best, second = table[table.fit == "best"], table[table.fit != "best"]
    assert best.enumeration.tolist() == ["complete", "complete", "no_data"]
    assert (best.rival_index_1[0], best.rival_label_1[0]) == (4, "'=loam" if suffix == "csv" else "=loam")
    assert best.loc[0, ["rival_index_2", "rival_label_2", "rival_probability_2"]].isna().all()
    assert second[["enumeration", "rival_index_1", "rival_label_1", "rival_probability_1"]].isna().all(axis=None)
    np.testing.assert_allclose(best.probability_1, fits.probability[:, 0])
    np.testing.assert_allclose(second.weight_error_1, fits.alternatives[0].weight_error[:2, 0], atol=1e-12)
    np.testing.assert_allclose(best.error_of_group_water, fits.group_weight_error[:, 2])


def test_a_wide_table_speaks_only_of_each_fits_points(run, fits):
    run(f"{FIT} --wide -o wide.csv")
    first = pd.read_csv("wide.csv").iloc[0]
    assert (first.loam, first.probability_loam, first.lake) == pytest.approx((0.25, 0.5, 0))
    assert np.isnan(first.probability_lake)
    assert (first.rival_index_1, first.rival_probability_1) == (4, 0.5)


def test_maps_alone_are_refused(run, fits):
    with pytest.raises(SystemExit, match="Maps do not hold --uncertainty"):
        run(f"{FIT} -o maps.hdr")


def test_arrays_and_shards_keep_everything(run, fits, tmp_path):
    run(f"{FIT} --top 2 -o sure.npz")
    arrays = np.load("sure.npz")
    assert arrays["rival_labels"][0].tolist() == ["=loam", "", "", "", ""]
    assert arrays["enumeration"].tolist() == fits.enumeration.tolist()
    np.testing.assert_allclose(arrays["alternatives/0/probability"], fits.alternatives[0].probability)
    alone = Index(POINTS, **NAMES).query(VECTORS, 2, "cone", uncertainty=True)
    for each in (fits, alone):
        save_fits(tmp_path / "shard", each)
        pd.testing.assert_frame_equal(load_fits(tmp_path / "shard").to_frame(), each.to_frame())
