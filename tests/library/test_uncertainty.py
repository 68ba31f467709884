"""Probabilities and errors, against an average over every set that shares no code with the product."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearspan import Index
from nearspan.core.options import AFFINE, FAMILIES, NON_NEGATIVE
from nearspan.errors import InvalidOption
from nearspan.library import uncertainty
from nearspan.offline import nearest_segments
from nearspan.search import costs
from tests import oracle, problems
from tests.problems import seeded
from tests.search.test_counts import pilot_weights, poisson_fit
from tests.search.test_criteria import CRITERIA, penalty

GROUPS = np.arange(200) % 5


def subsets(points, most):
    return [chosen for size in range(most + 1) for chosen in combinations(points, size)]


def best_weights(rows, target, family, chosen, given):
    """For all the rows, or None unless the best fit on `chosen` and `given` needs each of `chosen`."""
    fits = []
    for face in subsets((*chosen, *given), len(chosen) + len(given)):
        own = oracle.least_squares(rows[list(face)], target, family) if face or family not in AFFINE else None
        if own is not None and not (family in NON_NEGATIVE and (own < 0).any()):
            weights = np.zeros(len(rows))
            weights[list(face)] = own
            fits.append((np.sum((weights @ rows - target) ** 2), weights))
    least = min((squared for squared, _ in fits), default=0.0)
    best = next((weights for squared, weights in fits if squared <= least * (1 + 1e-12) + 1e-24), None)
    return best if best is not None and best[list(chosen)].all() else None


def squares_sets(points, vector, family, k, criterion, exclude=(), include=(), groups=None, origin=False, **metric):
    """Each set's score, points, n weights and n x n covariance."""
    rows, target, _ = oracle.transformed(points, vector, family, **metric)
    n, d, given = len(points), len(target), [*include, *[len(points)] * origin]
    largest = max(min(k, d // 2), len(include), family in AFFINE and not origin)
    for chosen in subsets([j for j in range(n) if j not in (*exclude, *include)], largest - len(include)):
        listed = [*chosen, *include]
        weights = best_weights(rows, target, family, chosen, given)
        if weights is None or (groups is not None and len(set(groups[listed])) < len(listed)):
            continue
        free, squared = [*chosen, *given], np.sum((weights @ rows - target) ** 2)
        moves = np.eye(n + 1)[free]
        moves = moves[:-1] - moves[-1] if family in AFFINE else moves
        inverse = np.linalg.pinv((moves @ rows).T, rcond=1e-10)
        freedom = d - np.linalg.matrix_rank(inverse) - metric.get("intercept", False) if len(moves) else d
        covariance = squared / max(freedom, 1) * moves.T @ inverse @ inverse.T @ moves
        score = -1e6 + 100 * len(listed)  # of exact fits, the smallest tie
        if squared > 1e-22:
            score = d * np.log(squared) + penalty(criterion, len(listed), d, n - len(exclude))
        yield score, listed, weights[:n], covariance[:n, :n]


def counts_sets(points, vector, k, criterion, dispersion, include=(), dimension_weights=1.0):
    """As `squares_sets`, for points that reach every dimension."""
    weights = np.where(np.isnan(vector), 0.0, dimension_weights)
    points, counts, weights, n = points[:, weights > 0], vector[weights > 0], weights[weights > 0], len(points)
    omega = pilot_weights(points, counts, weights, dispersion)
    for chosen in subsets([j for j in range(n) if j not in include], k - len(include)):
        listed = [*chosen, *include]
        own, deviance = poisson_fit(points[listed], counts, omega)
        own[own * (points[listed] @ omega) < 1e-7 * (counts @ omega)] = 0.0
        needs_all = own[: len(chosen)].all() and len(np.unique(points[listed], axis=0)) == len(listed)  # not two copies
        if deviance < np.inf and needs_all:
            means, picks = own @ points[listed], np.eye(n)[listed]
            precisions = weights / np.where(means > 0, means + dispersion * means**2, np.inf)
            covariance = picks.T @ np.linalg.pinv(points[listed] * precisions @ points[listed].T) @ picks
            yield deviance + penalty(criterion, len(listed), len(counts), n), listed, own @ picks, covariance


def check(fits, row, sets, window=uncertainty.WINDOW, slack=1e-6):
    scores, members, weights, covariances = zip(*sets, strict=True)
    behind, weights, n = np.array(scores) - min(scores), np.array(weights), len(weights[0])
    odds = np.where(behind <= window, np.exp(-behind / 2), 0.0)
    shares = odds / odds.sum()
    probability = shares @ [np.isin(np.arange(n), each) for each in members]

    def error(sums, stated):
        within = np.einsum("s,sij,gi,gj->g", shares, np.array(covariances), sums, sums, optimize=True)
        return np.sqrt(np.maximum(within, 0) + shares @ (weights @ sums.T - stated) ** 2)

    assert fits.enumeration[row] == "complete"
    for fit in fits.with_nested():
        if np.isnan(fit.distance[row]):
            assert np.isnan([fit.probability[row], fit.weight_error[row]]).all()
            continue
        used = fit.indices[row] >= 0
        listed, near = (
            fit.indices[row, used],
            {"rtol": 10 * slack, "atol": 1e-7 * np.abs(shares @ weights).max() + 1e-12},
        )
        assert_allclose(fit.probability[row, used], probability[listed], atol=slack)
        assert not np.any([fit.probability[row, ~used], fit.weight_error[row, ~used]])
        if window < np.inf:
            assert_allclose(fit.weight_error[row, used], error(np.eye(n)[listed], fit.weights[row, used]), **near)
            sums = np.eye(5)[GROUPS[:n]].T[: len(fits.group_names)]
            assert_allclose(fit.group_weight_error[row], error(sums, fit.group_weights[row]), **near)
    rivals = fits.rival_indices[row]
    assert_allclose(fits.rival_probability[row], np.where(rivals < 0, 0, probability[rivals]), atol=slack)
    assert len(set(rivals[rivals >= 0]) - set(fits.indices[row])) == (rivals >= 0).sum()
    others = np.sort(np.append(np.delete(probability, fits.indices[row][fits.indices[row] >= 0]), [0] * 5))[::-1]
    assert_allclose(fits.rival_probability[row], others[:5], atol=slack)


def indexed(points):
    return Index(points, labels=[f"p{j}" for j in range(len(points))], groups=GROUPS[: len(points)])


def noisy_copies(rng, n, d):
    points = problems.duplicates(rng, n, d)[0]
    return points, problems.mixture(rng, points, 2, 0.3)


def exact_copies(rng, n, d):
    points = problems.duplicates(rng, n, d)[0]
    return points, problems.mixture(rng, points, 2, 0.0)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "kind",
    [
        problems.gaussian, problems.spectra, problems.regression, problems.zero_points, problems.low_rank,
        problems.exponentials, problems.extreme_units, problems.far_vector, noisy_copies, exact_copies,
    ],
)  # fmt: skip
def test_agrees_with_every_set(kind, family):
    rng = seeded("uncertainty", kind.__name__, family)
    for turn, k in enumerate((1, 2, 3, 4) * 2):
        points, vector = kind(rng, rng.integers(1, 9), rng.choice([1, 2, 5, 12, 300]) + 7 * (kind is exact_copies))
        criterion = (None, *CRITERIA)[turn % 3]
        fits = indexed(points).query(vector, k, family, criterion=criterion, uncertainty=True, time_limit=None)
        check(fits, 0, squares_sets(points, vector, family, k, criterion or "ebic"))


@pytest.mark.parametrize("family", FAMILIES)
def test_with_the_other_options(family):
    rng = seeded("uncertainty and options", family)
    for turn in range(40):
        points, vector = (problems.spectra, problems.regression, problems.inside)[turn % 3](rng, 8, 14)
        d, index, criterion = len(vector), indexed(points), (None, None, *CRITERIA)[turn % 5]
        choices = {
            "exclude": [5, 6],
            "include": [0, 1][: rng.integers(1, 3)],
            "origin": family in AFFINE,
            "intercept": True,
            "dimension_weights": rng.uniform(0, 3, d) * (np.arange(d) != 2),
        }
        rules = {name: value for name, value in choices.items() if rng.random() < 0.3}
        extras = {"top": 4, "epsilon": 0.1, "by_size": True, "one_per_group": True, "total_time_limit": 1000}
        extras |= {"min_gain": 0.0 if criterion else 0.1, "max_rmse": 0.0}
        options = {name: value for name, value in extras.items() if rng.random() < 0.3} | rules
        options |= {"k": 3, "family": family, "criterion": criterion, "time_limit": None}
        vector[rng.random(d) < 0.15 * (turn % 2)] = np.nan
        if turn % 4:
            options["vectors"] = vector
        else:
            options["members"], vector, rules["exclude"] = [7], points[7], [*rules.get("exclude", ()), 7]
        fits, plain = index.query(**options, uncertainty=True), index.query(**options)
        groups = GROUPS if "one_per_group" in options else None
        check(fits, 0, squares_sets(points, vector, family, 3, criterion or "ebic", groups=groups, **rules))
        for ours, theirs in zip(fits.with_nested(), plain.with_nested(), strict=True):
            assert_array_equal(ours.indices, theirs.indices)
            assert_array_equal(ours.status, theirs.status)
            assert_allclose([ours.distance, ours.lower_bound], [theirs.distance, theirs.lower_bound])


@pytest.mark.parametrize("dispersion", [0.0, 0.05, None])
def test_counts_agree_with_every_set(dispersion):
    rng = seeded("uncertain counts", str(dispersion))
    for turn in range(12):
        points = rng.dirichlet(np.ones(16), 6) * (rng.random((6, 16)) < 0.9)
        points[0] += 0.01
        if turn % 4 == 0:
            points[5] = points[1]
        vector = rng.poisson(10 ** rng.uniform(1, 3) * rng.dirichlet(np.ones(3)) @ points[:3]).astype(float)
        vector[rng.random(16) < 0.1 * (turn % 2)] = np.nan
        choices = {"include": [0], "dimension_weights": rng.uniform(0.5, 2, 16)}
        rules = {name: value for name, value in choices.items() if rng.random() < 0.4}
        criterion = (None, *CRITERIA)[turn % 4]
        options = {"loss": "counts", "dispersion": dispersion, "criterion": criterion, "time_limit": None, "top": 2}
        fits = indexed(points).query(vector, 3, "cone", uncertainty=True, **options, **rules)
        check(fits, 0, counts_sets(points, vector, 3, criterion or "ebic", fits.dispersion[0], **rules), slack=2e-4)


def test_odd_counts():
    vectors = [[0, 0, 0], [9, 0, 7], [3, 4, 0], [np.nan] * 3]
    fits = Index([[1.0, 0, 0], [0, 2, 0]]).query(vectors, 1, "cone", loss="counts", dispersion=0, uncertainty=True)
    assert fits.status.tolist() == ["optimal", "optimal", "infeasible", "no_data"]
    assert fits.enumeration.tolist() == ["complete", "complete", "complete", "no_data"]
    assert_allclose(fits.probability[:, 0], [0, 1, np.nan, np.nan])
    assert_allclose(fits.weight_error[:, 0], [0, 3, np.nan, np.nan], rtol=1e-4)
    assert (fits.rival_indices == -1).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_window_changes_a_probability_little(family):
    points, vector = problems.spectra(seeded("window", family), 12, 30)
    fits = indexed(points).query(vector, 3, family, uncertainty=True, time_limit=None)
    check(fits, 0, squares_sets(points, vector, family, 3, "ebic"), window=np.inf, slack=0.01)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_window_prunes_no_likely_set(family, threads, monkeypatch):
    """On problems large enough for the bounds, against a list of the best sets that no window has cut."""
    monkeypatch.setattr(costs, "SOLO_WORK", 0.0)
    rng, compared = seeded("pruned windows", family), 0
    for turn in range(12):
        kind, n, k = ((problems.regression, 16, 8), (problems.spectra, 60, 4))[turn % 2]
        points, vector = kind(rng, n, 60)
        options = {"k": k, "family": family, "criterion": "ebic", "time_limit": None, "uncertainty": True}
        fits = indexed(points).query(vector, **options, threads=threads)
        with monkeypatch.context() as patch:
            patch.setattr(uncertainty.Scoring, "window", lambda self, width: np.full(len(self.in_use), np.inf))
            uncut = indexed(points).query(vector, **options, threads=1)
        compared += fits.enumeration[0] == "complete"
        for name in ("probability", "weight_error", "rival_probability"):
            assert_allclose(getattr(fits, name), getattr(uncut, name), atol=1e-9)
    assert compared >= 10


def test_blocks_and_threads_change_nothing(monkeypatch):
    rng = seeded("blocks")
    points = problems.spectra(rng, 9, 20)[0]
    vectors = np.array([problems.mixture(rng, points, 2, 0.05) for _ in range(9)])
    vectors[rng.random(vectors.shape) < 0.05], vectors[4], vectors[5] = np.nan, np.nan, 0.0
    monkeypatch.setattr(uncertainty, "_BLOCK_BYTES", 0)
    monkeypatch.setattr(uncertainty, "_VALUES_FOR_A_THREAD", 1)
    done = []
    fits = indexed(points).query(vectors, 3, "cone", uncertainty=True, threads=2, time_limit=None, progress=done.append)
    for row in (0, 1, 2, 3, 5, 6, 7, 8):
        check(fits, row, squares_sets(points, vectors[row], "cone", 3, "ebic"))
    assert (fits.enumeration[4], fits.rival_indices[4, 0], fits.notes) == ("no_data", -1, ())
    assert np.isnan(fits.probability[4]).all()
    assert done[-1] == pytest.approx(1)
    assert indexed(points).query(vectors[:0], 3, "cone", uncertainty=True).probability.shape == (0, 3)


def test_copies_share_an_exact_fit():
    points = seeded("copies").random((20, 500))
    points[7] = points[3]
    fits = indexed(points).query(0.7 * points[3] + 0.3 * points[9], 4, "cone", criterion="bic", uncertainty=True)
    assert_allclose(fits.probability, [[0.5, 1, 0, 0]])
    assert_allclose(fits.weight_error, [[0.7 / np.sqrt(2), 0, 0, 0]], atol=1e-12)
    assert fits.rival_labels.tolist() == [["p7", None, None, None, None]]


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"total_time_limit": 0}])
def test_running_out_of_time_is_said(limit):
    rng = seeded("late")
    points = problems.spectra(rng, 200, 50)[0]
    fits = Index(points).query(problems.mixture(rng, points, 8, 1e-3), 6, "subspace", uncertainty=True, **limit)
    assert fits.enumeration.tolist() == ["unproven"]
    assert "time runs out" in fits.notes[0]
    assert np.isfinite([fits.probability, fits.weight_error]).all()


def test_the_cap_on_sets_is_said():
    points = np.repeat(seeded("cap").random((2, 30)), 50, axis=0)
    for noise in (0.0, 0.01):
        vectors = [points[0] + points[-1] + noise * np.cos(np.arange(30)), points[0]]
        fits = Index(points).query(vectors, 2, "cone", uncertainty=True, time_limit=None)
        assert fits.enumeration.tolist() == ["capped", "complete"]
        assert "2,000" in fits.notes[0]
        assert fits.probability[1, 0] == pytest.approx(1 / 50)


def test_the_sets_of_many_vectors_are_not_held_at_once():
    rng = seeded("memory")
    index, peaks = Index(rng.random((70, 10))), []
    index.query(np.ones(10), 2, "cone", uncertainty=True)
    for m in (200, 1000):
        tracemalloc.start()
        index.query(rng.random((m, 10)), 2, "cone", uncertainty=True, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 800 * 2000  # bytes: the answers alone, where a vector's sets take 200,000


def test_what_cannot_enumerate_refuses_by_name():
    points = seeded("refusals").random((12, 6))
    for build in ({"kind": "graph"}, {"kind": "induced", "family": "simplex", "k": 2}):
        with pytest.raises(InvalidOption, match=r"cannot honour uncertainty.*kind 'gram'\.$"):
            Index(points, **build).query(points[0], 2, "simplex", uncertainty=True)
    with pytest.raises(InvalidOption, match="cannot honour uncertainty"):
        nearest_segments(points, points[0], uncertainty=True)
