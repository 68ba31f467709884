import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nearspan import Index
from tests.servers import NEARSPAN, Cluster, environment, needs_redis, until
from tests.service.api.calls import (
    HOPELESS,
    WAIT,
    assert_same,
    hopeless_points,
    job,
    metric,
    npy,
    ok,
    query,
    result,
    submit,
    upload,
)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state[:1] not in ("", "Z")


@pytest.mark.parametrize("redis", [False, pytest.param(True, marks=needs_redis)])
def test_jasper_pixels_get_the_same_answers_everywhere_and_after_kill_9(tmp_path, test_data, redis):
    jasper = np.load(test_data / "jasper.npz")
    points, pixels = jasper["points"], jasper["queries"][~jasper["query_in_library"]][::100]
    expected = Index(points).query(pixels, 3, "simplex", time_limit=None)
    np.save(tmp_path / "points.npy", points)
    np.save(tmp_path / "pixels.npy", pixels)
    fit = ["fit", "points.npy", "pixels.npy", "-k", "3", "--family", "simplex", "--time-limit", "100", "-o", "fits.npz"]
    subprocess.run([*NEARSPAN, *fit], cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_array_equal(np.load(tmp_path / "fits.npz")["indices"], expected.indices)

    with Cluster(tmp_path, redis, max_request_seconds=600) as cluster:
        workers = [cluster.worker()] if redis else []
        api = cluster.api()
        ok(api.client.put("/v1/datasets/jasper/file", files={"file": ("points.npy", npy(points))}, params=WAIT))
        assert_same(ok(query(api.client, "jasper", pixels, k=3, time_limit=None))["results"], expected)
        children = [pid for process in (api, *workers) for pid in process.children()]
        assert children
        for process in cluster.processes:
            process.kill()
        until(lambda: not any(map(is_running, children)), "the children to exit with their parents")
        api.start()  # alone: a built index needs neither Redis nor a worker
        assert_same(ok(query(api.ready().client, "jasper", pixels, k=3, time_limit=None))["results"], expected)


def test_sigterm_lets_a_query_end_and_leaves_a_batch_for_the_next_start(tmp_path):
    with Cluster(tmp_path) as cluster, ThreadPoolExecutor() as pool:
        api = cluster.api()
        upload(api.client, "hopeless", hopeless_points())
        id = ok(submit(api.client, "hopeless", np.ones((1, 20)), "subspace", **HOPELESS), 202)["id"]
        until(lambda: list((cluster.data / "jobs" / id / "running").glob("*.npz")))
        waiting = pool.submit(job, api.client, id, 3600)
        asking = pool.submit(query, api.client, "hopeless", np.ones((1, 20)), "subspace", k=8, time_limit=2)
        until(lambda: asking.done() or metric(api.client, "nearspan_queries_in_flight"))
        children = api.children()
        assert api.stop() == 0
        assert ok(asking.result())["results"][0]["status"] == "unproven"
        assert waiting.result()["status"] == "running"
        until(lambda: not any(map(is_running, children)))
        assert not any(json.loads((cluster.data / "jobs" / id / "job.json").read_text())["attempts"].values())
        assert '"level":"error"' not in api.output


def test_metrics_and_logs_say_what_happened(embedded, client, name):
    upload(client, name, np.eye(3))
    counted = ('nearspan_answers_total{status="optimal"}', "nearspan_index_cache_hits_total")
    ok(query(client, name, np.eye(3), k=1))
    before = [metric(client, each) for each in counted]
    ok(query(client, name, np.eye(3), k=1))
    assert [metric(client, each) for each in counted] == [before[0] + 3, before[1] + 1]
    assert metric(client, 'nearspan_http_request_seconds_count{operation="query",status="200"}') >= 2
    assert metric(client, 'nearspan_queue_depth{kind="batch"}') == 0
    assert metric(client, "nearspan_workers") == 1
    lines = [json.loads(line) for line in embedded.main.output.splitlines() if f"{name}/query" in line]
    assert [(line["method"], line["status"], line["level"]) for line in lines] == [("POST", 200, "info")] * 2


def test_a_port_in_use_is_said_plainly(embedded, tmp_path):
    command = [*NEARSPAN, "serve", "--port", str(embedded.main.port)]
    ended = subprocess.run(command, env=environment(data_dir=tmp_path), capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert "in use" in ended.stderr


def test_listening_on_every_ipv6_address_takes_ipv4_too(tmp_path):
    with Cluster(tmp_path, host="::", api_key="secret") as cluster:
        api = cluster.api(wait=False)
        api.wait_for(lambda: api.client.get("/healthz").status_code == 200, "a reply over IPv4")


def test_an_embedded_server_killed_amid_a_batch_goes_on_from_its_last_shard(tmp_path):
    points, vectors = hopeless_points(), np.random.default_rng(5).normal(size=(60, 20))
    with Cluster(tmp_path, lease_seconds=2, worker_threads=1) as cluster:
        api = cluster.api()
        upload(api.client, "hopeless", points)
        id = ok(submit(api.client, "hopeless", vectors, "subspace", k=8, time_limit=0.05), 202)["id"]
        first = cluster.data / "jobs" / id / "fits" / "00000000.npz"
        until(first.exists)
        api.kill()
        written = first.stat().st_mtime_ns
        api.start()
        arrays = result(api.ready().client, id)
        fitted = np.einsum("mk,mkd->md", arrays["weights"], points[arrays["indices"]])
        np.testing.assert_allclose(np.linalg.norm(vectors - fitted, axis=1), arrays["distance"], atol=1e-9)
        assert first.stat().st_mtime_ns == written
