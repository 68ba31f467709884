"""The generated TypeScript SDK against a live server."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.servers import PATIENCE, environment

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="Node.js and npm are not installed")


@pytest.fixture(scope="module")
def node(generate, api, example, tmp_path_factory):
    """Runs a program of a project that has installed the SDK and passed the compiler's strict checks."""
    sdk, project = generate("typescript"), tmp_path_factory.mktemp("project")

    def run(*command):
        env = environment(api_key="secret")
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (project / "package.json").write_text("{}")
    shutil.copy(Path(__file__).with_name("drive.mts"), project)
    (project / "manual.mts").write_text("declare const process: any;\n" + example("typescript", api.url))
    run("npm", "install", "--install-links", "--prefer-offline", sdk)
    run(sdk / "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "drive.mts", "manual.mts")
    return lambda *arguments: run("node", *arguments)


@pytest.fixture(scope="module")
def seen(node, api):
    return json.loads(node("drive.mjs", api.url, "secret"))


def test_upload_wait_and_query(seen):
    assert seen["built"]["status"] == "succeeded"
    assert (seen["result"]["labels"], seen["result"]["status"]) == (["grass", "loam"], "optimal")
    assert seen["result"]["weights"] == pytest.approx([0.75, 0.25])


def test_upload_a_file_with_reading_options(seen, api):
    assert (seen["fromFile"]["status"], seen["fromFile"]["reading"]["columns_left_out"]) == ("ready", ["junk", "more"])
    assert api.client.get("/v1/datasets/ts-file/points").json()["points"] == [[1.5, 0], [0, 2]]


def test_batch_and_result(seen):
    assert seen["batch"]["status"] == "succeeded"
    assert [row["status"] for row in csv.DictReader(io.StringIO(seen["csv"]))] == ["optimal", "optimal"]
    assert np.load(io.BytesIO(bytes(seen["npz"])))["indices"].tolist() == [[0, 1], [2, 1]]


def test_errors_are_typed(seen):
    invalid = [422, "invalid_option"]
    assert seen["errors"] == [[422, "dimension_mismatch"], invalid, invalid, [401, "unauthorized"]]


def test_the_manuals_example(node):
    printed = node("manual.mjs")
    assert printed.splitlines()[0] == "[ 'grass', 'loam' ] optimal"
    assert printed.count("optimal") == 3
