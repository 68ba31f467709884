"""The one place where members are solved within their bounds: a primal active-set method on their Gram matrix.

The weights stay in the box. Each step moves the free members toward their least-squares weights and, for an affine
family, toward a sum of 1. A member that meets a bound is held there, and released once its slope points inward. Slopes
are computed afresh from the Gram entries, so the factor's rounding may cost steps but cannot make a fit look solved.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at
from nearspan.jit.simd import LANES, load, store
from nearspan.search.box.members import hold, release
from nearspan.search.box.state import SUM_ROUNDING, BoxFit
from nearspan.search.clock import spend
from nearspan.search.costs import box_step_work
from nearspan.search.goals import JITTER, UNBEATEN
from nearspan.search.rules import Activity
from nearspan.search.state import GramProblem, Search

SOLVED, OUT_OF_REACH, STALLED = range(3)  # the second: no weights in the box add up to 1
_SLOPE_ROUNDING = 3e-14  # against the jitter, all the slopes below this could together gain less than the slack


@kernel
def solve(search: Search, fit: BoxFit) -> int:
    """Start from the members' weights, and leave the best. Sets `value`, `least`, `slopes` and `multiplier`.

    If the sum is out of reach, every member ends at the bound that is nearer to it.
    """
    problem = search.problem
    for i in range(fit.size):
        weight = fit.weights[i] = min(max(fit.weights[i], fit.lows[i]), fit.highs[i])
        if fit.lows[i] < weight < fit.highs[i] and not fit.is_free[i]:
            release(fit, i)
    for steps_left in range(8 * fit.size + 16, -1, -1):
        _evaluate(search, fit)
        if not fit.value < UNBEATEN:
            fit.least = -np.inf
            return STALLED
        if problem.affine and fit.free.size == 0:
            entering = _nearest_to_moving(fit)
            if fit.shortfall != 0 and entering < 0:
                fit.least = np.inf
                return OUT_OF_REACH
        elif fit.shortfall == 0 and _is_level(fit):
            entering = _steepest(fit)
        else:
            entering = fit.size  # none, but a step is due
        if entering < 0:
            fit.least = fit.value
            return SOLVED
        if steps_left == 0 or (entering < fit.size and not release(fit, entering)):
            break
        if fit.free.size > 1 or fit.shortfall != 0 or not problem.affine:
            _step(problem, fit)
    _set_least(fit)
    return STALLED


@inline
def _height(fit: BoxFit, i: int) -> float:
    return float(fit.gram[i * fit.room + i])


@kernel
def _evaluate(search: Search, fit: BoxFit) -> None:
    """The slopes and the value at the present weights. A shortfall that is only rounding becomes 0."""
    problem, slopes, used = search.problem, fit.slopes, 0
    for i in range(fit.size):
        slopes[i] = problem.correlations[fit.points[i]]
    for i in range(fit.size):
        weight, row = fit.weights[i], at(fit.gram, i * fit.room)
        used += weight != 0
        for j in range(0, fit.size if weight != 0 else 0, LANES):
            store(slopes, j, load(slopes, j) - weight * load(row, j))
    value = scale = problem.target_squared
    whole = mass = 0.0
    fit.multiplier = 0.0
    for i in range(fit.size):
        weight = fit.weights[i]
        value -= weight * (problem.correlations[fit.points[i]] + slopes[i])
        scale += weight * weight * _height(fit, i)
        whole, mass = whole + weight, mass + abs(weight)
    if problem.affine:
        _anchor(fit)
    fit.value, fit.tolerance = value, _SLOPE_ROUNDING * np.sqrt(scale / (used + problem.k + 1))
    fit.shortfall = 1 - whole if problem.affine and abs(1 - whole) > SUM_ROUNDING * mass else 0.0
    spend(search.clock, Activity.BOX, box_step_work(fit.size, used, fit.free.size))


@kernel
def _anchor(fit: BoxFit) -> int:
    """The shortest free point, or -1. Its slope has the least rounding, and so becomes the multiplier."""
    point, least = -1, np.inf
    for i in range(fit.size):
        if fit.is_free[i] and _height(fit, i) < least:
            point, least, fit.multiplier = fit.points[i], _height(fit, i), fit.slopes[i]
    return point


@inline
def _inward(fit: BoxFit, i: int) -> float:
    """How steeply the member could lower the value by moving within its bounds."""
    slope = fit.slopes[i] - fit.multiplier
    can_move = fit.weights[i] < fit.highs[i] if slope > 0 else fit.weights[i] > fit.lows[i]
    return float(abs(slope)) if can_move else 0.0


@kernel
def _is_level(fit: BoxFit) -> bool:
    """Whether the free members are at their least-squares weights."""
    level = True
    for i in range(fit.size):
        slope = fit.slopes[i] - fit.multiplier
        level &= not fit.is_free[i] or slope * slope <= fit.tolerance**2 * _height(fit, i)
    return level


@kernel
def _steepest(fit: BoxFit) -> int:
    """The held member that most wants to move, or -1."""
    place, most = -1, fit.tolerance**2
    for i in range(fit.size):
        steepness = 0.0 if fit.is_free[i] else _inward(fit, i) ** 2 / _height(fit, i)
        if steepness > most:
            place, most = i, steepness
    return place


@kernel
def _nearest_to_moving(fit: BoxFit) -> int:
    """With all members held: the one to release for the sake of the sum, or -1 if none can help it.

    In that case the multiplier is set so that no member wants to move.
    """
    riser = faller = -1
    for i in range(fit.size):
        if fit.weights[i] < fit.highs[i] and (riser < 0 or fit.slopes[i] > fit.slopes[riser]):
            riser = i
        if fit.weights[i] > fit.lows[i] and (faller < 0 or fit.slopes[i] < fit.slopes[faller]):
            faller = i
    if max(riser, faller) >= 0:
        fit.multiplier = fit.slopes[max(riser, faller)]
    if fit.shortfall == 0:
        return riser if riser >= 0 else faller
    return riser if fit.shortfall > 0 else faller


@kernel
def _newton_step(problem: GramProblem, fit: BoxFit) -> Reals:
    """What takes the free members to their least-squares weights, in the order of their factor."""
    free, step, shortest = fit.free, fit.free.unconstrained, _anchor(fit) if problem.affine else -1
    across = ones = 0.0
    for i in range(free.size):
        entry, row = fit.slopes[fit.place_of[free.points[i]]] - fit.multiplier, at(free.factor, i * free.stride)
        for c in range(i):
            entry -= row[c] * step[c]
        step[i] = entry * free.inverse_pivots[i]
        across, ones = across + step[i] * free.along[i], ones + free.along[i] ** 2
    for i in range(free.size if problem.affine else 0):
        step[i] -= (across - fit.shortfall) / ones * free.along[i]
    rest, anchor = fit.shortfall, -1
    for i in range(free.size - 1, -1, -1):
        change = step[i] = step[i] * free.inverse_pivots[i]
        row = at(free.factor, i * free.stride)
        for c in range(i):
            step[c] -= change * row[c]
        if free.points[i] == shortest:
            anchor = i
        else:
            rest -= change
    if problem.affine:
        step[anchor] = rest  # beside a far point, its own is lost in rounding
    return step


@kernel
def _step(problem: GramProblem, fit: BoxFit) -> None:
    """Take Newton's step as far as the first bound, and hold the member that meets it."""
    free, step = fit.free, _newton_step(problem, fit)
    reach, blocked, edge = 1.0, -1, 0.0
    for i in range(free.size):
        place = fit.place_of[free.points[i]]
        bound = fit.highs[place] if step[i] > 0 else fit.lows[place]
        if abs(bound - fit.weights[place]) < reach * abs(step[i]):
            reach, blocked, edge = (bound - fit.weights[place]) / step[i], place, bound
    for i in range(free.size):
        place = fit.place_of[free.points[i]]
        fit.weights[place] = min(max(fit.weights[place] + reach * step[i], fit.lows[place]), fit.highs[place])
    if blocked >= 0:
        fit.weights[blocked] = edge
        hold(fit, blocked)


@kernel
def _set_least(fit: BoxFit) -> None:
    """Of a stalled fit. The jitter alone curves the value so much that no slope can gain more than this."""
    fit.least = fit.value if fit.shortfall == 0 else -np.inf
    for i in range(fit.size):
        fit.least -= _inward(fit, i) ** 2 / (JITTER / 4 * _height(fit, i))
