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
)

BLOCK = SHORT_LANES
RIGHT_ANGLE = 10_800  # three fit an int16
# Each angle is off by at most 0.6: half a unit from rounding, and the rest from the polynomial.
LIMIT = RIGHT_ANGLE - 2

# arccos(1 - u) / sqrt(u) on [0, 1], by Chebyshev interpolation: the angle is right to 1.1e-5
_C0, _C1, _C2, _C3, _C4 = (
    np.float32(c * RIGHT_ANGLE / (np.pi / 2)) for c in (1.414219945, 0.117534567, 0.028941331, 0.001725066, 0.008364549)
)


@inline
def angles_of(cosines: Lanes) -> Lanes:
    gaps = maximum(convert(1.0 - absolute(cosines), np.float32), 0.0)  # in float64, so that small angles survive
    sizes = (RIGHT_ANGLE + 0.5) - root(gaps) * (_C0 + gaps * (_C1 + gaps * (_C2 + gaps * (_C3 + gaps * _C4))))
    return convert(where(cosines < 0.0, sizes, 0.0 - sizes), np.int16)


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
def finish_table(panels: Panels) -> None:
    """Given each row from its diagonal block on, set the diagonal, the padding and the extremes."""
    for b in range(panels.count):
        row_at(panels, b, b)[0] = -LIMIT  # with this, a triple that repeats a point is no hit
    if panels.count < panels.width:
        fill(row_at(panels, panels.count, panels.width - BLOCK), 0, (panels.width - panels.count) * BLOCK)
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
def may_hit(panels: Panels, block: int, high: Lanes, low: Lanes, ac: Lanes, signed: bool) -> bool:
    """Whether a point with angles `ac` to a block's columns, and from `low` to `high` to its rows, may make a hit."""
    highs = load(panels.highs, block * BLOCK)
    if not signed:
        return bool(bits(highs + high + ac > LIMIT))
    lows = load(panels.lows, block * BLOCK)
    sums, differences = maximum(highs + high, 0 - lows - low), maximum(highs - low, high - lows)
    return bool(bits(maximum(sums + ac, differences - ac) > LIMIT))


@inline
def any_hit(rows: Shorts, ab: Shorts, start: int, ac: Lanes, signed: bool) -> bool:
    """Whether `strain` passes the limit for some row of a block, from `start` (a multiple of 4) on."""
    one = two = splat(np.int16(-2 * RIGHT_ANGLE))
    if signed:
        least_sum = least_difference = splat(np.int16(2 * RIGHT_ANGLE))
        for b in range(start, BLOCK, 2):
            first, second = load(rows, b * BLOCK), load(rows, (b + 1) * BLOCK)
            sum1, sum2, difference1, difference2 = first + ab[b], second + ab[b + 1], first - ab[b], second - ab[b + 1]
            one, least_sum = maximum(one, maximum(sum1, sum2)), minimum(least_sum, minimum(sum1, sum2))
            two = maximum(two, maximum(difference1, difference2))
            least_difference = minimum(least_difference, minimum(difference1, difference2))
        one, two = maximum(one, 0 - least_sum), maximum(two, 0 - least_difference)
        return bool(bits(maximum(one + ac, two - ac) > LIMIT))
    for b in range(start, BLOCK, 4):
        one = maximum(one, maximum(load(rows, b * BLOCK) + ab[b], load(rows, (b + 1) * BLOCK) + ab[b + 1]))
        two = maximum(two, maximum(load(rows, (b + 2) * BLOCK) + ab[b + 2], load(rows, (b + 3) * BLOCK) + ab[b + 3]))
    return bool(bits(maximum(one, two) + ac > LIMIT))


@inline
def hitting_rows(rows: Shorts, ab: Shorts, start: int, ac: Lanes, signed: bool) -> int:
    """A bit for each row of a block, from `start` on, that makes a hit."""
    found = 0
    if any_hit(rows, ab, start & -4, ac, signed):
        for b in range(start, BLOCK):
            found |= int(bits(strain(ab[b], ac, load(rows, b * BLOCK), signed) > LIMIT) != 0) << b
    return found
