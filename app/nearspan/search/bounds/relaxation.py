"""Non-negative weights: Lawson and Hanson's NNLS over a node's base and candidates, with no limit on their number.

An iterate is the least-squares fit on its points, so its residual is orthogonal to them. A cone of points that all
have gradient <= 0 there is no nearer than the iterate. So while an iterate misses the goal, every improving
completion holds a candidate with positive gradient; if there is none, the node is closed.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import copy, fill
from nearspan.search.bounds.gradients import base_point_to_admit, price_all, price_hot, step_work
from nearspan.search.bounds.nnls import admit, remove, settle
from nearspan.search.bounds.state import MAX_ASIDE, Relaxation
from nearspan.search.clock import record
from nearspan.search.costs import pair_scan_work
from nearspan.search.goals import goal_of
from nearspan.search.incumbents import offer
from nearspan.search.rules import EAGER, Event
from nearspan.search.state import GramProblem, Node, Search

CONVERGED, BELOW_GOAL, PAUSED, STALLED = range(4)
_HOT_SHARE = 4  # the hot points show about one in this many of the positive gradients


@inline
def _in_base(node: Node, point: int) -> bool:
    found = False
    for up in range(node.depth):
        found |= node[-up].point == point
    return found


@kernel
def drop_struck(search: Search, node: Node, fit: Relaxation) -> None:
    size = fit.size
    for i in range(size - 1, -1, -1):
        if node.open[fit.points[i]] == 0 and not _in_base(node, fit.points[i]):
            remove(fit, i)
    if fit.size < size:
        settle(fit, search.problem.target_squared)


@kernel
def relax(search: Search, node: Node, fit: Relaxation, work: float, whole: bool) -> int:
    """Iterate for about `work`, keeping the fewest needed points that any iterate shows.

    It ends once an iterate is below the goal, unless `whole` asks for the relaxation's own optimum.
    """
    problem, steps, end = search.problem, 0, node.spent + work
    while True:
        if not whole and fit.value < goal_of(search, node):
            if search.best.top == 1:
                offer_iterate(search, fit)
            if fit.value < goal_of(search, node):
                return BELOW_GOAL
        if node.spent >= end or search.clock.stopped:
            return PAUSED
        point = base_point_to_admit(problem, node, fit)
        if point < 0:
            count, point = price_hot(search, node, fit)
            saving = _scan_work(problem, node, node.needed_count - search.pricing.aside_count - _HOT_SHARE * count)
            due = min(node.spent - node.priced_at, saving) > 2 * step_work(problem, fit.size)
            if point < 0 or (not whole and (due or fit.size == fit.room)):
                count, point = price_all(search, node, fit)
                node.priced_at = node.spent
                if count == 0:
                    return CONVERGED
                if not whole and search.pricing.aside_count + count < node.needed_count:
                    node.needed, search.pricing.gradients = search.pricing.gradients, node.needed
                    record(search.clock, Event.RELAXATION_NARROWED)
                    _need_aside(search, node, count)
        steps += 1
        if steps > 10 * fit.room or not admit(problem, fit, point):
            return STALLED


@inline
def _need_aside(search: Search, node: Node, others: int) -> None:
    for place in range(search.pricing.aside_count):
        node.needed[search.pricing.aside[place]] = 1.0
    node.needed_count = search.pricing.aside_count + others


@kernel
def set_aside(search: Search, node: Node, share: float) -> None:
    """Find few needed points, by setting aside the heaviest until the relaxation on the rest misses the goal.

    It goes on while it has cost less than `share` of the pair scan that it may save.
    """
    problem, fit, pricing = search.problem, node.relaxation, search.pricing
    while True:
        saving = _scan_work(problem, node, node.needed_count) - _scan_work(problem, node, pricing.aside_count)
        work = np.inf if search.rules & EAGER else share * saving - node.spent
        outcome = relax(search, node, fit, min(work, 2 * step_work(problem, fit.size)), False)
        if outcome == CONVERGED and pricing.aside_count < node.needed_count:
            fill(node.needed, 0.0, problem.width)
            _need_aside(search, node, 0)
            record(search.clock, Event.POINTS_SET_ASIDE)
        if outcome == BELOW_GOAL:
            point = heaviest(problem, node)
            if point < 0 or work <= 0 or pricing.aside_count == MAX_ASIDE:
                break
            pricing.aside[pricing.aside_count], pricing.aside_open[pricing.aside_count] = point, node.open[point]
            pricing.aside_count, node.open[point] = pricing.aside_count + 1, 0.0
            drop_struck(search, node, fit)
        elif outcome != PAUSED or work <= 0 or search.clock.stopped:
            break
    for place in range(pricing.aside_count):
        node.open[pricing.aside[place]] = pricing.aside_open[place]
    pricing.aside_count = 0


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
def heaviest(problem: GramProblem, node: Node) -> int:
    """Of the candidates that need a place, the one that adds most to the node's iterate. -1 if it has none."""
    fit, point, most = node.relaxation, -1, 0.0
    for i in range(fit.size):
        j = fit.points[i]
        if node.open[j] > 0 and problem.is_given[j] == 0:
            share = fit.weights[i] ** 2 * (1.0 if problem.affine else problem.heights[j])
            if share > most:
                point, most = j, share
    return point
