"""Searches that cannot finish. Deadlines here are only far above anything that a busy machine needs."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy.optimize import nnls

from nearspan import Cancel, Index
from nearspan.core.options import AFFINE, FAMILIES, NON_NEGATIVE
from nearspan.errors import Cancelled
from tests import oracle
from tests.problems import seeded, spectra

POINTS, VECTORS = np.split(seeded("hopeless").normal(size=(2004, 20)), [2000])


@pytest.fixture(scope="module")
def index():
    return Index(POINTS)


def forward_selection(points, vector, family, k):
    def distance(chosen):
        rows, target = points[chosen], vector
        if family in AFFINE:
            rows, target = np.hstack([rows - vector, np.ones((len(chosen), 1))]), np.append(0 * vector, 1.0)
        weights = nnls(rows.T, target)[0] if family in NON_NEGATIVE else np.linalg.lstsq(rows.T, target)[0]
        return np.linalg.norm((weights / weights.sum() if family in AFFINE else weights) @ points[chosen] - vector)

    chosen = []
    for _ in range(k):
        chosen.append(min((j for j in range(len(points)) if j not in chosen), key=lambda j: distance([*chosen, j])))
    return distance(chosen)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_hopeless_search_ends_unproven(index, family, threads):
    fits = index.query(VECTORS[0] / 10, k=8, family=family, time_limit=0.05, threads=threads)
    assert fits.status[0] == "unproven"
    oracle.check_fit(fits, 0, POINTS, VECTORS[0] / 10, family, 8)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_time_at_all_is_still_as_good_as_forward_selection(family):
    rng = seeded("forward", family)
    for _ in range(4):
        points, vector = spectra(rng, 300, 40)
        fits = Index(points).query(vector, k=6, family=family, time_limit=0)
        assert fits.distance[0] <= forward_selection(points, vector, family, 6) * (1 + 1e-9)


@pytest.mark.parametrize(("family", "n", "d"), [("simplex", 400, 150), ("cone", 400, 300), ("subspace", 150, 400)])
def test_an_unfinished_search_has_the_relaxation_as_its_bound(family, n, d):
    rng = seeded("bound", family)
    points, vector = rng.normal(size=(n, d)), rng.normal(size=d) / 3
    fits = Index(points).query(vector, k=16, family=family, time_limit=1.0, threads=1)
    rows, target = points, vector
    if family == "simplex":
        rows, target = np.hstack([points, np.full((n, 1), 1e5)]), np.append(vector, 1e5)
    weights = nnls(rows.T, target)[0] if family in NON_NEGATIVE else np.linalg.lstsq(rows.T, target)[0]
    assert fits.status[0] == "unproven"
    assert np.linalg.norm(weights @ points - vector) * (1 - 1e-6) <= fits.lower_bound[0] < fits.distance[0]


def test_out_of_time_most_large_sizes_repeat_a_smaller_fit():
    rng = np.random.default_rng(0)
    fits = Index(rng.normal(size=(300, 200))).query(rng.normal(size=200), 100, "subspace", by_size=True, time_limit=0)
    used = [np.count_nonzero(size.weights[0]) for size in fits.by_size]
    assert sorted(set(used)) == [*range(1, 33), 40, 50, 63, 79, 99, 100]
    assert (np.diff([size.distance[0] for size in fits.by_size]) <= 0).all()
    assert all(size.status[0] == "unproven" and size.lower_bound[0] == 0 for size in fits.by_size[32:])


def test_a_total_limit_is_shared_and_every_vector_is_answered(index):
    easy = POINTS[:3].mean(axis=0) * 2 - POINTS[0] / 2
    fits = index.query([*VECTORS, POINTS[5], easy], k=8, family="subspace", time_limit=None, total_time_limit=0.3)
    assert fits.status.tolist() == ["unproven"] * 4 + ["optimal"] * 2


def test_past_the_total_limit_no_new_matrix_is_built(index):
    vectors, before = np.where(np.eye(4, 20), np.nan, VECTORS), index.nbytes
    fits = index.query(vectors, k=3, family="simplex", total_time_limit=0, exclude=[7])
    assert index.nbytes == before
    for row, vector in enumerate(vectors):
        oracle.check_fit(fits, row, POINTS, vector, "simplex", 3, exclude=[7])


@pytest.mark.parametrize("family", FAMILIES)
def test_alternatives_cut_short_claim_only_what_is_true(family):
    rng = seeded("cut", family)
    points = rng.normal(size=(100, 300))
    index, vector = Index(points), points[0] + 0.3 * rng.normal(size=300)

    def ranks(limit):
        fits = index.query(vector, 2, family, top=40, time_limit=limit)
        return np.array([(fit.distance[0], fit.lower_bound[0]) for fit in (fits, *fits.alternatives)]).T

    best = ranks(None)[0]
    for limit in np.geomspace(2e-5, 3e-3, 100):
        assert not (ranks(limit)[1] > best * (1 + 1e-6)).any()


@pytest.mark.parametrize(("count", "threads"), [(1, 1), (1, 2), (4, 2)])
def test_cancel_stops_an_unlimited_search(index, count, threads):
    cancel = Cancel()
    threading.Timer(0.1, cancel.set).start()
    with pytest.raises(Cancelled):
        index.query(VECTORS[:count], k=8, family="subspace", time_limit=None, threads=threads, cancel=cancel)


@pytest.mark.parametrize(("count", "threads"), [(1, 1), (1, 2), (4, 2)])
def test_ctrl_c_stops_an_unlimited_search_and_its_threads(index, count, threads):
    index.query(VECTORS, k=1, family="subspace")  # leaves the compiled code cached
    program = f"""
import signal, threading, numpy as np, nearspan
signal.signal(signal.SIGINT, signal.default_int_handler)
points = np.random.default_rng(0).normal(size=(2004, 20))
index = nearspan.Index(points[4:])
index.query(points[0], k=1, family="flat")
try:
    threading.Timer(0.2, print, ["searching"], dict(flush=True)).start()
    index.query(points[:{count}], k=8, family="subspace", time_limit=None, threads={threads})
except KeyboardInterrupt:
    for thread in threading.enumerate()[1:]:
        thread.join()
    print(index.query(points[7], k=2, family="cone").indices[0, 0])
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "searching\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "3\n"
        finally:
            process.kill()


def test_progress_rises_to_one(index):
    seen = []
    index.query(np.tile(VECTORS, (10, 1)), k=8, family="flat", time_limit=0.002, by_size=True, progress=seen.append)
    assert seen == pytest.approx(sorted(seen))
    assert seen[-1] == 1
    assert len(set(seen)) > 8
