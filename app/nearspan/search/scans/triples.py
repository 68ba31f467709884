"""Finishing a node with three places, on a table of angles.

Scaled to a unit diagonal, the H of `pairs.py` holds cosines, and a triple improves only if they fail the test of
`angles.py`. That takes two integer operations for 32 triples, or six with signed weights.
"""

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Shorts, at
from nearspan.jit.simd import (
    LANES,
    Lanes,
    bits,
    count_bits,
    first_bit,
    largest,
    load,
    load_first,
    smallest,
)
from nearspan.search.base import offer_completion, strike
from nearspan.search.clock import record, spend
from nearspan.search.costs import hits_work, table_work, triple_block_work, triple_strips_work
from nearspan.search.goals import finished
from nearspan.search.gram.angles import (
    BLOCK,
    LIMIT,
    STRIP,
    STRIPS,
    any_hit,
    block_number,
    hitting_rows,
    may_hit,
    row_at,
    strain,
    widest_sums,
)
from nearspan.search.rules import Activity, Event
from nearspan.search.scans import triple_table
from nearspan.search.scans.pairs import set_spans
from nearspan.search.scans.state import TripleTable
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
    triple_table.arrange(search, node)
    table.hit_work, table.rebuild_work = 0.0, table_work(problem.prices, node.depth, node.open_count)
    for a in range(table.panels.count):
        triple_table.fill_row(search, node, a)
        if _interrupted(search, node):
            return False
    triple_table.finish(table, problem.signed)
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
def _scan_rows(search: Search, node: Node, first: int, last: int) -> bool:
    """Search the triples that start with one of a block's rows. False if interrupted."""
    table, panels, sharing = search.table, search.table.panels, search.sharing
    mine = 0  # a triple belongs to the thread of its first point, in an order that every table of this node keeps
    for a in range(last - first):
        mine |= int(not node.shared or panels.order[first + a] % sharing.threads == sharing.thread) << a
    for b in range(first, panels.width, BLOCK):
        _set_row_extremes(table, first, last, b, search.problem.signed)
        work = 0.0
        for c in range(b, panels.width, BLOCK):
            if search.problem.signed:
                work += _scan_block(search, node, first, b, c, _list_suspects(table, first, b, c, mine, True))
            else:
                work += _scan_strips(search, node, first, b, c, _list_suspects(table, first, b, c, mine, False))
            if table.hit_work > min(table.rebuild_work, table.give_up_work) and _interrupted(search, node):
                return False
        spend(search.clock, Activity.TRIPLES, work)
        if finished(search):
            return False
    return True


@inline
def _set_row_extremes(table: TripleTable, first: int, last: int, b: int, signed: bool) -> None:
    panels = table.panels
    to_rows = row_at(panels, first, b)
    for a in range(last - first):
        table.row_highs[a] = largest(load(to_rows, a * BLOCK))
        if not signed:
            for strip in range(a * STRIPS, (a + 1) * STRIPS):
                table.row_strip_highs[strip] = largest(load_first(to_rows, strip * STRIP, STRIP))
        elif b > first:
            table.row_lows[a] = smallest(load(to_rows, a * BLOCK))
        else:
            table.row_lows[a] = panels.lows[block_number(b, b) * BLOCK + a]  # the same, without the diagonal


@inline
def _list_suspects(table: TripleTable, first: int, b: int, c: int, mine: int, signed: bool) -> int:
    """Returns their number. Lists spare the processor branches that it could not predict."""
    panels, block, count = table.panels, block_number(b, c), 0
    highs, lows, to_columns = (
        load(panels.highs, block * BLOCK),
        load(panels.lows, block * BLOCK),
        row_at(panels, first, c),
    )
    row_highs, row_lows, suspects = table.row_highs, table.row_lows, table.suspects
    while mine:
        a, mine = first_bit(mine), mine & (mine - 1)
        suspects[count] = a
        count += may_hit(highs, lows, row_highs[a], row_lows[a], load(to_columns, a * BLOCK), signed)
    return count


@kernel
def _scan_block(search: Search, node: Node, first: int, b: int, c: int, count: int) -> float:
    """Returns the work."""
    table, panels = search.table, search.table.panels
    rows, to_rows, to_columns = row_at(panels, b, c), row_at(panels, first, b), row_at(panels, first, c)
    for place in range(count):
        a = table.suspects[place]
        start = (a + 1) & -STRIP if b == first else 0
        if any_hit(rows, at(to_rows, a * BLOCK), start, load(to_columns, a * BLOCK), True, False):
            _check_rows(search, node, first + a, b, c, start, BLOCK)
    return triple_block_work(count)


@kernel
def _scan_strips(search: Search, node: Node, first: int, b: int, c: int, suspect_count: int) -> float:
    """The same for non-negative weights, where the strips' extremes clear about half of what the block's leave."""
    table, panels, strips, hitting = search.table, search.table.panels, search.table.suspect_strips, 0
    rows, to_rows, to_columns = row_at(panels, b, c), row_at(panels, first, b), row_at(panels, first, c)
    count = _list_strips(table, at(table.strip_highs, block_number(b, c) * STRIPS * BLOCK), to_columns, suspect_count)
    for place in range(count):
        a, start = _divide(strips[place])
        if bits(widest_sums(rows, at(to_rows, a * BLOCK), start) + load(to_columns, a * BLOCK) > LIMIT):
            strips[hitting], hitting = strips[place], hitting + 1
    for place in range(hitting):
        a, start = _divide(strips[place])
        _check_rows(search, node, first + a, b, c, start, start + STRIP)
    return triple_strips_work(suspect_count, count)


@inline
def _divide(strip: int) -> tuple[int, int]:
    """A listed strip's first point, and the row where it starts. Both count from the start of their block."""
    return strip >> 2, (strip & STRIPS - 1) * STRIP


@inline
def _list_strips(table: TripleTable, highs: Shorts, to_columns: Shorts, suspect_count: int) -> int:
    """Of each suspect, the strips that their own extremes do not clear. Returns their number."""
    strips, row_highs, count = table.suspect_strips, table.row_strip_highs, 0
    highs0, highs1, highs2, highs3 = load(highs, 0), load(highs, BLOCK), load(highs, 2 * BLOCK), load(highs, 3 * BLOCK)
    for place in range(suspect_count):
        a = table.suspects[place]
        own, room = a * STRIPS, LIMIT - load(to_columns, a * BLOCK)
        count = _list_if(strips, count, own, highs0 + row_highs[own] > room)
        count = _list_if(strips, count, own + 1, highs1 + row_highs[own + 1] > room)
        count = _list_if(strips, count, own + 2, highs2 + row_highs[own + 2] > room)
        count = _list_if(strips, count, own + 3, highs3 + row_highs[own + 3] > room)
    return count


@inline
def _list_if(strips: Integers, count: int, strip: int, mask: Lanes) -> int:
    strips[count] = strip
    return count + int(bits(mask) != 0)


@kernel
def _check_rows(search: Search, node: Node, a: int, b: int, c: int, start: int, stop: int) -> None:
    """Solve the hits of point a with some rows of the block at b and c."""
    panels = search.table.panels
    rows, ab, ac = row_at(panels, b, c), row_at(panels, a, b), load(row_at(panels, a, c), 0)
    hitting = hitting_rows(rows, ab, max(start, a + 1 - b), stop, ac, search.problem.signed)
    while hitting:
        _check_lanes(search, node, a, b + first_bit(hitting), c)
        hitting &= hitting - 1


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
