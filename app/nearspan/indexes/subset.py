"""A query that allows few of a `gram` index's points, answered on those points alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from nearspan.core.arrays import Bools, Ints, Points
from nearspan.core.options import IndexOptions
from nearspan.indexes.gram import Gram
from nearspan.indexes.protocol import Searched, Searcher
from nearspan.search import costs
from nearspan.search.found import Found
from nearspan.search.task import Task

_MOST_SHARE, _MOST_POINTS = 1 / 4, 2000
_BUILD_CALL = 5e5  # nanoseconds, however few the points
_A_VALUE = 0.1  # nanoseconds that each value of the whole library costs a vector
_OWN_METRIC = 10  # times as much


def narrowed(whole: Searched, task: Task) -> Searched:
    """`whole`, or a subset of it for this task alone if that saves more than its build costs."""
    if task.allowed is None or not isinstance(whole, Gram):
        return whole
    (n, d), kept = whole.points.shape, np.flatnonzero(task.allowed)
    if task.members is not None:
        kept = np.union1d(kept, task.members)
    has_own_metric = task.intercept or task.dimension_weights is not None
    saved = _A_VALUE * (len(task.vectors) + 4) * (n - len(kept)) * d * (_OWN_METRIC if has_own_metric else 1)
    if not 0 < len(kept) <= min(_MOST_SHARE * n, _MOST_POINTS) or saved < _BUILD_CALL + costs.matrix_work(len(kept), d):
        return whole
    return Subset(whole.points, kept, Gram.build(whole.points[kept], IndexOptions(), np.inf, task.control.silent()))


@dataclass(frozen=True, slots=True)
class Subset(Searched):
    """Tasks and fits name points by their positions among all of `points`."""

    points: Points
    kept: Ints
    gram: Gram

    def corrects(self, task: Task, patterns: Bools, counts: Ints) -> Bools:
        return self.gram.corrects(task, patterns, counts)

    @contextmanager
    def searcher(self, task: Task) -> Iterator[Searcher]:
        positions = np.append(self.kept, -1)  # the last stands for padding, and among bounds for the origin
        own = replace(
            task,
            allowed=None if task.allowed is None else task.allowed[self.kept],
            include=self.kept.searchsorted(task.include),
            groups=None if task.groups is None else np.unique(task.groups[self.kept], return_inverse=True)[1],
            members=None if task.members is None else self.kept.searchsorted(task.members),
            weight_bounds=None if task.weight_bounds is None else task.weight_bounds.take(positions, axis=1),
        )
        with self.gram.searcher(own) as (search, own):

            def search_by_position(part: Task) -> Found:
                found = search(part)
                found.indices[:] = positions[found.indices]
                return found

            yield search_by_position, own
