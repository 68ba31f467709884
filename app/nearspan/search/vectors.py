"""Arithmetic on d-dimensional vectors, and the matrix product behind Gram matrices and correlations."""

import math

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Reals, at, fill
from nearspan.jit.simd import (
    LANES,
    TILE_LANES,
    absolute,
    bits,
    first_bit,
    largest,
    load,
    load_tile,
    maximum,
    splat,
    splat_tile,
    store,
    total,
)

ROWS_A_PRODUCT = 32  # rows that share one pass over the points
_SUM_BLOCK = 256  # dimensions summed in one run, which keeps rounding well below the jitter


@inline
def dot(a: Reals, b: Reals, length: int) -> float:
    sums = splat(0.0)
    for c in range(0, length, LANES):
        sums += load(a, c) * load(b, c)
    return float(total(sums))


@inline
def add_multiple(out: Reals, source: Reals, factor: float, other: Reals, length: int) -> None:
    """out = source + factor * other"""
    for c in range(0, length, LANES):
        store(out, c, load(source, c) + factor * load(other, c))


@inline
def inverse_root(square: float) -> float:
    """The root and the quotient are both slow, and here neither waits for the other."""
    return math.sqrt(square) * (1 / square)


@kernel
def inverse_power(size: float) -> float:
    """The power of two that takes `size` near 1."""
    return math.ldexp(1.0, min(-math.frexp(size)[1], 1000))


@kernel
def normalise(vector: Reals, length: int) -> float:
    """Scale by a power of two so that the largest entry is near 1, and return that power."""
    return normalise_beside(vector, length, 0.0)


@inline
def normalise_beside(vector: Reals, length: int, size: float) -> float:
    """The same, as if the vector had a further entry of this size."""
    sizes = splat(size)
    for c in range(0, length, LANES):
        sizes = maximum(absolute(load(vector, c)), sizes)
    scale = inverse_power(largest(sizes))
    for c in range(0, length, LANES):
        store(vector, c, load(vector, c) * scale)
    return scale


@kernel
def place_of_largest(values: Reals, length: int) -> int:
    """The first place of the largest value, or -1 if none is positive."""
    tops = splat(0.0)
    for j in range(0, length, LANES):
        tops = maximum(load(values, j), tops)
    top = largest(tops)
    if top > 0:
        for j in range(0, length, LANES):
            found = bits(load(values, j) == top)
            if found:
                return int(j + first_bit(found))
    return -1


@kernel
def list_largest(values: Reals, length: int, count: int, out: Reals) -> float:
    """Put the `count` largest positive values in `out`, falling and padded with 0. Returns the last of them."""
    fill(out, 0.0, count)
    least, listed = 0.0, 0
    for j in range(0, length, LANES):
        found = bits(load(values, j) > least)
        while found:
            value, found = values[j + first_bit(found)], found & (found - 1)
            if value > least:
                place = min(listed, count - 1)
                while place > 0 and out[place - 1] < value:
                    out[place], place = out[place - 1], place - 1
                out[place], listed = value, listed + 1
                least = out[count - 1]
    return least


@inline
def multiply(
    rows: Reals, count: int, stride: int, panels: Reals, d: int, first: int, stop: int, out: Reals, places: Integers
) -> None:
    """out[places[i] + j] = <rows[i], point j> for j from `first` to `stop`. `panels` is points / LANES x d x LANES.

    BLAS would run a thread pool of its own inside ours, and round a vector differently in different batches.
    """
    _products(rows, count, stride, panels, d, first, stop, out, places, False)


@inline
def add_products(
    rows: Reals, count: int, panels: Reals, d: int, first: int, stop: int, out: Reals, places: Integers
) -> None:
    """As `multiply`, but adding to `out`. The rows lie end to end."""
    _products(rows, count, d, panels, d, first, stop, out, places, True)


@kernel
def _products(
    rows: Reals,
    count: int,
    stride: int,
    panels: Reals,
    d: int,
    first: int,
    stop: int,
    out: Reals,
    places: Integers,
    adds: bool,
) -> None:
    for j in range(first, stop + -stop % LANES, TILE_LANES):
        panel = at(panels, (j & -LANES) * d + (j & LANES - 1))
        for start in range(0, d, _SUM_BLOCK):
            for i in range(0, count, 4):
                last = count - 1
                row0, row1 = at(rows, i * stride), at(rows, min(i + 1, last) * stride)
                row2, row3 = at(rows, min(i + 2, last) * stride), at(rows, min(i + 3, last) * stride)
                sum0 = sum1 = sum2 = sum3 = splat_tile(0.0)
                for c in range(start, min(start + _SUM_BLOCK, d)):
                    column = load_tile(panel, c * LANES)
                    sum0, sum1 = sum0 + row0[c] * column, sum1 + row1[c] * column
                    sum2, sum3 = sum2 + row2[c] * column, sum3 + row3[c] * column
                for row, sums in enumerate((sum0, sum1, sum2, sum3)):
                    if i + row < count:
                        place = places[i + row] + j
                        store(out, place, sums + load_tile(out, place) if start or adds else sums)
