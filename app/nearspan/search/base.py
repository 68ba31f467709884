"""Growing a base by one Cholesky row, and completing it with one more point."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at
from nearspan.jit.simd import LANES, Lanes, bits, count_bits, load, maximum, store, where
from nearspan.search.clock import spend
from nearspan.search.incumbents import finished, offer
from nearspan.search.refit import IDLE
from nearspan.search.state import GramProblem, Node, Search
from nearspan.search.vectors import place_of_largest

RIDGE = 1e-13  # on the Gram diagonal. It outweighs rounding, so no pivot needs a test.


@inline
def projected(problem: GramProblem, node: Node, i: int, j: int) -> Lanes:
    """Gram entries (i, j), (i, j + 1) and so on, with the node's base projected away."""
    entries = load(problem.gram, i * problem.width + j) + (load(problem.lift, j) + problem.lift[i])
    row = node.row
    for _ in range(node.depth):
        entries -= row[i] * load(row, j)
        row = at(row, -problem.width)
    return entries


@inline
def projected_entry(problem: GramProblem, node: Node, i: int, j: int) -> float:
    entry = problem.gram[i * problem.width + j] + (problem.lift[j] + problem.lift[i])
    row = node.row
    for _ in range(node.depth):
        entry -= row[i] * row[j]
        row = at(row, -problem.width)
    return float(entry)


@inline
def slowness(problem: GramProblem) -> float:
    """Longer rows come from slower memory."""
    return min(1.2 + problem.width / 2500, 4.0)


@inline
def row_work(problem: GramProblem, node: Node) -> float:
    """The cost of one row of `projected`."""
    return 5 + problem.width / LANES * (1.2 + 0.35 * node.depth) * slowness(problem)


@kernel
def descend(search: Search, node: Node, point: int) -> Node:
    """The child whose base has `point` too. Its candidates are the node's, less those that `point` rules out."""
    problem, child = search.problem, node[1]
    scale = 1 / np.sqrt(node.heights[point])
    along = node.correlations[point] * scale
    child.point, child.inverse_pivot, child.along, child.residual_squared = (
        point,
        scale,
        along,
        node.residual_squared - along * along,
    )
    child.places = node.places - int(problem.is_given[point] == 0)
    row, heights, correlations, candidates = child.row, child.heights, child.correlations, child.open
    for j in range(0, problem.width, LANES):
        coordinates = projected(problem, node, point, j) * scale
        store(row, j, coordinates)
        floor = RIDGE / 2 * load(problem.heights, j)
        store(heights, j, maximum(load(node.heights, j) - coordinates * coordinates, floor))
        store(correlations, j, load(node.correlations, j) - along * coordinates)
        store(candidates, j, load(node.open, j))
    child.open_count, child.given_count = node.open_count, node.given_count
    close(problem, child, point)
    if problem.grouped or child.places == 0:
        narrow(problem, child, problem.groups[point] if problem.grouped else -1.0)
    spend(search.clock, 20 + 2.5 * row_work(problem, node))
    return child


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
        candidates = where(stays, load(node.open, j), 0.0)
        store(node.open, j, candidates)
        count += count_bits(bits(candidates > 0.0))
    node.open_count = count


@kernel
def rate(search: Search, node: Node, value: float, feasible: bool) -> bool:
    """Put in `search.scores` the gain of each candidate that takes the base below `value`, and say if any does.

    With `feasible`, a candidate counts only if the base's weights stay positive too, where they must.
    """
    problem, scores = search.problem, search.scores
    excess, weights, any_hit = node.residual_squared - value, search.small, False
    for j in range(0, problem.width, LANES):
        heights, correlations = load(node.heights, j), load(node.correlations, j)
        hits = (correlations * correlations > excess * heights) & (load(node.open, j) > 0.0)
        if not problem.signed:
            hits &= correlations > 0.0
        if not bits(hits):
            store(scores, j, 0.0 * heights)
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
        store(scores, j, where(hits, own * correlations, 0.0))
        any_hit |= bits(hits) != 0
    spend(search.clock, 10 + problem.width / LANES * 2.0)
    return any_hit


@kernel
def offer_set(search: Search, node: Node, extra: int) -> float:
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
    return node.residual_squared < search.best.target and offer_set(search, node, 0) <= IDLE * search.problem.scale


@kernel
def complete(search: Search, node: Node) -> None:
    """Offer the base alone, and with each candidate that would make it rank."""
    if offer_base(search, node) or not rate(search, node, search.best.target, True):
        return
    scores: Reals = search.scores
    while True:
        j = place_of_largest(scores, search.problem.width)
        if j < 0 or node.residual_squared - scores[j] >= search.best.target:
            return
        scores[j] = 0.0
        search.trial.points[node.depth], search.trial.weights[node.depth] = j, node.correlations[j] / node.heights[j]
        offer_set(search, node, 1)
        if finished(search):
            return
