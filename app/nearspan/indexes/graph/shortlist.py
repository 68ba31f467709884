"""Which few of hundreds of replies the exact search should see. Nothing here is an answer."""

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.indexes.graph.spans import (
    DEPENDENT,
    Rules,
    Span,
    fetch_ahead,
    keep_usable,
    lift,
    new_spans,
    set_span,
    span_at,
)
from nearspan.indexes.orthogonal import dot
from nearspan.jit.compiler import compiled

_LAST = -1e300  # the score of a usable point that promises nothing


@compiled
def _score(points: Points, usable: Ints, support: Ints, span: Span, size: int, rules: Rules, gains: Floats) -> None:
    """Fill `gains` with what each point would gain in place of each row's, and in row `size` as one more point."""
    lifted, coordinates = np.empty(points.shape[1] + 1), np.empty(size)
    losses = span.work  # the target's coordinate along each dual
    for row in range(size):
        dual = span.duals[row, :size]
        dual *= 1 / np.sqrt(dot(dual, dual))
        losses[row] = dot(dual, span.coordinates)
    for place, point in enumerate(usable):
        fetch_ahead(points, usable, place)
        lift(points[point], span, 1.0 * rules.affine, lifted)
        square, correlation = dot(lifted, lifted), dot(lifted, span.residual)
        for row in range(size):
            coordinates[row] = dot(lifted, span.basis[row])
        height = max(square - dot(coordinates, coordinates), DEPENDENT * square, 1e-300)  # squared
        rival = -1  # the point of the same group, which must make way
        for other in support[: len(support) if len(rules.groups) else 0]:
            rival = other if other >= 0 and rules.groups[other] == rules.groups[point] else rival
        for row in range(size + 1):
            along, loss = 0.0, 0.0
            if row < size:
                loss = losses[row]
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
    span = span_at(new_spans(1, supports.shape[1], d), 0)
    pools = np.full((m, supports.shape[1] + width), -1)
    listed, gains = np.empty(replies.shape[1], np.int64), np.empty((len(span.basis), replies.shape[1]))
    for row in range(m):
        support = supports[row]
        for place, point in enumerate(support):
            pools[row, place] = point
        usable = listed[: keep_usable(replies[row], support, members[row], rules, listed)]
        if len(usable) == 0:
            continue
        size = set_span(span, points, vectors[row], support, origins[row], usable[0], rules)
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
