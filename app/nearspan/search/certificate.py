"""The one place that decides `status` and `lower_bound`, and that joins the evidence of several searches."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.fits import NO_DATA, OPTIMAL, UNPROVEN, WITHIN_EPSILON
from nearspan.search.found import FITTED, Found


def certify(found: Found, epsilon: float) -> Found:
    """Claim for each fit what its vector's floor shows. The arrays must be contiguous."""
    evidence = found.objective, found.merit, found.offset, found.exact, found.floor
    _compiled()(*evidence, float(epsilon), found.status, found.lower_bound)
    return found


def _decide(
    objectives: Floats,
    merits: Floats,
    offsets: Floats,
    exact: Bools,
    floors: Floats,
    epsilon: float,
    statuses: Ints,
    bounds: Floats,
) -> None:
    for row in range(len(floors)):
        floor = floors[row]
        for rank in range(merits.shape[1]):
            objective, merit, offset = objectives[row, rank], merits[row, rank], offsets[row, rank]
            if np.isnan(floor):
                status, bound = NO_DATA, 0.0
            elif np.isnan(merit):  # that there is no further fit is a claim too
                status, bound = OPTIMAL if floor == np.inf else UNPROVEN, 0.0
            elif merit <= floor:
                status, bound = OPTIMAL, 0.0 if exact[row, rank] else objective
            elif exact[row, rank]:  # under a criterion, a smaller set may be exact too
                status, bound = UNPROVEN, 0.0
            else:  # the objective at which a fit of this size would reach the floor
                bound = min(np.sqrt(max(floor**2 - offset, 0.0)) if offset else floor * (objective / merit), objective)
                status = WITHIN_EPSILON if epsilon and objective <= (1 + epsilon) * bound else UNPROVEN
            statuses[row, rank], bounds[row, rank] = status, bound


@cache
def _compiled() -> Callable[..., None]:
    from nearspan.jit.compiler import entry  # `import nearspan` does not load Numba

    return entry(_decide)


def with_floor(found: Found, rows: Ints | Bools | slice, floor: Floats | float, epsilon: float) -> Found:
    """Replace some vectors' floors, and the claims that rest on them."""
    found.floor[rows] = floor
    return certify(found, epsilon)


def best_of_tries(tries: Sequence[Found], epsilon: float) -> Found:
    """Join searches that each covered all the sets, one after another. The strongest evidence holds."""
    joined = _join(tries, np.max([found.floor for found in tries], axis=0), epsilon)
    joined.seconds[:] = np.sum([found.seconds for found in tries], axis=0)
    return joined


def union_of_shares(shares: Sequence[Found], epsilon: float) -> Found:
    """Join searches that divided the sets among them, at one time. The weakest evidence holds."""
    joined = _join(shares, np.min([found.floor for found in shares], axis=0), epsilon)
    joined.seconds[:] = np.max([found.seconds for found in shares], axis=0)
    return joined


def resting_on(found: Found, others: Sequence[Found]) -> Found:
    """Fits that were chosen by comparing the best of `others` are no surer than those."""
    weakest = np.max([other.status[:, :1] for other in others], axis=0)
    return found._replace(status=np.maximum(found.status, weakest))


def _join(parts: Sequence[Found], floor: Floats, epsilon: float) -> Found:
    """The best distinct fits of all the parts. Among equals, the earlier part's."""
    m, top, k = parts[0].indices.shape
    fields = zip(*(part[:FITTED] for part in parts), strict=True)
    pooled = dict(zip(Found._fields, (np.concatenate(arrays, axis=1) for arrays in fields), strict=False))
    merit, rows = pooled["merit"], np.arange(m)[:, np.newaxis]
    if top > 1:
        merit[_repeats(np.where(pooled["weights"] != 0, pooled["indices"], -1), merit)] = np.nan
    order = np.lexsort([pooled["objective"], merit], axis=1)
    joined = Found.empty(m, top, k)
    listed = ~np.isnan(merit[rows, order[:, :top]])
    for name, array in pooled.items():
        getattr(joined, name)[listed] = array[rows, order[:, :top]][listed]
    unlisted = np.fmin.reduce(merit[rows, order[:, top:]], axis=1, initial=np.inf)
    return with_floor(joined, slice(None), np.minimum(floor, unlisted), epsilon)


def _repeats(sets: Ints, merit: Floats) -> Bools:
    """Which of the m x count fits have the same points as a better or earlier one."""
    m, count, k = sets.shape
    keys = np.column_stack([np.repeat(np.arange(m), count), np.sort(sets, axis=2).reshape(-1, k)])
    order = np.lexsort([merit.ravel(), *keys.T])
    repeats = np.zeros(m * count, np.bool_)
    repeats[order[1:]] = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
    return repeats.reshape(m, count)
