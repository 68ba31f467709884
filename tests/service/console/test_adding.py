"""Adding and replacing datasets in the console."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.api.calls import ok
from tests.service.console.data import COVER, put


def test_a_bad_file_gets_the_cause_and_the_option_that_cures_it(console):
    console.attach("Add a file of points", "gaps.csv", COVER.replace("0.2,", ","))
    expect(console.alert).to_contain_text("“Drop missing”")
    expect(console.page.get_by_role("button", name="Keep this dataset")).to_be_disabled()
    expect(console.card("How the file begins")).to_contain_text("loam,dry,0.16,,0.24")
    console.field("Drop missing").select_option("points")
    expect(console.card("How it was read")).to_contain_text("3 points of 4 dimensions")

    console.attach("Add a file of points", "broken.xlsx", "PK\x03\x04 and no more")
    expect(console.alert).to_contain_text("broken.xlsx")
    expect(console.page.get_by_role("button", name="Keep this dataset")).to_be_disabled()


def test_several_files_are_one_dataset(console):
    texts = {"oak.txt": b"wl,r\n450,1\n550,3\n650,2\n", "sand.txt": b"wl,r\n450,5\n550,4\n650,6\n"}
    files = [{"name": name, "mimeType": "text/plain", "buffer": text} for name, text in texts.items()]
    console.field("Add a file of points").set_input_files(files)
    expect(console.card("How it was read")).to_contain_text("2 points of 3 dimensions")
    expect(console.card("The points")).to_contain_text("sand")


def test_a_taken_name_is_replaced_only_when_asked(console, api):
    put(api, "taken", np.eye(3))
    console.attach("Add a file of points", "taken.csv", COVER)
    console.press("Keep this dataset")
    expect(console.alert).to_contain_text("“taken” exists")
    assert api.client.get("/v1/datasets/taken").json()["n"] == 3
    console.press("Replace it")
    expect(console.page.locator(".heading")).to_contain_text("4 points")

    console.tab("Points")
    console.press("Delete dataset")
    console.press("Delete")
    expect(console.page.get_by_role("heading", name="Datasets")).to_be_visible()
    assert api.client.get("/v1/datasets/taken").status_code == 404


def test_the_messages_lead_to_the_usgs_librarys_spectra(console, test_data):
    console.field("Add a file of points").set_input_files(test_data / "files" / "USGS_1995_Library.mat")
    steps = [
        ("“Key” to one of", lambda: console.type("Key", "datalib")),
        ("“Layout” to 'columns'", lambda: console.field("Layout").select_option("columns")),
        ("“Dimension column” to 0", lambda: console.type("Dimension column", "0")),
        ("“Ignore columns” to 1,2", lambda: console.type("Ignore columns", "1,2")),
    ]
    for advice, follow in steps:
        expect(console.alert).to_contain_text(advice)
        expect(console.card("How the file begins").get_by_role("row", name="0.38315 0.00994 1")).to_be_visible()
        follow()
    expect(console.card("How it was read")).to_contain_text("498 points of 224 dimensions")
    sample = console.card("A sample of the points")
    expect(sample).to_contain_text("5 of the 498 points, evenly spread")
    expect(sample.get_by_role("columnheader").nth(1)).to_have_text("0.38315")


@pytest.mark.parametrize("order", ["hdr sli csv", "csv sli hdr"])
def test_an_envi_librarys_files_add_up(console, order):
    header = (
        "ENVI\nsamples = 3\nlines = 2\nbands = 1\nfile type = ENVI Spectral Library\ndata type = 4\nbyte order = 0\n"
    )
    files = {
        "hdr": ("rocks.sli.hdr", header + "interleave = bsq\nspectra names = {oak, tar}\n"),
        "sli": ("rocks.sli", np.arange(6, dtype="<f4").tobytes()),
        "csv": ("rocks.csv", "name,kind\noak,plant\ntar,road\n"),
    }
    for extension in order.split():
        console.attach("Add a file of points", *files[extension])
    expect(console.card("How it was read")).to_contain_text("2 points of 3 dimensions")
    expect(console.card("The points")).to_contain_text("road")
    console.press("Remove rocks.sli.hdr")
    expect(console.alert).to_have_text("rocks.sli is ENVI data. Add its .hdr file.")
    console.attach("Add a file of points", "other.csv", COVER)
    expect(console.card("How it was read")).to_contain_text("4 points of 4 dimensions")


def test_keep_takes_a_value_that_was_only_just_typed(console, api):
    console.attach("Add a file of points", "hasty.csv", COVER)
    expect(console.card("How it was read")).to_be_visible()
    console.page.get_by_text("More reading options").click()
    console.type_and_click("Group column", "note", "Keep this dataset")
    expect(console.card("Verdict")).to_be_visible()
    assert ok(api.client.get("/v1/datasets/hasty"))["reading"]["group_column"] == "note"


def test_a_corrected_file_keeps_its_options_and_name(console, api):
    def drop(last):
        console.attach("Add a file of points", "sigs.csv", f"type,s1,s2\na,1,0\nb,0,1\nc,2,{last}\n")

    def expect_it_read_as_before(last):
        expect(console.card("The points").get_by_role("row", name="s2").get_by_role("cell").last).to_have_text(last)
        expect(console.field("Dataset name")).to_have_value("mine")

    drop("3")
    console.field("Layout").select_option("columns")
    console.type("Dataset name", "mine")
    drop("4")
    expect_it_read_as_before("4")
    console.press("Keep this dataset")
    expect(console.card("Verdict")).to_be_visible()

    console.open()
    console.page.reload()
    drop("5")
    expect_it_read_as_before("5")
    console.field("Layout").select_option("rows")
    console.press("Keep this dataset")
    expect(console.alert).to_contain_text(re.compile(r"with 2 points . 3 dimensions\. This file has 3 points . 2 dim"))
    expect(console.alert).to_contain_text("check the “Layout”")
    console.field("Layout").select_option("columns")
    console.press("Keep this dataset")
    console.press("Replace it")
    expect(console.card("Verdict")).to_be_visible()
    assert ok(api.client.get("/v1/datasets/mine/points"))["points"] == [[1, 0, 2], [0, 1, 5]]
