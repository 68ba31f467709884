"""Finishing a node with three places, on a table of angles.

Scaled to a unit diagonal, the H of `pairs.py` holds cosines, and a triple improves only if they fail the test of
`angles.py`. That takes two integer operations for 32 triples, or six with signed weights.
"""

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, fill
from nearspan.jit.simd import (
    LANES,
    absolute,
    bits,
    count_bits,
    first_bit,
    gather,
    largest,
    load,
    smallest,
    store,
    where,
)
from nearspan.search.base import complete, descend, offer_completion, strike
from nearspan.search.clock import record, spend
from nearspan.search.costs import hits_work, table_row_work, table_work, triple_block_work
from nearspan.search.goals import finished
from nearspan.search.gram.angles import (
    BLOCK,
    LIMIT,
    RIGHT_ANGLE,
    angles_of,
    block_number,
    finish_table,
    hitting_rows,
    may_hit,
    row_at,
    strain,
)
from nearspan.search.gram.rows import batch_size, fetch_listed, gram_row, lacks
from nearspan.search.layout import round_up
from nearspan.search.rules import Activity, Event
from nearspan.search.scans.pairs import set_spans
from nearspan.search.sharing import exchange
from nearspan.search.state import Node, Search


@kernel
def scan_triples(search: Search, node: Node, goal: float, give_up_work: float) -> None:
    """Strike the needed points as their triples are searched. The spans must be set for `goal`, with none wild.

    The table is built anew once the goal has moved so far that this pays. The scan gives up if checking hits has
    taken `give_up_work`, as it may among ties.
    """
    table = search.table
    table.goal, table.give_up_work = goal, give_up_work
    while not _scan_table(search, node) and not (node.filtered or finished(search)):
        table.goal = search.best.goal
        set_spans(search, node, table.goal)  # a lower goal makes no point wild


@kernel
def _scan_table(search: Search, node: Node) -> bool:
    """False if interrupted."""
    problem, table = search.problem, search.table
    _arrange(search, node)
    table.hit_work, table.rebuild_work = 0.0, table_work(problem.prices, node.depth, node.open_count)
    for a in range(table.panels.count):
        _fill_row(search, node, a)
        if _interrupted(search, node):
            return False
    finish_table(table.panels)
    record(search.clock, Event.TRIPLES_SCANNED)
    for first in range(0, table.needed_count, BLOCK):
        last = min(first + BLOCK, table.needed_count)
        exchange(search)
        if not _scan_rows(search, node, first, last):
            return False
        for a in range(first, last):
            strike(problem, node, table.panels.order[a])
    return True


@inline
def _interrupted(search: Search, node: Node) -> bool:
    table = search.table
    if table.hit_work > table.rebuild_work and search.best.goal < table.goal:
        return True
    if table.hit_work > table.give_up_work:
        node.filtered, node.shared = True, False  # this thread now searches all that it has not struck
        return True
    return finished(search)


@kernel
def _arrange(search: Search, node: Node) -> None:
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
def _fill_row(search: Search, node: Node, a: int) -> None:
    """A pair whose cosine is out of range has no angle, so all its triples are searched here."""
    problem, table, panels = search.problem, search.table, search.table.panels
    width, signed, start = panels.width, problem.signed, a & -BLOCK
    if lacks(problem.rows, panels.order[a], 0):
        fetch_listed(problem.rows, at(panels.order, a), min(batch_size(problem.rows), panels.count - a), 0)
    gram, order, terms = gram_row(problem.rows, panels.order[a]), panels.order, table.terms
    lifts, scales, is_grouped = table.lift, table.inverse_spans, problem.grouped and not signed
    lift, pull, scale, group = lifts[a], terms[a], scales[a], table.groups[a]
    for c in range(start, width, LANES):
        entries = gather(gram, at(order, c)) + ((load(lifts, c) + lift) - pull * load(terms, c))
        term = terms
        for _ in range(node.depth):
            term = at(term, width)
            entries -= term[a] * load(term, c)
        cosines = entries * (scale * load(scales, c))
        if is_grouped:
            cosines = where(load(table.groups, c) != group, cosines, 1.0)
        angles = angles_of(cosines)
        store(row_at(panels, a, c), 0, angles)
        wild = bits((absolute(angles) if signed else angles) >= RIGHT_ANGLE)
        if wild:
            _search_wild_pairs(search, node, a, c, wild)
            gram = gram_row(problem.rows, order[a])  # the rows that they fetched may have taken its slot
    spend(search.clock, Activity.TABLES, table_row_work(problem.prices, node.depth, width - start))


@kernel
def _search_wild_pairs(search: Search, node: Node, a: int, start: int, lanes: int) -> None:
    """Their angles become ones that need no test."""
    problem, table, before, has_child = search.problem, search.table, search.clock.work, False
    while lanes:
        c, lanes = start + first_bit(lanes), lanes & (lanes - 1)
        row_at(table.panels, a, c)[0] = 0 if problem.signed else -RIGHT_ANGLE
        if c > a and not (problem.grouped and table.groups[c] == table.groups[a]):
            child, has_child = node[1] if has_child else descend(search, node, table.panels.order[a]), True
            complete(search, descend(search, child, table.panels.order[c]))
    table.hit_work += search.clock.work - before


@kernel
def _scan_rows(search: Search, node: Node, first: int, last: int) -> bool:
    """Search the triples that start with one of a block's rows. False if interrupted."""
    table, panels, signed = search.table, search.table.panels, search.problem.signed
    highs, lows = table.row_extremes, at(table.row_extremes, BLOCK)
    sharing = search.sharing
    mine = 0  # a triple belongs to the thread of its first point, in an order that every table of this node keeps
    for a in range(last - first):
        mine |= int(not node.shared or panels.order[first + a] % sharing.threads == sharing.thread) << a
    for b in range(first, panels.width, BLOCK):
        to_rows, work = row_at(panels, first, b), 0.0
        for a in range(last - first):
            highs[a] = largest(load(to_rows, a * BLOCK))
            if signed and b > first:
                lows[a] = smallest(load(to_rows, a * BLOCK))
            elif signed:
                lows[a] = panels.lows[block_number(b, b) * BLOCK + a]  # the same, without the diagonal
        for c in range(b, panels.width, BLOCK):
            block, to_columns, uncleared = block_number(b, c), row_at(panels, first, c), 0
            for a in range(last - first):
                uncleared |= int(may_hit(panels, block, highs[a], lows[a], load(to_columns, a * BLOCK), signed)) << a
            uncleared &= mine
            rows = at(panels.angles, block * BLOCK * BLOCK)
            work += triple_block_work(search.problem.prices, count_bits(uncleared))
            while uncleared:
                a, uncleared = first_bit(uncleared), uncleared & (uncleared - 1)
                least = a + 1 if b == first else 0
                hitting = hitting_rows(rows, at(to_rows, a * BLOCK), least, load(to_columns, a * BLOCK), signed)
                while hitting:
                    _check_lanes(search, node, first + a, b + first_bit(hitting), c)
                    hitting &= hitting - 1
            if table.hit_work > min(table.rebuild_work, table.give_up_work) and _interrupted(search, node):
                return False
        spend(search.clock, Activity.TRIPLES, work)
        if finished(search):
            return False
    return True


@kernel
def _check_lanes(search: Search, node: Node, a: int, b: int, start: int) -> None:
    """Solve each hit among the triples of a and b with the later columns of one block."""
    table, panels = search.table, search.table.panels
    ac, bc = load(row_at(panels, a, start), 0), load(row_at(panels, b, start), 0)
    hits = bits(strain(row_at(panels, a, b)[0], ac, bc, search.problem.signed) > LIMIT) & -1 << max(b + 1 - start, 0)
    if search.problem.grouped:
        groups, later = table.groups, at(table.groups, start + LANES)
        for group in (groups[a], groups[b]):
            hits &= bits(load(groups, start) != group) | bits(load(later, 0) != group) << LANES
        hits *= groups[a] != groups[b]
    work = hits_work(search.problem.prices, node.depth, count_bits(hits))
    before = search.clock.work
    spend(search.clock, Activity.HITS, work)
    while hits:
        c, hits = start + first_bit(hits), hits & (hits - 1)
        if c < panels.count:
            offer_completion(search, node, 3, panels.order[a], panels.order[b], panels.order[c])
    table.hit_work += search.clock.work - before if search.box.is_on else work  # there, most hits need a solve
