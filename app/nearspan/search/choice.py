"""The next step at a node: the cheapest sound way to finish it, by a bound, a scan or one more child."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.search import costs
from nearspan.search.base import complete, rank_by_gain
from nearspan.search.bounds import leaps, separable
from nearspan.search.bounds.gradients import step_work
from nearspan.search.bounds.nnls import copy_relaxation
from nearspan.search.bounds.relaxation import (
    BELOW_GOAL,
    BRANCH,
    CONVERGED,
    OPTIMUM,
    STALLED,
    dearest,
    drop_struck,
    offer_iterate,
    relax,
    set_aside,
)
from nearspan.search.bounds.state import GIVEN_UP, IN_USE, UNPRICED, UNTRIED
from nearspan.search.bounds.tangent import narrow_by_tangent
from nearspan.search.box.local import wander
from nearspan.search.box.nodes import heaviest_in_box, narrow_by_sum, relax_in_box, usable_places
from nearspan.search.clock import record
from nearspan.search.goals import finished, goal_of
from nearspan.search.heuristics.beam import widen
from nearspan.search.rules import ANGLES, BOX_RELAXATION, EAGER, HEAVY_PAIRS, LEAPS, RELAXATION, Event
from nearspan.search.scans.pairs import cover_heavy_pairs, next_wild, scan_pairs, set_spans
from nearspan.search.scans.partners import narrow_by_partners, partners_apply
from nearspan.search.scans.root_pairs import root_pair_work, scan_root_pairs
from nearspan.search.scans.triples import scan_triples
from nearspan.search.state import Node, Search
from nearspan.search.vectors import place_of_largest

CLOSED, UNDECIDED = -1, -2  # in place of a point to branch on
_FEW_PLACES = 6
_FEW_GIVEN = 6  # with more, the faces where some of them have weight 0 outnumber the other choices


@kernel
def choose(search: Search, node: Node) -> int:
    """The next point to branch on, or CLOSED once bounds and scans have finished the node."""
    problem = search.problem
    if node.places == 2 and node.spent == 0 and partners_apply(search, node):
        narrow_by_partners(search, node, goal_of(search, node))
    while node.needed_count > 0 and not finished(search):
        scan = _finishing_work(search, node)
        budget = _bound_share(search, node) * scan - node.spent
        scan_is_next = node.places == 3 and (budget < 0 or (problem.signed and not _has_bound(search, node, budget)))
        _seek_better_fits(search, min(scan, 1e9) if scan_is_next else 0.0)
        allowed = np.inf if search.rules & EAGER else budget
        point = _by_box(search, node, allowed) if search.box.is_on else UNDECIDED
        if point == UNDECIDED:
            point = _by_leaps(search, node, allowed) if problem.signed else _by_relaxation(search, node, allowed)
        stake = 1e8 if search.best.ceiling < np.inf and search.best.is_separable_best else budget
        if point == CLOSED or separable.closes(search, node, stake):
            return CLOSED
        if point != UNDECIDED:
            return point
        if separable.beats_scan(search, node, budget):
            return _most_promising(search, node)
        if node.given_count > 0 and _scans_with_origin(search, node):
            node.filtered = True
            if scan_root_pairs(search, node):
                return CLOSED
            continue
        if node.given_count > 0:
            return _any_given(search, node) if node.given_count <= _FEW_GIVEN else _most_promising(search, node)
        if node.places == 1:
            complete(search, node)
            return CLOSED
        if node.places == 2:
            by_rows = np.inf if search.rules & EAGER else _pair_work(search, node)
            if not (root_pair_work(search, node) < by_rows and scan_root_pairs(search, node)):
                scan_pairs(search, node)
            return CLOSED
        if node.places > 3 or not _table_pays(search, node, 0):
            return _most_promising(search, node) if _still_open(search, node) else CLOSED
        _seek_better_fits(search, min(scan, 1e9))
        if finished(search):
            return CLOSED
        goal = goal_of(search, node)
        wild = set_spans(search, node, goal)
        if wild:
            return next_wild(search, 0) if _table_pays(search, node, wild) else _most_promising(search, node)
        scan_triples(search, node, goal, _children_work(search, node, node.needed_count))
    return CLOSED


@inline
def _seek_better_fits(search: Search, coming: float) -> None:
    """Unless the time is now for a lower bound."""
    if search.best.ceiling == np.inf:
        if search.box.is_on:
            wander(search)
        else:
            widen(search, coming)


@inline
def _has_bound(search: Search, node: Node, budget: float) -> bool:
    """For signed weights: whether a bound is likely to spare the node its scan."""
    has_inverse = node.depth > search.root.depth and node[-1].bounding == IN_USE
    return has_inverse or separable.beats_scan(search, node, budget)


@inline
def _bound_share(search: Search, node: Node) -> float:
    """The share of a scan's work that the node's bound may take."""
    is_root = node.depth == search.root.depth
    if node.places == 3 and not search.problem.signed:
        return costs.LEADING_SHARE / (2 if search.problem.width > costs.MANY_POINTS else 1)  # see `_table_is_quicker`
    if search.problem.signed and search.problem.width <= costs.FEW_POINTS and not is_root:
        return costs.GOOD_SHARE if node[-1].bounding == IN_USE else costs.USUAL_SHARE  # a strike is then very cheap
    if search.problem.width > costs.MANY_POINTS or (node.places == 3 and is_root):
        return costs.GOOD_SHARE
    return costs.USUAL_SHARE if search.problem.signed else costs.POOR_SHARE


@inline
def _pair_work(search: Search, node: Node) -> float:
    return costs.pair_scan_work(search.problem.prices, node.depth, node.open_count, node.needed_count)


@inline
def _children_work(search: Search, node: Node, count: int) -> float:
    return costs.children_work(search.problem.prices, node.depth, node.open_count, count)


@inline
def _triples_work(search: Search, node: Node) -> float:
    prices, candidates = search.problem.prices, node.open_count
    table = costs.table_work(prices, node.depth, candidates)
    return table + costs.triple_scan_work(prices, candidates, node.needed_count)


@kernel
def _table_pays(search: Search, node: Node, wild: int) -> bool:
    if node.filtered or not search.rules & ANGLES or node.open_count > search.table.room:
        return False
    by_table = _triples_work(search, node) + _children_work(search, node, wild)
    return bool(search.rules & EAGER) or by_table < _children_work(search, node, node.needed_count)


@inline
def _scans_with_origin(search: Search, node: Node) -> bool:
    """Whether one pass over the stored angles should serve the pairs both with the origin and without it."""
    is_narrow = 16 * node.needed_count < node.open_count and not search.rules & EAGER
    return node.places == 2 and not (node.filtered or is_narrow) and root_pair_work(search, node) < np.inf


@kernel
def _finishing_work(search: Search, node: Node) -> float:
    """What it would take to finish the node with no bound."""
    if node.places > 3 or node.given_count > 0:
        return root_pair_work(search, node) if _scans_with_origin(search, node) else np.inf
    if node.places == 1:
        return 0.0
    if node.places == 2:
        return min(_pair_work(search, node), root_pair_work(search, node))
    if _table_pays(search, node, 0):
        return _triples_work(search, node)
    return _children_work(search, node, node.needed_count)


@kernel
def _still_open(search: Search, node: Node) -> bool:
    """Before the first of many children, see whether heavy pairs leave fewer needed points, or none."""
    worth = node.open_count > 48 and node.needed_count > 8
    if search.problem.ridge > 0 and search.problem.width > costs.MANY_POINTS and node.child_start < 0:
        worth = False  # after the first child, the separable bound may close the node for less
    if node.places > 3 and not node.filtered and search.rules & HEAVY_PAIRS and (worth or search.rules & EAGER):
        node.filtered = True
        cover_heavy_pairs(search, node, goal_of(search, node))
    return node.needed_count > 0


@kernel
def _by_relaxation(search: Search, node: Node, budget: float) -> int:
    problem, fit, pricing = search.problem, node.relaxation, search.pricing
    if node.bounding == GIVEN_UP or not search.rules & RELAXATION or budget < step_work(problem, node.depth + 2):
        pricing.count = UNPRICED
        return UNDECIDED
    if node.bounding == UNTRIED:
        node.bounding = IN_USE
        if node.depth > 0 and node[-1].bounding == IN_USE:
            copy_relaxation(fit, node[-1].relaxation)
        else:
            copy_relaxation(fit, search.heuristics.selected)
    drop_struck(search, node, fit)
    if node.places == 2 and node.given_count == 0:
        share = costs.GOOD_SHARE if problem.width > costs.MANY_POINTS else costs.USUAL_SHARE
        by_stored_angles = root_pair_work(search, node) / _pair_work(search, node)
        set_aside(search, node, costs.USUAL_SHARE * by_stored_angles if by_stored_angles < 1 else share)
        return UNDECIDED if node.needed_count else CLOSED
    outcome = relax(search, node, fit, budget, BRANCH if node.places else OPTIMUM)  # with no place, it is the problem
    if outcome == CONVERGED:
        if node.places == 0:
            offer_iterate(search, fit)
        record(search.clock, Event.RELAXATION_CLOSED)
        return CLOSED
    if outcome == STALLED:
        node.bounding = GIVEN_UP
    narrow_by_tangent(search, node, fit)
    if outcome != BELOW_GOAL or 0 < node.given_count <= _FEW_GIVEN or node.needed_count <= 2:
        return UNDECIDED
    point, loss = dearest(search, node)
    return UNDECIDED if point < 0 or _table_is_quicker(search, node, loss) else point


@inline
def _table_is_quicker(search: Search, node: Node, loss: float) -> bool:
    """Than following the relaxation, whose dearest point is worth `loss`. A root's first child may lower the goal."""
    is_first = node.depth <= search.problem.given_count and node.child_start < 0
    if node.places != 3 or node.given_count or is_first or search.rules & EAGER or not _table_pays(search, node, 0):
        return False
    if search.problem.width > costs.MANY_POINTS:  # where the children set points aside, and so scan few rows
        return False
    strikes = (goal_of(search, node) - node.relaxation.value) / loss
    led = costs.led_children_work(search.problem.prices, node.depth, node.needed_count, strikes)
    return _triples_work(search, node) < led


@kernel
def _by_box(search: Search, node: Node, budget: float) -> int:
    """With negative weights the relaxation is dense and often weak, so it gets half the work and what it saves."""
    box, began = search.box, search.clock.work
    narrow_by_sum(search, node)
    if node.needed_count == 0 or usable_places(search, node) <= 0:
        return CLOSED
    budget = max(budget, node.child_work / 4)  # a scan's estimate knows nothing of the sets that only bounds rule out
    pays = not box.has_negative or box.relaxing <= search.clock.work / 2 or search.rules & EAGER != 0
    if not (search.rules & BOX_RELAXATION and pays and budget > step_work(search.problem, node.depth + 2)):
        return UNDECIDED
    outcome = relax_in_box(search, node, budget, False)
    work = search.clock.work - began
    node.spent, box.relaxing = node.spent + work, box.relaxing + work * (-4 if outcome == CONVERGED else 1)
    if outcome == CONVERGED:
        record(search.clock, Event.BOX_CLOSED)
        return CLOSED
    if outcome != BELOW_GOAL or node.needed_count <= 2 or (box.has_negative and not box.is_positive):
        return UNDECIDED
    point = heaviest_in_box(search, node)
    return point if point >= 0 else UNDECIDED


@inline
def _last_tried_above(search: Search, node: Node) -> Node:
    """The nearest ancestor that has tried its bound, or else the root. A node that the box branched on has not."""
    up = min(node.depth - search.root.depth, 1)
    while node[-up].depth > search.root.depth and node[-up].bounding == UNTRIED:
        up += 1
    return node[-up]


@kernel
def _by_leaps(search: Search, node: Node, budget: float) -> int:
    source = _last_tried_above(search, node)
    above = source.bounding if source.depth < node.depth else UNTRIED
    has_room = search.inverse.has_room and above != GIVEN_UP  # a node above that one may be using the inverse
    if not (search.rules & LEAPS and has_room) or budget < leaps.strike_work(search, node):
        node.bounding = GIVEN_UP
    elif node.bounding == UNTRIED and above == IN_USE:
        leaps.inherit(search.problem, node, source.full)
    elif node.bounding == UNTRIED and node.spent >= node.retry_at and _inverse_pays(search, node, budget):
        before = node.spent
        leaps.start(search, node)
        node.retry_at = node.spent + 16 * (node.spent - before)  # later strikes may end the dependence
    if node.bounding != IN_USE:
        return UNDECIDED
    if leaps.closes(search, node, goal_of(search, node)):
        record(search.clock, Event.LEAPS_CLOSED)
        return CLOSED
    is_due = node.spent > 4 * _pair_work(search, node) or search.rules & EAGER  # strikes often close it for less
    if is_due and not _still_open(search, node):
        return CLOSED
    point = leaps.most_important(search, node)
    return point if point >= 0 else UNDECIDED


@kernel
def _inverse_pays(search: Search, node: Node, budget: float) -> bool:
    """With many points and few places, heavy pairs may finish the node before an inverse could be made."""
    work = costs.inverse_work(search.problem.prices, node.open_count)
    if not node.shared and leaps.is_at_hand(search, node):  # what is at hand differs from thread to thread
        return True
    if search.problem.width > costs.MANY_POINTS and 3 < node.places <= _FEW_PLACES and node.spent < work:
        return _still_open(search, node) and node.needed_count > 2 * node.places
    return budget > work


@kernel
def _any_given(search: Search, node: Node) -> int:
    given = search.problem.given
    g = 0
    while node.open[given[g]] == 0:
        g += 1
    return int(given[g])


@kernel
def _most_promising(search: Search, node: Node) -> int:
    """The needed point that gains most by itself."""
    rank_by_gain(search, node, node.needed)
    return place_of_largest(search.priorities, search.problem.width)
