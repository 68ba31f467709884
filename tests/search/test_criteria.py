"""Choosing the size, against brute force and against a search of each size in turn."""

from math import comb, log

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import AFFINE, FAMILIES
from nearspan.errors import InvalidOption
from nearspan.search import costs
from tests import oracle, problems
from tests.problems import seeded

CRITERIA = ("aic", "bic", "ebic")


def penalty(criterion, size, d, usable):
    sets = sum(comb(usable, fewer) for fewer in range(size + 1))
    return {"aic": 2 * size, "bic": size * log(d), "ebic": size * log(d) + 2 * log(sets)}[criterion]


def check(fits, points, vector, family, k, criterion, epsilon=0.0, **rules):
    """Each rank's score is its own, and no rival beats it by more than its status allows."""
    n, include = len(points), set(rules.get("include", ()))
    d = int(np.sum(~np.isnan(vector) & (np.asarray(rules.get("dimension_weights", 1.0)) > 0)))
    usable = n - len(rules.get("exclude", ()))
    largest = max(min(k, d // 2), len(include), family in AFFINE and not rules.get("origin"))
    rivals, scale = oracle.candidates(points, vector, family, largest, **rules)
    for rank, fit in enumerate([fits, *(fits.alternatives or ())]):
        if np.isnan(fit.distance[0]):
            continue
        oracle.check_fit(fit, 0, points, vector, family, k, **rules)
        size, distance = (fit.indices[0] >= 0).sum(), fit.distance[0] / scale
        own = penalty(criterion, size, d, usable)
        assert size <= largest
        if fit.score[0] == -np.inf:
            exact = [rival for rival in rivals if rival.squared < 1e-28 and rival.slack < 1e-10]
            assert (
                rank or all(len(rival.points - {n} | include) >= size for rival in exact) or fit.status[0] == "unproven"
            )
            continue
        assert fit.score[0] == pytest.approx(d * (2 * log(fit.distance[0]) - log(d)) + own)
        factors = [
            np.exp((penalty(criterion, len(rival.points - {n} | include), d, usable) - own) / d) for rival in rivals
        ]
        least = sorted(rival.allowance(distance) * factor for rival, factor in zip(rivals, factors, strict=True))[
            min(rank, len(rivals) - 1)
        ]
        assert (fit.lower_bound[0] / scale) ** 2 <= least * (1 + 1e-12)
        if fit.status[0] == "optimal":
            assert distance**2 <= least * (1 + 1e-12)
        if fit.status[0] == "within_epsilon":
            assert fit.distance[0] <= (1 + epsilon) * fit.lower_bound[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_no_set_scores_less(kind, family):
    rng = seeded("criteria", kind.__name__, family)
    for turn, k in enumerate((1, 2, 3, 5) * 3):
        points, vector = kind(rng, rng.integers(1, 10), rng.integers(1, 16))
        fits = Index(points).query(vector, k, family, criterion=CRITERIA[turn % 3], time_limit=None)
        check(fits, points, vector, family, k, CRITERIA[turn % 3])
        assert fits.status[0] == "optimal" or family == "flat"


@pytest.mark.parametrize("family", FAMILIES)
def test_with_the_other_options(family):
    rng = seeded("criteria and options", family)
    for turn in range(90):
        kind = (problems.spectra, problems.planted, problems.regression, problems.duplicates)[turn % 4]
        points, vector = kind(rng, 8, 14)
        groups, d = [*"abcde", *rng.choice([*"abcde"], 3)], len(vector)
        choices = {
            "exclude": [6, 7],
            "include": [0, 1][: rng.integers(1, 3)],
            "groups": groups,
            "origin": family in AFFINE,
            "intercept": True,
            "dimension_weights": rng.uniform(0, 3, d) * (np.arange(d) != 2),
        }
        rules = {name: value for name, value in choices.items() if rng.random() < 0.3}
        extras = {"top": 4, "epsilon": 0.1, "by_size": True, "time_limit": 0}
        options = {"time_limit": None} | {name: value for name, value in extras.items() if rng.random() < 0.25}
        options |= {name: value for name, value in rules.items() if name != "groups"}
        vector[rng.random(d) < 0.1 * (turn % 2)] = np.nan
        index, criterion = Index(points, groups=groups), CRITERIA[turn % 3]
        fits = index.query(vector, 4, family, criterion=criterion, one_per_group="groups" in rules, **options)
        check(fits, points, vector, family, 4, criterion, options.get("epsilon", 0.0), **rules)
        assert fits.status[0] != "unproven" or options["time_limit"] == 0
        if "by_size" in options:
            oracle.check(fits.by_size[2], 0, points, vector, family, 3, options.get("epsilon", 0.0), **rules)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_larger_problems_agree_with_each_size_in_turn(family, threads, monkeypatch):
    monkeypatch.setattr(costs, "SOLO_WORK", 0.0)
    rng = seeded("sizes in turn", family)
    for turn in range(24):
        kind, n, k = ((problems.regression, 30, 12), (problems.spectra, 90, 4), (problems.inside, 26, 7))[turn % 3]
        points, vector = kind(rng, n, 40)
        index, criterion = Index(points), CRITERIA[turn // 3 % 3]
        fits = index.query(vector, k, family, criterion=criterion, by_size=True, time_limit=None, threads=threads)
        least = min(size.score[0] for size in fits.by_size)
        assert fits.status[0] == "optimal"
        assert fits.score[0] == pytest.approx(least, abs=1e-4) or (fits.score[0] < least and fits.indices[0, 0] < 0)
        for limit in (1e-9, 1e-4, 1e-3):
            late = index.query(vector, k, family, criterion=criterion, time_limit=limit, threads=threads)
            at_bound = late.score[0] + 2 * len(vector) * log(late.lower_bound[0] / late.objective[0] + 1e-300)
            assert at_bound <= fits.score[0] + 1e-4


@pytest.mark.parametrize("kind", ["gram", "graph"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_smallest_exact_fit_wins(family, kind):
    points = seeded("exact").random((1200, 40))
    fits = Index(points, kind=kind).query([0.6 * points[3] + 0.4 * points[9], points[5]], 5, family, criterion="bic")
    assert fits.indices.tolist() == [[3, 9, -1, -1, -1], [5, -1, -1, -1, -1]]
    assert (fits.score == -np.inf).all()
    assert (fits.status == "optimal").all() or kind == "graph"


def test_sizes_stop_at_half_the_dimensions():
    points, vector = problems.gaussian(seeded("half"), 30, 6)
    fits = Index(points).query(vector, 6, "subspace", criterion="aic")
    assert (fits.indices >= 0).sum() == 3
    assert "half the dimensions" in fits.notes[0]


def test_a_criterion_is_refused_with_min_gain():
    with pytest.raises(InvalidOption, match="criterion and min_gain"):
        Index([[1.0]]).query([1.0], 1, "cone", criterion="bic", min_gain=0.1)


@pytest.mark.parametrize("family", ["flat", "simplex"])
def test_a_near_point_with_no_place_does_not_hide_the_given_ones(family):
    alone = Index([[1.0]]).query([1 - 1e-16], 2, family, criterion="bic", origin=True)
    assert (alone.status[0], alone.origin_weight[0], alone.distance[0]) == ("optimal", 1, pytest.approx(1))
    given = Index([[4.0, 5], [1, 1]]).query([1, 1 - 1e-16], 2, family, criterion="bic", include=[0])
    assert (given.status[0], given.indices[0].tolist(), given.distance[0]) == ("optimal", [0, -1], pytest.approx(5))


def test_the_last_refit_does_not_undo_a_divided_proof():
    rng = seeded("refit and threads")
    for _ in range(40):
        points = rng.dirichlet(np.full(24, 3), 40)
        vector = points[0] + points[1] + rng.normal(0, 1e-4, 24)
        assert (
            Index(points).query(vector, 6, "subspace", criterion="aic", threads=2, time_limit=None).status[0]
            == "optimal"
        )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("family", ["subspace", "flat"])
def test_a_fit_on_all_the_points_does_not_excuse_the_smaller_sizes(family, criterion):
    """Three points that nearly cancel explain the vector, and forward selection takes three noisy stand-ins first."""
    rng = seeded("stand-ins", family, criterion)
    for _ in range(5):
        points = rng.normal(size=(6, 40))
        points[1:3] = points[0] + 0.2 * points[1:3]
        signal = np.array([3.0, -1.0, -1.0]) @ points[:3]
        points[3:] = signal + 0.1 * points[3:]
        vector = signal + 0.003 * rng.normal(size=40)
        fits = Index(points).query(vector, 6, family, criterion=criterion, time_limit=None)
        check(fits, points, vector, family, 6, criterion)
