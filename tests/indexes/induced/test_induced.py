import numpy as np
import pytest

from nearspan import Cancel, Index
from nearspan.core.options import FAMILIES, IndexOptions
from nearspan.errors import Cancelled, InvalidOption, LimitExceeded
from nearspan.indexes.induced import forest
from nearspan.library.memory import estimate
from tests import oracle, problems


def induced(points, family, k, **options):
    return Index(points, kind="induced", family=family, k=k, **options)


def best_distances(points, vectors, family, k):
    found = [oracle.candidates(points, vector, family, k) for vector in vectors]
    return np.array([np.sqrt(rivals[0].squared) * scale for rivals, scale in found])


@pytest.mark.parametrize("leaf", [2, 5, 256])
@pytest.mark.parametrize(("k", "n"), [(1, 30), (2, 24), (3, 13), (4, 9)])
@pytest.mark.parametrize("family", FAMILIES)
def test_with_exact_neighbours_it_equals_brute_force(family, k, n, leaf, exact_neighbours, monkeypatch):
    monkeypatch.setattr(forest, "LEAF_SIZE", leaf)
    random = problems.seeded(family, str(k), str(leaf))
    points = random.normal(size=(n, 5))
    vectors = random.normal(size=(12, 5)) * np.geomspace(0.05, 3, 12)[:, None]
    fits = induced(points, family, k).query(vectors, time_limit=None)
    assert bool(exact_neighbours) == (leaf < 256 and (k > 1 or family in ("subspace", "cone")))
    assert fits.distance == pytest.approx(best_distances(points, vectors, family, k), rel=1e-9)
    for row, vector in enumerate(vectors):
        oracle.check_fit(fits, row, points, vector, family, k)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("maker", ["duplicates", "zero_points", "lattice", "low_rank", "planted", "spectra"])
def test_degenerate_points(maker, family, exact_neighbours, monkeypatch):
    monkeypatch.setattr(forest, "LEAF_SIZE", 3)
    random = problems.seeded(maker, family)
    for n, d, k in [(9, 4, 2), (8, 5, 3), (7, 2, 4), (7, 6, 5), (3, 6, 5), (1, 3, 2)]:
        points, vector = getattr(problems, maker)(random, n, d)
        fits = induced(points, family, k).query(vector, time_limit=None)
        rivals, scale = oracle.check(fits, 0, points, vector, family, k)
        assert fits.distance[0] / scale <= np.sqrt(rivals[0].squared) * (1 + 1e-6) + 1e-6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("scale", [1e-150, 1e150, 0.0])
def test_any_magnitude(family, scale):
    random = np.random.default_rng(0)
    points, vectors = random.normal(size=(20, 5)), random.normal(size=(5, 5))
    plain = induced(points, family, 2).query(vectors).distance
    assert induced(points * scale, family, 2).query(vectors * scale).distance == pytest.approx(
        plain * scale, rel=1e-12, abs=0
    )


@pytest.mark.parametrize("epsilon", [1.0, 0.3, 0.05, 1e-300])
def test_the_segment_structure_keeps_its_factor(epsilon, exact_neighbours, monkeypatch):
    monkeypatch.setattr(forest, "LEAF_SIZE", 4)
    random = np.random.default_rng(1)
    points = random.normal(size=(40, 3)) * random.lognormal(size=(40, 1))
    vectors = random.normal(size=(500, 3))
    ratios = induced(points, "simplex", 2, segment_epsilon=epsilon).query(vectors, time_limit=None).distance
    ratios /= Index(points).query(vectors, 2, "simplex", time_limit=None).distance
    assert ratios.max() <= 1 + epsilon + 1e-6
    assert epsilon < 1 or ratios.max() > 1 + 1e-6  # a coarse grid does skip some best segments


@pytest.mark.parametrize(
    ("family", "k", "n", "leaf", "options"),
    [
        *((family, 2, 100, 40, {}) for family in FAMILIES),
        ("simplex", 2, 100, 40, {"segment_epsilon": 0.1}),
        ("flat", 3, 40, 24, {}),
        ("simplex", 3, 20, 16, {}),
    ],
)
def test_hnswlib_is_near_the_best_on_spectra(family, k, n, leaf, options, test_data, monkeypatch):
    monkeypatch.setattr(forest, "LEAF_SIZE", leaf)
    random = problems.seeded(family, str(k))
    points = random.permutation(np.load(test_data / "usgs498.npz")["points"])[:n]
    vectors = np.array([problems.mixture(random, points, k, 0.03) for _ in range(200)])
    index = induced(points, family, k, **options)
    assert len(index._structure.parts.graphs) >= 50
    fits = index.query(vectors, time_limit=None)
    assert (fits.distance <= 1.05 * Index(points).query(vectors, k, family, time_limit=None).distance).mean() >= 0.96
    assert set(fits.status) == {"unproven"}
    assert not fits.lower_bound.any()


def test_only_an_exact_fit_is_optimal():
    points = np.random.default_rng(2).normal(size=(30, 6))
    fits = induced(points, "simplex", 2).query([0.3 * points[4] + 0.7 * points[9], points[5], np.ones(6)])
    assert fits.status.tolist() == ["optimal", "optimal", "unproven"]
    assert fits.indices[:2].tolist() == [[9, 4], [5, -1]]


@pytest.mark.parametrize(("family", "k", "n"), [("flat", 2, 40), ("simplex", 2, 24), ("cone", 3, 9), ("flat", 1, 1500)])
def test_saving_and_the_estimate(family, k, n, tmp_path, monkeypatch):
    monkeypatch.setattr(forest, "LEAF_SIZE", 7 if k == 3 else 12)
    random = np.random.default_rng(3)
    points, vectors = random.normal(size=(n, 20)), random.normal(size=(40, 20))
    index = induced(points, family, k)
    assert index.nbytes > 2.5e6  # hnswlib is in use
    assert estimate(n, 20, index.options)[1] == pytest.approx(index.nbytes, rel=0.01)
    index.save(tmp_path / "index")
    again = Index.load(tmp_path / "index").query(vectors, threads=1, time_limit=None)
    assert np.array_equal(again.indices, index.query(vectors, threads=2, time_limit=None).indices)


def test_what_would_not_fit_is_refused_before_building():
    with pytest.raises(LimitExceeded, match=r"would take [\d.,]+ [TP]B.*'gram' would serve"):
        induced(np.zeros((500, 200)), "simplex", 4)
    assert estimate(10**6, 300, IndexOptions(kind="induced", family="simplex", k=32))[1] > 10**150


@pytest.mark.parametrize(
    "option",
    [
        {"exclude": [1]},
        {"only": []},
        {"only_groups": ["a"]},
        {"exclude_groups": ["a"]},
        {"include": [1]},
        {"one_per_group": True},
        {"origin": True},
        {"intercept": True},
        {"dimension_weights": [1, 2, 3, 4]},
        {"top": 2},
        {"by_size": True},
        {"min_gain": 0.1},
        {"k": 3},
        {"family": "cone"},
        {"members": [0]},
    ],
    ids=lambda option: next(iter(option)),
)
def test_refusals_name_the_option(option):
    with pytest.raises(InvalidOption, match=next(iter(option))):
        induced(np.eye(4), "flat", 2).query(None if "members" in option else np.ones(4), **option)


def test_missing_values_are_refused():
    with pytest.raises(InvalidOption, match="missing values"):
        induced(np.eye(4), "flat", 2).query([1, 2, np.nan, 0])


def test_a_time_limit_ends_the_search_with_a_true_fit():
    random = np.random.default_rng(4)
    points, vectors = random.normal(size=(60, 8)), random.normal(size=(10, 8))
    index = induced(points, "simplex", 3)
    hurried = index.query(vectors, time_limit=0)
    assert hurried.distance.mean() > index.query(vectors, time_limit=None).distance.mean()
    for row, vector in enumerate(vectors):
        oracle.check_fit(hurried, row, points, vector, "simplex", 3)


def test_a_build_reports_progress_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(forest, "LEAF_SIZE", 10)
    points, cancel, shares = np.random.default_rng(5).normal(size=(30, 4)), Cancel(), []

    def progress(share):
        shares.append(share)
        if share > 0.5:
            cancel.set()

    with pytest.raises(Cancelled):
        induced(points, "flat", 2, progress=progress, cancel=cancel)
    assert np.diff(shares).min() > -1e-12
    assert 0.5 < shares[-1] < 0.7
