import io
import json
import zipfile

import numpy as np
import pytest

from nearspan import Index
from tests.servers import PATIENCE, Cluster, needs_redis
from tests.service.api.calls import HOPELESS, job, ok, refused, result, submit, upload

rng = np.random.default_rng(5)
POINTS, LABELS, BANDS = rng.random((30, 12)), [f"p{row}" for row in range(30)], list("abcdefghijkl")
PIXELS = rng.dirichlet(np.ones(3), 200) @ POINTS[[4, 9, 17]] + rng.normal(0, 0.003, (200, 12))


def select(client, name, vectors, **options):
    rows = np.where(np.isnan(vectors), None, vectors).tolist()
    return client.post(f"/v1/datasets/{name}/select", json={"vectors": rows, **options})


@pytest.mark.parametrize(
    "options",
    [{"k": 2}, {"k": 8, "criterion": "bic"}, {"k": 3, "exclude": ["p4"], "include": [0], "intercept": True}],
    ids=str,
)
def test_it_answers_as_the_library_does(client, name, options):
    version = upload(client, name, POINTS, labels=LABELS, dimensions=BANDS)["version"]
    pixels = np.vstack([PIXELS, np.full(12, np.nan)])[:, ::-1]
    reply = ok(select(client, name, pixels, dimensions=BANDS[::-1], **options))
    expected = Index(POINTS, LABELS, dimensions=BANDS).select(pixels, dimensions=BANDS[::-1], **options)
    assert (reply["indices"], tuple(reply["labels"])) == (expected.indices.tolist(), expected.labels)
    assert (reply["status"], tuple(reply["notes"]), reply["dataset_version"]) == ("optimal", expected.notes, version)
    for field in ("distance", "lower_bound", "score"):
        assert reply.get(field) == pytest.approx(getattr(expected, field))


def test_an_exact_fit_scores_null_and_what_does_not_apply_is_absent(client, name):
    upload(client, name, POINTS)
    assert ok(select(client, name, POINTS[:2], k=4, criterion="aic"))["score"] is None
    assert not {"score", "labels"} & set(ok(select(client, name, POINTS[:2], k=4)))


def test_bad_requests_are_refused_by_name(client, name):
    refused(select(client, name, PIXELS, k=2), 404, "dataset_not_found")
    upload(client, name, POINTS)
    refused(select(client, name, PIXELS, k=2, top=2), 422, "invalid_option", "cannot honour top")
    refused(select(client, name, PIXELS, k=2, criterium="aic"), 422, "invalid_option", "criterion")
    refused(select(client, name, PIXELS[:, :5], k=2), 422, "dimension_mismatch")
    refused(select(client, name, PIXELS * np.nan, k=2), 422, "invalid_input", "no values")
    refused(select(client, name, PIXELS, k=2, index="graph"), 404, "index_not_found")


def test_the_servers_cap_ends_a_search_without_a_limit(tmp_path):
    with Cluster(tmp_path, max_request_seconds=1) as cluster:
        client = cluster.api().client
        upload(client, "hopeless", rng.normal(size=(3000, 20)))
        reply = ok(select(client, "hopeless", rng.normal(size=(30, 20)), **HOPELESS))
    assert (reply["status"], len(reply["indices"])) == ("unproven", 8)
    assert 0 < reply["lower_bound"] < reply["distance"]


def test_a_batch_selects_once_for_all_its_shards(client, name):
    """No shard alone holds all three spectra."""
    points = rng.random((300, 200))
    upload(client, name, points)
    fractions = np.repeat([[1, 0.5, 0], [0, 1, 0.5], [0.5, 0, 1]], 8000, axis=0) * rng.random((24_000, 3))
    cube = (fractions @ points[[4, 9, 17]] + rng.normal(0, 0.01, (24_000, 200))).astype(np.float32)
    cube[0] = np.nan
    started = ok(submit(client, name, cube.reshape(240, 100, 200), "cone", k=2, select=6, include=[9]), 202)
    ended = job(client, started["id"], PATIENCE)
    assert (ended["status"], ended["select"], ended["selection"]["indices"]) == ("succeeded", 6, [4, 9, 17])
    assert ended["selection"]["notes"] == ["The selection left out 1 empty vector."]
    expected = Index(points).query(cube, 2, "cone", only=[4, 9, 17], include=[9])
    np.testing.assert_array_equal(result(client, ended["id"])["indices"], expected.indices)
    maps = zipfile.ZipFile(io.BytesIO(client.get(f"/v1/jobs/{ended['id']}/result?format=envi").content))
    bands = np.frombuffer(maps.read("maps.img"), "<f4").reshape(4, 24_000)
    np.testing.assert_allclose(bands[:3].T, expected.dense()[:, [4, 9, 17]], atol=1e-6)


def test_a_batch_that_cannot_select_says_why(client, name):
    upload(client, name, POINTS)
    refused(submit(client, name, PIXELS, k=2, select=0), 422, "invalid_option", "select")
    refused(submit(client, name, PIXELS, k=2, select=1, include=[0, 1]), 422, "invalid_option", "select is 1")
    ended = job(client, ok(submit(client, name, 0 * PIXELS, "cone", k=2, select=3), 202)["id"], PATIENCE)
    assert (ended["status"], ended["error"]["code"]) == ("failed", "invalid_input")
    assert "leave out select" in ended["error"]["message"]


@needs_redis
def test_a_second_attempt_keeps_the_first_ones_selection(tmp_path):
    """A selection that time cut short could come out otherwise, and the shards would then disagree."""
    with Cluster(tmp_path, redis=True, lease_seconds=2) as cluster:
        worker, client = cluster.worker(), cluster.api().client
        upload(client, "kept", POINTS)
        worker.stop()
        id = ok(submit(client, "kept", PIXELS, k=2, select=5), 202)["id"]
        path = cluster.data / "jobs" / id / "job.json"
        record = json.loads(path.read_text())
        earlier = {"indices": [1, 2], "distance": 1.0, "lower_bound": 0.5, "status": "unproven", "notes": []}
        record["work"]["selection"], record["attempts"] = earlier, {"split": 1}
        path.write_text(json.dumps(record))
        worker.start()
        assert job(client, id, PATIENCE)["selection"]["indices"] == [1, 2]
        assert set(result(client, id)["indices"].ravel()) - {-1} == {1, 2}
