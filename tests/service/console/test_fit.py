"""Giving a vector and reading its answer in the console."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.api.calls import ok
from tests.service.console.data import MIXTURE, WEIGHTS, put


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
    expect(console.card("Weights")).to_contain_text("rock#0")
    expect(console.card("Alternatives")).to_contain_text("#1 rock")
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
    expect(console.card("Weights")).to_contain_text("Rivalsstone#150%")
    expect(console.card("Weights").locator(".error")).to_be_visible()


def test_an_answer_without_proof_says_so(console):
    console.open("demo")
    console.choose("Subspace")
    console.type("k", "12")
    console.page.get_by_text("More options").click()
    console.type("Time limit", "0")
    expect(console.card("Verdict")).to_contain_text("not proven")
    expect(console.card("Verdict")).to_contain_text("raise the time limit")


# Excel ends every row with CR LF, and Google Sheets puts LF between rows.
PASTES = {
    "[[0.07, 0.14, 0.12, 0.44]]": MIXTURE,
    "[0.07 nan 1.2e-1\n 0.44]": [0.07, None, 0.12, 0.44],
    "0,07;0,14;0,12;0,44": MIXTURE,
    "0.07\n0.14\n0.12\n0.44": MIXTURE,
    "450\t0.07\r\n550\t0.14\r\n650\t0.12\r\n850\t0.44\r\n": MIXTURE,
    "nm\t101\r\n850\t0,44\r\n650\t\r\n550\t0,14\r\n450\t0,07\r\n": [0.07, 0.14, None, 0.44],
    "\t450\t550\t650\t850\r\nleaf\t0.07\t0.14\t0.12\t\r\n": [0.07, 0.14, 0.12, None],
    "sample\r\n0.07\r\n\r\n0.12\r\n0.44\r\n": [0.07, None, 0.12, 0.44],
    "0.07\t0.14\t0.12\t\r\n": [0.07, 0.14, 0.12, None],
    "0.07\r\n0.14\r\n0.12\r\n\r\n": [0.07, 0.14, 0.12, None],
    "454,1\r\n460,5\r\n471,3\r\n480,2\r\n": [454.1, 460.5, 471.3, 480.2],
    "450,7\n550,14\n650,12\n850,44\n": [7, 14, 12, 44],
    "450,0.07\n500,0.1\n550,0.14\n650,0.12\n850,0.44": MIXTURE,
    "7.00%\r\n14.00%\r\n#N/A\r\n44.00%\r\n": [0.07, 0.14, None, 0.44],
    "1,234.5\t980.0\t1,020.0\t7.0E-02\r\n": [1234.5, 980, 1020, 0.07],
}
BAD_PASTES = {
    "0.07\r\n0.14\r\n0.12\r\n": "3 dimensions, but the points have 4",
    "0.3\t0.07\r\n0.1\t0.14\r\n0.4\t0.12\r\n0.2\t0.44\r\n": "more than one vector",
    "0.07\r\n0.14\r\n#DIV/0!\r\n0.44\r\n": "“#DIV/0!” is not a number",
    "1,070\r\n1,140\r\n1,120\r\n1,440\r\n": "Set “Decimal mark”",
}


def test_text_from_a_spreadsheets_clipboard_is_settled_by_the_datasets_dimensions(cover):
    for text, values in PASTES.items():
        cover.paste_from_clipboard(text)
        assert cover.alert.all_inner_texts() == [], text
        assert cover.drawn("The vector and its fit")[1] == pytest.approx(values), text
    for text, message in BAD_PASTES.items():
        cover.paste_from_clipboard(text)
        expect(cover.alert).to_contain_text(message)
    cover.field("Decimal mark").select_option("point")
    expect(cover.card("Verdict")).to_contain_text("may be in another unit")
    assert cover.drawn("The vector and its fit")[1] == [1070, 1140, 1120, 1440]


def test_points_added_to_a_simplex_mixture_add_up_to_one(cover):
    for _ in range(3):
        cover.card("Vector").first.get_by_role("button", name="Remove").first.click()
    cover.type("k", "3")
    cover.page.get_by_label("Noise").fill("0")
    for label in ("grass", "loam", "snow"):
        cover.pick("Add a point", label, label)
    cover.expect_weights_of({"grass": "0.333", "loam": "0.334", "snow": "0.333"})
    cover.type("Weight of snow", "0.5")
    cover.expect_weights_of({"grass": "0.25", "loam": "0.25", "snow": "0.5"})
    cover.type("Weight of snow", "2")
    expect(cover.card("Verdict")).to_contain_text("weights add up to 2.5")


def test_a_chosen_size_or_alternative_has_its_own_verdict_and_keeps_the_focus(cover, api):
    page, verdict, vector = cover.page, cover.card("Verdict"), [0.07, 0.15, 0.12, 0.44]
    question = {"vectors": [vector], "k": 2, "top": 2, "by_size": True}
    [best] = ok(api.client.post("/v1/datasets/cover/query/simplex", json=question))["results"]

    def expect_verdict(headline, fit):
        expect(verdict.get_by_role("heading")).to_have_text(headline)
        expect(verdict).to_contain_text(f"Distance{fit['distance']:.4g}RMSE{fit['rmse']:.4g}Cosine{fit['cosine']:.5g}")

    cover.paste(str(vector))
    expect_verdict("Proven best", best)
    expect(cover.card("Best set at each size").locator("tbody .label")).to_have_text(["grass", "grass", "loam"])
    page.get_by_role("button", name="Show fit 2").press("Enter")
    expect_verdict("Proven 2nd best", best["alternatives"][0])
    expect(page.get_by_role("button", name="Show fit 2")).to_be_focused()
    page.get_by_role("slider", name="Size").press("ArrowLeft")
    expect_verdict("Proven best for k = 1", best["by_size"][0])
    page.keyboard.press("ArrowRight")
    expect_verdict("Proven best for k = 2", best["by_size"][1])

    page.get_by_text("More options").click()
    cover.type("Max RMSE", str(1.1 * best["rmse"]))
    expect_verdict("Proven best", best)
    cover.press("Show size 1")
    expect_verdict("Rejected", best["by_size"][0])


def test_copy_request_takes_a_value_that_was_only_just_typed(cover):
    cover.type_and_click("k", "4", "Copy request")
    expect(cover.page.get_by_role("dialog")).to_contain_text('"k":4')


def test_messages_name_options_as_the_page_does(cover):
    for text in ("0", "", "1.5"):
        cover.type("k", "1")
        expect(cover.card("Verdict")).to_be_visible()
        cover.type("k", text)
        expect(cover.alert).to_have_text("k must be a whole number, at least 1 and at most 256.")
    cover.type("k", "2")
    cover.page.get_by_text("More options").click()
    cover.field("Criterion").select_option("bic")
    cover.type("Min gain", "0.1")
    expect(cover.alert).to_have_text("“Criterion” and “Min gain” are two ways to choose the size. Give one.")
    expect(cover.page.locator(".named .name")).to_have_text(["Criterion", "Min gain"])
    assert not re.search(r"[a-z]_[a-z]|`|HTTP|[Nn]ull", cover.card("Question").inner_text())
    cover.open("nowhere")
    expect(cover.alert).to_contain_text("There is no dataset 'nowhere'. Upload it, or see the list of datasets.")


@pytest.mark.parametrize("profile", [{"device_scale_factor": 2}])
def test_a_plots_labels_grow_with_the_screens_scale(cover):
    cover.drawn("The residual")
    plot = cover.page.get_by_role("img", name="The residual")
    assert plot.evaluate("plot => plot.chart.axes.map(axis => axis.font[0].split(' ')[0])") == ["24px", "24px"]


def test_a_files_unit_and_band_widths_reach_the_fit(console, api):
    """A band 40 nm wide sees under a third of a narrow line's height, where interpolation sees it all."""
    grid, centres = np.arange(400.0, 901), np.array([500.0, 600, 700, 800])
    line = np.exp(-0.5 * ((grid - 600) / 5) ** 2)
    names = {"labels": ["line"], "dimensions": [f"{each:g} nm" for each in grid]}
    put(api, "lines", [line], **names)
    table = "wavelength (um),fwhm,a\n" + "".join(f"{each / 1000},0.04,{0.1 * (each == 600)}\n" for each in centres)
    console.open("lines")
    console.choose("Cone")
    console.choose("File")
    console.attach("A file of vectors", "v.csv", table)
    console.page.get_by_text("More reading options").click()
    console.field("Layout").select_option("columns")
    expect(console.card("Verdict")).to_contain_text("by their band widths")
    expect(console.card("Verdict")).to_contain_text("from µm to nm")
    console.expect_weights({"line": "0.3541"})  # 0.1 over the line's height in such a band, 5 / hypot(5, 16.99)
