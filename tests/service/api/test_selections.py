import numpy as np
import pytest

from nearspan import Index
from tests.servers import Cluster
from tests.service.api.calls import HOPELESS, hopeless_points, ok, refused, upload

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
        upload(client, "hopeless", hopeless_points())
        reply = ok(select(client, "hopeless", rng.normal(size=(30, 20)), **HOPELESS))
    assert (reply["status"], len(reply["indices"])) == ("unproven", 8)
    assert 0 < reply["lower_bound"] < reply["distance"]
