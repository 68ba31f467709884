"""The separable bound: the dual of the perspective relaxation. It is sound for any weights, wherever there is a D.

Split a node's Gram matrix into Q + D, with Q positive semidefinite and D diagonal (`diagonal.py`). As
w'Qw >= 2 u'Qw - u'Qu for any u, each point then gains apart from the others, and no completion goes below

    residual² - u'Qu - the sum of the `places` largest (c - Qu)_j² / D_j

With non-negative weights, only positive c - Qu count. Coordinate descent on a working set finds a good u, but only
`_bound` proves anything: it is right for any u whatever, over all the candidates, with its own rounding taken off.

The rule only ever closes a node. So at a node that threads share, each may try it when it likes and with its own goal.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, fill
from nearspan.jit.simd import LANES, absolute, bits, count_bits, first_bit, gather, load, store, where
from nearspan.search.bounds.diagonal import has_diagonal
from nearspan.search.bounds.elimination import ROUNDING
from nearspan.search.bounds.gradients import lift_terms
from nearspan.search.bounds.leaps import is_near
from nearspan.search.bounds.state import NO_DIAGONAL, UNKNOWN, UNTRIED, Separable
from nearspan.search.clock import record, spend
from nearspan.search.costs import block_work, rows_work
from nearspan.search.gram.rows import HELD_ROWS, fetch_listed, gram_row, lacks
from nearspan.search.layout import round_up
from nearspan.search.rules import EAGER, SEPARABLE, Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import add_multiple, list_largest

_ROUNDS, _PASSES = 12, 40  # of pricing all the candidates, and over the working set between two of those
_NEAR_ENOUGH = 2e-3  # of the relaxation's value, for an unfinished search's bound
_HIGH_STAKE = 32.0  # in tries
_FEW_STRIKES = 2.0  # where leaps and bounds needs no more, it closes a node for less
_REPAID = 3.0  # likewise
_PROOF_FOR_EACH_LOSS = 24.0  # tries that fail may take one part of the work in this many


@kernel
def forget(search: Search) -> None:
    """Nothing that was derived from the last problem holds for the next."""
    separable, search.inverse.of_root = search.separable, UNTRIED
    separable.source = UNKNOWN if separable.room and search.rules & SEPARABLE else NO_DIAGONAL
    separable.count, separable.balance = 0, 0.0
    separable.usual_work = 4 * rows_work(search.problem.prices, 32) + 8 * block_work(32, 16)


@inline
def _applies(search: Search, node: Node) -> bool:
    """A given point needs no place, and the origin has no ridge."""
    return node.given_count == 0 and node.places > 1 and has_diagonal(search, node)


@inline
def _is_in_credit(search: Search) -> bool:
    return search.separable.balance > -search.clock.work / _PROOF_FOR_EACH_LOSS


@inline
def closes(search: Search, node: Node, budget: float) -> bool:
    """Try the bound while it pays its way, and wherever much is at stake: a scan's `budget`, or else the next child."""
    usual, stake = search.separable.usual_work, budget if budget < np.inf else node.child_work
    if search.separable.source == NO_DIAGONAL:
        return False
    is_worth = stake > _HIGH_STAKE * usual or (_is_in_credit(search) and budget > usual / 4)
    if is_worth and is_near(search, node, search.best.goal, _FEW_STRIKES):
        is_worth = stake > 8 * _HIGH_STAKE * usual
    return (is_worth or search.rules & EAGER != 0) and _applies(search, node) and _try(search, node, stake)


@inline
def beats_scan(search: Search, node: Node, budget: float) -> bool:
    """Whether to search one child and try the bound again, before a scan that would take far longer."""
    is_worth = search.separable.usual_work * (4.0 if _is_in_credit(search) else _HIGH_STAKE) < budget < np.inf
    return is_worth and not node.shared and node.needed_count > 8 and _applies(search, node)


@kernel
def _try(search: Search, node: Node, stake: float) -> bool:
    """What a closed node would have cost is never seen, so it is taken to repay a few tries."""
    separable, before, goal, usual = search.separable, search.clock.work, search.best.goal, search.separable.usual_work
    work = np.inf if search.rules & EAGER else max(4 * stake, 8 * usual)
    is_closed = _maximise(search, node, goal, work, False) >= goal
    spent = search.clock.work - before
    node.spent += 0.0 if node.shared else spent
    separable.usual_work += (spent - usual) / 8
    if is_closed:
        separable.balance += _REPAID * spent
        record(search.clock, Event.SEPARABLE_CLOSED)
    elif stake <= _HIGH_STAKE * usual:
        separable.balance -= spent
    return is_closed


@kernel
def node_bound(search: Search, node: Node) -> float:
    """A value that none of the node's sets goes below."""
    return _maximise(search, node, search.best.goal, np.inf, True) if _applies(search, node) else 0.0


@kernel
def _maximise(search: Search, node: Node, goal: float, work: float, whole: bool) -> float:
    """The best bound found in about `work`. Unless `whole`, it gives up once the relaxation beats the goal."""
    separable, best, end, relaxed = search.separable, 0.0, search.clock.work + work, np.inf
    for _ in range(_ROUNDS):
        _keep_weighted(separable, node)
        bound = _bound(search, node)
        if not abs(bound) < np.inf:
            separable.count = 0
            break
        best = max(best, bound)
        if best >= min(goal, relaxed * (1 - _NEAR_ENOUGH) if whole else goal) or search.clock.work > end:
            break
        _recruit(search, node)
        for _ in range(_PASSES):
            _descend(search, node)
            relaxed, dual = _values(search, node)
            gap = _NEAR_ENOUGH / 2 * relaxed if whole else (relaxed - goal) / 2
            if not relaxed - dual > gap or gap < 0 or search.clock.work > end or search.clock.stopped:
                break
        if (relaxed < goal and not whole) or search.clock.stopped:
            break
    return best


@inline
def _keep_weighted(separable: Separable, node: Node) -> None:
    count = 0
    for i in range(separable.count):
        if separable.weights[i] != 0 and node.open[separable.points[i]] > 0:
            separable.points[count], separable.weights[count] = separable.points[i], separable.weights[i]
            count += 1
    separable.count = count


@kernel
def _fill_gradients(search: Search, node: Node) -> None:
    """c - Qu, with the node's base projected away."""
    problem, separable, width = search.problem, search.separable, search.problem.width
    gradients, points, weights = separable.gradients, separable.points, separable.weights
    whole, lifts = lift_terms(problem, points, weights, separable.count)
    for j in range(0, width, LANES):
        store(gradients, j, load(node.correlations, j) - (whole * load(problem.lift, j) + lifts))
    for i in range(separable.count):
        if i % HELD_ROWS == 0:
            fetch_listed(problem.rows, at(points, i), min(HELD_ROWS, separable.count - i), 0)
        point, gram = points[i], gram_row(problem.rows, points[i])
        add_multiple(gradients, gradients, -weights[i], gram, width)
        unstored = problem.heights[point] - (gram[point] + 2 * problem.lift[point])  # the jitter and any ridge
        gradients[point] -= weights[i] * (unstored - separable.diagonal[point])
    for up in range(node.depth):
        row, along = node[-up].row, 0.0
        for i in range(separable.count):
            along += weights[i] * row[points[i]]
        add_multiple(gradients, gradients, along, row, width)
    spend(search.clock, Activity.SWEEPS, rows_work(problem.prices, 2 * (separable.count + node.depth) + 8))


@kernel
def _bound(search: Search, node: Node) -> float:
    """The bound at the iterate. Leaves each candidate's strength, and the largest of those in `largest`."""
    problem, separable = search.problem, search.separable
    _fill_gradients(search, node)
    value, extent = node.residual_squared, np.sqrt(problem.target_squared)
    for i in range(separable.count):
        point = separable.points[i]
        value -= separable.weights[i] * (node.correlations[point] - separable.gradients[point])
        extent += abs(separable.weights[i]) * separable.magnitudes[point]
    # The terms of a gradient add up to a few times `extent` times its point's magnitude.
    doubt = 16 * (separable.count + node.depth + 8) * ROUNDING * extent
    for j in range(0, problem.width, LANES):
        gradients = absolute(load(separable.gradients, j)) if problem.signed else load(separable.gradients, j)
        strengths = (gradients + doubt * load(separable.magnitudes, j)) * load(separable.inverse_roots, j)
        strengths = where(strengths < 0.0, 0.0, where(strengths < np.inf, strengths, np.inf))
        store(separable.strengths, j, where(load(node.open, j) > 0.0, strengths, 0.0))
    list_largest(separable.strengths, problem.width, node.places + 1, separable.largest)
    gain = 0.0
    for place in range(node.places):
        gain += separable.largest[place] ** 2
    return float(value - gain * (1 + 1e-12) - 2 * doubt * extent)


@kernel
def _recruit(search: Search, node: Node) -> None:
    """Add the highest strengths to the working set, at weight 0, and set it up for descent."""
    separable, width, count, strengths = (
        search.separable,
        search.problem.width,
        search.separable.count,
        search.separable.strengths,
    )
    edge = separable.largest[node.places]  # at the best u, this is the threshold
    is_warm = count > node.places and separable.threshold > 0
    separable.threshold = min(max(separable.threshold, 0.3 * edge), edge) if is_warm else edge
    for i in range(count):
        strengths[separable.points[i]] = 0.0
    wanted, least, above = min(node.places + 16 + count, separable.room - count), 0.6 * separable.threshold, 0
    for j in range(0, width, LANES):
        above += count_bits(bits(load(strengths, j) > least))
    if above > wanted:
        least = list_largest(strengths, width, wanted + 1, separable.largest)
    for j in range(0, width, LANES):
        found = bits(load(strengths, j) > least)
        while found:
            separable.points[count], separable.weights[count] = j + first_bit(found), 0.0
            count, found = count + 1, found & (found - 1)
    separable.count = count
    fill(at(separable.points, count), 0, round_up(count, LANES) - count)
    fill(at(separable.slopes, count), 0.0, round_up(count, LANES) - count)
    for i in range(count):
        point = separable.points[i]
        separable.slopes[i] = separable.gradients[point] - separable.diagonal[point] * separable.weights[i]
        separable.roots[i], separable.is_filled[i] = 1 / separable.inverse_roots[point], 0
    for j in range(0, round_up(count, LANES), LANES):
        for up in range(node.depth):
            store(separable.base, up * separable.room + j, gather(node[-up].row, at(separable.points, j)))
    spend(search.clock, Activity.SWEEPS, rows_work(search.problem.prices, 0) + block_work(count, 8 * node.depth))


@kernel
def _fill_row(search: Search, node: Node, i: int) -> None:
    problem, separable = search.problem, search.separable
    point, row = separable.points[i], at(separable.block, i * separable.room)
    if not problem.rows.is_stored and lacks(problem.rows, point, 0):
        fetch_listed(problem.rows, at(separable.points, i), min(HELD_ROWS, separable.count - i), 0)
    gram = gram_row(problem.rows, point)
    for j in range(0, separable.count, LANES):
        others, base = at(separable.points, j), separable.base
        entries = gather(gram, others) + (gather(problem.lift, others) + problem.lift[point])
        for _ in range(node.depth):
            entries -= base[i] * load(base, j)
            base = at(base, separable.room)
        store(row, j, entries)
    row[i], separable.is_filled[i] = node.heights[point], 1
    spend(search.clock, Activity.SWEEPS, separable.count * (problem.prices.slowness + 0.06 * node.depth))


@kernel
def _descend(search: Search, node: Node) -> None:
    """One pass of coordinate descent, and a Newton step on the threshold t toward filling just the node's places.

    A point with x = sqrt(D) |u| fills min(x / t, 1) of a place. It pays 2 t x below t, and x² + t² above.
    """
    separable, moved, filled, response = search.separable, 0, 0.0, 1e-9
    threshold, weights, slopes = separable.threshold, separable.weights, separable.slopes
    for i in range(separable.count):
        height, root = node.heights[separable.points[i]], separable.roots[i]
        gradient, curvature = slopes[i] + height * weights[i], max(height - root * root, 1e-3 * height)
        strength = abs(gradient) if search.problem.signed else gradient
        size = max(min((strength - threshold * root) / curvature, strength / height), 0.0)
        weight = size if gradient > 0 else -size
        if weight != weights[i]:
            if not separable.is_filled[i]:
                _fill_row(search, node, i)
            add_multiple(slopes, slopes, weights[i] - weight, at(separable.block, i * separable.room), separable.count)
            weights[i], moved = weight, moved + 1
        if size > 0:
            share = size * root / threshold
            filled += min(share, 1.0)
            response += share + root * root / curvature if share < 1 else 0.0
    separable.threshold *= 1 + min(max(0.7 * (filled - node.places) / response, -0.25), 0.25)
    spend(search.clock, Activity.SWEEPS, block_work(separable.count, moved))


@kernel
def _values(search: Search, node: Node) -> tuple[float, float]:
    """The relaxation's value at the iterate, which no bound exceeds, and the bound if the working set were all."""
    separable, count, places = search.separable, search.separable.count, node.places
    weights, roots, strengths, curved, linear = separable.weights, separable.roots, separable.strengths, 0.0, 0.0
    fill(at(strengths, count), 0.0, round_up(count, LANES) - count)
    for i in range(count):
        correlation, gradient = node.correlations[separable.points[i]], separable.slopes[i] + roots[i] ** 2 * weights[i]
        curved, linear = curved + weights[i] * (correlation - gradient), linear + weights[i] * correlation
        strengths[i] = (abs(gradient) if search.problem.signed else gradient) / roots[i]
    dual = node.residual_squared - curved
    list_largest(strengths, round_up(count, LANES), places, separable.largest)
    for place in range(places):
        dual -= separable.largest[place] ** 2
    # The least Σ x² / z over shares z of at most 1 that add up to the places: the largest x get a whole place each.
    level, whole, squares = np.inf, -1, 0.0
    while True:
        before, whole, squares, others = whole, 0, 0.0, 0.0
        for i in range(count):
            size = abs(weights[i]) * roots[i]
            whole, squares = whole + (size > level), squares + (size * size if size > level else 0.0)
            others += 0.0 if size > level else size
        level = others / max(places - whole, 1)
        if whole <= before or whole >= places or others == 0:
            return node.residual_squared - 2 * linear + curved + squares + others * level, dual
