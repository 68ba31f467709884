"""The `gram` kind for points with far more dimensions than there are points, as in a regression on a million cases.

A QR factorisation gives the n points coordinates in their own span. A vector has n such coordinates, and one more for
what lies outside, so the search runs in n + 1 dimensions and finds the same distances. Householder reflections move
each point by a few roundings of its own length, which is well within the slack of a proof.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.blas import BLAS
from nearspan.core.control import Control
from nearspan.core.options import AFFINE, Family, IndexOptions, QueryOptions
from nearspan.indexes.gram import SPARE_BYTES, Gram
from nearspan.indexes.protocol import PointsOnly, Reduced, Searcher, warm
from nearspan.indexes.refusals import refuse_ef
from nearspan.search.found import Found
from nearspan.search.gram.budget import Budget
from nearspan.search.task import Task

_RUN = 2048  # dimensions factorised at a time, so that they stay in the cache
_PANEL = 8  # reflections applied at a time
_VECTORS = 64  # reduced at a time
_FARTHEST = 8  # a vector's length over its distance to the nearest point, beyond which differences lose too much


class Basis:
    """An orthonormal basis of the points' span in one metric, kept as reflections, and a search in its coordinates."""

    def __init__(self, points: Points, weights: Floats | None, intercept: bool, control: Control) -> None:
        n, d = points.shape
        self._runs = [slice(start, start + _RUN) for start in range(0, d, _RUN)]
        self._roots = None if weights is None else np.sqrt(weights)
        self._shares = None
        if intercept:
            self._shares = np.ones(d) if weights is None else weights / weights.max()
            self._shares /= self._shares.sum()
        self._reflections: list[tuple[Floats, Floats]] = []
        self.means, blocks = self._in_metric(points)
        factor = np.zeros((n, n), order="F")
        for block in blocks:
            factor, *reflections, _ = lapack.dtpqrt(0, min(_PANEL, n), factor, block, 1, 1)
            self._reflections.append(tuple(reflections))
            control.report(0.0)
        coordinates = np.zeros((n, n + 1))
        coordinates[:, :n] = factor.T
        coordinates.flags.writeable = False
        self.gram = Gram.build(coordinates, IndexOptions(), np.inf, control)

    def reduce(self, vectors: Floats, control: Control) -> Reduced:
        m, n = len(vectors), len(self.means)
        reduced, means = np.zeros((m, n + 1)), np.empty(m)
        for start in range(0, m, _VECTORS):
            rows = slice(start, start + _VECTORS)
            means[rows], blocks = self._in_metric(vectors[rows])
            inside, outside = np.zeros((n, len(means[rows])), order="F"), reduced[rows, n]
            for reflections, block in zip(self._reflections, blocks, strict=True):
                inside, rest, _ = lapack.dtpmqrt(0, *reflections, inside, block, "L", "T", 1, 1)
                np.hypot(outside, [blas.dnrm2(column) for column in rest.T], out=outside)
                control.report(0.0)
            reduced[rows, :n] = inside.T
        return Reduced(self.gram.points, reduced, self.means, means)

    def _in_metric(self, rows: Points) -> tuple[Floats, Iterator[Floats]]:
        """The means that an intercept takes off some rows, and what is left, weighted, as columns run by run."""
        means = np.zeros((len(rows), 1))
        first: Points = means
        if self._shares is not None:
            first = rows[:, self._shares.argmax(), np.newaxis]  # taken off first, so that a constant becomes exactly 0
            means = sum((rows[:, run] - first) @ self._shares[run, np.newaxis] for run in self._runs) + means

        def blocks() -> Iterator[Floats]:
            for run in self._runs:
                block = rows[:, run] - first
                if self._shares is not None:
                    block -= means
                if self._roots is not None:
                    block *= self._roots[run]
                yield block.T

        return (first + means)[:, 0], blocks()


class Tall(PointsOnly):
    """Nothing is built until a query names its metric. What cannot be reduced goes to a `Gram` on the originals."""

    def __init__(self, points: Points) -> None:
        super().__init__(points)
        n, d = points.shape
        self._basis_bytes = int(8.1 * (n + 3) * d) + Gram.estimate(n, n + 1, IndexOptions(), np.inf)
        self.budget: Budget[Basis] = Budget(2 * self._basis_bytes + SPARE_BYTES)
        self._unreduced: Gram | None = None
        self._lock = threading.Lock()

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions, limit: float) -> int:
        return Gram.estimate(n, d, options, limit)

    @property
    def nbytes(self) -> int:
        return (self._unreduced or self.points).nbytes + self.budget.nbytes

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        refuse_ef(options)

    def warm(self) -> None:
        warm(Gram, self.points.dtype)

    @classmethod
    def rehearse(cls, points: Points) -> None:
        Gram.rehearse(points)

    def corrects(self, task: Task, patterns: Bools, counts: Ints) -> Bools:
        """A basis costs as much as correcting for a few vectors would, so only counts take their gaps as they are."""
        return np.full(len(patterns), task.counts)

    def searcher(self, task: Task) -> AbstractContextManager[Searcher]:
        return self._whole(task.control).searcher(task) if task.counts else self._reducing(task)

    def reduced(self, task: Task) -> Reduced | None:
        return None if task.counts else self._reduce(task)[1]

    @contextmanager
    def _reducing(self, task: Task) -> Iterator[Searcher]:
        basis, reduced = self._reduce(task)
        if task.family in AFFINE and _loses_differences(reduced, task.members):
            with self._whole(task.control).searcher(task) as searcher:
                yield searcher
            return
        plain = replace(task, vectors=reduced.vectors, dimension_weights=None, intercept=False)
        with basis.gram.searcher(plain) as (search, plain):

            def search_with_intercept(part: Task) -> Found:
                found = search(part)
                fitted_means = np.vecdot(found.weights, reduced.point_means[found.indices])
                found.intercept[:] = reduced.vector_means[:, np.newaxis] - fitted_means
                return found

            yield search_with_intercept if task.intercept else search, plain

    def _reduce(self, task: Task) -> tuple[Basis, Reduced]:
        weights, control = task.dimension_weights, task.control.silent()
        key = None if weights is None else weights.tobytes(), task.intercept
        build = partial(Basis, self.points, weights, task.intercept, control)
        with BLAS.limited(1), self.budget.shared(key, self._basis_bytes, build, np.inf, control) as basis:
            assert basis is not None
            return basis, basis.reduce(task.vectors, control)

    def _whole(self, control: Control) -> Gram:
        with self._lock:
            if self._unreduced is None:
                self._unreduced = Gram.build(self.points, IndexOptions(), np.inf, control.silent())
            return self._unreduced


def _loses_differences(reduced: Reduced, members: Ints | None) -> bool:
    """Whether some vector is so near a point, for its length, that rounding would blur their difference.

    The slack of an affine family is in terms of such differences.
    """
    for row, vector in enumerate(reduced.vectors):
        gaps = np.abs(reduced.points - vector).max(axis=1)
        gaps[[] if members is None else members[row]] = np.inf
        if np.abs(vector).max() / _FARTHEST > gaps.min():
            return True
    return False
