"""Copied requests are run, with names that a shell, curl or Python could take for code."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.servers import PATIENCE, environment
from tests.service.console.driver import KEY

AWKWARD = "'\"$(touch x) `touch y` \\n;type=a,{z} é😀"
COMMANDS = {"curl": ["sh"], "Python": [sys.executable]}


@pytest.fixture(params=COMMANDS)
def run(request, console, tmp_path):
    """Copies a request from a part of the page, runs it, and returns what it printed."""
    language = request.param
    if language == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")

    def run(within):
        code = console.copied(within, language)
        assert KEY not in code
        env = environment(api_key=KEY) | {"NO_PROXY": "127.0.0.1"}
        done = subprocess.run(COMMANDS[language], input=code.encode(), cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr + done.stdout
        assert not {"x", "y"} & {path.name for path in tmp_path.iterdir()}
        return done.stdout

    return run


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def test_copied_requests_do_what_the_console_does(console, run, api, tmp_path):
    page, name = console.page, tmp_path.name
    column, dimensions = f"@{AWKWARD}", [AWKWARD, "two\nJSON\nlines", "true"]
    rows = [["other", column, *dimensions], ["p", "a", 1, 0, 0], ["q", "b", 0, 1, 0], ["r", "c", 0, 0, 1]]
    console.field("Add a file of points").set_input_files(write(tmp_path / f"-{AWKWARD}.csv", rows))
    page.get_by_text("More reading options").click()
    console.type("Label column", column)
    console.field("Has header").select_option("yes")
    console.type("Dataset name", name)
    uploaded = json.loads(run(page))
    assert (uploaded["name"], uploaded["reading"]["label_column"]) == (name, column)

    console.press("Keep this dataset")  # the same content, so the name is not taken
    vectors = write(tmp_path / f"{AWKWARD}.csv", [dimensions[::-1], ["", 0.25, 0.75]])
    console.type("k", "2")
    console.choose("File")
    console.field("A file of vectors").set_input_files(vectors)
    console.expect_weights({"a": "0.75", "b": "0.25"})
    [result] = json.loads(run(console.card("Question")))["results"]
    assert (result["labels"], result["weights"]) == (["a", "b"], pytest.approx([0.75, 0.25]))

    console.tab("Batches")
    expect(console.card("Batches")).to_be_visible()
    console.field("A file of vectors").set_input_files(vectors)
    job = json.loads(run(console.card("Question")))
    assert api.client.get(f"/v1/jobs/{job['id']}", params={"wait": PATIENCE}).json()["status"] == "succeeded"
    page.reload()
    run(console.card("Batches"))
    assert (tmp_path / f"{name}-{job['id']}.csv").read_bytes() == api.client.get(f"/v1/jobs/{job['id']}/result").content


def test_a_vector_too_long_for_a_command_line(console, run, api):
    points = np.random.default_rng(0).random((3, 20_000))
    api.client.put("/v1/datasets/long", params={"wait": PATIENCE}, json={"points": points.tolist()})
    console.open("long")
    expect(console.card("Verdict")).to_be_visible()
    [result] = json.loads(run(console.card("Question")))["results"]
    assert result["weights"] == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
