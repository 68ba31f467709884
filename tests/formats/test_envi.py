import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spectral.io import envi

from nearspan import formats
from nearspan.errors import InvalidOption
from nearspan.formats import MissingValue, UnreadableFile

CUBE = np.random.default_rng(0).integers(1, 9_000, (5, 7, 4)).astype(np.int16)
SPECTRA = np.random.default_rng(0).random((3, 4)).astype(np.float32)


@pytest.fixture
def library(tmp_path):
    header = {"spectra names": ["oak", "pine", "sand"], "wavelength": [0.4, 0.5, 0.6, 0.7]}
    envi.SpectralLibrary(SPECTRA, header).save(str(tmp_path / "lib"))
    return tmp_path / "lib.sli"


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byteorder", [0, 1])
def test_a_cube_gives_its_pixels_line_by_line(interleave, byteorder, tmp_path, vectors):
    envi.save_image(str(tmp_path / "a.hdr"), CUBE, interleave=interleave, byteorder=byteorder)
    for name in ("a.hdr", "a.img"):
        table = vectors(tmp_path / name)
        assert_array_equal(table.values, CUBE.reshape(-1, 4))
        assert (table.image.lines, table.image.samples) == (5, 7)


def test_no_data_bad_bands_and_scale(tmp_path, points, vectors):
    cube = CUBE.copy()
    cube[0, 1] = -9999
    metadata = {"data ignore value": -9999, "bbl": [1, 0, 1, 1], "reflectance scale factor": 10_000}
    envi.save_image(str(tmp_path / "a.hdr"), cube, metadata=metadata)
    expected = CUBE.reshape(-1, 4) / 10_000
    expected[1], expected[:, 1] = np.nan, np.nan
    assert_allclose(vectors(tmp_path / "a.img").values, expected)
    with pytest.raises(MissingValue, match="line 0, sample 0, band 1"):
        points(tmp_path / "a.img")


def test_a_library_and_its_groups(library, write, points):
    with pytest.raises(InvalidOption, match="groups_file"):
        points(library, group_column="class")
    write("name;class\noak;tree\npine tree;tree\nsand;soil\n", "lib.csv")
    table = points(library)
    assert_array_equal(table.values, SPECTRA)
    assert (table.labels, table.groups) == (("oak", "pine", "sand"), ("tree", "tree", "soil"))
    assert table.dimensions == ("0.4", "0.5", "0.6", "0.7")


def test_groups_that_were_sorted_or_cut_are_never_joined_by_position(library, write, points):
    write("name,class,age\nsand,soil,1\noak,tree,2\npine,tree,3\n", "lib.csv")
    assert points(library, group_column="class").groups == ("tree", "tree", "soil")
    assert points(library).groups is None
    assert "'class', 'age'" in points(library).reading.notes[0]
    for text, words in (("sand,soil\noak,tree\nfir,tree\n", "another order"), ("oak,tree\n", "1 rows")):
        write("name,class\n" + text, "lib.csv")
        with pytest.raises(UnreadableFile, match=words):
            points(library)


def test_an_upload_is_read_from_its_own_paths_alone(library, tmp_path, write):
    write("name,class\noak,a\npine,b\nsand,c\n", "lib.csv")
    other = write(bytes(SPECTRA.nbytes), "other.sli")
    header = write((tmp_path / "lib.hdr").read_text() + f"data file = {other}\n", "header")
    table = formats.read_points(formats.Source(library, "../other.sli", header))
    assert_array_equal(table.values, SPECTRA)
    assert table.groups is None


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("lines = 3", "lines = 3000000000000", "cut short"),
        ("lines = 3", "lines = 1", "own header"),
        ("lines = 3", "", "whole number for 'lines'"),
        ("data type = 4", "data type = 99", "unknown data type"),
        ("oak ,", "", "lists 2 'spectra names'"),
        ("byte order = 0", "", "no byte order"),
        ("0.7 }", "0.7", "brace"),
        ("ENVI\n", "", "does not start with ENVI"),
    ],
)
def test_a_header_that_does_not_describe_the_file(old, new, words, library, points):
    header = library.with_suffix(".hdr")
    header.write_text(header.read_text().replace(old, new, 1))
    with pytest.raises(UnreadableFile, match=words):
        points(library)


@pytest.fixture
def cube(write):
    """CUBE as BIP, with further lines in its header."""

    def cube(lines="", data=None):
        size = "samples = 7\nlines = 5\nbands = 4\ndata type = 2\ninterleave = bip\nbyte order = 0"
        write(f"ENVI\n; a comment = {{\n{size}\n{lines}\n", "a.hdr")
        return write(CUBE.tobytes() if data is None else data, "a.img")

    return cube


def test_reflectance_gains_come_before_radiance_gains_and_scale_before_both(cube, vectors):
    radiance = "data gain values = {2, 2, 2, 3}\ndata offset values = {1, 1, 1, 1}\n"
    reflectance = "data reflectance gain values = {.1, .1, .1, .2}\ndata reflectance offset values = {-1, -1, -1, 0}"
    pixels = CUBE.reshape(-1, 4)
    assert_allclose(vectors(cube(radiance)).values, pixels * [2, 2, 2, 3] + 1)
    assert_allclose(vectors(cube(radiance + reflectance)).values, pixels * [0.1, 0.1, 0.1, 0.2] + [-1, -1, -1, 0])
    assert_allclose(vectors(cube(radiance + reflectance), scale=0.5).values, pixels / 2)
    assert_allclose(vectors(cube("reflectance scale factor = 10000"), scale=1).values, pixels)


def test_a_fill_value_that_the_header_rounds(tmp_path, vectors):
    values = np.array([[[np.finfo(np.float32).min, 1], [-3e38, 2]]], np.float32)
    envi.save_image(str(tmp_path / "a.hdr"), values, metadata={"data ignore value": "-3.40282e+38"})
    assert np.isnan(vectors(tmp_path / "a.img").values).tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(
    ("lines", "names", "declared"),
    [
        (
            "Wavelength Units = Micrometers\nwavelength = {\n 0.40, 0.5,\n 0.6, 0.7} ; centres\nfwhm = {1, 1, 2, 2}",
            ("0.4", "0.5", "0.6", "0.7"),
            {"axis": "wavelength", "unit": "Micrometers", "widths": (1, 1, 2, 2)},
        ),
        (
            "wavelength units = Unknown\nwavelength = {5,6,7,8,}\nfwhm = {0,0,0,0}",
            tuple("5678"),
            {"axis": "wavelength"},
        ),
        ("wavelength units = Index\nwavelength = {1, 2, 3, 4}", tuple("1234"), {}),
        ("wavelength = {}\nband names = {a, b, c, d}", tuple("abcd"), {}),
        ("band names = {a (1, 2), b, c, d}", ("a (1, 2)", "b", "c", "d"), {}),
        ("band names = {\nred, edge,\nb,\nc,\nd}", ("red, edge", "b", "c", "d"), {}),
        ("band names = {a,1, b, c, d}", ("a,1", "b", "c", "d"), {}),
        ("band names = {red, edge, b, c, d}", None, None),
    ],
)
def test_what_the_header_says_of_the_bands(lines, names, declared, cube, vectors):
    dimensions = vectors(cube(lines)).dimensions
    assert (dimensions, dimensions and dimensions.declared()) == (names, declared)


@pytest.mark.parametrize(("interleave", "order"), [("bip", (0, 1, 2)), ("bil", (0, 2, 1)), ("bsq", (2, 0, 1))])
def test_frame_offsets(interleave, order, cube, vectors):
    frames = (b"".join(b"a" + minor.tobytes() + b"bc" for minor in major) for major in CUBE.transpose(order))
    data = b"head" + b"".join(b"12345" + major + b"678" for major in frames)
    lines = (
        f"interleave = {interleave}\nheader offset = 4\nmajor frame offsets = {{5, 3}}\nminor frame offsets = {{1, 2}}"
    )
    assert_array_equal(vectors(cube(lines, data)).values, CUBE.reshape(-1, 4))


def test_a_file_longer_than_its_header_says(cube, vectors):
    with pytest.raises(UnreadableFile, match="280 bytes, and the file has 282"):
        vectors(cube(data=CUBE.tobytes() + b"\0\0"))
