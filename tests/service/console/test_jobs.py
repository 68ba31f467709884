"""Builds and batches in the console, as they run and as they fail."""

import csv
import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from nearspan.service.settings import Settings
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.store import Store
from tests.servers import PATIENCE
from tests.service.api.calls import npy, ok, submit
from tests.service.console.data import MIXTURE, WEIGHTS, put


@pytest.fixture
def store(api):
    return Store.open(Settings(data_dir=api.env["NEARSPAN_DATA_DIR"]))


def store_points(store, name, points):
    """As an upload does. While the caller holds the directory's lock, no worker can start on it. Returns its file."""
    points = PointSet.checked(points, None, None, None)
    with store.directory.staging() as folder:
        points.save(folder / "points")
        version, _ = store.datasets.put(name, points.version(), folder / "points", replace=True)
    return store.directory.points(name, version.id)


def test_a_tile_follows_its_build(console, store):
    tile = console.page.get_by_role("link", name="awaited")
    with store.directory.lock():
        store_points(store, "awaited", np.eye(3))
        console.page.reload()
        expect(tile).to_contain_text("building")
    expect(tile).to_contain_text("ready")


def test_a_failed_first_build_says_why(console, store):
    console.foreseen.append("status of 500")
    with store.directory.lock():
        store_points(store, "stillborn", np.eye(3)).write_bytes(b"damaged")
        console.open("stillborn")
        expect(console.card("Building the gram index")).to_be_visible()
    expect(console.card("The index was not built")).to_contain_text("is damaged")
    console.open()
    expect(console.page.get_by_role("link", name="stillborn")).to_contain_text("failed")


def test_a_failed_replacement_says_why_until_it_is_dismissed(console, api, store):
    put(api, "spoilt", np.eye(3))
    with store.directory.lock():
        store_points(store, "spoilt", np.eye(4)).write_bytes(b"damaged")
        console.open("spoilt")
        expect(console.card("Building the replacement")).to_be_visible()
    for _ in range(2):
        expect(console.card("The replacement failed")).to_contain_text("is damaged")
        expect(console.card("Verdict")).to_contain_text("Proven best")
        console.page.reload()
    console.open()
    expect(console.page.get_by_role("link", name="spoilt")).to_contain_text("The replacement failed")
    expect(console.page.get_by_text("The replacement failed")).to_have_count(1)
    console.open("spoilt")
    console.press("Dismiss")
    expect(console.card("The replacement failed")).to_be_hidden()
    console.page.reload()
    expect(console.page.locator(".heading")).to_contain_text("3 points")
    expect(console.card("The replacement failed")).to_be_hidden()


def test_a_failed_index_keeps_its_row_and_can_be_built_again(console, api, store):
    console.foreseen.append("status of 500")
    put(api, "brittle", np.eye(3))
    points = next(store.directory.dataset("brittle").glob("*.points"))
    content = points.read_bytes()
    points.write_bytes(b"damaged")
    console.open("brittle/indexes")
    console.press("Build the index")
    row = console.card("Indexes").get_by_role("listitem").filter(has_text="graph")
    for _ in range(2):
        expect(row).to_contain_text("failed")
        expect(row).to_contain_text("is damaged or missing")
        console.page.reload()
    points.write_bytes(content)
    console.press("Build it again")
    expect(row).to_contain_text("ready")


def test_another_index_is_built_and_answers(cover):
    cover.tab("Indexes")
    cover.field("Kind").select_option("induced")
    cover.press("Build the index")
    expect(cover.card("Indexes").get_by_text("ready")).to_have_count(2)
    cover.tab("Fit")
    cover.field("Index").select_option("induced-simplex-2")
    cover.paste(" ".join(map(str, MIXTURE)))
    cover.expect_weights(WEIGHTS)
    expect(cover.card("Alternatives")).to_be_hidden()


def test_build_goes_by_the_estimate_for_what_was_just_typed(console, api):
    put(api, "sized", np.random.default_rng(0).random((400, 6)))
    console.open("sized/indexes")
    console.field("Kind").select_option("induced")
    expect(console.card("Another index")).to_contain_text("It would take")
    console.type_and_click("k", "6", "Build the index")
    expect(console.alert).to_contain_text("above the index memory limit")
    expect(console.page.get_by_role("button", name="Build the index")).to_be_disabled()
    console.type_and_click("k", "1", "Build the index")
    expect(console.card("Indexes").locator("strong")).to_have_text(["auto", "induced-simplex-1"])


def test_a_batch_asks_the_question_that_fit_did_and_shows_it(cover):
    cover.page.get_by_text("More options").click()
    cover.pick("Include", "snow", "snow")
    cover.tab("Batches")
    cover.attach("A file of vectors", "lake.json", "[[0.08, 0.04, 0.02, 0.01]]")
    cover.press("Start the batch")
    row = cover.card("Batches").get_by_role("listitem").first
    expect(row.locator(".asked")).to_have_text("Simplex, k = 2 · Include: snow")
    expect(row).to_be_in_viewport()
    with cover.page.expect_download() as download:
        row.get_by_role("button", name="Download Wide CSV").click()
    [answer] = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert (float(answer["lake"]), float(answer["snow"])) == pytest.approx((1, 0))


def test_a_batch_can_select_first_and_fit_can_use_those_points(console, api):
    put(api, "scene", np.eye(6).tolist())
    console.open("scene/batches")
    console.attach("A file of vectors", "two.json", "[[1, 2, 0, 0, 0, 0], [3, 1, 0, 0, 0, 0]]")
    console.choose("Cone")
    console.type("Select", "3")
    console.press("Start the batch")
    expect(console.card("Batches")).to_contain_text("2 points selected (proven)#0#1")
    console.press("Use only these")
    console.tab("Fit")
    console.paste("1 2 3 4 5 6")
    console.expect_weights({"#1": "2", "#0": "1"})


def test_a_running_batch_counts_its_rows_and_can_be_cancelled(console, api):
    vectors = np.random.default_rng(0).random((5000, 180))
    vectors[0] = np.nan
    console.open("demo/batches")
    console.attach("A file of vectors", "hard.npy", npy(vectors))
    console.choose("Subspace")
    console.type("k", "12")
    console.page.get_by_text("More options").click()
    console.type("Time limit", "0.1")
    console.press("Start the batch")
    row = console.card("Batches").get_by_role("listitem").filter(has_text="hard.npy")
    expect(row).to_contain_text(re.compile(r"running.*0 proven[1-9]\d* not proven1 empty"))
    console.press("Cancel")
    expect(row).to_contain_text("cancelled")
    assert api.client.get("/v1/jobs", params={"dataset": "demo"}).json()["items"][0]["status"] == "cancelled"


def test_a_list_of_batches_says_which_lack_proofs_and_leaves_out_a_deleted_namesakes(console, api):
    rng = np.random.default_rng(0)
    for file_name in ("old.npy", "new.npy"):
        api.client.delete("/v1/datasets/namesake")
        put(api, "namesake", rng.random((200, 30)))
        ok(submit(api.client, "namesake", rng.random((2, 30)), "subspace", file_name, PATIENCE, k=8, time_limit=0), 202)
    console.open("namesake/batches")
    expect(console.card("Batches").locator("strong")).to_have_text(["new.npy"])
    expect(console.card("Batches").locator(".badge.unproven")).to_have_text("finished, none proven")
