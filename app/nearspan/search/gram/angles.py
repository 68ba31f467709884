"""Angles as 16-bit integers, and the test that three of them make a spherical triangle.

A 3 x 3 matrix of cosines is positive definite exactly when its angles satisfy the triangle inequalities and add up to
less than a full turn. It is non-negative on non-negative vectors when the last condition holds. Angles are kept less
a right angle, so that changing a point's sign changes theirs.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Shorts, Struct, at, fill
from nearspan.jit.simd import (
    SHORT_LANES,
    Lanes,
    absolute,
    bits,
    convert,
    lane_numbers,
    load,
    maximum,
    minimum,
    root,
    splat,
    store,
    where,
    with_sign,
)

BLOCK = SHORT_LANES
STRIP = 8  # rows of a block
STRIPS = BLOCK // STRIP
RIGHT_ANGLE = 10_800  # three fit an int16
# An angle is off by at most 0.6: half a unit from rounding, and the rest from the polynomial. If its cosine was rounded
# to float32 first, it is off by at most 0.66, unless its size reaches WILD.
LIMIT, WILD = RIGHT_ANGLE - 2, RIGHT_ANGLE - 24

# arccos(1 - u) / sqrt(u) on [0, 1], by Chebyshev interpolation: the angle is right to 1.1e-5
_C0, _C1, _C2, _C3, _C4 = (
    np.float32(c * RIGHT_ANGLE / (np.pi / 2)) for c in (1.414219945, 0.117534567, 0.028941331, 0.001725066, 0.008364549)
)


@inline
def angles_of(cosines: Lanes) -> Lanes:
    gaps = convert(1.0 - minimum(absolute(cosines), 1.0), np.float32)  # converted last, so that small angles survive
    sizes = (RIGHT_ANGLE + 0.5) - root(gaps) * (_C0 + gaps * (_C1 + gaps * (_C2 + gaps * (_C3 + gaps * _C4))))
    return 0 - convert(with_sign(sizes, convert(cosines, np.float32)), np.int16)


@inline
def strain(ab: Lanes, ac: Lanes, bc: Lanes, signed: bool) -> Lanes:
    """Above LIMIT wherever the three angles may fail the test."""
    if signed:
        return maximum(absolute(ac + bc) + ab, absolute(ac - bc) - ab)
    return ac + bc + ab


class Panels(Struct):
    """The upper triangle of a table of angles, in blocks of 32 x 32, with each block's extremes by column.

    Near points are kept near in the table, so that the extremes alone clear most blocks.
    """

    count: int
    width: int  # count in whole blocks; the padding is at right angles to everything
    order: Integers  # the point in each row and column
    angles: Shorts
    highs: Shorts
    lows: Shorts


@inline
def block_number(b: int, c: int) -> int:
    """Of the block with row b and column c, where b is not in a later block than c."""
    panel = c >> 5
    return (panel * (panel + 1) >> 1) + (b >> 5)


@inline
def row_at(panels: Panels, b: int, c: int) -> Shorts:
    """Row b's angles, from column c on."""
    return at(panels.angles, (block_number(b, c) * BLOCK + (b & BLOCK - 1)) * BLOCK + (c & BLOCK - 1))


@kernel
def pad_table(panels: Panels) -> None:
    """Given each row from its diagonal block on, set the diagonal and the padding."""
    for b in range(panels.count):
        row_at(panels, b, b)[0] = -LIMIT  # with this, a triple that repeats a point is no hit
    if panels.count < panels.width:
        fill(row_at(panels, panels.count, panels.width - BLOCK), 0, (panels.width - panels.count) * BLOCK)


@kernel
def set_extremes(panels: Panels) -> None:
    for c in range(0, panels.width, BLOCK):
        for b in range(0, c + 1, BLOCK):
            rows, highs, lows = row_at(panels, b, c), splat(np.int16(-RIGHT_ANGLE)), splat(np.int16(RIGHT_ANGLE))
            for r in range(BLOCK if b < c else 0):
                highs, lows = maximum(load(rows, r * BLOCK), highs), minimum(load(rows, r * BLOCK), lows)
            for r in range(0 if b < c else min(BLOCK, panels.count - b)):
                angles = load(rows, r * BLOCK)
                highs, lows = maximum(angles, highs), where(lane_numbers(np.int16) == r, lows, minimum(angles, lows))
            store(panels.highs, block_number(b, c) * BLOCK, highs)
            store(panels.lows, block_number(b, c) * BLOCK, lows)


@inline
def may_hit(highs: Lanes, lows: Lanes, high: Lanes, low: Lanes, ac: Lanes, signed: bool) -> bool:
    """Whether a point with angles `ac` to a block's columns, and from `low` to `high` to its rows, may make a hit."""
    if not signed:
        return bool(bits(highs + high + ac > LIMIT))
    sums, differences = maximum(highs + high, 0 - lows - low), maximum(highs - low, high - lows)
    return bool(bits(maximum(sums + ac, differences - ac) > LIMIT))


@inline
def _widest_of_four(rows: Shorts, ab: Shorts, b: int) -> Lanes:
    one = maximum(load(rows, b * BLOCK) + ab[b], load(rows, (b + 1) * BLOCK) + ab[b + 1])
    return maximum(one, maximum(load(rows, (b + 2) * BLOCK) + ab[b + 2], load(rows, (b + 3) * BLOCK) + ab[b + 3]))


@inline
def widest_sums(rows: Shorts, ab: Shorts, first: int) -> Lanes:
    """For each column, the largest ab + bc over the strip that starts at row `first`."""
    return maximum(_widest_of_four(rows, ab, first), _widest_of_four(rows, ab, first + 4))


@inline
def any_hit(rows: Shorts, ab: Shorts, start: int, ac: Lanes, signed: bool, is_obtuse: bool) -> bool:
    """Whether `strain` passes the limit for some row of a block, from `start` (a multiple of STRIP) on.

    With `is_obtuse`, all of `ab` and `ac` are above 1. Then bc - ab - ac cannot pass it, and is left out.
    """
    sums = differences = splat(np.int16(-2 * RIGHT_ANGLE))
    if not signed:
        for b in range(start, BLOCK, STRIP):
            sums = maximum(widest_sums(rows, ab, b), sums)
        return bool(bits(sums + ac > LIMIT))
    for b in range(start, BLOCK, 2):
        first, second = load(rows, b * BLOCK), load(rows, (b + 1) * BLOCK)
        sums = maximum(maximum(absolute(first + ab[b]), absolute(second + ab[b + 1])), sums)
        first, second = ab[b] - first, ab[b + 1] - second
        if not is_obtuse:
            first, second = absolute(first), absolute(second)
        differences = maximum(maximum(first, second), differences)
    return bool(bits(maximum(sums + ac, differences - ac) > LIMIT))


@inline
def hitting_rows(rows: Shorts, ab: Shorts, start: int, stop: int, ac: Lanes, signed: bool) -> int:
    """A bit for each of some rows of a block that makes a hit."""
    found = 0
    for b in range(start, stop):
        found |= int(bits(strain(ab[b], ac, load(rows, b * BLOCK), signed) > LIMIT) != 0) << b
    return found
