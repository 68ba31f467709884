"""Lower bounds for simplices and cones, from a plane that separates a vector from all the points.

Take any unit y. No simplex comes nearer to q than <y, q> less the largest <y, p>. If no point has a positive <y, p>,
no cone comes nearer than <y, q>. With y along the residual of the nearest point of the whole hull or cone, these
equal its distance. The bounds hold for any k, and so under every option that only rules fits out or adds to their cost.
"""

from time import monotonic
from typing import NamedTuple

import numpy as np

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.fits import combine
from nearspan.jit.compiler import entry
from nearspan.jit.memory import at, local, start_of
from nearspan.search.driver.options import usable_points
from nearspan.search.found import Found
from nearspan.search.gram.metric import Metric, Space, displace, set_metric
from nearspan.search.task import Task
from nearspan.search.vectors import dot, normalise

_CHUNKS, _MOST_IN_CHUNK = 64, 8192  # of points, in one pass

# Under the slack that `optimal` promises (docs/algorithm.md).
_WEIGHT_SLACK = 1e-12  # times w^2 |p|^2
_CONE_SLACK = 5e-13  # times |q|^2
_SIMPLEX_SLACK = 1e-9  # times the squared distance, for up to 256 points and the origin


class Separation(NamedTuple):
    floors: Floats  # m objectives that no fit goes below
    rivals: Ints  # m rows of the points that reach farthest toward each vector, padded with -1


def separate(points: Points, centre: Floats, task: Task, found: Found, deadline: float) -> Separation:
    """One exact pass over the points, along the residual of each vector's first fit. `centre` is any place amid them.

    The pass gives up on a vector once its bound is lost, unless its fit has a place to spare for the rivals.
    """
    (n, d), m, is_cone = points.shape, len(task.vectors), task.family == "cone"
    space = Space.of(task.vectors, task.dimension_weights, task.intercept)
    anchor = np.zeros(d) if is_cone or task.intercept else centre.copy()  # a mean must come off before any rounding
    fits = combine(points, found.indices[:, 0], found.weights[:, 0])
    directions, rounding = np.empty((m, len(space.roots))), (d / 16 + 32) * 2.0**-52
    _residual_directions(space, fits, directions)

    def along(some: Points, rows: Ints) -> tuple[Floats, Floats]:
        """Some points' lengths from the anchor, and the most that their cosines with the rows' directions can be."""
        lengths, cosines = np.empty(len(some)), np.empty((len(rows), len(some)))
        _measure(space, _read_only(some), anchor, directions[rows], np.empty(len(space.roots)), lengths, cosines)
        return lengths, np.add(cosines, rounding, out=cosines)

    rows, usable, spare = np.arange(m), usable_points(task, n), found.indices[:, 0, -1] < 0
    sizes, cosines = along(task.vectors, rows)
    heights = sizes * (cosines.diagonal() - 2 * rounding)  # the least that <y, q> can be
    reach, leaks = np.full(m, -np.inf), np.zeros(m)  # the largest <y, p>, and the sum of the squared positive cosines
    if task.origin:
        reach = np.multiply(*along(np.zeros((1, d)), rows))[:, 0]
    step = min(-(-n // _CHUNKS), _MOST_IN_CHUNK)
    rivals = np.full((m, -(-n // step)), -1)
    for chunk, start in enumerate(range(0, n, step)):
        task.control.report(0.0)
        if len(rows) == 0 or monotonic() > deadline:
            reach[rows] = leaks[rows] = np.inf
            break
        stop = min(start + step, n)
        lengths, cosines = along(points[start:stop], rows)
        scores = np.multiply(cosines, lengths > 0 if is_cone else lengths, out=cosines)
        scores[:, ~usable[start:stop]] = -np.inf
        if task.members is not None:
            own = np.flatnonzero((task.members[rows] >= start) & (task.members[rows] < stop))
            scores[own, task.members[rows[own]] - start] = -np.inf
        rivals[rows, chunk] = start + scores.argmax(axis=1)
        if is_cone:
            leaks[rows] += np.square(np.maximum(scores, 0.0, out=scores), out=scores).sum(axis=1)
        else:
            reach[rows] = np.maximum(reach[rows], scores.max(axis=1))
            rows = rows[spare[rows] | (reach[rows] < heights[rows])]

    objectives = found.objective[:, 0]
    with np.errstate(all="ignore"):  # whatever has overflowed gives no bound
        # Weights large enough to use the leaks would cost more in slack than they gain.
        bounds = heights / np.sqrt(1 + leaks / _WEIGHT_SLACK) if is_cone else heights - reach
        bounds = np.where(np.isfinite(bounds) & (bounds > 0), bounds * (1 - rounding), 0.0)
        slack = _CONE_SLACK * (sizes / objectives) ** 2 if is_cone else _SIMPLEX_SLACK
        attained = (bounds > 0) & ((bounds / objectives) ** 2 + slack >= 1)
    return Separation(np.where(attained, objectives, bounds), rivals)


def _read_only(points: Points) -> Points:
    """A contiguous array of one Numba type, whether or not it came writable."""
    view = np.ascontiguousarray(points).view()
    view.flags.writeable = False
    return view


@entry
def _residual_directions(space: Space, fits: Floats, out: Floats) -> None:
    """From each fit to its vector in `space`, at unit length, or else 0."""
    metric = local(Metric)
    set_metric(metric, space)
    for row in range(len(fits)):
        direction, offset = at(start_of(out), row * metric.stride), row * metric.d
        displace(metric, direction, at(start_of(space.points), offset), at(start_of(fits), offset), 1.0)
        normalise(direction, metric.stride)
        length = np.sqrt(dot(direction, direction, metric.stride))
        for c in range(metric.stride):
            direction[c] = direction[c] / length if 0 < length < np.inf else 0.0


@entry
def _measure(
    space: Space, points: Points, anchor: Floats, directions: Floats, scratch: Floats, lengths: Floats, cosines: Floats
) -> None:
    """Each point's length from the anchor in the metric of `space`, and its cosine with each direction."""
    metric, row = local(Metric), start_of(scratch)
    set_metric(metric, space)
    for j in range(len(points)):
        displace(metric, row, at(start_of(points), j * metric.d), start_of(anchor), 1.0)
        squared, scale = dot(row, row, metric.stride), 1.0
        if not 1e-280 < squared < 1e280:
            scale = normalise(row, metric.stride)
            squared = dot(row, row, metric.stride)
        lengths[j], inverse = np.sqrt(squared) / scale, 1 / np.sqrt(squared) if squared else 0.0
        for i in range(len(directions)):
            cosines[i, j] = dot(row, at(start_of(directions), i * metric.stride), metric.stride) * inverse
