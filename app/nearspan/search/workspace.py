"""Laying out one thread's search in a block of memory. Every size follows from a `Layout`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Ints
from nearspan.jit.arena import Arena, integers, new, reals, struct_room
from nearspan.jit.compiler import entry, kernel
from nearspan.jit.memory import CACHE_LINE, aligned, at, local, start_of
from nearspan.jit.simd import LANES
from nearspan.search.bounds.state import (
    OWN_RELAXATIONS,
    inverse_width,
    new_full_fit,
    new_hot,
    new_inverse,
    new_pricing,
    new_relaxation,
    new_separable,
    node_room,
    whole_room,
)
from nearspan.search.box.state import new_box
from nearspan.search.clock import Clock, new_clock
from nearspan.search.costs import Prices
from nearspan.search.counts.state import new_counts
from nearspan.search.gram.metric import Metric
from nearspan.search.gram.rows import new_rows
from nearspan.search.heuristics.state import new_heuristics
from nearspan.search.layout import Layout, most_points, round_up
from nearspan.search.scans.state import new_pair_filter, new_stored_angles, new_triple_table
from nearspan.search.state import Best, GramProblem, KnownSet, Node, Refit, Search, Sharing, Solution
from nearspan.search.vectors import ROWS_A_PRODUCT


@lru_cache(maxsize=256)
def plan(
    width: int,
    stride: int,
    k: int,
    top: int,
    signed: bool,
    counts: bool,
    boxed: bool,
    corrections: int,
    slots: int,
    guard: int,
) -> tuple[Layout, int]:
    """A layout, and the bytes that it needs wherever they start. Most are never touched, and so cost nothing."""
    most_structs = 2 * (k + 2) + top + 8  # of one kind: the nodes of two paths, their bounds, or the solutions
    layout = Layout(width, stride, k, top, signed, counts, boxed, corrections, slots, struct_room(most_structs), guard)
    return layout, _dry_run(layout, 0)[0] + CACHE_LINE


def buffer_ends(layout: Layout) -> Ints:
    """Where each buffer ends and its guard begins, in a block that starts on a cache line."""
    return _dry_run(layout, _dry_run(layout, 0)[1])[2]


def _dry_run(layout: Layout, buffers: int) -> tuple[int, int, Ints]:
    """The bytes and the buffers in all, and the ends of the first `buffers`."""
    memory, ends = aligned(2 * layout.struct_bytes, dtype=np.uint8), np.empty(buffers, np.int64)
    struct_end, buffer_end, count = _measure(memory, layout, ends)
    start = memory.ctypes.data
    assert struct_end - start <= layout.struct_bytes, "most_structs is too few"
    return buffer_end - start, count, ends - start


@entry
def _measure(memory: NDArray[np.uint8], layout: Layout, ends: Ints) -> tuple[int, int, int]:
    arena = local(Arena)
    arena.ends, arena.end_room = start_of(ends), len(ends)
    _search(arena, memory, layout)
    return arena.next_struct, arena.next_buffer, arena.buffer_count


@kernel
def lay_out(memory: NDArray[np.uint8], layout: Layout) -> Search:
    """A search in `memory`. Only its pointers and sizes are set."""
    arena = local(Arena)
    arena.end_room = 0
    return _search(arena, memory, layout)


@kernel
def _search(arena: Arena, memory: NDArray[np.uint8], layout: Layout) -> Search:
    start, width, most = int(np.int64(memory.ctypes.data)), layout.width, most_points(layout)
    arena.next_struct, arena.next_buffer = start, start + layout.struct_bytes
    arena.guard, arena.buffer_count = layout.guard, 0
    search = new(arena, Search, 1)
    search.clock, search.sharing, search.known = new_clock(arena), new(arena, Sharing, 1), new(arena, KnownSet, 1)
    search.problem, search.refit = _problem(arena, layout, search.clock), _refit(arena, layout)
    search.best, search.trial = new(arena, Best, 1), _solutions(arena, 1, most)
    search.best.fits = _solutions(arena, layout.top, most)
    search.gains, search.priorities = reals(arena, width), reals(arena, width)
    search.base_weights = reals(arena, most * LANES)
    search.block, search.products = reals(arena, ROWS_A_PRODUCT * layout.stride), reals(arena, ROWS_A_PRODUCT * width)
    search.vector_scales, search.product_places = reals(arena, ROWS_A_PRODUCT), integers(arena, ROWS_A_PRODUCT)
    search.pairs, search.stored = new_pair_filter(arena, layout), new_stored_angles(arena, layout)
    search.root, search.side_root = _path(arena, layout), _path(arena, layout)
    _add_bounds(arena, layout, search.root)
    search.whole, search.pricing = new_relaxation(arena, whole_room(layout)), new_pricing(arena, layout)
    search.hot, search.heuristics = new_hot(arena, layout), new_heuristics(arena, layout)
    search.inverse, search.separable = new_inverse(arena, layout), new_separable(arena, layout)
    search.table, search.counts = new_triple_table(arena, layout), new_counts(arena, layout)
    search.box, search.unseen = new_box(arena, layout), reals(arena, width)
    return search


@kernel
def _problem(arena: Arena, layout: Layout, clock: Clock) -> GramProblem:
    problem, width = new(arena, GramProblem, 1), layout.width
    problem.metric, problem.prices = new(arena, Metric, 1), new(arena, Prices, 1)
    problem.lift, problem.heights, problem.correlations = reals(arena, width), reals(arena, width), reals(arena, width)
    problem.allowed, problem.usable, problem.nearness = reals(arena, width), reals(arena, width), reals(arena, width)
    problem.groups, problem.is_given, problem.ridges = reals(arena, width), reals(arena, width), reals(arena, width)
    problem.given, problem.corrected_diagonal = integers(arena, most_points(layout)), reals(arena, width)
    problem.zeros, problem.own_roots = reals(arena, layout.stride), reals(arena, layout.stride)
    problem.rows = new_rows(arena, layout, clock)
    return problem


@kernel
def _solutions(arena: Arena, count: int, most: int) -> Solution:
    solutions = new(arena, Solution, count)
    for rank in range(count):
        solutions[rank].points, solutions[rank].weights = integers(arena, most), reals(arena, most)
    return solutions


@kernel
def _refit(arena: Arena, layout: Layout) -> Refit:
    refit, most = new(arena, Refit, 1), most_points(layout)
    refit.solution, refit.variant = _solutions(arena, 1, most), _solutions(arena, 1, most)
    length = layout.stride + round_up(most, LANES)  # a ridge gives each point a coordinate of its own
    refit.basis, refit.residual = reals(arena, most * length), reals(arena, length)
    refit.lengths, refit.inverse_heights, refit.shares = reals(arena, most), reals(arena, most), reals(arena, most**2)
    return refit


@kernel
def _path(arena: Arena, layout: Layout) -> Node:
    """A node for each depth."""
    width, count = layout.width, most_points(layout) + 1
    nodes, rows = new(arena, Node, count), reals(arena, count * width)
    for depth in range(count):
        node = nodes[depth]
        node.depth, node.row = depth, at(rows, depth * width)
        node.heights, node.correlations = reals(arena, width), reals(arena, width)
        node.open, node.needed = reals(arena, width), reals(arena, width)
    return nodes


@kernel
def _add_bounds(arena: Arena, layout: Layout, nodes: Node) -> None:
    for depth in range(most_points(layout) + 1):
        node, room = nodes[depth], 0 if layout.signed else node_room(layout)
        node.relaxation = new_relaxation(arena, room) if depth <= OWN_RELAXATIONS else node[-1].relaxation
        node.full = new_full_fit(arena, inverse_width(layout) if layout.signed else 0)
