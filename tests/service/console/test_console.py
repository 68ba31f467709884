"""The console in Chromium: its main path, keys, text and pages."""

import csv
import io
import math

import numpy as np
import pytest
from playwright.sync_api import expect

from nearspan.core.options import QueryOptions
from nearspan.formats import ReadOptions
from tests.service.console.data import COVER, MIXTURE, WEIGHTS, put
from tests.service.console.driver import KEY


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
    stranger.tab("Indexes")
    expect(stranger.card("Another index")).to_contain_text("It would take")
    stranger.tab("Points")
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


def test_every_option_has_a_control(cover):
    def labels(model):
        return {name.replace("_", " ") for name in model.model_fields}

    cover.tab("Batches")
    expect(cover.card("Batches")).to_be_visible()
    shown = {text.lower() for text in cover.page.locator("label.name").all_text_contents()}
    assert shown >= labels(QueryOptions) | labels(ReadOptions)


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


def test_pages_of_points_keep_their_colours_their_focus_and_their_version(console, api):
    def colours():
        entries = console.card("Points").locator(".legend > span:has(.swatch)")
        return dict(
            entries.evaluate_all("all => all.map(each => [each.textContent, each.firstChild.style.background])")
        )

    points, groups = np.random.default_rng(0).random((50, 3)), ["a", "b"] * 10 + ["b", "c", "a"] * 10
    put(api, "paged", points, groups=groups)
    console.open("paged/points")
    console.drawn("The points")
    first = colours()
    console.page.get_by_role("button", name="Next").press("Enter")
    expect(console.page.get_by_role("cell", name="20", exact=True)).to_be_visible()
    assert colours().items() > first.items()
    put(api, "paged", points[:45])
    console.page.keyboard.press("Enter")
    expect(console.page.locator(".heading")).to_contain_text("45 points")
    expect(console.page.locator("main")).to_contain_text("The points were changed or replaced")
    expect(console.page.get_by_role("cell", name="0", exact=True)).to_be_visible()
