"""Other solvers, each called as its own documentation advises. None is imported by the product.

A peer takes points, queries, family and k. It returns the seconds that the queries took, set-up left out, and the
points that it chose for each.
"""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from time import perf_counter

import numpy as np

from nearspan.core.arrays import Floats, Ints

Answer = tuple[float, Ints]


def _unit(points: Floats) -> Floats:
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _largest(weights: Floats, k: int) -> Ints:
    """Each row's k largest weights, or -1 where they are 0."""
    chosen = np.argsort(-np.abs(weights), axis=1)[:, :k]
    return np.where(np.take_along_axis(weights, chosen, axis=1) != 0, chosen, -1)


def scikit_learn_omp(points: Floats, queries: Floats, k: int) -> Answer:
    from sklearn.linear_model import orthogonal_mp_gram

    unit = _unit(points)
    gram = np.asfortranarray(unit @ unit.T)
    began = perf_counter()
    weights = orthogonal_mp_gram(gram, unit @ queries.T, n_nonzero_coefs=k, copy_Gram=False, copy_Xy=False)
    return perf_counter() - began, _largest(weights.T, k)


def spams_omp(points: Floats, queries: Floats, k: int) -> Answer:
    import spams

    columns, signals = np.asfortranarray(_unit(points).T), np.asfortranarray(queries.T)
    began = perf_counter()
    weights = spams.omp(signals, columns, L=k, numThreads=1)
    return perf_counter() - began, _largest(weights.toarray().T, k)


def spams_simplex(points: Floats, queries: Floats, k: int) -> Answer:
    import spams

    columns, signals = np.asfortranarray(points.T), np.asfortranarray(queries.T)
    began = perf_counter()
    weights = spams.decompSimplex(signals, columns, numThreads=1)
    return perf_counter() - began, _largest(weights.toarray().T, k)


def scipy_nnls(points: Floats, queries: Floats, k: int) -> Answer:
    from scipy.optimize import nnls

    columns = np.ascontiguousarray(points.T)
    began = perf_counter()
    weights = [nnls(columns, query)[0] for query in queries]
    return perf_counter() - began, _largest(np.array(weights), k)


def mesma(points: Floats, queries: Floats, k: int) -> Answer:
    """Every set of up to k points. A shade of zero absorbs the sum rule, so this solves the cone family."""
    from mesma.core.mesma import MesmaCore

    scale, n = 1.01 * max(points.max(), queries.max()), len(points)
    table = {size + 1: {tuple(range(size)): np.array(list(combinations(range(n), size)))} for size in range(1, k + 1)}
    classes = {str(place): np.arange(n) for place in range(k)}
    limits = (0.0, 1e6, -1e6, 1e6, -9999, -9999, -9999)
    image, library = (queries.T / scale)[:, :, np.newaxis], points.T / scale
    with warnings.catch_warnings(action="ignore"):
        began = perf_counter()
        models = MesmaCore(n_cores=1).execute(image, library, table, classes, limits, 0.0, log=lambda *_, **__: None)[0]
    return perf_counter() - began, models[:, :, 0].T


_LEAPS = """
library(leaps)
arguments <- commandArgs(TRUE)
x <- as.matrix(read.table(arguments[1])); y <- as.matrix(read.table(arguments[2])); k <- as.integer(arguments[3])
for (column in seq_len(ncol(y))) {
  seconds <- system.time(fit <- regsubsets(x, y[, column], nvmax = k, intercept = FALSE, really.big = TRUE))[3]
  cat(seconds, which(summary(fit)$which[k, paste0("V", seq_len(ncol(x)))]) - 1, "\\n")
}
"""


_LM_SUBSETS = """
library(lmSubsets)
arguments <- commandArgs(TRUE)
x <- as.matrix(read.table(arguments[1])); y <- as.matrix(read.table(arguments[2])); k <- as.integer(arguments[3])
for (column in seq_len(ncol(y))) {
  solve <- function() lmSubsets(x, y[, column], intercept = FALSE, nmin = k, nmax = k)
  seconds <- min(replicate(7, sum(system.time(solve())[1:2]))); fit <- solve()
  cat(seconds, which(unlist(fit$subset[fit$submodel$SIZE == k, ])) - 1, "\\n")
}
"""


class NotInstalled(Exception):
    """R, or the peer's package in it."""


def _in_r(package: str, script: str, points: Floats, queries: Floats, k: int) -> Answer:
    loading = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(loading, check=False, capture_output=True).returncode:
        raise NotInstalled
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("peer.R", "x", "y")]
        files[0].write_text(script)
        np.savetxt(files[1], points.T)
        np.savetxt(files[2], queries.T)
        lines = subprocess.run(["Rscript", *files, str(k)], check=True, capture_output=True, text=True).stdout
    rows = np.loadtxt(lines.splitlines(), ndmin=2)
    return float(rows[:, 0].sum()), rows[:, 1:].astype(np.int64)


def r_leaps(points: Floats, queries: Floats, k: int) -> Answer:
    """It stops at dependent columns, so for n > d the unit points get 1e-5 times the identity appended."""
    n, d = points.shape
    if n > d:
        points, queries = np.hstack([_unit(points), 1e-5 * np.eye(n)]), np.pad(queries, ((0, 0), (0, n)))
    return _in_r("leaps", _LEAPS, points, queries, k)


def r_lm_subsets(points: Floats, queries: Floats, k: int) -> Answer:
    """For one size only. It needs n <= d."""
    return _in_r("lmSubsets", _LM_SUBSETS, points, queries, k)


# With each peer, the most queries that it is given: the exact ones are slow.
PEERS: dict[str, tuple[Callable[[Floats, Floats, int], Answer], int]] = {
    "scikit-learn OMP": (scikit_learn_omp, 10_000),
    "SPAMS omp": (spams_omp, 10_000),
    "SPAMS decompSimplex": (spams_simplex, 500),
    "SciPy nnls": (scipy_nnls, 10_000),
    "mesma": (mesma, 500),
    "R leaps": (r_leaps, 1),
    "lmSubsets": (r_lm_subsets, 1),
}
