"""Growing a base by one Cholesky row, and the one place where a set is solved on the Gram matrix."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy
from nearspan.jit.simd import LANES, Lanes, bits, count_bits, load, maximum, store, where
from nearspan.search.box.completion import rank_additions, try_additions
from nearspan.search.clock import spend
from nearspan.search.costs import descent_work, gains_work
from nearspan.search.goals import JITTER, finished
from nearspan.search.gram.rows import HELD_ROWS, fetch, gram_entry, gram_row, lacks, request
from nearspan.search.incumbents import offer
from nearspan.search.refit import IDLE
from nearspan.search.rules import Activity
from nearspan.search.state import GramProblem, Node, Search
from nearspan.search.vectors import inverse_root, place_of_largest

_BEST_FIRST = 8  # candidates beyond `top`. If the goal has not passed the rest by then, their order will not help.
_LIKELY_ROWS = 8  # computing this many takes little longer than computing one


@inline
def projected(problem: GramProblem, node: Node, gram: Reals, i: int, j: int) -> Lanes:
    """Entries (i, j), (i, j + 1) and so on, with the node's base projected away. `gram` is row i."""
    entries = load(gram, j) + (load(problem.lift, j) + problem.lift[i])
    row = node.row
    for _ in range(node.depth):
        entries -= row[i] * load(row, j)
        row = at(row, -problem.width)
    return entries


@inline
def projected_entry(problem: GramProblem, node: Node, i: int, j: int) -> float:
    entry = gram_entry(problem.rows, i, j) + (problem.lift[j] + problem.lift[i])
    row = node.row
    for _ in range(node.depth):
        entry -= row[i] * row[j]
        row = at(row, -problem.width)
    return float(entry)


@kernel
def rank_by_gain(search: Search, node: Node, flags: Reals) -> None:
    """Put in `search.priorities` what each flagged candidate gains by itself, but always more than 0."""
    for j in range(0, search.problem.width, LANES):
        correlations = load(node.correlations, j)
        gains = correlations * correlations / load(node.heights, j)
        if not search.problem.signed:
            gains = where(correlations > 0.0, gains, 0.0)
        store(search.priorities, j, where(load(flags, j) > 0.0, where(gains > 1e-300, gains, 1e-300), 0.0))


@kernel
def fetch_with_likeliest(search: Search, point: int, count: int) -> None:
    """Up to `count` rows: that of `point`, and those of the highest `search.priorities`, which may be next."""
    rows = search.problem.rows
    request(rows, point, 0)
    for _ in range(4 * count):
        j = place_of_largest(search.priorities, rows.width)
        if j < 0 or rows.queue_count == count:
            break
        search.priorities[j] = 0.0
        if lacks(rows, j, 0):
            request(rows, j, 0)
    fetch(rows, 0)


@kernel
def descend(search: Search, node: Node, point: int) -> Node:
    """The child whose base has `point` too. Its candidates are the node's, less those that `point` rules out."""
    problem, child = search.problem, node[1]
    child.point, child.places = point, node.places - int(problem.is_given[point] == 0)
    if search.counts.is_on:
        copy(child.open, node.open, problem.width)
    else:
        _project_away(search, node, point)
    child.open_count, child.given_count = node.open_count, node.given_count
    close(problem, child, point)
    if problem.grouped or child.places == 0:
        narrow(problem, child, problem.groups[point] if problem.grouped else -1.0)
    return child


@inline
def _project_away(search: Search, node: Node, point: int) -> None:
    """Fill the child's Cholesky row, heights and correlations, and give it the node's candidates."""
    problem, child = search.problem, node[1]
    if not problem.rows.is_stored and lacks(problem.rows, point, 0):
        rank_by_gain(search, node, node.open)
        fetch_with_likeliest(search, point, min(max(node.places, _LIKELY_ROWS), HELD_ROWS))
    gram, scale = gram_row(problem.rows, point), inverse_root(node.heights[point])
    along = node.correlations[point] * scale
    child.inverse_pivot, child.along, child.residual_squared = scale, along, node.residual_squared - along * along
    row, heights, correlations, candidates = child.row, child.heights, child.correlations, child.open
    for j in range(0, problem.width, LANES):
        coordinates = projected(problem, node, gram, point, j) * scale
        store(row, j, coordinates)
        floor = JITTER / 2 * load(problem.heights, j)
        store(heights, j, maximum(load(node.heights, j) - coordinates * coordinates, floor))
        store(correlations, j, load(node.correlations, j) - along * coordinates)
        store(candidates, j, load(node.open, j))
    spend(search.clock, Activity.DESCENDING, descent_work(problem.prices, node.depth))


@inline
def close(problem: GramProblem, node: Node, point: int) -> None:
    if node.open[point] > 0:
        node.open[point] = 0.0
        node.open_count -= 1
        node.given_count -= int(problem.is_given[point] > 0)


@inline
def strike(problem: GramProblem, node: Node, point: int) -> None:
    """Every set that holds the base and `point` has been searched."""
    close(problem, node, point)
    node.needed_count -= int(node.needed[point] > 0)
    node.needed[point] = 0.0


@kernel
def narrow(problem: GramProblem, node: Node, group: float) -> None:
    """Close the candidates of `group`, and all that need a place if none is left. Count the rest."""
    count = 0
    for j in range(0, problem.width, LANES):
        stays = load(problem.groups, j) != group if node.places > 0 else load(problem.is_given, j) > 0.0
        candidates = load(node.open, j) * where(stays, 1.0, 0.0)  # a choice would become a slow masked store
        store(node.open, j, candidates)
        count += count_bits(bits(candidates > 0.0))
    node.open_count = count


@kernel
def rate(search: Search, node: Node, value: float, feasible: bool) -> bool:
    """Put in `search.gains` the gain of each candidate that takes the base below `value`, and say if any does.

    With `feasible`, a candidate counts only if the base's weights stay positive too, where they must.
    """
    problem, gains = search.problem, search.gains
    excess, weights, any_hit = node.residual_squared - value, search.base_weights, False
    least = 1e-300 if search.box.is_on else 0.0  # a point that gains nothing may still ease the base's bounds
    for j in range(0, problem.width, LANES):
        heights, correlations = load(node.heights, j), load(node.correlations, j)
        hits = (correlations * correlations > excess * heights) & (load(node.open, j) > 0.0)
        if not problem.signed:
            hits &= correlations > 0.0
        if not bits(hits):
            store(gains, j, 0.0 * heights)
            continue
        own = correlations / heights
        if feasible and not problem.signed:
            for up in range(node.depth):
                level = node[-up]
                weight = level.along - load(level.row, j) * own
                for later in range(up):
                    weight -= level.row[node[-later].point] * load(weights, later * LANES)
                store(weights, up * LANES, weight * level.inverse_pivot)
                hits &= weight > 0.0
        store(gains, j, where(hits, own * correlations + least, 0.0))
        any_hit |= bits(hits) != 0
    spend(search.clock, Activity.GAINS, gains_work(problem.prices))
    return any_hit


@kernel
def _offer_with(search: Search, node: Node, extra: int) -> float:
    """Offer the base with the `extra` weighted points that follow it in `search.trial`.

    Returns the squared distance, which is infinite if the base's weights are not feasible.
    """
    trial = search.trial
    trial.size = node.depth + extra
    for i in range(node.depth - 1, -1, -1):
        level = node[i + 1 - node.depth]
        weight = level.along
        for later in range(i + 1, trial.size):
            weight -= level.row[trial.points[later]] * trial.weights[later]
        if weight <= 0 and not search.problem.signed:
            return np.inf
        trial.points[i], trial.weights[i] = level.point, weight * level.inverse_pivot
    return offer(search)


@kernel
def offer_base(search: Search, node: Node) -> bool:
    """Offer the base if it would rank. Returns whether it fits exactly, so that more points would get no weight."""
    is_exact = (
        node.residual_squared < search.best.target and _offer_with(search, node, 0) <= IDLE * search.problem.scale
    )
    return is_exact and not search.box.is_on  # a buy-in gives them weight


@kernel
def complete(search: Search, node: Node) -> None:
    """Offer the base alone, and with each candidate that would make it rank."""
    if offer_base(search, node) or not rate(search, node, search.best.target, True):
        return
    gains: Reals = search.gains
    if search.box.is_on:
        rank_additions(search, node, gains)
        try_additions(search, node, 0.0, node.open_count)
        return
    for _ in range(search.best.top + _BEST_FIRST):
        j = place_of_largest(gains, search.problem.width)
        if j < 0 or node.residual_squared - gains[j] >= search.best.target:
            return
        gains[j] = 0.0
        offer_completion(search, node, 1, j, j, j)
        if finished(search):
            return
    for j in range(search.problem.n + 1):
        if gains[j] > 0 and not finished(search):
            offer_completion(search, node, 1, j, j, j)


@inline
def offer_completion(search: Search, node: Node, count: int, i: int, j: int, m: int) -> None:
    """Solve the base with the first `count` of the candidates i, j and m. Offer that if it is feasible and ranks."""
    problem, heights, correlations = search.problem, node.heights, node.correlations
    ij = im = jm = over_j = along_j = along_m = weight_m = 0.0
    over_i, along_i = 1 / heights[i], correlations[i]
    if count > 1:
        ij = projected_entry(problem, node, i, j)
        over_j, along_j = 1 / (heights[j] - ij * ij * over_i), correlations[j] - ij * over_i * along_i
    if count > 2:
        im = projected_entry(problem, node, i, m)
        jm = projected_entry(problem, node, j, m) - ij * im * over_i
        along_m = correlations[m] - im * over_i * along_i - jm * over_j * along_j
        weight_m = along_m / (heights[m] - im * im * over_i - jm * jm * over_j)
    value = node.residual_squared - along_i * along_i * over_i - along_j * along_j * over_j - along_m * weight_m
    if value >= search.best.target:
        return
    weight_j = (along_j - jm * weight_m) * over_j
    weight_i = (along_i - ij * weight_j - im * weight_m) * over_i
    points, weights = at(search.trial.points, node.depth), at(search.trial.weights, node.depth)
    for place in range(count):
        points[place], weights[place] = (i, j, m)[place], (weight_i, weight_j, weight_m)[place]
        if not (problem.signed or weights[place] > 0):
            return
    _offer_with(search, node, count)
