"""`fit`'s scale check, wide tables and maps."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose
from rasterio import Affine
from spectral.io import envi

from nearspan.cli import inputs

LIBRARY = np.array([[0.2, 0.3, 0.4, 0.45], [0.05, 0.5, 0.1, 0.6], [0.9, 0.9, 0.8, 0.3], [0.02, 0.01, 0.004, 0.001]])
LABELS = ["soil, {dry}\x1b\n", "léaf", "snow", "lake"]
FIT = "fit library.csv pixels.npy -k 2 --family simplex"


@pytest.fixture(autouse=True)
def library(tmp_path):
    pd.DataFrame(LIBRARY, pd.Index(LABELS, name="name"), [*"abcd"]).to_csv(tmp_path / "library.csv")


@pytest.mark.parametrize(
    ("factor", "flags", "words"),
    [
        (1e4, "", "vectors with --vectors-scale 0.0001 "),
        (3e3, "", "vectors with --vectors-scale 0.0001 "),
        (100, "--origin", "vectors with --vectors-scale 0.01 "),
        (1e-4, "", "points with --points-scale 0.0001 "),
        (1e4, "--vectors-scale 0.01", "vectors with --vectors-scale 0.0001 "),
        (1, "--points-scale 1000", "points with --points-scale 1 "),
    ],
)
def test_files_in_different_units_are_refused(factor, flags, words, run, monkeypatch):
    monkeypatch.setattr(inputs, "chunk_rows", lambda d: 10)
    np.save("pixels.npy", np.vstack([np.zeros((500, 4)), np.full((50, 4), np.nan), np.tile(LIBRARY, (9, 1)) * factor]))
    with pytest.raises(SystemExit, match=words):
        run(f"{FIT} {flags} -o out.csv")
    assert not Path("out.csv").exists()


def test_a_dark_lake_and_a_waiver_pass(run):
    np.save("pixels.npy", np.tile(LIBRARY[3], (5, 1)))
    assert "1 lake" in run(FIT).out
    np.save("pixels.npy", LIBRARY * 1e4)
    for command in (f"{FIT} --vectors-scale 1", f"{FIT} --points-scale 1", FIT.replace("simplex", "cone")):
        assert "4 optimal" in run(command).err


def test_a_target_is_checked_too(run):
    Path("t.csv").write_text("a,b,goal\n0.01,0.03,2\n0.02,-0.01,1\n-0.03,0.01,-2\n")
    with pytest.raises(SystemExit, match="target's column"):
        run("fit t.csv --target goal -k 2 --family flat")


def test_weights_may_stand_beside_wavelengths(run):
    Path("p.csv").write_text("name,450,550,650\nlow,0,0,1\nhigh,1,1,0\n")
    Path("v.csv").write_text("name,450,550,650\nv,1,1,1\n")
    Path("w.csv").write_text("wavelength,weight\n650,9\n450,1\n550,1\n")
    assert "1 low" in run("fit p.csv v.csv -k 1 --family flat --dimension-weights w.csv").out


def test_wide_has_the_points_of_every_chunk_and_positions_take_spaces(run, monkeypatch):
    monkeypatch.setattr(inputs, "chunk_rows", lambda d: 1)
    np.save("pixels.npy", LIBRARY[[3, 2]] * 2)
    printed = run("fit library.csv pixels.npy -k 1 --family cone --wide --exclude '0, 1'")
    table = pd.read_csv(io.StringIO(printed.out))
    assert list(table)[4:-3] == ["snow", "lake"]
    assert_allclose(table[["snow", "lake"]], [[0, 2], [2, 0]])
    assert printed.err.count("by position") == 1
    with pytest.raises(SystemExit, match="--wide shapes"):
        run(f"{FIT} --wide -o out.npz")


@pytest.mark.parametrize("given", ["cube.tif", "cube.img"])
@pytest.mark.parametrize("maps", ["maps.tif", "maps.img"])
@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:32733", Affine(30, 0, 383_000, 0, -30, 5_824_000)),
        ("EPSG:4326", Affine(0.001, 0, -118.5, 0, -0.002, 34.25)),
        ("EPSG:32611", Affine(12, 9, 4e5, 9, -12, 4e6)),
    ],
)
def test_maps_lie_where_the_cube_does(given, maps, crs, place, run, monkeypatch):
    monkeypatch.setattr(inputs, "chunk_rows", lambda d: 4)
    shares = np.linspace(0.1, 0.6, 6).reshape(2, 3)
    with rasterio.open(given, "w", "GTiff" if "tif" in given else "ENVI", 3, 2, 4, crs, place, "float64") as cube:
        cube.write(np.multiply.outer(LIBRARY[0], shares) + LIBRARY[1, :, np.newaxis, np.newaxis] * 0.2)
    run(f"fit library.csv {given} -k 2 --family simplex --origin --shade-normalise -o {maps}")
    with rasterio.open(maps) as written:
        assert written.crs.to_epsg() == int(crs[5:]) or written.crs.to_proj4() == cube.crs.to_proj4()
        assert_allclose(written.transform, place, atol=1e-7)
        assert written.descriptions[1:] == ("léaf", "snow", "lake", "origin", "distance")
        assert written.descriptions[0] == ("soil, {dry}" if "tif" in maps else "soil dry")
        assert_allclose(written.read([1, 5]), [shares / (shares + 0.2), 0.8 - shares], atol=1e-6)


def test_a_cube_ten_times_larger_takes_no_more_memory(run, monkeypatch):
    monkeypatch.setattr(inputs, "chunk_rows", lambda d: 2000)
    for buffer in ("writers.maps._BLOCK_BYTES", "arrays.matrix.PIECE_BYTES"):  # so that a small cube fills them
        monkeypatch.setattr(f"nearspan.formats.{buffer}", 1 << 16)
    Path("bands.csv").write_text(
        "wavelength,a,b\n" + "".join(f"{400 + x},{x / 200},{1 - x / 200}\n" for x in range(200))
    )
    peaks = []
    for lines in (200, 200, 2000):
        header = {"wavelength": list(np.linspace(410.5, 590.5, 32))}
        envi.save_image("cube.hdr", np.full((lines, 200, 32), 0.5, np.float32), metadata=header, force=True)
        tracemalloc.start()
        run("fit bands.csv cube.img --points-layout columns -k 2 --family simplex -o maps.tif")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]
