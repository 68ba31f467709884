import signal
import threading
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from nearspan import Cancel, Index
from nearspan.core.options import QueryOptions, SelectOptions
from nearspan.errors import Cancelled, DimensionMismatch, InvalidInput, InvalidOption
from tests import problems
from tests.problems import seeded
from tests.search.selection.oracle import BruteForce, scene

OPTIONS = (
    *("criterion", "epsilon", "exclude", "only", "only_groups", "exclude_groups", "include", "one_per_group"),
    *("intercept", "dimension_weights", "missing"),
)
RNG = seeded("selection")
LIBRARY = RNG.random((30, 20))
PIXELS = RNG.dirichlet(np.ones(3), 300) @ LIBRARY[[4, 9, 17]] + RNG.normal(0, 0.003, (300, 20))
HOPELESS = {"vectors": RNG.normal(size=(40, 20)), "k": 10, "time_limit": None}


@pytest.fixture(scope="module")
def index():
    return Index(LIBRARY, [f"p{row}" for row in range(30)], dimensions=[f"b{band}" for band in range(20)])


@pytest.fixture(scope="module")
def hopeless():
    return Index(seeded("hopeless").normal(size=(500, 20)))


def fields(selection):
    return selection.indices.tolist(), selection.distance, selection.lower_bound, selection.status, selection.score


@pytest.mark.parametrize("names", [*combinations(OPTIONS, 1), *combinations(OPTIONS, 2), OPTIONS], ids="+".join)
def test_options_alone_and_in_pairs(names):
    rng = seeded("select", *names)
    for kind in rng.choice(problems.KINDS, 6, replace=False):
        n, k = 9, int(rng.integers(2, 5))
        points, vectors = scene(kind, rng, n, rng.integers(5, 25), rng.choice([1, 3, 30]))
        d, order = points.shape[1], rng.permutation(n).tolist()
        groups = np.array([*"abcdeabcd"])[np.argsort(order)]
        values = {
            "criterion": str(rng.choice(["aic", "bic", "ebic"])),
            "epsilon": 0.1,
            "include": order[: rng.integers(1, 3)],
            "exclude": order[2:3],
            "only": order[:-1],
            "only_groups": [*"abce"],
            "exclude_groups": ["e"],
            "dimension_weights": 10.0 ** rng.uniform(-2, 2, d) * (np.arange(d) != 2),
        }
        options = {name: values.get(name, True) for name in names if name != "missing"}
        barred = {"exclude": [2], "only": [8], "only_groups": [3, 8], "exclude_groups": [4]}
        exclude = {order[place] for name in names for place in barred.get(name, ())}
        given, weights = vectors, options.get("dimension_weights", np.ones(d))
        if "missing" in names:
            given = np.vstack([np.full(d, np.nan), np.where(np.arange(d) == 1, np.nan, vectors)])
            weights = weights * (np.arange(d) != 1)

        selection = Index(points, groups=groups).select(given, k, time_limit=None, **options)
        rules = {"include": options.get("include", ()), "groups": groups if "one_per_group" in names else None}
        metric = {"dimension_weights": weights, "intercept": "intercept" in names}
        brute = BruteForce(points, vectors, k, options.get("criterion"), exclude, **rules, **metric)
        brute.check(*fields(selection), epsilon=options.get("epsilon", 0.0))
        assert selection.status in ("optimal", "within_epsilon" if "epsilon" in names else "optimal")


@pytest.mark.parametrize(
    "build", [{"kind": "gram"}, {"kind": "graph"}, {"kind": "induced", "family": "subspace", "k": 2}], ids=str
)
def test_every_kind_finds_the_spectra_of_a_scene(build):
    selection = Index(LIBRARY.astype(np.float32), range(100, 130), **build).select(PIXELS, 8, "aic")
    assert (selection.indices.tolist(), selection.labels) == ([4, 9, 17], ("104", "109", "117"))
    assert (selection.status, selection.lower_bound, selection.notes) == ("optimal", selection.distance, ())


def test_one_vector_gets_a_subspace_querys_answer():
    rng = seeded("one")
    points, vector = problems.regression(rng, 40, 60)
    index = Index(points)
    selection, fits = index.select(vector, 8, time_limit=None), index.query(vector, 8, "subspace", time_limit=None)
    assert (selection.indices.tolist(), selection.status) == (sorted(fits.indices[0]), "optimal")
    assert selection.distance == pytest.approx(fits.distance[0], rel=1e-10)


def test_points_that_gain_nothing_are_left_out(index):
    exact = index.select(np.ones((5, 3)).cumsum(axis=0) ** [1, 2, 3] @ LIBRARY[[4, 9, 17]], 15, "bic")
    assert (exact.indices.tolist(), exact.status, exact.lower_bound, exact.score) == ([4, 9, 17], "optimal", 0, -np.inf)
    assert "sizes up to 10" in exact.notes[-1]
    assert fields(index.select(np.zeros((2, 20)), 3)) == ([], 0, 0, "optimal", None)
    assert len(Index(LIBRARY[[0, 1, 0, 1, 0]]).select(PIXELS, 4).indices) == 2
    assert index.select(PIXELS, 3, only=[]).distance == pytest.approx(np.linalg.norm(PIXELS))


def test_dimensions_are_paired_by_name(index):
    frame = pd.DataFrame(PIXELS, columns=index.dimensions).iloc[:, ::-1]
    assert index.select(frame, 3).distance == pytest.approx(index.select(PIXELS, 3).distance)
    assert index.select(frame.to_numpy(), 3, dimensions=frame.columns).indices.tolist() == [4, 9, 17]
    assert index.select(frame, 3, match_by="position").distance > 10 * index.select(frame, 3).distance


def test_a_finer_library_is_resampled_to_the_vectors():
    fine, coarse = np.arange(400, 1000, 2.0), np.arange(410, 990, 20.0) + 1
    library = np.array([np.exp(-(((fine - peak) / 60) ** 2)) for peak in range(420, 980, 40)])
    pixels = RNG.random((50, 2)) @ [np.interp(coarse, fine, spectrum) for spectrum in library[[2, 9]]]
    index = Index(library, dimensions=[f"{nm} nm" for nm in fine])
    selection = index.select(pixels, 5, dimensions=[f"{nm / 1000} um" for nm in coarse])
    assert (selection.indices.tolist(), selection.lower_bound) == ([2, 9], 0)
    assert "resampled" in " ".join(selection.notes).lower()


def test_chunks_must_agree(index):
    with pytest.raises(DimensionMismatch, match="change at row 300"):
        index.select(lambda: [PIXELS, PIXELS[:, :19]], 3)
    with pytest.raises(InvalidInput, match="row 301, column 0"):
        index.select(lambda: [PIXELS, [[0] * 20, [np.inf] * 20]], 3)
    once = iter([PIXELS[:5], np.where(np.arange(20) == 3, np.nan, PIXELS)])
    with pytest.raises(InvalidInput, match="called again"):
        index.select(lambda: once, 3)


@pytest.mark.parametrize("rows", [300, 7])
def test_gaps_cost_whichever_holds_fewer_values(index, rows):
    """In chunks of 7, the first vectors suggest other dimensions than all do."""
    pixels = PIXELS.copy()
    pixels[100:160, 3] = pixels[:3, 5:15] = pixels[10:12] = np.nan
    selection = index.select(lambda: (pixels[start : start + rows] for start in range(0, 300, rows)), 5, "aic")
    expected = Index(np.delete(LIBRARY, 3, 1)).select(
        np.delete(np.delete(PIXELS, 3, 1), [0, 1, 2, 10, 11], 0), 5, "aic"
    )
    assert selection.indices.tolist() == expected.indices.tolist()
    assert (selection.distance, selection.score) == pytest.approx((expected.distance, expected.score), rel=1e-9)
    assert selection.notes[1:] == (
        "The selection left out 2 empty vectors.",
        "The selection left out 1 dimension that vectors lack: b3.",
        "The selection left out 3 vectors with missing values, and used 295.",
    )


def test_a_few_responses_lose_cases_and_not_each_other():
    rng = seeded("responses")
    points, responses = rng.normal(size=(6, 200)), rng.normal(size=(12, 200))
    responses[np.arange(12), np.arange(12)] = np.nan
    selection = Index(points).select(responses, 2)
    assert selection.distance == pytest.approx(Index(points[:, 12:]).select(responses[:, 12:], 2).distance)
    assert selection.notes == ("The selection left out 12 dimensions that vectors lack: #0, #1, #2, #3, #4 and more.",)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"vectors": np.full((3, 20), np.nan)}, InvalidInput, "no values"),
        ({"vectors": np.empty((0, 20))}, InvalidInput, "no values"),
        ({"vectors": np.where(RNG.random((300, 20)) < 0.3, np.nan, PIXELS)}, InvalidInput, "so scattered"),
        ({"vectors": np.where(np.eye(300, 20, -7), np.inf, PIXELS)}, InvalidInput, "row 7, column 0"),
        ({"vectors": PIXELS[:, :19]}, DimensionMismatch, "19 dimensions"),
        ({"k": 0}, InvalidOption, "k"),
        ({"criterion": "cp"}, InvalidOption, "criterion"),
        ({"include": [0, 1, 2, 3]}, InvalidOption, "4 points"),
        ({"dimension_weights": [0] * 20}, InvalidOption, "all zero"),
        ({"total_time_limit": -1}, InvalidOption, "total_time_limit"),
        *(
            ({name: 1}, InvalidOption, f"select cannot honour {name}")
            for name in sorted({"family", "members", *QueryOptions.model_fields} - set(SelectOptions.model_fields))
        ),
    ],
)
def test_refusals_name_the_cause(index, changes, error, words):
    with pytest.raises(error, match=words):
        index.select(**{"vectors": PIXELS, "k": 3, **changes})


@pytest.mark.parametrize(("n", "d"), [(30, 100), (10, 2000)])
def test_memory_does_not_grow_with_the_vectors(n, d):
    rng = seeded("memory")
    index, peaks = Index(rng.random((n, d))), []
    for cells in (4_000_000, 16_000_000):
        vectors = rng.integers(0, 1000, (cells // d, d), np.int16)
        tracemalloc.start()
        index.select(vectors, 2, time_limit=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[-1] < 1.3 * peaks[0]


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"time_limit": 0.02}, {"total_time_limit": 0.02}])
def test_a_search_cut_short_has_a_set_and_a_bound(hopeless, limit):
    selection = hopeless.select(**HOPELESS | limit)
    assert (selection.status, len(selection.indices)) == ("unproven", 10)
    rest = np.linalg.svd(HOPELESS["vectors"], compute_uv=False)[10:]
    assert np.linalg.norm(rest) * (1 - 1e-9) <= selection.lower_bound < selection.distance


def test_cancel_and_ctrl_c_stop_it_and_leave_blas_as_it_was(hopeless):
    before, cancel = threadpool_info(), Cancel()
    hopeless.select(PIXELS, 1)
    threading.Timer(0.1, cancel.set).start()
    with pytest.raises(Cancelled):
        hopeless.select(**HOPELESS, cancel=cancel)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            hopeless.select(**HOPELESS)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert threadpool_info()[: len(before)] == before
