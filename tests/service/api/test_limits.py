import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.servers import Cluster, until
from tests.service.api.calls import HOPELESS, announce, hopeless_points, metric, npy, ok, query, refused, submit, upload

LIMITS = {
    "max_json_bytes": "1MB",
    "max_upload_bytes": "2MB",
    "max_options_bytes": "1.5MB",
    "max_unpacked_bytes": "3MB",
    "max_points": 3000,
    "max_dimensions": 500,
    "max_vectors": 40,
    "max_batch_vectors": 50,
    "max_reply_values": 5000,
    "max_request_seconds": 1,
    "max_index_bytes": "60MB",
    "max_running_queries": 1,
    "max_waiting_queries": 1,
    "index_cache_bytes": "3MB",
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("limited"), **LIMITS) as cluster:
        api = cluster.api()
        upload(api.client, "small", np.eye(3))
        yield api


@pytest.mark.parametrize(
    ("line", "length"),
    [("PUT /v1/datasets/x", 10**6 + 1), ("PUT /v1/datasets/file", 10**6 + 1), ("PUT /v1/datasets/x/file", 10**12)],
)
def test_a_large_body_is_refused_before_it_is_sent(api, line, length):
    with announce(api, line, length) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_unstated_length_is_refused_as_it_passes_the_limit(api):
    reply = api.client.put("/v1/datasets/x", content=iter([b" " * 100_000] * 11))
    refused(reply, 413, "payload_too_large", "NEARSPAN_MAX_JSON_BYTES")
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="p.csv"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    reply = api.client.put("/v1/datasets/x/file", content=iter([head, *[b"1" * 100_000] * 21]), headers=headers)
    refused(reply, 413, "payload_too_large", "NEARSPAN_MAX_UPLOAD_BYTES")


def test_each_limit_on_size_is_named(api):
    client, packed = api.client, io.BytesIO()
    np.savez_compressed(packed, points=np.zeros((2000, 400)))
    for reply, words in [
        (client.put("/v1/datasets/x", json={"points": [[1]] * 3001}), "NEARSPAN_MAX_POINTS"),
        (client.put("/v1/datasets/x", json={"points": [[1] * 501]}), "NEARSPAN_MAX_DIMENSIONS"),
        (client.put("/v1/datasets/x/file", files={"file": ("p.npy", npy(np.ones((3001, 2))))}), "3,000"),
        (client.put("/v1/datasets/x/file", files={"file": ("p.npz", packed.getvalue())}), "unpacked"),
        (query(client, "small", np.ones((41, 3)), k=1), "NEARSPAN_MAX_VECTORS"),
        (client.post("/v1/datasets/small/query/flat", json={"members": [0] * 41, "k": 1}), "NEARSPAN_MAX_VECTORS"),
        (query(client, "small", np.ones((40, 3)), k=2, top=50), "NEARSPAN_MAX_REPLY_VALUES"),
        (submit(client, "small", np.ones((51, 3)), k=1), "limit of 50"),
        (client.put("/v1/datasets/x", json={"points": np.arange(6000).reshape(-1, 2).tolist()}), "MAX_INDEX_BYTES"),
    ]:
        refused(reply, 422, "limit_exceeded", words)
    refused(client.get("/v1/datasets/x"), 404, "dataset_not_found")
    ok(query(client, "small", np.ones((40, 3)), k=1))


def test_a_requests_time_is_shared_and_every_vector_is_answered(api):
    upload(api.client, "hopeless", hopeless_points())
    vectors = np.random.default_rng(1).normal(size=(40, 20))
    results = ok(query(api.client, "hopeless", vectors, "subspace", **HOPELESS))["results"]
    assert {each["status"] for each in results} == {"unproven"}
    assert all(each["distance"] < np.linalg.norm(vector) for each, vector in zip(results, vectors, strict=True))


def test_past_the_waiting_limit_a_query_gets_429(api):
    upload(api.client, "hopeless", hopeless_points())

    def third_query():
        with ThreadPoolExecutor() as pool:
            two = [pool.submit(query, api.client, "hopeless", np.ones((1, 20)), "subspace", **HOPELESS) for _ in "12"]
            until(lambda: two[0].done() or metric(api.client, "nearspan_queries_in_flight") == 2)
            reply = query(api.client, "small", np.ones((1, 3)), k=1)
            return reply.status_code != 200 and reply

    reply = until(third_query)
    refused(reply, 429, "too_many_queries", "NEARSPAN_MAX_WAITING_QUERIES")
    assert reply.headers["Retry-After"] == "1"
    ok(query(api.client, "small", np.ones((1, 3)), k=1))


def test_large_bodies_that_stop_short_leave_room_for_small_queries(api):
    large = b'{"vectors": [[1, 1, 1]], "k": 1}' + b" " * 200_000
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(announce(api, "POST /v1/solve/flat", 10**6)).sendall(b" " * (10**6 - 1))
        until(lambda: api.client.post("/v1/datasets/small/query/flat", content=large).status_code == 429, seconds=3)
        ok(query(api.client, "small", np.ones((1, 3)), k=1))
    until(lambda: api.client.post("/v1/datasets/small/query/flat", content=large).status_code == 200, seconds=60)


def test_an_upload_may_take_longer_than_a_query_while_it_keeps_coming(api):
    def slowly():
        yield b'{"points": [[1, 2]]'
        for _ in range(8):
            time.sleep(0.5)
            yield b" " * 10_000
        yield b"}"

    ok(api.client.put("/v1/datasets/slow", content=slowly()))


def test_a_batchs_options_may_be_long_up_to_a_named_limit(api):
    ok(submit(api.client, "small", np.ones((1, 3)), k=1, exclude=[0] * 400_000), 202)
    reply = submit(api.client, "small", np.ones((1, 3)), k=1, exclude=[0] * 600_000)
    refused(reply, 413, "payload_too_large", "NEARSPAN_MAX_OPTIONS_BYTES")


def test_loaded_indexes_stay_within_their_bytes_and_all_still_answer(api):
    sets = np.random.default_rng(2).random((4, 350, 4))
    for number, points in enumerate(sets):
        upload(api.client, f"cached{number}", points)
    for number in [0, 1, 2, 3, 0, 1, 2, 3]:
        assert ok(query(api.client, f"cached{number}", sets[number, 9:10], k=1))["results"][0]["indices"] == [9]
    assert metric(api.client, "nearspan_index_cache_evictions_total") > 0
    until(lambda: metric(api.client, "nearspan_index_cache_bytes") <= 3e6)
