"""Calling the compiled search from one or more threads."""

import threading
from collections.abc import Callable
from math import comb
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from nearspan.search import workspace
from nearspan.search.driver.batch import solve
from nearspan.search.driver.merge import merge
from nearspan.search.driver.options import NONE
from nearspan.search.driver.request import NEEDS_OWN_FRAME, Queries, SearchOptions, Share
from nearspan.search.found import Found
from nearspan.search.gram.matrix import GramMatrix, read_only
from nearspan.search.sharing import new_board
from nearspan.search.state import VECTORS_A_BLOCK
from nearspan.search.task import Task

_WORTH_A_THREAD = 4e5  # nanoseconds
_CHUNK_SECONDS = 0.01


class Runner:
    def __init__(self, frame: GramMatrix, ask: SearchOptions, task: Task) -> None:
        self._frame, self._ask, self._task = frame, ask, task
        members = NONE if task.members is None else np.ascontiguousarray(task.members)
        self._batch = Queries(
            read_only(np.ascontiguousarray(task.vectors)), np.ascontiguousarray(task.seconds), members
        )
        self._enough = np.array([np.inf])
        self._board = new_board(0)

    def memory(self) -> NDArray[np.uint8]:
        """Room for one thread's search."""
        frame, ask = self._frame, self._ask
        return np.empty(workspace.size(len(frame.gram), len(frame.space.roots), ask.k, ask.top, ask.signed), np.uint8)

    def solve(
        self, found: Found, start: int, stop: int, memory: NDArray[np.uint8], work: float = np.inf, thread: int = 0
    ) -> float:
        is_main = threading.current_thread() is threading.main_thread()
        share = Share(
            self._task.control.cancel.flag, self._enough, is_main, self._task.deadline, work, thread, self._board
        )
        return solve(self._frame, self._ask, self._batch, start, stop, share, memory, found)

    def _abandon(self) -> None:
        self._enough[0] = -1.0

    def each(self, found: Found, work_limit: float) -> None:
        """The threads take vectors in chunks, which grow while they are quick and shrink toward the end."""
        m, (n, d), control = len(found.seconds), self._frame.space.points.shape, self._task.control
        if m == 1 or m * (n * d / 30 + comb(n, min(self._ask.k, 4, n // 2)) / 20 + 1000) < _WORTH_A_THREAD:
            self.solve(found, 0, m, self.memory(), work_limit)
            control.report(1.0)
            return
        threads, lock, taken, done = min(control.threads, m), threading.Lock(), 0, 0

        def work(thread: int) -> None:
            nonlocal taken, done
            memory, size = self.memory(), 4 if m >= 16 * threads else 1
            while taken < m and self._enough[0] > 0:
                with lock:
                    start = taken
                    fair = size if threads == 1 else (m - start) // (2 * threads) + 1
                    taken = stop = min(m, start + min(size, fair))
                began = monotonic()
                self.solve(found, start, stop, memory, work_limit)
                pace = (monotonic() - began + 1e-9) / max(stop - start, 1)
                size = max(1, min(8 * size, int(_CHUNK_SECONDS / pace), 16 * VECTORS_A_BLOCK))
                if pace < _CHUNK_SECONDS / 2:
                    size += -size % 4  # the matrix product takes four at the price of one
                with lock:
                    done += stop - start
                (control if thread == 0 else control.silent()).report(done / m)

        in_threads(threads, work, self._abandon)

    def together(self) -> Found:
        """All the threads divide the proof for one vector."""
        task, threads = self._task, self._task.control.threads
        shares, works = [Found.empty(1, task.top, task.k) for _ in range(threads)], [np.inf] * threads
        self._board = new_board(threads)

        def work(thread: int) -> None:
            found = shares[thread]
            spent = self.solve(found, 0, 1, self.memory(), thread=thread)
            if found.exact()[0, -1] or found.status[0, 0] == NEEDS_OWN_FRAME:
                works[thread] = spent  # this settles the matter, unless another thread does so with less work
                self._enough[0] = min(self._enough[0], spent)

        in_threads(threads, work, self._abandon)
        task.control.report(1.0)
        return shares[works.index(min(works))] if min(works) < np.inf else merge(shares, task)


def in_threads(count: int, work: Callable[[int], None], abandon: Callable[[], object]) -> None:
    """Run work(0) here and the rest in new threads. If one fails, or on Ctrl-C, `abandon` must end the others soon."""
    failures: list[BaseException] = []

    def guarded(thread: int) -> None:
        try:
            work(thread)
        except BaseException as error:
            failures.append(error)
            abandon()

    helpers = [threading.Thread(target=guarded, args=(thread,), daemon=True) for thread in range(1, count)]
    try:
        for helper in helpers:
            helper.start()
        work(0)
        for helper in helpers:
            helper.join()
    except BaseException:
        abandon()
        raise
    if failures:
        raise failures[0]
