"""Pairing dimensions: spellings, units, resampling, and what is refused."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from nearspan import Dimensions, Index
from nearspan.errors import DimensionMismatch, InvalidInput, InvalidOption, LimitExceeded
from nearspan.library.pairing import pair

CHANNELS = ["A[C>A]A", "A[C>G]A", "T[C>A]G"]
NM = Dimensions([450, 550, 650], unit="nm")


def paired(wanted, given, match_by="name", **more):
    wanted, given = (names if isinstance(names, Dimensions) else Dimensions(names) for names in (wanted, given))
    return pair(wanted, given, (1000, len(wanted)), (500, len(given)), match_by, **more)


def table(*columns):
    return Dimensions(map(" ".join, zip(*columns, strict=True)), columns=columns)


def axis(places, widths=None, unit="nm"):
    return Dimensions(places, "wavelength", unit, None if widths is None else np.broadcast_to(widths, len(places)))


def curves(x):
    return 1 + np.sin(np.outer([1, 1.7, 2.3, 3.1, 4.3], x) / 200)


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        ([450, 550, 650], ["X650", "X450", "X550"]),
        ([450, 550, 650], ["R_650", "Rrs_450", "reflectance_550"]),
        ([450, 550, 650], ["650 nm", "450nm", "550 (nm)"]),
        ([450.5, 550, 650], ["650,0", "450,5", " 5.5e2"]),
        ([450, 550, 650], [f"Band {n} ({x}.000000 Nanometers)" for n, x in enumerate([650, 450, 550], 1)]),
        ([450, 550, 650], [654.5, 449.9, 550.01]),
        (NM, Dimensions([0.65, 0.45, 0.55], unit="Micrometers")),
        (NM, ["6500 Å", "4500 Å", "5500 Å"]),
        ([1, 2, 3], Dimensions([3, 1, 2], "m/z")),
        (NM, [0.65, 0.45, 0.55]),
        (Dimensions([7100, 7102, 7104], "energy"), Dimensions([7.104, 7.1, 7.102], "Energy (keV)")),
        (["2021-01-04", "2021-01-05", "2021-01-06"], ["2021-01-06T00:00", "2021-01-04 00:00:00-05:00", "X2021.01.05"]),
        (["1/4/21", "1/5/21", "1/6/21"], ["1/6/21 0:00", "1/4/21 0:00", "1/5/21 0:00"]),
        (["Band 1", "Band 2", "Band 3"], ["b3", "band_1", "B02"]),
        (CHANNELS, ["TCG>TAG", "ACA>AAA", "ACA>AGA"]),
        (CHANNELS, table(["C>A", "C>A", "C>G"], ["TCG", "ACA", "ACA"])),
        (CHANNELS, table(["TCG", "ACA", "ACA"], ["ok"] * 3, ["C>A", "C>A", "C>G"])),
        (table(["x"] * 3, CHANNELS), table([CHANNELS[2], *CHANNELS[:2]], ["1", "2", "3"])),
    ],
)
def test_spellings_and_units_are_paired(wanted, given):
    assert paired(wanted, given).vectors(np.array([[3.0, 1, 2]])).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "counted",
    [["Band 1", "Band 2", "Band 3"], ["V1", "V2", "V3"], ["X1", "X2", "X3"], [1, 2, 3], axis([1, 2, 3], unit="Index")],
)
@pytest.mark.parametrize("other", [NM, Dimensions([0.5, 1, 2], unit="um"), CHANNELS])
def test_names_that_only_count_are_paired_by_position(counted, other):
    for pairing in (paired(counted, other), paired(other, counted)):
        assert pairing.of_points is pairing.of_vectors is None
        assert "by position" in pairing.notes[0]


@pytest.mark.parametrize(
    ("wanted", "given", "offered"),
    [
        (["red", "green"], ["rot", "grün"], {"position"}),
        (["red", "green"], ["Green", "Red"], set()),
        (["a", "b", "c"], ["a", "b", "x"], {"shared", "position"}),
        (["a", "b", "c"], ["b", "c", "x"], {"shared"}),
        (["a", "b", "c"], ["a", "b"], {"shared"}),
        ([450, 550, 650], [460.5, 560.5, 660.5], {"resample"}),
        ([1001, 2005, 3050], [1002, 2006, 3051], {"resample"}),
        ([2001, 2002, 2003], [2011, 2012, 2013], set()),
        ([1, 2, 3], [0, 1, 2], {"shared"}),
        (["2021-01-04", "2021-01-05"], ["2022-01-04", "2022-01-05"], set()),
        (["2021-01-04", "2021-01-05"], ["2021-01-04 16:00", "2021-01-05 16:00"], set()),
        (CHANNELS, ["ACAA", "TCGA", "ACAG"], set()),
        (NM, Dimensions(NM, unit="eV"), set()),
        (Dimensions(NM, "wavelength"), Dimensions(NM, "Wavenumber"), set()),
        (NM, Dimensions(NM, unit="um"), {"position"}),
        (NM, axis(np.arange(600, 900, 7)), {"resample"}),
        (NM, ["Band 1", "Band 2"], set()),
        (["1m", "3m", "6m"], ["3m", "4m", "6m"], {"shared"}),
        (["slope", "450 nm", "550 nm"], np.arange(401, 700, 7), {"resample"}),
        (NM, ["B2", "B3", "B8"], {"position"}),
        (table([*"abc"], [*"xyz"]), table([*"abc"], [*"zyx"]), set()),
    ],
)
def test_a_refusal_offers_only_what_may_be_right(wanted, given, offered):
    with pytest.raises(DimensionMismatch) as refusal:
        paired(wanted, given)
    assert set(re.findall("shared|resample|position", str(refusal.value))) == offered
    assert ("match_by" in refusal.value.options) == bool(offered)
    for cure in offered:
        paired(wanted, given, cure)


def test_what_cannot_be_shared_or_resampled_is_refused():
    with pytest.raises(DimensionMismatch, match="names that are numbers"):
        paired("ab", "ac", "resample")
    with pytest.raises(DimensionMismatch, match="ranges that overlap"):
        paired([10, 20], [30, 40], "resample")
    with pytest.raises(DimensionMismatch, match="no match"):
        paired("ab", "cd", "shared")
    with pytest.raises(InvalidOption, match="needs names"):
        Index(np.eye(2)).query([1, 0], 1, "cone", match_by="shared")
    with pytest.raises(DimensionMismatch, match="Counts are never resampled"):
        paired(NM, np.arange(400, 700, 7.0), may_resample=False)
    with pytest.raises(LimitExceeded, match="widths"):
        paired(axis(np.arange(2000, 4000, 2.0) + 0.25, 2000), axis(np.arange(0, 6000, 0.5)))


def test_interpolation_sorts_and_neither_extrapolates_nor_bridges_gaps():
    rng = np.random.default_rng(0)
    fine = rng.permutation(np.r_[400:600:3.0, 610:700:3.0, 760:900:3.0, 502.0])
    coarse = rng.permutation(np.arange(385.5, 930, 20))
    covered = coarse[(coarse > 400) & (coarse < 898) & ((coarse < 697) | (coarse > 760))]
    expected = [np.interp(covered, np.sort(fine), row) for row in curves(np.sort(fine))]
    onto_points, onto_vectors = paired(axis(coarse), fine), paired(fine, axis(coarse))
    assert_allclose(onto_points.vectors(curves(fine)), expected)
    assert_allclose(onto_vectors.points(curves(fine)), expected)
    assert_allclose(onto_points.points(curves(coarse)), curves(covered))
    assert onto_points.dimensions == onto_vectors.dimensions == tuple(map(str, covered))
    assert f"Left out {len(coarse) - len(covered)} of the vectors'" in onto_vectors.notes[1]


@pytest.mark.parametrize("own_width", [None, 12.0])
def test_bands_are_gaussians_less_the_finer_sides_own(own_width):
    def blurred(x, width):
        return np.sin(x / 9)[np.newaxis] * np.exp(-0.5 * ((width or 0) / 2.354820045 / 9) ** 2)

    fine, centres = np.r_[400:700:2.0, 700:1000:1.0], np.array([405.0, 551, 620.5, 810, 880])
    pairing = paired(axis(fine, own_width), axis(centres / 1000, 0.03, "um"))
    assert_allclose(pairing.points(blurred(fine, own_width)), blurred(centres[1:], 30), atol=1e-4)
    assert "band widths" in pairing.notes[1]


def test_a_missing_value_empties_only_the_bands_that_lean_on_it():
    fine, values = np.arange(400, 700.0), np.ones((2, 300))
    values[0, 50], values[1, 140:150] = np.nan, np.nan
    wide, narrow = (paired(axis([450.5, 550.5, 650.5], width), fine) for width in (20, None))
    assert_allclose(wide.vectors(values), [[1, 1, 1], [1, np.nan, 1]])
    assert_allclose(narrow.vectors(values), [[np.nan, 1, 1], [1, 1, 1]])


def test_one_grid_with_bands_absent_is_not_resampled():
    grid = np.arange(400, 700, 10.0)
    pairing = paired(axis(grid, 25), np.delete(grid, [7, 8]))
    assert pairing.of_vectors is None
    assert pairing.of_points.tolist() == np.delete(np.arange(30), [7, 8]).tolist()


@pytest.mark.parametrize("kind", [{}, {"kind": "graph"}, {"kind": "induced", "family": "simplex", "k": 2}])
@pytest.mark.parametrize("step", [1.5, 4, 21])
def test_each_kind_fits_across_grids(kind, step):
    own, other = np.arange(400, 900, 4.0), np.arange(420.9, 950, step)
    index = Index(curves(own), dimensions=axis(own), **kind)
    fits = index.query(
        [0, 0.7, 0, 0.3, 0] @ curves(other), 2, "simplex", dimensions=other, reconstruct=True, time_limit=None
    )
    assert_allclose(fits.dense(), [[0, 0.7, 0, 0.3, 0]], atol=1e-3)
    assert_allclose(fits.fitted[0], [0, 0.7, 0, 0.3, 0] @ curves(np.array(fits.dimensions, float)), atol=2e-3)
    assert fits.rmse == pytest.approx(fits.distance / np.sqrt(len(fits.dimensions)))


def test_shared_is_the_fit_on_the_names_that_both_have():
    rng = np.random.default_rng(1)
    points, vectors = pd.DataFrame(rng.random((9, 7)), columns=[*"abcdefg"]), pd.DataFrame(rng.random((4, 6)))
    vectors.columns, vectors.iloc[0, 0], weights, both = [*"fedcxa"], np.nan, rng.random(7), [*"acdef"]
    options = {"k": 2, "family": "flat", "intercept": True, "reconstruct": True}
    fits = Index(points).query(vectors, match_by="shared", dimension_weights=weights, **options)
    expected = Index(points[both]).query(vectors[both], dimension_weights=weights[[0, 2, 3, 4, 5]], **options)
    for field in ("indices", "weights", "distance", "rmse", "cosine", "fitted"):
        assert_allclose(getattr(fits, field), getattr(expected, field))
    assert fits.dimensions == tuple(both)
    assert [note.partition(": ")[2] for note in fits.notes] == ["'b', 'g'.", "'x'."]


def test_weights_follow_resampled_points_and_zero_keeps_junk_out():
    own, other = np.arange(400, 900.0), np.arange(450.5, 860, 25)
    points, weights = curves(own), np.where(own < 640, 1.0, 4.0)
    points[:, 300:330], weights[300:330] = 1e6, 0
    vector = [0, 0.7, 0, 0.3, 0] @ curves(other) + np.cos(other) / 100
    index = Index(points, dimensions=own)
    fits = index.query(vector, 2, "simplex", dimensions=axis(other, 6), dimension_weights=weights)
    carried = np.where(other < 640, 1.0, 4.0) * ((other < 700) | (other > 730))
    expected = Index(curves(other)).query(vector, 2, "simplex", dimension_weights=carried)
    assert_allclose(fits.dense(), expected.dense(), atol=1e-3)
    assert_allclose(fits.distance, expected.distance, rtol=0.02)


def test_a_scene_builds_one_structure_and_many_sensors_keep_few(monkeypatch):
    own = np.arange(400, 900.0)
    index, builds, build = Index(curves(own), dimensions=axis(own)), [], Index._build
    monkeypatch.setattr(Index, "_build", lambda *arguments: builds.append(1) or build(*arguments))

    def fit(start):
        other = np.arange(start, 860, 25)
        index.query(curves(other), 2, "simplex", dimensions=other)
        return index.nbytes

    assert len({fit(450.5) for _ in range(5)}) == len(builds) == 1
    sizes = [fit(450.5 + shift / 100) for shift in range(1, 30)]
    assert sizes[-1] == sizes[10]


def test_rounding_is_judged_by_the_step_where_it_happens():
    energies = np.r_[7100:7110:0.25, 7110:7500:5]
    edge = 1 / (1 + np.exp(7104 - energies - 0.1))
    pairing = paired(Dimensions(energies, "energy"), Dimensions(energies + 0.1, "energy"))
    expected = 1 / (1 + np.exp(7104 - np.array(pairing.dimensions, float)))
    assert_allclose(pairing.vectors(edge[np.newaxis])[0], expected, atol=1e-3)
    assert paired(Dimensions(energies, "energy"), Dimensions(energies + 0.01, "energy")).of_vectors is None


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        (NM, ["T_650", "T_550", "T_450"]),
        (NM, ["Band 3", "Band 2", "Band 1"]),
        (["2024-01-04", "2024-01-05"], ["01/05/2024", "01/04/2024"]),
    ],
)
def test_position_is_not_offered_when_the_numbers_in_the_names_have_moved(wanted, given):
    with pytest.raises(DimensionMismatch) as refusal:
        paired(wanted, given)
    assert "position" not in str(refusal.value)


def test_names_in_python_objects_are_never_passed_over():
    frame = pd.DataFrame(np.eye(3), list("abc"), list("xyz"))
    index = Index(frame, groups={"c": "w", "b": "v", "a": "u"})
    assert index.groups == ("u", "v", "w")
    assert Index(np.eye(2), {1: "b", 0: "a"}).labels == ("a", "b")
    assert index.query(pa.table({"z": [1.0], "y": [0.0], "x": [0.0]}), 1, "cone").labels[0, 0] == "c"
    with pytest.raises(InvalidInput, match="series with names"):
        index.query([frame.loc["a"][::-1], [1, 0, 0]], 1, "cone")
    with pytest.raises(InvalidInput, match="must be a list"):
        Index(frame, groups={"u", "v", "w"})
    with pytest.raises(DimensionMismatch, match="out of order"):
        Index(pd.DataFrame(np.eye(3))).query(pd.Series([1.0, 0, 0])[[2, 0, 1]], 1, "cone")
