import sys

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from nearspan import formats
from nearspan.errors import LimitExceeded
from nearspan.formats import ReadLimits, UnreadableFile
from nearspan.formats.arrays import matrix

CUBE = np.random.default_rng(0).integers(1, 9_000, (70, 50, 3)).astype(np.int16)
PIXELS = CUBE.reshape(-1, 3)
TRANSFORM = (30.0, 0.0, 366_015.0, 0.0, -30.0, 5_807_085.0)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 32}


def create(path, shape=CUBE.shape, **options):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(*TRANSFORM)}
    return rasterio.open(path, "w", "GTiff", shape[1], shape[0], shape[2], dtype="int16", **place, **options)


@pytest.fixture
def image(tmp_path):
    with create(tmp_path / "a.tif") as file:
        file.write(CUBE.transpose(2, 0, 1))
    return tmp_path / "a.tif"


@pytest.mark.parametrize("interleave", ["band", "pixel"])
@pytest.mark.parametrize("options", [{}, TILES, {"compress": "deflate", "blockysize": 9, "bigtiff": "yes"}])
def test_a_cube_gives_its_pixels_and_its_place(options, interleave, tmp_path, vectors, monkeypatch):
    monkeypatch.setattr(matrix, "PIECE_BYTES", 8 * 50 * 3 * 5)  # slabs that cross the rows of tiles
    with create(tmp_path / "a.tif", interleave=interleave, **options) as file:
        file.write(CUBE.transpose(2, 0, 1))
    table = vectors(tmp_path / "a.tif")
    assert_array_equal(table.values, PIXELS)
    assert (table.image.lines, table.image.samples, table.image.transform) == (70, 50, TRANSFORM)
    assert (rasterio.CRS.from_wkt(table.image.crs).to_epsg(), table.dimensions) == (32633, None)


def test_band_metadata_and_masks(image, vectors):
    with rasterio.open(image, "r+") as file:
        file.nodata, file.scales, file.offsets = PIXELS[0, 0], [1e-4] * 3, [-0.1] * 3
        for band in (1, 2, 3):
            file.update_tags(band, wavelength=400 + band, fwhm=7, wavelength_units="Nanometers", bbl=int(band != 2))
        file.write_mask(np.arange(70 * 50).reshape(70, 50) != 5)
    expected = np.where(PIXELS[0, 0] == PIXELS, np.nan, PIXELS * 1e-4 - 0.1)
    expected[:, 1] = expected[5] = np.nan
    table = vectors(image)
    assert_allclose(table.values, expected)
    assert table.dimensions == ("401", "402", "403")
    assert table.dimensions.declared() == {"axis": "wavelength", "unit": "Nanometers", "widths": (7, 7, 7)}
    assert vectors(image, scale=2).values[1, 0] == 2 * PIXELS[1, 0]


def test_an_envi_header_beside_the_image(image, write, vectors):
    header = "ENVI\nbands = 3\ninterleave = tif\nwavelength = {0.4, 0.5, 0.6}\nreflectance scale factor = 10000\n"
    for path in (image, write(header, "a.hdr")):
        assert_allclose(vectors(path).values, PIXELS / 10_000)
        assert vectors(path).dimensions == ("0.4", "0.5", "0.6")
    write(header.replace("= 3", "= 4"), "a.hdr")
    with pytest.raises(UnreadableFile, match="own header"):
        vectors(image)


def test_an_upload_opens_no_other_file(image, write, vectors):
    band = '<PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand>'
    write(f"<PAMDataset>{band}</PAMDataset>", "a.tif.aux.xml")
    assert_array_equal(vectors(image).values[:, 0], 2 * PIXELS[:, 0])
    assert_array_equal(formats.read_vectors(formats.Source(image, "a.tif")).values, PIXELS)
    source = f"<SimpleSource><SourceFilename>{image}</SourceFilename><SourceBand>1</SourceBand></SimpleSource>"
    virtual = f'<VRTDataset rasterXSize="50" rasterYSize="70"><VRTRasterBand>{source}</VRTRasterBand></VRTDataset>'
    for start in ("", "II*\0"):
        with pytest.raises(UnreadableFile):
            formats.read_vectors(formats.Source(write(start + virtual, "b.tif"), "b.tif"))


def test_a_small_image_that_unpacks_past_the_limits_is_refused(tmp_path):
    source = formats.Source(tmp_path / "a.tif", "a.tif")
    create(source.path, (8_192, 8_192, 8), sparse_ok=True, tiled=True).close()
    with pytest.raises(LimitExceeded, match="bytes when unpacked"):
        formats.read_vectors(source, limits=ReadLimits(10**8))
    create(source.path, (8_192, 8_192, 8), sparse_ok=True, tiled=True, blockxsize=8_192, blockysize=8_192).close()
    with pytest.raises(LimitExceeded, match="smaller tiles"):
        formats.read_vectors(source)


def test_the_extra_is_named_where_it_is_missing(image, vectors, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(UnreadableFile, match=r"nearspan\[images\]"):
        vectors(image)


def test_a_header_left_from_before_the_values_were_scaled(tmp_path, write, vectors):
    place = {"transform": rasterio.Affine(*TRANSFORM), "dtype": "float64"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 50, 70, 3, **place) as file:
        file.write(CUBE.transpose(2, 0, 1) / 10_000)
    write("ENVI\ndata type = 2\nreflectance scale factor = 10000\n", "a.hdr")
    with pytest.raises(UnreadableFile, match="applied already"):
        vectors(tmp_path / "a.tif")
    assert_array_equal(vectors(tmp_path / "a.tif", scale=1).values, PIXELS / 10_000)


def test_wavelengths_listed_in_the_metadata_of_the_whole_image(image, vectors):
    with rasterio.open(image, "r+") as file:
        file.update_tags(wavelength="{650, 550, 450}", wavelength_units="Nanometers")
    dimensions = vectors(image).dimensions
    assert (dimensions, dimensions.unit) == (("650", "550", "450"), "Nanometers")
