"""One set's weights against the bounds: whether they keep them, and the best that do."""

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.jit.apart import apart
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, at, fill, start_of
from nearspan.search.box.members import assign, clear
from nearspan.search.box.solver import SOLVED, STALLED, solve
from nearspan.search.box.state import Box
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.refit import holds, unscaled_weight
from nearspan.search.state import Search, Solution
from nearspan.search.vectors import place_of_largest


@kernel
def open_box(box: Box, bounds: Floats, by_bound: Ints, boxed: bool) -> None:
    """Take a call's options."""
    box.is_on, box.is_watched = boxed, len(bounds) > 0 and not boxed
    box.given_lows, box.given_highs = start_of(bounds), at(start_of(bounds), bounds.shape[1])
    box.by_low, box.by_high = start_of(by_bound), at(start_of(by_bound), len(by_bound) // 2)
    lowest = highest = 0.0
    for j in range(bounds.shape[1] - 1 if boxed else 0):
        lowest, highest = min(lowest, box.given_lows[j]), max(highest, box.given_highs[j])
    box.has_negative, box.has_small_negative = lowest < 0, 0 < -lowest * 4 < highest


@inline
def _forced_weight(box: Box, given: int) -> float:
    return float(max(box.given_lows[given], -box.given_highs[given], 0.0))


@kernel
def set_forced_length(search: Search, matrix: GramMatrix) -> None:
    """A subspace's or cone's residual can be that long however short the vector is, so the units must suit it too."""
    problem, box = search.problem, search.box
    box.forced_length = 0.0
    for g in range(problem.given_count if box.is_on else 0):
        j = problem.given[g]
        length = np.sqrt(max(matrix.diagonal[j] + 2 * matrix.shift[j], 0.0)) / matrix.scales[j]
        box.forced_length = max(box.forced_length, _forced_weight(box, j) * max(length, np.sqrt(problem.ridge)))


@apart("box")
def forced_scale(search: Search) -> float:
    """For a vector that is at a point: the squared scale that the bounds give it, by forcing weight onto others.

    Every fit's sum of w² |p - q|² is at least this, over its number of points. Uses up `problem.nearness`.
    """
    problem, box, nearness = search.problem, search.box, search.problem.nearness
    scale, rest, point = 0.0, 1.0, problem.nearest
    for g in range(problem.given_count):
        j = problem.given[g]
        if nearness[j] > 0:
            scale = max(scale, _forced_weight(box, j) ** 2 * (1 / nearness[j] - problem.excess_jitter))
    for _ in range(problem.k + 1):
        rest, nearness[point] = rest - max(box.highs[point], 0.0), 0.0
        point = place_of_largest(nearness, problem.width)
        if rest < 1e-9 or point < 0:
            break
        scale = max(scale, rest * rest * (1 / nearness[point] - problem.excess_jitter))
    return min(scale, problem.target_squared)


@apart("box")
def pose_box(search: Search) -> None:
    """Put the bounds in the posed problem's units. The scales are powers of two, so a weight at a bound stays there."""
    problem, box = search.problem, search.box
    fill(box.lows, 0.0, problem.width)
    fill(box.highs, 0.0, problem.width)
    for j in range(problem.n + 1):
        unit = problem.vector_scale / problem.scales[j]
        box.lows[j], box.highs[j] = box.given_lows[j] * unit, box.given_highs[j] * unit
    clear(problem, box.one)
    clear(problem, box.relaxed)
    box.least_unsolved, box.relaxing, box.moving, box.moves = np.inf, 0.0, 0.0, 0


@kernel
def keeps_bounds(search: Search, fit: Solution) -> bool:
    """A given point that the fit lacks has weight 0, which its bounds must then allow."""
    problem, lows, highs, keeps = search.problem, search.box.given_lows, search.box.given_highs, True
    for i in range(fit.size):
        j = fit.points[i]
        keeps &= lows[j] <= unscaled_weight(problem, fit, i) <= highs[j]
    for g in range(problem.given_count):
        j = problem.given[g]
        keeps &= lows[j] <= 0 <= highs[j] or holds(fit, j)
    return keeps


@kernel
def solve_set(search: Search, points: Integers, count: int) -> int:
    """Leave in `search.box.one` the best weights for the points, starting from what it shares with the last set."""
    fit = search.box.one
    assign(search, fit, points, count, fit.weights, False)
    outcome = solve(search, fit)
    if outcome == STALLED:  # a fresh factor and a start near 0 have the least rounding
        clear(search.problem, fit)
        assign(search, fit, points, count, fit.weights, False)
        outcome = solve(search, fit)
    return outcome


@apart("box")
def fit_in_box(search: Search, trial: Solution) -> bool:
    """Give the trial's points, with the given ones, their best weights within the bounds. False if they cannot rank.

    Points whose weights are 0 leave the trial.
    """
    problem, box, fit = search.problem, search.box, search.box.one
    for g in range(problem.given_count):
        if not holds(trial, problem.given[g]):
            trial.points[trial.size], trial.size = problem.given[g], trial.size + 1
    outcome = solve_set(search, trial.points, trial.size)
    if outcome == STALLED:
        box.least_unsolved = min(box.least_unsolved, fit.least)
    is_feasible = outcome == SOLVED or (outcome == STALLED and fit.shortfall == 0)
    if not (is_feasible and fit.value < search.best.squared_target):
        return False
    trial.size = 0
    for i in range(fit.size):
        trial.points[trial.size], trial.weights[trial.size] = fit.points[i], fit.weights[i]
        trial.size += fit.weights[i] != 0
    return True
