"""docs/recipes.md and the examples in cli.md and files.md, run as written."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from spectral.io import envi

from nearspan import Index

ROOT = Path(__file__).parents[2]


def run_section(page, heading, folder):
    """Run the code under a heading, check the lines that it shows, and give all that was printed."""
    section = (ROOT / "docs" / page).read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    command = ["sh", "-ec", blocks["sh"]] if "sh" in blocks else [sys.executable, "-c", blocks["python"]]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.check_output(command, cwd=folder, env=os.environ | {"PATH": path}, text=True)
    assert blocks.get("text", "") in printed
    return printed


@pytest.fixture
def recipe(test_data, tmp_path):
    for path in [*test_data.glob("*.npz"), *test_data.glob("files/*")]:
        (tmp_path / path.name).symlink_to(path)
    return lambda heading: run_section("recipes.md", heading, tmp_path)


def test_a_first_fit(tmp_path):
    assert "leaf" in run_section("cli.md", "A first fit", tmp_path)


def test_files_from_python(tmp_path):
    spectra = np.random.default_rng(0).random((3, 5))
    envi.SpectralLibrary(spectra, {"spectra names": list("abc")}).save(str(tmp_path / "library"))
    (tmp_path / "library.csv").write_text("name,class\na,x\nb,x\nc,y\n")
    envi.save_image(str(tmp_path / "scene.hdr"), spectra[np.newaxis])
    run_section("files.md", "From Python", tmp_path)
    assert_allclose(pd.read_parquet(tmp_path / "answers.parquet").group_x, [1, 1, 0], atol=1e-6)


def test_unmixing(recipe, tmp_path):
    recipe("Unmix")
    maps = envi.open(str(tmp_path / "fractions.hdr"))
    assert maps.metadata["band names"] == ["Tree", "Water", "Dirt", "Road", "origin", "distance"]
    fractions = maps.open_memmap().reshape(10_000, 6)[:, :5]
    assert_allclose(fractions.sum(axis=1), 1, atol=1e-5)
    data = np.load(tmp_path / "jasper.npz")
    index = Index(data["points"], groups=data["groups"])
    fits = index.query(data["queries"][::50], 32, "simplex", origin=True)
    assert (fits.status == "optimal").all()
    assert_allclose(fractions[::50], np.column_stack([fits.group_weights, fits.origin_weight]), atol=1e-5)


def test_one_spectrum_a_class(recipe, tmp_path):
    recipe("Name one")
    pixels = pd.read_csv(tmp_path / "pixels.csv")
    spectra, classes = (pixels.filter(regex=rf"^{kind}_").gt(0).sum(axis=1) for kind in ("weight", "group"))
    assert (len(pixels), set(pixels.status), set(spectra)) == (10_000, {"optimal"}, {1, 2, 3})
    assert (spectra == classes).all()


def test_another_sensors_library(recipe, tmp_path):
    recipe("Map a scene")
    table = pd.read_csv(tmp_path / "cover.csv")
    with rasterio.open(tmp_path / "cover.tif") as maps:
        fractions = maps.read()[:5].reshape(5, -1)
    rejected = table.status == "rejected"
    assert rejected.tolist() == (table.rmse > 0.015).tolist() == np.isnan(fractions).all(axis=0).tolist()
    assert 0 < rejected.mean() < 0.1
    assert_allclose(fractions[:, ~rejected].sum(axis=0), 1, atol=1e-5)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("library", "cube", "rmse"),
    [
        ("library_berlin.sli", "potsdam_tile_128_96_images.tif", 0.0065),
        ("basic_endmember_library.csv", "emit20250324t221005_jpl_unmix_ex", 0.014),
        ("DLR_HySU_HS_library_ASCII.txt", "hysu_All.tif", 0.0056),
    ],
)
def test_real_pairs_need_only_a_scale(library, cube, rmse, run, test_data):
    command = f"fit {test_data}/files/{library} {test_data}/files/{cube} -k 3 --family simplex --origin"
    with pytest.raises(SystemExit, match=r"--points-scale 0\.0001 "):
        run(command)
    for name in ("maps.tif", "maps.img"):
        run(f"{command} --points-scale 0.0001 -o {name} -o fits.csv")
        with rasterio.open(name) as maps, rasterio.open(test_data / "files" / cube) as source:
            assert (maps.shape, maps.crs and maps.crs.to_epsg()) == (source.shape, source.crs and source.crs.to_epsg())
            assert maps.transform.almost_equals(source.transform)
    assert pd.read_csv("fits.csv").rmse.median() == pytest.approx(rmse, rel=0.02)


def test_tumours_whatever_the_order_of_the_channels(recipe, tmp_path):
    printed = recipe("Refit")
    lines = [line.split() for line in printed.splitlines()[1:]]
    assert len(lines) == 21
    assert all({"optimal", "SBS1", "SBS5"} <= set(words) for words in lines)
    for name in ("breast21_Samples_SBS.txt", "COSMIC_v3.4_SBS_GRCh37.txt"):
        header, *channels = (tmp_path / name).read_text().splitlines()
        random.Random(name).shuffle(channels)
        (tmp_path / name).unlink()
        (tmp_path / name).write_text("\n".join([header, *channels]))
        assert recipe("Refit") == printed


def test_best_subsets_are_the_published_ones(recipe):
    sizes = [line.split() for line in recipe("Best subsets").splitlines() if line.startswith("  size")]
    published = json.loads((ROOT / "tests/cases/published.json").read_text())["hitters"]["best"]
    assert len(sizes) == len(published) == 19
    for words, best in zip(sizes, published, strict=True):
        assert {word.replace("=", "") for word in words[5::3]} == {*best["support"], "(intercept)"}
        assert float(words[3]) ** 2 == pytest.approx(best["rss"], rel=1e-5)


def test_no_exchange_of_a_stock_tracks_the_index_better(recipe, tmp_path):
    words = recipe("Track").splitlines()[1].split()
    data, stocks = np.load(tmp_path / "indtrack2.npz"), {int(word[1:]) for word in words[4::3]}
    excess = data["points"] - data["queries"][0]

    def distance(chosen):
        rows = excess[sorted(chosen)].T
        weights = nnls(np.vstack([rows, np.ones(len(chosen))]), np.r_[np.zeros(len(rows)), 1])[0]
        return np.linalg.norm(rows @ weights / weights.sum())

    assert distance(stocks) == pytest.approx(float(words[2]), rel=1e-5)
    assert min(distance(stocks - {old} | {new}) for old in stocks for new in range(85)) >= distance(stocks) - 1e-12
