"""Joining the evidence of several searches."""

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.fits import OPTIMAL, UNPROVEN, WITHIN_EPSILON
from nearspan.core.options import FAMILIES
from nearspan.search import costs
from nearspan.search.certificate import best_of_tries, certify, union_of_shares
from nearspan.search.found import Found
from tests.problems import seeded


def found_with(fits, floor, top=1):
    found = Found.empty(1, top, 1)
    for rank, (point, distance) in enumerate(fits):
        found.indices[0, rank], found.weights[0, rank], found.distance[0, rank] = point, 1.0, distance
    found.floor[:], found.objective[:], found.merit[:] = floor, found.distance, found.distance
    return certify(found, 0.0)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("floor", "status"), [(2.0, OPTIMAL), (1.9, WITHIN_EPSILON), (1.0, UNPROVEN)])
def test_a_retry_at_equal_distance_keeps_the_stronger_evidence(floor, status, order):
    joined = best_of_tries([found_with([(3, 2.0)], floor), found_with([(3, 2.0)], 0.5)][::order], 0.1)
    assert (joined.status[0, 0], joined.lower_bound[0, 0]) == (status, floor)


def test_a_nearer_fit_keeps_the_earlier_bound():
    joined = best_of_tries([found_with([(4, 1.5)], 0.0), found_with([(3, 2.0)], 1.0)], 0.0)
    assert (joined.indices[0, 0, 0], joined.lower_bound[0, 0], joined.status[0, 0]) == (4, 1.0, UNPROVEN)


def test_shares_list_each_set_once_and_prove_what_the_weakest_does():
    shares = [found_with([(1, 1.0), (2, 3.0)], np.inf, top=4), found_with([(1, 1.0), (5, 2.0)], 2.5, top=4)]
    joined = union_of_shares(shares, 0.0)
    assert joined.indices[0, :, 0].tolist() == [1, 5, 2, -1]
    assert joined.status[0].tolist() == [OPTIMAL, OPTIMAL, UNPROVEN, UNPROVEN]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_divided_search_is_proven_though_a_thread_has_few_fits(family, monkeypatch):
    monkeypatch.setattr(costs, "SOLO_WORK", 0.0)
    rng = seeded("few fits", family)
    for n in (6, 9, 12, 60):
        index, vector = Index(rng.normal(size=(n, 400))), rng.normal(size=400)
        alone, divided = (index.query(vector, 4, family, top=100, time_limit=None, threads=count) for count in (1, 4))
        for one, other in zip((alone, *alone.alternatives), (divided, *divided.alternatives), strict=True):
            assert other.status[0] == "optimal"
            assert other.distance == pytest.approx(one.distance, nan_ok=True)
