"""Finishing a node with two places and no base but the origin, on the matrix's stored table of angles.

A simplex that may use the origin lies in the cone of its other points, whether it does use it or not. So one pass
serves both, and each hit is solved both ways.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, fill
from nearspan.jit.simd import (
    LANES,
    bits,
    count_bits,
    first_bit,
    gather,
    largest,
    load,
    maximum,
    minimum,
    root,
    smallest,
    splat,
    store,
    where,
)
from nearspan.search.base import complete, descend, offer_completion, strike
from nearspan.search.clock import record, spend
from nearspan.search.costs import stored_blocks_work, stored_row_work, stored_scan_work
from nearspan.search.goals import blur, finished, unlifted
from nearspan.search.gram.angles import (
    BLOCK,
    LIMIT,
    RIGHT_ANGLE,
    angles_of,
    any_hit,
    block_number,
    hitting_rows,
    may_hit,
    row_at,
    strain,
)
from nearspan.search.gram.pair_table import FARTHEST, angles_at
from nearspan.search.rules import ANGLES, BOTH_FACES, Activity, Event
from nearspan.search.scans.pairs import settle_wild
from nearspan.search.scans.state import StoredAngles
from nearspan.search.state import Node, Search

_MOST_WILD = 32


@inline
def _may_use_origin(search: Search, node: Node) -> bool:
    """Whether the node is a simplex's root, with the origin as its one given candidate."""
    has_origin = node.depth == 0 and node.given_count == 1 and node.open[search.problem.n] > 0
    return has_origin and not search.problem.signed and search.rules & BOTH_FACES != 0


@inline
def root_pair_work(search: Search, node: Node) -> float:
    """Infinite where the table does not apply."""
    problem, n = search.problem, search.stored.panels.count
    if problem.affine and search.stored.unit == 0:  # a table of angles, which serves with the origin
        is_on_origin = node.depth == 1 and node.point == problem.n and node.given_count == 0
        applies = is_on_origin or _may_use_origin(search, node)
    else:
        applies = node.depth == 0 and node.given_count == 0
    applies &= n > 0 and problem.rows.is_direct and search.rules & ANGLES != 0
    return stored_scan_work(problem.prices, n) if applies else np.inf


@kernel
def scan_root_pairs(search: Search, node: Node) -> bool:
    """False if the vector is too far from the points for the table, or if too many pairs tie."""
    problem, best, table = search.problem, search.best, search.stored.panels
    is_plain = best.top == 1 and node.depth == 0 and not search.box.is_on
    if node.given_count:
        _offer_singles(search, node)
    elif not is_plain or blur(problem, best.fits.squared) > 0 or not (problem.affine or problem.signed):
        settle_wild(search, node)  # otherwise the best single point has been offered, and so none is wild
    goal, signed = best.goal, problem.signed
    if node.needed_count == 0 or finished(search):
        return True
    if not _aim(search, node, goal):
        return False
    record(search.clock, Event.STORED_ANGLES_SCANNED)
    if node.given_count:
        record(search.clock, Event.BOTH_FACES_SCANNED)
    stale, ties = 0, 0
    for c in range(0, table.width, BLOCK):  # in the order of the table's memory
        opened = 0
        for b in range(0, c + 1, BLOCK):
            if not _may_hit(search.stored, b, c, signed):
                continue
            hitting, opened = _hitting_rows(search.stored, b, c, signed), opened + 1
            while hitting:
                hits, hitting = _try_row(search, node, b + first_bit(hitting), c), hitting & (hitting - 1)
                stale, ties = stale + hits, ties + hits * (50 if search.box.is_on else 1)  # there, a hit needs a solve
                if 8 * ties > table.width * (50 + table.width / 10):
                    return finished(search)
                if best.goal < goal and 16 * stale > table.width:
                    goal, stale = best.goal, 0
                    if finished(search) or not _aim(search, node, goal):
                        return finished(search)
        spend(search.clock, Activity.STORED_ANGLES, stored_blocks_work(problem.prices, c // BLOCK, opened))
        if finished(search):
            return True
    return True


@inline
def _may_hit(stored: StoredAngles, b: int, c: int, signed: bool) -> bool:
    columns, own = block_number(b, c) * BLOCK, at(stored.extremes, 2 * b // BLOCK)
    highs, lows = load(stored.panels.highs, columns), load(stored.panels.lows, columns)
    return may_hit(highs, lows, own[0], own[1], load(stored.row, c), signed)


@inline
def _hitting_rows(stored: StoredAngles, b: int, c: int, signed: bool) -> int:
    """A bit for each row of a block that makes a hit."""
    rows, ab, ac = row_at(stored.panels, b, c), at(stored.row, b), load(stored.row, c)
    return hitting_rows(rows, ab, 0, BLOCK, ac, signed) if any_hit(rows, ab, 0, ac, signed, stored.is_obtuse) else 0


@inline
def _try_row(search: Search, node: Node, b: int, c: int) -> int:
    """Solve the hits of row b among the later columns of one block. Returns their number."""
    table, row = search.stored.panels, search.stored.row
    hits = bits(strain(row[b], load(row, c), load(row_at(table, b, c), 0), search.problem.signed) > LIMIT)
    hits &= -1 << max(b + 1 - c, 0)
    count = count_bits(hits)
    while hits:
        column, hits = c + first_bit(hits), hits & (hits - 1)
        if column < table.count:
            _try_pair(search, node, table.order[b], table.order[column])
    return int(count)


@kernel
def _offer_singles(search: Search, node: Node) -> None:
    """With and without the origin. That leaves `node[1]` as the child that has it."""
    complete(search, node)
    complete(search, descend(search, node, search.problem.n))


@kernel
def _aim(search: Search, node: Node, goal: float) -> bool:
    """Fill the vector's own row: its angle to each point, once the goal's share is taken out of it."""
    problem, table, row, values = search.problem, search.stored.panels, search.stored.row, search.stored.values
    if not 0 < goal < node.residual_squared:
        return False
    by_distance, squared, farthest = problem.affine and search.stored.unit > 0, unlifted(problem, goal), splat(0.0)
    if by_distance:
        set_tangents(search, squared)
    elif not set_cosines(search, squared, _price_of_weight(search) if node.given_count else 0.0):
        return False
    for c in range(0, table.width, LANES):
        ordered = gather(values, at(table.order, c))
        farthest = maximum(ordered, farthest)
        if by_distance:
            store(row, c, 0 - angles_at(where(ordered < FARTHEST, ordered, FARTHEST)))
        else:
            store(row, c, angles_of(0.0 - ordered))
    _finish_row(search.stored)
    spend(search.clock, Activity.STORED_ANGLES, stored_row_work(table.width))
    if node.given_count and not _search_wild(search, node):
        return False
    return not (by_distance and problem.signed and largest(farthest) > FARTHEST)


@inline
def _finish_row(stored: StoredAngles) -> None:
    """Set the padding, which until now repeats a point, and the extremes."""
    row, table, lows = stored.row, stored.panels, splat(np.int16(RIGHT_ANGLE))
    for b in range(0, table.width, BLOCK):
        lows = minimum(load(row, b), lows)
    stored.is_obtuse = smallest(lows) > 1
    fill(at(row, table.count), 0, table.width - table.count)
    for block in range(table.width // BLOCK):
        angles = load(row, block * BLOCK)
        stored.extremes[2 * block], stored.extremes[2 * block + 1] = largest(angles), smallest(angles)


@inline
def _search_wild(search: Search, node: Node) -> bool:
    """Strike each point whose cosine is out of range, once its pairs are searched. False if there are many."""
    problem, count = search.problem, 0
    for first in range(0, problem.width, LANES):
        wild = bits((load(search.stored.values, first) >= 1.0) & (load(node.open, first) > 0.0))
        while wild and not finished(search):
            j, wild, count = first + first_bit(wild), wild & (wild - 1), count + 1
            if count > _MOST_WILD:
                return False
            if j < problem.n:
                child = descend(search, node, j)
                complete(search, child)
                complete(search, descend(search, child, problem.n))
                if not finished(search):  # else the point's pairs may not all have been offered
                    strike(problem, node, j)
    if count:
        descend(search, node, problem.n)
    return True


@inline
def _price_of_weight(search: Search) -> float:
    """The best fit's Lagrange multiplier for the weights' sum: its residual times itself, if that is positive."""
    problem, fit = search.problem, search.best.fits
    price = problem.length - fit.squared
    for i in range(fit.size):
        j = fit.points[i]
        price -= fit.weights[i] * (problem.products[j] + problem.own_shift + problem.shift[j])
    return max(price, 0.0)


@kernel
def set_tangents(search: Search, squared: float) -> None:
    """Fill the values with the length of a tangent from each point to the goal's sphere, in the table's units."""
    problem = search.problem
    for j in range(0, problem.width, LANES):
        squares = load(problem.diagonal, j) - 2.0 * load(problem.products, j) + problem.off_centre
        store(search.stored.values, j, root(maximum(squares - squared, 0.0)) * search.stored.unit)


@kernel
def set_cosines(search: Search, squared: float, price: float) -> bool:
    """Fill the values with each point's cosine with the vector, were that shorter by the goal. False if inexact.

    With the origin as a vertex, an improving flat or simplex lies in an improving subspace or cone. A simplex's weights
    add up to at most 1, so it still improves if 2 `price` (their sum - 1) is added, for any `price` >= 0.
    """
    problem = search.problem
    excess, own_shift = problem.length - 2 * price - squared, problem.own_shift - price
    if problem.affine and not excess > 1e-4 * (problem.length + problem.off_centre):
        return False
    scale = 1 / np.sqrt(excess)
    for j in range(0, problem.width, LANES):
        shift = load(problem.shift, j)
        products = load(problem.products, j) + (own_shift + shift if problem.affine else splat(own_shift))
        if problem.rows.is_direct:
            inverses = load(search.stored.inverse_lengths, j)
        else:
            squares = load(problem.diagonal, j) + 2.0 * shift
            inverses = where(squares > 0.0, 1.0 / root(squares), 0.0)
        store(search.stored.values, j, products * inverses * scale)
    return True


@inline
def _try_pair(search: Search, node: Node, i: int, j: int) -> None:
    problem = search.problem
    if node.open[i] > 0 and node.open[j] > 0 and not (problem.grouped and problem.groups[i] == problem.groups[j]):
        for face in range(1 + node.given_count):  # without the origin, and with it
            offer_completion(search, node[face], 2, i, j, j)
