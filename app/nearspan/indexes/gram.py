"""The `gram` kind: the exact search on a stored Gram matrix."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from time import monotonic
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Ints, Points
from nearspan.core.control import Control
from nearspan.core.options import AFFINE, Family, IndexOptions, QueryOptions
from nearspan.errors import InvalidOption
from nearspan.indexes.pools import search_pools
from nearspan.search import driver
from nearspan.search.driver.options import usable_points
from nearspan.search.found import Found
from nearspan.search.gram.matrix import GramMatrix, Space, affine_frame, linear_frame, shared_centre
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.task import Task

CACHE_BYTES = 256 << 20  # of matrices for other metrics. The one used last stays, whatever its size.

Prepared = tuple[GramMatrix, PairTable]


class Gram:
    def __init__(self, frame: GramMatrix, serves_linear: bool) -> None:
        self._frame = frame
        self._tables = {affine: PairTable.build(frame, affine) for affine in (True, False) if affine or serves_linear}
        self._others: OrderedDict[tuple[bytes, bool, bool], Prepared] = OrderedDict()
        self._lock = threading.Lock()

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions) -> int:
        return int((n + 32) * (10.125 * (n + 32) + 16 * d + 64))

    @classmethod
    def build(cls, points: Points, options: IndexOptions, control: Control) -> Self:
        space = Space.of(points.astype(np.float64, copy=False), None, False)
        centre, serves_linear = shared_centre(space)
        return cls(affine_frame(space, centre, control), serves_linear)

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        space = Space.of(points.astype(np.float64, copy=False), None, False)
        return cls(GramMatrix.restore(space, arrays), bool(arrays["serves_linear"]))

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        return {**self._frame.arrays(), "serves_linear": np.array(False in self._tables)}

    @property
    def nbytes(self) -> int:
        with self._lock:
            parts = [self._frame, *self._tables.values(), *(part for pair in self._others.values() for part in pair)]
        return self._frame.space.points.nbytes + sum(part.nbytes for part in parts)

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        if options.ef is not None:
            raise InvalidOption(
                "ef tunes hnswlib indexes, and this one is of kind 'gram', which is exact. Leave it out."
            )

    def search(self, task: Task) -> Found:
        if monotonic() > task.deadline and not self._is_stored(task) and _key(task) not in self._others:
            return search_pools(self._frame.space.points, task, self._nearest(task))  # no time to build a matrix
        frame, table = self.prepare(task)
        return driver.search(frame, task, table)

    def _is_stored(self, task: Task) -> bool:
        return task.dimension_weights is None and not task.intercept and (task.family in AFFINE) in self._tables

    def _nearest(self, task: Task) -> Ints:
        """For each vector, a few near points that it may use."""
        space = Space.of(self._frame.space.points, task.dimension_weights, task.intercept)
        barred = np.where(usable_points(task, len(space.points)), 0.0, np.inf)[:-1]
        return np.array([np.argsort(space.distances(vector)[:-1] + barred)[: task.k + 30] for vector in task.vectors])

    def prepare(self, task: Task) -> Prepared:
        """The Gram matrix in the task's metric, from the cache if it is not the stored one."""
        weights, affine, key = task.dimension_weights, task.family in AFFINE, _key(task)
        if self._is_stored(task):
            return self._frame, self._tables[affine and not (task.origin and False in self._tables)]
        with self._lock:
            if key in self._others:
                self._others.move_to_end(key)
                return self._others[key]
            while self._others and (len(self._others) + 1) * self._frame.nbytes > CACHE_BYTES:
                self._others.popitem(last=False)
        space, control = Space.of(self._frame.space.points, weights, task.intercept), task.control.silent()
        frame = affine_frame(space, shared_centre(space)[0], control) if affine else linear_frame(space, control)
        prepared = frame, PairTable.build(frame, affine)
        with self._lock:
            return self._others.setdefault(key, prepared)


def _key(task: Task) -> tuple[bytes, bool, bool]:
    weights = task.dimension_weights
    return b"" if weights is None else weights.tobytes(), task.intercept, task.family in AFFINE
