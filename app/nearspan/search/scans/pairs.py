"""Filters on pairs of candidates.

Let T be what a completion must gain, and H the projected Gram matrix less c c' / T, with c the correlations. A set
gains more than T exactly when its block of H is not positive definite. With non-negative weights, the block must
also be negative on some non-negative vector. Below, pulls are c / sqrt(T), and spans the roots of H's diagonal.
"""

from typing import TypeAlias, TypeVar

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at
from nearspan.jit.simd import (
    LANES,
    TILE_LANES,
    absolute,
    bits,
    count_bits,
    first_bit,
    load,
    load_tile,
    minimum,
    root,
    store,
    where,
)
from nearspan.search.base import complete, descend, projected_entry, strike
from nearspan.search.clock import record, spend
from nearspan.search.costs import four_rows_work, spans_work
from nearspan.search.goals import finished
from nearspan.search.gram.rows import fetch_listed, gram_row_from, look_ahead
from nearspan.search.rules import Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import place_of_largest

Item = TypeVar("Item")
Four: TypeAlias = tuple[Item, Item, Item, Item]


@kernel
def set_spans(search: Search, node: Node, goal: float) -> int:
    """Fill `search.pairs.pulls` and `search.pairs.spans` (infinite for struck points).

    Returns how many candidates are wild: they reach the goal by themselves, signs aside. Their span is 0, and no
    filter says anything about the sets that hold them.
    """
    problem, excess = search.problem, node.residual_squared - goal
    scale, wild = 1 / np.sqrt(excess) if excess > 0 else np.nan, 0
    for j in range(0, problem.width, LANES):
        is_open = load(node.open, j) > 0.0
        pulls = where(is_open, load(node.correlations, j) * scale, 0.0)
        squares = where(is_open, load(node.heights, j) - pulls * pulls, np.inf)
        tame = squares > 0.0
        store(search.pairs.pulls, j, where(tame, pulls, 0.0))
        store(search.pairs.spans, j, root(where(tame, squares, 0.0)))
        wild += LANES - count_bits(bits(tame))
    spend(search.clock, Activity.PAIRS, spans_work(problem.prices))
    return wild


@kernel
def _with_partners(search: Search, node: Node, rows: Four[int], reaches: Four[float], start: int) -> int:
    """A bit for each of four rows i that has a j from `start` on with |H_ij| > reach_i span_j.

    For non-negative weights it must be -H_ij. The rows share each load of the columns' state.
    """
    problem, pulls, spans, groups = search.problem, search.pairs.pulls, search.pairs.spans, search.problem.groups
    width, lift, found = problem.width, problem.lift, 0
    i0, i1, i2, i3 = rows
    gram0, gram1 = gram_row_from(problem.rows, i0, start), gram_row_from(problem.rows, i1, start)
    gram2, gram3 = gram_row_from(problem.rows, i2, start), gram_row_from(problem.rows, i3, start)
    for j in range(start, width, TILE_LANES):
        lifts, column = load_tile(lift, j), load_tile(pulls, j)
        h0 = load_tile(gram0, j) + (lifts + lift[i0]) - pulls[i0] * column
        h1 = load_tile(gram1, j) + (lifts + lift[i1]) - pulls[i1] * column
        h2 = load_tile(gram2, j) + (lifts + lift[i2]) - pulls[i2] * column
        h3 = load_tile(gram3, j) + (lifts + lift[i3]) - pulls[i3] * column
        row = node.row
        for _ in range(node.depth):
            column = load_tile(row, j)
            h0, h1, h2, h3 = h0 - row[i0] * column, h1 - row[i1] * column, h2 - row[i2] * column, h3 - row[i3] * column
            row = at(row, -width)
        if problem.signed:
            h0, h1, h2, h3 = 0.0 - absolute(h0), 0.0 - absolute(h1), 0.0 - absolute(h2), 0.0 - absolute(h3)
        column = load_tile(spans, j)
        h0, h1 = h0 + reaches[0] * column, h1 + reaches[1] * column
        h2, h3 = h2 + reaches[2] * column, h3 + reaches[3] * column
        if bits(minimum(minimum(h0, h1), minimum(h2, h3)) < 0.0):
            for place, margins in enumerate((h0, h1, h2, h3)):
                hits = bits(margins < 0.0) & (
                    bits(load_tile(groups, j) != groups[rows[place]]) if problem.grouped else -1
                )
                found |= int(hits != 0) << place
            if found == 15:
                break
    spend(search.clock, Activity.PAIRS, four_rows_work(problem.prices, node.depth, start))
    return found


@inline
def _partnered(search: Search, node: Node, count: int, share: float, start: int) -> int:
    """`_with_partners` for the first `count` of `search.pairs.four`, each among the candidates that come after it.

    Their spans end infinite, as if they were struck.
    """
    four, spans, pulls, found = search.pairs.four, search.pairs.spans, search.pairs.pulls, 0
    fetch_listed(search.problem.rows, four, count, start)
    for place in range(count, 4):
        four[place] = four[0]
    rows = four[0], four[1], four[2], four[3]
    reaches = share * spans[rows[0]], share * spans[rows[1]], share * spans[rows[2]], share * spans[rows[3]]
    for place in range(count):
        i, spans[four[place]] = four[place], np.inf
        for later in range(place + 1, count):
            j = four[later]
            opposed = pulls[i] * pulls[j] - projected_entry(search.problem, node, i, j)
            found |= int((abs(opposed) if search.problem.signed else opposed) > reaches[place] * spans[j]) << place
    return (found | _with_partners(search, node, rows, reaches, start)) & (1 << count) - 1


@kernel
def scan_pairs(search: Search, node: Node) -> None:
    """Finish a node with two places: a pair improves only if its 2 x 2 block of H has a negative determinant."""
    problem, four = search.problem, search.pairs.four
    triangle = 2 * node.needed_count > node.open_count  # else only the needed points' rows, whole
    rows = node.open if triangle else node.needed
    goal, first, waiting = np.inf, -LANES, 0
    record(search.clock, Event.PAIRS_SCANNED)
    while True:
        if search.best.goal < goal:
            goal = settle_wild(search, node)
        count = 0
        while count < 4 and (waiting or first + LANES < problem.width):
            if waiting:
                four[count], waiting = first + first_bit(waiting), waiting & (waiting - 1)
                count += rows[four[count]] > 0
            else:
                first += LANES
                waiting = bits(load(rows, first) > 0.0)
        if count == 0 or node.needed_count == 0 or finished(search):
            return
        start = four[0] & -LANES if triangle else 0
        look_ahead(problem.rows, rows, four[0], start)
        found = _partnered(search, node, count, 1.0, start)
        for place in range(count):
            if found >> place & 1:
                complete(search, descend(search, node, four[place]))
                if finished(search):  # then the point's pairs may not all have been offered
                    return
            strike(problem, node, four[place])


@kernel
def settle_wild(search: Search, node: Node) -> float:
    """Search the pairs of each candidate that has no span. Returns the goal for which the spans then hold."""
    problem, goal, wild, point = search.problem, np.inf, 0, -1
    while node.needed_count > 0 and not finished(search):
        if search.best.goal < goal:
            goal = search.best.goal
            wild, point = set_spans(search, node, goal), -1
        if wild == 0:
            break
        if wild > node.needed_count:  # then it is quicker to search the needed points' pairs, which finishes the node
            chosen = place_of_largest(node.needed, problem.width)
        else:
            chosen = point = next_wild(search, point + 1)
        complete(search, descend(search, node, chosen))
        if finished(search):
            break
        strike(problem, node, chosen)
        wild, search.pairs.spans[chosen] = wild - int(search.pairs.spans[chosen] == 0), np.inf
    return goal


@inline
def next_wild(search: Search, start: int) -> int:
    while search.pairs.spans[start] > 0:
        start += 1
    return start


@kernel
def cover_heavy_pairs(search: Search, node: Node, goal: float) -> None:
    """Replace the needed points by a cover of the heavy pairs, if that is smaller.

    Scale H to a unit diagonal. By Gershgorin's bound, a block of r points that is not positive definite has an entry
    beyond 1 / (r - 1): a heavy pair. The most promising points are tried first, as they lie in the most such pairs.
    """
    problem, cover = search.problem, search.pairs.cover
    if node.residual_squared <= goal:
        return
    set_spans(search, node, goal)
    for j in range(problem.width):
        cover[j] = node.correlations[j] ** 2 / node.heights[j] + 1e-300 if node.open[j] > 0 else 0.0
    count, four = 0, search.pairs.four
    for done in range(0, node.open_count, 4):
        size, heavy = min(4, node.open_count - done), 0
        for place in range(size):
            i = four[place] = place_of_largest(cover, problem.width)
            cover[i], heavy = 0.0, heavy | int(search.pairs.spans[i] == 0) << place
        heavy |= _partnered(search, node, size, 1 / (node.places - 1), 0)
        for place in range(size):
            cover[four[place]] = -(heavy >> place & 1)
        count += count_bits(heavy)
        if count >= node.needed_count or search.clock.stopped:
            return
    for j in range(problem.width):
        node.needed[j] = -cover[j]
    node.needed_count = count
    record(search.clock, Event.HEAVY_PAIRS_NARROWED)
