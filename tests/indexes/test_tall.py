"""Tall data, reduced by QR: against brute force, and against the search on the original dimensions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearspan import Index, indexes
from nearspan.core.options import AFFINE, FAMILIES
from nearspan.indexes import tall
from tests import oracle, problems
from tests.problems import seeded
from tests.search.test_brute_force import OPTIONS, check_options

rng = seeded("tall")
POINTS = rng.random((9, 10_001)) + rng.random(10_001)
VECTORS = rng.dirichlet(np.ones(9), 3) @ POINTS + 3 * rng.standard_normal((3, 10_001)) + 0.5
WEIGHTS = rng.random(10_001) * (rng.random(10_001) < 0.9)


@pytest.fixture
def all_are_tall(monkeypatch):
    monkeypatch.setattr(indexes, "_TALL_DIMENSIONS", 1)
    monkeypatch.setattr(tall, "_RUN", 7)
    assert isinstance(Index(np.eye(3))._structure, tall.Tall)


@pytest.mark.parametrize("kind", problems.KINDS)
def test_the_contract_holds_on_the_original_vectors(kind, all_are_tall):
    rng = seeded("tall", kind.__name__)
    for family in FAMILIES:
        for k in (1, 2, 3, 4) * 2:
            points, vector = kind(rng, rng.integers(2, 8), rng.integers(20, 60))
            options = {"intercept": rng.random() < 0.4, "origin": family in AFFINE and rng.random() < 0.3}
            options |= {"dimension_weights": rng.random(len(vector)) ** 8} if rng.random() < 0.3 else {}
            fits = Index(points).query(vector, k, family, time_limit=None, **options)
            oracle.check(fits, 0, points, vector, family, k, **options)
            assert fits.status[0] == "optimal" or family == "flat"


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option(name, all_are_tall):
    rng = seeded("tall", name)
    for family in AFFINE if name == "origin" else FAMILIES:
        check_options(rng, (name, "intercept"), family, 3, *problems.spectra(rng, 8, 30))


@pytest.mark.parametrize("gaps", ["none", "shared", "own"])
@pytest.mark.parametrize(
    "options",
    [
        {"family": "subspace", "criterion": "bic", "intercept": True, "uncertainty": True, "reconstruct": True},
        {"family": "simplex", "origin": True, "dimension_weights": WEIGHTS, "intercept": True, "uncertainty": True},
        {"family": "flat", "ridge": 30.0, "min_gain": 1e-4},
        {"family": "cone", "loss": "counts", "dispersion": 0.1},
    ],
    ids=lambda options: options["family"],
)
def test_every_field_is_as_without_the_reduction(options, gaps, monkeypatch):
    vectors = np.abs(VECTORS)
    vectors[{"none": 0, "shared": slice(None), "own": 1}[gaps], : 0 if gaps == "none" else 700] = np.nan
    options = options | {"k": 2 if "loss" in options else 5, "by_size": True, "top": 3, "time_limit": None}
    reduced = Index(POINTS, groups=list("abc" * 3)).query(vectors, **options)
    monkeypatch.setattr(indexes, "_TALL_DIMENSIONS", np.inf)
    whole = Index(POINTS, groups=list("abc" * 3)).query(vectors, **options)
    for ours, theirs in zip(reduced.with_nested(), whole.with_nested(), strict=True):
        for name, expected in vars(theirs).items():
            if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
                assert_allclose(getattr(ours, name), expected, rtol=1e-8, atol=1e-9, err_msg=name)
            elif isinstance(expected, np.ndarray):
                assert (getattr(ours, name) == expected).all(), name


def test_a_metric_is_factorised_once_and_nothing_is_saved_of_it(monkeypatch):
    made, basis = [], tall.Basis
    monkeypatch.setattr(tall, "Basis", lambda *given: made.append(given) or basis(*given))
    index = Index(POINTS)
    for options in ({"by_size": True}, {"top": 9}, {"criterion": "bic", "uncertainty": True}):
        for family in FAMILIES:
            fits = index.query(VECTORS, 4, family, intercept=True, **options)
    assert len(made) == 1
    assert 2 * POINTS.nbytes < index.nbytes < 2.5 * POINTS.nbytes
    saved = pickle.dumps(index)
    assert len(saved) < 1.01 * POINTS.nbytes
    assert_allclose(pickle.loads(saved).query(VECTORS, 4, family, intercept=True, **options).weights, fits.weights)


def test_constant_and_repeated_predictors_add_nothing():
    points = np.vstack([POINTS[:3], POINTS[:3], np.full((1, 10_001), 0.1)])
    fits = Index(points).query(VECTORS, 7, "subspace", intercept=True)
    assert_allclose(fits.distance, Index(POINTS[:3]).query(VECTORS, 3, "subspace", intercept=True).distance)
    assert np.abs(fits.weights).max() < 2
    assert 6 not in fits.indices
