import numpy as np
import pytest

from nearspan import Cancel, Index, offline
from nearspan.core.control import Control
from nearspan.errors import Cancelled, InvalidOption
from nearspan.offline import nearest_segments, opposite_pairs
from tests import oracle, problems


def best(points, vectors, **options):
    return Index(points).query(vectors, 2, "simplex", time_limit=None, **options)


def test_with_exact_neighbours_the_best_pair_is_within_a_factor_of_two():
    random, ratios = np.random.default_rng(0), []
    for _ in range(300):
        d = random.integers(2, 7)
        points = random.normal(size=(60, d)) * random.lognormal(sigma=2, size=(60, 1))
        squares = opposite_pairs(points[np.argsort(np.linalg.norm(points, axis=1))], 1, Control())[1]
        ratios.append(np.sqrt(squares.min()) / best(points, np.zeros(d)).distance[0])
    assert min(ratios) >= 1 - 1e-6
    assert 1.05 < max(ratios) <= 2


def test_hnswlib_is_near_the_best_on_spectra(test_data, monkeypatch):
    monkeypatch.setattr(offline, "LEAF_SIZE", 2)
    points, random = np.load(test_data / "usgs498.npz")["points"], np.random.default_rng(1)
    vectors = [problems.mixture(random, points, 2, 0.03) for _ in range(100)]
    fits = nearest_segments(points, vectors)
    ratios = fits.distance / best(points, vectors).distance
    assert ratios.max() <= 2
    assert (ratios <= 1.05).mean() >= 0.96
    assert set(fits.status) == {"unproven"}


def test_a_planted_segment_among_100_000_points():
    points = np.random.default_rng(2).normal(size=(100_000, 6))
    fits = nearest_segments(points, 0.4 * points[123] + 0.6 * points[98_765], labels=range(100_000))
    assert fits.labels.tolist() == [["98765", "123"]]
    assert fits.weights[0] == pytest.approx([0.6, 0.4])
    assert fits.status[0] == "optimal"


@pytest.mark.parametrize("maker", ["duplicates", "zero_points", "lattice", "low_rank", "planted"])
@pytest.mark.parametrize("n", [1, 2, 70])
def test_degenerate_points(maker, n):
    points, vector = getattr(problems, maker)(problems.seeded(maker), n, 3)
    fits = nearest_segments(points, [vector, points[0]])
    rivals, scale = oracle.check(fits, 0, points, vector, "simplex", 2)
    assert fits.distance[0] / scale <= 2 * np.sqrt(rivals[0].squared) + 1e-9
    assert fits.distance[1] == 0


@pytest.mark.parametrize(
    "options",
    [{"exclude": list(range(250))}, {"dimension_weights": [0, 1, 50, 1, 0, 1]}, {"members": range(9)}, {"min_gain": 3}],
    ids=lambda options: next(iter(options)),
)
def test_options_are_honoured(options):
    random = np.random.default_rng(3)
    points, vectors = random.normal(size=(500, 6)), None if "members" in options else random.normal(size=(9, 6))
    ours, theirs = nearest_segments(points, vectors, **options), best(points, vectors, **options)
    assert (ours.indices == theirs.indices).mean() >= 0.85


def test_a_time_limit_searches_the_nearest_points():
    points = np.random.default_rng(4).normal(size=(20_000, 6))
    fits = nearest_segments(points, np.zeros(6), time_limit=0)
    oracle.check_fit(fits, 0, points, np.zeros(6), "simplex", 2)
    assert np.isin(fits.indices, np.argsort(np.linalg.norm(points, axis=1))[:512]).all()


@pytest.mark.parametrize(
    "option",
    [{"k": 3}, {"family": "flat"}, {"include": [0]}, {"origin": True}, {"intercept": True}, {"top": 2}],
    ids=lambda option: next(iter(option)),
)
def test_refusals_name_the_option(option):
    with pytest.raises(InvalidOption, match=next(iter(option))):
        nearest_segments(np.eye(3), np.ones(3), **option)


def test_it_can_be_cancelled():
    cancel, points = Cancel(), np.random.default_rng(5).normal(size=(9000, 4))
    with pytest.raises(Cancelled):
        nearest_segments(points, np.zeros(4), cancel=cancel, progress=lambda share: share > 0.1 and cancel.set())
