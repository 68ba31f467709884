"""The compiled entry: each vector of a batch is posed, searched, refitted and written out."""

import numpy as np

from nearspan.jit.compiler import entry, kernel
from nearspan.jit.interpreter import now, reraise
from nearspan.jit.memory import Reals, at, copy, fill, start_of
from nearspan.search.box.sets import forced_scale, open_box, pose_box, set_forced_length
from nearspan.search.clock import (
    CANCELLED,
    GRACE,
    OUT_OF_WORK,
    RUNNING,
    SECONDS_BETWEEN_SIGNAL_CHECKS,
    SIGNALLED,
    TOO_COARSE,
    look,
)
from nearspan.search.costs import PATIENCE, set_prices
from nearspan.search.counts.pilot import pose_counts
from nearspan.search.driver.answer import write
from nearspan.search.driver.request import MORE_THREADS, NOTHING, OWN_MATRIX, Queries, SearchOptions, Share, Watch
from nearspan.search.found import Found
from nearspan.search.goals import hides_sets, largest_blur
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.gram.metric import displace, set_metric, set_roots
from nearspan.search.gram.pair_table import open_table
from nearspan.search.gram.rows import open_rows
from nearspan.search.lift import pose_affine, pose_linear, set_linear_heights, set_ridges
from nearspan.search.rules import ACTIVITIES, EVENTS, Event
from nearspan.search.sharing import FIRST_POST, sign_off
from nearspan.search.sizes import search_sizes
from nearspan.search.state import Search
from nearspan.search.vectors import ROWS_A_PRODUCT, multiply, normalise_beside
from nearspan.search.workspace import lay_out

_MISLEADING_BLUR = 1e-3  # of the squared distance: with more, even forward selection may have gone astray


@entry
def solve(
    matrix: GramMatrix,
    options: SearchOptions,
    queries: Queries,
    start: int,
    stop: int,
    share: Share,
    watch: Watch,
    found: Found,
) -> float:
    """Answer vectors start..stop into the same rows of `found`. Returns the work that the last one took."""
    search = lay_out(share.memory, share.layout)
    _configure(search, matrix, options, share, watch)
    clock = search.clock
    # Vectors are alike if they may use the same points with the same heights. One's set-up then serves the next.
    are_alike = not (options.affine or share.layout.counts or len(queries.missing))
    are_alike &= len(queries.members) + len(queries.size_costs) == 0
    is_posed = False
    for first in range(start, stop, ROWS_A_PRODUCT):
        began, count = now(), min(ROWS_A_PRODUCT, stop - first)
        _multiply_block(search, matrix, queries, first, count)
        ended = now()
        overhead = (ended - began) / count
        for i in range(count):
            row, began = first + i, ended - overhead
            seconds = max(min(queries.seconds[row], share.deadline - began), 0.0)
            clock.work, clock.next_look, clock.deadline = 0.0, GRACE if began < share.deadline else 0.0, began + seconds
            clock.stopped, clock.work_limit = RUNNING, share.work_limit
            clock.patience, search.box.patience = np.inf, min(PATIENCE, seconds * 1e9 / 4)
            _load_costs(search, queries, row)
            _turn_to(search, queries, row)
            is_like_last = are_alike and is_posed
            if not is_like_last:
                _set_usable(search, options, queries.members[row] if len(queries.members) else -1)
            is_posed = _pose(search, matrix, options, i, is_like_last)
            if is_posed:
                unseen = search_sizes(search, seconds)
                queries.wants[row] = _wants(search, unseen)
                write(search, unseen, found, row)
            else:
                queries.wants[row] = OWN_MATRIX
            sign_off(search)
            ended = now()
            found.seconds[row] = ended - began
            if clock.cancel[0] or ended >= clock.next_signal_check:
                look(clock)
            if clock.stopped >= CANCELLED:
                reraise(clock.stopped == SIGNALLED)
                return clock.work
    copy(start_of(watch.events), clock.events, len(watch.events))
    copy(start_of(watch.work_on), clock.work_on, len(watch.work_on))
    return clock.work


@kernel
def _configure(search: Search, matrix: GramMatrix, options: SearchOptions, share: Share, watch: Watch) -> None:
    problem, best, clock, sharing = search.problem, search.best, search.clock, search.sharing
    set_metric(problem.metric, matrix.space)
    open_rows(problem.rows, matrix, share.is_new)
    problem.n, problem.width, problem.k = len(matrix.space.points), len(matrix.diagonal), options.k
    problem.signed, problem.affine, problem.grouped = options.signed, options.affine, len(options.groups) > 0
    problem.points, problem.scales = start_of(matrix.space.points), start_of(matrix.scales)
    open_table(search.stored.panels, options.table, problem.n)
    problem.shift, search.stored.unit = start_of(matrix.shift), options.table.unit
    search.stored.nearest, search.stored.farthest = start_of(options.table.nearest), start_of(options.table.farthest)
    search.stored.inverse_lengths = start_of(options.table.inverse_lengths)
    fill(problem.zeros, 0.0, problem.metric.stride)
    fill(problem.is_given, 0.0, problem.width)
    fill(problem.groups, -2.0, problem.width)
    for j in range(len(options.groups)):
        problem.groups[j] = options.groups[j]
    fill(problem.allowed, 0.0, problem.width)
    problem.incomplete, problem.given_count = False, len(options.given)
    for j in range(problem.n + 1):
        problem.allowed[j] = options.usable[j] & ~matrix.lost[j]
        problem.incomplete |= options.usable[j] & matrix.lost[j]
    set_ridges(problem, options.ridge)
    problem.included = 0
    for g in range(len(options.given)):
        problem.included += options.given[g] < problem.n
        problem.given[g], problem.is_given[options.given[g]] = options.given[g], 1.0
    best.top, best.shrink, best.survivor_limit = (
        options.top,
        1 / (1 + options.epsilon) ** 2,
        options.own_matrix_work / 4,
    )
    open_box(search.box, options.weight_bounds, options.by_bound, options.boxed)
    set_forced_length(search, matrix)
    search.rules, search.has_own_matrix = options.rules, options.own_matrix_work == 0
    clock.cancel, clock.enough, clock.last_event = start_of(share.cancel), start_of(share.enough), Event.NONE.value
    clock.next_signal_check = now() + SECONDS_BETWEEN_SIGNAL_CHECKS if share.handles_signals else np.inf
    fill(clock.events, 0, EVENTS)
    fill(clock.work_on, 0.0, ACTIVITIES)
    sharing.thread, sharing.threads, sharing.board = share.thread, max(len(share.board), 1), start_of(share.board)
    sharing.posts, sharing.next_post = 0, FIRST_POST if sharing.threads > 1 else np.inf
    known, search.counts.given_dispersion = search.known, options.dispersion
    known.size, known.points, known.distance = len(watch.known), start_of(watch.known), watch.known_distance
    known.report = start_of(watch.report)


@kernel
def _multiply_block(search: Search, matrix: GramMatrix, queries: Queries, first: int, count: int) -> None:
    """Fill `search.products` for `count` vectors."""
    problem, metric, width = search.problem, search.problem.metric, search.problem.width
    for i in range(count):
        _turn_to(search, queries, first + i)
        out, search.product_places[i] = at(search.block, i * metric.stride), i * width
        if problem.affine:
            displace(metric, out, problem.vector, start_of(matrix.centre), matrix.scales[0])
            search.vector_scales[i] = matrix.scales[0]
        else:
            displace(metric, out, problem.vector, problem.zeros, 1.0)
            search.vector_scales[i] = normalise_beside(out, metric.stride, search.box.forced_length)
    panels = start_of(matrix.panels)
    multiply(search.block, count, metric.stride, panels, metric.d, 0, width, search.products, search.product_places)


@kernel
def _turn_to(search: Search, queries: Queries, row: int) -> None:
    """Make vector `row` the problem's, with its gaps."""
    problem, metric = search.problem, search.problem.metric
    problem.vector = at(start_of(queries.vectors), row * metric.d)
    if len(queries.missing):
        copy(problem.own_roots, problem.rows.metric.roots, metric.stride)
        for c in range(metric.d):
            problem.own_roots[c] *= not queries.missing[row, c]
        set_roots(metric, problem.own_roots, True)


@kernel
def _load_costs(search: Search, queries: Queries, row: int) -> None:
    best = search.best
    best.chooses_size, best.costs_add = len(queries.size_costs) > 0, len(queries.size_costs) > 0 and search.counts.is_on
    best.size_costs = at(start_of(queries.size_costs), row * queries.size_costs.shape[1])
    best.window = queries.window[row] if len(queries.window) else np.inf


@kernel
def _set_usable(search: Search, options: SearchOptions, member: int) -> None:
    problem = search.problem
    copy(problem.usable, problem.allowed, problem.width)
    if member >= 0:
        problem.usable[member] = 0.0
        for j in range(len(options.stand_ins)):
            if options.stand_ins[j] == member and j != member:
                problem.usable[j] = 1.0
                break
    if search.best.chooses_size and problem.included < options.k:
        for j in range(problem.n if search.best.size_costs[problem.included + 1] == np.inf else 0):
            problem.usable[j] *= problem.is_given[j]  # the criterion leaves no place, so no other point sets the scale


@kernel
def _pose(search: Search, matrix: GramMatrix, options: SearchOptions, i: int, is_like_last: bool) -> bool:
    """Pose the block's i-th vector. False if this matrix cannot serve it."""
    problem, rows = search.problem, search.problem.rows
    row: Reals = at(search.block, i * problem.metric.stride)
    products = at(search.products, i * problem.width)
    problem.doubtful, problem.vector_scale = problem.incomplete, search.vector_scales[i]
    problem.target = problem.zeros if problem.affine else row
    problem.loss_scale = 1.0 if search.counts.is_on else problem.vector_scale
    if search.counts.is_on:
        pose_counts(search)
        return True
    if problem.affine:
        is_posed = pose_affine(search, matrix, row, products)
    else:
        pose_linear(problem, matrix, products)
        is_posed = is_like_last or set_linear_heights(search, matrix)
    if not is_posed:
        return False
    if problem.incomplete and rows.correction_count:  # without those dimensions, the lost points may be in range
        return False
    set_prices(
        problem.prices, problem.width, problem.metric.stride, problem.signed, not rows.is_stored, rows.correction_count
    )
    if search.box.is_on:
        pose_box(search)
    scale = forced_scale(search) if search.box.is_on and problem.affine and problem.scale == 0 else problem.scale
    search.best.margin = 1e-13 * scale / (options.k + options.usable[problem.n])  # the origin has a weight too
    return True


@kernel
def _wants(search: Search, unseen: float) -> int:
    """What a second try would need."""
    if unseen < np.inf and search.clock.stopped == OUT_OF_WORK:
        return MORE_THREADS
    is_late = unseen < np.inf and search.clock.stopped != TOO_COARSE
    if is_late:
        return OWN_MATRIX if largest_blur(search) > _MISLEADING_BLUR else NOTHING
    return OWN_MATRIX if unseen < np.inf or hides_sets(search) else NOTHING
