"""The `gram` kind: the exact search, on a Gram matrix that is stored whole if it fits and else computed by rows."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Ints, Points
from nearspan.core.control import Control
from nearspan.core.options import AFFINE, Family, IndexOptions, QueryOptions
from nearspan.indexes.protocol import Searcher, Structure, rehearsal
from nearspan.indexes.refusals import refuse_ef
from nearspan.search import costs
from nearspan.search.driver import tries
from nearspan.search.driver.tries import Prepared
from nearspan.search.gram.budget import Budget
from nearspan.search.gram.matrix import GramMatrix, affine_matrix, linear_matrix, shared_centre
from nearspan.search.gram.metric import Space
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.task import Task

SPARE_BYTES = 256 << 20  # the budget of an index that stores its matrix, beyond room for one more like it
MOST_ROW_BYTES = 1 << 30  # the budget of one that does not, if its memory limit leaves that much
_TALLIES = 4096
_MOST_GAPS = 256  # each correction rounds, perhaps the same way, and the jitter must outweigh them all


class MetricKey(NamedTuple):
    """What tells one derived matrix from another."""

    weights: bytes
    intercept: bool
    affine: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        weights = task.dimension_weights
        return cls(b"" if weights is None else weights.tobytes(), task.intercept, task.family in AFFINE)


class Gram(Structure):
    def __init__(self, matrix: GramMatrix, serves_linear: bool, budget: int) -> None:
        self.budget: Budget[Prepared] = Budget(budget)
        self.points, self._matrix = matrix.space.points, matrix
        self._by_distance = PairTable.build(matrix, affine=True)
        self._by_angle = PairTable.build(matrix, affine=False) if serves_linear else None
        self._tallies: OrderedDict[int, int] = OrderedDict()  # vectors seen in each metric that has no matrix
        self._lock = threading.Lock()

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions, limit: float) -> int:
        whole = _stored_bytes(n, d) + 8 * n * d
        return whole if whole <= limit else _panel_bytes(n, d) + 8 * n * d

    @classmethod
    def build(cls, points: Points, options: IndexOptions, limit: float, control: Control) -> Self:
        (n, d), space = points.shape, Space.of(points.astype(np.float64, copy=False), None, False)
        centre, serves_linear = shared_centre(space)
        size = cls.estimate(n, d, options, limit)
        stored = size == cls.estimate(n, d, options, np.inf)
        for_rows = int(np.clip(0.75 * (limit - size), 0, MOST_ROW_BYTES))  # the rest is for searches
        budget = _usual_budget(n, d) if stored else for_rows
        return cls(affine_matrix(space, centre, stored, control), serves_linear, budget)

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        space = Space.of(points.astype(np.float64, copy=False), None, False)
        budget = int(arrays["budget"]) if "budget" in arrays else _usual_budget(*points.shape)
        return cls(GramMatrix.restore(space, arrays), bool(arrays["serves_linear"]), budget)

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        settings = {"serves_linear": self._by_angle is not None, "budget": self.budget.limit}
        return self._matrix.arrays() | {name: np.array(value) for name, value in settings.items()}

    @property
    def nbytes(self) -> int:
        tables = self._by_distance.nbytes + (0 if self._by_angle is None else self._by_angle.nbytes)
        return self.points.nbytes + self._matrix.nbytes + tables + self.budget.nbytes

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        refuse_ef(options)

    @classmethod
    def rehearse(cls, points: Points) -> None:
        gram = cls.build(points[:64], IndexOptions(), np.inf, Control())
        gram.search(rehearsal(points, 2))
        gram._matrix.fill_rows(0, 0)

    def corrects(self, task: Task, patterns: Bools, counts: Ints) -> Bools:
        """A pattern of gaps gets a matrix once correcting rows for its vectors, in all calls, would cost as much."""
        if task.counts:
            return np.ones(len(patterns), np.bool_)
        n, d = self.points.shape
        gaps = patterns.sum(axis=1)
        corrected: Bools = (gaps > 0) & (gaps <= min(d // 2, _MOST_GAPS))
        if task.intercept and task.dimension_weights is not None:  # the mean's correction must not magnify rounding
            corrected &= patterns @ task.dimension_weights <= ~patterns @ task.dimension_weights
        enough = (costs.matrix_work(n, d) + costs.TABLE_CALL) / costs.corrected_search_work(n, gaps)
        if self._matrix.is_stored:
            for number in np.flatnonzero(corrected)[np.argsort(-counts[corrected], kind="stable")[:_TALLIES]].tolist():
                key = MetricKey.of(task.without(patterns[number]))
                if (key, True) in self.budget or self._tally(key, counts[number]) >= enough[number]:
                    corrected[number] = False
        return corrected

    def searcher(self, task: Task) -> AbstractContextManager[Searcher]:
        own = self._own(task)
        return self._deriving(task) if own is None else nullcontext((partial(tries.search, own, self.budget), task))

    @contextmanager
    def _deriving(self, task: Task) -> Iterator[Searcher]:
        with ExitStack() as stack:
            began, key = monotonic(), MetricKey.of(task)
            is_lone = (key, True) not in self.budget and self._tally(key, len(task.vectors)) == 1
            prepared = self._derive(task, key, is_lone, stack)
            if is_lone:
                task = replace(task, seconds=np.maximum(task.seconds - (monotonic() - began), 0.0))
            yield partial(tries.search, prepared, self.budget), task

    def _own(self, task: Task) -> Prepared | None:
        """The index's own matrix if it serves the task, with the table that suits the family."""
        if task.counts:  # which read the points and their weights, but no Gram entry
            space = Space.of(self.points, task.dimension_weights, False)
            return Prepared(self._matrix._replace(space=space), self._by_distance)
        if task.dimension_weights is not None or task.intercept:
            return None
        if task.family in AFFINE and not (task.origin and self._by_angle is not None):
            return Prepared(self._matrix, self._by_distance)
        return None if self._by_angle is None else Prepared(self._matrix, self._by_angle)

    def _derive(self, task: Task, key: MetricKey, is_lone: bool, stack: ExitStack) -> Prepared:
        """A matrix in the task's metric: whole if there are time and room, and else computed by rows.

        The first vector in a metric may be its only one, and so pays for the matrix from its own time limit.
        """
        (n, d), now, control = self.points.shape, monotonic(), task.control.silent()
        building = costs.matrix_work(n, d) * 1e-9
        seconds = min(task.deadline - now, task.seconds[0] / 2 if is_lone else np.inf)
        is_begun = (key, True) in self.budget
        if is_begun or (self._matrix.is_stored and building < seconds):
            # Rows would cost each vector up to a whole matrix, so it is worth waiting that long for one.
            until = now + min(seconds - building, building * (len(task.vectors) + 4 * is_begun))
            build = partial(self._build, task, True)
            prepared = stack.enter_context(self.budget.shared((key, True), _stored_bytes(n, d), build, until, control))
            if prepared is not None:
                with self._lock:
                    self._tallies.pop(hash(key), None)
                return prepared
        build = partial(self._build, task, False)
        prepared = stack.enter_context(self.budget.shared((key, False), _panel_bytes(n, d), build, now, control))
        return prepared or build()

    def _build(self, task: Task, stored: bool) -> Prepared:
        space = Space.of(self.points, task.dimension_weights, task.intercept)
        control, affine = task.control.silent(), task.family in AFFINE
        if affine:
            matrix = affine_matrix(space, shared_centre(space)[0], stored, control)
        else:
            matrix = linear_matrix(space, stored, control)
        return Prepared(matrix, PairTable.build(matrix, affine))

    def _tally(self, key: MetricKey, count: int) -> int:
        """Count more vectors in a metric. Returns its total."""
        with self._lock:
            total = self._tallies[hash(key)] = self._tallies.pop(hash(key), 0) + int(count)
            if len(self._tallies) > _TALLIES:
                self._tallies.popitem(last=False)
        return total


def _panel_bytes(n: int, d: int) -> int:
    return (n + 32) * (8 * d + 64)


def _stored_bytes(n: int, d: int) -> int:
    """Of a whole matrix with its tables."""
    return int(10.125 * (n + 32) ** 2 + 64 * n) + _panel_bytes(n, d)


def _usual_budget(n: int, d: int) -> int:
    return _stored_bytes(n, d) + SPARE_BYTES
