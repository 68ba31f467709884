"""Posing one vector's query as least squares on a Gram matrix that serves many.

A flat or simplex query about q is a subspace or cone query on the points (p - q, a) with target (0, a). If its
distance is D, the lifted squared residual is a^2 D^2 / (a^2 + D^2), and the weights are the lifted ones over their sum.
So the search knows only signed and non-negative weights.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, copy, fill, start_of
from nearspan.jit.simd import LANES, bits, count_bits, largest, load, maximum, root, splat, store, where
from nearspan.search.base import descend, narrow
from nearspan.search.goals import JITTER
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.gram.metric import displace
from nearspan.search.gram.rows import correct, gram_row
from nearspan.search.refit import original, vertex
from nearspan.search.state import GramProblem, Node, Search
from nearspan.search.vectors import dot, place_of_largest

_FAR = 1e9  # a flat's lift cannot tell apart points whose squared spread is this much below their squared distance
_RANGE = 1e60  # of squared distances in the matrix's units, within which their squares stay finite
_MOST_CANCELLED = 4.0  # a point's squared length over what a vector's gaps leave of it: the slack holds its jitter
_WITH_ROUNDING = 2 * JITTER  # rounding is only known to stay below the jitter
_SLACK_FOR_JITTER = 7e-13  # of a point's slack of 1e-12. The lift's own jitter and the margin take the rest.


@kernel
def set_ridges(problem: GramProblem, ridge: float) -> None:
    """A ridge is least squares on points that each have a further coordinate of their own, the root of the ridge."""
    problem.ridge = ridge
    fill(problem.ridges, 0.0, problem.width)
    for j in range(problem.n if ridge > 0 else 0):
        problem.ridges[j] = min((np.sqrt(ridge) * problem.scales[j]) ** 2, _RANGE**2)
        problem.incomplete |= problem.allowed[j] > 0 and problem.ridges[j] == _RANGE**2


@kernel
def _set_rows(problem: GramProblem, matrix: GramMatrix, offset: Reals) -> None:
    """Take the vector's gaps out of the rows and their diagonal."""
    rows, whole = problem.rows, start_of(matrix.diagonal)
    correct(rows, problem.metric, offset)
    problem.diagonal = problem.corrected_diagonal if rows.correction_count else whole
    for j in range(0, problem.width if rows.correction_count else 0, LANES):
        diagonal = load(whole, j)
        for number in range(rows.correction_count):
            lost = load(rows.corrections, number * problem.width + j)
            diagonal -= lost * lost
        store(problem.diagonal, j, diagonal)


@kernel
def pose_linear(problem: GramProblem, matrix: GramMatrix, products: Reals) -> None:
    """For subspace and cone. `products` holds the matrix's vectors times `problem.target`."""
    stride = problem.metric.stride
    problem.target_squared = problem.scale = problem.length = dot(problem.target, problem.target, stride)
    problem.off_centre, problem.excess_jitter, problem.products = 0.0, 0.0, products
    centre = problem.own_shift = dot(start_of(matrix.centre_row), problem.target, stride)
    for j in range(0, problem.width, LANES):
        store(problem.correlations, j, load(products, j) + centre)


@kernel
def set_linear_heights(search: Search, matrix: GramMatrix) -> bool:
    """The rest of that, which the vector's values do not enter. Turns the flags in `problem.usable` into scales.

    False if the vector's gaps hold so much of some point that it needs a matrix of its own.
    """
    problem, usable, cancelled = search.problem, search.problem.usable, 0
    _set_rows(problem, matrix, start_of(matrix.centre_row))
    for j in range(0, problem.width, LANES):
        shift = load(problem.shift, j)
        whole, kept = load(start_of(matrix.diagonal), j) + 2.0 * shift, load(problem.diagonal, j) + 2.0 * shift
        used = (load(usable, j) > 0.0) & (whole > 0.0)  # a zero point adds nothing to a span
        if search.box.is_on:  # but a given one must keep its bounds
            used |= (load(usable, j) > 0.0) & (load(problem.is_given, j) > 0.0)
        whole, kept = whole + load(problem.ridges, j), kept + load(problem.ridges, j)
        heights = maximum(kept + JITTER * whole, 1 / _RANGE**4)
        cancelled |= bits(used & (whole > _MOST_CANCELLED * kept))
        store(problem.lift, j, shift)
        store(problem.heights, j, where(used, heights, maximum(heights, 1.0)))
        store(usable, j, where(used, 1.0 / root(heights), 0.0))
    return cancelled == 0


@kernel
def pose_affine(search: Search, matrix: GramMatrix, row: Reals, products: Reals) -> bool:
    """Both, for flat and simplex. `row` is the vector as the matrix would hold it. False if it is out of range."""
    problem, whole, usable = search.problem, start_of(matrix.diagonal), search.problem.usable
    width, stride = problem.width, problem.metric.stride
    _set_rows(problem, matrix, problem.zeros)
    off = problem.off_centre = dot(row, row, stride)
    if not off < _RANGE:
        return False
    excess = splat(0.0)
    for j in range(0, width, LANES):
        squares = maximum(load(problem.diagonal, j) - 2.0 * load(products, j) + off, 1e-300) + load(problem.ridges, j)
        used = load(usable, j) > 0.0
        store(problem.nearness, j, where(used, 1.0 / squares, 0.0))
        excess = maximum(
            where(used, _WITH_ROUNDING * (load(whole, j) + off) - _SLACK_FOR_JITTER * squares, 0.0), excess
        )
    problem.nearest, problem.excess_jitter = place_of_largest(problem.nearness, width), largest(excess)
    if problem.nearest < 0:
        return False
    lift = _choose_lift(search, off)
    if lift < 1 / _RANGE:
        if not search.has_own_matrix:
            return False
        lift, problem.doubtful = 1 / _RANGE, True
    if search.box.is_on:  # a point at the vector has no slack for the lift's jitter, and may be kept from fitting alone
        problem.excess_jitter += max(_WITH_ROUNDING * (lift - problem.scale), 0.0)
    problem.target_squared, problem.products, centre = lift, products, start_of(matrix.centre_row)
    problem.own_shift = dot(row, centre, stride) + dot(centre, centre, stride) / 2
    problem.length = off + 2 * problem.own_shift
    for j in range(0, width, LANES):
        lifts = (off + lift) / 2 - load(products, j)
        ridges = load(problem.ridges, j)
        heights = load(problem.diagonal, j) + 2.0 * lifts + ridges + JITTER * (load(whole, j) + off + lift + ridges)
        store(problem.lift, j, lifts)
        store(problem.heights, j, heights)
        store(problem.correlations, j, lift + 0.0 * lifts)
        store(usable, j, where(load(usable, j) > 0.0, 1.0 / root(heights), 0.0))
    if (search.box.has_negative if search.box.is_on else problem.signed) and problem.k + problem.given_count > 1:
        problem.doubtful |= _is_far(search)
    return True


@inline
def _choose_lift(search: Search, off: float) -> float:
    """The squared distance to the nearest point, unless the matrix's rounding would drown that. Sets the scale."""
    problem, nearest = search.problem, search.refit.basis
    vertex(problem, problem.nearest, nearest)
    lift = dot(nearest, nearest, problem.metric.stride) + problem.ridges[problem.nearest]
    problem.scale = lift if lift > problem.excess_jitter else 0.0  # else another point may be much nearer
    coincides = lift == 0
    for c in range(problem.metric.stride if coincides else 0):
        coincides &= nearest[c] == 0
    if coincides:  # any lift would do for the best fit, but not for alternatives
        lift = _next_nearest(problem, off) if search.best.top > 1 else max(off, 1.0)
    return max(lift, 1e6 * problem.excess_jitter)


@kernel
def _next_nearest(problem: GramProblem, off: float) -> float:
    """In a matrix about the vector, its copies are told by their zeros."""
    problem.nearness[problem.nearest] = 0.0
    inverses, limit = splat(0.0), 1e299 if off == 0 else np.inf
    for j in range(0, problem.width, LANES):
        inverses = maximum(where(load(problem.nearness, j) < limit, load(problem.nearness, j), 0.0), inverses)
    return 1 / largest(inverses) if largest(inverses) > 0 else max(off, 1.0)


@kernel
def _is_far(search: Search) -> bool:
    """Whether most of the points, seen from the vector, crowd around the nearest one without being at it."""
    problem, diagonal, nearest = search.problem, search.problem.diagonal, search.problem.nearest
    gram, crowd, count = gram_row(problem.rows, nearest), 0, 0
    for j in range(0, problem.width, LANES):
        used = load(problem.usable, j) > 0.0
        squares = load(diagonal, j) + diagonal[nearest] - 2.0 * load(gram, j) + load(problem.ridges, j)
        count += count_bits(bits(used))
        crowd += count_bits(bits(used & (squares < problem.scale / _FAR)))
    if 2 * crowd <= count:
        return False
    crowd, others = 0, 0
    edge, anchor, stride = search.refit.basis, original(problem, nearest), problem.metric.stride
    for j in range(problem.n + 1):
        if problem.usable[j] > 0:
            mean = displace(problem.metric, edge, original(problem, j), anchor, problem.scales[j]) * problem.scales[j]
            squared = dot(edge, edge, stride) + (j != nearest) * (problem.ridges[j] + problem.ridges[nearest])
            if squared > (1e-15 * mean) ** 2 * dot(problem.metric.roots, problem.metric.roots, stride):
                crowd, others = crowd + (squared < problem.scale / _FAR), others + 1
    return 2 * crowd >= max(others, 1)


@kernel
def plant(search: Search, first: Node, places: int) -> Node:
    """The root of the path that starts at `first`. With signed weights or counts, the given points are its base."""
    problem, node = search.problem, first
    node.heights, node.correlations, node.residual_squared = (
        problem.heights,
        problem.correlations,
        problem.target_squared,
    )
    node.places, node.given_count, node.shared, node.spent = places, 0, False, 0.0
    copy(node.open, problem.usable, problem.width)
    for g in range(problem.given_count):
        node.given_count += problem.usable[problem.given[g]] > 0
    narrow(problem, node, -1.0)
    for g in range(problem.given_count if problem.signed or search.counts.is_on else 0):
        if node.open[problem.given[g]] > 0:
            node = descend(search, node, problem.given[g])
    return node
