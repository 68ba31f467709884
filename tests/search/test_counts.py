"""The loss for counts, against an enumeration of Poisson fits that shares nothing with the search."""

from dataclasses import replace
from itertools import combinations
from math import log

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import kl_div
from scipy.stats import nbinom

from nearspan import Index
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.search.audit import Audit
from nearspan.search.rules import ALL_RULES, RELAXATION, Event
from nearspan.search.task import Task
from tests.problems import seeded
from tests.search.problem import gram_of
from tests.search.test_criteria import CRITERIA, penalty


def poisson_fit(points, counts, omega):
    """The weights and their weighted deviance: by multiplicative updates, and then by a quasi-Newton method."""
    masses = points @ omega
    if not counts @ omega or not points.any():
        return np.zeros(len(points)), 2 * kl_div(counts, 0.0) @ omega
    if ((counts > 0) & ~points.any(axis=0)).any():
        return np.zeros(len(points)), np.inf
    total = counts @ omega
    shapes, shares = points / np.where(masses > 0, masses, 1)[:, None] * total, np.ones(len(points)) / len(points)

    def loss(shares):
        means = np.maximum(shares @ shapes, 1e-300)
        return kl_div(counts, means) @ omega / total, shapes @ (omega * (1 - counts / means)) / total

    for _ in range(30):
        shares = shares * (masses > 0) * (1 - loss(shares)[1])
    settings = {"ftol": 0, "gtol": 1e-12, "maxiter": 200}
    found = minimize(
        loss, shares, jac=True, method="L-BFGS-B", bounds=[(1e-18, None)] * len(shares), options=settings
    ).x
    shares = min(shares, found, key=lambda each: loss(each)[0])
    return shares * total / np.where(masses > 0, masses, np.inf), 2 * total * loss(shares)[0]


def pilot_weights(points, counts, weights, dispersion):
    omega = weights / (1 + dispersion * counts)
    for _ in range(40 if dispersion else 0):
        omega = weights / (1 + dispersion * (poisson_fit(points, counts, omega)[0] @ points))
    return omega


def signatures(rng, n, d):
    """Peaked profiles with zeros, copies and near zeros, and a noisy count of anything from one event to millions."""
    points = rng.dirichlet(np.full(d, rng.choice([0.1, 0.5, 3])), n)
    points[rng.random((n, d)) < rng.choice([0, 0.2, 0.5])] = rng.choice([0, 1e-16])
    if rng.random() < 0.3:
        points[-1] = points[0] * rng.choice([0, 1, 3])
    chosen = rng.choice(n, min(n, 3), replace=False)
    means = 10.0 ** rng.uniform(0, 6) * rng.dirichlet(np.ones(len(chosen))) @ points[chosen]
    counts = rng.poisson(means * rng.gamma(20, 1 / 20, d)) + (rng.random(d) < 0.1)
    return points * 10.0 ** rng.uniform(-3, 3, (n, 1)), counts.astype(float)


def check(fits, points, vector, k, criterion=None, exclude=(), include=(), groups=None, dimension_weights=1.0, **rest):
    n, epsilon = len(points), rest.get("epsilon", 0.0)
    weights = np.where(np.isnan(vector), 0.0, dimension_weights)
    in_use, free = int((weights > 0).sum()), [j for j in range(n) if j not in exclude and j not in include]
    if groups is not None:
        free = [j for j in free if groups[j] not in {groups[i] for i in include}]
    usable = [*include, *free]
    kept = (weights > 0) & points[usable].any(axis=0)
    points, counts, weights = points[:, kept], vector[kept], weights[kept]
    omega = pilot_weights(points[usable], counts, weights, np.nan_to_num(fits.dispersion[0]))

    def cost(size):
        return penalty(criterion, size, in_use, n - len(exclude)) if criterion else 0.0

    rivals, deviances = {}, {}
    for size in range(k - len(include) + 1):
        for chosen in map(list, combinations(free, size)):
            if groups is None or len({groups[j] for j in chosen}) == size:
                deviance = deviances[frozenset(chosen)] = poisson_fit(points[[*chosen, *include]], counts, omega)[1]
                gains = [deviances[frozenset(chosen) - {j}] > deviance + 1e-9 * (counts @ omega) for j in chosen]
                if all(gains) or not rest.get("top"):  # an alternative with an idle or dependent point is a smaller one
                    rivals[frozenset(chosen)] = deviance + cost(size + len(include))
    scores = sorted(rivals.values())
    if fits.status[0] == "infeasible" or scores[0] == np.inf:
        assert scores[0] == np.inf
        assert fits.status[0] == "infeasible" or rest.get("time_limit") == 0
        return
    slack = 1e-10 * (counts @ omega) + (
        1e-4 * scores[0] if fits.dispersion[0] else 0.0
    )  # the two pilots differ a little
    for rank, fit in enumerate([fits, *(fits.alternatives or ())][: len(scores)]):
        if np.isnan(fit.distance[0]):
            assert scores[rank] == np.inf or fit.status[0] == "unproven"
            continue
        used = fit.indices[0][fit.indices[0] >= 0]
        assert set(include) <= set(used) <= set(usable)
        assert (fit.weights[0] >= 0).all()
        means = fit.weights[0][: len(used)] @ points[used]
        assert fit.objective[0] ** 2 == pytest.approx(2 * kl_div(counts, means) @ omega, rel=1e-4, abs=slack)
        assert fit.counts[0].sum() == pytest.approx(counts.sum())
        own = cost(len(used))
        assert fit.lower_bound[0] ** 2 + own <= scores[rank] + slack or fit.lower_bound[0] == 0
        assert fit.status[0] != "unproven" or rest.get("time_limit") == 0
        if fit.status[0] == "optimal":
            assert fit.objective[0] ** 2 + own <= scores[rank] + slack
        if fit.status[0] == "within_epsilon":
            assert fit.objective[0] <= (1 + epsilon) * fit.lower_bound[0]
        if criterion:
            assert fit.score[0] == pytest.approx(fit.objective[0] ** 2 + own)


@pytest.mark.parametrize("criterion", [None, *CRITERIA])
@pytest.mark.parametrize("dispersion", [0.0, 0.05, None])
def test_no_set_has_less_deviance(criterion, dispersion):
    rng = seeded("counts", str(criterion), str(dispersion))
    for k in (1, 2, 3, 4) * 4:
        points, vector = signatures(rng, rng.integers(1, 8), rng.integers(2, 24))
        options = {"criterion": criterion, "dispersion": dispersion, "time_limit": None}
        check(Index(points).query(vector, k, "cone", loss="counts", **options), points, vector, k, criterion)


@pytest.mark.parametrize("criterion", [None, "bic"])
def test_with_the_other_options(criterion):
    rng = seeded("counts and options", str(criterion))
    for turn in range(60):
        points, vector = signatures(rng, 7, 18)
        groups = [*"abcd", *rng.choice([*"abcd"], 3)]
        choices = {
            "exclude": [6],
            "include": [0, 1][: rng.integers(1, 3)],
            "one_per_group": True,
            "dimension_weights": rng.uniform(0, 3, 18) * (np.arange(18) != 2),
            "top": 4,
            "epsilon": 0.1,
            "time_limit": 0,
        }
        options = {name: value for name, value in choices.items() if rng.random() < 0.3}
        vector[rng.random(18) < 0.1 * (turn % 2)] = np.nan
        query = {"time_limit": None, "criterion": criterion, "dispersion": 0.0} | options
        fits = Index(points, groups=groups).query(vector, 3, "cone", loss="counts", **query)
        check(fits, points, vector, 3, criterion, groups=groups if "one_per_group" in options else None, **options)


def test_the_dual_bound_agrees_with_solving_every_set():
    rng, fired = seeded("dual"), Audit()
    for turn in range(60):
        points, vector = signatures(rng, 16, rng.integers(8, 60))
        costs = np.arange(6.0)[None] * log(len(vector)) if turn % 2 else None
        task = Task(vector[None], "cone", 5, np.full(1, np.inf), counts=True, size_costs=costs, top=1 + turn % 3)
        plain = gram_of(points).search(replace(task, rules=ALL_RULES & ~RELAXATION))
        known = plain.indices[0, 0][plain.weights[0, 0] > 0] if costs is None else np.empty(0, np.int64)
        audit = replace(fired, known=known, known_distance=float(plain.objective[0, 0]) * (1 + 1e-6) + 1e-2)
        found = gram_of(points).search(replace(task, audit=audit))
        assert (found.status == plain.status).all()
        np.testing.assert_allclose(found.merit**2, plain.merit**2, rtol=1e-9, atol=1e-10 * vector.sum())
    assert fired.fired(Event.DUAL_CLOSED)
    assert fired.fired(Event.DUAL_NARROWED)


@pytest.mark.parametrize("dispersion", [0.0, 0.02, 0.3])
def test_the_dispersion_is_estimated(dispersion):
    rng = seeded("dispersion")
    points = rng.dirichlet(np.ones(96), 12)
    means = 2e4 * rng.dirichlet(np.ones(3), 100) @ points[:3]
    vectors = rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape) if dispersion else means)
    fits = Index(points).query(vectors, 3, "cone", loss="counts")
    assert fits.dispersion.mean() == pytest.approx(dispersion, rel=0.1, abs=1e-3)


def test_odd_counts_get_their_stated_treatment():
    index = Index([[1.0, 0, 0], [0, 2, 0]])
    fits = index.query([[0, 0, 0], [3, 0, 7], [3, 4, 0], [np.nan] * 3], 1, "cone", loss="counts", criterion="bic")
    assert fits.status.tolist() == ["optimal", "optimal", "infeasible", "no_data"]
    assert fits.indices.tolist() == [[-1], [0], [-1], [-1]]
    assert fits.counts[:2].tolist() == [[0], [3]]
    assert fits.objective[:2] == pytest.approx([0, 0], abs=1e-5)
    assert fits.distance[:2] == pytest.approx([0, 7])
    assert "were left out" in fits.notes[0]


def test_members_and_sizes():
    points = np.round(200 * seeded("members").dirichlet(np.ones(20), 7))
    fits = Index(points).query(members=[2], k=3, family="cone", loss="counts", dispersion=0, by_size=True)
    for size, fit in enumerate(fits.by_size, 1):
        check(fit, points, points[2], size, exclude=[2])


@pytest.mark.parametrize(
    ("points", "options", "error", "words"),
    [
        ([[1, 1]], {"vectors": [[1, 1], [1, -1]]}, InvalidInput, "row 1, column 1 of the vectors is negative"),
        ([[1, 1], [-2, 1]], {}, InvalidInput, "row 1, column 0 of the points is negative"),
        ([[1, 1]], {"vectors": [1e-190, 0], "dimension_weights": [1e-190, 1]}, InvalidInput, "all below 1e-200"),
        ([[1, 1]], {"family": "simplex"}, InvalidOption, "needs the family 'cone'"),
        ([[1, 1]], {"intercept": True}, InvalidOption, "cannot honour intercept"),
        ([[1, 1]], {"loss": "squares", "dispersion": 1}, InvalidOption, "dispersion is for loss=counts"),
    ],
)
def test_what_counts_cannot_mean_is_refused(points, options, error, words):
    with pytest.raises(error, match=words):
        Index(points).query(**{"vectors": [1, 1], "k": 1, "family": "cone", "loss": "counts"} | options)


def test_a_graph_refuses_counts():
    with pytest.raises(InvalidOption, match="cannot honour loss=counts"):
        Index([[1, 1]], kind="graph").query([1, 1], 1, "cone", loss="counts")


def test_an_included_point_is_judged_by_the_same_pilot_at_every_size():
    rng = seeded("included")
    points = rng.dirichlet(np.ones(40), 4)
    vector = rng.poisson(2000 * (points[0] + points[1]))
    fits = Index(points).query(vector, 3, "cone", loss="counts", include=[0], by_size=True, min_gain=0.2)
    assert {fit.dispersion[0] for fit in fits.by_size} == {fits.dispersion[0]}
    assert set(fits.indices[0]) == {0, 1, -1}


def test_counts_beyond_the_included_points_are_not_dropped():
    index = Index([[1.0, 0], [0, 1]])
    fits = index.query([3, 4], 2, "cone", loss="counts", include=[0], by_size=True, min_gain=0.1)
    assert [fit.status[0] for fit in fits.by_size] == ["infeasible", "optimal"]
    assert fits.counts[0] == pytest.approx([4, 3])


@pytest.mark.parametrize("query", [{"members": [0]}, {"vectors": [3, 4], "include": [1], "one_per_group": True}])
def test_counts_that_only_a_barred_point_reaches_are_noted(query):
    fits = Index([[3.0, 4], [1, 0]], groups=["a", "a"]).query(k=2, family="cone", loss="counts", **query)
    assert fits.counts[0].sum() == pytest.approx(3)
    assert "were left out" in fits.notes[0]


def test_an_exact_mixture_is_proven_under_epsilon():
    rng = seeded("exact mixtures")
    points = rng.dirichlet(np.ones(20), 6)
    vectors = rng.uniform(1e3, 1e5, (50, 2)) @ points[:2]
    fits = Index(points).query(vectors, 4, "cone", loss="counts", criterion="bic", epsilon=0.1, time_limit=None)
    assert set(fits.status) == {"optimal"}
    assert (np.sort(fits.indices) == [-1, -1, 0, 1]).all()


def test_dependent_points_do_not_share_a_weight():
    rng = seeded("dependent")
    for _ in range(20):
        points = rng.dirichlet(np.ones(20), 6)
        points[3], points[4], points[5] = points[1], 3 * points[0], points[0] + points[1]
        vector = rng.poisson(rng.uniform(100, 900, 2) @ points[:2])
        fits = Index(points).query(vector, 4, "cone", loss="counts", top=20, time_limit=None)
        for fit in (fits, *fits.alternatives):
            used = fit.indices[0][fit.indices[0] >= 0]
            assert not len(used) or np.linalg.matrix_rank(points[used]) == len(used)


def test_a_large_count_that_is_fitted_exactly_does_not_hide_the_dispersion():
    rng = seeded("hot channel")
    points = np.array([np.arange(60) == 0, np.arange(60) > 0], float)
    vector = np.append(1e6, rng.poisson(rng.gamma(2, 25, 59)))
    means, grid = np.append(1e6, np.full(59, vector[1:].mean())), np.geomspace(1e-8, 10, 2000)[:, None]
    likeliest = grid[nbinom.logpmf(vector, 1 / grid, 1 / (1 + grid * means)).sum(axis=1).argmax(), 0]
    assert Index(points).query(vector, 2, "cone", loss="counts").dispersion[0] == pytest.approx(likeliest, rel=0.02)


def test_a_count_far_out_in_a_tail_does_not_stall_the_proof():
    points, vector = np.array([[6e-89, 2e-7, 1], [0, 1, 0], [1, 1e-22, 0]]), np.array([2.0, 4, 1])
    fits = Index(points).query(vector, 2, "cone", loss="counts", dispersion=0, time_limit=None)
    assert (fits.status[0], fits.indices[0].tolist()) == ("optimal", [0, 2])
    assert fits.objective[0] ** 2 == pytest.approx(2 * kl_div(vector, [2, 1e-6, 5]).sum())


def test_the_pilot_settles_at_a_large_dispersion():
    rng = seeded("swinging pilot")
    for _ in range(30):
        points, vector = rng.dirichlet(np.full(17, 0.05), 2) + 1e-16, 1.0 * (np.arange(17) < 4)
        fits = Index(points).query(vector, 2, "cone", loss="counts", dispersion=10, reconstruct=True, time_limit=None)
        means = fits.fitted[0]  # on all the points, the answer is the pilot if that has settled
        assert fits.objective[0] ** 2 == pytest.approx(2 * kl_div(vector, means) @ (1 / (1 + 10 * means)), rel=1e-4)
