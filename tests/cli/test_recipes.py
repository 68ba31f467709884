"""docs/recipes.md and the examples in cli.md and files.md, run as written."""

import json
import os
import random
import re
import subprocess
import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose
from spectral.io import envi

from nearspan import Index
from tests import oracle
from tests.manual import ROOT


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


def test_one_spectrum_a_class_within_the_limits_and_a_cloud_is_rejected(recipe, tmp_path):
    given = pd.read_csv(tmp_path / "enmap_berlin_pixels.csv")
    given.loc[len(given)] = [*given.iloc[0, :5], *np.interp(range(177), [0, 100, 176], [9000, 8500, 3000]).astype(int)]
    (tmp_path / "enmap_berlin_pixels.csv").unlink()
    given.to_csv(tmp_path / "enmap_berlin_pixels.csv", index=False)
    recipe("Name one")
    pixels = pd.read_csv(tmp_path / "pixels.csv")
    weights, classes = (pixels.filter(regex=rf"^{kind}_").fillna(0) for kind in ("weight", "group"))
    assert pixels.status.value_counts().to_dict() == {"optimal": 57, "rejected": 2}
    assert pixels.status.iloc[-1] == "rejected"
    assert (weights.ne(0).sum(axis=1) == classes.ne(0).sum(axis=1)).all()
    assert (weights.min(axis=None), weights.max(axis=None), pixels.origin_weight.min()) == (-0.05, 1.05, 0)
    assert pixels.origin_weight.max() <= 0.8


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


def least_distance(points, vector, least, most):
    """On these very points, with weights that sum to 1, by trying each at each bound."""
    every = np.ones(len(points))
    fits = oracle.within(points - vector, 0 * vector, "simplex", least * every, most * every)
    return min((np.linalg.norm(weights @ points - vector) for weights in fits), default=np.inf)


def test_no_exchange_of_a_stock_tracks_the_index_better(recipe, tmp_path):
    words = recipe("Track").splitlines()[1].split()
    data, stocks = np.load(tmp_path / "indtrack2.npz"), {int(word[1:]) for word in words[4::3]}
    points, vector = data["points"], data["queries"][0]
    best = least_distance(points[sorted(stocks)], vector, 0.1, 0.2)
    assert best == pytest.approx(float(words[2]), rel=1e-5)
    for old, new in product(stocks, set(range(85)) - stocks):
        own = points[sorted(stocks - {old} | {new})]
        unbounded = oracle.least_squares(own - vector, 0 * vector, "flat") @ own - vector
        assert np.linalg.norm(unbounded) >= best or least_distance(own, vector, 0.1, 0.2) >= best


def test_xanes_fits_are_the_best_of_all_sets_of_standards(recipe, tmp_path):
    lines = [line.split() for line in recipe("Find the standards").splitlines()[1::2]]
    data = np.load(tmp_path / "xanes_gold.npz")
    sets = [data["points"][list(each)] for size in (1, 2, 3) for each in combinations(range(9), size)]
    for words, vector in zip(lines, data["queries"], strict=True):
        best = min(least_distance(standards, vector, 0.1, np.inf) for standards in sets)
        assert (words[1], float(words[2])) == ("optimal", pytest.approx(best, rel=1e-5))


def test_concepts_in_an_embedding(tmp_path):
    assert len(run_section("recipes.md", "Explain an embedding", tmp_path).splitlines()) == 3
