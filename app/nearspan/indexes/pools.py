"""The exact search among a few candidates for each vector, for the kinds that find those candidates by hnswlib."""

from dataclasses import replace
from time import monotonic

import numpy as np

from nearspan.core.arrays import Ints, Points
from nearspan.core.options import AFFINE
from nearspan.indexes.capacity import carriers, fewest_points
from nearspan.jit.simd import LANES
from nearspan.search.certificate import with_floor
from nearspan.search.driver.options import may_be_chosen, options_for
from nearspan.search.driver.run import Runner, Worker
from nearspan.search.found import Found
from nearspan.search.gram.matrix import NEAREST_SCALE, OWN_SCALES, GramMatrix, fill_matrix, scratch_for
from nearspan.search.gram.metric import Space
from nearspan.search.rules import UNBOUNDED_FIRST
from nearspan.search.task import Task


def search_pools(points: Points, task: Task, pools: Ints) -> Found:
    """Search each vector's row of `pools` (m x p positions, padded with -1) under all the task's options.

    An answer is proven only if it is an exact fit, or if its pool held every point that may be used. That there
    is no fit is also proven if no k points of the whole set have caps that reach a sum of 1.
    """
    m = len(task.vectors)
    found = Found.empty(m, task.top, task.k)
    if fewest_points(task) > task.k:
        return with_floor(found, slice(None), np.inf, task.epsilon)
    pools = _tidy(task, pools)
    bounds = task.weight_bounds
    are_alike = bounds is None or bool((bounds[:, :-1] == bounds[:, :1]).all())
    counts = (pools >= 0).sum(axis=1)
    listed_counts = counts.tolist()
    rooms = counts | (LANES - 1)  # with the origin, whole lanes
    for room in np.unique(rooms).tolist():
        rows = np.flatnonzero((rooms == room) & ((counts > 0) | task.origin | (task.family not in AFFINE)))
        for some in [rows] if are_alike else rows[:, np.newaxis]:
            if len(some):
                part = _with_bounds_of(task, pools[some[0]], room)
                _search_alike(points, part, pools, listed_counts, some.tolist(), room, found)
    found.indices[:] = np.take_along_axis(pools, found.indices.reshape(m, -1), axis=1).reshape(found.indices.shape)
    usable = len(points) if task.allowed is None else np.count_nonzero(task.allowed)
    own = 0 if task.members is None else 1 if task.allowed is None else task.allowed[task.members]
    partial = (counts < usable - own) & (len(task.include) < task.k)
    return with_floor(found, partial, 0.0, task.epsilon)


def _tidy(task: Task, pools: Ints) -> Ints:
    """The included points, then each usable candidate once, then at least one -1."""
    if len(spare := carriers(task)):
        pools = np.hstack([pools, np.tile(spare, (len(pools), 1))])
    kept = (pools >= 0) & may_be_chosen(task, pools)
    for point in task.include:
        kept &= pools != point
    if task.members is not None:
        kept &= pools != task.members[:, np.newaxis]
    ranked = np.sort(np.where(kept, pools, -1).view(np.uint64), axis=1).view(np.int64)  # unsigned, so that -1 is last
    ranked[:, 1:][ranked[:, 1:] == ranked[:, :-1]] = -1
    ranked.view(np.uint64).sort(axis=1)
    m = len(pools)
    return np.hstack([np.broadcast_to(task.include, (m, len(task.include))), ranked, np.full((m, 1), -1)])


def _with_bounds_of(task: Task, pool: Ints, room: int) -> Task:
    """Any bounds by position in a pool, whose spare places repeat its points'."""
    if task.weight_bounds is None:
        return task
    places = np.append(np.resize(pool[pool >= 0], room), -1)
    return replace(task, weight_bounds=task.weight_bounds.take(places, axis=1))


def _search_alike(
    points: Points, task: Task, pools: Ints, counts: list[int], rows: list[int], room: int, found: Found
) -> None:
    """One matrix with room for `room` points is filled anew for each vector. `found` gets positions in the pools."""
    own = np.zeros((room, points.shape[1]))
    matrix = GramMatrix.empty(Space.of(own, task.dimension_weights, task.intercept), stored=True)
    groups = None if task.groups is None else np.arange(room)
    local = replace(task, allowed=None, members=None, include=np.arange(len(task.include)), groups=groups)
    local = replace(local, rules=local.rules & ~UNBOUNDED_FIRST)  # a pool gets one try, within the bounds
    options = options_for(matrix, local, None, is_own=True)
    worker, scratch = Worker(Runner(matrix, options, local), task.control), scratch_for(matrix)
    for row in rows:
        began, count = monotonic(), counts[row]
        pool = pools[row, :count]
        own[:count], options.usable[:count], options.usable[count:room] = points[pool], True, False
        if task.groups is not None:
            options.groups[:count] = task.groups[pool]
        if options.affine:
            matrix.centre[:] = task.vectors[row]
        fill_matrix(matrix, options.usable, NEAREST_SCALE if options.affine else OWN_SCALES, room + 1, scratch)
        worker.solve(found, row, row + 1, float(task.work))
        found.seconds[row] = monotonic() - began
        task.control.silent().report(0.0)
