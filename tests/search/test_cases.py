"""Inputs that were solved in exact arithmetic, and best subsets from the literature."""

import json
from pathlib import Path

import numpy as np
import pytest

from nearspan import Index

CASES = Path(__file__).parents[1] / "cases"
SOLVED = [case for name in ("pitfalls", "numerics") for case in json.loads((CASES / f"{name}.json").read_text())]
PUBLISHED = json.loads((CASES / "published.json").read_text())


def used(fits):
    """The first vector's weights by point."""
    return {j: weight for j, weight in zip(fits.indices[0].tolist(), fits.weights[0], strict=True) if j >= 0}


@pytest.mark.parametrize("case", SOLVED, ids=lambda case: case["id"])
def test_solved_case(case):
    index = Index(case["points"], groups=case.get("groups"))
    fits = index.query(case["query"], k=case["k"], family=case["family"], time_limit=None, **case.get("options", {}))
    assert fits.status[0] == "optimal"
    assert abs(fits.distance[0] - case["distance"]) <= case["tolerance"]
    if "answers" in case:
        answers = [dict(zip(answer["indices"], answer["weights"], strict=True)) for answer in case["answers"]]
        assert any(used(fits) == pytest.approx(answer, rel=1e-9) for answer in answers)


@pytest.mark.parametrize("name", ["hitters", "prostate", "ibk_temperature"])
def test_published_regression(name, test_data):
    data, table = np.load(test_data / f"{name}.npz"), PUBLISHED[name]
    largest = table["best"][-1]["k"]
    sizes = Index(data["points"]).query(data["queries"], largest, "subspace", by_size=True, time_limit=None).by_size
    for row in table["best"]:
        fits = sizes[row["k"] - 1]
        assert fits.status[0] == "optimal"
        assert sorted(used(fits)) == row["indices"]
        assert abs(fits.distance[0] ** 2 - row["rss"]) <= table["rss_tolerance"]


def test_published_gold_xanes(test_data):
    data, table = np.load(test_data / "xanes_gold.npz"), PUBLISHED["xanes_gold"]
    fits = Index(data["points"]).query(data["queries"][table["query"]], 4, "simplex", top=8)
    best = table["best"][0]
    expected = dict(zip(best["indices"], best["weights"], strict=True))
    assert used(fits) == pytest.approx(expected, abs=table["weight_tolerance"])
    assert [sorted(used(fit)) for fit in (fits, *fits.alternatives)] == table["top_8"]
