"""What the scans keep, and the room that it takes."""

from nearspan.jit.arena import Arena, integers, new, reals, shorts, singles
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import Integers, Reals, Shorts, Singles, Struct
from nearspan.search.gram.angles import BLOCK, STRIPS, Panels, block_number
from nearspan.search.layout import Layout, most_points, round_up

MAX_TABLE_POINTS = 8192  # a table of angles takes about 1.2 n^2 bytes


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
    inverse_lengths: Reals
    values: Reals  # the vector's cosine or distance to each point
    row: Shorts  # those as angles, in the table's order
    extremes: Shorts  # their high and low in each block
    is_obtuse: bool  # as `any_hit` means it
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
    cosines: Singles  # of the two rows that are being filled
    strip_highs: Shorts  # as the panels' highs, for each strip of a block
    # For a block of first points, against one block of second points:
    row_highs: Shorts  # each one's largest angle
    row_lows: Shorts
    row_strip_highs: Shorts  # and the largest in each strip
    suspects: Integers  # those that a block's extremes do not clear
    suspect_strips: Integers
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
    table.cosines, table.row_highs, table.row_lows = (
        singles(arena, 2 * room),
        shorts(arena, BLOCK),
        shorts(arena, BLOCK),
    )
    table.row_strip_highs, table.suspects = shorts(arena, BLOCK * STRIPS), integers(arena, BLOCK + 1)
    table.suspect_strips = integers(arena, BLOCK * STRIPS + 1)
    panels = table.panels = new(arena, Panels, 1)
    columns = block_number(0, room) * BLOCK
    panels.order, panels.angles = integers(arena, room), shorts(arena, columns * BLOCK)
    panels.highs, panels.lows = shorts(arena, columns), shorts(arena, columns)
    table.strip_highs = shorts(arena, 0 if layout.signed else columns * STRIPS)
    return table
