"""Good answers before and during the proof: forward selection, beam search and swaps."""

import numpy as np

from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, at, copy
from nearspan.jit.simd import LANES, bits, first_bit, load
from nearspan.search.base import complete, descend, offer_base, rate
from nearspan.search.bounds.nnls import admit, copy_relaxation, reset
from nearspan.search.bounds.relaxation import offer_iterate
from nearspan.search.clock import record, spend
from nearspan.search.costs import MANY_POINTS, PROOF_FOR_EACH_BEAM, beam_set_work, pushes_work
from nearspan.search.goals import aim_at, blur, finished, nearly_exact, size_of
from nearspan.search.heuristics import exchanges
from nearspan.search.heuristics.state import Beam
from nearspan.search.incumbents import list_chosen, scramble
from nearspan.search.rules import BEAM, Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import place_of_largest

_WIDENING = 4
_HEAD_START = 8  # of the proof, as a beam's width: a short proof seldom gains from one


@kernel
def start(search: Search) -> None:
    """Forward selection, whatever the clock says. Under a criterion, each of its sizes competes."""
    size = search.best.size
    search.heuristics.walked = 0
    if search.problem.signed:
        _beam(search, 1, True)
    else:
        _select_forward(search)
    aim_at(search, size)


@kernel
def improve(search: Search) -> None:
    """Swaps, where they pay. The beams start again from the narrowest."""
    problem, places, heuristics = search.problem, search.root.places, search.heuristics
    heuristics.walked, heuristics.beam_width = 0, _WIDENING
    heuristics.work_before = search.clock.work if search.best.chooses_size else 0.0
    pairs_are_dear = problem.width > MANY_POINTS or not problem.rows.is_direct
    is_blurred = blur(problem, search.best.fits.squared) > 0  # each swap would then refit all its survivors
    pays = exchanges.applies(search) or places > 2 or (places == 2 and pairs_are_dear)
    if search.rules & BEAM and not is_blurred and pays:
        _swap(search)


@kernel
def widen(search: Search, coming: float) -> None:
    """Run wider beams while they are cheap beside the work done and `coming`."""
    places = search.root.places
    one = beam_set_work(search.problem.prices, search.root.depth, places)
    if exchanges.applies(search):
        exchanges.explore(search, max(coming, exchanges.foreseen_work(search)))
        one *= 2  # the two divide their share
    while (
        search.heuristics.beam_width <= search.heuristics.widest
        and search.rules & BEAM
        and places > 2
        and not finished(search)
    ):
        due = (search.heuristics.beam_width + _HEAD_START) * one * PROOF_FOR_EACH_BEAM
        if due > search.clock.work - search.heuristics.work_before + coming:
            return
        before = search.best.goal
        _beam(search, search.heuristics.beam_width, False)
        if search.best.goal < before:
            record(search.clock, Event.BEAM_IMPROVED)
            _swap(search)
        search.heuristics.beam_width *= _WIDENING


@kernel
def walk(search: Search, points: Integers, count: int) -> Node:
    """The node of the side path with `points` as its base. What the last walk shares with this one is kept."""
    node = search.side_root
    for step in range(count):
        if step < search.heuristics.walked and node[1].point == points[step]:
            node = node[1]
        else:
            node, search.heuristics.walked = descend(search, node, points[step]), step + 1
    return node


@kernel
def _select_forward(search: Search) -> None:
    """Add the point that leaves the best fit with non-negative weights, even if it pushes others out.

    The fits on the way are measured only where they may rank, or end the search.
    """
    problem, fit, tried, gains = search.problem, search.heuristics.selected, search.heuristics.tried, search.gains
    reset(problem, fit)
    for _ in range(4 * (problem.k + 1)):
        node = walk(search, fit.points, fit.size)
        if node.open_count == 0 or search.best.goal <= 0 or not rate(search, node, node.residual_squared, False):
            break
        chosen, value = -1, fit.value
        while True:
            j = place_of_largest(gains, problem.width)
            if j < 0 or node.residual_squared - gains[j] >= value:  # with free signs it would gain more, not less
                break
            gains[j] = 0.0
            copy_relaxation(tried, fit)
            if admit(problem, tried, j) and tried.value < value:
                chosen, value = j, tried.value
            if tried.size > fit.size:
                break
        if chosen < 0:
            break
        admit(problem, fit, chosen)
        aim_at(search, max(fit.size - problem.given_count, 0) + problem.included)
        if search.best.chooses_size or search.best.top > 1 or fit.value < nearly_exact(problem):
            offer_iterate(search, fit)
    offer_iterate(search, fit)


@kernel
def _swap(search: Search) -> None:
    """Exchange one point of the best fit at a time, until none helps."""
    if exchanges.applies(search):
        exchanges.explore(search, 0.0)
        return
    best, points, others = search.best, search.heuristics.members, search.heuristics.others
    key, newest = np.inf, -1
    while best.count and best.fits.key < key and size_of(search.problem, best.fits) <= best.size:
        key, size = best.fits.key, list_chosen(search, points)
        for left_out in range(size - int(size == search.root.places), -1, -1):
            if finished(search):
                return
            if left_out < size and points[left_out] == newest:  # it is the best beside the others
                continue
            copy(others, points, size)
            copy(at(others, left_out), at(points, left_out + 1), size - left_out - 1)
            node = walk(search, others, size - int(left_out < size))
            if node.open_count:
                complete(search, node)
            if best.fits.key < key:
                record(search.clock, Event.BEAM_IMPROVED)
                is_completion = best.top == 1 and best.fits.size == node.depth + 1
                newest = best.fits.points[node.depth] if is_completion else -1
                break


@kernel
def _beam(search: Search, width: int, every_size: bool) -> None:
    """Keep the `width` best feasible sets of each size, each grown from one of the size before."""
    problem, kept, grown = search.problem, search.heuristics.beams, search.heuristics.beams[1]
    most = problem.k + 1
    kept.count, kept.keys[0] = 1, 0
    for size in range(most + 1):
        grown.count = 0
        if every_size:
            aim_at(search, problem.included + size)
        for slot in range(kept.count):
            if search.best.goal <= 0 or (width > 1 and finished(search)):
                return
            points = at(kept.sets, slot * most)
            node = walk(search, points, size)
            if node.open_count == 0 or node.places + node.given_count <= 1:
                if every_size and search.best.chooses_size and node.open_count:
                    offer_base(search, node)
                    aim_at(search, problem.included + size + 1)
                complete(search, node)
            elif not offer_base(search, node):
                _grow(search, node, points, size, kept.keys[slot], grown, width)
        kept, grown = grown, kept


@kernel
def _grow(search: Search, node: Node, points: Integers, size: int, key: int, beam: Beam, width: int) -> None:
    gains, most, pushes = search.gains, search.problem.k + 1, 0
    if not rate(search, node, beam.values[0] if beam.count == width else node.residual_squared, True):
        return
    least = gains[place_of_largest(gains, search.problem.width)] * (1 - 1e-15) if width == 1 else 0.0
    for first in range(0, search.problem.width, LANES):
        lanes = bits(load(gains, first) > least)
        while lanes:
            j, lanes = first + first_bit(lanes), lanes & (lanes - 1)
            value, new_key = node.residual_squared - gains[j], key + scramble(j)
            if beam.count == width and value >= beam.values[0]:
                continue
            pushes, seen = pushes + 1, False
            for slot in range(beam.count if size else 0):
                seen |= beam.keys[slot] == new_key
            if not seen:
                slot = _push(beam, value, width)
                beam.keys[slot], beam.sets[slot * most + size] = new_key, j
                copy(at(beam.sets, slot * most), points, size)
                if beam.count == width:
                    least = max(least, node.residual_squared - beam.values[0])
    spend(search.clock, Activity.BEAMS, pushes_work(pushes, beam.count))


@kernel
def _push(beam: Beam, value: float, width: int) -> int:
    """Put `value` in the heap, in place of the worst if it is full. Returns the slot for its set."""
    values, slots = beam.values, beam.slots
    if beam.count < width:
        place = slot = beam.count
        beam.count += 1
        while place > 0 and values[(place - 1) // 2] < value:
            above = (place - 1) // 2
            values[place], slots[place], place = values[above], slots[above], above
    else:
        place, slot = 0, slots[0]
        while 2 * place + 1 < width:
            below = 2 * place + 1
            below += below + 1 < width and values[below + 1] > values[below]
            if values[below] <= value:
                break
            values[place], slots[place], place = values[below], slots[below], below
    values[place], slots[place] = value, slot
    return slot
