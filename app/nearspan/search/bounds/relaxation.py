"""Non-negative weights: Lawson and Hanson's NNLS over a node's base and candidates, with no limit on their number.

An iterate is the least-squares fit on its points, so its residual is orthogonal to them. A cone of points that all
have gradient <= 0 there is no nearer than the iterate. So while an iterate misses the goal, every improving
completion holds a candidate with positive gradient; if there is none, the node is closed.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import copy, fill
from nearspan.search.bounds.gradients import base_point_to_admit, price_all, price_hot, step_work
from nearspan.search.bounds.nnls import enter, inverse_diagonal, remove, settle
from nearspan.search.bounds.state import MAX_ASIDE, UNPRICED, Relaxation
from nearspan.search.clock import record, spend
from nearspan.search.costs import MANY_POINTS, inverse_diagonal_work, pair_scan_work
from nearspan.search.goals import goal_of
from nearspan.search.incumbents import offer
from nearspan.search.rules import EAGER, Activity, Event
from nearspan.search.state import GramProblem, Node, Search

CONVERGED, BELOW_GOAL, PAUSED, STALLED = range(4)
# What `relax` aims for: an iterate below the goal, the best such to branch from, or the optimum whatever the goal.
GOAL, BRANCH, OPTIMUM = range(3)
# An iterate is good enough to branch from once a step gains this share of its surplus, or once it is so dense.
_SETTLED, _DENSE = 0.002, 26
_HOT_SHARE = 4  # the hot points show about one in this many of the positive gradients


@inline
def in_base(node: Node, point: int) -> bool:
    found = False
    for up in range(node.depth):
        found |= node[-up].point == point
    return found


@kernel
def drop_struck(search: Search, node: Node, fit: Relaxation) -> None:
    size = fit.size
    for i in range(size - 1, -1, -1):
        if node.open[fit.points[i]] == 0 and not in_base(node, fit.points[i]):
            remove(fit, i)
    if fit.size < size:
        settle(fit, search.problem.target_squared)
        search.pricing.count = UNPRICED


@kernel
def relax(search: Search, node: Node, fit: Relaxation, work: float, aim: int) -> int:
    """Iterate for about `work`, keeping the fewest needed points that any iterate shows."""
    problem, pricing, end, gain = search.problem, search.pricing, node.spent + work, np.inf
    dense = min(_DENSE, problem.width // 8) + 2 * problem.k
    for _ in range(10 * fit.room):
        if aim != OPTIMUM and search.best.top == 1 and fit.value < goal_of(search, node):
            offer_iterate(search, fit)
        surplus = goal_of(search, node) - fit.value if aim != OPTIMUM else 0.0
        is_late, is_below = node.spent >= end, surplus > 0
        if is_below and (aim == GOAL or pricing.count != UNPRICED):
            return BELOW_GOAL
        if pricing.count == 0:
            return CONVERGED
        if search.clock.stopped or (is_late and not is_below):
            return PAUSED
        pricing.count, pricing.steepest_count = UNPRICED, 1
        pricing.steepest[0] = base_point_to_admit(problem, node, fit)
        if pricing.steepest[0] < 0:
            is_last = is_below and (is_late or gain < _SETTLED * surplus or fit.size >= dense)
            narrows, count = aim != OPTIMUM and not is_below, 0 if is_last else price_hot(search, node, fit)
            if count == 0 or (narrows and _full_pricing_is_due(search, node, fit, count)):
                count, node.priced_at = price_all(search, node, fit), node.spent
                if count == 0 or is_last or (gain < surplus and problem.width > MANY_POINTS):
                    pricing.count = count
                    continue
                if narrows and pricing.aside_count + count < node.needed_count:
                    node.needed, pricing.gradients = pricing.gradients, node.needed
                    record(search.clock, Event.RELAXATION_NARROWED)
                    _need_aside(search, node, count)
        before = fit.value
        if not _step(search, fit) or fit.value > before:
            return BELOW_GOAL if is_below else STALLED
        gain = before - fit.value
    pricing.count = UNPRICED  # a child of a stalled node starts from no iterate
    return STALLED


@inline
def _full_pricing_is_due(search: Search, node: Node, fit: Relaxation, hot_count: int) -> bool:
    """Whether it is cheap beside both the hot steps since the last one, and the scan that it may save."""
    saving = _scan_work(search.problem, node, node.needed_count - search.pricing.aside_count - _HOT_SHARE * hot_count)
    return min(node.spent - node.priced_at, saving) > 2 * step_work(search.problem, fit.size) or fit.size == fit.room


@inline
def _step(search: Search, fit: Relaxation) -> bool:
    """Bring in the steepest points, and let go of those whose weights reach 0. False if none could enter."""
    size = fit.size
    for place in range(search.pricing.steepest_count):
        point, is_new = search.pricing.steepest[place], True
        for i in range(size, fit.size):  # the hot points may repeat
            is_new &= fit.points[i] != point
        if is_new:
            enter(search.problem, fit, point)
    if fit.size == size:
        return False
    settle(fit, search.problem.target_squared)
    return True


@inline
def _need_aside(search: Search, node: Node, others: int) -> None:
    for place in range(search.pricing.aside_count):
        node.needed[search.pricing.aside[place]] = 1.0
    node.needed_count = search.pricing.aside_count + others


@kernel
def set_aside(search: Search, node: Node, share: float) -> None:
    """Find few needed points, by setting aside the dearest until the relaxation on the rest misses the goal.

    It goes on while it has cost less than `share` of the pair scan that it may save.
    """
    problem, fit, pricing = search.problem, node.relaxation, search.pricing
    while True:
        saving = _scan_work(problem, node, node.needed_count) - _scan_work(problem, node, pricing.aside_count)
        work = np.inf if search.rules & EAGER else share * saving - node.spent
        outcome = relax(search, node, fit, min(work, 2 * step_work(problem, fit.size)), GOAL)
        if outcome == CONVERGED and pricing.aside_count < node.needed_count:
            fill(node.needed, 0.0, problem.width)
            _need_aside(search, node, 0)
            record(search.clock, Event.POINTS_SET_ASIDE)
        if outcome == BELOW_GOAL:
            point = dearest(search, node)[0]
            if point < 0 or work <= 0 or pricing.aside_count == MAX_ASIDE:
                break
            pricing.aside[pricing.aside_count], pricing.aside_open[pricing.aside_count] = point, node.open[point]
            pricing.aside_count, node.open[point] = pricing.aside_count + 1, 0.0
            drop_struck(search, node, fit)
        elif outcome != PAUSED or work <= 0 or search.clock.stopped:
            break
    for place in range(pricing.aside_count):
        node.open[pricing.aside[place]] = pricing.aside_open[place]
    pricing.aside_count, pricing.count = 0, UNPRICED


@inline
def _scan_work(problem: GramProblem, node: Node, needed: int) -> float:
    return pair_scan_work(problem.prices, node.depth, node.open_count, needed)


@kernel
def offer_iterate(search: Search, fit: Relaxation) -> None:
    """An iterate on few enough points is a fit in its own right."""
    problem, trial, places = search.problem, search.trial, search.root.places
    for i in range(fit.size):
        places -= int(problem.is_given[fit.points[i]] == 0)
        for other in range(i if problem.grouped else 0):
            if problem.groups[fit.points[i]] == problem.groups[fit.points[other]]:
                return
    if places >= 0 and fit.value < search.best.target:
        trial.size = fit.size
        copy(trial.points, fit.points, fit.size)
        copy(trial.weights, fit.weights, fit.size)
        offer(search)


@kernel
def dearest(search: Search, node: Node) -> tuple[int, float]:
    """Of the candidates that need a place, the one that the node's iterate would miss most, or -1. And its cost.

    Dropping point i costs w_i² over its entry on the inverse's diagonal. Other points would make up part of that,
    and a lower power of the entry predicts the rest better. With three places or fewer the point's weight counts for
    more still, which makes the scans that follow shorter.
    """
    fit, diagonal, point, most, cost = node.relaxation, search.pricing.inverse_diagonal, -1, 0.0, 0.0
    inverse_diagonal(fit, diagonal, search.pricing.inverse_rows)
    spend(search.clock, Activity.PRICING, inverse_diagonal_work(fit.size))
    for i in range(fit.size):
        j = fit.points[i]
        if node.open[j] > 0 and search.problem.is_given[j] == 0:
            squared = fit.weights[i] ** 2
            share = squared * (1.0 if search.problem.affine else search.problem.heights[j])
            loss = squared / diagonal[i]
            loss *= share * loss * loss if node.places > 3 else share
            if loss > most or point < 0:
                point, most, cost = j, loss, squared / diagonal[i]
    return point, cost
