"""The last place of a set, within the bounds.

With candidate j at weight t, least squares on the base has a value Q(t), a quadratic. But the base has bounds too.
Let f be the forces with which they hold its own best fit w. Every feasible x has f'(x - w) <= 0, and keeping that one
constraint adds max(g - t z_j, 0)² / v to Q(t): g is the `excess` by which least squares breaks it, z_j is j's `relief`
and v is the base's `compliance`. The least of that sum, over the t that j's bounds allow, is a lower bound. It is sound
for any forces with the right signs, so it does not rest on the base's solve. Only the candidates that pass are solved.
"""

import numpy as np

from nearspan.jit.apart import apart
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Reals, copy, fill
from nearspan.jit.simd import LANES, load, maximum, minimum, splat, store, where
from nearspan.search.box.members import list_base
from nearspan.search.box.sets import solve_set
from nearspan.search.box.solver import OUT_OF_REACH
from nearspan.search.box.state import BoxFit
from nearspan.search.clock import record, spend
from nearspan.search.costs import pricing_work
from nearspan.search.goals import JITTER, finished
from nearspan.search.incumbents import offer
from nearspan.search.rules import BOX_GAINS, Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import add_multiple, place_of_largest

_TINY = 1e-300
_LEAST_COMPLIANCE = 1e-4  # relative. With less, the constraint would magnify rounding beyond the jitter.


@kernel
def _push_back(search: Search, node: Node, fit: BoxFit) -> tuple[float, float, float]:
    """The forces f with which the bounds hold the base's points, as y in the basis of the base's Cholesky rows.

    Leaves each point's product with y in `search.priorities`. Returns y'y, the target's product with y, and f'w.
    """
    width, squared, along, work = search.problem.width, 0.0, 0.0, 0.0
    fill(search.priorities, 0.0, width)
    for i in range(node.depth):
        level = node[i + 1 - node.depth]
        place = fit.place_of[level.point]
        force, weight = fit.slopes[place] - fit.multiplier, fit.weights[place]
        force = force if weight == (fit.highs[place] if force > 0 else fit.lows[place]) else 0.0
        work += force * weight
        force = (force - search.priorities[level.point]) * level.inverse_pivot
        squared, along = squared + force * force, along + force * level.along
        if force != 0:
            add_multiple(search.priorities, search.priorities, force, level.row, width)
    spend(search.clock, Activity.PRICING, pricing_work(search.problem.prices, node.depth) / 2)
    return squared, along, work


@apart("box")
def rank_additions(search: Search, node: Node, flags: Reals) -> int:
    """Solve the base. Put in `search.gains`, for each flagged candidate, 1 / a value that the base with it cannot beat.

    Returns the outcome for the base, which `search.box.one` then holds.
    """
    list_base(search, node)
    outcome = solve_set(search, search.box.listed, node.depth)
    for j in range(0, search.problem.width, LANES):
        store(search.gains, j, where(load(flags, j) > 0.0, splat(1 / _TINY), 0.0))
    _tighten(search, node, search.box.one.shortfall if outcome == OUT_OF_REACH else 0.0)
    return outcome


@kernel
def _tighten(search: Search, node: Node, shortfall: float) -> None:
    """Raise the ranked candidates' bounds, by the forces on the base in the last set that was solved.

    `shortfall` is what the base cannot do for the sum.
    """
    if not search.rules & BOX_GAINS:
        return
    box, target = search.box, search.problem.target_squared
    squared, along, work = _push_back(search, node, box.one)
    explained = 0.0
    for up in range(node.depth if search.problem.affine else 0):
        explained += node[-up].along ** 2
    stiffness = 1 / explained if explained > _TINY else 0.0  # of the sum, whose multiplier is chosen exactly
    stretch, share = (target * stiffness, along * stiffness) if stiffness else (1.0, 0.0)
    start, excess = node.residual_squared * stretch - JITTER * target * stretch, along * stretch - work
    excess -= JITTER * (abs(along) * stretch + abs(work) + np.sqrt(squared * target * stretch))
    compliance = (1 + _LEAST_COMPLIANCE) * squared - share * along + _TINY
    for j in range(0, search.problem.width, LANES):
        lows, highs, correlations = load(box.lows, j), load(box.highs, j), load(node.correlations, j)
        lows = minimum(maximum(lows, splat(shortfall)), highs) if shortfall > 0 else lows
        highs = maximum(minimum(highs, splat(shortfall)), lows) if shortfall < 0 else highs
        slopes, reliefs = stretch * correlations, load(search.priorities, j) + share * correlations
        heights = load(node.heights, j) + (1 - JITTER) * stiffness * correlations * correlations
        weights = minimum(maximum(slopes / heights, lows), highs)
        pushed = (slopes * compliance + excess * reliefs) / (heights * compliance + reliefs * reliefs)
        weights = where(excess - weights * reliefs > 0.0, minimum(maximum(pushed, lows), highs), weights)
        beyond = maximum(excess - weights * reliefs, 0.0)
        least = start - weights * (2.0 * slopes - weights * heights) + (1 - 1e-9) * beyond * beyond / compliance
        least = where((least > _TINY) & (least < 1 / _TINY), least, _TINY)
        store(search.gains, j, minimum(load(search.gains, j), 1.0 / least))


@apart("box")
def try_additions(search: Search, node: Node, limit: float, most: int) -> tuple[int, float]:
    """Offer the base with each ranked candidate that might rank or go below `limit`, up to `most` of them.

    Returns the best of those below `limit` and its value, or else -1 and `limit`.
    """
    trial, chosen = search.trial, -1
    for tries in range(1, most + 1):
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
        elif tries & (tries - 1) == 0:  # the bounds that stopped this one are likely to stop the next
            _tighten(search, node, 0.0)
    return chosen, limit
