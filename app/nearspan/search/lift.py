"""Posing one vector's query as least squares on the stored Gram matrix.

A flat or simplex query about q is a subspace or cone query on the points (p - q, a) with target (0, a). If its
distance is D, the lifted squared residual is a^2 D^2 / (a^2 + D^2), and the weights are the lifted ones over their sum.
So the search knows only signed and non-negative weights.
"""

import numpy as np

from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Reals, copy, start_of
from nearspan.jit.simd import LANES, bits, count_bits, largest, load, maximum, root, splat, store, where
from nearspan.search.base import RIDGE, descend, narrow
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.incumbents import OFF_CENTRE_RATIO
from nearspan.search.refit import vertex
from nearspan.search.state import Node, Search
from nearspan.search.vectors import dot, place_of_largest

_FAR = 1e9  # a flat's lift cannot tell apart points whose squared spread is this much below their squared distance
_RANGE = 1e60  # of squared distances in the frame's units, within which their squares stay finite


@kernel
def pose_linear(search: Search, frame: GramMatrix, products: Reals, usable: Reals) -> None:
    """For subspace and cone. `products` holds the frame's rows times `problem.target`."""
    problem, stride = search.problem, search.problem.metric.stride
    problem.target_squared = problem.scale = dot(problem.target, problem.target, stride)
    problem.off_centre, problem.products, problem.length = 0.0, products, problem.target_squared
    centre = problem.own_shift = dot(start_of(frame.centre_row), problem.target, stride)
    for j in range(0, problem.width, LANES):
        shift = load(start_of(frame.shift), j)
        heights = (load(start_of(frame.diagonal), j) + 2.0 * shift) * (1 + RIDGE)
        used = (load(usable, j) > 0.0) & (heights > 0.0)  # a zero point adds nothing to a span
        store(problem.lift, j, shift)
        store(problem.heights, j, where(used, heights, maximum(heights, 1.0)))
        store(problem.correlations, j, load(products, j) + centre)
        store(usable, j, where(used, 1.0 / root(heights), 0.0))


@kernel
def pose_affine(search: Search, frame: GramMatrix, row: Reals, products: Reals, usable: Reals) -> bool:
    """For flat and simplex. `row` is the vector as a row of the frame. False if it needs a frame of its own."""
    problem, scores, diagonal = search.problem, search.scores, start_of(frame.diagonal)
    width, stride = problem.width, problem.metric.stride
    off = problem.off_centre = dot(row, row, stride)
    if not off < _RANGE:
        return False
    for j in range(0, width, LANES):
        squares = maximum(load(diagonal, j) - 2.0 * load(products, j) + off, 1e-300)
        store(scores, j, where(load(usable, j) > 0.0, 1.0 / squares, 0.0))
    problem.nearest = place_of_largest(scores, width)
    if problem.nearest < 0:
        return False
    vertex(problem, problem.nearest, search.basis)
    lift = problem.scale = dot(search.basis, search.basis, stride)
    coincides = lift == 0
    for c in range(stride if coincides else 0):
        coincides &= search.basis[c] == 0
    if coincides:  # any lift would do for the best fit, but not for alternatives
        lift = _next_nearest(search, off) if search.best.top > 1 else max(off, 1.0)
    if lift < 1 / _RANGE and not search.has_own_frame:
        return False
    if off > OFF_CENTRE_RATIO * lift or lift < 1 / _RANGE:
        if off > 0 and problem.k + problem.given_count == 1:  # each point that might be nearest is simply measured
            problem.blur, problem.off_centre = 4 * RIDGE * off, 0.0
        elif off > 0 and search.best.may_recentre:
            return False
        else:
            problem.doubtful = True
        problem.scale = lift if lift > RIDGE * off and not coincides else 0.0  # else another point may be much nearer
        lift = max(lift, off / 1e9, 1 / _RANGE)
    problem.target_squared, problem.products, centre = lift, products, start_of(frame.centre_row)
    problem.own_shift = dot(row, centre, stride) + dot(centre, centre, stride) / 2
    problem.length = off + 2 * problem.own_shift
    for j in range(0, width, LANES):
        lifts = (off + lift) / 2 - load(products, j)
        heights = load(diagonal, j) + 2.0 * lifts + RIDGE * (load(diagonal, j) + off + lift)
        store(problem.lift, j, lifts)
        store(problem.heights, j, heights)
        store(problem.correlations, j, lift + 0.0 * lifts)
        store(usable, j, where(load(usable, j) > 0.0, 1.0 / root(heights), 0.0))
    if problem.signed and problem.k + problem.given_count > 1:
        problem.doubtful |= _is_far(search, frame, usable)
    return True


@kernel
def _next_nearest(search: Search, off: float) -> float:
    """From the inverse squares in `search.scores`. In a frame about the vector, its copies are told by their zeros."""
    search.scores[search.problem.nearest] = 0.0
    inverses, limit = splat(0.0), 1e299 if off == 0 else np.inf
    for j in range(0, search.problem.width, LANES):
        inverses = maximum(where(load(search.scores, j) < limit, load(search.scores, j), 0.0), inverses)
    return 1 / largest(inverses) if largest(inverses) > 0 else max(off, 1.0)


@kernel
def _is_far(search: Search, frame: GramMatrix, usable: Reals) -> bool:
    """Whether most of the points, seen from the vector, crowd around the nearest one."""
    problem, diagonal, nearest = search.problem, start_of(frame.diagonal), search.problem.nearest
    crowd = count = 0
    for j in range(0, problem.width, LANES):
        squares = load(diagonal, j) + diagonal[nearest] - 2.0 * load(problem.gram, nearest * problem.width + j)
        used = load(usable, j) > 0.0
        count += count_bits(bits(used))
        crowd += count_bits(bits(used & (squares < problem.scale / _FAR)))
    copies = 0
    for j in range(problem.n + 1 if 2 * crowd > count else 0):
        copies += usable[j] > 0 and frame.originals[j] == frame.originals[nearest]
    return 2 * crowd > count and 2 * (crowd - copies) >= max(count - copies, 1)


@kernel
def plant(search: Search, first: Node, usable: Reals, places: int) -> Node:
    """The root of the path that starts at `first`. With signed weights, the given points are its base."""
    problem, node = search.problem, first
    node.heights, node.correlations, node.residual_squared = (
        problem.heights,
        problem.correlations,
        problem.target_squared,
    )
    node.places, node.given_count, node.shared, node.spent = places, 0, False, 0.0
    copy(node.open, usable, problem.width)
    for g in range(problem.given_count):
        node.given_count += usable[problem.given[g]] > 0
    narrow(problem, node, -1.0)
    for g in range(problem.given_count if problem.signed else 0):
        if node.open[problem.given[g]] > 0:
            node = descend(search, node, problem.given[g])
    return node
