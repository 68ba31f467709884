"""Bounds on weights and the ridge, as a caller gives them. tests/search holds the proofs' own tests."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nearspan import Index
from nearspan.errors import InvalidOption
from nearspan.offline import nearest_segments
from tests import oracle

rng = np.random.default_rng(13)
POINTS, VECTORS = rng.random((6, 9)), rng.random((4, 9))
LABELS = list("abcdef")
INDEX = Index(POINTS, LABELS)
EACH = {"min_weight": 0.1, "max_weight": 0.5, "min_origin": 0.1, "max_origin": 0.5, "ridge": 0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_weight": 0.6, "max_weight": 0.5}, "min_weight is above max_weight: 0.6 against 0.5"),
        ({"min_weight": 0.2, "max_weight": [1, 1, 0.1, 1, None, 1]}, "min_weight is above max_weight for point 'c'"),
        ({"min_origin": 0.6, "max_origin": 0.5, "origin": True}, "min_origin is above max_origin"),
        ({"max_weight": [0.5] * 5}, "max_weight has 5 values for 6 points"),
        ({"min_weight": [0.1]}, "min_weight has 1 values for 6 points"),
        ({"min_weight": []}, "min_weight has 0 values"),
        ({"min_origin": 0}, "min_origin .* needs origin"),
        ({"max_origin": 0.8}, "max_origin .* needs origin"),
        ({"max_weight": -0.1}, "max_weight is below 0.* 'flat'"),
        ({"max_weight": [1, -0.1, 1, 1, 1, 1], "family": "cone"}, "max_weight is below 0 for point 'b'.* 'subspace'"),
        ({"max_origin": -0.1, "origin": True}, "max_origin is below 0"),
        ({"max_weight": np.nan}, r"^max_weight must be finite\.$"),
        ({"min_weight": np.inf}, r"^min_weight must be finite\.$"),
        ({"max_weight": np.array([1, 1, np.nan, 1, 1, 1])}, r"^max_weight\[2\] must be finite\.$"),
        ({"max_weight": "half"}, r"^max_weight must be a number\.$"),
        ({"max_weight": pd.Series(0.5, list("abcde"))}, "max_weight.* does not name each point"),
        ({"max_weight": pd.Series(0.5, list("uvwxyz"))}, "max_weight.* does not name each point"),
        ({"min_weight": {"a": 0.1}}, "min_weight.* does not name each point"),
        ({"ridge": -1}, "ridge"),
        ({"ridge": 1, "loss": "counts", "family": "cone"}, "loss=counts cannot honour ridge"),
        ({"min_weight": 0, "loss": "counts", "family": "cone"}, "loss=counts cannot honour min_weight"),
    ],
)
def test_bounds_that_make_no_sense_are_refused_by_name(options, message):
    with pytest.raises(InvalidOption, match=message) as refusal:
        INDEX.query(VECTORS, 3, **{"family": "simplex"} | options)
    assert refusal.value.options[0] in options


@pytest.mark.parametrize("name", EACH)
def test_what_cannot_honour_them_says_so(name):
    options = {name: EACH[name]} | ({"origin": True} if name.endswith("origin") else {})
    with pytest.raises(InvalidOption, match=f"select cannot honour {name}"):
        INDEX.select(VECTORS, 2, **{name: EACH[name]})
    with pytest.raises(InvalidOption, match=f"cannot honour {list(options)[-1]}"):
        nearest_segments(POINTS, VECTORS, **options)
    with pytest.raises(InvalidOption, match=f"cannot honour {list(options)[-1]}"):
        Index(POINTS, kind="induced", family="simplex", k=2).query(VECTORS, **options)


def test_an_induced_index_keeps_a_smaller_limit_on_k():
    with pytest.raises(InvalidOption, match="k must be at most 32"):
        Index(POINTS, kind="induced", family="flat", k=33)


def bounds_of(n, least=-np.inf, most=np.inf, origin=(-np.inf, np.inf)):
    return np.column_stack([[np.broadcast_to(least, n), np.broadcast_to(most, n)], origin])


CAPS = np.array([0.1, np.inf, 0.2, 0.3, 0.15, 0.25])


@pytest.mark.parametrize(
    "caps",
    [
        CAPS,
        [0.1, None, 0.2, 0.3, 0.15, 0.25],
        pd.Series(CAPS),
        pd.Series(CAPS, LABELS).sort_values(),
        pd.Series([9, *CAPS], ["another", *LABELS]),
        dict(sorted(zip(LABELS, CAPS, strict=True), reverse=True)),
    ],
    ids=["array", "list", "counted series", "sorted series", "longer series", "dictionary"],
)
def test_each_point_gets_its_own_bound(caps):
    fits = INDEX.query(VECTORS, 3, "simplex", max_weight=caps, min_weight=0.1)
    for row, vector in enumerate(VECTORS):
        oracle.check(fits, row, POINTS, vector, "simplex", 3, bounds=bounds_of(6, 0.1, CAPS))
    assert set(fits.status) == {"optimal"}


def test_a_lower_bound_that_the_family_overrides_is_noted():
    fits = INDEX.query(VECTORS, 3, "simplex", min_weight=-0.05)
    assert "'flat' allows negative weights" in fits.notes[0]
    assert_allclose(fits.distance, INDEX.query(VECTORS, 3, "simplex").distance)
    assert not INDEX.query(VECTORS, 3, "flat", min_weight=-0.05).notes


def test_small_sizes_are_infeasible_where_larger_ones_are_not():
    options = {"k": 5, "family": "simplex", "max_weight": 0.4}
    fits = INDEX.query(VECTORS, **options, by_size=True)
    assert [size.status[0] for size in fits.by_size] == 2 * ["infeasible"] + 3 * ["optimal"]
    for size, each in enumerate(fits.by_size, 1):
        oracle.check(each, 0, POINTS, VECTORS[0], "simplex", size, bounds=bounds_of(6, most=0.4))
    fewest = INDEX.query(VECTORS, **options, min_gain=1e6)
    assert set(fewest.status) == {"optimal"}
    assert_allclose(fewest.distance, fits.by_size[2].distance)


def test_a_criterion_tries_the_fewest_points_that_the_caps_need_even_past_half_the_dimensions():
    fits = INDEX.query(VECTORS, 6, "simplex", max_weight=0.2, criterion="bic")
    assert set(fits.status) == {"optimal"}
    assert ((fits.indices >= 0).sum(axis=1) == 5).all()
    assert_allclose(fits.score, 9 * np.log(fits.distance**2 / 9) + 5 * np.log(9))


@pytest.mark.parametrize("bounds", [{"max_weight": 0.3}, {"min_weight": 0.6, "max_weight": 0.7}], ids=["caps", "gap"])
@pytest.mark.parametrize(
    "options",
    [{"top": 3}, {"min_gain": 0.1}, {"criterion": "bic"}, {"uncertainty": True}, {"total_time_limit": 9}],
    ids=str,
)
def test_an_infeasible_fit_has_no_points_and_no_numbers(bounds, options):
    vectors = np.vstack([VECTORS, np.full(9, np.nan)])
    vectors[0, 0] = np.nan
    index = Index(POINTS, LABELS, list("xyzxyz"))
    fits = index.query(vectors, 3, "flat", max_rmse=0, reconstruct=True, intercept=True, **bounds, **options)
    assert fits.status.tolist() == 4 * ["infeasible"] + ["no_data"]
    assert (fits.indices == -1).all()
    numbers = [values for _, values in fits.measures() if values.dtype.kind == "f"]
    assert all(np.isnan(values).all() for values in (fits.distance, fits.lower_bound, fits.dense(), *numbers))
    assert fits.to_frame().status.tolist() == fits.status.tolist()


def test_the_objective_holds_the_ridge_and_the_distance_does_not():
    fits = INDEX.query(VECTORS, 3, "flat", ridge=0.7, origin=True, intercept=True, reconstruct=True, criterion="aic")
    residuals = np.linalg.norm(fits.fitted - VECTORS, axis=1)
    assert_allclose([fits.distance, 3 * fits.rmse], [residuals, residuals])
    assert_allclose(fits.objective**2, residuals**2 + 0.7 * (fits.weights**2).sum(axis=1))
    assert_allclose(fits.lower_bound, fits.objective)
    assert_allclose(fits.score, 9 * np.log(fits.objective**2 / 9) + 2 * (fits.indices >= 0).sum(axis=1))


def test_bounds_follow_the_points_through_resampling():
    grid, between = np.arange(400, 850, 50), np.arange(425, 800, 100)
    index = Index(POINTS, dimensions=[f"{each} nm" for each in grid])
    fits = index.query(VECTORS[:, :4], 3, "cone", dimensions=[f"{each} nm" for each in between], max_weight=CAPS)
    resampled = np.array([np.interp(between, grid, point) for point in POINTS])
    assert_allclose(fits.distance, Index(resampled).query(VECTORS[:, :4], 3, "cone", max_weight=CAPS).distance)


@pytest.mark.parametrize("family", ["subspace", "flat"])
def test_a_ridge_is_a_normal_prior_on_the_weights(family):
    chosen = [0, 2, 5]
    fits = INDEX.query(VECTORS[0], 3, family, include=chosen, ridge=0.5, uncertainty=True)
    own, moves = POINTS[fits.indices[0]], np.eye(3) if family == "subspace" else np.eye(3)[1:] - np.eye(3)[0]
    covariance = moves.T @ np.linalg.inv(moves @ (own @ own.T + 0.5 * np.eye(3)) @ moves.T) @ moves
    assert_allclose(fits.weight_error[0], np.sqrt(fits.objective[0] ** 2 / 9 * covariance.diagonal()))


def test_under_bounds_only_the_sets_that_can_meet_them_compete():
    options = {"k": 3, "family": "simplex", "min_weight": 0.15, "max_weight": 0.6, "criterion": "bic"}
    fits = INDEX.query(VECTORS[0], **options, uncertainty=True)
    rivals, scale = oracle.candidates(POINTS, VECTORS[0], "simplex", 3, bounds=bounds_of(6, 0.15, 0.6))
    scores = np.array([9 * np.log(each.squared * scale**2 / 9) + len(each.points) * np.log(9) for each in rivals])
    odds = np.exp((scores.min() - scores) / 2)
    odds[odds < 1e-3] = 0
    listed = fits.indices[0][fits.indices[0] >= 0]
    expected = [odds @ [point in each.points for each in rivals] / odds.sum() for point in listed]
    assert fits.enumeration[0] == "complete"
    assert_allclose(fits.probability[0, : len(listed)], expected)
    pinned = INDEX.query(VECTORS[0], 2, "cone", include=[0, 1], min_weight=0.3, max_weight=0.3, uncertainty=True)
    assert not pinned.weight_error.any()


def test_errors_cover_weights_that_lie_within_their_bounds():
    rng = np.random.default_rng(0)
    points, truth = rng.random((10, 40)), np.zeros((300, 10))
    for weights in truth:
        while not 0.2 <= (drawn := rng.dirichlet(np.ones(3))).min() <= drawn.max() <= 0.45:
            pass
        weights[rng.choice(10, 3, replace=False)] = drawn
    vectors = truth @ points + 0.12 * rng.standard_normal((300, 40))
    fits = Index(points).query(vectors, 3, "simplex", min_weight=0.2, max_weight=0.45, uncertainty=True)
    true = np.take_along_axis(truth, fits.indices, axis=1)
    assert 0.93 < (np.abs(true - fits.weights) <= 2 * fits.weight_error).mean() < 0.995
    assert fits.probability.mean() == pytest.approx((true > 0).mean(), abs=0.03)
