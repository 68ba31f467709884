"""Calling the compiled search from one or more threads."""

import threading
from time import monotonic

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.core.control import Control
from nearspan.core.threads import in_threads
from nearspan.jit.memory import aligned
from nearspan.search import costs, workspace
from nearspan.search.audit import POISON, Audit, AuditFailure, new_report, read_report
from nearspan.search.certificate import certify, union_of_shares
from nearspan.search.driver.batch import solve
from nearspan.search.driver.options import NONE
from nearspan.search.driver.request import NOTHING, OWN_MATRIX, Queries, SearchOptions, Share, Watch
from nearspan.search.driver.solvers import load_solvers
from nearspan.search.found import Found
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.gram.metric import read_only
from nearspan.search.gram.rows import FEWEST_SLOTS
from nearspan.search.sharing import new_board
from nearspan.search.task import Task
from nearspan.search.vectors import ROWS_A_PRODUCT

_CHUNK_SECONDS = 0.01
_NO_GAPS = np.empty((0, 0), np.bool_)
_NO_COSTS, _NO_WINDOW = np.empty((0, 0)), np.empty(0)
_NO_BOARD = new_board(0)
_UNWATCHED = Watch(NONE, 0.0, NONE, NONE, np.empty(0))


class Runner:
    """A task on one matrix. Each thread may keep `row_bytes` of Gram rows, beyond the few that it must."""

    def __init__(self, matrix: GramMatrix, options: SearchOptions, task: Task, row_bytes: int = 0) -> None:
        self.matrix, self.options, self.task = matrix, options, task
        load_solvers(task.counts, options.boxed)
        self.queries = Queries(
            read_only(np.ascontiguousarray(task.vectors)),
            np.ascontiguousarray(task.seconds),
            NONE if task.members is None else np.ascontiguousarray(task.members),
            _NO_GAPS if task.missing is None else np.ascontiguousarray(task.missing),
            _NO_COSTS if task.size_costs is None else np.ascontiguousarray(task.size_costs),
            _NO_WINDOW if task.window is None else np.ascontiguousarray(task.window),
            np.zeros(len(task.vectors), np.int64),
        )
        self.enough = np.array([np.inf])
        width, keeps_rows = len(matrix.diagonal), task.missing is not None or not matrix.is_stored
        corrections = 0 if task.missing is None else int(task.missing.sum(axis=1).max()) + 1
        slots = FEWEST_SLOTS + min(row_bytes // (8 * width), width) if keeps_rows else 0
        guard = 0 if task.audit is None else task.audit.guard
        sizes = width, len(matrix.space.roots), options.k, options.top, options.signed, task.counts, options.boxed
        self.layout, self.nbytes = workspace.plan(*sizes, corrections, slots, guard)

    def each(self, found: Found, work_limit: float) -> None:
        """The threads take vectors in chunks, which grow while they are quick and shrink toward the end."""
        m, (n, d), control = len(found.seconds), self.matrix.space.points.shape, self.task.control
        if m == 1 or m * costs.query_work(n, d, self.options.k) < costs.WORTH_A_THREAD:
            Worker(self, control).solve(found, 0, m, work_limit)
            control.report(1.0)
            return
        threads, lock, taken, done = min(control.threads, m), threading.Lock(), 0, 0

        def work(_: int, own: Control) -> None:
            nonlocal taken, done
            worker, size = Worker(self, own), 4 if m >= 16 * threads else 1
            while taken < m:
                with lock:
                    start = taken
                    fair = size if threads == 1 else (m - start) // (2 * threads) + 1
                    taken = stop = min(m, start + min(size, fair))
                began = monotonic()
                worker.solve(found, start, stop, work_limit)
                pace = (monotonic() - began + 1e-9) / max(stop - start, 1)
                size = max(1, min(8 * size, int(_CHUNK_SECONDS / pace), 16 * ROWS_A_PRODUCT))
                if pace < _CHUNK_SECONDS / 2:
                    size += -size % 4  # the matrix product takes four at the price of one
                with lock:
                    done += stop - start
                own.report(0.0)

        in_threads(threads, work, control, lambda: done / m)

    def together(self) -> Found:
        """All the threads divide the proof for one vector."""
        task, threads = self.task, self.task.control.threads
        shares, board = [Found.empty(1, task.top, task.k) for _ in range(threads)], new_board(threads)
        wants, settled_at = np.zeros((threads, 1), np.int64), [np.inf] * threads

        def work(thread: int, own: Control) -> None:
            try:
                worker = Worker(self, own, self.queries._replace(wants=wants[thread]))
                spent = worker.solve(shares[thread], 0, 1, thread=thread, board=board)
            except BaseException:
                self.enough[0] = -1.0  # or the others would wait for this thread's posts
                raise
            own.report(0.0)
            if shares[thread].merit[0, -1] == 0 or wants[thread, 0] == OWN_MATRIX:
                settled_at[thread] = spent  # this settles the matter, unless another thread does so with less work
                self.enough[0] = min(self.enough[0], spent)

        in_threads(threads, work, task.control)
        first = int(np.argmin(settled_at))
        if settled_at[first] == np.inf:
            self.queries.wants[0] = NOTHING
            return union_of_shares(shares, task.epsilon)
        self.queries.wants[0], shares[first].floor[0] = wants[first, 0], 0.0
        return certify(shares[first], task.epsilon)


class Worker:
    """One thread's memory for a runner's task. It keeps Gram rows from one call of `solve` to the next."""

    def __init__(self, runner: Runner, control: Control, queries: Queries | None = None) -> None:
        self._runner, self._control, self._queries = runner, control, queries or runner.queries
        self._is_new, self._is_main = True, threading.current_thread() is threading.main_thread()
        if runner.layout.guard:
            self._memory = aligned(runner.nbytes, dtype=np.uint8)
            self._memory[:] = POISON
        else:
            self._memory = np.empty(runner.nbytes, np.uint8)

    def solve(
        self, found: Found, start: int, stop: int, work: float = np.inf, thread: int = 0, board: Floats = _NO_BOARD
    ) -> float:
        """Answer vectors start..stop, each within `work`. Returns the work that the last one took."""
        runner, audit = self._runner, self._runner.task.audit
        share = Share(
            self._memory,
            runner.layout,
            self._is_new,
            self._control.cancel.flag,
            runner.enough,
            self._is_main,
            runner.task.deadline,
            work,
            thread,
            board,
        )
        self._is_new, watch = False, _UNWATCHED if audit is None else self._watch(audit)
        spent = solve(runner.matrix, runner.options, self._queries, start, stop, share, watch, found)
        if audit is not None:
            self._check(audit, watch)
        return spent

    def _watch(self, audit: Audit) -> Watch:
        report = new_report(self._runner.layout.k)
        return Watch(
            audit.known, audit.known_distance, report, np.zeros_like(audit.events), np.zeros_like(audit.work_on)
        )

    def _check(self, audit: Audit, watch: Watch) -> None:
        with audit.lock:
            audit.events += watch.events
            audit.work_on += watch.work_on
        if audit.guard:
            ends = workspace.buffer_ends(self._runner.layout)
            overrun = (self._memory[ends[:, np.newaxis] + np.arange(audit.guard)] != POISON).any(axis=1)
            if overrun.any():
                raise AuditFailure(f"The search wrote past the end of buffer {overrun.argmax()}.")
        read_report(watch.report)
