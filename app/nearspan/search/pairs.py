"""Filters on pairs of candidates.

Let T be what a completion must gain, and H the projected Gram matrix less c c' / T, with c the correlations. A set
gains more than T exactly when its block of H is not positive definite. With non-negative weights, the block must
also be negative on some non-negative vector. Below, pulls are c / sqrt(T), and spans the roots of H's diagonal.
"""

import numpy as np

from nearspan.search.base import complete, descend, projected, row_work, strike
from nearspan.search.clock import spend
from nearspan.search.compiler import inline, kernel
from nearspan.search.incumbents import finished
from nearspan.search.lanes import LANES, absolute, bits, count_bits, load, root, store, where
from nearspan.search.state import Node, Problem, Search
from nearspan.search.vectors import place_of_largest


@kernel
def set_spans(search: Search, node: Node, goal: float) -> int:
    """Fill `search.pulls` and `search.spans` (infinite for struck points).

    Returns how many candidates are wild: they reach the goal by themselves, signs aside. Their span is 0, and no
    filter says anything about the sets that hold them.
    """
    problem, excess = search.problem, node.rest - goal
    scale, wild = 1 / np.sqrt(excess) if excess > 0 else np.nan, 0
    for j in range(0, problem.width, LANES):
        is_open = load(node.open, j) > 0.0
        pulls = where(is_open, load(node.correlations, j) * scale, 0.0)
        squares = where(is_open, load(node.heights, j) - pulls * pulls, np.inf)
        tame = squares > 0.0
        store(search.pulls, j, where(tame, pulls, 0.0))
        store(search.spans, j, root(where(tame, squares, 0.0)))
        wild += LANES - count_bits(bits(tame))
    spend(search.clock, 10 + problem.width / LANES * 6.0)
    return wild


@inline
def _has_partner(search: Search, node: Node, i: int, reach: float, start: int) -> bool:
    """Whether a candidate j from `start` on has |H_ij| > reach * span_j (for non-negative weights, -H_ij)."""
    problem, pulls, spans = search.problem, search.pulls, search.spans
    pull, group = pulls[i], problem.groups[i]
    for j in range(start, problem.width, LANES):
        opposed = pull * load(pulls, j) - projected(problem, node, i, j)
        hits = (absolute(opposed) if problem.signed else opposed) > reach * load(spans, j)
        if bits(hits) and (not problem.grouped or bits(hits & (load(problem.groups, j) != group))):
            return True
    return False


@inline
def pair_work(problem: Problem, node: Node) -> float:
    return 50 + row_work(problem, node) * (4 + min(node.needed_count, node.open_count / 2))


@kernel
def scan_pairs(search: Search, node: Node) -> None:
    """Finish a node with two places: a pair improves only if its 2 x 2 block of H has a negative determinant."""
    problem, best = search.problem, search.best
    triangle = 2 * node.needed_count > node.open_count  # else only the needed points' rows, whole
    rows = node.open if triangle else node.needed
    goal, work = np.inf, row_work(problem, node) * (0.5 if triangle else 1.0)
    for i in range(problem.n):
        if rows[i] <= 0:
            continue
        if best.goal < goal:
            goal = _settle_wild(search, node)
        if finished(search):
            return
        reach, search.spans[i] = search.spans[i], np.inf
        if reach < np.inf and _has_partner(search, node, i, reach, i // LANES * LANES if triangle else 0):
            complete(search, descend(search, node, i))
        strike(problem, node, i)
        spend(search.clock, work)


@kernel
def _settle_wild(search: Search, node: Node) -> float:
    """Search the pairs of each candidate that has no span. Returns the goal for which the spans then hold."""
    goal, wild, point = np.inf, 0, -1
    while not finished(search):
        if search.best.goal < goal:
            goal = search.best.goal
            wild, point = set_spans(search, node, goal), -1
        if wild == 0:
            break
        wild, point = wild - 1, next_wild(search, point + 1)
        complete(search, descend(search, node, point))
        strike(search.problem, node, point)
        search.spans[point] = np.inf
    return goal


@inline
def next_wild(search: Search, start: int) -> int:
    while search.spans[start] > 0:
        start += 1
    return start


@kernel
def cover_heavy_pairs(search: Search, node: Node, goal: float) -> None:
    """Replace the needed points by a cover of the heavy pairs, if that is smaller.

    Scale H to a unit diagonal. By Gershgorin's bound, a block of r points that is not positive definite has an entry
    beyond 1 / (r - 1): a heavy pair. The most promising points are tried first, as they lie in the most such pairs.
    """
    problem, cover = search.problem, search.scores
    if node.rest <= goal:
        return
    set_spans(search, node, goal)
    for j in range(problem.width):
        cover[j] = node.correlations[j] ** 2 / node.heights[j] + 1e-300 if node.open[j] > 0 else 0.0
    count = 0
    for _ in range(node.open_count):
        i = place_of_largest(cover, problem.width)
        reach, search.spans[i] = search.spans[i] / (node.places - 1), np.inf
        heavy = reach == 0 or _has_partner(search, node, i, reach, 0)
        cover[i] = -1.0 if heavy else 0.0
        count += heavy
        spend(search.clock, 2 * row_work(problem, node))
        if count >= node.needed_count or search.clock.stopped:
            return
    for j in range(problem.width):
        node.needed[j] = -cover[j]
    node.needed_count = count
