"""Forward selection for a block of vectors, among replies that arrive a few hundred at a time."""

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.indexes.graph.candidates import CandidateFinder, lengths, members, merged
from nearspan.indexes.graph.spans import (
    DEPENDENT,
    Aims,
    Rules,
    Span,
    extend,
    fetch_ahead,
    keep_usable,
    lift,
    new_aims,
    new_spans,
    set_aim,
    set_span,
    span_at,
)
from nearspan.indexes.orthogonal import dot
from nearspan.jit.compiler import compiled
from nearspan.search.task import Task


class ForwardSelection:
    """Grows each vector's support by up to `room` points.

    A step takes the point that shortens the residual most (orthogonal least squares) or, with `by_angle`, the one at
    the least angle to it (orthogonal matching pursuit). The second costs less, since it needs no heights.
    """

    def __init__(
        self, finder: CandidateFinder, task: Task, supports: Ints, origins: Bools, near: Ints, room: int, by_angle: bool
    ) -> None:
        (m, d), self._filled = task.vectors.shape, supports.shape[1]
        self._finder, self._task, self._by_angle, self._has_origin = finder, task, by_angle, origins.any()
        self._supports = np.hstack([supports, np.full((m, room), -1)])
        self._spans, self._sizes = new_spans(m, self._filled + room, d), np.empty(m, np.int64)
        self._aims = new_aims(m, d)
        self.rivals = near
        """The replies that promised most at the last step, which stay in the running."""
        state = self._spans, self._sizes, self._aims
        _start(finder.points, task.vectors, self.supports, origins, near[:, 0].copy(), finder.rules, *state)

    @property
    def supports(self) -> Ints:
        return self._supports[:, : self._filled].copy()

    def sieve(self, count: int) -> Ints:
        """The sketch's replies to the present residuals."""
        aims, rules = self._aims, self._finder.rules
        if self._by_angle and rules.affine and self._filled == 0 and not self._has_origin:
            # The first step takes the nearest point. Seen from the vector's mirror image, that is near the least angle.
            distances = lengths(self._task.vectors - rules.centre)
            aims = Aims(aims.directions, rules.centre - distances[:, np.newaxis] * aims.directions, distances)
        elif self._by_angle and rules.affine:  # angles are seen from the fit, and not from its whole flat
            aims = aims._replace(gaps=lengths(aims.pivots - rules.centre))
        return self._finder.sieve(aims, count, self._supports[:, : self._filled])

    def advance(self, replies: list[Ints], steps: int, kept: int) -> None:
        """Take some steps among the rivals and `replies`, and keep the `kept` best of the rest as rivals."""
        finder, task = self._finder, self._task
        state = self._spans, self._sizes, self._aims, self._supports, self._filled
        choice = merged([self.rivals, *replies]), members(task), steps, self._by_angle, kept
        self.rivals = _advance(finder.points, task.vectors, finder.rules, *state, *choice)
        self._filled += steps


@compiled
def _start(
    points: Points,
    vectors: Floats,
    supports: Ints,
    origins: Bools,
    typical: Ints,
    rules: Rules,
    spans: Span,
    sizes: Ints,
    aims: Aims,
) -> None:
    for row in range(len(vectors)):
        span = span_at(spans, row)
        sizes[row] = set_span(span, points, vectors[row], supports[row], origins[row], typical[row], rules)
        set_aim(span, sizes[row], vectors[row], rules, aims, row)


@compiled
def _gain(span: Span, square: float, correlation: float, height: float, by_angle: bool, rules: Rules) -> float:
    """What a point promises, from its lifted squared length, product with the residual, and squared height."""
    left = span.residual[-1]
    if by_angle and 0 < left < 1:  # a flat's angles are seen from its fit so far, and this is the square from there
        height = square - 1 + (2 * correlation - left) / (1 - left)
    elif by_angle:
        height = square
    gain = correlation * (correlation if rules.signed else abs(correlation)) / max(height, DEPENDENT * square, 1e-300)
    return gain if gain > -1e300 else -1e300


@compiled
def _advance(
    points: Points,
    vectors: Floats,
    rules: Rules,
    spans: Span,
    sizes: Ints,
    aims: Aims,
    supports: Ints,
    filled: int,
    replies: Ints,
    members: Ints,
    steps: int,
    by_angle: bool,
    kept: int,
) -> Ints:
    """As `ForwardSelection.advance`. It updates the spans, their sizes and aims, and the supports from `filled` on."""
    rivals, last = np.full((len(vectors), kept), -1), 1.0 * rules.affine
    listed, lifted = np.empty(replies.shape[1], np.int64), np.empty(points.shape[1] + 1)
    heights, gains = np.empty(len(listed)), np.empty(len(listed))
    for row in range(len(vectors)):
        span, support, size, measured = span_at(spans, row), supports[row], sizes[row], 0
        usable = listed[: keep_usable(replies[row], support[:filled], members[row], rules, listed)]
        gains[:] = 0.0
        for step in range(filled, filled + steps):
            best = -1
            for place, point in enumerate(usable):
                for other in support[: step if len(rules.groups) else 0]:
                    if other >= 0 and rules.groups[other] == rules.groups[point]:
                        gains[place] = -np.inf
                if gains[place] == -np.inf:
                    continue
                if step == filled:
                    fetch_ahead(points, usable, place)
                lift(points[point], span, last, lifted)
                square = dot(lifted, lifted)
                height = square if step == filled else heights[place]
                for axis in range(measured, 0 if by_angle else size):
                    height -= dot(lifted, span.basis[axis]) ** 2
                heights[place] = height
                gains[place] = _gain(span, square, dot(lifted, span.residual), height, by_angle, rules)
                best = place if best < 0 or gains[place] > gains[best] else best
            if best < 0:
                break
            support[step], gains[best], measured = usable[best], -np.inf, size
            lift(points[usable[best]], span, last, span.basis[size])
            size = extend(span, size, usable[best])
            if size > measured:
                along = dot(span.residual, span.basis[measured])
                for i in range(len(lifted)):
                    span.residual[i] -= along * span.basis[measured, i]
        for rank in range(min(kept, len(usable))):
            best = int(np.argmax(gains[: len(usable)]))
            rivals[row, rank], gains[best] = usable[best], -np.inf
        sizes[row] = size
        set_aim(span, size, vectors[row], rules, aims, row)
    return rivals
