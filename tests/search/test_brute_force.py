"""The public answers, against brute force on the original vectors."""

from itertools import combinations

import numpy as np
import pytest

from nearspan import Index
from nearspan.core.options import AFFINE, FAMILIES
from tests import oracle, problems
from tests.problems import seeded

OPTIONS = (
    *("exclude", "include", "one_per_group", "origin", "intercept", "dimension_weights", "missing"),
    *("top", "by_size", "min_gain", "members", "epsilon", "reconstruct", "only", "only_groups", "exclude_groups"),
)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", problems.KINDS)
def test_answers_are_optimal(kind, family):
    rng = seeded(kind.__name__, family)
    for k in (1, 2, 3, 4, 5) * 3:
        points, vector = kind(rng, rng.integers(1, 11), rng.integers(1, 9))
        fits = Index(points).query(vector, k=k, family=family, time_limit=None)
        oracle.check(fits, 0, points, vector, family, k)
        # The one thing left unproven is a flat through points that, seen from the vector, nearly coincide.
        spreads, nearest = (
            np.linalg.norm(points[:, None] - points, axis=2),
            np.linalg.norm(points - vector, axis=1).min(),
        )
        is_far = family == "flat" and ((spreads > 0) & (spreads < nearest / 3e4)).any()
        assert fits.status[0] == "optimal" or is_far


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", [problems.outlier, problems.clusters, problems.near_a_point, problems.uneven_norms])
def test_far_alternatives_do_not_blur_the_best(kind, family):
    rng = seeded("alternatives", kind.__name__, family)
    for k in (1, 2, 3) * 4:
        points, vector = kind(rng, 7, 5)
        fits = Index(points).query(vector, k=k, family=family, top=int(rng.choice([3, 8, 70])), time_limit=None)
        oracle.check(fits, 0, points, vector, family, k)
        if k == 1 and family in AFFINE:
            distances = np.sort(np.linalg.norm(points - vector, axis=1))[: len(fits.alternatives) + 1]
            ranked = [fit.distance[0] for fit in (fits, *fits.alternatives)][: len(distances)]
            assert ranked == pytest.approx(distances, rel=1e-6)


def test_a_set_is_listed_once_whatever_the_origin_adds():
    """Among far clusters, the origin may add so little that a set also looks best without it."""
    rng = seeded("once")
    for _ in range(150):
        points = rng.normal(size=(14, 40)) + 1e5 * rng.normal(size=(2, 40))[rng.integers(0, 2, 14)]
        vector = rng.dirichlet(np.ones(14)) @ points
        fits = Index(points).query(vector, k=3, family="simplex", origin=True, top=40, time_limit=None)
        sets = [frozenset(fit.indices[0]) for fit in (fits, *fits.alternatives) if fit.distance[0] >= 0]
        assert len(set(sets)) == len(sets)


@pytest.mark.parametrize("names", [*combinations(OPTIONS, 1), *combinations(OPTIONS, 2), OPTIONS], ids="+".join)
def test_options_alone_and_in_pairs(names):
    rng = seeded(*names)
    for family in FAMILIES:
        if "origin" in names and family not in AFFINE:
            continue
        for k, kind in ((2, problems.gaussian), (3, problems.spectra), (4, problems.inside)):
            check_options(rng, names, family, k, *kind(rng, 8, 9))


def check_options(rng, names, family, k, points, vector):
    n, d = points.shape
    order, groups = rng.permutation(n).tolist(), [*"abcde", *rng.choice([*"abcde"], n - 5)]
    member, spare = order.pop(), [j for j in order if j < 5]
    include = spare[: rng.integers(1, 3)]
    others = [j for j in order if j not in include]
    other_groups = sorted(set(groups) - {groups[j] for j in include})
    values = {
        "exclude": others[:2],
        "only": [j for j in range(n) if j != others[2]],
        "only_groups": sorted(set(groups) - {other_groups[0]}),
        "exclude_groups": other_groups[1:2],
        "include": include,
        "dimension_weights": rng.uniform(0, 3, d) * (np.arange(d) != 2),
        "top": 6,
        "min_gain": 0.15,
        "epsilon": 0.1,
    }
    options = {name: values.get(name, True) for name in names if name not in ("missing", "members")}
    rules = {name: options[name] for name in ("include", "origin", "intercept", "dimension_weights") if name in names}
    rules["exclude"] = [
        j
        for j in range(n)
        if j in options.get("exclude", ())
        or j not in options.get("only", [j])
        or groups[j] in options.get("exclude_groups", ())
        or groups[j] not in options.get("only_groups", groups)
    ]
    if "one_per_group" in names:
        rules["groups"] = groups
    if "members" in names:
        vector, options["members"], rules["exclude"] = points[member], [member], [*rules["exclude"], member]
    else:
        options["vectors"] = vector = np.where((np.arange(d) == 4) & ("missing" in names), np.nan, vector)
    fits = Index(points, groups=groups).query(k=k, family=family, time_limit=None, **options)

    epsilon, least = options.get("epsilon", 0.0), len(rules.get("include", "1"))
    claims = ("optimal", "within_epsilon") if epsilon else ("optimal",)
    assert fits.status[0] in claims
    best = {}
    for size in range(least, k + 1):
        rivals, scale = best[size] = oracle.candidates(points, vector, family, size, **rules)
        if "by_size" in names:
            oracle.check(fits.by_size[size - 1], 0, points, vector, family, size, epsilon, **rules)
            assert fits.by_size[size - 1].status[0] in claims
    if "by_size" in names:
        assert all(np.isnan(small.distance[0]) for small in fits.by_size[: least - 1])
    oracle.check_fit(fits, 0, points, vector, family, k, **rules)
    if "min_gain" in names and epsilon:
        assert fits.distance[0] <= 1.15 * 1.1 * np.sqrt(rivals[0].squared) * scale
        return
    if "min_gain" in names:
        size = min(size for size in best if best[size][0][0].squared <= 1.15**2 * rivals[0].squared)
        rivals, scale = best[size]
        assert (fits.indices[0] >= 0).sum() <= size

    for rank, fit in enumerate([fits, *(fits.alternatives or ())]):
        if rank >= len(rivals):
            assert np.isnan(fit.distance[0])
            continue
        oracle.check_fit(fit, 0, points, vector, family, k, **rules)
        expected = np.sqrt(rivals[rank].squared) * scale
        assert expected * (1 - 1e-9) <= fit.distance[0] <= expected * (1 + epsilon) * (1 + 1e-9)
        assert fit.lower_bound[0] <= expected * (1 + 1e-9)
        used = fit.indices[0] >= 0
        totals = [sum(fit.weights[0][used][np.array(groups)[fit.indices[0][used]] == name]) for name in fit.group_names]
        np.testing.assert_allclose(fit.group_weights[0], totals, atol=1e-12)
        fitted = fit.weights[0] @ points[fit.indices[0]] + (fit.intercept[0] if "intercept" in names else 0)
        squares = rules.get("dimension_weights", 1.0) * (fitted - vector) ** 2
        assert np.sqrt(np.nansum(squares)) == pytest.approx(fit.distance[0], rel=1e-9)
        if "reconstruct" in names:
            np.testing.assert_allclose(fit.fitted[0], fitted, atol=1e-12)
