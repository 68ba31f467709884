import zipfile

import numpy as np
import pytest

from nearspan import Cancel, Index
from nearspan.core.options import FAMILIES
from nearspan.errors import Cancelled, DamagedFile
from nearspan.indexes.hnsw import FIXED_BYTES, Hnsw
from nearspan.library.memory import estimate
from tests import oracle, problems

N, D = 2000, 24


@pytest.fixture(scope="module")
def points():
    random = np.random.default_rng(0)
    return (random.normal(size=(N, D)) + 0.5) * random.uniform(0.7, 1.4, (N, 1))


@pytest.fixture(scope="module")
def groups():
    return np.minimum(np.arange(N) % 50, 2)  # two small groups and a large one


@pytest.fixture(scope="module")
def graph(points, groups):
    index = Index(points, groups=groups, kind="graph", threads=1)
    assert [type(graph.index.neighbours) for graph in index._structure.graphs] == [Hnsw, Hnsw]
    return index


@pytest.fixture(scope="module")
def gram(points, groups):
    return Index(points, groups=groups, kind="gram")


@pytest.fixture(scope="module")
def vectors(points):
    random = np.random.default_rng(1)
    return np.array([problems.mixture(random, points, 2, 0.3) for _ in range(20)])


OPTIONS = {
    "plain": {},
    "exclude some": {"exclude": list(range(0, N, 2))},
    "exclude most": {"exclude": list(range(300, N))},
    "exclude nearly all": {"exclude": list(range(5, N))},
    "include": {"include": [11]},
    "include all": {"include": [11, 12]},
    "one_per_group": {"one_per_group": True},
    "origin": {"origin": True},
    "intercept": {"intercept": True},
    "dimension_weights": {"dimension_weights": [0, 0, 9, 1] * (D // 4)},
    "together": {"exclude": [3, 4], "include": [50], "one_per_group": True, "intercept": True, "top": 3},
}


@pytest.mark.parametrize(
    ("family", "name"),
    [(family, name) for family in FAMILIES for name in OPTIONS if name != "origin" or family in oracle.AFFINE],
)
def test_every_option_gives_true_fits_near_the_best(family, name, graph, gram, points, groups, vectors):
    options = OPTIONS[name]
    vectors = vectors * (0.4 if "origin" in options else 1) + (3 if "intercept" in options else 0)
    fits = graph.query(vectors, 2, family, time_limit=None, **options)
    best = gram.query(vectors, 2, family, time_limit=None, **options)
    assert fits.distance.mean() <= 1.02 * best.distance.mean()
    assert (fits.lower_bound <= best.distance * (1 + 1e-9)).all()
    assert fits.distance[fits.status == "optimal"] == pytest.approx(best.distance[fits.status == "optimal"])
    rules = {key: value for key, value in options.items() if key not in ("one_per_group", "top")}
    for row, vector in enumerate(vectors):
        oracle.check_fit(
            fits, row, points, vector, family, 2, groups=groups if "one_per_group" in options else None, **rules
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"intercept": True}, OPTIONS["dimension_weights"], OPTIONS["exclude most"]])
def test_one_point_is_the_nearest(family, options, graph, gram, vectors):
    fits, best = (index.query(vectors + 1, 1, family, time_limit=None, **options) for index in (graph, gram))
    assert (fits.indices == best.indices).mean() >= 0.9


@pytest.mark.parametrize("family", FAMILIES)
def test_members_are_fitted_by_the_others(family, graph, gram):
    members = np.arange(0, N, 100)
    fits, best = (index.query(members=members, k=2, family=family, time_limit=None) for index in (graph, gram))
    assert (fits.indices != members[:, None]).all()
    assert fits.distance.mean() <= 1.03 * best.distance.mean()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [1, 3, 8])
def test_alternatives_are_distinct_and_in_order(family, k, graph, vectors):
    fits = graph.query(vectors[:3], k, family, top=40, time_limit=None)
    ranked = [fits, *fits.alternatives]
    assert (np.diff([each.distance for each in ranked], axis=0) >= 0).all()
    assert all(len({frozenset(each.indices[row]) for each in ranked}) == 40 for row in range(3))


def test_missing_values_and_sizes(graph, gram, vectors):
    holed = np.where(np.random.default_rng(2).random(vectors.shape) < 0.2, np.nan, vectors)
    fits, best = (index.query(holed, 2, "cone", by_size=True, time_limit=None) for index in (graph, gram))
    for ours, theirs in zip(fits.by_size, best.by_size, strict=True):
        assert ours.distance.mean() <= 1.02 * theirs.distance.mean()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [3, 8, 32])
def test_planted_supports_are_recovered_and_proven(family, k, wide):
    random = problems.seeded(family, str(k))
    supports = np.sort([random.choice(len(wide), k, replace=False) for _ in range(10)])
    weights = random.dirichlet(np.full(k, 5), 10)
    weights *= random.choice([-1, 1], weights.shape) if family == "subspace" else 1
    fits = wide.query(np.einsum("mk,mkd->md", weights, wide.points[supports]), k, family, time_limit=None)
    assert np.array_equal(np.sort(fits.indices), supports)
    assert set(fits.status) == {"optimal"}


@pytest.fixture(scope="module")
def wide():
    """Unit float32 points in more dimensions than a sketch has bits."""
    points = np.random.default_rng(3).normal(size=(4000, 600))
    return Index((points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32), kind="graph", threads=1)


def test_points_of_one_length_share_a_graph_within_the_memory_figure(wide):
    n, d = wide.points.shape
    constant = FIXED_BYTES + 2064 * d
    assert wide.nbytes - constant <= wide.points.nbytes + n * (4 * d + 300)


def test_the_estimate_is_the_size(graph):
    assert estimate(N, D, graph.options)[1] == pytest.approx(graph.nbytes, rel=0.01)


def test_other_answers_are_unproven_and_repeatable(graph, vectors):
    fits = graph.query(vectors, 5, "simplex", threads=1, time_limit=None)
    assert set(fits.status) == {"unproven"}
    assert (fits.lower_bound < fits.distance).all()
    assert not graph.query(vectors, 5, "subspace").lower_bound.any()
    assert np.array_equal(graph.query(vectors, 5, "simplex", threads=2, time_limit=None).indices, fits.indices)
    assert np.array_equal(graph.query(vectors[7], 5, "simplex", time_limit=None).indices[0], fits.indices[7])


def test_more_breadth_or_time_is_nearer(graph):
    vectors = np.random.default_rng(4).normal(size=(20, D))
    hurried, narrow, usual, broad = (
        graph.query(vectors, 3, "subspace", time_limit=limit, ef=ef).distance.mean()
        for limit, ef in [(0, None), (None, 1), (None, None), (None, 128)]
    )
    assert min(hurried, narrow) > usual > broad


@pytest.mark.parametrize("family", FAMILIES)
def test_duplicates_and_zero_points(family, points):
    some = np.vstack([points[:1100], points[:1100], np.zeros((500, D)), np.tile(points[0], (500, 1))])
    index = Index(some, kind="graph", threads=1)
    found = index.query(points[:200], 2, family, time_limit=None)
    assert np.array_equal(some[found.indices[:, 0]], points[:200])
    assert (found.indices[:, 1] == -1).all()
    assert (index.query(members=range(1, 50), k=1, family=family).indices[:, 0] == np.arange(1101, 1150)).all()
    assert index.query(points[:50], 1, family, exclude=list(range(1100))).distance.max() < 1e-12
    assert index.query(np.zeros(D), 3, family).distance[0] == 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("maker", ["duplicates", "zero_points", "lattice", "low_rank"])
def test_few_points_are_searched_exactly_even_for_k_above_n(maker, family):
    random = problems.seeded(maker, family)
    for n, d, k in [(12, 5, 3), (4, 6, 9), (1, 1, 2)]:
        points, vector = getattr(problems, maker)(random, n, d)
        fits = Index(points, kind="graph").query(vector, k, family, time_limit=None)
        assert fits.status[0] == "optimal"
        oracle.check(fits, 0, points, vector, family, k)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("change", ["tiny", "huge", "far", "outlier", "all equal", "all zero", "one dimension"])
def test_awkward_magnitudes(change, family, points, vectors):
    some, vectors = points[:1300, :12].copy(), vectors[:8, :12]
    if change in ("tiny", "huge"):
        some, vectors = (part * (1e-150 if change == "tiny" else 1e150) for part in (some, vectors))
    elif change == "far":
        some, vectors = some + 1e3, vectors + 1e3
    elif change == "outlier":
        some[0] *= 1e12
    elif change == "one dimension":
        some, vectors = some[:, :1], vectors[:, :1]
    else:
        some[:] = some[0] * (change == "all equal")
    indexes = (Index(some, kind=kind, threads=1) for kind in ("graph", "gram"))
    fits, best = (index.query(vectors, 2, family, time_limit=None) for index in indexes)
    assert fits.distance.mean() <= 1.05 * best.distance.mean() + 1e-12 * np.ptp(vectors)


def test_a_saved_index_answers_alike_and_damage_is_noticed(graph, vectors, tmp_path):
    path = tmp_path / "index"
    graph.save(path)
    for family in ("subspace", "simplex"):
        again, fits = (index.query(vectors, 3, family, time_limit=None) for index in (Index.load(path), graph))
        assert np.array_equal(again.indices, fits.indices)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        middles = [member.header_offset + member.file_size // 2 + 100 for member in archive.infolist()[1:]]
    for place in middles:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(DamagedFile):
            Index.load(path)


def test_builds_and_queries_report_progress_and_can_be_cancelled(graph, points):
    for work in (lambda **how: Index(points, kind="graph", **how), lambda **how: graph.query(points, 2, "flat", **how)):
        cancel, shares = Cancel(), []

        def progress(share, cancel=cancel, shares=shares):
            shares.append(share)
            if share > 0.2:
                cancel.set()

        with pytest.raises(Cancelled):
            work(progress=progress, cancel=cancel)
        assert shares == sorted(shares)
        assert sum(share > 0.2 for share in shares) == 1


@pytest.mark.parametrize("name", ["earthlib", "usps"])
def test_real_data_is_within_two_percent_of_gram(name, test_data):
    data, random = np.load(test_data / f"{name}.npz"), problems.seeded(name)
    points = data["points"]
    mixtures = [problems.mixture(random, points, 3, 0.03) for _ in range(6)]
    vectors = data["queries"][:6] if name == "usps" else mixtures
    graph, gram = Index(points, kind="graph", threads=1), Index(points, kind="gram")
    for family in FAMILIES:
        best = gram.query(vectors, 3, family, time_limit=0.3)
        assert graph.query(vectors, 3, family, time_limit=None).distance.mean() <= 1.02 * best.distance.mean()
