"""Good fits of many points: a tabu search over single exchanges, priced from a tableau.

Each step makes the best move that is allowed, even one that loses. A point that has moved then stays for a few steps,
so the walk does not undo itself. Under a criterion, moves that change the size compete too.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, Struct, fill, local
from nearspan.jit.simd import LANES, Lanes, bits, first_bit, load, maximum, store, where
from nearspan.search.base import fetch_with_likeliest
from nearspan.search.clock import record, spend
from nearspan.search.costs import PROOF_FOR_EACH_BEAM, pair_scan_work, tableau_work
from nearspan.search.goals import blur, finished, lifted, nearly_exact, unlifted, value_for
from nearspan.search.gram.rows import HELD_ROWS, lacks
from nearspan.search.heuristics.state import MANY_PLACES, Tableau
from nearspan.search.heuristics.tableau import INDEPENDENT, add, drop, row_of, set_members
from nearspan.search.incumbents import offer, scramble
from nearspan.search.rules import BEAM, Activity, Event
from nearspan.search.state import GramProblem, Search

_DEEP, _LONG = 4, 3e7  # a depth, and work
_PERSISTENCE = 3.0  # a walk goes on for this many times the work that its last improvement took


class Move(Struct):
    leaving: int  # a member's place, or -1
    entering: int  # a point, or -1
    value: float  # afterwards; under a criterion, that of an equally good set of the present size


@inline
def applies(search: Search) -> bool:
    return search.problem.k - search.problem.included >= MANY_PLACES and search.rules & BEAM != 0


@kernel
def forget(search: Search) -> None:
    tabu = search.heuristics.tabu
    tabu.key, tabu.work, tabu.fruitful_work, tabu.step, tabu.restart_at = np.inf, 0.0, 0.0, 0, 0
    tabu.is_descending = False


@kernel
def explore(search: Search, coming: float) -> None:
    """Descend from the best fit, if it is new. Walk on while that bears fruit or is cheap beside the work `coming`."""
    tabu, best, clock = search.heuristics.tabu, search.best, search.clock
    while best.count and not finished(search) and blur(search.problem, best.fits.squared) == 0:
        before, key = clock.work, best.fits.key
        is_due = tabu.work < max(_PERSISTENCE * tabu.fruitful_work, (before + coming) / PROOF_FOR_EACH_BEAM / 2)
        if key < tabu.key or (is_due and tabu.step >= tabu.restart_at):
            _restart(search)
        elif not (is_due or tabu.is_descending):
            return
        has_moved = _step(search)
        tabu.work, tabu.key = tabu.work + (clock.work - before), best.fits.key
        tabu.is_descending = best.fits.key < key * (1 - 1e-9)
        if tabu.is_descending:
            tabu.restart_at = tabu.step + _patience(search)
            tabu.fruitful_work = tabu.work if tabu.has_climbed else tabu.fruitful_work
            record(clock, Event.EXCHANGES_IMPROVED)
        tabu.has_climbed |= not tabu.is_descending
        if not has_moved:
            tabu.restart_at = tabu.step
            return


@kernel
def foreseen_work(search: Search) -> float:
    """Work that the proof is sure to have ahead of it, by which the walk may measure its own.

    A proof that has spent nearly all its time under one deep node is out of reach, and the walk then gets most of it.
    """
    problem, node, work = search.problem, search.root, search.clock.work
    if node.child_start < 0 and node.places >= MANY_PLACES and problem.signed and problem.ridge == 0:
        return 16 * pair_scan_work(problem.prices, 0, node.open_count, node.needed_count)  # one at each depth
    for _ in range(_DEEP):
        if node.child < 0 or node.needed_count <= 2 or node.child_start > work / 4:
            return 0.0
        node = node[1]
    return 20 * max(work - _LONG, 0.0)


@inline
def _patience(search: Search) -> int:
    """The steps without an improvement after which a walk starts again from the best fit."""
    return 60 + 4 * search.best.fits.size


@kernel
def _restart(search: Search) -> None:
    problem, fit, tabu = search.problem, search.best.fits, search.heuristics.tabu
    set_members(search, tabu.tableau, fit.points, fit.size)
    fill(tabu.free_at, 0.0, problem.width)
    tabu.is_descending, tabu.has_climbed = fit.key < tabu.key, tabu.step > 0
    tabu.restart_at = tabu.step + _patience(search)


@inline
def _size(search: Search) -> int:
    """As `size_of`, for the tableau."""
    tableau, size = search.heuristics.tabu.tableau, search.problem.included
    for member in range(tableau.size):
        size += search.problem.is_given[tableau.points[member]] == 0
    return size


@kernel
def _step(search: Search) -> bool:
    """Make the best allowed move, and offer the new set if it ranks. False if there is none."""
    problem, tabu, move = search.problem, search.heuristics.tabu, local(Move)
    tableau = tabu.tableau
    if not tableau.value > nearly_exact(problem):
        return False
    _choose(search, move)
    if (move.leaving < 0 and move.entering < 0) or search.clock.stopped:
        return False
    if move.entering >= 0 and not problem.rows.is_stored and lacks(problem.rows, move.entering, 0):
        _rank_by_best_move(search)
        fetch_with_likeliest(search, move.entering, min(4 + tableau.size // 2, HELD_ROWS))
    tabu.step += 1
    chance = scramble(tabu.step) >> 20 & 0xFFFF
    if move.leaving >= 0:
        tabu.free_at[tableau.points[move.leaving]] = tabu.step + 4 + chance % (8 + tableau.size // 2)
        drop(search, tableau, move.leaving)
    if move.entering >= 0:
        stay = 1 + (chance >> 8) % (2 + tableau.size // 6)
        tabu.free_at[move.entering] = 0 if tabu.is_descending else tabu.step + stay
        add(search, tableau, move.entering)
    trial, is_feasible = search.trial, True
    trial.size = tableau.size
    for member in range(tableau.size):
        point = trial.points[member] = tableau.points[member]
        trial.weights[member] = tableau.correlations[point]
        is_feasible &= problem.signed or trial.weights[member] > 0
    if is_feasible and tableau.value < value_for(search, search.best.target_key, _size(search)):
        offer(search)
    return True


@kernel
def _rank_by_best_move(search: Search) -> None:
    """Put in `search.priorities` how low each point that may enter could take the value, the highest for the lowest."""
    problem, tableau = search.problem, search.heuristics.tabu.tableau
    fill(search.priorities, 0.0, problem.width)
    for member in range(-1 if _size(search) < problem.k else 0, tableau.size):
        row, scale, weight = _leaving(problem, tableau, member)
        saved = 2 * problem.target_squared - weight * weight * scale
        for j in range(0, problem.width, LANES):
            heights, correlations, may_enter = _without(search, row, scale, weight, j)
            gains = where(may_enter, saved + correlations * correlations / heights, 0.0)
            store(search.priorities, j, maximum(gains, load(search.priorities, j)))
    spend(search.clock, Activity.BEAMS, tableau_work(problem.prices, tableau.size))


@inline
def _leaving(problem: GramProblem, tableau: Tableau, member: int) -> tuple[Reals, float, float]:
    """A member's row, its height above the others and its weight. For -1, ones that change nothing."""
    if member < 0:
        return problem.correlations, 0.0, 0.0
    point = tableau.points[member]
    return row_of(problem, tableau, member), -1 / tableau.heights[point], tableau.correlations[point]


@inline
def _without(search: Search, row: Reals, scale: float, weight: float, j: int) -> tuple[Lanes, Lanes, Lanes]:
    """The heights and correlations from point j on once a member has left, and which of those points may enter."""
    tabu, shares = search.heuristics.tabu, load(row, j)
    heights = load(tabu.tableau.heights, j) + scale * shares * shares
    correlations = load(tabu.tableau.correlations, j) + weight * scale * shares
    may_enter = (heights > load(tabu.floors, j)) & (correlations > (-np.inf if search.problem.signed else 0.0))
    return heights, correlations, may_enter


@kernel
def _choose(search: Search, move: Move) -> None:
    problem, tabu, size = search.problem, search.heuristics.tabu, _size(search)
    tableau, chooses_size = tabu.tableau, search.best.chooses_size
    for j in range(0, problem.width, LANES):
        is_free = (load(problem.usable, j) > 0.0) & (load(tabu.free_at, j) <= tabu.step)
        store(tabu.floors, j, where(is_free, INDEPENDENT * load(problem.heights, j), np.inf))
    for member in range(tableau.size):
        tabu.floors[tableau.points[member]] = np.inf
    move.leaving, move.entering, move.value = -1, -1, np.inf
    if size < problem.k and not (chooses_size and search.best.size_costs[size + 1] == np.inf):
        _price(search, move, -1)
        move.value = _at_size(search, move.value, size + 1, size)
    for g in range(problem.given_count):  # these need no place, so each that gains is taken at once
        point = problem.given[g]
        if tableau.heights[point] > tabu.floors[point] and _is_allowed(search, -1, point):
            move.entering = point
            return
    for member in range(tableau.size):
        point = tableau.points[member]
        if problem.is_given[point] == 0 and tabu.free_at[point] <= tabu.step and not search.clock.stopped:
            raised = tableau.value - tableau.correlations[point] ** 2 / tableau.heights[point]
            dropped = _at_size(search, raised, size - 1, size) if chooses_size and tableau.size > 1 else np.inf
            if dropped < move.value and _is_allowed(search, member, -1):
                move.leaving, move.entering, move.value = member, -1, dropped
            _price(search, move, member)


@kernel
def _at_size(search: Search, value: float, size: int, other: int) -> float:
    """The value at which a set of the `other` size ranks with one of this size and value."""
    if not search.best.chooses_size or value == np.inf:
        return value
    costs = search.best.size_costs
    return lifted(search.problem, unlifted(search.problem, value) * (costs[size] / costs[other]))


@kernel
def _price(search: Search, move: Move, member: int) -> None:
    """Improve `move` by the best point to put in place of `member`, or to add if that is -1."""
    problem, tableau = search.problem, search.heuristics.tabu.tableau
    row, scale, weight = _leaving(problem, tableau, member)
    raised, checks = tableau.value + weight * weight * scale, 0
    for first in range(0, problem.width, LANES):
        heights, correlations, may_enter = _without(search, row, scale, weight, first)
        lanes = bits(may_enter & (correlations * correlations > (raised - move.value) * heights))
        while lanes:
            j, lanes = first + first_bit(lanes), lanes & (lanes - 1)
            correlation = tableau.correlations[j] + weight * scale * row[j]
            value = raised - correlation * correlation / (tableau.heights[j] + scale * row[j] * row[j])
            checks += value < move.value
            if value < move.value and _is_allowed(search, member, j):
                move.leaving, move.entering, move.value = member, j, value
    checking = 0.0 if problem.signed else checks * (10.0 + tableau.size)
    spend(search.clock, Activity.BEAMS, tableau_work(problem.prices, 0) / 3 + checking)


@kernel
def _is_allowed(search: Search, leaving: int, entering: int) -> bool:
    """Whether a move keeps one point a group, and every weight positive where it must be. Either may be -1."""
    problem, tableau = search.problem, search.heuristics.tabu.tableau
    for member in range(tableau.size if problem.grouped and entering >= 0 else 0):
        if member != leaving and problem.groups[tableau.points[member]] == problem.groups[entering]:
            return False
    if problem.signed:
        return True
    out = tableau.points[max(leaving, 0)] if tableau.size else 0
    scale = -1 / tableau.heights[out] if leaving >= 0 else 0.0
    lost, own = tableau.correlations[out], 0.0
    if entering >= 0:
        share = row_of(problem, tableau, leaving)[entering] if leaving >= 0 else 0.0
        own = (tableau.correlations[entering] + lost * scale * share) / (tableau.heights[entering] + scale * share**2)
        lost -= own * share
        if not own > 0:
            return False
    for member in range(tableau.size):
        row = row_of(problem, tableau, member)
        weight = tableau.correlations[tableau.points[member]] + row[out] * scale * lost - own * row[max(entering, 0)]
        if member != leaving and not weight > 0:
            return False
    return True
