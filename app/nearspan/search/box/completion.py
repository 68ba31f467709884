"""The last place of a set, within the bounds.

Let w be the base's best weights in the box, and s_j a point's slope there, less the multiplier of the sum. No member
of the base gains by moving. So with point j at weight t, the value falls by at most 2 t s_j - t² h_j, where h_j is j's
height over the base, and t lies within j's bounds. Only the candidates that this lets through are solved.
"""

import numpy as np

from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Reals, copy
from nearspan.jit.simd import LANES, load, maximum, minimum, splat, store, where
from nearspan.search.box.members import list_base
from nearspan.search.box.sets import solve_set
from nearspan.search.box.solver import STALLED
from nearspan.search.box.state import BoxFit
from nearspan.search.clock import record, spend
from nearspan.search.costs import pricing_work
from nearspan.search.goals import JITTER, finished
from nearspan.search.gram.rows import gram_row
from nearspan.search.incumbents import offer
from nearspan.search.rules import BOX_GAINS, Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import add_multiple, place_of_largest

_TINY = 1e-300


@kernel
def price(search: Search, fit: BoxFit, out: Reals) -> None:
    """Every point's slope at the fit, less its multiplier. Those of its own members are not right."""
    problem, whole, lifts, used = search.problem, 0.0, 0.0, 0
    for i in range(fit.size):
        whole, lifts = whole + fit.weights[i], lifts + fit.weights[i] * problem.lift[fit.points[i]]
    for j in range(0, problem.width, LANES):
        store(out, j, load(problem.correlations, j) - (whole * load(problem.lift, j) + lifts) - fit.multiplier)
    for i in range(fit.size):
        if fit.weights[i] != 0:
            add_multiple(out, out, -fit.weights[i], gram_row(problem.rows, fit.points[i]), problem.width)
            used += 1
    spend(search.clock, Activity.PRICING, pricing_work(problem.prices, used))


@kernel
def rank_additions(search: Search, node: Node, flags: Reals) -> int:
    """Solve the base. Put in `search.gains`, for each flagged candidate, 1 / a value that the base with it cannot beat.

    Returns the outcome for the base, which `search.box.one` then holds.
    """
    box, fit, slopes = search.box, search.box.one, search.priorities
    list_base(search, node)
    outcome = solve_set(search, box.listed, node.depth)
    is_sound = outcome != STALLED and search.rules & BOX_GAINS != 0
    price(search, fit, slopes)
    start = fit.value - 2 * fit.multiplier * fit.shortfall - JITTER * fit.scale  # less its rounding
    for j in range(0, search.problem.width, LANES):
        lows, highs, heights = load(box.lows, j), load(box.highs, j), load(node.heights, j)
        weights = load(slopes, j) / heights
        if fit.shortfall != 0:  # the base can do no more for the sum
            needed = splat(fit.shortfall)
            weights = maximum(weights, needed) if fit.shortfall > 0 else minimum(weights, needed)
        weights = minimum(maximum(weights, lows), highs)
        least = start - weights * (2.0 * load(slopes, j) - weights * heights) if is_sound else splat(0.0)
        least = minimum(where(least > _TINY, least, _TINY), 1 / _TINY)
        store(search.gains, j, where(load(flags, j) > 0.0, 1.0 / least, 0.0))
    return outcome


@kernel
def try_additions(search: Search, node: Node, limit: float, most: int) -> tuple[int, float]:
    """Offer the base with each ranked candidate that might rank or go below `limit`, up to `most` of them.

    Returns the best of those below `limit` and its value, or else -1 and `limit`.
    """
    trial, chosen = search.trial, -1
    for _ in range(most):
        j = place_of_largest(search.gains, search.problem.width)
        if j < 0 or finished(search):
            break
        if 1 / search.gains[j] >= max(search.best.squared_target, limit, 2 * _TINY):
            record(search.clock, Event.BOX_GAINS_CLOSED)
            break
        search.gains[j] = 0.0
        copy(trial.points, search.box.listed, node.depth)
        trial.points[node.depth], trial.size = j, node.depth + 1
        offer(search)
        if -np.inf < search.box.one.least < limit:
            chosen, limit = j, search.box.one.least
    return chosen, limit
