"""The candidates' gradients at an iterate of the relaxation.

Among many points, a few hundred hot ones supply nearly every step. The rest are priced only when no hot point helps,
or when the relaxation is about to prove something: a proof always rests on all of them.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Reals, at, fill
from nearspan.jit.simd import (
    LANES,
    Lanes,
    bits,
    count_bits,
    first_bit,
    gather,
    lane_numbers,
    largest,
    load,
    maximum,
    splat,
    store,
    where,
)
from nearspan.search.bounds.state import MAX_HOT, MAX_STEEPEST, Hot, Relaxation
from nearspan.search.clock import record, spend
from nearspan.search.costs import MANY_POINTS, hot_pricing_work, pricing_work
from nearspan.search.gram.rows import HELD_ROWS, fetch_listed, gram_entry, gram_row, lacks
from nearspan.search.rules import EAGER, Activity, Event
from nearspan.search.state import GramProblem, Node, Search

_STREAMS = 8  # rows in one pass, since memory serves a few long streams faster than many. It divides HELD_ROWS.


@inline
def step_work(problem: GramProblem, size: int) -> float:
    """Of a step that prices all the candidates, and fetches the rows that are new to the iterate."""
    return pricing_work(problem.prices, size) + problem.prices.lone_fetch


@inline
def _tolerance(problem: GramProblem) -> float:
    """For a point of unit length. All the gradients below this could together gain less than the slack."""
    return float(1e-14 * np.sqrt(problem.target_squared) / (problem.k + 1))


@inline
def lift_terms(problem: GramProblem, points: Integers, weights: Reals, count: int) -> tuple[float, float]:
    """The sum of some points' weights, and of their weighted lifts."""
    whole = lifts = 0.0
    for i in range(count):
        whole += weights[i]
        lifts += weights[i] * problem.lift[points[i]]
    return whole, lifts


@kernel
def base_point_to_admit(problem: GramProblem, node: Node, fit: Relaxation) -> int:
    """A point of the base with positive gradient, or else -1."""
    for up in range(node.depth):
        point, used = node[-up].point, False
        for i in range(fit.size):
            used |= fit.points[i] == point
        if not used:
            whole, lifts = lift_terms(problem, fit.points, fit.weights, fit.size)
            gradient = problem.correlations[point] - (whole * problem.lift[point] + lifts)
            for i in range(fit.size):
                gradient -= fit.weights[i] * gram_entry(problem.rows, fit.points[i], point)
            if gradient > _tolerance(problem) * np.sqrt(problem.heights[point]):
                return point
    return -1


@inline
def _hide_own_points(search: Search, node: Node, fit: Relaxation) -> None:
    """The jitter alone would make their gradients positive."""
    for i in range(fit.size):
        search.pricing.own_open[i], node.open[fit.points[i]] = node.open[fit.points[i]], 0.0


@inline
def _show_own_points(search: Search, node: Node, fit: Relaxation) -> None:
    for i in range(fit.size):
        node.open[fit.points[i]] = search.pricing.own_open[i]


@inline
def _list_steepest(search: Search, fit: Relaxation, gradients: Reals, tops: Lanes) -> None:
    """`tops` holds each lane's largest gradient. The larger the iterate, the more points are worth bringing in."""
    pricing, count = search.pricing, 0
    while count < min(1 + fit.size // 4, MAX_STEEPEST):
        top = largest(tops)
        if not top > 0:
            break
        place = first_bit(bits(tops == top))
        tops = where(tops == top, 0.0, tops)
        while gradients[place] != top:
            place += LANES
        pricing.steepest[count], count = place, count + 1
    pricing.steepest_count = count


@kernel
def price_all(search: Search, node: Node, fit: Relaxation) -> int:
    """How many candidates have positive gradient. Fills `search.pricing.gradients`, and lists the steepest."""
    problem, gradients, rows, weights = search.problem, search.pricing.gradients, search.pricing.rows, fit.weights
    (whole, lifts), tolerance = lift_terms(problem, fit.points, weights, fit.size), _tolerance(problem)
    tops, count = splat(0.0), 0
    _hide_own_points(search, node, fit)
    for first in range(0, max(fit.size, 1), _STREAMS):
        last = min(first + _STREAMS, fit.size)
        if first % HELD_ROWS == 0:
            fetch_listed(problem.rows, at(fit.points, first), min(HELD_ROWS, fit.size - first), 0)
        for i in range(first, last):
            rows[i] = gram_row(problem.rows, fit.points[i])
        for j in range(0, problem.width, LANES):
            if first == 0:
                sums = load(problem.correlations, j) - (whole * load(problem.lift, j) + lifts)
            else:
                sums = load(gradients, j)
            for i in range(first, last):
                sums -= weights[i] * load(rows[i], j)
            if last == fit.size:
                sums = sums * load(node.open, j) - tolerance
                tops, count = maximum(sums, tops), count + count_bits(bits(sums > 0.0))
            store(gradients, j, sums)
    _show_own_points(search, node, fit)
    _list_steepest(search, fit, gradients, tops)
    node.spent += step_work(problem, fit.size)
    spend(search.clock, Activity.PRICING, pricing_work(problem.prices, fit.size))
    if count and (problem.width > MANY_POINTS or (search.rules & EAGER and problem.n % 2)):
        half = problem.width // (2 * LANES) * LANES
        _heat(search, node, 0, half)
        _heat(search, node, half, problem.width)
    return count


@kernel
def price_hot(search: Search, node: Node, fit: Relaxation) -> int:
    """How many hot candidates have positive gradient. Lists the steepest of them."""
    problem, hot, count, tolerance = search.problem, search.hot, 0, _tolerance(search.problem)
    if hot.count == 0 or node.shared:  # each thread has hot points of its own
        return 0
    if hot.row_count + fit.size > hot.row_room:
        _forget_rows(hot)
    for i in range(fit.size):
        hot.in_use[i] = _hot_row(problem, hot, fit.points[i])
    _hide_own_points(search, node, fit)
    tops = splat(0.0)
    for j in range(0, hot.count, LANES):
        gradients = load(hot.correlations, j)
        for i in range(fit.size):
            gradients -= fit.weights[i] * load(hot.rows, hot.in_use[i] + j)
        gradients = gradients * gather(node.open, at(hot.points, j)) - tolerance
        store(hot.gradients, j, gradients)
        tops, count = maximum(gradients, tops), count + count_bits(bits(gradients > 0.0))
    _show_own_points(search, node, fit)
    _list_steepest(search, fit, hot.gradients, tops)
    work = hot_pricing_work(fit.size, hot.count)
    node.spent += work
    spend(search.clock, Activity.HOT_PRICING, work)
    record(search.clock, Event.HOT_STEP)
    for place in range(search.pricing.steepest_count):
        search.pricing.steepest[place] = hot.points[search.pricing.steepest[place]]
    return count


@inline
def _hot_row(problem: GramProblem, hot: Hot, point: int) -> int:
    """Where `hot.rows` has a point's Gram entries with the hot points."""
    if hot.row_of[point] < 0:
        hot.row_of[point], hot.owners[hot.row_count], hot.lengths[hot.row_count] = hot.row_count, point, 0
        hot.row_count += 1
    number, rows = hot.row_of[point], problem.rows
    row, start = at(hot.rows, number * MAX_HOT), hot.lengths[number]
    if start < hot.count and (rows.is_stored or not lacks(rows, point, 0)):
        gram = gram_row(rows, point)
        for j in range(start, hot.count, LANES):
            others = at(hot.points, j)
            store(row, j, gather(gram, others) + (gather(problem.lift, others) + problem.lift[point]))
    else:  # far cheaper than computing the whole row
        for j in range(start, hot.count):
            row[j] = gram_entry(rows, point, hot.points[j]) + (problem.lift[hot.points[j]] + problem.lift[point])
    hot.lengths[number] = hot.count
    return int(number * MAX_HOT)


@kernel
def _forget_rows(hot: Hot) -> None:
    for number in range(hot.row_count):
        hot.row_of[hot.owners[number]] = -1
    hot.row_count = 0


@kernel
def _heat(search: Search, node: Node, start: int, stop: int) -> None:
    """In each lane, the steepest candidate that is not yet hot becomes so. A full set starts afresh."""
    problem, hot = search.problem, search.hot
    if hot.count in (0, MAX_HOT):
        fill(hot.holds, 0.0, problem.width)
        fill(hot.row_of, -1, problem.width)
        hot.count = hot.row_count = 0
    steepest, places = splat(-np.inf), splat(0.0)
    for j in range(start, stop, LANES):
        gradients = load(search.pricing.gradients, j)
        better = (gradients > steepest) & (load(node.open, j) > load(hot.holds, j))
        steepest, places = where(better, gradients, steepest), where(better, lane_numbers(np.float64) + j, places)
    store(hot.newcomers, 0, places)
    for lane in range(LANES):
        point = int(hot.newcomers[lane])
        hot.points[hot.count], hot.correlations[hot.count] = point, problem.correlations[point]
        hot.holds[point], hot.count = np.inf, hot.count + 1
