"""The tree's steps under the loss for counts.

Each node's base is a candidate answer, and is solved when the node begins. Its completions have at least one more
point, which sets their goal, so under a criterion one walk covers all the sizes. The node's relaxation, the deviance
on its base and all its candidates, closes it or names the point to branch on.
"""

import numpy as np

from nearspan.jit.apart import apart
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy, fill
from nearspan.search.base import descend
from nearspan.search.bounds.nnls import remove, settle
from nearspan.search.bounds.state import IN_USE, UNTRIED, Relaxation
from nearspan.search.clock import record
from nearspan.search.costs import BEFORE_SWAPS, PROOF_FOR_EACH_BEAM
from nearspan.search.counts.newton import (
    ABOVE_GOAL,
    BELOW_GOAL,
    SOLVED,
    STALLED,
    copy_model,
    deviance,
    enter,
    is_flat,
    minimise,
    remodel,
    without_dependent,
)
from nearspan.search.counts.pilot import weight_of
from nearspan.search.counts.state import Model
from nearspan.search.goals import value_for
from nearspan.search.incumbents import keep, list_chosen
from nearspan.search.rules import BEAM, RELAXATION, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import place_of_largest


@inline
def _size(search: Search, node: Node) -> int:
    return search.problem.k - node.places


@inline
def _goal(search: Search, size: int) -> float:
    return value_for(search, search.best.goal_key, size)


@inline
def _target(search: Search, size: int) -> float:
    return value_for(search, search.best.target_key, size)


@kernel
def _list(search: Search, node: Node, with_candidates: bool) -> None:
    counts, count = search.counts, node.depth
    for up in range(node.depth):
        counts.listed[up] = node[-up].point
    for j in range(search.problem.n if with_candidates else 0):
        counts.listed[count] = j
        count += node.open[j] > 0
    counts.firm_count, counts.listed_count = node.depth, count


@kernel
def _solve_listed(search: Search, model: Model, target: float) -> int:
    """Solve the listed set, starting from the model's fit, and offer it unless it is above `target`."""
    outcome = minimise(search, model, target, search.best.margin / 4, search.root, False)
    if outcome != ABOVE_GOAL:
        _offer(search, model)
    if outcome == STALLED and not search.clock.stopped:
        search.counts.least_unsolved = min(search.counts.least_unsolved, search.counts.bound)
    return outcome


@kernel
def _offer(search: Search, model: Model) -> None:
    """Offer the model's fit, without the points that others can stand in for, or whose weights are rounding."""
    problem, counts, trial, fit = search.problem, search.counts, search.trial, model.fit
    copy(counts.saved, fit.weights, fit.size)
    value = without_dependent(counts, model, fit.value + search.best.margin / 4)
    for i in range(fit.size):
        weight = fit.weights[i]
        if weight * counts.masses[fit.points[i]] < 1e-5 * counts.mass:
            fit.weights[i] = 0.0
            without = deviance(counts, model)
            fit.weights[i], value = (0.0, without) if without <= fit.value + search.best.margin / 4 else (weight, value)
    trial.size, trial.squared = 0, value
    for i in range(fit.size):
        j = fit.points[i]
        if fit.weights[i] > 0:
            trial.points[trial.size] = j
            trial.weights[trial.size] = weight_of(search, j, fit.weights[i]) / problem.scales[j] * problem.vector_scale
            trial.size += 1
    copy(fit.weights, counts.saved, fit.size)
    keep(search, trial)


@kernel
def _solve_base(search: Search, node: Node, near: Model, target: float) -> int:
    """Solve the base in `counts.base`, starting from the reference of a model `near` it."""
    counts, base = search.counts, search.counts.base
    _list(search, node, False)
    copy(base.reference, near.reference, counts.stride)
    base.fit.size = node.depth
    for i in range(node.depth):
        base.fit.points[i], base.fit.weights[i] = counts.listed[i], 1.0
    remodel(search, base)
    return _solve_listed(search, base, target)


@kernel
def _complete(search: Search, node: Node, flags: Reals, near: Model) -> None:
    """Offer the base alone, and with each flagged candidate that would make it rank."""
    counts, is_solved = search.counts, _solve_base(search, node, near, np.inf) == SOLVED
    for j in range(search.problem.n):  # beside the best fit on the base, only a point with a slope gains anything
        search.gains[j] = flags[j] > 0 and not (is_solved and is_flat(counts, j))
    if not is_solved:
        copy(counts.base.reference, near.reference, counts.stride)
        counts.base.fit.size = 0
    counts.listed_count = counts.firm_count = node.depth + 1
    for j in range(search.problem.n):
        if search.gains[j] > 0 and not search.clock.stopped:
            counts.listed[node.depth] = j
            copy_model(counts, counts.single, counts.base)
            enter(counts, counts.single, j)
            _solve_listed(search, counts.single, _target(search, _size(search, node) + 1))


@apart("counts")
def begin(search: Search, node: Node) -> bool:
    """Offer a new node's base, and set it up. False if it is finished already."""
    counts, is_root, width = search.counts, node.depth == search.root.depth, search.problem.width
    parent = counts.pilot if is_root else counts.models[node.depth - 1]
    inherits = not is_root and node[-1].needed[node.point] <= 0  # what the parent needs is still to come
    node.child, node.spent, node.bounding, node.shared, node.needed_count = -1, 0.0, UNTRIED, False, 0
    for j in range(width):
        node.needed[j] = node.open[j] > 0 and (not inherits or node[-1].needed[j] > 0)
        node.needed_count += node.needed[j] > 0
    if node.places == 1 and search.rules & RELAXATION:
        _complete(search, node, node.needed, parent)
        return False
    if not inherits:
        _solve_base(search, node, parent, _target(search, _size(search, node)))
    return node.needed_count > 0


@apart("counts")
def choose(search: Search, node: Node) -> int:
    """The next point to branch on, or -1 if the node is finished."""
    counts, model = search.counts, search.counts.models[node.depth]
    if node.needed_count == 0:
        return -1
    if search.clock.work > counts.next_swaps and search.rules & BEAM:
        _swap(search)
    if node.bounding == UNTRIED:
        node.bounding = IN_USE
        _inherit(search, model, counts.pilot if node.depth == search.root.depth else counts.models[node.depth - 1])
    _list(search, node, True)
    _drop_unlisted(search, model.fit)
    if search.rules & RELAXATION:
        outcome = minimise(search, model, _goal(search, _size(search, node) + 1), search.best.margin / 4, node, True)
        if outcome == ABOVE_GOAL or node.needed_count == 0:
            record(search.clock, Event.DUAL_CLOSED)
            return -1
        if outcome == BELOW_GOAL and search.best.count == 0:
            _need_a_cover(search, node)
        point = _by_importance(search, model.fit, node.open if node.needed_count > 2 else node.needed, 1.0)
        if point >= 0 and search.best.count:
            return point
    return place_of_largest(node.needed, search.problem.width)


@kernel
def _inherit(search: Search, model: Model, parent: Model) -> None:
    if parent.fit.size <= model.fit.room:
        copy_model(search.counts, model, parent)
    else:
        model.fit.size = 0
        copy(model.reference, parent.reference, search.counts.stride)


@kernel
def _drop_unlisted(search: Search, fit: Relaxation) -> None:
    counts, size = search.counts, fit.size
    for i in range(size - 1, -1, -1):
        listed = False
        for place in range(counts.listed_count):
            listed |= counts.listed[place] == fit.points[i]
        if not listed:
            remove(fit, i)
    if fit.size < size:
        settle(fit, 0.0)


@kernel
def _need_a_cover(search: Search, node: Node) -> None:
    """A count that the base cannot give needs one of the candidates that can."""
    counts = search.counts
    for c in range(counts.length):
        in_base = in_all = 0
        for place in range(counts.listed_count):
            in_all += counts.shapes[counts.listed[place] * counts.stride + c] > 0
            in_base = in_all if place < counts.firm_count else in_base
        if in_base == 0 and in_all < node.needed_count:
            node.needed_count = in_all
            for place in range(counts.firm_count, counts.listed_count):
                node.needed[counts.listed[place]] = counts.shapes[counts.listed[place] * counts.stride + c] > 0


@kernel
def _by_importance(search: Search, fit: Relaxation, flags: Reals, sign: float) -> int:
    """Of the fit's flagged points, the one whose loss would raise the model most or, with `sign` -1, least. Or -1."""
    column, point, best = search.counts.column, -1, -np.inf
    for i in range(fit.size):
        if flags[fit.points[i]] > 0:
            variance = 0.0
            for later in range(i, fit.size):
                entry, row = 1.0 * (later == i), at(fit.factor, later * fit.stride)
                for c in range(i, later):
                    entry -= row[c] * column[c]
                column[later] = entry * fit.inverse_pivots[later]
                variance += column[later] ** 2
            rise = sign * fit.weights[i] ** 2 / variance
            if rise > best:
                point, best = fit.points[i], rise
    return point


@apart("counts")
def start(search: Search) -> None:
    """Backward elimination from the pilot, whatever the clock says. Each allowed set on the way is offered."""
    counts, root, model = search.counts, search.root, search.counts.models[search.root.depth]
    counts.swapped_key, counts.next_swaps, counts.least_unsolved = np.inf, search.clock.work + BEFORE_SWAPS, np.inf
    _solve_base(search, root, counts.pilot, np.inf)
    _inherit(search, model, counts.pilot)
    while root.open_count:
        _list(search, root, False)
        for i in range(model.fit.size):
            counts.listed[counts.listed_count] = model.fit.points[i]
            counts.listed_count += root.open[model.fit.points[i]] > 0
        _drop_unlisted(search, model.fit)
        if _flag_surplus(search):
            if minimise(search, model, np.inf, 1e-5 * counts.unit * counts.mass, root, False) == ABOVE_GOAL:
                return
        elif _solve_listed(search, model, np.inf) == ABOVE_GOAL or not (
            search.best.chooses_size and search.rules & BEAM
        ):
            return
        point = _by_importance(search, model.fit, search.priorities, -1.0)
        for i in range(model.fit.size):
            if model.fit.points[i] == point:
                remove(model.fit, i)
                break
        settle(model.fit, 0.0)
        if point < 0 and counts.listed_count == counts.firm_count:
            return


@kernel
def _swap(search: Search) -> None:
    """Exchange, drop or add one point of the best fit at a time, until none helps."""
    best, counts, members, began = search.best, search.counts, search.heuristics.members, search.clock.work
    while best.count and best.fits.key < counts.swapped_key and not search.clock.stopped:
        counts.swapped_key, size = best.fits.key, list_chosen(search, members)
        for left_out in range(size + 1):
            node = search.side_root
            for i in range(size):
                node = node if i == left_out else descend(search, node, members[i])
            if node.places > 0:
                _complete(search, node, node.open, counts.pilot)
    counts.next_swaps = search.clock.work + PROOF_FOR_EACH_BEAM * (search.clock.work - began)


@kernel
def _flag_surplus(search: Search) -> bool:
    """Whether the listed points are no allowed set. Flags in `search.priorities` those of which one should go."""
    problem, counts, clashes = search.problem, search.counts, False
    fill(search.priorities, 0.0, problem.width)
    for place in range(counts.firm_count, counts.listed_count):
        for other in range(place if problem.grouped else 0):
            i, j = counts.listed[place], counts.listed[other]
            if problem.groups[i] == problem.groups[j]:
                search.priorities[i] = search.priorities[j] = 1.0
                clashes = True
    for place in range(counts.firm_count, 0 if clashes else counts.listed_count):
        search.priorities[counts.listed[place]] = 1.0
    return clashes or counts.listed_count - counts.firm_count > search.root.places


@apart("counts")
def whole_bound(search: Search) -> float:
    """A deviance that no fit goes below."""
    _list(search, search.side_root, True)
    _drop_unlisted(search, search.counts.pilot.fit)
    minimise(search, search.counts.pilot, np.inf, search.best.margin, search.root, False)
    return search.counts.bound
