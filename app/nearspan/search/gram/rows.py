"""The Gram matrix as the search reads it: by rows and by entries, whether they are stored, computed or corrected.

A matrix too large to store has each row computed from the points, in n d steps. A vector that lacks r dimensions needs
the matrix less r outer products, which takes n r steps a row. Such rows are kept in slots, and the stalest make way.
"""

import numpy as np

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Reals, Struct, at, fill, start_of
from nearspan.jit.simd import LANES, TILE_LANES, load, load_tile, store
from nearspan.search.clock import Clock, record, spend
from nearspan.search.costs import fetch_work
from nearspan.search.gram.matrix import GramMatrix, unpack
from nearspan.search.gram.metric import Metric, displace, set_metric
from nearspan.search.layout import Layout
from nearspan.search.rules import Activity, Event
from nearspan.search.vectors import ROWS_A_PRODUCT, dot, multiply

HELD_ROWS = ROWS_A_PRODUCT  # a row stays where it is until this many more have been asked for
FEWEST_SLOTS = 2 * HELD_ROWS + 1


class Rows(Struct):
    n: int
    width: int
    clock: Clock
    is_stored: bool
    is_direct: bool  # stored, and with nothing to correct
    stored: Reals
    # What rows are computed from.
    metric: Metric  # the matrix's, with no vector's gaps
    points: Reals
    centre: Reals
    scales: Reals
    panels: Reals
    zeros: Reals
    block: Reals
    pair: Reals  # the two vectors of one entry
    first_of_pair: int
    # Each row i loses corrections[t, i] * corrections[t] for each t.
    correction_count: int
    corrections: Reals
    # The slots.
    slot_count: int
    slots_used: int
    slots: Reals
    slot_of: Integers  # for each point, or -1
    owners: Integers
    starts: Integers  # the first column that a slot holds
    last_asked: Integers
    asked: int
    hand: int  # the next slot to consider taking
    # The rows that the next `fetch` fills.
    queue_count: int
    queue: Integers
    places: Integers


@kernel
def new_rows(arena: Arena, layout: Layout, clock: Clock) -> Rows:
    rows, width, slots = new(arena, Rows, 1), layout.width, layout.slots
    rows.width, rows.clock, rows.metric, rows.slot_count = width, clock, new(arena, Metric, 1), slots
    rows.zeros, rows.pair = reals(arena, layout.stride), reals(arena, 2 * layout.stride)
    rows.block, rows.corrections = reals(arena, HELD_ROWS * layout.stride), reals(arena, layout.corrections * width)
    rows.queue, rows.places = integers(arena, HELD_ROWS), integers(arena, HELD_ROWS)
    rows.slots, rows.slot_of = reals(arena, slots * width), integers(arena, width if slots else 0)
    rows.owners, rows.starts, rows.last_asked = integers(arena, slots), integers(arena, slots), integers(arena, slots)
    return rows


@kernel
def open_rows(rows: Rows, matrix: GramMatrix, is_new: bool) -> None:
    """Unless the memory `is_new`, the slots keep what an earlier call on this matrix left."""
    set_metric(rows.metric, matrix.space)
    rows.n, rows.is_stored, rows.stored = len(matrix.space.points), len(matrix.gram) > 0, start_of(matrix.gram)
    rows.points, rows.centre = start_of(matrix.space.points), start_of(matrix.centre)
    rows.scales, rows.panels = start_of(matrix.scales), start_of(matrix.panels)
    if is_new:
        fill(rows.zeros, 0.0, rows.metric.stride)
        fill(rows.slot_of, -1, rows.width if rows.slot_count else 0)
        rows.correction_count = rows.slots_used = rows.asked = rows.hand = rows.queue_count = 0
        rows.first_of_pair = -1


@kernel
def correct(rows: Rows, metric: Metric, offset: Reals) -> None:
    """From now on give the rows in `metric`, which is the matrix's less some dimensions.

    `offset` is added to the matrix's vectors first. Under an intercept the mean moves too, by one more product.
    """
    whole, width, d, count = rows.metric, rows.width, metric.d, 0
    for c in range(d if metric.weighted else 0):
        if metric.roots[c] != whole.roots[c]:
            for j in range(0, width, LANES):
                store(rows.corrections, count * width + j, load(rows.panels, j * d + c * LANES) + offset[c])
            count += 1
    if count and metric.intercept:
        means, scale, number = at(rows.corrections, count * width), 1 / _length(metric), 0
        fill(means, 0.0, width)
        for c in range(d):
            if metric.roots[c] != whole.roots[c]:
                for j in range(0, width, LANES):
                    store(
                        means, j, load(means, j) + load(rows.corrections, number * width + j) * (whole.roots[c] * scale)
                    )
                number += 1
        count += 1
    if count or rows.correction_count:
        for slot in range(rows.slots_used):
            rows.slot_of[rows.owners[slot]] = -1
        rows.slots_used = rows.hand = 0
    rows.correction_count, rows.is_direct = count, rows.is_stored and count == 0


@inline
def _length(metric: Metric) -> float:
    return float(np.sqrt(dot(metric.roots, metric.roots, metric.stride)))


@inline
def gram_row(rows: Rows, i: int) -> Reals:
    return gram_row_from(rows, i, 0)


@inline
def gram_row_from(rows: Rows, i: int, start: int) -> Reals:
    """Row i, of which only the columns from `start` (in whole lanes) on may be read."""
    return at(rows.stored, i * rows.width) if rows.is_direct else _kept_row(rows, i, start)


@kernel
def _kept_row(rows: Rows, i: int, start: int) -> Reals:
    request(rows, i, start)
    fetch(rows, start)
    return at(rows.slots, rows.slot_of[i] * rows.width)


@inline
def lacks(rows: Rows, i: int, start: int) -> bool:
    """Whether row i would have to be fetched."""
    return not rows.is_direct and (rows.slot_of[i] < 0 or rows.starts[rows.slot_of[i]] > start)


@inline
def batch_size(rows: Rows) -> int:
    """How many rows are worth fetching together."""
    return 4 if rows.is_stored else HELD_ROWS


@kernel
def request(rows: Rows, i: int, start: int) -> None:
    """Queue row i unless it is at hand. `fetch` must follow with the same `start`, within HELD_ROWS requests."""
    if lacks(rows, i, start):
        if rows.slot_of[i] < 0:
            rows.slot_of[i] = _free_slot(rows)
        slot, place = rows.slot_of[i], rows.queue_count
        rows.owners[slot], rows.starts[slot] = i, start
        rows.queue[place], rows.places[place], rows.queue_count = i, slot * rows.width, place + 1
    rows.asked += 1
    rows.last_asked[rows.slot_of[i]] = rows.asked


@inline
def look_ahead(rows: Rows, flags: Reals, i: int, start: int) -> None:
    """If row i has to be computed, fetch with it the next rows whose `flags` are positive."""
    if not rows.is_stored and lacks(rows, i, start):
        _fetch_flagged(rows, flags, i, start)


@kernel
def _fetch_flagged(rows: Rows, flags: Reals, i: int, start: int) -> None:
    for j in range(i, rows.n + 1):
        if rows.queue_count < HELD_ROWS and flags[j] > 0 and lacks(rows, j, start):
            request(rows, j, start)
    fetch(rows, start)


@kernel
def fetch_listed(rows: Rows, points: Integers, count: int, start: int) -> None:
    """Have the rows of up to HELD_ROWS points at hand."""
    for place in range(0 if rows.is_direct else count):
        request(rows, points[place], start)
    fetch(rows, start)


@kernel
def _free_slot(rows: Rows) -> int:
    """An unused slot, or else the next that has not been asked for lately. At most half of them have."""
    if rows.slots_used < rows.slot_count:
        rows.slots_used += 1
        return rows.slots_used - 1
    while True:
        slot, rows.hand = rows.hand, (rows.hand + 1) % rows.slot_count
        if rows.asked - rows.last_asked[slot] > rows.slot_count // 2:
            rows.slot_of[rows.owners[slot]] = -1
            record(rows.clock, Event.ROW_EVICTED)
            return slot


@kernel
def fetch(rows: Rows, start: int) -> None:
    """Fill the queued rows from column `start` on. Computing several takes one pass over the points."""
    count, d, stride = rows.queue_count, rows.metric.d, rows.metric.stride
    if count == 0:
        return
    if not rows.is_stored:
        for place in range(count):
            unpack(rows.panels, d, rows.queue[place], at(rows.block, place * stride))
        multiply(rows.block, count, stride, rows.panels, d, start, rows.width, rows.slots, rows.places)
        record(rows.clock, Event.ROW_COMPUTED)
    if rows.correction_count:
        for place in range(0, count, 4):
            _correct_four(rows, place, start)
        record(rows.clock, Event.ROW_CORRECTED)
    rows.queue_count = 0
    work = fetch_work(rows.width - start, 0 if rows.is_stored else d, rows.correction_count, count)
    spend(rows.clock, Activity.ROWS, work)


@inline
def _queued(rows: Rows, place: int) -> tuple[int, Reals, Reals]:
    """A queued point, its uncorrected row and its slot. Past the end of the queue, the last again."""
    place = min(place, rows.queue_count - 1)
    i, slot = rows.queue[place], at(rows.slots, rows.places[place])
    return i, at(rows.stored, i * rows.width) if rows.is_stored else slot, slot


@kernel
def _correct_four(rows: Rows, place: int, start: int) -> None:
    (i0, from0, to0), (i1, from1, to1) = _queued(rows, place), _queued(rows, place + 1)
    (i2, from2, to2), (i3, from3, to3) = _queued(rows, place + 2), _queued(rows, place + 3)
    for j in range(start, rows.width, TILE_LANES):
        g0, g1, g2, g3, lost = (
            load_tile(from0, j),
            load_tile(from1, j),
            load_tile(from2, j),
            load_tile(from3, j),
            rows.corrections,
        )
        for _ in range(rows.correction_count):
            column = load_tile(lost, j)
            g0, g1, g2, g3 = (
                g0 - lost[i0] * column,
                g1 - lost[i1] * column,
                g2 - lost[i2] * column,
                g3 - lost[i3] * column,
            )
            lost = at(lost, rows.width)
        store(to3, j, g3)
        store(to2, j, g2)
        store(to1, j, g1)
        store(to0, j, g0)


@inline
def gram_entry(rows: Rows, i: int, j: int) -> float:
    return float(rows.stored[i * rows.width + j]) if rows.is_direct else _lone_entry(rows, i, j)


@kernel
def _lone_entry(rows: Rows, i: int, j: int) -> float:
    """From stored rows it always comes out alike. From computed ones, its last bits depend on which are at hand."""
    if rows.is_stored:
        value = rows.stored[i * rows.width + j]
    elif not lacks(rows, i, j):
        return float(rows.slots[rows.slot_of[i] * rows.width + j])
    elif not lacks(rows, j, i):
        return float(rows.slots[rows.slot_of[j] * rows.width + i])
    else:
        stride = rows.metric.stride
        if rows.first_of_pair != i:
            rows.first_of_pair = i
            _vector(rows, i, rows.pair)
        _vector(rows, j, at(rows.pair, stride))
        value = dot(rows.pair, at(rows.pair, stride), stride)
        spend(rows.clock, Activity.ROWS, 20.0 + stride / 2)
    for number in range(rows.correction_count):
        value -= rows.corrections[number * rows.width + i] * rows.corrections[number * rows.width + j]
    return float(value)


@inline
def _vector(rows: Rows, j: int, out: Reals) -> None:
    """As the panels hold it, but from memory that lies together."""
    point = at(rows.points, j * rows.metric.d) if j < rows.n else rows.zeros
    displace(rows.metric, out, point, rows.centre, rows.scales[min(j, rows.n)])
