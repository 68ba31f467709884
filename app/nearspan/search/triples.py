"""Finishing a node with three places, on a table of angles.

Scaled to a unit diagonal, the H of `pairs.py` holds cosines, and a triple improves only if they fail the test of
`angles.py`. That takes a few integer additions for 32 triples. The table holds the needed points first, in panels:
the angle between its a-th and c-th points is at panel c // 32, row a, lane c % 32.
"""

import numpy as np

from nearspan.search.angles import HEAVY, LIMIT, angles_of, strain
from nearspan.search.base import complete, descend, offer_set, projected_entry, strike
from nearspan.search.clock import spend
from nearspan.search.compiler import inline, kernel
from nearspan.search.incumbents import finished
from nearspan.search.lanes import (
    LANES,
    SHORT_LANES,
    absolute,
    bits,
    count_bits,
    first_bit,
    gather,
    load,
    maximum,
    store,
    where,
)
from nearspan.search.memory import Shorts, at, fill
from nearspan.search.state import EAGER, HEAVY_PAIRS, Node, Problem, Search, Table
from nearspan.search.workspace import whole_lanes

_TILE = 4  # rows that share a pass


@inline
def table_work(node: Node) -> float:
    return 300 + node.open_count * (node.open_count + 80) * (0.2 + 0.012 * node.depth)


@inline
def scan_work(problem: Problem, node: Node) -> float:
    every, others = node.open_count + 24.0, node.open_count + 24.0 - node.needed_count
    return (every**3 - others**3) / 6 * (0.02 if problem.signed else 0.008)


@kernel
def scan_triples(search: Search, node: Node, goal: float, give_up_work: float) -> None:
    """Strike the needed points as their triples are searched. The spans must be set for `goal`, with none wild.

    It returns early if the goal has moved so far that a new table would pay, or if checking hits has taken
    `give_up_work`, as it may among ties.
    """
    problem, table = search.problem, search.table
    _arrange(search, node)
    table.goal, table.hit_work, table.give_up_work = goal, 0.0, give_up_work
    table.rebuild_work = np.inf if node.shared else table_work(node)
    heavy = 0
    for a in range(table.count):
        heavy += _fill_row(search, node, a, a - a % SHORT_LANES, table.width)
        if _interrupted(search, node):
            return
    step = 0.6 if table.count < 700 else 2.0  # rows come from further away once the table outgrows the cache
    sparse = table_work(node) + heavy * (8 + step * table.width / SHORT_LANES) < scan_work(problem, node)
    if search.rules & HEAVY_PAIRS and (sparse or (search.rules & EAGER and heavy % 2)):
        _scan_heavy(search, node)
    else:
        _scan_all(search, node)


@inline
def _interrupted(search: Search, node: Node) -> bool:
    table = search.table
    if table.hit_work > table.rebuild_work and search.best.goal < table.goal:
        return True
    if table.hit_work > table.give_up_work:
        node.filtered, node.shared = True, False  # this thread now searches all that it has not struck
        return True
    return finished(search)


@inline
def _row(table: Table, a: int, c: int) -> Shorts:
    """Row a of the panel that starts at column c."""
    return at(table.angles, c * table.width + a * SHORT_LANES)


@kernel
def _arrange(search: Search, node: Node) -> None:
    problem, table = search.problem, search.table
    order, needed, other = table.order, 0, node.needed_count
    for j in range(problem.n):
        if node.needed[j] > 0:
            order[needed], needed = j, needed + 1
        elif node.open[j] > 0:
            order[other], other = j, other + 1
    table.needed_count, table.count, table.width = needed, other, whole_lanes(other, SHORT_LANES)
    fill(at(order, other), order[0], table.width - other)
    for c in range(0, table.width, LANES):
        points = at(order, c)
        store(table.lift, c, gather(problem.lift, points))
        store(table.groups, c, gather(problem.groups, points))
        store(table.inverse_spans, c, 1.0 / gather(search.spans, points))
        store(table.terms, c, gather(search.pulls, points))
        for up in range(node.depth):
            store(table.terms, (up + 1) * table.width + c, gather(node[-up].row, points))
    fill(at(table.inverse_spans, other), 0.0, table.width - other)  # padding is at right angles to everything
    last = table.width - SHORT_LANES
    fill(_row(table, other, last), 0, (table.width - other) * SHORT_LANES)


@kernel
def _fill_row(search: Search, node: Node, a: int, start: int, stop: int) -> int:
    """Fill columns start..stop of row a, and count the heavy pairs among them.

    A pair whose cosine is out of range has no angle, so all its triples are searched here.
    """
    problem, table = search.problem, search.table
    width, signed, heavy = table.width, problem.signed, 0
    gram = at(problem.gram, table.order[a] * problem.width)
    lift, scale, group = table.lift[a], table.inverse_spans[a], table.groups[a]
    for c in range(start, stop, LANES):
        entries = gather(gram, at(table.order, c)) + (load(table.lift, c) + lift)
        for term in range(node.depth, -1, -1):
            entries -= table.terms[term * width + a] * load(table.terms, term * width + c)
        cosines = entries * (scale * load(table.inverse_spans, c))
        if problem.grouped:  # two of a group may not meet, so any angle will do: take the most harmless
            cosines = where(load(table.groups, c) == group, 0.0 if signed else 1.0, cosines)
        opposed = absolute(cosines) if signed else 0.0 - cosines
        wild = bits(opposed >= 1.0)
        if wild:
            cosines = where(opposed >= 1.0, 0.0 if signed else 1.0, cosines)
            _search_wild_pairs(search, node, a, c, wild)
        heavy += count_bits(bits(opposed > 0.5))
        store(_row(table, a, c - c % SHORT_LANES), c % SHORT_LANES, angles_of(cosines))
    if start <= a < stop:
        _row(table, a, start)[a - start] = -LIMIT  # with this, a triple that repeats a point is no hit
    spend(search.clock, 15 + (stop - start) * (0.4 + 0.024 * node.depth))
    return heavy


@kernel
def _search_wild_pairs(search: Search, node: Node, a: int, start: int, lanes: int) -> None:
    table, before = search.table, search.clock.work
    lanes &= -1 << max(a + 1 - start, 0) if a < start + LANES else 0
    if lanes:
        child = descend(search, node, table.order[a])
        while lanes:
            complete(search, descend(search, child, table.order[start + first_bit(lanes)]))
            lanes &= lanes - 1
    table.hit_work += search.clock.work - before


@kernel
def _scan_all(search: Search, node: Node) -> None:
    problem, table = search.problem, search.table
    for first in range(0, table.needed_count, SHORT_LANES):
        last = min(first + SHORT_LANES, table.needed_count)
        for c in range(first, table.width, SHORT_LANES):  # each panel serves 32 rows while it is in the cache
            for a in range(first, last, _TILE):
                if node.shared and a // _TILE % search.threads != search.thread:
                    continue
                stop = min(c + SHORT_LANES, table.count)
                b = _next_hit(table, a, a + 1, stop, c, problem.signed)
                while b < stop:
                    for row in range(a, min(a + _TILE, b)):
                        _check_lanes(search, node, row, b, c, b + 1)
                    b = _next_hit(table, a, b + 1, stop, c, problem.signed)
                spend(search.clock, 5 + (stop - a) * (2.5 if problem.signed else 1.0))
                if _interrupted(search, node):
                    return
        for a in range(first, last):
            strike(problem, node, table.order[a])


@inline
def _next_hit(table: Table, a: int, b: int, stop: int, c: int, signed: bool) -> int:
    """The first row from b on that makes a hit with one of the tile's rows and a column of the panel, or `stop`."""
    tile, panel = _row(table, a, c), _row(table, 0, c)
    ac0, ac1 = load(tile, 0), load(tile, SHORT_LANES)
    ac2, ac3 = load(tile, 2 * SHORT_LANES), load(tile, 3 * SHORT_LANES)
    while b < stop:
        first = b & -SHORT_LANES
        ab = at(_row(table, a, first), -first)
        end = min(first + SHORT_LANES, stop)
        while b < end:
            bc = load(panel, b * SHORT_LANES)
            one = maximum(strain(ab[b], ac0, bc, signed), strain(ab[b + SHORT_LANES], ac1, bc, signed))
            two = maximum(
                strain(ab[b + 2 * SHORT_LANES], ac2, bc, signed), strain(ab[b + 3 * SHORT_LANES], ac3, bc, signed)
            )
            if bits(maximum(one, two) > LIMIT):
                return b
            b += 1
    return stop


@kernel
def _scan_heavy(search: Search, node: Node) -> None:
    """Every hit holds a heavy pair, so only those pairs are given a third point."""
    problem, table = search.problem, search.table
    signed = problem.signed
    for a in range(SHORT_LANES, table.count):
        _fill_row(search, node, a, 0, a - a % SHORT_LANES)
        if finished(search):
            return
    for a in range(search.thread if node.shared else 0, table.count, search.threads if node.shared else 1):
        stop, pairs = table.width if a < table.needed_count else table.needed_count, 0
        for first in range(a - a % SHORT_LANES, table.width, SHORT_LANES):
            angles = load(_row(table, a, first), 0)
            heavy = bits((absolute(angles) if signed else angles) > HEAVY) & -1 << max(a + 1 - first, 0)
            pairs += count_bits(heavy)
            while heavy:
                b, heavy = first + first_bit(heavy), heavy & (heavy - 1)
                ab = _row(table, a, first)[b - first]
                for c in range(0, stop, SHORT_LANES):
                    if bits(strain(ab, load(_row(table, a, c), 0), load(_row(table, b, c), 0), signed) > LIMIT):
                        _check_lanes(search, node, a, b, c, 0)
        spend(search.clock, (pairs + 1) * (8 + table.width / SHORT_LANES))
        if _interrupted(search, node):
            return
    for a in range(table.needed_count):
        strike(problem, node, table.order[a])


@kernel
def _check_lanes(search: Search, node: Node, a: int, b: int, start: int, least: int) -> None:
    """Solve each hit among the triples of a and b with the columns of one panel, from column `least` on."""
    problem, table = search.problem, search.table
    ab = _row(table, a, b & -SHORT_LANES)[b % SHORT_LANES]
    hits = bits(strain(ab, load(_row(table, a, start), 0), load(_row(table, b, start), 0), problem.signed) > LIMIT)
    hits &= -1 << max(least - start, 0)
    work = 8.0 + count_bits(hits) * (15 + 2 * node.depth)
    table.hit_work += work
    search.clock.work += work
    while hits:
        c, hits = start + first_bit(hits), hits & (hits - 1)
        if c < table.count and c != a and c != b:
            _solve(search, node, table.order[a], table.order[b], table.order[c])


@inline
def _solve(search: Search, node: Node, i: int, j: int, m: int) -> None:
    problem, heights, correlations = search.problem, node.heights, node.correlations
    groups = problem.groups
    if problem.grouped and (groups[i] == groups[j] or groups[i] == groups[m] or groups[j] == groups[m]):
        return
    ij, im = projected_entry(problem, node, i, j), projected_entry(problem, node, i, m)
    over_i = 1 / heights[i]
    over_j = 1 / (heights[j] - ij * ij * over_i)
    jm = projected_entry(problem, node, j, m) - ij * im * over_i
    along_i = correlations[i]
    along_j = correlations[j] - ij * over_i * along_i
    along_m = correlations[m] - im * over_i * along_i - jm * over_j * along_j
    weight_m = along_m / (heights[m] - im * im * over_i - jm * jm * over_j)
    if node.rest - along_i * along_i * over_i - along_j * along_j * over_j - along_m * weight_m >= search.best.target:
        return
    weight_j = (along_j - jm * weight_m) * over_j
    weight_i = (along_i - ij * weight_j - im * weight_m) * over_i
    if problem.signed or min(weight_i, weight_j, weight_m) > 0:
        points, weights = at(search.trial.points, node.depth), at(search.trial.weights, node.depth)
        points[0], points[1], points[2] = i, j, m
        weights[0], weights[1], weights[2] = weight_i, weight_j, weight_m
        offer_set(search, node, 3)
