"""The generated Python SDK against a live server."""

import asyncio
import csv
import io
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

from tests.servers import PATIENCE, environment

POINTS = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
LABELS = ["grass", "loam", "lake"]


@pytest.fixture(scope="module")
def sdk(generate):
    """Each operation by its name, with the models and the client."""
    folder = generate("python")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        paths = folder.glob("nearspan_client/api/*/[a-z]*.py")
        parts = {path.stem: import_module(f"nearspan_client.api.{path.parent.name}.{path.stem}") for path in paths}
        parts |= {name: import_module(f"nearspan_client.{name}") for name in ("models", "types", "client")}
        return SimpleNamespace(folder=folder, **parts)


@pytest.fixture(scope="module")
def client(sdk, api):
    with sdk.client.AuthenticatedClient(api.url, token="secret", raise_on_unexpected_status=True) as client:
        yield client


@pytest.fixture(scope="module")
def dataset(sdk, client):
    uploaded = sdk.put_dataset.sync("py", client=client, body=sdk.models.PointsRequest(points=POINTS, labels=LABELS))
    assert sdk.get_job.sync(uploaded.job.id, client=client, wait=PATIENCE).status == "succeeded"
    return uploaded.name


def file(sdk, text):
    return sdk.types.File(io.BytesIO(text.encode()), "table.csv")


def test_upload_wait_and_query(sdk, client, dataset):
    body = sdk.models.QueryRequest(vectors=[[0.75, 0.25, None]], k=2, top=2, time_limit=None, reconstruct=True)
    [result] = sdk.query.sync(dataset, "simplex", client=client, body=body).results
    assert (result.labels, result.status) == (["grass", "loam"], "optimal")
    assert result.weights == pytest.approx([0.75, 0.25])
    assert result.alternatives[0].distance > result.distance


def test_upload_a_file_with_reading_options(sdk, client):
    table = file(sdk, "band;oak;junk;ash\nred;1,5;7;0\ngreen;0;7;2\n")
    body = sdk.models.Upload(file=table, layout="columns", has_header=True, ignore_columns=["junk"])
    uploaded = sdk.put_dataset_file.sync("py-file", client=client, body=body, wait=PATIENCE)
    assert (uploaded.status, uploaded.reading.columns_left_out) == ("ready", ["junk"])
    page = sdk.get_points.sync("py-file", client=client)
    assert (page.labels, page.points) == (["oak", "ash"], [[1.5, 0], [0, 2]])
    assert np.load(sdk.download_points.sync("py-file", client=client).payload)["points"].tolist() == page.points


def test_batch_and_result(sdk, client, dataset):
    vectors = file(sdk, "name,a,b,c\nfirst,0.75,0.25,0\nsecond,0,0.4,0.6\n")
    body = sdk.models.BatchUpload(file=vectors, family="simplex", options='{"k": 2}')
    job = sdk.create_batch.sync(dataset, client=client, body=body)
    job = sdk.get_job.sync(job.id, client=client, wait=PATIENCE)
    assert (job.status, job.reading.n, job.options.k) == ("succeeded", 2, 2)
    text = sdk.get_job_result.sync(job.id, client=client).payload.read().decode("utf-8-sig")
    assert [row["status"] for row in csv.DictReader(io.StringIO(text))] == ["optimal", "optimal"]
    arrays = np.load(sdk.get_job_result.sync(job.id, client=client, format_="npz").payload)
    assert arrays["indices"].tolist() == [[0, 1], [2, 1]]
    assert sdk.delete_job.sync_detailed(job.id, client=client).status_code == 204


def test_errors_are_typed(sdk, client, dataset, api):
    reply = sdk.query.sync_detailed(dataset, "cone", client=client, body=sdk.models.QueryRequest(vectors=[[1]], k=1))
    assert isinstance(reply.parsed, sdk.models.Problem)
    assert (reply.status_code, reply.parsed.code) == (422, "dimension_mismatch")

    async def without_a_key():
        async with sdk.client.Client(api.url) as stranger:
            return await sdk.list_datasets.asyncio(client=stranger)

    assert asyncio.run(without_a_key()).code == "unauthorized"


def test_only_the_options_that_were_given_are_sent(sdk):
    assert sdk.models.QueryRequest(k=2, members=[0]).to_dict() == {"k": 2, "members": [0]}


def test_the_manuals_example(sdk, api, example):
    env = environment(api_key="secret") | {"PYTHONPATH": str(sdk.folder)}
    printed = subprocess.check_output([sys.executable, "-c", example("python", api.url)], env=env, text=True)
    assert printed.splitlines()[0] == "['grass', 'loam'] optimal"
    assert printed.count("optimal") == 3
