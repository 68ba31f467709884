"""The exact search among a few candidates for each vector, for the kinds that find those candidates by hnswlib."""

from dataclasses import replace
from time import monotonic

import numpy as np

from nearspan.arrays import Ints, Points
from nearspan.control import Control
from nearspan.fits import UNPROVEN
from nearspan.indexes import exact
from nearspan.indexes.protocol import Found, Task
from nearspan.options import AFFINE
from nearspan.search.frame import Space, linear_frame


def search_pools(points: Points, task: Task, pools: Ints) -> Found:
    """Search each vector's row of `pools` (m x p positions, padded with -1) under all the task's options.

    An answer is proven only if it is an exact fit, or if its pool held every point that may be used.
    """
    m, n = len(task.vectors), len(points)
    found = Found.empty(m, task.top, task.k)
    usable = n if task.allowed is None else int(task.allowed.sum())
    control = Control(1, task.control.cancel)
    for row in range(m):
        began = monotonic()
        pool, member = np.union1d(pools[row], task.include), -1 if task.members is None else task.members[row]
        pool = pool[(pool >= 0) & (pool != member)]
        if task.allowed is not None:
            pool = pool[task.allowed[pool]]
        one = _search_pool(points, replace(task.rows(slice(row, row + 1)), control=control), pool)
        if len(pool) < usable - (member >= 0 and (task.allowed is None or task.allowed[member])):
            exact_fit = one.exact()
            one.status[~exact_fit], one.lower_bound[:] = UNPROVEN, 0.0
        one.seconds[:] = monotonic() - began
        found.put(slice(row, row + 1), one)
        task.control.report((row + 1) / m)
    return found


def _search_pool(points: Points, task: Task, pool: Ints) -> Found:
    affine = task.family in AFFINE
    if len(pool) == 0 and affine and not task.origin:
        return Found.empty(1, task.top, task.k)
    rows = pool if len(pool) else np.zeros(1, np.int64)  # a frame needs a point, even one that may not be used
    local = replace(
        task,
        allowed=None if len(pool) else np.zeros(1, np.bool_),
        include=np.searchsorted(pool, task.include),
        groups=None if task.groups is None else task.groups[rows],
        members=None,
    )
    space = Space.of(points[rows].astype(np.float64, copy=False), task.dimension_weights, task.intercept)
    found = exact.about_vector(space, local) if affine else exact.search(linear_frame(space, task.control), local)
    found.indices[:] = np.append(rows, -1)[found.indices]
    return found
