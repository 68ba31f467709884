import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import FAMILIES, QueryOptions
from nearspan.library.memory import build_for_one_vector
from nearspan.offline import nearest_segments
from nearspan.service.api.batches import BatchOptions
from nearspan.service.api.queries import QueryRequest, SolveRequest
from tests.servers import until
from tests.service.api.calls import HOPELESS, assert_same, hopeless_points, metric, ok, query, refused, upload

rng = np.random.default_rng(2)
POINTS, VECTORS = rng.random((30, 8)), rng.random((5, 8))
NAMES = {"labels": [f"p[{i}]" for i in range(30)], "groups": list("abc" * 10), "dimensions": list("stuvwxyz")}
SETTINGS = {
    "k": 2,
    "epsilon": 0.5,
    "time_limit": 100.0,
    "exclude": [0, "p[7]", 8, 9],
    "only": list(range(3, 30)),
    "only_groups": ["a", "b"],
    "exclude_groups": ["c"],
    "include": ["p[3]"],
    "one_per_group": True,
    "origin": True,
    "intercept": True,
    "dimension_weights": [1, 0, 2, 1, 1, 3, 1, 1],
    "top": 3,
    "by_size": True,
    "min_gain": 0.5,
    "reconstruct": True,
    "match_by": "position",
    "max_rmse": 0.3,
    "criterion": "bic",
    "uncertainty": True,
    "min_weight": 0.05,
    "max_weight": [0.4, None, 0.5] * 10,
    "min_origin": 0.1,
    "max_origin": 0.2,
    "ridge": 0.3,
}

TOGETHER = {name: value for name, value in SETTINGS.items() if name != "criterion"}


@pytest.fixture(scope="module")
def index(embedded):
    upload(embedded.main.client, "named", POINTS, **NAMES)
    return Index(POINTS, **NAMES)


@pytest.mark.parametrize("family", FAMILIES)
def test_query_and_solve_answer_as_the_library_does(client, index, family):
    fits = index.query(VECTORS, 3, family, time_limit=None)
    stored = ok(query(client, "named", VECTORS, family, k=3, time_limit=None))
    body = {"points": POINTS.tolist(), "vectors": VECTORS.tolist(), "k": 3, "time_limit": None, **NAMES}
    solved = ok(client.post(f"/v1/solve/{family}", json=body))
    assert set(stored) == set(solved) == {"results", "notes", "dataset_version", "index", "took_ms"}
    assert (stored["index"], solved["index"]) == ("auto", None)
    for reply in (stored, solved):
        assert_same(reply["results"], fits)
        first = reply["results"][0]
        assert set(first) == {
            "indices",
            "labels",
            "weights",
            "distance",
            "lower_bound",
            "status",
            "group_weights",
            "rmse",
            "cosine",
            "objective",
        }
        assert first["labels"] == [NAMES["labels"][place] for place in first["indices"]]


@pytest.mark.parametrize("k", [1, 4])
def test_solve_proves_one_vector_among_thousands_of_points_without_their_whole_matrix(client, k):
    points, chosen = np.random.default_rng(2).standard_normal((3500, 60)), [5, 700, 2000, 3499][:k]
    body = {"points": points.tolist(), "vectors": [points[chosen].mean(axis=0).tolist()], "k": k, "time_limit": None}
    (fit,) = ok(client.post("/v1/solve/simplex", json=body))["results"]
    assert (fit["status"], sorted(fit["indices"])) == ("optimal", chosen)
    assert Index(points, **build_for_one_vector(*points.shape, k)).nbytes < len(points) ** 2


def test_every_interface_takes_every_option():
    assert set(SETTINGS) | {"ef", "loss", "dispersion"} == set(QueryOptions.model_fields)
    for model in (QueryRequest, SolveRequest, BatchOptions):
        assert issubclass(model, QueryOptions)


def test_counts_come_back_with_their_dispersion_and_score(client):
    body = {"points": [[1, 1, 0], [0, 1, 1]], "vectors": [[5, 9, 0], [5, 9, 4]], "k": 1, "criterion": "bic"}
    first, second = ok(client.post("/v1/solve/cone", json=body | {"loss": "counts", "dispersion": 0}))["results"]
    assert (first["indices"], first["counts"], first["dispersion"]) == ([0], [14], 0)
    assert first["score"] == pytest.approx(2 * (5 * np.log(5 / 7) + 9 * np.log(9 / 7)) + np.log(3))
    assert (second["status"], second["distance"], second["indices"]) == ("infeasible", None, [])


@pytest.mark.parametrize("option", [*SETTINGS, "all"])
def test_each_option_reaches_the_search_and_its_fields_come_back(client, index, option):
    options = {"k": 3, "time_limit": None} | (TOGETHER if option == "all" else {option: SETTINGS[option]})
    options |= {"origin": True} if option.endswith("origin") else {}
    fits = index.query(VECTORS, family="simplex", **options)
    results = ok(query(client, "named", VECTORS, **options))["results"]
    assert_same(results, fits)
    for field in ("origin_weight", "intercept", "fitted"):
        if getattr(fits, field) is None:
            assert field not in results[0]
        else:
            np.testing.assert_allclose([each[field] for each in results], getattr(fits, field), atol=1e-12)
    totals = [[each["group_weights"][group] for group in "abc"] for each in results]
    np.testing.assert_allclose(totals, fits.group_weights, atol=1e-12)
    for field in ("alternatives", "by_size"):
        assert (field in results[0]) == (getattr(fits, field) is not None)
        for place, inner in enumerate(getattr(fits, field) or ()):
            absent = [{"indices": [], "weights": [], "distance": None, "status": each} for each in inner.status]
            assert_same([[*each[field][place:], none][0] for each, none in zip(results, absent, strict=True)], inner)


def test_alternatives_that_do_not_exist_are_left_out(client):
    reply = ok(client.post("/v1/solve/simplex", json={"points": [[0], [2]], "vectors": [[0.5]], "k": 1, "top": 5}))
    [answer] = reply["results"]
    assert (answer["indices"], answer["labels"]) == ([0], None)
    assert [each["indices"] for each in answer["alternatives"]] == [[1]]


@pytest.mark.parametrize("gap", ["null", "NaN"])
def test_missing_values_drop_a_dimension_and_an_empty_vector_has_no_data(client, index, gap):
    vectors = VECTORS.copy()
    vectors[0, 2] = vectors[3] = np.nan
    body = json.dumps({"vectors": vectors.tolist(), "k": 2, "time_limit": None}).replace("NaN", gap)
    results = ok(client.post("/v1/datasets/named/query/cone", content=body))["results"]
    assert_same(results, index.query(vectors, 2, "cone", time_limit=None))
    assert (results[3]["status"], results[3]["distance"], results[3]["indices"]) == ("no_data", None, [])


def test_dimensions_are_matched_by_name_and_members_are_fitted_by_the_others(client, index):
    turned = ok(query(client, "named", VECTORS[:, ::-1], k=2, dimensions=NAMES["dimensions"][::-1]))
    assert_same(turned["results"], index.query(VECTORS, 2, "simplex"))
    others = ok(client.post("/v1/datasets/named/query/flat", json={"members": [4, "p[9]"], "k": 2}))
    assert_same(others["results"], index.query(members=[4, 9], k=2, family="flat"))


def test_the_offline_method_is_for_segments(client):
    body = {"points": POINTS.tolist(), "vectors": VECTORS.tolist(), "k": 2, "method": "offline"}
    assert_same(ok(client.post("/v1/solve/simplex", json=body))["results"], nearest_segments(POINTS, VECTORS))
    refused(client.post("/v1/solve/flat", json=body), 422, "invalid_option", "simplex")
    refused(client.post("/v1/solve/simplex", json=body | {"k": 3}), 422, "invalid_option", "k")


@pytest.mark.parametrize(
    ("change", "code", "word"),
    [
        ({"vectors": [[1, 2, 3]]}, "dimension_mismatch", "3 dimensions, but the points have 8"),
        ({"vectors": [[1] * 8, [1] * 7]}, "invalid_input", "ragged"),
        ({"vectors": [[float("inf")] * 8]}, "invalid_input", "infinite"),
        ({"vectors": []}, "invalid_input", "at least 1"),
        ({"vectors": None}, "invalid_input", "members"),
        ({"members": [1]}, "invalid_input", "either"),
        ({"k": 0}, "invalid_option", "k must be at least 1."),
        ({"k": 257}, "invalid_option", "256"),
        ({"max_weight": [1, "all"]}, "invalid_option", "max_weight[1]"),
        ({"max_weight": [1, None]}, "invalid_option", "max_weight has 2 values"),
        ({"min_weight": 0.5, "max_weight": 0.4}, "invalid_option", "min_weight is above max_weight"),
        ({"epsilom": 1}, "invalid_option", "Did you mean 'epsilon'"),
        ({"exclude": ["nobody"]}, "invalid_option", "nobody"),
        ({"exclude": [10**30]}, "invalid_option", "no point"),
        ({"time_limit": float("nan")}, "invalid_option", "time_limit"),
    ],
)
def test_a_bad_query_is_refused_by_name(client, index, change, code, word):
    body = json.dumps({"vectors": VECTORS.tolist(), "k": 2} | change)
    refused(client.post("/v1/datasets/named/query/simplex", content=body), 422, code, word)


def test_an_unknown_family_or_index_is_refused(client, index):
    refused(query(client, "named", VECTORS, "sphere", k=2), 422, "invalid_option", "'subspace', 'flat'")
    refused(query(client, "named", VECTORS, k=2, index="graph"), 404, "index_not_found", "auto")


def test_a_long_query_blocks_no_other_and_stops_when_its_client_hangs_up(embedded, client, index):
    upload(client, "hopeless", hopeless_points())
    body = json.dumps({"vectors": [[1.0] * 20], **HOPELESS})
    head = f"POST /v1/datasets/hopeless/query/subspace HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", embedded.main.port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        until(lambda: metric(client, "nearspan_queries_in_flight") == 1)
        ok(query(client, "named", VECTORS, k=2))
        ok(client.get("/healthz"))
        assert metric(client, "nearspan_queries_in_flight") == 1
    until(lambda: metric(client, "nearspan_queries_in_flight") == 0)
    assert metric(client, 'nearspan_http_request_seconds_count{operation="query",status="499"}') == 1


def test_many_clients_at_once_get_their_own_answers(client, index):
    vectors = rng.random((64, 1, 8))
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda vector: ok(query(client, "named", vector, k=2, time_limit=None)), vectors))
    assert_same([reply["results"][0] for reply in replies], index.query(vectors[:, 0], 2, "simplex", time_limit=None))
