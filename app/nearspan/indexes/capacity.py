"""How much weight the points can carry under their bounds, which matters where the weights must sum to 1."""

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.core.options import AFFINE
from nearspan.search.task import Task

_ROUNDING = 1e-9  # ten caps of 0.1 reach 1


def fewest_points(task: Task) -> int:
    """No fit has fewer points than this, so there is no fit at all if it is above k."""
    if task.weight_bounds is None or task.family not in AFFINE:
        return len(task.include)
    least, most = task.weight_bounds
    return max(_fewest_to_reach(task, most, 1.0), _fewest_to_reach(task, -least, -1.0))


def carriers(task: Task) -> Ints:
    """Points with which a sum of 1 is easiest to meet: those with the highest caps and the lowest buy-ins."""
    if task.weight_bounds is None or task.family not in AFFINE:
        return np.empty(0, np.int64)
    least, most = task.weight_bounds
    count = task.k + (task.members is not None)
    return np.union1d(_leading(task, -most, count), _leading(task, least, count))


def _fewest_to_reach(task: Task, caps: Floats, total: float) -> int:
    """The smallest size at which weights up to `caps` can add up to `total` or more, or else k + 1."""
    included = len(task.include)
    given = np.append(caps[task.include], caps[-1] if task.origin else 0.0)
    steps = np.append(given, caps[_leading(task, -caps, task.k - included)].clip(0))
    reaches = (np.cumsum(steps) >= total - _ROUNDING * (1 + np.cumsum(np.abs(steps))))[included:]
    return included + int(reaches.argmax()) if reaches.any() else task.k + 1


def _leading(task: Task, keys: Floats, count: int) -> Ints:
    """Of the points that may join the included ones, `count` by rising key. Each group gives its first alone."""
    free = np.ones(len(keys) - 1, np.bool_) if task.allowed is None else task.allowed.copy()
    free[task.include] = False
    if task.groups is not None:
        free &= ~np.isin(task.groups, task.groups[task.include])
    points = np.flatnonzero(free)
    points = points[np.argsort(keys[points], kind="stable")]
    if task.groups is not None:
        points = points[np.sort(np.unique(task.groups[points], return_index=True)[1])]
    return points[:count]
