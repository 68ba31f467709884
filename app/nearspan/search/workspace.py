"""How much room each part of a search takes."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nearspan.jit.compiler import entry, kernel
from nearspan.jit.memory import CACHE_LINE, Arena, at, carve, local
from nearspan.jit.simd import LANES
from nearspan.search.angles import BLOCK, Panels, block_number
from nearspan.search.clock import Clock
from nearspan.search.state import (
    HOT_ROWS,
    MAX_ASIDE,
    MAX_BEAM,
    MAX_HOT,
    MAX_LEAPS_WIDTH,
    MAX_TABLE_POINTS,
    VECTORS_A_BLOCK,
    Beam,
    Best,
    GramProblem,
    Hot,
    Metric,
    Node,
    Relaxation,
    Search,
    Solution,
    TripleTable,
)

_STRUCT_BYTES = 1 << 16  # about twice what the structs take at the largest k and top
_BOUND_ROOM = 256  # points in the relaxation that gives an unfinished search its lower bound


@lru_cache(maxsize=256)
def size(width: int, stride: int, k: int, top: int, signed: bool) -> int:
    """The bytes that `lay_out` needs. Most are never touched, and so cost nothing."""
    return _size(np.empty(_STRUCT_BYTES, np.uint8), width, stride, k, top, signed)


@entry
def _size(memory: NDArray[np.uint8], width: int, stride: int, k: int, top: int, signed: bool) -> int:
    return lay_out(memory, width, stride, k, top, signed)[1] + CACHE_LINE


@kernel
def whole_lanes(count: int, lanes: int) -> int:
    return (count + lanes - 1) // lanes * lanes


@kernel
def lay_out(memory: NDArray[np.uint8], width: int, stride: int, k: int, top: int, signed: bool) -> tuple[Search, int]:
    """A search in `memory`, and the bytes it takes. Only the structs at the start are written."""
    structs, buffers = local(Arena), local(Arena)
    start = int(np.int64(memory.ctypes.data))
    structs.free, buffers.free = start, start + _STRUCT_BYTES
    most = k + 1  # points in a fit, with the origin
    search = carve(structs, Search, 1)
    search.clock = carve(structs, Clock, 1)
    search.problem = _problem(structs, buffers, width, stride, most)
    search.best = carve(structs, Best, 1)
    search.best.fits = _fits(structs, buffers, top, most)
    search.trial, search.refitted = _fits(structs, buffers, 1, most), _fits(structs, buffers, 1, most)
    search.spare = _relaxation(structs, buffers, _BOUND_ROOM)
    search.pulls, search.spans = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
    search.scores, search.four = carve(buffers, np.float64, width), carve(buffers, np.int64, 4)
    search.small = carve(buffers, np.float64, max(_BOUND_ROOM, (most + LANES) * most))
    search.basis, search.residual = carve(buffers, np.float64, (most + 1) * stride), carve(buffers, np.float64, stride)
    search.block = carve(buffers, np.float64, VECTORS_A_BLOCK * stride)
    search.products = carve(buffers, np.float64, VECTORS_A_BLOCK * width)
    search.root = _path(structs, buffers, width, most, 2 * k + 80, signed and k > 1 and width <= MAX_LEAPS_WIDTH)
    search.scout = _path(structs, buffers, width, most, most, False)
    search.hot = _hot(structs, buffers, width)
    search.aside, search.aside_open = carve(buffers, np.int64, MAX_ASIDE), carve(buffers, np.float64, MAX_ASIDE)
    search.beams = carve(structs, Beam, 2)
    for turn in range(2):
        beam = search.beams[turn]
        beam.values, beam.slots = carve(buffers, np.float64, MAX_BEAM), carve(buffers, np.int64, MAX_BEAM)
        beam.keys, beam.sets = carve(buffers, np.int64, MAX_BEAM), carve(buffers, np.int64, MAX_BEAM * most)
    search.table = _table(structs, buffers, min(width, MAX_TABLE_POINTS) if k > 2 else 0, most)
    search.table.own_extremes = carve(buffers, np.int16, (width + BLOCK) // 16)
    search.stored, search.table.own_row = carve(structs, Panels, 1), carve(buffers, np.int16, width + BLOCK)
    return search, buffers.free - start


@kernel
def _problem(structs: Arena, buffers: Arena, width: int, stride: int, most: int) -> GramProblem:
    problem: GramProblem = carve(structs, GramProblem, 1)
    problem.metric = carve(structs, Metric, 1)
    problem.lift, problem.heights = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
    problem.correlations, problem.usable = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
    problem.groups, problem.is_given = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
    problem.given, problem.zeros = carve(buffers, np.int64, most), carve(buffers, np.float64, stride)
    return problem


@kernel
def _fits(structs: Arena, buffers: Arena, count: int, most: int) -> Solution:
    fits: Solution = carve(structs, Solution, count)
    for rank in range(count):
        fits[rank].points, fits[rank].weights = carve(buffers, np.int64, most), carve(buffers, np.float64, most)
    return fits


@kernel
def _relaxation(structs: Arena, buffers: Arena, room: int) -> Relaxation:
    fit: Relaxation = carve(structs, Relaxation, 1)
    fit.room = room
    fit.points, fit.weights = carve(buffers, np.int64, room), carve(buffers, np.float64, room)
    fit.inverse_pivots, fit.along = carve(buffers, np.float64, room), carve(buffers, np.float64, room)
    fit.factor = carve(buffers, np.float64, room * room)
    return fit


@kernel
def _hot(structs: Arena, buffers: Arena, width: int) -> Hot:
    hot: Hot = carve(structs, Hot, 1)
    hot.points, hot.holds = carve(buffers, np.int64, MAX_HOT), carve(buffers, np.float64, width)
    hot.correlations, hot.scores = carve(buffers, np.float64, MAX_HOT), carve(buffers, np.float64, MAX_HOT)
    hot.rows, hot.row_of = carve(buffers, np.float64, HOT_ROWS * MAX_HOT), carve(buffers, np.int64, width)
    hot.owners, hot.lengths = carve(buffers, np.int64, HOT_ROWS), carve(buffers, np.int64, HOT_ROWS)
    hot.in_use = carve(buffers, np.int64, HOT_ROWS)
    return hot


@kernel
def _path(structs: Arena, buffers: Arena, width: int, most: int, room: int, leaps: bool) -> Node:
    nodes: Node = carve(structs, Node, most + 1)
    rows = carve(buffers, np.float64, (most + 1) * width)
    for depth in range(most + 1):
        node = nodes[depth]
        node.depth, node.row = depth, at(rows, depth * width)
        node.heights, node.correlations = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
        node.open, node.needed = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
        node.relaxation = _relaxation(structs, buffers, room)
        if leaps:
            node.full_weights, node.full_pivots = carve(buffers, np.float64, width), carve(buffers, np.float64, width)
            node.own_inverse = carve(buffers, np.float64, width * width)
    return nodes


@kernel
def _table(structs: Arena, buffers: Arena, points: int, most: int) -> TripleTable:
    table: TripleTable = carve(structs, TripleTable, 1)
    table.room = room = whole_lanes(points, BLOCK)
    table.terms, table.groups = carve(buffers, np.float64, most * room), carve(buffers, np.float64, room)
    table.lift, table.inverse_spans = carve(buffers, np.float64, room), carve(buffers, np.float64, room)
    table.entries, table.row_extremes = carve(buffers, np.float64, room), carve(buffers, np.int16, 2 * BLOCK)
    panels = table.panels = carve(structs, Panels, 1)
    columns = block_number(0, room) * BLOCK
    panels.order, panels.angles = carve(buffers, np.int64, room), carve(buffers, np.int16, columns * BLOCK)
    panels.highs, panels.lows = carve(buffers, np.int16, columns), carve(buffers, np.int16, columns)
    return table
