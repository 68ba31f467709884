"""The steps of Lawson and Hanson's NNLS, on the Cholesky factor of the points in use."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at
from nearspan.jit.simd import LANES, TILE_LANES, lane_numbers, load, load_tile, splat, store, where
from nearspan.search.bounds.state import Relaxation
from nearspan.search.gram.rows import gram_entry
from nearspan.search.state import GramProblem
from nearspan.search.vectors import inverse_root


@kernel
def reset(problem: GramProblem, fit: Relaxation) -> None:
    fit.size, fit.value = 0, problem.target_squared


@kernel
def copy_relaxation(target: Relaxation, source: Relaxation) -> None:
    target.size, target.value = source.size, source.value
    for i in range(source.size):
        target.points[i], target.weights[i] = source.points[i], source.weights[i]
        target.inverse_pivots[i], target.along[i] = source.inverse_pivots[i], source.along[i]
        _copy_row(at(target.factor, i * target.stride), at(source.factor, i * source.stride), i)


@kernel
def admit(problem: GramProblem, fit: Relaxation, point: int) -> bool:
    """Bring in a point with positive gradient, and let go of those whose weights reach 0. False if that fails."""
    before = fit.value
    if not enter(problem, fit, point):
        return False
    settle(fit, problem.target_squared)
    return fit.value <= before


@kernel
def enter(problem: GramProblem, fit: Relaxation, point: int) -> bool:
    """Factor in a point at weight 0, if least squares would give it a positive one. `settle` must follow."""
    if fit.size == fit.room:
        return False
    row = next_row(fit)
    for i in range(fit.size):
        other = fit.points[i]
        row[i] = gram_entry(problem.rows, other, point) + (problem.lift[other] + problem.lift[point])
    if not append(fit, point, problem.heights[point], problem.correlations[point]):
        return False
    is_positive = fit.along[fit.size - 1] > 0
    fit.size -= not is_positive
    return bool(is_positive)


@inline
def next_row(fit: Relaxation) -> Reals:
    return at(fit.factor, fit.size * fit.stride)


@inline
def append(fit: Relaxation, point: int, height: float, correlation: float) -> bool:
    """Factor in a point at weight 0, given its Gram entries with the others in `next_row`. False if it is dependent."""
    size, row = fit.size, next_row(fit)
    _solve_lower(fit, row)
    for i in range(size):
        height -= row[i] * row[i]
        correlation -= row[i] * fit.along[i]
    if not height > 0:
        return False
    fit.points[size], fit.weights[size], fit.inverse_pivots[size] = point, 0.0, inverse_root(height)
    fit.along[size] = correlation * fit.inverse_pivots[size]
    fit.size += 1
    return True


@inline
def _four_rows(fit: Relaxation, first: int) -> tuple[Reals, Reals, Reals, Reals]:
    row, stride = at(fit.factor, first * fit.stride), fit.stride
    return row, at(row, stride), at(row, 2 * stride), at(row, 3 * stride)


@kernel
def _solve_lower(fit: Relaxation, values: Reals) -> None:
    """Forward substitution, in place. Four rows go together, since each alone would wait for its own sum."""
    pivots, in_fours = fit.inverse_pivots, fit.size & -4
    for i in range(0, in_fours, 4):
        row0, row1, row2, row3 = _four_rows(fit, i)
        v0, v1, v2, v3 = values[i], values[i + 1], values[i + 2], values[i + 3]
        for c in range(i):
            known = values[c]
            v0, v1, v2, v3 = v0 - known * row0[c], v1 - known * row1[c], v2 - known * row2[c], v3 - known * row3[c]
        v0 *= pivots[i]
        v1 = (v1 - v0 * row1[i]) * pivots[i + 1]
        v2 = (v2 - v0 * row2[i] - v1 * row2[i + 1]) * pivots[i + 2]
        v3 = (v3 - v0 * row3[i] - v1 * row3[i + 1] - v2 * row3[i + 2]) * pivots[i + 3]
        values[i], values[i + 1], values[i + 2], values[i + 3] = v0, v1, v2, v3
    for i in range(in_fours, fit.size):
        value, row = values[i], at(fit.factor, i * fit.stride)
        for c in range(i):
            value -= values[c] * row[c]
        values[i] = value * pivots[i]


@inline
def _solve_upper(fit: Relaxation, given: Reals, out: Reals) -> None:
    """Back substitution with the factor's transpose, likewise."""
    pivots, size, in_fours = fit.inverse_pivots, fit.size, fit.size & -4
    for i in range(size - 1, in_fours - 1, -1):
        value = given[i]
        for later in range(size - 1, i, -1):
            value -= out[later] * fit.factor[later * fit.stride + i]
        out[i] = value * pivots[i]
    for i in range(in_fours - 4, -1, -4):
        v0, v1, v2, v3 = given[i], given[i + 1], given[i + 2], given[i + 3]
        for later in range(size - 1, i + 3, -1):
            known, row = out[later], at(fit.factor, later * fit.stride + i)
            v0, v1, v2, v3 = v0 - known * row[0], v1 - known * row[1], v2 - known * row[2], v3 - known * row[3]
        _, row1, row2, row3 = _four_rows(fit, i)
        v3 *= pivots[i + 3]
        v2 = (v2 - v3 * row3[i + 2]) * pivots[i + 2]
        v1 = (v1 - v3 * row3[i + 1] - v2 * row2[i + 1]) * pivots[i + 1]
        v0 = (v0 - v3 * row3[i] - v2 * row2[i] - v1 * row1[i]) * pivots[i]
        out[i], out[i + 1], out[i + 2], out[i + 3] = v0, v1, v2, v3


@kernel
def inverse_diagonal(fit: Relaxation, out: Reals, scratch: Reals) -> None:
    """Of the Gram matrix of the fit's points. `out` takes whole lanes, and `scratch` a set of lanes for each point."""
    for first in range(0, fit.size, LANES):
        squares = splat(0.0)
        for i in range(first, fit.size):  # these columns of the factor's inverse, row by row
            entries, row = where(lane_numbers(np.float64) == i - first, 1.0, 0.0), at(fit.factor, i * fit.stride)
            for c in range(first, i):
                entries -= row[c] * load(scratch, c * LANES)
            entries *= fit.inverse_pivots[i]
            store(scratch, i * LANES, entries)
            squares += entries * entries
        store(out, first, squares)


@kernel
def remove(fit: Relaxation, place: int) -> None:
    """Take a row out of the factor, and rotate the later ones back into a triangle."""
    fit.size -= 1
    stride, along = fit.stride, fit.along
    for i in range(place, fit.size):
        row = at(fit.factor, i * stride)
        fit.points[i], fit.weights[i] = fit.points[i + 1], fit.weights[i + 1]
        entry, pivot = row[stride + i], 1 / fit.inverse_pivots[i + 1]
        scale = fit.inverse_pivots[i] = inverse_root(entry * entry + pivot * pivot)
        cosine, sine, pair = entry * scale, pivot * scale, at(row, stride + i)
        for _ in range(i + 1, fit.size):
            pair = at(pair, stride)
            pair[0], pair[1] = cosine * pair[0] + sine * pair[1], cosine * pair[1] - sine * pair[0]
        along[i], along[i + 1] = cosine * along[i] + sine * along[i + 1], cosine * along[i + 1] - sine * along[i]
    for i in range(place, fit.size):
        _copy_row(at(fit.factor, i * stride), at(fit.factor, (i + 1) * stride), i)


@inline
def _copy_row(target: Reals, source: Reals, count: int) -> None:
    for c in range(0, count, TILE_LANES):
        store(target, c, load_tile(source, c))


@kernel
def settle(fit: Relaxation, target_squared: float) -> None:
    """Move the weights toward the least-squares ones, dropping each point that reaches 0 on the way."""
    wanted = fit.unconstrained
    while True:
        _solve_upper(fit, fit.along, wanted)
        step, leaving = 1.0, -1
        for i in range(fit.size - 1, -1, -1):
            weight = wanted[i]
            if not weight > 0:
                reach = fit.weights[i] / (fit.weights[i] - weight) if fit.weights[i] > 0 else 0.0
                if leaving < 0 or reach < step:
                    step, leaving = reach, i
        if leaving < 0:
            break
        for i in range(fit.size):
            fit.weights[i] += step * (wanted[i] - fit.weights[i])
        remove(fit, leaving)
    value = target_squared
    for i in range(fit.size):
        fit.weights[i] = wanted[i]
        value -= fit.along[i] * fit.along[i]
    fit.value = value
