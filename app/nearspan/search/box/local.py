"""Good fits within the bounds: forward selection, and then swaps that may go uphill.

The swaps move a current set of their own, since a walk that only improves the best fit stops at the first local
minimum. Every set on the way is offered.
"""

import numpy as np

from nearspan.jit.apart import apart
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, copy
from nearspan.search.base import descend
from nearspan.search.box.completion import rank_additions, try_additions
from nearspan.search.box.nodes import usable_places
from nearspan.search.box.solver import SOLVED
from nearspan.search.clock import record
from nearspan.search.costs import SWAPS_SHARE
from nearspan.search.goals import aim_at, finished, size_of
from nearspan.search.heuristics.beam import walk
from nearspan.search.incumbents import list_chosen, offer, scramble
from nearspan.search.rules import BEAM, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import place_of_largest

_TRIES = 6  # of the additions with the least bounds, in one swap
_LATE_REFUSALS = 32  # for one place in forward selection, once the time is up
_WARMTH = 8.0  # a swap may raise the value by up to this many times itself, over the number of points
_SWEEPS = 30  # from warm to cold


@apart("box")
def start(search: Search) -> None:
    """Forward selection, whatever the clock says. It takes no point that would put the sum out of reach."""
    problem, node, size, trial = search.problem, search.side_root, search.best.size, search.trial
    while True:
        aim_at(search, problem.included + node.depth - search.side_root.depth)
        outcome = rank_additions(search, node, node.open)
        value, trial.size = search.box.one.value, node.depth
        copy(trial.points, search.box.listed, node.depth)
        offer(search)
        point = _next_point(search, node)
        if point < 0 or search.best.goal <= 0 or (outcome == SOLVED and 1 / search.gains[point] >= value):
            break
        node = node[1]
    search.heuristics.walked = 0
    aim_at(search, size)


@inline
def _next_point(search: Search, node: Node) -> int:
    """The best ranked candidate that leaves the sum in reach, or -1. The next node has it in its base."""
    box, gains, refused = search.box, search.gains, 0
    if usable_places(search, node) <= 0:
        return -1
    while refused < _LATE_REFUSALS or not search.clock.stopped:
        point = place_of_largest(gains, search.problem.width)
        if point < 0 or usable_places(search, descend(search, node, point)) >= 0:
            return point
        for j in range(search.problem.n):  # bounds within those would do no better
            if box.lows[j] >= box.lows[point] and box.highs[j] <= box.highs[point]:
                gains[j] = 0.0
        refused += 1
    return -1


@apart("box")
def improve(search: Search) -> None:
    """Swaps from the best fit, until none helps."""
    box = search.box
    search.heuristics.walked, box.sweeps = 0, 0
    if search.rules & BEAM and search.root.places > 2 and _restart(search):
        before = np.inf
        while box.current_value < before and not finished(search):
            before = box.current_value
            _sweep(search, 0.0)


@apart("box")
def wander(search: Search) -> None:
    """More swaps, while they are cheap beside the work done. Each round starts warm from the best fit, and cools."""
    box = search.box
    while search.rules & BEAM and search.root.places > 3 and box.moving < SWAPS_SHARE * search.clock.work:
        began, key, stage = search.clock.work, search.best.target_key, box.sweeps % _SWEEPS
        if finished(search) or not (_restart(search) if stage == 0 else box.current_size >= 0):
            return
        _sweep(search, _WARMTH * max(1 - (stage + 1) / (_SWEEPS - 2), 0.0) / (box.current_size + 1))
        box.sweeps, box.moving = box.sweeps + 1, box.moving + search.clock.work - began
        if search.best.target_key < key:
            record(search.clock, Event.BEAM_IMPROVED)


@kernel
def _restart(search: Search) -> bool:
    """Make the best fit the current set. False if there is none of the size that is being searched."""
    box, fit = search.box, search.best.fits
    box.current_size = -1
    if search.best.count and size_of(search.problem, fit) <= search.best.size:
        box.current_size, box.current_value = list_chosen(search, box.current), fit.squared
    return box.current_size >= 0


@kernel
def _sweep(search: Search, warmth: float) -> None:
    """Try to add a point, and then to drop or replace each in turn. The last go first, so that walks share a start."""
    box, others = search.box, search.heuristics.others
    for left_out in range(box.current_size, -1, -1):
        if finished(search):
            return
        size = box.current_size - int(left_out < box.current_size)
        copy(others, box.current, left_out)
        copy(at(others, left_out), at(box.current, left_out + 1), size - left_out)
        node = walk(search, others, size)
        if node.open_count == 0:
            continue
        box.moves += 1
        limit = box.current_value * (1 - 1e-9 + warmth * (scramble(box.moves) & 1023) / 1024)
        outcome = rank_additions(search, node, node.open)
        alone = box.one.value if outcome == SOLVED and size < box.current_size else np.inf
        if size < box.current_size:
            search.gains[box.current[left_out]] = 0.0
        point, value = try_additions(search, node, min(limit, alone), _TRIES)
        if point >= 0:
            box.current[left_out], box.current_size, box.current_value = point, size + 1, value
        elif alone < box.current_value:
            copy(box.current, others, size)
            box.current_size, box.current_value = size, alone
            search.trial.size = node.depth
            copy(search.trial.points, box.listed, node.depth)
            offer(search)
