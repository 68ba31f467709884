"""Public files, as their owners saved them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearspan import Index, formats
from nearspan.formats import AmbiguousFile, MissingValue

COLUMNS = {"layout": "columns"}
USGS = {"key": "datalib", "dimension_column": 0, "ignore_columns": [1, 2], **COLUMNS}


@pytest.mark.parametrize(
    ("name", "options", "shape", "first", "label", "dimension"),
    [
        ("optimized.sli", {}, (313, 180), 0.1350405, "FS15R_FS4281", "0.4"),
        ("library_berlin.sli", {}, (75, 177), 589.95611966, "red clay tile 1", "0.46"),
        ("enmap_berlin_pixels.csv", {}, (58, 177), 2124, "impervious", "BAND_1"),
        ("USGS_1995_Library.mat", USGS, (498, 224), 0.04158624, None, "0.38314998149871826"),
        ("basic_endmember_library.csv", {}, (5, 224), 0, "SOIL", "365.92981"),
        ("COSMIC_v3.4_SBS_GRCh37.txt", COLUMNS, (86, 96), 0.000886157, "SBS1", "A[C>A]A"),
        ("breast21_Samples_SBS.txt", COLUMNS, (21, 96), 58, "PD4199a", "A[C>A]A"),
        ("SBS_signatures_genome_builds.xlsx", {"key": "GRCh37", **COLUMNS}, (65, 96), 0.000886157, "SBS1", "C>A ACA"),
        ("avantes_official.csv", COLUMNS, (12, 1898), 0, "d0001", "144.786"),
        ("OO_comma.txt", {"dimension_column": 0, **COLUMNS}, (1, 2048), 401.471, None, "178.23"),
        ("DLR_HySU_HS_library_ASCII.txt", {}, (7, 135), 644, "Bitumen", "0.41740"),
        ("Hitters.csv", {"drop_missing": "dimensions", **COLUMNS}, (17, 263), 315, "AtBat", "N W N"),
    ],
)
def test_points(name, options, shape, first, label, dimension, test_data, points):
    table = points(test_data / "files" / name, **options)
    assert (table.values.shape, table.labels and table.labels[0], table.dimensions[0]) == (shape, label, dimension)
    assert_allclose(table.values[0, 0], first, rtol=1e-6)


@pytest.mark.parametrize(
    "name", ["USGS_1995_Library.mat", "SBS_signatures_genome_builds.xlsx", "avantes_official.csv", "OO_comma.txt"]
)
def test_files_that_need_an_option_ask_for_it(name, test_data, points):
    with pytest.raises(AmbiguousFile):
        points(test_data / "files" / name)


def test_groups_beside_libraries(test_data, points):
    earthlib = points(test_data / "files/optimized.sli", group_column="LEVEL_2")
    berlin = points(test_data / "files/library_berlin.hdr", group_column="level_3")
    assert (earthlib.groups[0], len(set(earthlib.groups)), berlin.groups[0]) == ("bare", 5, "roof")


def test_usgs_no_data_markers(test_data, points, vectors):
    path = test_data / "files/s07_AV95_envi.sli"
    missing = np.isnan(vectors(path).values)
    assert (missing.shape, missing.any(axis=1).sum(), missing.any(axis=0).all()) == ((3139, 224), 2079, True)
    with pytest.raises(MissingValue, match="drop_missing"):
        points(path)
    table = points(path, drop_missing="points")
    assert (table.reading.n, table.reading.dropped_points) == (1060, 2079)
    assert table.values.min() > -1e3
    assert "682 records are not spectra" in table.reading.notes[0]


def test_a_cube_with_no_extension_and_bad_bands(test_data, vectors):
    from spectral.io import envi

    path = test_data / "files/emit20250324t221005_jpl_unmix_ex"
    table, theirs = vectors(path), envi.open(f"{path}.hdr", str(path))
    expected = np.where(theirs.metadata["bbl"], theirs.open_memmap().reshape(100, 285), np.nan)
    assert np.isnan(expected).any()
    assert_allclose(table.values, expected, rtol=0)


@pytest.mark.parametrize(
    ("name", "shape", "empty_bands", "declared"),
    [
        ("hysu_All.tif", (42, 24, 135), 0, ("0.4174", None, 0.00476)),
        ("potsdam_tile_128_96_images.tif", (32, 32, 224), 6, ("418.24", "Nanometers", 6.99561)),
    ],
)
def test_geotiff_cubes(name, shape, empty_bands, declared, test_data, vectors):
    table = vectors(test_data / "files" / name)
    assert (table.image.lines, table.image.samples, table.reading.d) == shape
    assert (table.dimensions[0], table.dimensions.unit, table.dimensions.widths[0]) == declared
    assert np.isnan(table.values).all(axis=0).sum() == empty_bands
    assert 0.02 < np.nanmedian(table.values) < 0.5


def test_hitters_as_shipped_gives_the_published_six(test_data):
    source = formats.local_source(test_data / "files/Hitters.csv")
    points, salary = formats.read_points_and_targets(source, formats.ReadOptions(), ["Salary"], "subspace")
    fits = Index(points.values, points.labels).query(salary.values, 6, "subspace", intercept=True, time_limit=None)
    assert set(fits.labels[0]) == {"AtBat", "Hits", "Walks", "CRBI", "Division=W", "PutOuts"}
    assert round(fits.distance[0]) == 5_118
