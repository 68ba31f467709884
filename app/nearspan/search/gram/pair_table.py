"""What a frame keeps for all queries beside its Gram matrix: an order of the points, and the angles between them.

With k = 2, two points and the vector make the triple that `angles.py` tests, and the angle between the points never
changes. For flats and simplices the test is the triangle inequality on plain distances, which is the same test on a
small patch of the sphere.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Floats, Ints
from nearspan.jit.compiler import entry, inline, kernel
from nearspan.jit.memory import aligned, at, local, start_of
from nearspan.jit.simd import LANES, Lanes, convert, gather, lane_numbers, largest, load, maximum, root, store, where
from nearspan.search.angles import BLOCK, RIGHT_ANGLE, Panels, angles_of, block_number, finish_table, row_at
from nearspan.search.gram.matrix import GramMatrix

_LONGEST = 1.25 * RIGHT_ANGLE  # the longest distance: a triangle must stay well short of a full turn
FARTHEST = 1.375 * RIGHT_ANGLE  # from the vector, likewise
_LEAF = 8


class PairTable(NamedTuple):
    order: Ints  # the points, near ones together, padded to whole blocks
    angles: NDArray[np.int16]  # empty if there is no table
    extremes: NDArray[np.int16]  # highs, then lows
    unit: float  # angles for each unit of the frame's distance; 0 in a table of true angles

    @classmethod
    def none(cls, n: int) -> "PairTable":
        return cls(np.arange(n), np.empty(0, np.int16), np.empty(0, np.int16), 0.0)

    @classmethod
    def build(cls, frame: GramMatrix, affine: bool) -> "PairTable":
        n = len(frame.space.points)
        if n < 2 * BLOCK:
            return cls.none(n)
        width = n + -n % BLOCK
        order, lengths = np.zeros(width, np.int64), frame.diagonal + 2 * frame.shift
        weights = 1 / np.sqrt(np.where(lengths > 0, lengths, np.inf))
        order[:n] = _near_together(frame, None if affine else weights)
        longest = _longest(frame.gram, frame.diagonal, n) if affine else 1.0
        if affine and not longest > 1e-5 * frame.diagonal[:n].max():  # rounding would show in the distances
            return cls.none(n)._replace(order=order)
        blocks = block_number(0, width)
        angles, extremes = aligned(blocks * BLOCK * BLOCK, dtype=np.int16), aligned(2 * blocks * BLOCK, dtype=np.int16)
        table = cls(order, angles, extremes, float(_LONGEST / np.sqrt(longest)) if affine else 0.0)
        own = frame.diagonal if affine else frame.shift
        _fill(table, frame.gram, n, own[order], np.where(np.arange(width) < n, weights[order], 0.0), affine)
        return table

    @property
    def nbytes(self) -> int:
        return self.order.nbytes + self.angles.nbytes + self.extremes.nbytes


def _near_together(frame: GramMatrix, weights: Floats | None) -> Ints:
    """Halve the points along the line through two far ones, again and again. With `weights`, as unit vectors."""

    def nearness(point: int, others: Ints) -> Floats:
        entries: Floats = frame.gram[point][others]
        if weights is None:
            entries -= frame.diagonal[others] / 2
        else:
            entries += frame.shift[others] + frame.shift[point]
            entries *= weights[others] * weights[point]
        return entries

    order = np.arange(len(frame.space.points))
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
    finish_table(panels)
