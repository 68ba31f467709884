import re
import subprocess

import httpx
import pytest

from nearspan.service.api.app import openapi
from tests.servers import NEARSPAN, Cluster, environment
from tests.service.api.calls import ok, refused, upload

OPERATIONS = [
    (method.upper(), re.sub(r"\{\w+\}", "x", path), operation["operationId"])
    for path, operations in openapi()["paths"].items()
    for method, operation in operations.items()
    if path not in ("/healthz", "/readyz")
]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("locked"), api_key="secret", read_only_key="reader") as cluster:
        yield cluster.api()


def test_without_the_key_everything_is_a_401_before_anything_else(locked):
    with httpx.Client(base_url=locked.url, trust_env=False) as stranger:
        for method, path, _ in [*OPERATIONS, ("GET", "/v1/nothing", ""), ("GET", "/%761/datasets", "")]:
            for header in (None, "Bearer wrong", "Bearer secre", "Basic secret", "secret", "Bearer"):
                reply = stranger.request(method, path, headers={"Authorization": header} if header else {}, content="{")
                refused(reply, 401, "unauthorized")
                assert reply.headers["WWW-Authenticate"] == "Bearer"
        for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
            assert stranger.get(path).status_code == 200
    assert "secret" not in locked.output


def test_the_read_only_key_reads_and_queries_and_does_no_more(locked):
    upload(locked.client, "kept", [[1, 2]])
    reader = {"Authorization": "Bearer reader"}
    for method, path, operation in OPERATIONS:
        allowed = method == "GET" or operation in ("query", "select", "solve", "preview_file", "excerpt_file")
        assert (locked.client.request(method, path, headers=reader).status_code != 403) == allowed, operation
    ok(locked.client.post("/v1/datasets/kept/query/flat", json={"vectors": [[0, 0]], "k": 1}, headers=reader))
    build = {"json": {"kind": "graph"}, "headers": reader}
    assert ok(locked.client.post("/v1/datasets/kept/indexes?dry_run=true", **build))["fits"]
    refused(locked.client.post("/v1/datasets/kept/indexes?dry_run=true&dry_run=false", **build), 403, "forbidden")


def test_with_a_key_any_host_name_will_do(locked):
    ok(locked.client.get("/v1/datasets", headers={"Host": "spectra.example"}))


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Host": "localhost.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_without_a_key_another_sites_page_can_neither_read_nor_change(client, name, headers):
    for method in ("PUT", "GET", "OPTIONS"):
        reply = client.request(method, f"/v1/datasets/{name}", json={"points": [[1]]}, headers=headers)
        refused(reply, 403, "forbidden")
        assert "access-control-allow-origin" not in reply.headers
    refused(client.get(f"/v1/datasets/{name}"), 404, "dataset_not_found")


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_the_servers_own_pages_are_let_in(client, host):
    ok(client.get("/v1/datasets", headers={"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}))


def test_it_will_not_listen_beyond_loopback_without_a_key(tmp_path):
    env = environment(data_dir=tmp_path / "data", api_key="")
    ended = subprocess.run(
        [*NEARSPAN, "serve", "--host", "0.0.0.0"], env=env, capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 1
    assert "NEARSPAN_API_KEY" in ended.stderr
    assert not (tmp_path / "data").exists()
