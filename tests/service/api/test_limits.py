import io
import socket

import numpy as np
import pytest

from tests.servers import Cluster, until
from tests.service.api.calls import HOPELESS, hopeless_points, metric, npy, ok, query, refused, submit, upload

LIMITS = {
    "max_json_bytes": "1MB",
    "max_upload_bytes": "2MB",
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


def announce(api, line, length):
    """A connection on which a request's head has been sent, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", api.port), timeout=120)
    connection.sendall(f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode())
    return connection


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
    with announce(api, "POST /v1/solve/flat", 9), announce(api, "POST /v1/datasets/small/query/flat", 9):
        until(lambda: metric(api.client, "nearspan_queries_in_flight") == 2)
        reply = query(api.client, "small", np.ones((1, 3)), k=1)
        refused(reply, 429, "too_many_queries", "NEARSPAN_MAX_WAITING_QUERIES")
        assert reply.headers["Retry-After"] == "1"
    until(lambda: query(api.client, "small", np.ones((1, 3)), k=1).status_code == 200)


def test_loaded_indexes_stay_within_their_bytes_and_all_still_answer(api):
    sets = np.random.default_rng(2).random((4, 350, 4))
    for number, points in enumerate(sets):
        upload(api.client, f"cached{number}", points)
    for number in [0, 1, 2, 3, 0, 1, 2, 3]:
        assert ok(query(api.client, f"cached{number}", sets[number, 9:10], k=1))["results"][0]["indices"] == [9]
    assert metric(api.client, "nearspan_index_cache_evictions_total") > 0
    until(lambda: metric(api.client, "nearspan_index_cache_bytes") <= 3e6)
