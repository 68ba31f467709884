"""What the scans keep, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals, shorts
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, Reals, Shorts, Struct
from nearspan.search.gram.angles import BLOCK, Panels, block_number
from nearspan.search.layout import Layout, most_points, round_up

MAX_TABLE_POINTS = 8192  # a table of angles takes n^2 bytes


class PairFilter(Struct):
    """The matrix H of `pairs.py`, as far as it is not the projected Gram matrix."""

    pulls: Reals
    spans: Reals
    four: Integers  # the rows of one pass
    cover: Reals  # for heavy pairs: positive while a candidate waits, then -1 if it is in the cover


class StoredAngles(Struct):
    """The matrix's own table of angles, and the vector's row for it."""

    panels: Panels  # with no table, only its order counts
    unit: float
    values: Reals  # the vector's cosine or distance to each point
    row: Shorts  # those as angles, in the table's order
    extremes: Shorts  # their high and low in each block
    # For `partners.py`: each point's extremes in the table, as distances in its units or as cosines, and scratch.
    nearest: Reals
    farthest: Reals
    least: Reals
    most: Reals
    stretches: Reals
    flags: Reals


class TripleTable(Struct):
    """The angles between a node's candidates, and what they are made from."""

    room: int
    panels: Panels
    needed_count: int  # the first in the panels' order
    row_extremes: Shorts
    terms: Reals  # the rows to subtract from the Gram matrix, in that order
    lift: Reals
    inverse_spans: Reals
    groups: Reals
    goal: float
    hit_work: float
    rebuild_work: float  # hits that cost more than this pay for a new table, if the goal has moved
    give_up_work: float


@kernel
def new_pair_filter(arena: Arena, layout: Layout) -> PairFilter:
    pairs = new(arena, PairFilter, 1)
    pairs.pulls, pairs.spans = reals(arena, layout.width), reals(arena, layout.width)
    pairs.four, pairs.cover = integers(arena, 4), reals(arena, layout.width)
    return pairs


@kernel
def new_stored_angles(arena: Arena, layout: Layout) -> StoredAngles:
    stored, room = new(arena, StoredAngles, 1), round_up(layout.width, BLOCK)
    stored.panels, stored.values = new(arena, Panels, 1), reals(arena, layout.width)
    stored.row, stored.extremes = shorts(arena, room), shorts(arena, 2 * room // BLOCK)
    stored.least, stored.most = reals(arena, layout.width), reals(arena, layout.width)
    stored.stretches, stored.flags = reals(arena, layout.width), reals(arena, layout.width)
    return stored


@kernel
def new_triple_table(arena: Arena, layout: Layout) -> TripleTable:
    table = new(arena, TripleTable, 1)
    room = table.room = round_up(min(layout.width, MAX_TABLE_POINTS), BLOCK) if layout.k > 2 else 0
    table.terms, table.groups = reals(arena, most_points(layout) * room), reals(arena, room)
    table.lift, table.inverse_spans = reals(arena, room), reals(arena, room)
    table.row_extremes = shorts(arena, 2 * BLOCK)
    panels = table.panels = new(arena, Panels, 1)
    columns = block_number(0, room) * BLOCK
    panels.order, panels.angles = integers(arena, room), shorts(arena, columns * BLOCK)
    panels.highs, panels.lows = shorts(arena, columns), shorts(arena, columns)
    return table
