"""What an index keeps for all queries beside its Gram matrix: an order of the points, and the angles between them.

With k = 2, two points and the vector make the triple that `angles.py` tests, and the angle between the points never
changes. For flats and simplices the test is the triangle inequality on plain distances, which is the same test on a
small patch of the sphere.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Floats, Ints
from nearspan.jit.compiler import entry, inline, kernel
from nearspan.jit.memory import aligned, at, fill, local, start_of
from nearspan.jit.simd import (
    LANES,
    Lanes,
    convert,
    gather,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    root,
    smallest,
    splat,
    store,
    where,
)
from nearspan.search.gram.angles import (
    BLOCK,
    RIGHT_ANGLE,
    Panels,
    angles_of,
    block_number,
    pad_table,
    row_at,
    set_extremes,
)
from nearspan.search.gram.matrix import GramMatrix

_LONGEST = 1.25 * RIGHT_ANGLE  # the longest distance: a triangle must stay well short of a full turn
FARTHEST = 1.375 * RIGHT_ANGLE  # from the vector, likewise
_LEAF = 8


class PairTable(NamedTuple):
    order: Ints  # the points, near ones together, padded to whole blocks
    angles: NDArray[np.int16]  # empty if there is no table
    extremes: NDArray[np.int16]  # highs, then lows
    nearest: Floats  # for each point, no other is nearer: a distance in those units, or a cosine
    farthest: Floats  # nor farther
    inverse_lengths: Floats  # of the points, seen from the origin; 0 for one that lies there
    unit: float  # angles for each unit of the matrix's distance; 0 in a table of true angles

    @classmethod
    def none(cls, n: int) -> "PairTable":
        return cls(
            np.arange(n), np.empty(0, np.int16), np.empty(0, np.int16), np.empty(0), np.empty(0), np.empty(0), 0.0
        )

    @classmethod
    def build(cls, matrix: GramMatrix, affine: bool) -> "PairTable":
        n = len(matrix.space.points)
        if n < 2 * BLOCK or not matrix.is_stored:
            return cls.none(n)
        width = n + -n % BLOCK
        order, lengths = np.zeros(width, np.int64), matrix.diagonal + 2 * matrix.shift
        weights = 1 / np.sqrt(np.where(lengths > 0, lengths, np.inf))
        order[:n] = _near_together(matrix, None if affine else weights)
        longest = _longest(matrix.gram, matrix.diagonal, n) if affine else 1.0
        if affine and not longest > 1e-5 * matrix.diagonal[:n].max():  # rounding would show in the distances
            return cls.none(n)._replace(order=order)
        blocks = block_number(0, width)
        angles, extremes = aligned(blocks * BLOCK * BLOCK, dtype=np.int16), aligned(2 * blocks * BLOCK, dtype=np.int16)
        partners = np.zeros((2, len(matrix.diagonal)))
        unit = float(_LONGEST / np.sqrt(longest)) if affine else 0.0
        table = cls(order, angles, extremes, partners[0], partners[1], weights, unit)
        own = matrix.diagonal if affine else matrix.shift
        _fill(table, matrix.gram, n, own[order], np.where(np.arange(width) < n, weights[order], 0.0), affine)
        spans = np.empty((2, width), np.int16)
        _partner_extremes(table, n, spans[0], spans[1])
        outward = spans[:, :n] + np.array([[-2.0], [2.0]]) + RIGHT_ANGLE
        angle = np.clip(outward * (np.pi / 2 / RIGHT_ANGLE), 0, np.pi)
        partners[:, order[:n]] = np.maximum(outward, 0) if affine else np.cos(angle)
        return table

    @property
    def nbytes(self) -> int:
        return self.order.nbytes + self.angles.nbytes + self.extremes.nbytes + 3 * self.nearest.nbytes


def _near_together(matrix: GramMatrix, weights: Floats | None) -> Ints:
    """Halve the points along the line through two far ones, again and again. With `weights`, as unit vectors."""

    def nearness(point: int, others: Ints) -> Floats:
        entries: Floats = matrix.gram[point][others]
        if weights is None:
            entries -= matrix.diagonal[others] / 2
        else:
            entries += matrix.shift[others] + matrix.shift[point]
            entries *= weights[others] * weights[point]
        return entries

    order = np.arange(len(matrix.space.points))
    parts = [order]
    while parts:
        part = parts.pop()
        one = nearness(part[nearness(part[0], part).argmin()], part)
        part[:] = part[np.argsort(one - nearness(part[one.argmin()], part), kind="stable")]
        step = BLOCK if len(part) > BLOCK else _LEAF
        half = (len(part) + step) // (2 * step) * step
        parts += [piece for piece in (part[:half], part[half:]) if len(piece) > _LEAF]
    return order


@inline
def angles_at(distances: Lanes) -> Lanes:
    """For distances that are already in the units of angles."""
    return convert(distances + 0.5, np.int16) - RIGHT_ANGLE


@kernel
def open_table(panels: Panels, table: PairTable, n: int) -> None:
    panels.count, panels.width = n if len(table.angles) else 0, len(table.order)
    panels.order, panels.angles = start_of(table.order), start_of(table.angles)
    panels.highs, panels.lows = start_of(table.extremes), at(start_of(table.extremes), len(table.extremes) // 2)


@entry
def _longest(gram: Floats, diagonal: Floats, n: int) -> float:
    """The largest squared distance between two points."""
    squares = 0.0 * load(start_of(diagonal), 0)
    for i in range(n):
        for j in range(0, i, LANES):
            entries = load(start_of(diagonal), j) + diagonal[i] - 2.0 * load(start_of(gram), i * len(gram) + j)
            squares = maximum(where(lane_numbers(np.float64) < i - j, entries, 0.0), squares)
    return float(largest(squares))


@entry
def _fill(table: PairTable, gram: Floats, n: int, own: Floats, weights: Floats, affine: bool) -> None:
    """`own` holds the diagonal (affine) or the shifts, and `weights` the inverse lengths, in the table's order."""
    panels = local(Panels)
    open_table(panels, table, n)
    for b in range(n):
        row = at(start_of(gram), table.order[b] * len(gram))
        for c in range(b & -BLOCK, panels.width, LANES):
            entries, both = gather(row, at(panels.order, c)), load(start_of(own), c) + own[b]
            if affine:
                distances = root(maximum(both - 2.0 * entries, 0.0)) * table.unit
                angles = angles_at(where(lane_numbers(np.float64) < n - c, distances, RIGHT_ANGLE))
            else:
                angles = angles_of((entries + both) * (weights[b] * load(start_of(weights), c)))
            store(row_at(panels, b, c), 0, angles)
    pad_table(panels)
    set_extremes(panels)


@entry
def _partner_extremes(table: PairTable, n: int, lows: NDArray[np.int16], highs: NDArray[np.int16]) -> None:
    """Each point's least and largest angle to another, in the table's order."""
    panels, low, high = local(Panels), start_of(lows), start_of(highs)
    open_table(panels, table, n)
    fill(low, 2 * RIGHT_ANGLE, panels.width)
    fill(high, -2 * RIGHT_ANGLE, panels.width)
    for b in range(n):
        own_lows, own_highs = splat(np.int16(2 * RIGHT_ANGLE)), splat(np.int16(-2 * RIGHT_ANGLE))
        for c in range(b & -BLOCK, panels.width, BLOCK):
            lanes, angles = lane_numbers(np.int16), load(row_at(panels, b, c), 0)
            later = (lanes > max(b - c, -1)) & (lanes < min(n - c, BLOCK))
            for_low, for_high = where(later, angles, 2 * RIGHT_ANGLE), where(later, angles, -2 * RIGHT_ANGLE)
            own_lows, own_highs = minimum(for_low, own_lows), maximum(for_high, own_highs)
            store(low, c, minimum(for_low, load(low, c)))
            store(high, c, maximum(for_high, load(high, c)))
        lows[b], highs[b] = min(lows[b], smallest(own_lows)), max(highs[b], largest(own_highs))
