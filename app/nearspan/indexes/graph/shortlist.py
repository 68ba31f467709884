"""What a fit lacks, and which few of hundreds of replies the exact search should see. Nothing here is an answer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.indexes.orthogonal import dot, project_away
from nearspan.jit.compiler import compiled
from nearspan.jit.simd import prefetch

_DEPENDENT = 1e-13  # a squared height below this share of the squared length is rounding
_LAST = -1e300  # the score of a usable point that promises nothing


class Rules(NamedTuple):
    """What a task says about its fits. An empty array sets no rule."""

    affine: bool
    signed: bool
    intercept: bool
    roots: Floats  # d square roots of the dimension weights
    allowed: Bools  # n
    groups: Ints  # n
    include: Ints
    next_copy: NDArray[np.int32]  # n
    centre: Floats  # d: a place amid the points


class _Span(NamedTuple):
    """The span of one fit. Under weights that sum to 1, p is lifted to (p - q, 1), and q to (0, 1)."""

    shift: Floats  # d
    scales: Floats  # d
    basis: Floats  # orthonormal rows of d + 1
    duals: Floats  # for each row, in the basis: the unit direction that the span loses without that row's point
    owners: Ints  # each row's point, or -1 if it cannot be dropped
    residual: Floats  # d + 1
    losses: Floats  # the target's coordinate along each dual


@compiled
def _new_span(points: int, d: int) -> _Span:
    most = points + 3  # with the intercept, the origin and a row to work in
    owners, losses = np.empty(most, np.int64), np.empty(most)
    return _Span(
        np.empty(d), np.empty(d), np.empty((most, d + 1)), np.empty((most, most)), owners, np.empty(d + 1), losses
    )


@compiled
def _lift(point: Points, span: _Span, last: float, lifted: Floats) -> None:
    shift, scales = span.shift, span.scales
    for i in range(len(point)):
        lifted[i] = (point[i] - shift[i]) * scales[i]
    lifted[-1] = last


@compiled
def _extend(span: _Span, size: int, owner: int, work: Floats) -> int:
    """Take the vector in row `size` into the basis unless it is dependent, and return the new size.

    `duals` grows as the inverse of the triangular factor.
    """
    vector = span.basis[size]
    square = dot(vector, vector)
    project_away(span.basis, size, vector, work)
    if not dot(vector, vector) > _DEPENDENT * square:
        return size
    height = np.sqrt(dot(vector, vector))
    vector *= 1 / height
    span.duals[size] = 0.0
    for row in range(size):
        span.duals[row, size] = -dot(span.duals[row, :size], work[:size]) / height
    span.duals[size, size], span.owners[size] = 1 / height, owner
    return size + 1


@compiled
def _set_span(
    span: _Span, points: Points, vector: Floats, support: Ints, origin: bool, typical: int, rules: Rules
) -> int:
    """Span the support and leave the target's residual. Returns the size of the basis."""
    typical = support[0] if len(support) and support[0] >= 0 else typical  # the point that sets the scale
    last, unit, largest = 1.0 * rules.affine, 0.0, 0.0
    for i in range(len(vector)):
        span.shift[i] = vector[i] * last
        unit = max(unit, abs(points[typical, i] - span.shift[i]) * rules.roots[i])
        largest = max(largest, abs(vector[i]) * rules.roots[i])
    for i in range(len(vector)):
        span.scales[i] = rules.roots[i] / (unit or largest or 1.0)
        span.residual[i] = 0.0 if rules.affine else vector[i] * rules.roots[i] / (largest or 1.0)
    span.residual[-1] = last
    size, work = 0, span.losses
    for fixed in range(2):
        if origin if fixed else rules.intercept:
            for i in range(len(vector)):
                span.basis[size, i] = -vector[i] * span.scales[i] if fixed else rules.roots[i]
            span.basis[size, -1] = fixed
            size = _extend(span, size, -1, work)
    for point in support:
        if point >= 0:
            _lift(points[point], span, last, span.basis[size])
            size = _extend(span, size, -1 if point in rules.include else point, work)
    project_away(span.basis, size, span.residual, work)
    for row in range(size):  # the duals are triangular, so each loss needs only the coordinates from its row on
        dual = span.duals[row, :size]
        dual *= 1 / np.sqrt(dot(dual, dual))
        work[row] = dot(dual[row:], work[row:size])
    return size


@compiled
def aim(points: Points, vectors: Floats, supports: Ints, origins: Bools, rules: Rules) -> tuple[Floats, Floats]:
    """For each vector, a unit direction r and a pivot: a point p helps its support's fit by <r, p - pivot>.

    The arguments are as in `shortlist`. Where a flat has no point yet, r leads from the centre to the vector.
    """
    m, d = vectors.shape
    span = _new_span(supports.shape[1], d)
    directions, pivots = np.zeros((m, d)), np.zeros((m, d))
    for row in range(m):
        _set_span(span, points, vectors[row], supports[row], origins[row], 0, rules)
        empty = rules.affine and span.residual[-1] == 1
        direction, residual = directions[row], span.residual
        for i in range(d):
            lacking = (vectors[row, i] - rules.centre[i]) * span.scales[i] if empty else residual[i]
            direction[i] = lacking * rules.roots[i]
        length = np.sqrt(dot(direction, direction))
        if not 0 < length < np.inf:
            direction[:] = 0.0
            continue
        direction *= 1 / length
        back = residual[-1] / length / span.scales.max()
        for i in range(d if rules.affine else 0):
            pivots[row, i] = rules.centre[i] if empty else vectors[row, i] - back * direction[i]
    return directions, pivots


@compiled
def _keep_usable(replies: Ints, support: Ints, member: int, rules: Rules, usable: Ints) -> int:
    """List each of the sorted replies once, with a copy in place of one that may not be used. Returns how many."""
    count, previous = 0, -1
    for reply in replies:
        point, previous = -1 if reply == previous else reply, reply
        while point >= 0 and (point == member or (len(rules.allowed) and not rules.allowed[point])):
            point = rules.next_copy[point]
        if point >= 0 and point not in support:
            usable[count] = point
            count += 1
    return count


@compiled
def _score(points: Points, usable: Ints, support: Ints, span: _Span, size: int, rules: Rules, gains: Floats) -> None:
    """Fill `gains` with what each point would gain in place of each row's, and in row `size` as one more point."""
    lifted, coordinates = np.empty(points.shape[1] + 1), np.empty(size)
    start, stride = np.intp(points.ctypes.data), points.strides[0]
    for place, point in enumerate(usable):
        for offset in range(0, min(stride, 4096), 64):
            prefetch(start + usable[min(place + 2, len(usable) - 1)] * stride + offset)
        _lift(points[point], span, 1.0 * rules.affine, lifted)
        square, correlation = dot(lifted, lifted), dot(lifted, span.residual)
        for row in range(size):
            coordinates[row] = dot(lifted, span.basis[row])
        height = max(square - dot(coordinates, coordinates), _DEPENDENT * square, 1e-300)  # squared
        rival = -1  # the point of the same group, which must make way
        for other in support[: len(support) if len(rules.groups) else 0]:
            rival = other if other >= 0 and rules.groups[other] == rules.groups[point] else rival
        for row in range(size + 1):
            along, loss = 0.0, 0.0
            if row < size:
                loss = span.losses[row]
                for later in range(row, size):
                    along += span.duals[row, later] * coordinates[later]
            reach = correlation + along * loss
            gain = reach * (reach if rules.signed else abs(reach)) / (height + along * along)
            possible = rival < 0 or (row < size and span.owners[row] == rival)
            gains[row, place] = gain if possible and gain > _LAST else _LAST


@compiled
def _take_best(points: Points, usable: Ints, rules: Rules, gains: Floats, row: int) -> int:
    """The point with the largest gain in one row, or -1. It leaves every row, and so do its copies."""
    mine, top = gains[row], -np.inf
    for place in range(len(usable)):
        top = max(top, mine[place])
    best = -1
    for place in range(len(usable) if top > -np.inf else 0):
        if mine[place] == top:
            point = usable[place]
            best = point if best < 0 else best
            same = len(rules.groups) == 0 or rules.groups[point] == rules.groups[best]
            for i in range(points.shape[1] if point != best else 0):
                same = same and points[point, i] == points[best, i]
                if not same:
                    break
            if same:
                gains[:, place] = -np.inf
    return best


@compiled
def shortlist(
    points: Points,
    vectors: Floats,
    members: Ints,
    supports: Ints,
    origins: Bools,
    replies: Ints,
    width: int,
    rules: Rules,
) -> Ints:
    """For each vector, its support and then the `width` replies that would gain most, added or swapped in.

    Args:
        members: the point that each vector may not use, or -1.
        supports: the points of each vector's fit so far, padded with -1.
        origins: whether the origin is a vertex of that fit.
        replies: each row sorted, with -1 for none.
    """
    m, d = vectors.shape
    span = _new_span(supports.shape[1], d)
    pools = np.full((m, supports.shape[1] + width), -1)
    listed, gains = np.empty(replies.shape[1], np.int64), np.empty((len(span.basis), replies.shape[1]))
    for row in range(m):
        support = supports[row]
        for place, point in enumerate(support):
            pools[row, place] = point
        usable = listed[: _keep_usable(replies[row], support, members[row], rules, listed)]
        if len(usable) == 0:
            continue
        size = _set_span(span, points, vectors[row], support, origins[row], usable[0], rules)
        _score(points, usable, support, span, size, rules, gains)
        swap = 0
        for place in range(min(width, len(usable))):
            turn = size  # every other place goes to the best addition, and the rest to the swaps in turn
            for _ in range(size * (place % 2)):
                swap = (swap + 1) % size
                if span.owners[swap] >= 0:
                    turn = swap
                    break
            pools[row, len(support) + place] = _take_best(points, usable, rules, gains[: size + 1], turn)
    return pools
