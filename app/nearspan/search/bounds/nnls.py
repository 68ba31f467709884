"""The steps of Lawson and Hanson's NNLS, on the Cholesky factor of the points in use."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy
from nearspan.search.bounds.state import Relaxation
from nearspan.search.gram.rows import gram_entry
from nearspan.search.state import GramProblem


@kernel
def reset(problem: GramProblem, fit: Relaxation) -> None:
    fit.size, fit.value = 0, problem.target_squared


@kernel
def copy_relaxation(target: Relaxation, source: Relaxation) -> None:
    target.size, target.value = source.size, source.value
    for i in range(source.size):
        target.points[i], target.weights[i] = source.points[i], source.weights[i]
        target.inverse_pivots[i], target.along[i] = source.inverse_pivots[i], source.along[i]
        copy(at(target.factor, i * target.room), at(source.factor, i * source.room), i)


@kernel
def admit(problem: GramProblem, fit: Relaxation, point: int) -> bool:
    """Bring in a point with positive gradient, and let go of those whose weights reach 0. False if that fails."""
    before, row = fit.value, next_row(fit)
    if fit.size == fit.room:
        return False
    for i in range(fit.size):
        other = fit.points[i]
        row[i] = gram_entry(problem.rows, other, point) + (problem.lift[other] + problem.lift[point])
    if not append(fit, point, problem.heights[point], problem.correlations[point]):
        return False
    if not fit.along[fit.size - 1] > 0:
        fit.size -= 1
        return False
    settle(fit, problem.target_squared)
    return fit.value <= before


@inline
def next_row(fit: Relaxation) -> Reals:
    return at(fit.factor, fit.size * fit.room)


@inline
def append(fit: Relaxation, point: int, height: float, correlation: float) -> bool:
    """Factor in a point at weight 0, given its Gram entries with the others in `next_row`. False if it is dependent."""
    size, row = fit.size, next_row(fit)
    for i in range(size):
        entry, earlier = row[i], at(fit.factor, i * fit.room)
        for c in range(i):
            entry -= row[c] * earlier[c]
        row[i] = entry = entry * fit.inverse_pivots[i]
        height -= entry * entry
        correlation -= entry * fit.along[i]
    if not height > 0:
        return False
    fit.points[size], fit.weights[size], fit.inverse_pivots[size] = point, 0.0, 1 / np.sqrt(height)
    fit.along[size] = correlation * fit.inverse_pivots[size]
    fit.size += 1
    return True


@kernel
def remove(fit: Relaxation, place: int) -> None:
    """Take a row out of the factor, and rotate the later ones back into a triangle."""
    fit.size -= 1
    room, along = fit.room, fit.along
    for i in range(place, fit.size):
        row = at(fit.factor, i * room)
        copy(row, at(row, room), i + 1)
        fit.points[i], fit.weights[i] = fit.points[i + 1], fit.weights[i + 1]
        pivot = 1 / fit.inverse_pivots[i + 1]
        scale = fit.inverse_pivots[i] = 1 / np.sqrt(row[i] * row[i] + pivot * pivot)
        cosine, sine = row[i] * scale, pivot * scale
        for later in range(i + 2, fit.size + 1):
            pair = at(fit.factor, later * room + i)
            pair[0], pair[1] = cosine * pair[0] + sine * pair[1], cosine * pair[1] - sine * pair[0]
        along[i], along[i + 1] = cosine * along[i] + sine * along[i + 1], cosine * along[i + 1] - sine * along[i]


@kernel
def settle(fit: Relaxation, target_squared: float) -> None:
    """Move the weights toward the least-squares ones, dropping each point that reaches 0 on the way."""
    wanted = fit.unconstrained
    while True:
        copy(wanted, fit.along, fit.size)
        step, leaving = 1.0, -1
        for i in range(fit.size - 1, -1, -1):
            weight = wanted[i] = wanted[i] * fit.inverse_pivots[i]
            row = at(fit.factor, i * fit.room)
            for c in range(i):
                wanted[c] -= weight * row[c]
            if not weight > 0:
                reach = fit.weights[i] / (fit.weights[i] - weight) if fit.weights[i] > 0 else 0.0
                if leaving < 0 or reach < step:
                    step, leaving = reach, i
        if leaving < 0:
            break
        for i in range(fit.size):
            fit.weights[i] += step * (wanted[i] - fit.weights[i])
        remove(fit, leaving)
    fit.value = target_squared
    for i in range(fit.size):
        fit.weights[i] = wanted[i]
        fit.value -= fit.along[i] * fit.along[i]
