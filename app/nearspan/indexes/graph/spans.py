"""The span of a fit's points, and what it leaves of the vector. This chooses candidates, and is never an answer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.indexes.orthogonal import dot, project_away
from nearspan.jit.compiler import compiled
from nearspan.jit.simd import prefetch

DEPENDENT = 1e-13  # a squared height below this share of the squared length is rounding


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


class Span(NamedTuple):
    """The span of one fit. Under weights that sum to 1, p is lifted to (p - q, 1), and q to (0, 1)."""

    shift: Floats  # d
    scales: Floats  # d
    basis: Floats  # orthonormal rows of d + 1
    duals: Floats  # for each row, in the basis: the direction that the span loses without that row's point
    owners: Ints  # each row's point, or -1 if it cannot be dropped
    residual: Floats  # d + 1
    coordinates: Floats  # the target's, in the basis
    work: Floats  # a place for each row


class Aims(NamedTuple):
    """What m fits lack. A point p helps by about <r, p - pivot> / sqrt(|p - centre|^2 + gap^2)."""

    directions: Floats  # m x d: each r, of unit length or 0
    pivots: Floats  # m x d
    gaps: Floats  # m: how far the centre is from each flat. Infinite where the weights' sum is free.


@compiled
def new_spans(m: int, points: int, d: int) -> Span:
    """Room for m spans of so many points, along a first axis."""
    most = points + 3  # with the intercept, the origin and a row to work in
    return Span(
        np.empty((m, d)),
        np.empty((m, d)),
        np.empty((m, most, d + 1)),
        np.empty((m, most, most)),
        np.empty((m, most), np.int64),
        np.empty((m, d + 1)),
        np.empty((m, most)),
        np.empty((m, most)),
    )


@compiled
def span_at(spans: Span, row: int) -> Span:
    shift, scales, basis, duals, owners, residual, coordinates, work = spans
    return Span(
        shift[row], scales[row], basis[row], duals[row], owners[row], residual[row], coordinates[row], work[row]
    )


@compiled
def new_aims(m: int, d: int) -> Aims:
    return Aims(np.zeros((m, d)), np.zeros((m, d)), np.full(m, np.inf))


@compiled
def lift(point: Points, span: Span, last: float, lifted: Floats) -> None:
    shift, scales = span.shift, span.scales
    for i in range(len(point)):
        lifted[i] = (point[i] - shift[i]) * scales[i]
    lifted[-1] = last


@compiled
def extend(span: Span, size: int, owner: int) -> int:
    """Take the vector in row `size` into the basis unless it is dependent, and return the new size.

    `duals` grows as the inverse of the triangular factor.
    """
    vector, work = span.basis[size], span.work
    square = dot(vector, vector)
    project_away(span.basis, size, vector, work)
    if not dot(vector, vector) > DEPENDENT * square:
        return size
    height = np.sqrt(dot(vector, vector))
    vector *= 1 / height
    span.duals[size] = 0.0
    for row in range(size):
        span.duals[row, size] = -dot(span.duals[row, :size], work[:size]) / height
    span.duals[size, size], span.owners[size] = 1 / height, owner
    return size + 1


@compiled
def set_span(
    span: Span, points: Points, vector: Floats, support: Ints, origin: bool, typical: int, rules: Rules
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
    size = 0
    for fixed in range(2):
        if origin if fixed else rules.intercept:
            for i in range(len(vector)):
                span.basis[size, i] = -vector[i] * span.scales[i] if fixed else rules.roots[i]
            span.basis[size, -1] = fixed
            size = extend(span, size, -1)
    for point in support:
        if point >= 0:
            lift(points[point], span, last, span.basis[size])
            size = extend(span, size, -1 if point in rules.include else point)
    project_away(span.basis, size, span.residual, span.coordinates)
    return size


@compiled
def set_aim(span: Span, size: int, vector: Floats, rules: Rules, aims: Aims, row: int) -> None:
    """Fill one row of `aims`. Where a flat has no point yet, r leads from the centre to the vector."""
    direction, pivot, residual = aims.directions[row], aims.pivots[row], span.residual
    empty = rules.affine and residual[-1] == 1
    for i in range(len(vector)):
        direction[i] = ((vector[i] - rules.centre[i]) * span.scales[i] if empty else residual[i]) * rules.roots[i]
    length = np.sqrt(dot(direction, direction))
    if not 0 < length < np.inf:
        direction[:] = 0.0
        return
    direction *= 1 / length
    if rules.affine:
        back, centre = residual[-1] / length / span.scales.max(), span.basis[size]
        for i in range(len(vector)):
            pivot[i] = rules.centre[i] if empty else vector[i] - back * direction[i]
        lift(rules.centre, span, 1.0, centre)
        project_away(span.basis, size, centre, span.work)
        aims.gaps[row] = np.sqrt(dot(centre, centre) / np.mean(rules.roots**2)) / span.scales.max()


@compiled
def aim(points: Points, vectors: Floats, supports: Ints, origins: Bools, rules: Rules) -> Aims:
    """What each support leaves of its vector. The arguments are as in `shortlist`."""
    m, d = vectors.shape
    span, aims = span_at(new_spans(1, supports.shape[1], d), 0), new_aims(m, d)
    for row in range(m):
        size = set_span(span, points, vectors[row], supports[row], origins[row], 0, rules)
        set_aim(span, size, vectors[row], rules, aims, row)
    return aims


@compiled
def fetch_ahead(points: Points, listed: Ints, place: int) -> None:
    """Start loading the point that comes two places on."""
    start, stride = np.intp(points.ctypes.data), points.strides[0]
    for offset in range(0, min(stride, 4096), 64):
        prefetch(start + listed[min(place + 2, len(listed) - 1)] * stride + offset)


@compiled
def keep_usable(replies: Ints, support: Ints, member: int, rules: Rules, usable: Ints) -> int:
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
