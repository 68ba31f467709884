"""The console in Chromium."""

import csv
import io
import math

import numpy as np
import pytest
from playwright.sync_api import expect

from nearspan.core.options import QueryOptions
from nearspan.formats import ReadOptions
from tests.servers import PATIENCE
from tests.service.console.driver import KEY

COVER = """name,note,450,550,650,850
grass,lush,0.04,0.12,0.08,0.48
loam,dry,0.16,0.2,0.24,0.32
lake,deep,0.08,0.04,0.02,0.01
snow,new,0.96,0.94,0.9,0.8
"""
MIXTURE = [0.07, 0.14, 0.12, 0.44]  # 0.75 grass + 0.25 loam
WEIGHTS = {"grass": "0.75", "loam": "0.25"}


@pytest.fixture
def cover(console):
    console.add_dataset("cover.csv", COVER)
    console.type("k", "2")
    return console


def put(api, name, points, **names):
    body = io.BytesIO()
    np.savez(body, points=points, **names)
    upload = {"params": {"wait": PATIENCE}, "files": {"file": ("points.npz", body.getvalue())}}
    assert api.client.put(f"/v1/datasets/{name}/file", **upload).json()["status"] == "ready"


def test_from_a_dropped_file_to_a_downloaded_batch(console, api):
    page = console.page
    make = (
        "text => { const drag = new DataTransfer(); drag.items.add(new File([text], 'Land cover.csv')); return drag }"
    )
    page.get_by_text("Add a file of points").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(make, COVER)})
    expect(console.card("How it was read")).to_contain_text("4 points of 4 dimensions")
    expect(console.card("How it was read")).to_contain_text("Left outnote")
    assert console.drawn("The points")[:2] == [[450, 550, 650, 850], [0.04, 0.12, 0.08, 0.48]]
    assert api.client.get("/v1/datasets/Land-cover").status_code == 404

    console.press("Keep this dataset")
    console.type("k", "2")
    console.paste(", ".join(map(str, MIXTURE)))
    console.expect_weights(WEIGHTS)
    expect(console.card("Verdict")).to_contain_text("Proven best")
    assert console.drawn("The vector and its fit")[1:] == [MIXTURE, pytest.approx(MIXTURE)]
    sizes, distances, _ = console.drawn("Distance against k")
    assert (sizes, distances) == ([1, 2], pytest.approx([math.dist(MIXTURE, [0.04, 0.12, 0.08, 0.48]), 0]))

    question = {"vectors": [MIXTURE], "k": 2, "top": 2}
    [other] = api.client.post("/v1/datasets/Land-cover/query/simplex", json=question).json()["results"][0][
        "alternatives"
    ]
    console.press("Show fit 2")
    expect(console.card("Weights").locator("li .label")).to_have_text(other["labels"])
    assert np.linalg.norm(console.drawn("The residual")[1]) == pytest.approx(other["distance"])

    console.tab("Batches")
    console.attach("A file of vectors", "pixels.csv", "name,450,550,650,850\na,.07,.14,.12,.44\nb,.08,.04,.02,.01\n")
    console.press("Start the batch")
    with page.expect_download() as download:
        console.press("Download CSV")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(row["label_1"], row["status"]) for row in rows] == [("grass", "optimal"), ("lake", "optimal")]


def test_a_bad_file_gets_the_cause_and_the_option_that_cures_it(console):
    console.attach("Add a file of points", "gaps.csv", COVER.replace("0.2,", ","))
    expect(console.alert).to_contain_text("drop_missing")
    expect(console.page.get_by_role("button", name="Keep this dataset")).to_be_hidden()
    console.field("Drop missing").select_option("points")
    expect(console.card("How it was read")).to_contain_text("3 points of 4 dimensions")

    console.attach("Add a file of points", "broken.xlsx", "PK\x03\x04 and no more")
    expect(console.alert).to_contain_text("broken.xlsx")
    expect(console.page.get_by_role("button", name="Keep this dataset")).to_be_hidden()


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
    expect(console.alert).to_contain_text("Another dataset has this name")
    assert api.client.get("/v1/datasets/taken").json()["n"] == 3
    console.press("Replace it")
    expect(console.page.locator(".heading")).to_contain_text("4 points")

    console.tab("Points")
    console.press("Delete dataset")
    console.press("Delete")
    expect(console.page.get_by_role("heading", name="Datasets")).to_be_visible()
    assert api.client.get("/v1/datasets/taken").status_code == 404


def test_it_asks_for_the_key_until_it_is_right(stranger):
    stranger.open("demo/points")
    stranger.give_key("wrong")
    expect(stranger.alert).to_contain_text("did not accept")
    stranger.give_key(KEY)
    expect(stranger.card("Points")).to_be_visible()
    stranger.page.reload()
    expect(stranger.card("Points")).to_be_visible()
    assert stranger.page.evaluate("localStorage.length + document.cookie") == "0"

    stranger.press("Forget key")
    stranger.give_key("reader")
    stranger.press("Delete dataset")
    stranger.press("Delete")
    expect(stranger.alert).to_contain_text("may only read")


def test_html_in_any_name_stays_text(console):
    page = console.page
    label, group, name = (f"<img src=x onerror=alert({n})><b>{n}</b>" for n in range(3))
    table = f"label,kind,{name},y,z\n{label},{group},1,0,0\nother,plain,0,1,0\nthird,plain,0,0,1\n"

    def shows(*texts):
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img").count() == 0

    console.attach("Add a file of points", "<img src=x>.csv", table)
    page.get_by_text("More reading options").click()
    console.type("Group column", "<img src=y>")
    expect(console.alert).to_contain_text("<img src=y>")
    console.type("Group column", "kind")
    expect(console.card("How it was read")).to_contain_text("Groupskind")
    shows(label, group, name, "<img src=x>.csv")
    console.press("Keep this dataset")
    console.pick("Add a point", "onerror", label)
    console.paste("1 0 0")
    console.expect_weights({label: "1"})
    page.locator(".u-over").first.hover(position={"x": 20, "y": 20})
    shows(label, group, name)
    console.press(f"Exclude {label}")
    console.expect_weights({"other": "0.5", "third": "0.5"})
    shows(label)
    console.tab("Points")
    expect(page.get_by_role("cell", name=label)).to_be_visible()
    shows(group, name)


def test_vectors_are_drawn_in_the_order_of_the_points_dimensions(cover):
    cover.choose("File")
    cover.attach("A file of vectors", "v.csv", "name,850.2,650.1,549.9,450,999\na,.8,.9,.94,.96,5\nb,.44,.12,,.07,5\n")
    cover.page.get_by_text("More reading options").click()
    cover.field("Has header").select_option("yes")
    cover.expect_weights({"snow": "1"})
    cover.field("Which vector").select_option("b")
    cover.expect_weights(WEIGHTS)
    assert cover.drawn("The vector and its fit")[1:] == [[0.07, None, 0.12, 0.44], pytest.approx(MIXTURE)]


def test_a_vector_on_another_grid_is_drawn_where_it_was_fitted(cover):
    cover.choose("File")
    cover.attach("A file of vectors", "v.csv", "name,0.5 um,0.75 um\nb,0.105,0.28\n")
    cover.expect_weights(WEIGHTS)
    expect(cover.card("Verdict")).to_contain_text("Resampled the points")
    assert cover.drawn("The vector and its fit")[1:] == [[0.105, 0.28], pytest.approx([0.105, 0.28])]


def test_each_way_to_paste_gives_the_same_vector(cover):
    pastes = [
        "[[0.07, 0.14, 0.12, 0.44]]",
        "0.07\n0.14\n0.12\n0.44\n",
        "0.07\t\t0.12\t0.44\n",
        "[0.07 nan 1.2e-1\n 0.44]",
        "0,07;0,14;0,12;0,44",
        "0,07\n0,14\n0,12\n0,44",
        "nm\tsample\n850\t0.44\n650\t0.12\n550\t0.14\n450\t0.07",
    ]
    for text in pastes:
        cover.paste("1 2 3")
        expect(cover.alert).to_contain_text("3 dimensions, but the points have 4")
        cover.paste(text)
        expect(cover.page.get_by_role("region", name="Answer")).not_to_contain_text("3 dimensions")
        assert cover.alert.all_inner_texts() == [], text
        cover.expect_weights(WEIGHTS)


def test_a_mixture_is_unmixed_and_a_point_is_fitted_by_the_others(cover):
    for _ in range(3):
        cover.card("Vector").first.get_by_role("button", name="Remove").first.click()
    for label, weight in WEIGHTS.items():
        cover.pick("Add a point", label, label)
        cover.type(f"Weight of {label}", weight)
    cover.page.get_by_label("Noise").fill("0")
    cover.press("Run again")
    cover.expect_weights(WEIGHTS)
    expect(cover.card("Weights")).to_contain_text("mixed at 0.75")

    cover.choose("Point")
    cover.type("k", "1")
    cover.pick("The point to fit", "#0", "grass")
    cover.expect_weights({"loam": "1"})


def test_a_repeated_label_is_excluded_at_once(console, api):
    put(api, "repeats", [[1.0, 0], [1, 0.1], [0, 1]], labels=["rock", "rock", "moss"])
    console.open("repeats")
    console.paste("1 0")
    console.expect_weights({"rock": "1"})
    console.page.get_by_text("More options").click()
    console.pick("Exclude", "ro", "Every")
    console.expect_weights({"moss": "1"})


def test_points_and_groups_are_ruled_in_and_out(console, api):
    put(api, "kinds", [[1.0, 0], [1, 0.1], [0, 1]], labels=["rock", "clay", "moss"], groups=["a", "b", "c"])
    console.open("kinds")
    console.paste("1 0")
    console.expect_weights({"rock": "1"})
    console.page.get_by_text("More options").click()
    console.type("Only groups", "b, c")
    console.expect_weights({"clay": "1"})
    console.pick("Only", "mo", "moss")
    console.expect_weights({"moss": "1"})


def test_uncertainty_shows_errors_probabilities_and_rivals(console, api):
    put(api, "twins", [[1.0, 0, 0], [1, 0, 0], [0, 1, 0]], labels=["rock", "stone", "moss"])
    console.open("twins")
    console.paste("1 0 0")
    console.expect_weights({"rock": "1"})
    console.page.get_by_text("More options").click()
    console.field("Uncertainty").check()
    console.expect_weights({"rock": "1 ± 0.71"})
    expect(console.card("Weights")).to_contain_text("50% likely")
    expect(console.card("Weights")).to_contain_text("Rivalsstone50%")


def test_every_option_has_a_control(cover):
    def labels(model):
        return {name if len(name) <= 2 else name.replace("_", " ").capitalize() for name in model.model_fields}

    cover.tab("Batches")
    expect(cover.card("Batches")).to_be_visible()
    assert set(cover.page.locator("label.name").all_text_contents()) >= labels(QueryOptions) | labels(ReadOptions)


def test_an_answer_without_proof_says_so(console):
    console.open("demo")
    console.choose("Subspace")
    console.type("k", "12")
    console.page.get_by_text("More options").click()
    console.type("Time limit", "0")
    expect(console.card("Verdict")).to_contain_text("not proven")
    expect(console.card("Verdict")).to_contain_text("raise the time limit")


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


def test_a_batch_can_select_first(console, api):
    put(api, "scene", np.eye(6).tolist())
    console.open("scene/batches")
    console.attach("A file of vectors", "two.json", "[[1, 2, 0, 0, 0, 0], [3, 1, 0, 0, 0, 0]]")
    console.choose("Cone")
    console.type("Select", "3")
    console.press("Start the batch")
    expect(console.card("Batches")).to_contain_text("2 points selected (optimal)")


def test_a_batch_shows_progress_and_can_be_cancelled(console, api):
    vectors = np.random.default_rng(0).random((1000, 180)).round(3)
    console.open("demo/batches")
    console.attach("A file of vectors", "hard.json", str(vectors.tolist()))
    console.choose("Subspace")
    console.type("k", "12")
    console.press("Start the batch")
    expect(console.card("Batches").get_by_role("progressbar")).to_be_visible()
    console.press("Cancel")
    expect(console.card("Batches")).to_contain_text("cancelled")
    assert api.client.get("/v1/jobs", params={"dataset": "demo"}).json()["items"][0]["status"] == "cancelled"


def test_a_large_dataset_is_searched_without_being_downloaded(console, api):
    n = 100_000
    put(api, "many", np.random.default_rng(0).random((n, 3), np.float32), labels=[f"item {i}" for i in range(n)])
    console.open("many")
    console.choose("Point")
    console.pick("The point to fit", "item 99998", "item 99998")
    expect(console.card("Verdict")).to_be_visible()
    console.tab("Points")
    console.field("Search").fill("item 9999")
    expect(console.card("Points").get_by_role("row")).to_have_count(12)
    sizes = console.page.evaluate("performance.getEntriesByType('resource').map(each => each.decodedBodySize)")
    assert sum(sizes) < 1_000_000


def test_a_narrow_screen_holds_long_labels_and_many_dimensions(console, api):
    put(api, "wide", np.random.default_rng(0).random((30, 2000)), labels=[f"{'long' * 40}{i}" for i in range(30)])
    console.page.set_viewport_size({"width": 360, "height": 740})
    for tab, plot in (("fit", "The residual"), ("points", "The points")):
        console.open(f"wide/{tab}")
        assert len(console.drawn(plot)[1]) == 2000
        assert console.page.evaluate("document.documentElement.scrollWidth") == 360
