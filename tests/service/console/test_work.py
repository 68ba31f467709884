"""The console's starting points give the answers of the recipes."""

import zipfile

import numpy as np
from playwright.sync_api import expect

from tests.service.api.calls import npy
from tests.service.console.data import put


def start(console, work, path):
    console.choose(work)
    console.field("Add a file of points").set_input_files(path)
    console.press("Keep this dataset")


def test_signatures(console, test_data):
    start(console, "Signatures", test_data / "files" / "COSMIC_v3.4_SBS_GRCh37.txt")
    console.field("A file of vectors").set_input_files(test_data / "files" / "breast21_Samples_SBS.txt")
    counts = {"SBS2": "2,457", "SBS13": "2,308", "SBS3": "769.4", "SBS5": "700.1", "SBS1": "349.8", "SBS95": "348.2"}
    console.expect_weights(counts, "Counts")
    expect(console.card("Counts")).to_contain_text("Dispersion")


def test_regression(console, test_data):
    start(console, "Regression", test_data / "files" / "Hitters.csv")
    expect(console.field("Intercept")).to_be_checked()
    console.page.reload()
    console.pick("The point to fit", "Salary", "Salary")
    sizes = console.card("Best set at each size").locator("tbody tr")
    expect(sizes).to_have_count(19)
    expect(sizes.nth(2).locator(".chip")).to_have_text(["Hits2.8", "CRBI0.683", "PutOuts0.274"])
    console.page.get_by_text("More options").click()
    console.field("Criterion").select_option("bic")
    expect(console.card("Verdict")).to_contain_text("BIC chose 6 points")
    expect(sizes.nth(5)).to_contain_text("the answer")


def test_portfolio(console, test_data):
    start(console, "Portfolio", test_data / "indtrack2.npz")
    console.choose("File")
    console.field("A file of vectors").set_input_files(test_data / "indtrack2.npz")
    weights = {"#50": "0.1962", "#28": "0.1794", "#67": "0.1733", "#5": "0.1593", "#14": "0.1592", "#13": "0.1326"}
    console.expect_weights(weights)
    console.press("Show fit 2")
    expect(console.card("Weights")).to_contain_text("#65at its maximum0.2")
    expect(console.card("Weights")).to_contain_text("#22at its minimum0.1")
    console.type("Max weight", "0.1")
    expect(console.card("Verdict")).to_contain_text(
        "No fit existsNo allowed set of points has weights within the bounds"
    )


def test_a_ridge_and_a_bound_for_each_point(console, api):
    put(api, "bounded", np.eye(3))
    console.open("bounded")
    console.choose("Subspace")
    console.paste("4 2 0")
    console.page.get_by_text("More options").click()
    console.type("Ridge", "1")
    console.expect_weights({"#0": "2", "#1": "1"})
    expect(console.card("Verdict")).to_contain_text("Distance2.236Objective3.162")
    console.type("Max weight", "0.5, , 9")
    console.expect_weights({"#1": "1", "#0": "0.5"})


def test_spectra_in_a_cube_come_back_as_maps(console, api):
    put(api, "classes", np.eye(3), groups=["soil", "grass", "soil"])
    console.open("classes/batches")
    console.card("Question").get_by_label("Starting point").select_option("spectra")
    console.attach("A file of vectors", "cube.npy", npy([[[0.5, 0, 0], [0, 1, 0], [np.nan] * 3]]))
    console.press("Start the batch")
    expect(console.card("Batches")).to_contain_text("2 proven0 not proven1 empty")
    expect(console.page.locator("figcaption")).to_have_text(["grass", "soil", "origin", "distance"])

    def pixels(name):
        canvas = console.page.get_by_role("img", name=f"Map of {name}")
        return np.reshape(canvas.evaluate("map => [...map.getContext('2d').getImageData(0, 0, 3, 1).data]"), (3, 4))

    none, whole, empty = pixels("grass").sum(axis=1)
    half, *rest = pixels("soil").sum(axis=1)
    assert (none < half < whole, rest) == (True, [none, empty])
    console.field("Fractions without shade").check()
    expect(console.page.locator("figcaption")).to_have_text(["soil", "grass", "origin", "distance"])
    assert pixels("soil")[0].sum() == whole
    with console.page.expect_download() as download:
        console.press("Download ENVI")
    with zipfile.ZipFile(download.value.path()) as maps:
        np.testing.assert_array_equal(np.frombuffer(maps.read("maps.img"), "<f4")[:3], [1, 0, np.nan])
