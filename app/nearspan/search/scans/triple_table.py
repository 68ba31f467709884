"""Making the table of angles between a node's candidates, which `triples.py` scans."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, fill
from nearspan.jit.simd import (
    LANES,
    TILE_LANES,
    absolute,
    bits,
    convert,
    first_bit,
    gather,
    gather_tile,
    load,
    load_tile,
    maximum,
    splat,
    store,
    where,
)
from nearspan.search.base import complete, descend
from nearspan.search.clock import spend
from nearspan.search.costs import table_row_work
from nearspan.search.gram.angles import (
    BLOCK,
    RIGHT_ANGLE,
    STRIP,
    STRIPS,
    WILD,
    angles_of,
    block_number,
    pad_table,
    row_at,
    set_extremes,
)
from nearspan.search.gram.rows import batch_size, fetch_listed, gram_row, lacks
from nearspan.search.layout import round_up
from nearspan.search.rules import Activity
from nearspan.search.scans.state import TripleTable
from nearspan.search.state import Node, Search


@kernel
def arrange(search: Search, node: Node) -> None:
    """The needed points come first, and within each part near points stay near."""
    problem, table, panels = search.problem, search.table, search.table.panels
    order, near_together, needed, other = panels.order, search.stored.panels.order, 0, node.needed_count
    for place in range(problem.n):
        j = near_together[place]
        if node.open[j] > 0:
            is_needed = node.needed[j] > 0
            order[needed if is_needed else other] = j
            needed, other = needed + is_needed, other + 1 - is_needed
    width = round_up(other, BLOCK)
    table.needed_count, panels.count, panels.width = needed, other, width
    fill(at(order, other), order[0], width - other)
    for c in range(0, width, LANES):
        points = at(order, c)
        store(table.lift, c, gather(problem.lift, points))
        store(table.inverse_spans, c, 1.0 / gather(search.pairs.spans, points))
        store(table.terms, c, gather(search.pairs.pulls, points))
        if problem.grouped:
            store(table.groups, c, gather(problem.groups, points))
        for up in range(node.depth):
            store(table.terms, (up + 1) * width + c, gather(node[-up].row, points))
    fill(at(table.inverse_spans, other), 0.0, width - other)


@inline
def fill_row(search: Search, node: Node, a: int) -> None:
    """Rows must come in order. The angles take a pass of their own: short steps overlap better than long ones."""
    problem, table, panels = search.problem, search.table, search.table.panels
    width, start, cosines = panels.width, a & -BLOCK, at(table.cosines, (a & 1) * table.room)
    if a & 1 == 0:
        _set_cosines(search, node, a)
    for c in range(start, width if problem.grouped and not problem.signed else 0, LANES):
        least = convert(where(load(table.groups, c) == table.groups[a], 1.0, -np.inf), np.float32)
        store(cosines, c, maximum(least, load(cosines, c)))
    if problem.signed:
        cosines[a] = 0.0  # or every point would be wild with itself
    widest = splat(np.int16(0))
    for c in range(start, width, BLOCK):
        row = row_at(panels, a, c)
        store(row, 0, angles_of(load(cosines, c)))
        store(row, LANES, angles_of(load(cosines, c + LANES)))
        widest = maximum(absolute(load(row, 0)) if problem.signed else load(row, 0), widest)
    if bits(widest >= WILD):
        _search_wild_pairs(search, node, a)
    spend(search.clock, Activity.TABLES, table_row_work(problem.prices, node.depth, width - start))


@kernel
def _set_cosines(search: Search, node: Node, a: int) -> None:
    """Of rows a and a + 1, from their diagonal block on. The two share each load of the columns' state."""
    problem, table, panels = search.problem, search.table, search.table.panels
    width, order, terms, lifts, scales = panels.width, panels.order, table.terms, table.lift, table.inverse_spans
    if lacks(problem.rows, order[a], 0) or lacks(problem.rows, order[a + 1], 0):
        fetch_listed(problem.rows, at(order, a), min(batch_size(problem.rows), width - a), 0)
    gram0, gram1 = gram_row(problem.rows, order[a]), gram_row(problem.rows, order[a + 1])
    lift0, pull0, scale0, out0 = lifts[a], terms[a], scales[a], table.cosines
    lift1, pull1, scale1, out1 = lifts[a + 1], terms[a + 1], scales[a + 1], at(table.cosines, table.room)
    for c in range(a & -BLOCK, width, TILE_LANES):
        column, pulls, term = load_tile(lifts, c), load_tile(terms, c), terms
        h0 = gather_tile(gram0, at(order, c)) + (column + lift0 - pull0 * pulls)
        h1 = gather_tile(gram1, at(order, c)) + (column + lift1 - pull1 * pulls)
        for _ in range(node.depth):
            term = at(term, width)
            column = load_tile(term, c)
            h0, h1 = h0 - term[a] * column, h1 - term[a + 1] * column
        column = load_tile(scales, c)
        store(out0, c, convert(h0 * (scale0 * column), np.float32))
        store(out1, c, convert(h1 * (scale1 * column), np.float32))


@kernel
def _search_wild_pairs(search: Search, node: Node, a: int) -> None:
    """Such a pair has no exact angle, so all its triples are searched here. It gets an angle that needs no test.

    With non-negative weights, a pair that is nearly parallel may stay: it improves only in a triple with a wild pair.
    """
    problem, table, before, has_child = search.problem, search.table, search.clock.work, False
    for start in range(a & -BLOCK, table.panels.width, BLOCK):
        angles = load(row_at(table.panels, a, start), 0)
        lanes = bits((absolute(angles) if problem.signed else angles) >= WILD)
        while lanes:
            c, lanes = start + first_bit(lanes), lanes & (lanes - 1)
            if c < a:  # row c has settled this pair, and its cosine may have rounded to the other side
                row_at(table.panels, a, c)[0] = row_at(table.panels, c, a)[0]
                continue
            row_at(table.panels, a, c)[0] = 0 if problem.signed else -RIGHT_ANGLE
            if c > a and not (problem.grouped and table.groups[c] == table.groups[a]):
                child, has_child = node[1] if has_child else descend(search, node, table.panels.order[a]), True
                complete(search, descend(search, child, table.panels.order[c]))
    table.hit_work += search.clock.work - before


@kernel
def finish(table: TripleTable, signed: bool) -> None:
    """Non-negative weights need only the highs, but those of each strip too."""
    panels = table.panels
    pad_table(panels)
    if signed:
        set_extremes(panels)
        return
    for block in range(block_number(0, panels.width)):
        highs = splat(np.int16(-RIGHT_ANGLE))
        for strip in range(block * STRIPS, (block + 1) * STRIPS):
            rows = at(panels.angles, strip * STRIP * BLOCK)
            own = load(rows, 0)
            for row in range(1, STRIP):
                own = maximum(load(rows, row * BLOCK), own)
            store(table.strip_highs, strip * BLOCK, own)
            highs = maximum(own, highs)
        store(panels.highs, block * BLOCK, highs)
