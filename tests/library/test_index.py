"""The public `Index`: its inputs, its errors and its files."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from nearspan import Index
from nearspan.core.options import FAMILIES
from nearspan.errors import DamagedFile, DimensionMismatch, InvalidInput, InvalidOption, LimitExceeded
from tests import oracle
from tests.problems import seeded, spectra

POINTS = [[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]
LABELS, GROUPS = ["x", "y", "z", "x"], ["a", "a", "b", "c"]


@pytest.fixture(scope="module")
def index():
    return Index(POINTS, LABELS, GROUPS, ["450.0", "550.5", "650.25"])


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([[1, 2], [3]], "ragged: row 1 has 1"),
        ([], "at least one point"),
        ([[]], "at least one point"),
        ([1, 2], "n x d"),
        ([[1, np.inf]], "row 0, column 1 of the points is infinite"),
        ([[1, 2], [None, 3]], "row 1, column 0 of the points is missing.*drop_missing"),
        ([[1, 1.7e308]], "row 0, column 1 of the points is above"),
        ([["1", "b"]], "real numbers"),
        ([[1j]], "real numbers"),
        (pd.DataFrame({"name": ["a"], "x": [1.0]}), "'name'.*set_index"),
    ],
)
def test_bad_points(points, words):
    with pytest.raises(InvalidInput, match=words):
        Index(points)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"k": 0}, InvalidOption, "^k must be at least 1.$"),
        ({"k": 257}, InvalidOption, "k must be at most 256"),
        ({"k": None}, InvalidOption, "k is required"),
        ({"k": 2.5}, InvalidOption, "k must be a whole number"),
        ({"family": "hull"}, InvalidOption, "one of subspace, flat, simplex, cone"),
        ({"timelimit": 1}, InvalidOption, "Did you mean 'time_limit'"),
        ({"epsilon": np.nan}, InvalidOption, "epsilon"),
        ({"threads": 0}, InvalidOption, "threads"),
        ({"total_time_limit": -1}, InvalidOption, "total_time_limit"),
        ({"ef": 10}, InvalidOption, "ef .*'gram'"),
        ({"family": "cone", "origin": True}, InvalidOption, "origin is for flat and simplex"),
        ({"include": ["x"]}, InvalidOption, "2 points are labelled 'x'"),
        ({"include": [0, 1, 2]}, InvalidOption, "3 points, but k is 2"),
        ({"include": [0], "exclude": ["x"]}, InvalidOption, "both include and exclude"),
        ({"include": [0, 1], "one_per_group": True}, InvalidOption, "two points of one group"),
        ({"exclude": [4]}, InvalidOption, "no point 4"),
        ({"exclude": [-1]}, InvalidOption, "no point -1"),
        ({"exclude": [True, False, False, False]}, InvalidOption, "exclude"),
        ({"exclude": ["w"]}, InvalidOption, "no point is labelled 'w'"),
        ({"exclude": ["x", "y", "z"]}, InvalidOption, "leave no point"),
        ({"only": []}, InvalidOption, "leave no point"),
        ({"only": ["y"], "exclude_groups": ["a"]}, InvalidOption, "leave no point"),
        ({"only": ["w"]}, InvalidOption, "only: no point is labelled 'w'"),
        ({"only": ["x"], "include": [1]}, InvalidOption, "in include but not in only"),
        ({"exclude_groups": ["a"], "include": [1]}, InvalidOption, "both include and exclude_groups"),
        ({"only_groups": ["soil"]}, InvalidOption, "no group 'soil'. The groups are 'a', 'b', 'c'"),
        ({"dimension_weights": [1, 1]}, InvalidOption, "2 values for 3 dimensions"),
        ({"dimension_weights": [1, -1, 1]}, InvalidOption, r"dimension_weights\[1\]"),
        ({"dimension_weights": [0, 0, 0]}, InvalidOption, "all zero"),
        ({"members": [0]}, InvalidInput, "either vectors"),
        ({"vectors": [1, np.inf, 0]}, InvalidInput, "column 1 of the vectors is infinite"),
        ({"vectors": [1, 2]}, DimensionMismatch, "2 dimensions, but the points have 3"),
        ({"vectors": np.ones((3, 5))}, DimensionMismatch, "other layout"),
        ({"dimensions": ["450", "550.5", "660"]}, DimensionMismatch, "'650.25'.*match_by"),
        ({"dimensions": ["a", "a", "b"]}, DimensionMismatch, "2 dimensions 'a'"),
    ],
)
def test_bad_queries(index, change, error, words):
    with pytest.raises(error, match=words):
        index.query(**{"vectors": [1, 2, 3], "k": 2, "family": "simplex", **change})


@pytest.mark.parametrize(
    ("vector", "options"),
    [
        ([3, 0, 2], {"dimensions": ["650.25", "450.0", "550.5"]}),
        ([3, 0, 2], {"dimensions": [650.2501, 450, 550.4999]}),
        ([3, 9, 0, 2], {"dimensions": ["650.3", "700", "450", "550.5"]}),
        ([0, 2, 3], {"dimensions": ["red", "green", "blue"], "match_by": "position"}),
        (pd.Series({650.25: 3, 550.5: 2, 450: 0}), {}),
    ],
)
def test_dimensions_are_matched_by_name(index, vector, options):
    fits = index.query(vector, k=2, family="cone", **options)
    assert fits.labels.tolist() == [["z", "y"]]
    assert fits.weights.tolist() == [[3, 2]]


@pytest.mark.parametrize("kind", ["gram", "graph"])
def test_only_the_named_points_and_groups_are_used(kind):
    index = Index(POINTS, LABELS, [7, 7, 8, 9], kind=kind)

    def used(**options):
        return set(index.query([1, 2, 3], k=4, family="cone", **options).indices[0].tolist()) - {-1}

    assert used(only=["x", 2]) == {2, 3}
    assert used(only_groups=[7]) == used(exclude_groups=["8", np.int64(9)]) == {0, 1}
    assert used(only=["x"], only_groups=[7, 8]) == {0}
    assert used(only=[]) == used(only_groups=[]) == set()
    with pytest.raises(InvalidOption, match="only_groups needs groups"):
        Index(POINTS, kind=kind).query([1, 2, 3], k=1, family="cone", only_groups=["a"])


def test_frames_keep_their_names():
    points = pd.DataFrame(POINTS, index=[*"pqrs"], columns=[*"abc"])
    vectors = pd.DataFrame({"c": [5, pd.NA], "b": [0, 2], "a": [0, 0]}, index=["one", "two"], dtype="Int64")
    fits = Index(points).query(vectors, k=1, family="cone", exclude=["s"])
    assert fits.labels.tolist() == [["r"], ["q"]]
    assert fits.vector_labels == ("one", "two")


def test_a_row_with_no_data_leaves_the_others_answered(index):
    vectors = [[0, 2, 0], [None] * 3, [None, 4, 0]]
    fits = index.query(vectors, k=1, family="cone", top=2, by_size=True, reconstruct=True, intercept=False)
    assert fits.status.tolist() == fits.alternatives[0].status.tolist() == ["optimal", "no_data", "optimal"]
    assert fits.indices.tolist() == [[1], [-1], [1]]
    for numbers in (fits.distance, fits.lower_bound, fits.group_weights, fits.fitted):
        assert np.isnan(numbers).reshape(3, -1).all(axis=1).tolist() == [False, True, False]


def test_no_vectors_give_no_fits(index):
    fits = index.query(np.empty((0, 3)), k=2, family="flat", top=2, min_gain=0.1, reconstruct=True)
    assert (fits.indices.shape, fits.fitted.shape, fits.group_weights.shape) == ((0, 2), (0, 3), (0, 3))


def test_members_are_fitted_by_the_others_and_by_their_copies():
    fits = Index([[1.0, 2], [5, 1], [1, 2], [1, 2]]).query(members=[0, 1, 2], k=1, family="simplex")
    assert fits.indices.tolist() == [[2], [0], [0]]


def test_the_index_keeps_its_own_points():
    points = np.array(POINTS)
    index = Index(points)
    points[:] = 0
    assert index.query([0, 7, 0], k=1, family="cone").distance[0] == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_an_answer_depends_on_neither_batch_nor_threads(family):
    rng = seeded("alone", family)
    points = spectra(rng, 150, 30)[0]
    index, vectors = Index(points), rng.dirichlet(np.full(150, 0.02), 70) @ points + rng.normal(size=(70, 30)) / 50
    together = index.query(vectors, k=3, family=family, time_limit=None, threads=3)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda vector: index.query(vector, 3, family, time_limit=None, threads=1), vectors))
    assert [fits.distance[0] for fits in alone] == together.distance.tolist()
    assert [fits.indices[0].tolist() for fits in alone] == together.indices.tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_lengths_too_far_apart_for_one_scale(family):
    rng = seeded("range", family)
    points, vector = rng.normal(size=(7, 5)), rng.normal(size=5)
    points[:2] *= [[1e-120], [1e120]]
    fits = Index(points).query(vector, k=2, family=family)
    oracle.check(fits, 0, points, vector, family, 2)
    assert fits.status[0] == ("optimal" if family in ("subspace", "cone") else "unproven")


def test_only_a_very_far_point_may_be_used():
    points = seeded("lost").normal(size=(10, 3)) * ([[1]] * 9 + [[1e60]])
    fits = Index(points).query(np.ones(3), k=1, family="simplex", exclude=range(9))
    assert (fits.indices[0, 0], fits.weights[0, 0], fits.status[0]) == (9, 1, "optimal")


def test_the_nearest_of_points_that_the_stored_matrix_cannot_tell_apart():
    rng = seeded("crowd")
    points = np.vstack([rng.normal(size=(50, 8)), np.ones(8) + 1e-10 * rng.normal(size=(20, 8))])
    vectors = np.ones(8) + 1e-10 * rng.normal(size=(30, 8))
    fits = Index(points).query(vectors, k=1, family="simplex", time_limit=0)
    assert fits.indices[:, 0].tolist() == np.linalg.norm(points - vectors[:, None], axis=2).argmin(axis=1).tolist()
    assert (fits.status == "optimal").all()


def test_a_flat_too_far_to_resolve_is_not_called_optimal():
    rng = seeded("far")
    index, vector = Index(rng.normal(size=(12, 4))), rng.normal(size=4)
    assert index.query([vector * 1e3, vector * 1e6], k=3, family="flat").status.tolist() == ["optimal", "unproven"]


def test_save_and_load(tmp_path):
    points, vector = spectra(seeded("save"), 100, 9)
    index = Index(points, labels=range(100), groups=["é=1", "b"] * 50, dimensions=[*"abcdefghi"])
    index.save(tmp_path / "index")
    loaded = Index.load(tmp_path / "index")
    assert [path.name for path in tmp_path.iterdir()] == ["index"]
    assert (loaded.labels, loaded.groups, loaded.dimensions) == (index.labels, index.groups, index.dimensions)
    for family in FAMILIES:
        assert loaded.query(vector, 2, family).distance == index.query(vector, 2, family).distance


def test_damage_never_changes_an_answer(tmp_path, index):
    index.save(path := tmp_path / "index")
    whole, expected, refused = path.read_bytes(), index.query([1, 2, 3], 2, "flat").distance, 0
    flips = [whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :] for place in range(0, len(whole), 7)]
    for damaged in (b"", whole[:-30], *flips):
        path.write_bytes(damaged)
        try:
            assert Index.load(path).query([1, 2, 3], 2, "flat").distance == expected
        except DamagedFile:
            refused += 1
    assert refused > 0.8 * len(flips)  # the rest fall on zip's unused fields


def test_a_build_past_the_memory_limit_names_a_kind_that_fits():
    with pytest.raises(LimitExceeded, match=r"'induced' on 50,000 x 2 points would take .*'graph' would serve"):
        Index(np.zeros((50_000, 2)), kind="induced", family="flat", k=3)


def test_importing_loads_no_service_or_file_library():
    program = "import sys, nearspan; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout.split()
    assert not {"fastapi", "starlette", "redis", "docket", "polars", "pyarrow", "pandas", "scipy", "spectral"} & {
        *loaded
    }
