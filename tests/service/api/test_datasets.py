import io
import json

import numpy as np
import pytest

from tests.servers import needs_redis, until
from tests.service.api.calls import WAIT, npy, ok, query, refused, upload

POINTS = np.random.default_rng(1).random((12, 5))
CSV = b"name,kind,450,550,650\ngrass,plant,0.04,0.08,0.45\nloam,soil,0.18,0.24,0.31\nlake,water,0.06,0.04,0.01\n"


def test_a_dataset_is_stored_described_downloaded_and_deleted(either, name):
    client = either.main.client
    names = {"labels": [f"p{i}" for i in range(12)], "groups": list("ab" * 6), "dimensions": [1, 2.5, "x", "y", "z"]}
    made = upload(client, name, POINTS, **names)
    assert (made["n"], made["d"], made["status"], made["job"]["progress"]) == (12, 5, "ready", 1)
    described = ok(client.get(f"/v1/datasets/{name}"))
    assert described == {key: value for key, value in made.items() if key != "job"}
    assert described in ok(client.get("/v1/datasets", params={"limit": 1000}))["items"]
    page = ok(client.get(f"/v1/datasets/{name}/points"))
    assert (page["points"], page["labels"], page["next"]) == (POINTS.tolist(), names["labels"], None)
    assert page["dimensions"] == ["1", "2.5", "x", "y", "z"]

    ok(client.delete(f"/v1/datasets/{name}"), 204)
    for reply in (client.get(f"/v1/datasets/{name}"), client.delete(f"/v1/datasets/{name}")):
        refused(reply, 404, "dataset_not_found", name)
    refused(query(client, name, POINTS, k=1), 404, "dataset_not_found")
    assert not (either.data / "datasets" / name).exists()


def test_other_content_needs_replace_and_the_same_content_changes_nothing(either, name):
    client = either.main.client
    first = upload(client, name, POINTS)
    assert upload(client, name, POINTS) == first
    for body in ({"points": (2 * POINTS).tolist()}, {"points": POINTS.tolist(), "labels": list("abcdefghijkl")}):
        refused(client.put(f"/v1/datasets/{name}", json=body), 409, "dataset_exists", "replace=true")
    assert ok(client.get(f"/v1/datasets/{name}"))["version"] == first["version"]

    second = upload(client, name, 2 * POINTS, replace=True)
    answer = ok(query(client, name, 2 * POINTS[3:4], k=1))
    assert answer["dataset_version"] == second["version"] != first["version"]
    assert (answer["results"][0]["indices"], answer["results"][0]["distance"]) == ([3], 0)
    assert not list((either.data / "datasets" / name).glob(f"{first['version']}*"))


@needs_redis
def test_a_replica_sees_uploads_replacements_and_deletions_at_once(on_redis, name):
    writer, reader = on_redis.main.client, on_redis.replica.client
    for scale in (1, 2, 3):
        version = upload(writer, name, scale * POINTS, replace=True)["version"]
        assert ok(query(reader, name, POINTS[:1], k=1))["dataset_version"] == version
        assert ok(reader.get(f"/v1/datasets/{name}"))["version"] == version
    ok(writer.delete(f"/v1/datasets/{name}"), 204)
    refused(query(reader, name, POINTS[:1], k=1), 404, "dataset_not_found")
    refused(reader.get(f"/v1/datasets/{name}"), 404, "dataset_not_found")


@needs_redis
def test_descriptions_come_from_redis_once_cached(on_redis, name):
    client, redis = on_redis.main.client, on_redis.redis.client
    upload(client, name, POINTS)
    [key] = until(lambda: client.get(f"/v1/datasets/{name}") and redis.keys(f"*dataset:{name}:*"))
    redis.set(key, redis.get(key).replace(b'"n":12', b'"n":13'))
    until(lambda: ok(client.get(f"/v1/datasets/{name}"))["n"] == 13)
    redis.set(key, "damaged")
    assert {"name": name, "n": 12}.items() <= ok(client.get("/v1/datasets", params={"cursor": name[:-1]}))["items"][
        0
    ].items()


def test_lists_are_paged(client, name):
    names = [f"{name}-{letter}" for letter in "ABabc"]
    for each in names:
        upload(client, each, POINTS, wait=0)
    for path, key in (("/v1/datasets", "name"), ("/v1/jobs", "dataset")):
        seen, page = [], {"next": ""}
        while page["next"] is not None:
            page = ok(client.get(path, params={"limit": 2, "cursor": page["next"]}))
            assert len(page["items"]) <= 2
            seen += [item[key] for item in page["items"] if item[key].startswith(name)]
        assert seen == (names if key == "name" else names[::-1])


def test_points_come_by_page_by_index_and_as_a_file_that_uploads_as_the_same(client, name):
    points = POINTS.astype(np.float32)
    made = ok(client.put(f"/v1/datasets/{name}/file", files={"file": ("p.npy", npy(points))}, params=WAIT))
    path = f"/v1/datasets/{name}/points"
    first = ok(client.get(path, params={"limit": 7}))
    rest = ok(client.get(path, params={"limit": 7, "cursor": first["next"]}))
    assert (first["points"] + rest["points"], rest["next"]) == (points.tolist(), None)
    assert ok(client.get(path, params={"indices": [9, 2]}))["points"] == points[[9, 2]].tolist()
    refused(client.get(path, params={"indices": [12]}), 422, "invalid_option", "no point 12")
    assert upload(client, name, points)["version"] == made["version"]

    named = ok(client.put(f"/v1/datasets/{name}2/file", files={"file": ("p.csv", CSV)}, data={"group_column": "kind"}))
    file = client.get(f"/v1/datasets/{name}2/points", params={"format": "npz"}).content
    assert np.load(io.BytesIO(file))["groups"].tolist() == ["plant", "soil", "water"]
    assert ok(client.put(f"/v1/datasets/{name}2/file", files={"file": ("p.npz", file)}))["version"] == named["version"]


def test_a_file_upload_says_how_it_was_read(client, name):
    made = ok(client.put(f"/v1/datasets/{name}/file", files={"file": ("../../p.csv", CSV)}, params=WAIT))
    reading = made["reading"]
    assert (reading["n"], reading["d"], reading["label_column"]) == (3, 3, "name")
    assert "kind" in reading["columns_left_out"]
    assert ok(query(client, name, [[0.18, 0.24, 0.31]], k=2))["results"][0]["labels"] == ["loam"]


def test_an_envi_library_comes_as_three_files(client, name, test_data):
    parts = {"file": "optimized.sli", "envi_header": "optimized.sli.hdr", "groups_file": "optimized.csv"}
    files = {field: (file, (test_data / "files" / file).read_bytes()) for field, file in parts.items()}
    made = ok(client.put(f"/v1/datasets/{name}/file", files=files, data={"group_column": "LEVEL_2"}))
    assert (made["n"], made["d"], made["has_groups"]) == (313, 180, True)


def test_a_preview_reads_a_file_and_keeps_nothing(embedded, client):
    before = ok(client.get("/v1/datasets", params={"limit": 1000}))["items"]
    seen = ok(client.post("/v1/preview", files={"file": ("p.csv", CSV)}, data={"sample": 2}))
    assert (seen["indices"], seen["labels"], seen["reading"]["n"]) == ([0, 2], ["grass", "lake"], 3)
    gappy = {"file": ("v.csv", CSV.replace(b"0.24", b""))}
    assert ok(client.post("/v1/preview", files=gappy, data={"role": "vectors"}))["values"][1] == [0.18, None, 0.31]
    refused(client.post("/v1/preview", files=gappy), 422, "missing_value", "drop_missing")
    assert len(ok(client.get("/v1/datasets", params={"limit": 1000}))["items"]) == len(before)
    until(lambda: not list((embedded.data / "tmp").iterdir()))


@pytest.mark.parametrize(
    ("body", "status", "code", "word"),
    [
        ('{"points": [[1, 2], [3]]}', 422, "invalid_input", "ragged"),
        ('{"points": [[1, 2], [3], [4, 5, 6]]}', 422, "invalid_input", "ragged"),
        ('{"points": []}', 422, "invalid_input", "at least 1"),
        ('{"points": [[]]}', 422, "invalid_input", "at least 1"),
        ('{"points": [1, 2]}', 422, "invalid_input", "list"),
        ('{"points": [[[1], [2]]]}', 422, "invalid_input", "points[0][0]"),
        ('{"points": [[1, Infinity]]}', 422, "invalid_input", "infinite"),
        ('{"points": [[1, 1e999]]}', 422, "invalid_input", "infinite"),
        ('{"points": [[1, NaN]]}', 422, "invalid_input", "missing"),
        ('{"points": [[1, null]]}', 422, "invalid_input", "missing"),
        ('{"points": [[1, true]]}', 422, "invalid_input", "points[0][1]"),
        ('{"points": [[1, "2"]]}', 422, "invalid_input", "points[0][1]"),
        ('{"points": [[1, 2]], "labels": ["a", "b"]}', 422, "invalid_input", "2 labels for 1 points"),
        ('{"points": [[1, 2]], "label": ["a"]}', 422, "invalid_option", "Did you mean 'labels'"),
        ("{}", 422, "invalid_input", "points is required"),
        ('{"points": [[1, 2]', 400, "malformed_request", "cut short"),
        ("[[1, 2]]", 400, "malformed_request", "object"),
        ("", 400, "malformed_request", "not valid JSON"),
    ],
)
def test_bad_points_are_refused_and_change_nothing(client, body, status, code, word):
    version = upload(client, "kept", POINTS)["version"]
    jobs = ok(client.get("/v1/jobs", params={"limit": 1}))["items"][0]["id"]
    for name in ("kept", "never"):
        refused(client.put(f"/v1/datasets/{name}?replace=true", content=body), status, code, word)
    kept = ok(client.get("/v1/datasets/kept"))
    assert (kept["version"], kept["replacement"]) == (version, None)
    refused(client.get("/v1/datasets/never"), 404, "dataset_not_found")
    assert ok(client.get("/v1/jobs", params={"limit": 1}))["items"][0]["id"] == jobs


def test_bad_files_and_forms_are_refused(client, name):
    path = f"/v1/datasets/{name}/file"
    refused(client.put(path, files={"file": ("p.npy", npy(POINTS)[:-9])}), 422, "unreadable_file", "p.npy", "cut short")
    refused(client.put(path, files={"file": ("p.csv", b"")}), 422, "unreadable_file", "empty")
    csv = {"file": ("p.csv", CSV)}
    refused(client.put(path, files=csv, data={"layuot": "rows"}), 422, "invalid_option", "Did you mean 'layout'")
    refused(client.put(path, data={"layout": "rows"}), 422, "invalid_input", "file is required")
    refused(client.put(path, content=CSV), 422, "invalid_input", "file is required")
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    cut = b'--x\r\nContent-Disposition: form-data; name="file"; filename="p.csv"\r\n\r\n' + CSV
    assert client.put(path, content=cut, headers=headers).status_code in (400, 422)
    refused(client.get(f"/v1/datasets/{name}"), 404, "dataset_not_found")


@pytest.mark.parametrize(
    "bad", ["%2e%2e", "..%2Fescape", "a%2Fb", ".hidden", "a%20b", "a%00", "a%0A", "%C3%A9", "x" * 101]
)
def test_no_name_is_a_path(embedded, client, bad):
    for method in ("PUT", "GET", "DELETE"):
        reply = client.request(method, f"/v1/datasets/{bad}", content=json.dumps({"points": [[1.0]]}))
        refused(reply, 422, "invalid_name", "letters")
    refused(client.get(f"/v1/jobs/{bad}"), 422, "invalid_name")
    assert not list(embedded.folder.rglob("*escape*"))


def test_unknown_routes_and_methods_have_the_same_error_shape(client):
    refused(client.get("/v1/nothing"), 404, "not_found")
    refused(client.patch("/v1/datasets"), 405, "method_not_allowed")


def test_points_are_found_by_label(client, name):
    upload(client, name, np.eye(4), labels=["wet clay", "sand", "Clay", "clay loam"])
    first = ok(client.get(f"/v1/datasets/{name}/points", params={"search": "clay", "limit": 2}))
    rest = ok(client.get(f"/v1/datasets/{name}/points", params={"search": "clay", "cursor": first["next"]}))
    assert (first["indices"], rest["labels"], rest["next"]) == ([2, 0], ["clay loam"], None)
    assert ok(client.get(f"/v1/datasets/{name}/points", params={"search": "silt"}))["points"] == []
