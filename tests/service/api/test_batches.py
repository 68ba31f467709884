import csv
import io

import numpy as np
import pyarrow.parquet as pq

from nearspan import Index
from tests.servers import PATIENCE, until
from tests.service.api.calls import HOPELESS, WAIT, hopeless_points, job, npy, ok, refused, result, submit, upload

rng = np.random.default_rng(4)
POINTS = rng.random((20, 200))
LABELS = ["=1+1", *(f"p{i}" for i in range(1, 20))]


def test_a_batch_of_many_shards_comes_back_in_order_in_each_format(either, name):
    client = either.main.client
    upload(client, name, POINTS, labels=LABELS)
    vectors = rng.random((25_000, 200)).astype(np.float32)
    vectors[7], vectors[20_001, 5] = np.nan, np.inf
    id = ok(submit(client, name, vectors, k=2, time_limit=None), 202)["id"]
    ended = job(client, id, PATIENCE)
    assert (ended["status"], ended["progress"], ended["error"]) == ("succeeded", 1, None)
    assert (ended["reading"]["n"], ended["reading"]["bad_vectors"]) == (25_000, 1)
    folder = either.data / "jobs" / id
    assert len(list((folder / "fits").iterdir())) > 2
    until(lambda: sorted(path.name for path in folder.iterdir()) == ["fits", "job.json"])

    vectors[20_001] = np.nan
    expected = Index(POINTS).query(vectors, 2, "simplex", time_limit=None)
    arrays = result(client, id)
    for field in ("indices", "status"):
        np.testing.assert_array_equal(arrays[field], getattr(expected, field))
    np.testing.assert_allclose(arrays["distance"], expected.distance, rtol=1e-12)
    table = pq.read_table(io.BytesIO(client.get(f"/v1/jobs/{id}/result?format=parquet").content))
    np.testing.assert_array_equal(table["distance"].to_numpy(), arrays["distance"])
    rows = list(csv.DictReader(io.StringIO(client.get(f"/v1/jobs/{id}/result").text)))
    assert [int(row["vector"]) for row in rows] == list(range(25_000))
    assert "=1+1" not in {row["label_1"] for row in rows}

    ok(client.delete(f"/v1/datasets/{name}"), 204)
    assert len(result(client, id)["status"]) == 25_000
    ok(client.delete(f"/v1/jobs/{id}"), 204)
    refused(client.get(f"/v1/jobs/{id}"), 404, "job_not_found")
    assert not folder.exists()


def test_a_table_keeps_its_labels_and_is_matched_by_name(client, name):
    upload(client, name, [[1, 0, 0], [0, 1, 0], [0, 0, 1]], labels=list("xyz"), dimensions=list("abc"))
    table = b"id,c,a,b\nfirst,1,0,0\nsecond,0,0,1\n"
    id = ok(submit(client, name, table, file_name="v.csv", k=1, reconstruct=True), 202)["id"]
    rows = list(csv.DictReader(io.StringIO(client.get(f"/v1/jobs/{id}/result", params=WAIT).text)))
    assert [(row["vector_label"], row["label_1"], float(row["fitted_c"])) for row in rows] == [
        ("first", "z", 1),
        ("second", "y", 0),
    ]


def test_a_bad_batch_is_refused_before_it_becomes_a_job(client, name):
    upload(client, name, POINTS)
    good = POINTS[:3]
    refused(submit(client, name, good, k=0), 422, "invalid_option", "k")
    refused(submit(client, name, good, k=2, topp=2), 422, "invalid_option", "Did you mean 'top'")
    refused(submit(client, name, good, k=2, include=[99]), 422, "invalid_option", "no point 99")
    refused(submit(client, name, good, "sphere", k=2), 422, "invalid_option", "family")
    refused(submit(client, name, good, form={"options": "{k: 2"}), 422, "invalid_option", "JSON")
    refused(submit(client, name, good, k=2, index="graph"), 404, "index_not_found")
    refused(submit(client, name, good.T, k=2), 422, "dimension_mismatch", "layout")
    refused(submit(client, name, npy(good)[:-1], k=2), 422, "unreadable_file", "cut short")
    refused(submit(client, "nowhere", good, k=2), 404, "dataset_not_found")
    [build] = ok(client.get("/v1/jobs", params={"dataset": name}))["items"]
    refused(client.get(f"/v1/jobs/{build['id']}/result"), 409, "conflict", "batch")


def test_a_fault_far_into_the_file_fails_the_job_with_its_cause(client, name):
    upload(client, name, np.eye(3))
    packed = io.BytesIO()
    np.savez(packed, vectors=rng.random((1_000_000, 3)))
    content = bytearray(packed.getvalue())
    content[-1000] ^= 1
    ended = ok(submit(client, name, bytes(content), file_name="v.npz", k=1, wait=PATIENCE), 202)
    assert (ended["status"], ended["error"]["code"]) == ("failed", "unreadable_file")
    refused(client.get(f"/v1/jobs/{ended['id']}/result"), 409, "conflict", "v.npz")


def test_an_endless_batch_starves_no_build_and_can_be_cancelled(either, name):
    client = either.main.client
    upload(client, name, hopeless_points())
    id = ok(submit(client, name, rng.normal(size=(50, 20)), "subspace", **HOPELESS), 202)["id"]
    until(lambda: job(client, id)["reading"])
    upload(client, f"{name}-other", POINTS)
    assert job(client, id, wait=0.1)["status"] == "running"
    refused(client.get(f"/v1/jobs/{id}/result"), 409, "job_not_finished", "wait")
    refused(client.delete(f"/v1/jobs/{id}"), 409, "job_not_finished", "Cancel")

    cancelled = ok(client.post(f"/v1/jobs/{id}/cancel"))
    assert (cancelled["status"], cancelled["error"]["code"]) == ("cancelled", "cancelled")
    assert ok(client.post(f"/v1/jobs/{id}/cancel")) == cancelled
    assert ok(submit(client, f"{name}-other", POINTS, k=1, wait=PATIENCE), 202)["status"] == "succeeded"
    until(lambda: [path.name for path in (either.data / "jobs" / id).iterdir()] == ["job.json"])


def test_a_small_batch_takes_its_turn_beside_a_large_one_which_ends_with_its_dataset(client, name):
    upload(client, name, hopeless_points())
    large = ok(submit(client, name, rng.normal(size=(5000, 20)), "subspace", k=8, time_limit=0.2), 202)["id"]
    until(lambda: job(client, large)["reading"])
    assert ok(submit(client, name, np.ones((2, 20)), k=1, wait=PATIENCE), 202)["status"] == "succeeded"
    assert 0 < job(client, large)["progress"] < 1
    ok(client.delete(f"/v1/datasets/{name}"), 204)
    ended = job(client, large)
    assert (ended["status"], 0 < ended["progress"] < 1) == ("cancelled", True)


def test_statuses_are_counted_over_all_the_shards(either, name):
    client, vectors = either.main.client, np.random.default_rng(0).random((3000, 1000), np.float32)
    vectors[::100] = np.nan
    upload(client, name, vectors[1:4])
    done = ok(submit(client, name, vectors, wait=PATIENCE, k=1), 202)
    assert len(list((either.data / "jobs" / done["id"] / "fits").iterdir())) > 1
    assert done["statuses"] == {"optimal": 2970, "no_data": 30}


def test_a_datasets_own_batches_are_told_from_a_deleted_namesakes(client, name):
    upload(client, name, np.eye(3))
    older = ok(submit(client, name, np.eye(3), wait=PATIENCE, k=1), 202)["id"]
    ok(client.delete(f"/v1/datasets/{name}"), 204)
    upload(client, name, np.eye(3))
    own = ok(submit(client, name, np.eye(3), wait=PATIENCE, k=1), 202)["id"]
    since = upload(client, name, 2 * np.eye(3), replace=True)["first_created_at"]

    def listed(**more):
        page = ok(client.get("/v1/jobs", params={"dataset": name, "kind": "batch", **more}))
        return [each["id"] for each in page["items"]]

    assert (listed(), listed(since=since)) == ([own, older], [own])


def test_a_refusal_names_its_options_in_a_header(client, name):
    upload(client, name, np.eye(3))
    assert submit(client, name, np.eye(3), k=1, dispersion=1).headers["Nearspan-Options"] == "dispersion, loss"


def test_a_batch_keeps_each_points_bounds_and_lists_infeasible_rows(client, name):
    upload(client, name, POINTS)
    vectors, options = POINTS[:3] + 0.1, {"k": 3, "max_weight": [0.2, None, 0.4, 0.5] * 5, "ridge": 0.5}
    arrays = result(client, ok(submit(client, name, vectors, **options), 202)["id"])
    expected = Index(POINTS).query(vectors, family="simplex", **options)
    for field in ("indices", "weights", "objective"):
        np.testing.assert_allclose(arrays[field], getattr(expected, field))
    id = ok(submit(client, name, vectors, k=3, max_weight=0.3), 202)["id"]
    rows = list(csv.DictReader(io.StringIO(client.get(f"/v1/jobs/{id}/result", params=WAIT).text)))
    assert [(row["status"], row["distance"], row["index_1"]) for row in rows] == 3 * [("infeasible", "", "")]
    refused(submit(client, name, vectors, k=3, max_weight=[0.5]), 422, "invalid_option", "max_weight")
