import numpy as np
import pytest

from nearspan import Index
from tests.servers import PATIENCE, Cluster, until
from tests.service.api.calls import WAIT, assert_same, job, npy, ok, query, refused, result, submit, upload

rng = np.random.default_rng(3)
POINTS, VECTORS = rng.random((40, 6)), rng.random((4, 6))


@pytest.mark.parametrize(
    ("options", "id"),
    [
        ({"kind": "gram"}, "gram"),
        ({"kind": "graph"}, "graph"),
        ({"kind": "induced", "family": "simplex", "k": 2}, "induced-simplex-2"),
        ({"kind": "induced", "family": "simplex", "k": 2, "segment_epsilon": 0.5}, "induced-simplex-2-0.5"),
    ],
)
def test_an_index_of_each_kind_is_estimated_built_queried_and_deleted(either, name, options, id):
    client, path = either.main.client, f"/v1/datasets/{name}/indexes"
    upload(client, name, POINTS)
    estimate = ok(client.post(path, json=options, params={"dry_run": True}))
    assert (estimate["kind"], estimate["fits"]) == (options["kind"], True)
    assert estimate["bytes"] > POINTS.nbytes
    assert [each["id"] for each in ok(client.get(path))["items"]] == ["auto"]

    built = ok(client.post(path, json=options, params=WAIT), 202)
    assert (built["status"], built["index"]) == ("succeeded", id)
    assert ok(client.post(path, json=options), 202) == built
    assert ok(client.get(f"{path}/{id}")) == ok(client.get(path))["items"][1]
    reply = ok(query(client, name, VECTORS, k=2, index=id, time_limit=None))
    assert reply["index"] == id
    assert_same(reply["results"], Index(POINTS, **options).query(VECTORS, 2, "simplex", time_limit=None))

    ok(client.delete(f"{path}/{id}"), 204)
    refused(query(client, name, VECTORS, k=2, index=id), 404, "index_not_found")
    assert not list((either.data / "datasets" / name).glob(f"*.{id}.index"))
    ok(query(client, name, VECTORS, k=2))


def test_builds_that_cannot_be_are_refused(client, name):
    path = f"/v1/datasets/{name}/indexes"
    upload(client, name, rng.random((400, 6)))
    huge = {"kind": "induced", "family": "flat", "k": 6}
    refused(client.post(path, json=huge), 422, "limit_exceeded", "NEARSPAN_MAX_INDEX_BYTES", "would serve")
    estimate = ok(client.post(path, json=huge, params={"dry_run": True}))
    assert (estimate["fits"], estimate["bytes"] > estimate["limit"]) == (False, True)
    refused(client.post(path, json={"kind": "induced"}), 422, "invalid_option", "family")
    refused(client.delete(f"{path}/auto"), 409, "conflict", "auto")
    assert len(ok(client.get(path))["items"]) == 1


def test_a_replacement_brings_the_other_indexes_with_it(client, name):
    upload(client, name, POINTS)
    ok(client.post(f"/v1/datasets/{name}/indexes", json={"kind": "graph"}, params=WAIT), 202)
    version = upload(client, name, POINTS[::-1], replace=True)["version"]
    reply = ok(query(client, name, POINTS[:1], k=1, index="graph"))
    assert (reply["dataset_version"], reply["results"][0]["indices"]) == (version, [39])


def test_an_index_that_blocks_a_replacement_is_named_with_the_cure(client, name):
    upload(client, name, POINTS[:7])
    ok(
        client.post(f"/v1/datasets/{name}/indexes", json={"kind": "induced", "family": "flat", "k": 6}, params=WAIT),
        202,
    )
    larger = {"json": {"points": rng.random((400, 6)).tolist()}, "params": {"replace": True}}
    refused(
        client.put(f"/v1/datasets/{name}", **larger), 422, "limit_exceeded", "'induced-flat-6'", "Delete that index"
    )
    ok(client.delete(f"/v1/datasets/{name}/indexes/induced-flat-6"), 204)
    ok(client.put(f"/v1/datasets/{name}", **larger))


def test_a_failed_index_stays_listed_until_it_is_built_again_or_the_points_are_replaced(embedded, client, name):
    path = f"/v1/datasets/{name}/indexes"
    upload(client, name, POINTS)
    next((embedded.data / "datasets" / name).glob("*.points")).write_bytes(b"damaged")
    for kind in ("gram", "graph"):
        assert ok(client.post(path, json={"kind": kind}, params=WAIT), 202)["status"] == "failed"
    assert ok(client.get(f"{path}/graph"))["error"]["code"] == "damaged_file"
    refused(query(client, name, VECTORS, k=2, index="graph"), 409, "index_not_ready", "damaged")
    upload(client, name, POINTS)
    assert ok(client.post(path, json={"kind": "gram"}, params=WAIT), 202)["status"] == "succeeded"
    upload(client, name, POINTS[::-1], replace=True)
    assert [(each["id"], each["status"]) for each in ok(client.get(path))["items"]] == [
        ("auto", "ready"),
        ("gram", "ready"),
    ]


def test_a_running_build_reports_progress_and_is_cancelled_while_the_old_version_answers(client, name):
    old = upload(client, name, POINTS)["version"]
    large = {"file": ("p.npy", npy(rng.normal(size=(400_000, 16)).astype(np.float32)))}
    build = ok(client.put(f"/v1/datasets/{name}/file", files=large, params={"replace": True}))["job"]["id"]
    until(lambda: 0 < job(client, build)["progress"] < 1)
    assert ok(query(client, name, VECTORS, k=2))["dataset_version"] == old
    assert ok(client.get(f"/v1/datasets/{name}"))["replacement"]["job"] == build

    assert ok(client.post(f"/v1/jobs/{build}/cancel"))["status"] == "cancelled"
    dataset = ok(client.get(f"/v1/datasets/{name}"))
    assert (dataset["version"], dataset["replacement"]) == (old, None)
    upload(client, f"{name}-next", POINTS)  # the worker is free again
    assert job(client, build)["status"] == "cancelled"


def test_damaged_and_missing_index_files_are_rebuilt_and_never_answer(tmp_path):
    expected = Index(POINTS).query(VECTORS, 2, "simplex")
    with Cluster(tmp_path) as cluster:
        api = cluster.api()
        jobs = {name: upload(api.client, name, POINTS)["job"]["id"] for name in ("flipped", "cut", "gone", "batch")}
        api.kill()
        files = {name: next((cluster.data / "datasets" / name).glob("*.index")) for name in jobs}
        content = files["flipped"].read_bytes()
        flipped = bytearray(content)
        flipped[content.index(POINTS[5].tobytes()) + 6] ^= 1
        files["flipped"].write_bytes(flipped)
        files["cut"].write_bytes(content[: len(content) // 2])
        files["gone"].unlink()
        api.start()
        api.ready()
        files["batch"].write_bytes(flipped)  # the API has loaded it, and the worker has not
        batch = ok(submit(api.client, "batch", VECTORS, k=2), 202)
        np.testing.assert_array_equal(result(api.client, batch["id"])["indices"], expected.indices)
        for name, first in jobs.items():
            assert_same(ok(query(api.client, name, VECTORS, k=2))["results"], expected)
            again = ok(api.client.get(f"/v1/datasets/{name}/indexes/auto"))["job"]
            assert again != first
            assert job(api.client, again, PATIENCE)["status"] == "succeeded"
            np.testing.assert_array_equal(Index.load(files[name]).points, POINTS)
