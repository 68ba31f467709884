"""Uncertainty in replies and in batches."""

import numpy as np

from nearspan import Index
from tests.service.api.calls import WAIT, ok, query, result, submit, upload

RNG = np.random.default_rng(5)
POINTS = RNG.random((12, 10))
NAMES = {"labels": [f"p{j}" for j in range(12)], "groups": [*"abc"] * 4}
VECTORS = np.vstack([POINTS[:5] + RNG.normal(0, 0.2, (5, 10)), POINTS[5]])
OPTIONS = {"k": 3, "uncertainty": True, "top": 2, "time_limit": None}


def test_replies_and_batches_hold_what_the_library_gives(client):
    upload(client, "unsure", POINTS, **NAMES)
    fits = Index(POINTS, **NAMES).query(VECTORS, family="simplex", **OPTIONS)
    results = ok(query(client, "unsure", VECTORS, **OPTIONS))["results"]
    for row, answer in enumerate(results):
        size, rivals = len(answer["indices"]), (fits.rival_indices[row] >= 0).sum()
        assert answer["enumeration"] == "complete"
        assert answer["rival_indices"] == fits.rival_indices[row, :rivals].tolist()
        assert answer["rival_labels"] == [f"p{j}" for j in answer["rival_indices"]]
        np.testing.assert_allclose(answer["rival_probability"], fits.rival_probability[row, :rivals])
        np.testing.assert_allclose(answer["probability"], fits.probability[row, :size])
        np.testing.assert_allclose(answer["weight_error"], fits.weight_error[row, :size])
        np.testing.assert_allclose([answer["group_weight_error"][name] for name in "abc"], fits.group_weight_error[row])
        assert {"probability", "rival_indices"} & set(answer["alternatives"][0]) == {"probability"}
    assert [len(results[row]["rival_indices"]) for row in (2, 3, 5)] == [5, 2, 0]

    arrays = result(client, submit(client, "unsure", VECTORS, wait=WAIT["wait"], **OPTIONS).json()["id"])
    np.testing.assert_allclose(arrays["weight_error"], fits.weight_error)
    assert arrays["rival_labels"][2].tolist() == results[2]["rival_labels"]
