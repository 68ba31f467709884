"""Small requests that could cost much. Each runs under caps on memory and time, while another client queries."""

import io
import json
import re
import resource
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.formats.test_bounds import WRITERS
from tests.servers import Cluster
from tests.service.api.calls import announce, job, ok, query, refused, result, submit, upload

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need /proc and prlimit")

SECONDS = 5  # NEARSPAN_MAX_REQUEST_SECONDS. The other settings are the defaults.
MOST_BYTES = 400e6
MOST_DELAY = 2  # seconds for the other client's query, which leaves room for a busy machine
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("costly"), max_request_seconds=SECONDS) as cluster:
        api = cluster.api()
        upload(api.client, "small", np.eye(3))
        upload(api.client, "wide", RANDOM.random((500, 100)), labels=["same"] * 499 + ["x" * 100_000])
        upload(api.client, "long", np.eye(3), labels=["x" * 100_000, "b", "c"])
        result(api.client, ok(submit(api.client, "small", np.eye(3), k=1), 202)["id"])  # so the children have started
        yield api


def memory(pid, field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@contextmanager
def capped(api, seconds=SECONDS + 3):
    """The peaks of the API and its children, together, rise by less than `MOST_BYTES`. They cannot take twice that."""
    pids, done = [api.popen.pid, *api.children()], threading.Event()
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
        cap = int(memory(pid, "VmData") + 2 * MOST_BYTES)
        resource.prlimit(pid, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    before = sum(memory(pid, "VmRSS") for pid in pids)

    def other_client():
        delays = []
        with httpx.Client(base_url=api.url, trust_env=False, timeout=60) as client:
            while not delays or not done.wait(0.02):
                reply = query(client, "small", np.ones((1, 3)), k=1)
                ok(reply)
                delays.append(reply.elapsed.total_seconds())
        return max(delays)

    with ThreadPoolExecutor() as pool:
        delay, start = pool.submit(other_client), time.monotonic()
        try:
            yield
        finally:
            done.set()
        took, rise = time.monotonic() - start, sum(memory(pid, "VmHWM") for pid in pids) - before
    print(f"{took:.2f} s, {rise / 1e6:.0f} MB, and {delay.result() * 1e3:.0f} ms for the other client")
    assert took < seconds
    assert rise < MOST_BYTES
    assert delay.result() < MOST_DELAY


@pytest.mark.parametrize("name", WRITERS)
def test_a_small_file_that_would_unpack_to_gigabytes_is_refused(api, name, tmp_path):
    WRITERS[name](tmp_path / name)
    files = {"file": (name, (tmp_path / name).read_bytes())}
    for send in (partial(api.client.post, "/v1/preview"), partial(api.client.put, "/v1/datasets/x/file")):
        with capped(api):
            reply = send(files=files)
        refused(reply, 422, "limit_exceeded")


def test_a_repeated_label_may_be_excluded_many_times(api):
    upload(api.client, "alike", RANDOM.random((3000, 3)), labels=["same"] * 2999 + ["other"])
    with capped(api):
        reply = query(api.client, "alike", np.ones((1, 3)), k=1, exclude=["same"] * 50_000)
    assert ok(reply)["results"][0]["labels"] == ["other"]


@pytest.mark.parametrize("option", ["include", "exclude", "members"])
def test_a_mistyped_long_label_is_refused_in_few_words(api, option):
    labels = ["".join(map(chr, RANDOM.integers(0x4E00, 0x4E00 + 150, 20_000))) for _ in range(30)]
    upload(api.client, option, RANDOM.random((30, 3)), labels=labels)
    body = {"k": 1, option: [labels[3][1:]]} | ({} if option == "members" else {"vectors": [[1, 1, 1]]})
    with capped(api):
        reply = api.client.post(f"/v1/datasets/{option}/query/flat", json=body)
    refused(reply, 422, "invalid_option", "no point is labelled")
    assert len(reply.text) < 1000


def test_bodies_that_stall_or_trickle_hold_up_nobody_and_are_cut_off(api):
    form = "Content-Type: multipart/form-data; boundary=x"
    with capped(api), ExitStack() as stack:
        queries = [stack.enter_context(announce(api, "POST /v1/solve/flat", 128 << 20)) for _ in range(300)]
        points = stack.enter_context(announce(api, "PUT /v1/datasets/x", 1000))
        file = stack.enter_context(announce(api, "PUT /v1/datasets/x/file", 1 << 30, form))
        batch = stack.enter_context(announce(api, "POST /v1/datasets/small/batches", 1 << 30, form))
        file.sendall(b'--x\r\nContent-Disposition: form-data; name="file"; filename="p.csv"\r\n\r\n' + b"1" * 10**7)
        for _ in range(SECONDS):
            time.sleep(1)
            queries[0].sendall(b" " * 10_000)
            file.sendall(b"1")
        for connection in (*queries, points, file, batch):
            with connection.makefile("rb") as reply:
                text = reply.read()  # to its end, so the server has closed it
            assert text.startswith(b"HTTP/1.1 408")
            assert b"NEARSPAN_MAX_REQUEST_SECONDS" in text


def test_a_query_too_large_even_for_forward_selection_is_sent_to_batches(api):
    upload(api.client, "large", RANDOM.normal(size=(3000, 150)))
    body = {"members": (np.arange(100_000) % 3000).tolist(), "k": 32, "min_gain": 0.01}
    with capped(api, seconds=SECONDS):
        reply = api.client.post("/v1/datasets/large/query/subspace", json=body)
    refused(reply, 422, "limit_exceeded", "would take about", "NEARSPAN_MAX_REQUEST_SECONDS", "batch")


def test_a_query_that_is_answered_in_parts_keeps_its_order_and_its_time(api):
    points = RANDOM.normal(size=(40, 8))
    upload(api.client, "few", points)
    body = {"vectors": points[np.arange(4000) % 37].tolist(), "k": 32, "min_gain": 0.01}
    with capped(api):
        reply = api.client.post("/v1/datasets/few/query/subspace", json=body)
    assert [each["indices"] for each in ok(reply)["results"]] == [[row % 37] for row in range(4000)]


def test_a_long_label_cannot_swell_a_reply(api):
    with capped(api):
        many = query(api.client, "long", [[1, 0, 0]] * 4000, k=1)
        unused = query(api.client, "long", [[0, 1, 0]] * 4000, k=1)
        repeated = api.client.get("/v1/datasets/long/points", params={"indices": [0] * 4000})
        fitting = query(api.client, "long", [[1, 0, 0]] * 1000, k=1)
    refused(many, 422, "limit_exceeded", "names", "NEARSPAN_MAX_JSON_BYTES")
    refused(repeated, 422, "limit_exceeded", "names", "NEARSPAN_MAX_JSON_BYTES")
    assert len(ok(unused)["results"]) == 4000
    assert [len(each["labels"][0]) for each in ok(fitting)["results"]] == [100_000] * 1000


@pytest.mark.parametrize("length", [2000, 100_000])
def test_a_long_label_cannot_swell_an_npz(api, length):
    rows = "".join(f"{'x' * length if row == 9 else f'v{row}'},0.5,0.25,{row}.5\n" for row in range(60_000))
    with capped(api, seconds=60):
        id = ok(submit(api.client, "small", f"name,a,b,c\n{rows}".encode(), "cone", file_name="v.csv", k=1), 202)["id"]
        assert job(api.client, id, 60)["status"] == "succeeded"
        npz, csv = (api.client.get(f"/v1/jobs/{id}/result", params={"format": each}) for each in ("npz", "csv"))
    assert "x" * length in csv.text
    if length == 100_000:
        refused(npz, 422, "limit_exceeded", "100,000 characters", "another format")
    else:
        assert len(npz.content) < 20e6
        assert np.load(io.BytesIO(npz.content))["vector_labels"][8:10].tolist() == ["v8", "x" * length]


def test_a_long_label_cannot_swell_a_download_of_points(api):
    with capped(api):
        reply = api.client.get("/v1/datasets/wide/points", params={"format": "npz"})
    assert len(reply.content) < 5e6
    assert np.load(io.BytesIO(reply.content))["labels"][-2:].tolist() == ["same", "x" * 100_000]


def test_one_nan_in_a_large_body_holds_up_nobody(api):
    vectors = RANDOM.random((12_000, 100))
    vectors[-1, -1] = np.nan
    body = json.dumps({"vectors": vectors.tolist(), "k": 1, "exclude": [499]})
    with capped(api):
        reply = api.client.post("/v1/datasets/wide/query/simplex", content=body)
    assert {each["status"] for each in ok(reply)["results"]} == {"optimal"}


@pytest.mark.parametrize("value", ["[]", "{}", "0.5"])
@pytest.mark.parametrize("field", ["exclude", "points"])
def test_millions_of_wrong_items_are_refused_at_the_first(api, field, value):
    body = f'{{"k": 1, "{field}": [{",".join([value] * 3_000_000)}]}}'
    with capped(api):
        reply = api.client.post("/v1/solve/flat", content=body)
    assert reply.status_code == 422
    assert len(reply.content) < 1000
