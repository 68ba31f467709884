"""The compiled entry: each vector of a batch is posed, searched, refitted and written out."""

import numpy as np
from numpy.typing import NDArray

from nearspan.jit.compiler import entry, kernel
from nearspan.jit.interpreter import now, reraise
from nearspan.jit.memory import Reals, at, copy, fill, start_of
from nearspan.search import tree
from nearspan.search.clock import CANCELLED, GRACE, OFF_CENTRE, OUT_OF_TIME, RUNNING, SIGNALLED, look
from nearspan.search.driver.answer import write
from nearspan.search.driver.request import NEEDS_OWN_FRAME, Queries, SearchOptions, Share
from nearspan.search.found import Found
from nearspan.search.gram.matrix import GramMatrix, set_metric
from nearspan.search.gram.pair_table import open_table
from nearspan.search.heuristics import beam
from nearspan.search.incumbents import LIFT_ROUNDING, clear, finished, is_off_centre, keep, offer
from nearspan.search.lift import plant, pose_affine, pose_linear
from nearspan.search.refit import measure, polish, slope
from nearspan.search.sharing import FIRST_POST, sign_off
from nearspan.search.state import BEAM, UNTRIED, VECTORS_A_BLOCK, Search, Solution
from nearspan.search.vectors import displace, multiply, normalise
from nearspan.search.workspace import lay_out


@entry
def solve(
    frame: GramMatrix,
    ask: SearchOptions,
    batch: Queries,
    start: int,
    stop: int,
    share: Share,
    memory: NDArray[np.uint8],
    found: Found,
) -> float:
    """Answer vectors start..stop into the same rows of `found`. Returns the work that the last one took."""
    width, stride = len(frame.gram), len(frame.space.roots)
    search = lay_out(memory, width, stride, ask.k, ask.top, ask.signed)[0]
    _configure(search, frame, ask, share)
    problem, clock, d = search.problem, search.clock, search.problem.metric.d
    roots = search.root, search.scout
    for first in range(start, stop, VECTORS_A_BLOCK):
        began, count = now(), min(VECTORS_A_BLOCK, stop - first)
        for i in range(count):
            _make_row(search, frame, at(start_of(batch.vectors), (first + i) * d), at(search.block, i * stride))
        multiply(search.block, count, stride, start_of(frame.panels), d, width, search.products, width)
        ended = now()
        overhead = (ended - began) / count
        for i in range(count):
            row, began = first + i, ended - overhead
            seconds = max(min(batch.seconds[row], share.deadline - began), 0.0)
            clock.work, clock.next_look, clock.deadline = 0.0, GRACE if began < share.deadline else 0.0, began + seconds
            clock.stopped, clock.work_limit = RUNNING, share.work_limit
            problem.vector = at(start_of(batch.vectors), row * d)
            search.best.may_recentre = seconds > 2 * ask.recentre_seconds
            search.root, search.scout = roots
            search.best.count = 0
            if _pose(search, frame, ask, i, batch.members[row] if len(batch.members) else -1):
                write(search, ask, _run(search, seconds), found, row)
            else:
                found.status[row, 0] = NEEDS_OWN_FRAME
            sign_off(search)
            ended = now()
            found.seconds[row] = ended - began
            if clock.cancel[0] or ended >= clock.next_signal_check:
                look(clock)
            if clock.stopped >= CANCELLED:
                reraise(clock.stopped == SIGNALLED)
                return clock.work
    return clock.work


@kernel
def _configure(search: Search, frame: GramMatrix, ask: SearchOptions, share: Share) -> None:
    problem, best, clock = search.problem, search.best, search.clock
    set_metric(problem.metric, frame.space)
    problem.n, problem.width, problem.k = len(frame.space.points), len(frame.gram), ask.k
    problem.signed, problem.affine, problem.grouped = ask.signed, ask.affine, len(ask.groups) > 0
    problem.points, problem.scales = start_of(frame.space.points), start_of(frame.scales)
    problem.gram, problem.diagonal = start_of(frame.gram), start_of(frame.diagonal)
    open_table(search.stored, ask.table, problem.n)
    problem.shift, search.stored_unit = start_of(frame.shift), ask.table.unit
    fill(problem.zeros, 0.0, problem.metric.stride)
    fill(problem.is_given, 0.0, problem.width)
    fill(problem.groups, -2.0, problem.width)
    for j in range(len(ask.groups)):
        problem.groups[j] = ask.groups[j]
    fill(problem.usable, 0.0, problem.width)
    problem.incomplete, problem.given_count = False, len(ask.given)
    for j in range(problem.n + 1):
        problem.usable[j] = ask.usable[j] & ~frame.lost[j]
        problem.incomplete |= ask.usable[j] & frame.lost[j]
    for g in range(len(ask.given)):
        problem.given[g], problem.is_given[ask.given[g]] = ask.given[g], 1.0
    best.top, best.shrink = ask.top, 1 / (1 + ask.epsilon) ** 2
    clock.cancel, clock.enough = start_of(share.cancel), start_of(share.enough)
    clock.next_signal_check = now() + 0.05 if share.handles_signals else np.inf
    search.rules, search.thread, search.threads = ask.rules, share.thread, max(len(share.board), 1)
    search.has_own_frame = ask.recentre_seconds == 0
    search.board, search.posts = start_of(share.board), 0
    search.next_post = FIRST_POST if search.threads > 1 else np.inf


@kernel
def _make_row(search: Search, frame: GramMatrix, vector: Reals, row: Reals) -> float:
    """The vector as it enters the matrix product. Returns its scale."""
    problem = search.problem
    if problem.affine:
        displace(problem.metric, row, vector, start_of(frame.centre), frame.scales[0])
        return float(frame.scales[0])
    displace(problem.metric, row, vector, problem.zeros, 1.0)
    return normalise(row, problem.metric.stride)


@kernel
def _pose(search: Search, frame: GramMatrix, ask: SearchOptions, i: int, member: int) -> bool:
    """Pose the block's i-th vector. False if this frame cannot serve it."""
    problem, usable = search.problem, search.spans
    row, products = at(search.block, i * problem.metric.stride), at(search.products, i * problem.width)
    problem.vector_scale = _make_row(search, frame, problem.vector, row)
    places = ask.k
    for g in range(problem.given_count):
        places -= problem.given[g] < problem.n
    copy(usable, problem.usable, problem.width)
    problem.doubtful, problem.blur = problem.incomplete, 0.0
    if member >= 0:
        usable[member] = 0.0
        for j in range(len(ask.stand_ins)):
            if ask.stand_ins[j] == member and j != member:
                usable[j] = 1.0
                break
    if problem.affine:
        problem.target = problem.zeros
        if not pose_affine(search, frame, row, products, usable):
            return False
    else:
        problem.target = row
        pose_linear(search, frame, products, usable)
    search.best.margin = 1e-13 * problem.scale / ask.k
    search.root, search.scout = plant(search, search.root, usable, places), plant(search, search.scout, usable, places)
    search.shared_places = 2 if places <= 3 else max(3, places // 2)  # deep enough for many subtrees to share out
    return True


@kernel
def _offer_simplest(search: Search) -> Solution:
    """The nearest point, or no point at all."""
    trial = search.trial
    trial.size, trial.points[0], trial.weights[0] = int(search.problem.affine), search.problem.nearest, 1.0
    offer(search)
    return trial


@kernel
def _run(search: Search, seconds: float) -> float:
    """Search. Returns a value of the Gram problem that no unseen set goes below: infinite if the goal is proven."""
    best, clock = search.best, search.clock
    may_recentre, best.may_recentre = best.may_recentre, False  # an exact fit, which needs none, is often a step away
    search.root.bounding, search.hot.count, search.aside_count = UNTRIED, 0, 0
    clear(search)
    _offer_simplest(search)
    if best.goal > 0 and search.problem.target_squared > 0:
        beam.start(search)
        if search.threads > 1:
            beam.widen(search, 1e7)
        best.may_recentre = may_recentre
        if may_recentre and best.count == best.top and is_off_centre(search) and clock.stopped < CANCELLED:
            clock.stopped = OFF_CENTRE
        if not finished(search) and not _spans_all(search):
            tree.prove(search)
    if best.count == 0:
        keep(search, _offer_simplest(search))
    if best.goal <= 0 or clock.stopped == RUNNING:
        return np.inf
    if clock.stopped != OUT_OF_TIME or seconds == 0:
        return 0.0
    clock.stopped, clock.deadline, clock.work_limit = RUNNING, clock.deadline + seconds / 10 + 2e-4, np.inf
    bound = max(tree.lower_bound(search) - LIFT_ROUNDING * search.problem.target_squared, 0.0)
    return np.inf if bound >= best.goal else bound


@kernel
def _spans_all(search: Search) -> bool:
    """Whether the best fit's residual is orthogonal to every candidate, as it is when k reaches the points' rank.

    Then no fit is nearer, while so many tie that no filter would pass them by.
    """
    problem, fit, root = search.problem, search.best.fits, search.root
    if not (problem.signed and search.best.top == 1 and root.places > 2 and search.rules & BEAM):
        return False
    for tolerance in (1e-6, 1e-13 / problem.k):  # the refit is paid for only if the test nearly holds without it
        if tolerance < 1e-6:
            polish(search, fit)
        measure(search, fit)
        for j in range(problem.n + 1):
            if root[-root.depth].open[j] > 0 and not slope(search, fit, j) <= tolerance * np.sqrt(problem.scale):
                return False
    return True
