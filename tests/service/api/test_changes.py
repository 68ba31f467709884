from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nearspan import Index
from tests.faults import kills
from tests.servers import PATIENCE, Cluster, needs_redis
from tests.service.api.calls import WAIT, assert_same, job, npy, ok, query, refused, upload

POINTS = np.random.default_rng(0).random((6, 3))
NAMES = {"labels": list("abcdee"), "groups": list("xxyyzz"), "dimensions": list("rst")}
ADD = {"points": [[3, 1, 2]], "labels": ["f"], "groups": ["w"], "dimensions": list("trs")}


def change(client, name, version=None, wait=PATIENCE, **body):
    headers = {} if version is None else {"If-Match": version}
    return client.patch(f"/v1/datasets/{name}", json=body, headers=headers, params={"wait": wait})


def points_of(client, name):
    return ok(client.get(f"/v1/datasets/{name}/points"))


def test_a_change_makes_the_version_that_an_upload_would_with_all_its_indexes(either, name):
    client = either.main.client
    upload(client, name, POINTS, **NAMES)
    ok(client.post(f"/v1/datasets/{name}/indexes", json={"kind": "graph"}, params=WAIT), 202)
    changed = ok(change(client, name, add=ADD, remove=["e", 0]))
    points = np.vstack([POINTS[1:4], [1, 2, 3]])
    names = {"labels": list("bcdf"), "groups": list("xyyw"), "dimensions": list("rst")}
    assert (changed["n"], changed["job"]["status"], changed["replacement"]) == (4, "succeeded", None)
    assert changed["version"] == upload(client, f"{name}-twin", points, **names)["version"]
    for index in ("auto", "graph"):
        reply = ok(query(client, name, np.eye(3), k=2, index=index))
        assert reply["dataset_version"] == changed["version"]
        assert_same(reply["results"], Index(points).query(np.eye(3), 2, "simplex"))
    assert ok(change(client, name))["version"] == changed["version"]


@pytest.mark.parametrize("form", ["{}", '"{}"', '"other", W/"{}"'])
def test_a_retry_with_if_match_adds_nothing(client, name, form):
    version = upload(client, name, POINTS, **NAMES)["version"]
    first = ok(change(client, name, form.format(version), wait=0, add=ADD))
    refused(change(client, name, form.format(version), add=ADD), 412, "version_mismatch", first["version"])
    ok(change(client, name, first["version"], remove=["a"]))
    assert points_of(client, name)["labels"] == list("bcdeef")


@needs_redis
def test_changes_sent_at_once_to_two_replicas_are_all_made(on_redis, name):
    clients = [on_redis.main.client, on_redis.replica.client]
    upload(clients[0], name, [[-1.0]])
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda value: change(clients[value % 2], name, wait=0, add={"points": [[value]]}), range(8))
        assert {job(clients[0], ok(reply)["job"]["id"], PATIENCE)["status"] for reply in replies} == {"succeeded"}
    assert sorted(points_of(clients[1], name)["points"]) == [[value] for value in range(-1, 8)]


def test_a_bad_change_is_refused_and_changes_nothing(client, name):
    refused(change(client, name, remove=[0]), 404, "dataset_not_found")
    version = upload(client, name, POINTS, **NAMES)["version"]
    refused(change(client, name, remove=[0, "g"]), 422, "invalid_option", "'g'")
    refused(change(client, name, remove=list(range(6))), 422, "invalid_input", "every point")
    refused(change(client, name, add={"points": [[1, 2, 3]]}), 422, "invalid_input", "labels")
    refused(change(client, name, add=ADD | {"points": [[1, 2, None]]}), 422, "invalid_input", "missing")
    refused(change(client, name, add={"points": [[1, 2]]}), 422, "dimension_mismatch")
    refused(change(client, name, add=[[1, 2, 3]]), 422, "invalid_input", "add")
    refused(change(client, name, delete=[0]), 422, "invalid_option", "delete")
    dataset = ok(client.get(f"/v1/datasets/{name}"))
    assert (dataset["version"], dataset["replacement"]) == (version, None)


def test_a_large_graph_follows_a_change_and_is_built_anew_if_its_file_is_damaged(embedded, client, name):
    points = np.random.default_rng(1).normal(size=(13_000, 6)).astype(np.float32)
    ok(client.put(f"/v1/datasets/{name}/file", files={"file": ("p.npy", npy(points))}, params=WAIT))
    for changes in (3, 0):
        changed = ok(change(client, name, add={"points": [[0.1 + changes] * 6]}, remove=[5, 6]))
        path = embedded.data / "datasets" / name / f"{changed['version']}.auto.index"
        assert Index.load(path)._structure.changes == changes
        [answer] = ok(query(client, name, [[0.1 + changes] * 6], k=1))["results"]
        assert (answer["indices"], answer["distance"]) == ([changed["n"] - 1], 0)
        path.write_bytes(b"damaged")
    ok(client.delete(f"/v1/datasets/{name}"), 204)


def test_a_change_to_a_large_graph_is_whole_or_absent_after_kill_9(tmp_path):
    kills(tmp_path, n=13_000, d=6, count=3, seed=0)


@needs_redis
def test_the_old_version_answers_until_the_new_is_ready_and_stays_if_it_is_cancelled(tmp_path):
    with Cluster(tmp_path, redis=True, max_points=7) as cluster:
        worker, client = cluster.worker(), cluster.api(index_wait_seconds=0.1).client
        version = upload(client, "set", POINTS, **NAMES)["version"]
        worker.stop()
        pending = ok(change(client, "set", wait=0, add=ADD))
        assert ok(query(client, "set", np.eye(3), k=1))["dataset_version"] == version
        refused(change(client, "set", wait=0, remove=[0]), 409, "conflict", pending["job"]["id"])
        ok(client.post(f"/v1/jobs/{pending['job']['id']}/cancel"))
        assert points_of(client, "set")["dataset_version"] == version
        two = {"points": [[1, 2, 3]] * 2, "labels": ["f", "g"], "groups": ["w", "w"]}
        refused(change(client, "set", add=two), 422, "limit_exceeded", "NEARSPAN_MAX_POINTS")
