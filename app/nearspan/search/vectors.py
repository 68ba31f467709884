"""Arithmetic on d-dimensional vectors, and the matrix product behind Gram matrices and correlations."""

import math

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at
from nearspan.jit.simd import LANES, absolute, bits, first_bit, largest, load, maximum, splat, store, total
from nearspan.search.state import Metric

_SUM_BLOCK = 256  # dimensions summed in one run, which keeps rounding near 1e-15 at any d


@kernel
def displace(metric: Metric, out: Reals, point: Reals, anchor: Reals, scale: float) -> float:
    """out = scale (point - anchor), less its mean under `intercept`, weighted. Returns that mean, unscaled."""
    d, roots = metric.d, metric.roots
    for c in range(d, metric.stride):
        out[c] = 0.0
    if not metric.weighted and not metric.intercept:
        for c in range(d):
            out[c] = (point[c] - anchor[c]) * scale
        return 0.0
    first = mean = 0.0
    if metric.intercept:
        first = point[metric.first] - anchor[metric.first]  # taken off first, so that a constant becomes exactly 0
        for c in range(d):
            out[c] = (point[c] - anchor[c] - first) * roots[c]
        mean = dot(out, roots, metric.stride) / dot(roots, roots, metric.stride)
    for c in range(d):
        out[c] = (point[c] - anchor[c] - first - mean) * roots[c] * scale
    return first + mean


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


@kernel
def inverse_power(size: float) -> float:
    """The power of two that takes `size` near 1."""
    return math.ldexp(1.0, min(-math.frexp(size)[1], 1000))


@kernel
def normalise(vector: Reals, length: int) -> float:
    """Scale by a power of two so that the largest entry is near 1, and return that power."""
    sizes = splat(0.0)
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
def multiply(rows: Reals, count: int, stride: int, panels: Reals, d: int, columns: int, out: Reals, width: int) -> None:
    """out[i, j] = <rows[i], point j>, where `panels` holds the points as columns / LANES x d x LANES.

    BLAS would run a thread pool of its own inside ours, and round a vector differently in different batches.
    """
    for j in range(0, columns, LANES):
        panel = at(panels, j * d)
        for start in range(0, d, _SUM_BLOCK):
            for i in range(0, count, 4):
                last = count - 1
                row0, row1 = at(rows, i * stride), at(rows, min(i + 1, last) * stride)
                row2, row3 = at(rows, min(i + 2, last) * stride), at(rows, min(i + 3, last) * stride)
                sum0 = sum1 = sum2 = sum3 = splat(0.0)
                for c in range(start, min(start + _SUM_BLOCK, d)):
                    column = load(panel, c * LANES)
                    sum0, sum1 = sum0 + row0[c] * column, sum1 + row1[c] * column
                    sum2, sum3 = sum2 + row2[c] * column, sum3 + row3[c] * column
                for row, sums in enumerate((sum0, sum1, sum2, sum3)):
                    if i + row < count:
                        place = (i + row) * width + j
                        store(out, place, sums + load(out, place) if start else sums)
