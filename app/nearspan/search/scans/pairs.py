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
    bits,
    count_bits,
    first_bit,
    fold,
    load,
    load_tile,
    minimum,
    root,
    splat_tile,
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

    For non-negative weights it must be -H_ij. The rows share each load of the columns' state, and each row's own lift
    is left out until the end.
    """
    problem, pulls, spans, groups = search.problem, search.pairs.pulls, search.pairs.spans, search.problem.groups
    width, lift, signed, grouped = problem.width, problem.lift, problem.signed, problem.grouped
    i0, i1, i2, i3 = rows
    gram0, gram1 = gram_row_from(problem.rows, i0, start), gram_row_from(problem.rows, i1, start)
    gram2, gram3 = gram_row_from(problem.rows, i2, start), gram_row_from(problem.rows, i3, start)
    least0 = least1 = least2 = least3 = fold(splat_tile(np.inf))
    for j in range(start, width, TILE_LANES):
        lifts, column = load_tile(lift, j), load_tile(pulls, j)
        h0, h1 = load_tile(gram0, j) + lifts - pulls[i0] * column, load_tile(gram1, j) + lifts - pulls[i1] * column
        h2, h3 = load_tile(gram2, j) + lifts - pulls[i2] * column, load_tile(gram3, j) + lifts - pulls[i3] * column
        row = node.row
        for _ in range(node.depth):
            column = load_tile(row, j)
            h0, h1, h2, h3 = h0 - row[i0] * column, h1 - row[i1] * column, h2 - row[i2] * column, h3 - row[i3] * column
            row = at(row, -width)
        if signed:
            h0, h1 = minimum(h0, -2 * lift[i0] - h0), minimum(h1, -2 * lift[i1] - h1)
            h2, h3 = minimum(h2, -2 * lift[i2] - h2), minimum(h3, -2 * lift[i3] - h3)
        if grouped:
            column = load_tile(groups, j)
            h0, h1 = where(column != groups[i0], h0, np.inf), where(column != groups[i1], h1, np.inf)
            h2, h3 = where(column != groups[i2], h2, np.inf), where(column != groups[i3], h3, np.inf)
        column = load_tile(spans, j)
        h0, h1 = fold(h0 + reaches[0] * column), fold(h1 + reaches[1] * column)
        h2, h3 = fold(h2 + reaches[2] * column), fold(h3 + reaches[3] * column)
        least0, least1 = minimum(h0, least0), minimum(h1, least1)
        least2, least3 = minimum(h2, least2), minimum(h3, least3)
    found = 0
    for place, least in enumerate((least0, least1, least2, least3)):
        found |= int(bits(least < -lift[rows[place]]) != 0) << place
    spend(search.clock, Activity.PAIRS, four_rows_work(problem.prices, node.depth, start))
    return found


@inline
def _partnered(search: Search, node: Node, count: int, share: float, start: int) -> int:
    """`_with_partners` for the first `count` of `search.pairs.four`, each among the candidates that come after it.

    Their spans end infinite, as if they were struck.
    """
    four, spans, pulls = search.pairs.four, search.pairs.spans, search.pairs.pulls
    fetch_listed(search.problem.rows, four, count, start)
    for place in range(count, 4):
        four[place] = four[0]
    rows = four[0], four[1], four[2], four[3]
    own = spans[rows[0]], spans[rows[1]], spans[rows[2]], spans[rows[3]]
    reaches = share * own[0], share * own[1], share * own[2], share * own[3]
    for i in rows:
        spans[i] = np.inf
    found = _with_partners(search, node, rows, reaches, start)
    for place in range(count):  # the pairs among the four, whose entries are now in the cache
        for later in range(place + 1, count):
            i, j = four[place], four[later]
            opposed = pulls[i] * pulls[j] - projected_entry(search.problem, node, i, j)
            found |= int((abs(opposed) if search.problem.signed else opposed) > reaches[place] * own[later]) << place
    return found & (1 << count) - 1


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
