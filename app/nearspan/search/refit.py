"""Measuring a fit on the original vectors, and refitting it there without the jitter."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy, fill
from nearspan.jit.simd import LANES
from nearspan.search.box.state import SUM_ROUNDING
from nearspan.search.gram.metric import displace
from nearspan.search.layout import round_up
from nearspan.search.state import GramProblem, Search, Solution
from nearspan.search.vectors import add_multiple, dot

_DEPENDENT = 1e-14  # a squared height, over the squared length: such a point would need weights above 1e7
IDLE = 1e-18  # the squared share of the scale below which a point's contribution is rounding


@inline
def original(problem: GramProblem, j: int) -> Reals:
    return at(problem.points, j * problem.metric.d) if j < problem.n else problem.zeros


@inline
def unscaled_weight(problem: GramProblem, fit: Solution, i: int) -> float:
    """The fit's i-th weight, in the caller's units."""
    return float(fit.weights[i] * (problem.scales[fit.points[i]] / problem.vector_scale))


@inline
def holds(fit: Solution, point: int) -> bool:
    found = False
    for i in range(fit.size):
        found |= fit.points[i] == point
    return found


@kernel
def vertex(problem: GramProblem, j: int, out: Reals) -> float:
    """Point j, scaled, and seen from the vector if the family is affine. Returns what `displace` does."""
    anchor = problem.vector if problem.affine else problem.zeros
    return displace(problem.metric, out, original(problem, j), anchor, problem.scales[j])


@kernel
def measure(search: Search, fit: Solution) -> float:
    """Set `fit.squared`, leave fitted minus vector in the residual, and return the intercept's share of points."""
    problem, residual = search.problem, search.refit.residual
    stride = problem.metric.stride
    add_multiple(residual, problem.zeros, -1.0, problem.target, stride)
    means = penalty = 0.0
    for i in range(fit.size):
        j = fit.points[i]
        penalty += problem.ridges[j] * fit.weights[i] * fit.weights[i]
        mean = vertex(problem, j, search.refit.basis)
        means += mean * fit.weights[i] * (problem.scales[j] / problem.vector_scale)
        add_multiple(residual, residual, fit.weights[i], search.refit.basis, stride)
    fit.squared = dot(residual, residual, stride) + penalty
    return means


@inline
def _copy_numbers(target: Solution, source: Solution) -> None:
    target.size, target.squared = source.size, source.squared
    target.key, target.signature = source.key, source.signature


@kernel
def copy_fit(target: Solution, source: Solution) -> None:
    _copy_numbers(target, source)
    copy(target.points, source.points, source.size)
    copy(target.weights, source.weights, source.size)


@inline
def move_fit(target: Solution, source: Solution) -> None:
    """As `copy_fit`, but `source` is left with the target's buffers."""
    _copy_numbers(target, source)
    target.points, source.points = source.points, target.points
    target.weights, source.weights = source.weights, target.weights


@kernel
def polish(search: Search, fit: Solution) -> None:
    """Refit by Gram-Schmidt, without the points that add nothing. The result is kept if feasible and no worse.

    A weight that is at a bound, or would pass one, is held there.
    """
    problem, new, is_settled = search.problem, search.refit.solution, False
    copy_fit(new, fit)
    while not is_settled:
        sort_by_weight(new)
        size, free = new.size, _put_held_last(search, new)
        _solve(search, new, free)
        new.size, is_settled, whole, mass = 0, True, 0.0, 0.0
        for i in range(size):
            weight = _allowed_weight(search, new.points[i], new.weights[i])
            is_settled &= weight == new.weights[i] and weight != 0
            new.points[new.size], new.weights[new.size] = new.points[i], weight
            new.size, whole, mass = new.size + (weight != 0), whole + weight, mass + abs(weight)
    measure(search, new)
    adds_up = not problem.affine or free > 0 or abs(whole - 1) <= SUM_ROUNDING * mass
    if new.squared <= fit.squared + 0.1 * search.best.margin and adds_up:
        copy_fit(fit, new)


@inline
def _allowed_weight(search: Search, point: int, weight: float) -> float:
    """The nearest that the family and the bounds allow. A point that is not given may always be left out."""
    if not abs(weight) < np.inf:
        weight = 0.0
    if search.box.is_on and (weight != 0 or search.problem.is_given[point] > 0):
        return float(min(max(weight, search.box.lows[point]), search.box.highs[point]))
    return weight if search.problem.signed else max(weight, 0.0)


@kernel
def _put_held_last(search: Search, fit: Solution) -> int:
    """Returns how many weights are not at a bound. They keep their order."""
    box, points, weights, free = search.box, fit.points, fit.weights, 0
    for i in range(fit.size):
        if not box.is_on or box.lows[points[i]] < weights[i] < box.highs[points[i]]:
            points[free], points[i], weights[free], weights[i] = points[i], points[free], weights[i], weights[free]
            free += 1
    return free


@kernel
def sort_by_weight(fit: Solution) -> None:
    points, weights = fit.points, fit.weights
    for i in range(1, fit.size):
        while i > 0 and (abs(weights[i]), -points[i]) > (abs(weights[i - 1]), -points[i - 1]):
            points[i], points[i - 1] = points[i - 1], points[i]
            weights[i], weights[i - 1] = weights[i - 1], weights[i]
            i -= 1


@kernel
def _column(problem: GramProblem, fit: Solution, i: int, out: Reals, length: int) -> None:
    """The fit's i-th vertex, followed by the coordinates that a ridge adds."""
    stride = problem.metric.stride
    vertex(problem, fit.points[i], out)
    fill(at(out, stride), 0.0, length - stride)
    if problem.ridge > 0:
        out[stride + i] = np.sqrt(problem.ridges[fit.points[i]])


@kernel
def _solve(search: Search, fit: Solution, size: int) -> None:
    """Least squares for the fit's first `size` weights. The dependent and the idle get 0.

    An affine fit is the linear one on the edges from its first point.
    """
    problem, residual, whole = search.problem, search.refit.residual, 1.0
    stride, first = problem.metric.stride + (round_up(fit.size, LANES) if problem.ridge > 0 else 0), int(problem.affine)
    lengths, inverse_heights, shares = search.refit.lengths, search.refit.inverse_heights, search.refit.shares
    if size == 0:
        return
    fill(residual, 0.0, stride)
    copy(residual, problem.target, problem.metric.stride)
    for i in range(size, fit.size):
        _column(problem, fit, i, search.refit.basis, stride)
        add_multiple(residual, residual, -fit.weights[i], search.refit.basis, stride)
        whole -= fit.weights[i]
    if problem.affine:
        _column(problem, fit, 0, search.refit.basis, stride)
        add_multiple(residual, residual, -whole, search.refit.basis, stride)
    for i in range(first, size):
        column = at(search.refit.basis, i * stride)
        _column(problem, fit, i, column, stride)
        if problem.affine:
            add_multiple(column, column, -1.0, search.refit.basis, stride)
        lengths[i] = dot(column, column, stride)
        for before in range(first, i):
            direction = at(search.refit.basis, before * stride)
            share = shares[before * size + i] = dot(direction, column, stride) * inverse_heights[before]
            add_multiple(column, column, -share, direction, stride)
        height = dot(column, column, stride)
        independent = height > _DEPENDENT * lengths[i]
        inverse_heights[i] = 1 / height if independent else 0.0
        fit.weights[i] = dot(column, residual, stride) / height if independent else 0.0
        add_multiple(residual, residual, -fit.weights[i], column, stride)
    others = 0.0
    for i in range(size - 1, first - 1, -1):
        for after in range(i + 1, size):
            fit.weights[i] -= shares[i * size + after] * fit.weights[after]
        others += fit.weights[i]
    for i in range(first, size):
        if fit.weights[i] ** 2 * lengths[i] <= IDLE * problem.scale:
            fit.weights[i] = 0.0
    if problem.affine:
        fit.weights[0] = whole - others if abs(whole - others) > SUM_ROUNDING / 4 else 0.0


@kernel
def slope(search: Search, fit: Solution, j: int) -> float:
    """How fast point j would shorten the fit that was last measured, for each unit of its length."""
    problem, stride = search.problem, search.problem.metric.stride
    vertex(problem, j, search.refit.basis)
    pull = (fit.squared if problem.affine else 0.0) - dot(search.refit.residual, search.refit.basis, stride)
    for i in range(fit.size if problem.ridge > 0 else 0):
        pull -= problem.ridges[j] * fit.weights[i] * (fit.points[i] == j)
    length = dot(search.refit.basis, search.refit.basis, stride) + problem.ridges[j]
    if length == 0:
        return float(np.sqrt(max(pull, 0.0)))
    return float((abs(pull) if problem.signed else pull) / np.sqrt(length))
