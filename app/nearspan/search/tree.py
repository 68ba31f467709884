"""The proof: a depth-first walk over bases. `choice.py` picks each step.

A node's child holds one more point. Once the child is searched, that point is struck from the node. The node is
finished when no needed point is left.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import copy
from nearspan.jit.simd import LANES, bits, count_bits, load, store, where
from nearspan.search.base import complete, descend, offer_base, strike
from nearspan.search.bounds import leaps, separable
from nearspan.search.bounds.gradients import step_work
from nearspan.search.bounds.nnls import reset
from nearspan.search.bounds.relaxation import (
    CONVERGED,
    OPTIMUM,
    relax,
)
from nearspan.search.bounds.state import IN_USE, OWN_RELAXATIONS, UNPRICED, UNTRIED
from nearspan.search.bounds.tangent import narrow_by_tangent
from nearspan.search.box.nodes import relax_in_box, usable_places
from nearspan.search.choice import choose
from nearspan.search.clock import record
from nearspan.search.counts import nodes as counts
from nearspan.search.goals import UNBEATEN, finished, goal_of, lifted, value_for
from nearspan.search.known import can_reach, leads_to, ruled_out
from nearspan.search.rules import LEAPS, Event
from nearspan.search.sharing import exchange
from nearspan.search.state import Node, Search


@kernel
def prove(search: Search) -> None:
    """Search every set that could beat the goal, unless the clock stops it."""
    node = search.root
    search.sharing.goal = value_for(search, search.sharing.key, search.best.size)
    if not _enter(search, node):
        return
    while not finished(search):
        exchange(search)
        watched = leads_to(search, node)
        point = counts.choose(search, node) if search.counts.is_on else choose(search, node)
        if watched and (point < 0 or not leads_to(search, node)):
            ruled_out(search, node)
        if point >= 0:
            node.child, node.child_start = point, search.clock.work
            if _is_mine(search, node) and _enter(search, descend(search, node, point)):
                node = node[1]
                continue
        elif node.depth == search.root.depth:
            return
        else:
            node = node[-1]
        if not finished(search):
            watched = leads_to(search, node)
            _retire_child(search, node)
            if watched and not leads_to(search, node):
                ruled_out(search, node)


@inline
def _enter(search: Search, node: Node) -> bool:
    watched = can_reach(search, node)
    is_open = counts.begin(search, node) if search.counts.is_on else _begin(search, node)
    if watched and not (is_open and leads_to(search, node)):
        ruled_out(search, node)
    return is_open


@inline
def _is_mine(search: Search, node: Node) -> bool:
    """The threads take turns at the children of the last shared nodes."""
    if not node.shared or node.places > search.sharing.places + 1 or search.problem.is_given[node.child] > 0:
        return True
    node.turn += 1
    return node.turn % search.sharing.threads == search.sharing.thread


@kernel
def _begin(search: Search, node: Node) -> bool:
    """Set up a new node. False if it is finished already."""
    problem = search.problem
    if search.box.is_on:
        node.places = usable_places(search, node)
        if node.places <= 0:
            offer_base(search, node)
            return False
    if node.open_count == 0 or (node.places == 1 and node.given_count == 0):
        complete(search, node)
        return False
    is_root = node.depth == search.root.depth
    node.shared = search.sharing.threads > 1 and node.places > search.sharing.places and (is_root or node[-1].shared)
    node.shared &= problem.signed or node.depth < OWN_RELAXATIONS
    node.child_work = search.clock.work if is_root else node[-1].child_work / 2
    if offer_base(search, node) and not node.shared:
        return False
    node.child, node.spent, node.filtered, node.bounding = -1, 0.0, False, UNTRIED
    node.priced_at, node.retry_at, node.turn, count = 0.0, 0.0, 0 if is_root else node.point, 0
    node.child_start = -1.0
    for j in range(0, problem.width, LANES):  # a completion with positive weights has a positive correlation
        needed = load(node.open, j)
        if not problem.signed:
            needed = where(load(node.correlations, j) > 0.0, needed, 0.0)
        store(node.needed, j, needed)
        count += count_bits(bits(needed > 0.0))
    node.needed_count = count
    if not is_root and node[-1].needed[node.point] <= 0 and node[-1].needed_count < count:
        count = 0
        for j in range(0, problem.width, LANES):  # what the parent needs is still to come
            needed = where(load(node.open, j) > 0.0, load(node[-1].needed, j), 0.0)
            store(node.needed, j, needed)
            count += count_bits(bits(needed > 0.0))
        node.needed_count = count
    if is_root or problem.signed or search.pricing.count == UNPRICED or search.pricing.gradients[node.point] > 0:
        search.pricing.count = UNPRICED
    else:  # the parent's iterate and its gradients serve this node too
        narrow_by_tangent(search, node, node[-1].relaxation)
    return node.needed_count > 0


@kernel
def _retire_child(search: Search, node: Node) -> None:
    problem, point = search.problem, node.child
    all_fit = problem.signed and node.open_count <= node.places and search.best.top == 1 and not problem.grouped
    all_fit &= not search.box.is_on
    all_fit &= search.root.places + problem.included <= search.best.size  # else smaller sizes are still to be proven
    strike(problem, node, point)
    search.pricing.count = UNPRICED
    node.child, node.child_work = -1, search.clock.work - node.child_start
    node.spent += 20 * step_work(problem, problem.k) if node.shared else node.child_work
    # If the child could take every candidate, nothing is left: with free weights, more points never hurt.
    if all_fit:
        node.needed_count = 0
    elif problem.signed and node.bounding == IN_USE and leaps.leap(search, node, point, goal_of(search, node)):
        node.needed_count = 0
        record(search.clock, Event.LEAPS_CLOSED)


@kernel
def lower_bound(search: Search) -> float:
    """A value that no set left by an unfinished proof goes below: the best of the root's bounds, or else 0."""
    apart, together = separable.node_bound(search, search.root), _relaxed_bound(search, search.root)
    search.best.is_separable_best = apart > together
    return max(apart, together)


@inline
def _relaxed_bound(search: Search, root: Node) -> float:
    """From the fit on all the candidates."""
    problem, bound = search.problem, 0.0
    if search.box.is_on and relax_in_box(search, root, np.inf, True) == CONVERGED:
        least = search.box.relaxed.least
        bound = UNBEATEN if least == np.inf else max(lifted(problem, least), 0.0)
    if not problem.signed:
        copy(search.side_root.open, root.open, problem.width)
        reset(problem, search.whole)
        search.pricing.count = UNPRICED
        is_solved = relax(search, search.side_root, search.whole, np.inf, OPTIMUM) == CONVERGED
        return search.whole.value if is_solved else 0.0
    if root.bounding != IN_USE and root.places > 1 and search.inverse.has_room and search.rules & LEAPS:
        leaps.start(search, root)
    return max(leaps.node_bound(search, root), bound)
