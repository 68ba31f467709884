"""Furnival and Wilson's leaps and bounds. It is sound for any weights, and used for signed ones on independent points.

No completion beats least squares on all the candidates. Striking one out raises that residual by its squared weight
over its entry on the inverse Gram matrix's diagonal: its *rise*. A point whose rise reaches the goal is in every
improving completion, so the most important goes first. One inverse serves a whole path and is never changed: each
strike adds a row, whose outer product corrects it.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at
from nearspan.jit.simd import LANES, bits, count_bits, load, store, where
from nearspan.search.bounds.elimination import invert, may_be_independent
from nearspan.search.bounds.state import GIVEN_UP, IN_USE, UNTRIED, FullFit
from nearspan.search.clock import record, spend
from nearspan.search.costs import inverse_work, rows_work
from nearspan.search.rules import Activity, Event
from nearspan.search.state import GramProblem, Node, Search
from nearspan.search.vectors import list_largest, place_of_largest


@kernel
def invert_root(search: Search) -> bool:
    """Whether the inverse is that of the root with no strikes, which serves every size. Makes it so if it can."""
    inverse, root = search.inverse, search.side_root
    if inverse.of_root == UNTRIED and inverse.has_room and may_be_independent(search.problem, root):
        if invert(search, root, inverse.whole):
            inverse.of_root = IN_USE
        elif not search.clock.stopped:
            inverse.of_root = GIVEN_UP
    return inverse.of_root == IN_USE


@inline
def _is_whole(search: Search, node: Node) -> bool:
    return node.depth == search.root.depth and node.open_count == search.side_root.open_count and node.places > 0


@inline
def is_at_hand(search: Search, node: Node) -> bool:
    return search.inverse.of_root == IN_USE and _is_whole(search, node)


@kernel
def start(search: Search, node: Node) -> None:
    """Fit on all the node's candidates, unless they are dependent. No node above it may be using the inverse."""
    problem, inverse = search.problem, search.inverse
    if not may_be_independent(problem, node):
        return
    if node.shared or not is_at_hand(search, node):
        node.spent += inverse_work(problem.prices, node.open_count)
    if not _is_whole(search, node):
        inverse.of_root = UNTRIED if inverse.of_root == IN_USE else inverse.of_root
        node.bounding = IN_USE if invert(search, node, node.full) else node.bounding
    elif invert_root(search):
        inherit(problem, node, inverse.whole)


@kernel
def inherit(problem: GramProblem, node: Node, full: FullFit) -> None:
    node.bounding, node.full.value, node.full.error, node.full.struck = IN_USE, full.value, full.error, full.struck
    for j in range(0, problem.width, LANES):
        store(node.full.weights, j, load(full.weights, j))
        store(node.full.pivots, j, load(full.pivots, j))


@inline
def _sure_part(search: Search, node: Node, value: float) -> float:
    """What is sure of a full fit's value, given the inverse's rounding."""
    return float(value - node.full.error * 2 * np.sqrt(abs(value) * search.problem.target_squared))


@inline
def _room_below(search: Search, node: Node, goal: float) -> float:
    """The rise at which the sure part of the full fit's value reaches the goal."""
    doubt = node.full.error * np.sqrt(search.problem.target_squared)
    return float((doubt + np.sqrt(doubt * doubt + max(goal, 0.0))) ** 2 - node.full.value)


@kernel
def closes(search: Search, node: Node, goal: float) -> bool:
    """Whether the full fit misses the goal, or more points are vital than there are places.

    Otherwise, if any is vital, the most important becomes the one needed point.
    """
    room, vital = _room_below(search, node, goal), 0
    if room <= 0:
        return True
    for j in range(0, search.problem.width, LANES):
        weights, cost = load(node.full.weights, j), -room * load(node.full.pivots, j)
        vital += count_bits(bits((weights * weights > cost) & (cost > 0.0) & (load(node.open, j) > 0.0)))
    if 0 < vital <= node.places and node.needed_count > 1:
        _rank_by_rise(search, node, node.open)
        point = place_of_largest(search.priorities, search.problem.width)
        for j in range(0, search.problem.width, LANES):
            store(node.needed, j, 0.0 * load(node.open, j))
        node.needed[point], node.needed_count = 1.0, 1
        record(search.clock, Event.LEAPS_NARROWED)
    return vital > node.places


@kernel
def is_near(search: Search, node: Node, goal: float, strikes: float) -> bool:
    """Whether the node is using this bound, and so many rises like its highest would close it."""
    if not search.problem.signed or node.bounding != IN_USE:
        return False
    room, found = _room_below(search, node, goal) / strikes, 0
    for j in range(0, search.problem.width, LANES):
        weights = load(node.full.weights, j)
        found |= bits((weights * weights > -room * load(node.full.pivots, j)) & (load(node.open, j) > 0.0))
    return found != 0


@inline
def strike_work(search: Search, node: Node) -> float:
    return rows_work(search.problem.prices, node.full.struck if node.bounding == IN_USE else 0)


@kernel
def leap(search: Search, node: Node, struck: int, goal: float) -> bool:
    """Take `struck` out of the full fit. Returns whether the fit on what is left misses the goal."""
    full, inverse, width = node.full, search.inverse, search.problem.width
    scale = 1 / np.sqrt(-full.pivots[struck])
    along = full.weights[struck] * scale
    if _sure_part(search, node, full.value + along * along) >= goal:
        return True
    if full.struck == inverse.strike_room:
        node.bounding = GIVEN_UP
        return False
    for j in range(0, width, LANES):
        entries, row = load(inverse.entries, struck * width + j), inverse.strikes
        for _ in range(full.struck):
            entries += row[struck] * load(row, j)
            row = at(row, width)
        entries *= scale
        store(row, j, entries)
        store(full.weights, j, load(full.weights, j) + along * entries)
        store(full.pivots, j, load(full.pivots, j) + entries * entries)
    work = strike_work(search, node)
    full.value, full.struck, node.spent = full.value + along * along, full.struck + 1, node.spent + work
    spend(search.clock, Activity.SWEEPS, work)
    return False


@kernel
def _rank_by_rise(search: Search, node: Node, flags: Reals) -> None:
    for j in range(0, search.problem.width, LANES):
        weights = load(node.full.weights, j)
        rises = 1e-300 - weights * weights / load(node.full.pivots, j)
        store(search.priorities, j, where(load(flags, j) > 0.0, rises, 0.0))


@inline
def most_important(search: Search, node: Node) -> int:
    _rank_by_rise(search, node, node.needed)
    return place_of_largest(search.priorities, search.problem.width)


@kernel
def node_bound(search: Search, node: Node) -> float:
    """A value that none of the node's sets goes below. Each lacks one of the `places` + 1 most important candidates."""
    if not search.problem.signed or node.bounding != IN_USE:
        return 0.0
    rise = 0.0
    if node.open_count > node.places:
        _rank_by_rise(search, node, node.open)
        rise = list_largest(search.priorities, search.problem.width, node.places + 1, search.gains)
    return max(_sure_part(search, node, node.full.value + rise), 0.0)
