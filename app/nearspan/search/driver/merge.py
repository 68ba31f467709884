"""Joining what several searches found for one vector."""

import numpy as np

from nearspan.core.fits import OPTIMAL, UNPROVEN, WITHIN_EPSILON
from nearspan.search.found import Found
from nearspan.search.task import Task


def merge(shares: list[Found], task: Task, *others: Found) -> Found:
    """The best distinct fits of `shares` and `others`, with what the shares, which cover all sets, prove together."""
    fits: dict[frozenset[int], tuple[Found, int]] = {}
    ranked = [(found, rank) for found in (*shares, *others) for rank in range(task.top) if found.distance[0, rank] >= 0]
    for found, rank in sorted(ranked, key=lambda fit: fit[0].distance[0, fit[1]]):
        fits.setdefault(frozenset(found.indices[0, rank][found.weights[0, rank] != 0].tolist()), (found, rank))
    merged = Found.empty(1, task.top, task.k)
    for place, (found, rank) in enumerate(list(fits.values())[: task.top]):
        for mine, theirs in zip(merged[:-1], found[:-1], strict=True):
            mine[0, place] = theirs[0, rank]
    # What a share proves is in its last rank: no set that it was given and did not list is nearer than this.
    floor = min(np.inf if found.status[0, -1] == OPTIMAL else found.lower_bound[0, -1] for found in shares)
    exact = merged.exact()
    optimal = exact | (np.nan_to_num(merged.distance, nan=np.inf) <= floor)
    near = merged.distance <= (1 + task.epsilon) * floor
    merged.status[:] = np.where(optimal, OPTIMAL, np.where(near, WITHIN_EPSILON, UNPROVEN))
    merged.lower_bound[:] = np.where(exact, 0.0, np.fmin(merged.distance, np.where(merged.distance >= 0, floor, 0.0)))
    merged.seconds[:] = max(found.seconds[0] for found in shares)
    return merged
