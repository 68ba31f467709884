"""Two rules for a node under bounds: whether its weights can add up to 1, and the relaxation within the box.

The relaxation gives the base its bounds, and lets any number of candidates have a weight between 0 and theirs. It is
solved on a few members. While those miss the goal, every improving completion holds a candidate whose slope points
into its bounds. Those become the needed points, and if there are none the node is closed.

Many small negative weights would together fit almost anything, though a completion has room for few. So where the lows
are small, the relaxation keeps the candidates at 0 or above, and takes off what the steepest few could gain below it.
"""

import numpy as np

from nearspan.jit.apart import apart
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, copy
from nearspan.jit.simd import LANES, absolute, bits, count_bits, load, splat, store, where
from nearspan.search.bounds.gradients import lift_terms
from nearspan.search.bounds.relaxation import BELOW_GOAL, CONVERGED, PAUSED, STALLED
from nearspan.search.box import solver
from nearspan.search.box.members import add, allow_zero, assign, clear, drop, list_base
from nearspan.search.box.state import SUM_ROUNDING, BoxFit
from nearspan.search.clock import record, spend
from nearspan.search.costs import pricing_work
from nearspan.search.gram.rows import gram_row
from nearspan.search.incumbents import offer
from nearspan.search.rules import BOX_SUMS, Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import add_multiple, list_largest, place_of_largest

_NEWCOMERS = 4  # for each pass over all the candidates


@apart("box")
def usable_places(search: Search, node: Node) -> int:
    """The most candidates that a completion can hold and still add up to 1, or -1 if no number will do.

    Some number of them can only if the lowest lows stay within 1, and the highest highs reach it.
    """
    problem, box = search.problem, search.box
    if not problem.affine or not search.rules & BOX_SUMS:
        return node.places
    least = most = low_mass = high_mass = 0.0
    usable, low_place, high_place = -1, 0, 0
    for count in range(-node.depth, min(node.places, node.open_count) + 1):
        if count < 0:
            low, high = box.lows[node[count + 1].point], box.highs[node[count + 1].point]
        elif count == 0:
            low = high = 0.0
        else:
            while node.open[box.by_low[low_place]] == 0:
                low_place += 1
            while node.open[box.by_high[high_place]] == 0:
                high_place += 1
            low, high = box.lows[box.by_low[low_place]], box.highs[box.by_high[high_place]]
            low_place, high_place = low_place + 1, high_place + 1
        least, most, low_mass, high_mass = least + low, most + high, low_mass + abs(low), high_mass + abs(high)
        if count >= 0 and least - 4 * SUM_ROUNDING * low_mass <= 1 <= most + 4 * SUM_ROUNDING * high_mass:
            usable = count
    if usable < min(node.places, node.open_count):
        record(search.clock, Event.BOX_SUMS_NARROWED)
    return usable


@apart("box")
def narrow_by_sum(search: Search, node: Node) -> None:
    """If the base's highs fall short of 1, every completion holds a candidate whose high is its share of the rest."""
    problem, box, rest, count = search.problem, search.box, 1 - 1e-9, 0
    if not problem.affine or not search.rules & BOX_SUMS:
        return
    for up in range(node.depth):
        high = box.highs[node[-up].point]
        rest -= high + 1e-9 * abs(high)
    share = rest / node.places
    if not share > max(box.highs[box.by_high[problem.n - 1]], 0.0):
        return
    for j in range(0, problem.width, LANES):
        count += count_bits(bits((load(node.open, j) > 0.0) & (load(box.highs, j) > share)))
    if count < node.needed_count:
        for j in range(0, problem.width, LANES):
            store(node.needed, j, where(load(box.highs, j) > share, load(node.open, j), 0.0))
        node.needed_count = count
        record(search.clock, Event.BOX_SUMS_NARROWED)


@apart("box")
def relax_in_box(search: Search, node: Node, work: float, whole: bool) -> int:
    """As `relax`, on `search.box.relaxed`. If it converges, that fit's `least` bounds the node."""
    problem, fit, end = search.problem, search.box.relaxed, search.clock.work + work
    if fit.size + node.depth > fit.room:
        clear(problem, fit)
    list_base(search, node)
    search.box.is_positive = search.box.has_small_negative and node.open_count > 3 * node.places
    assign(search, fit, search.box.listed, node.depth, node.open, True)
    for _ in range(10 * fit.room):  # rounding can make the same newcomers come and go for ever
        if solver.solve(search, fit) == solver.STALLED or (search.box.is_positive and fit.shortfall < 0):
            clear(problem, fit)
            return STALLED
        if not whole and fit.least < search.best.squared_goal:
            if search.best.top == 1:
                _offer_support(search, node, fit)
            if fit.least < search.best.squared_goal:
                return BELOW_GOAL
        _price(search, fit, search.priorities)
        if search.box.is_positive and fit.shortfall == 0:
            fit.least -= _negative_gain(search, node, fit)
        count, misses = _rank_newcomers(search, node, fit), fit.least >= search.best.squared_goal
        if count == 0:
            return CONVERGED if whole or misses else BELOW_GOAL
        if not whole and misses and count < node.needed_count:
            copy(node.needed, search.priorities, problem.width)
            node.needed_count = count
            record(search.clock, Event.BOX_NARROWED)
        if search.clock.work >= end or search.clock.stopped:
            return PAUSED
        if not _admit_newcomers(search, node, fit, min(count, _NEWCOMERS + fit.free.size // 8)):
            break
    return STALLED


@kernel
def _price(search: Search, fit: BoxFit, out: Reals) -> None:
    """Every point's slope at the fit, less its multiplier. Those of its own members are not right."""
    problem, used = search.problem, 0
    whole, lifts = lift_terms(problem, fit.points, fit.weights, fit.size)
    for j in range(0, problem.width, LANES):
        store(out, j, load(problem.correlations, j) - (whole * load(problem.lift, j) + lifts) - fit.multiplier)
    for i in range(fit.size):
        if fit.weights[i] != 0:
            add_multiple(out, out, -fit.weights[i], gram_row(problem.rows, fit.points[i]), problem.width)
            used += 1
    spend(search.clock, Activity.PRICING, pricing_work(problem.prices, used))


@kernel
def _negative_gain(search: Search, node: Node, fit: BoxFit) -> float:
    """The most that negative weights in all the node's places could gain, at the slopes in `search.priorities`."""
    gains, largest, width = search.gains, search.base_weights, search.problem.width
    for j in range(0, width, LANES):
        slopes, lows = load(search.priorities, j), load(search.box.lows, j)
        store(gains, j, where((load(node.open, j) > 0.0) & (slopes < 0.0) & (lows < 0.0), 2.0 * slopes * lows, 0.0))
    for i in range(fit.size):
        gains[fit.points[i]] *= fit.weights[i] == 0  # a member with weight has no negative slope
    list_largest(gains, width, node.places, largest)
    gain = 0.0
    for place in range(node.places):
        gain += largest[place]
    record(search.clock, Event.BOX_NEGATIVES_BOUNDED)
    return gain


@kernel
def _rank_newcomers(search: Search, node: Node, fit: BoxFit) -> int:
    """Count the candidates that would help the fit. Their slopes in `search.priorities` become positive, and others 0.

    If the members cannot add up to 1, any that brings the sum nearer helps.
    """
    problem, box, priorities, count = search.problem, search.box, search.priorities, 0
    unit = 1 / np.sqrt(problem.target_squared) if fit.shortfall != 0 else 1.0
    for j in range(0, problem.width, LANES):
        slopes = load(priorities, j) * load(node.open, j) * unit
        towards = splat(fit.shortfall) if fit.shortfall != 0 else slopes
        can_move = (towards > 0.0) & (load(box.highs, j) > 0.0)
        if not box.is_positive:
            can_move |= (towards < 0.0) & (load(box.lows, j) < 0.0)
        if fit.shortfall != 0:
            slopes = slopes * np.sign(fit.shortfall)
            steepness = where(slopes > 0.0, 1.0 + slopes, 1e-300 + 1.0 / (1.0 - slopes))
        else:
            steepness = absolute(slopes) - fit.tolerance
        store(priorities, j, where(can_move & (load(node.open, j) > 0.0) & (steepness > 0.0), steepness, 0.0))
    for i in range(fit.size):
        priorities[fit.points[i]] = 0.0
    for j in range(0, problem.width, LANES):
        count += count_bits(bits(load(priorities, j) > 0.0))
    return count


@kernel
def _admit_newcomers(search: Search, node: Node, fit: BoxFit, count: int) -> bool:
    """Once many members are idle, they make way. False if there is still no room."""
    idle = 0
    for place in range(fit.size):
        idle += _is_idle(node, fit, place)
    for place in range(fit.size - 1 if idle > 12 + fit.size // 4 or fit.size + count > fit.room else -1, -1, -1):
        if _is_idle(node, fit, place):
            drop(fit, place)
    if fit.size + count > fit.room:
        return False
    for _ in range(count):
        point = place_of_largest(search.priorities, search.problem.width)
        search.priorities[point] = 0.0
        add(search, fit, point)
        allow_zero(search, fit, fit.size - 1)
    return True


@inline
def _is_idle(node: Node, fit: BoxFit, place: int) -> bool:
    return bool(fit.weights[place] == 0 and not fit.is_free[place] and node.open[fit.points[place]] > 0)


@kernel
def _offer_support(search: Search, node: Node, fit: BoxFit) -> None:
    """The base and the candidates with weight, if they are an allowed set."""
    problem, trial, places = search.problem, search.trial, node.places
    copy(trial.points, search.box.listed, node.depth)
    trial.size = node.depth
    for i in range(fit.size):
        point = fit.points[i]
        if fit.weights[i] != 0 and node.open[point] > 0:
            for other in range(node.depth, trial.size if problem.grouped else 0):
                if problem.groups[point] == problem.groups[trial.points[other]]:
                    return
            if places == 0:
                return
            trial.points[trial.size], trial.size, places = point, trial.size + 1, places - 1
    offer(search)


@apart("box")
def heaviest_in_box(search: Search, node: Node) -> int:
    """The candidate that adds most to the relaxation's fit, or -1 if it has none."""
    problem, fit, point, most = search.problem, search.box.relaxed, -1, 0.0
    for i in range(fit.size):
        j = fit.points[i]
        share = fit.weights[i] ** 2 * (1.0 if problem.affine else problem.heights[j])
        if node.open[j] > 0 and share > most:
            point, most = j, share
    return point
