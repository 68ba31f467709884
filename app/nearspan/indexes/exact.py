"""Running the exact search on a frame: its masks, its threads, and a second try for vectors that need one."""

import threading
from collections.abc import Callable
from dataclasses import replace
from math import comb
from time import monotonic

import numpy as np

from nearspan.arrays import Bools, Ints
from nearspan.fits import OPTIMAL, UNPROVEN, WITHIN_EPSILON
from nearspan.indexes.protocol import Found, Task
from nearspan.options import AFFINE, NON_NEGATIVE
from nearspan.search import workspace
from nearspan.search.batch import NEEDS_OWN_FRAME, NEEDS_THREADS, Ask, Batch, Share, solve
from nearspan.search.frame import Frame, Space, affine_frame, read_only
from nearspan.search.state import ALL_RULES, COPIES, VECTORS_A_BLOCK

_NONE = np.empty(0, np.int64)
_SOLO_WORK = 2e6  # a proof that takes longer than these nanoseconds is worth dividing
_WORTH_A_THREAD = 4e5
_CHUNK_SECONDS = 0.01


def search(frame: Frame, task: Task, rules: int = ALL_RULES) -> Found:
    """Answer every vector of the task. Tests and benchmarks turn `rules` off to get the plain scan."""
    m, threads = len(task.vectors), task.control.threads
    run = _Run(frame, task, rules)
    found = Found.empty(m, task.top, task.k)
    run.each(found, _SOLO_WORK if m < threads and run.ask.k - len(task.include) > 2 else np.inf)
    if found.status[:, 0].min() >= 0:
        return found
    for row in np.flatnonzero(found.status[:, 0] == NEEDS_THREADS):
        rows = slice(row, row + 1)
        found.put(rows, _again(found.rows(rows), task.rows(rows), lambda one: _Run(frame, one, rules).together()))

    def recentre(row: int) -> None:
        rows = slice(row, row + 1)
        alone = replace(task.control.silent(), threads=max(1, threads // len(far)))
        one = replace(task.rows(rows), control=alone)
        found.put(rows, _again(found.rows(rows), one, lambda one: about_vector(frame.space, one, rules)))

    far = np.flatnonzero(found.status[:, 0] == NEEDS_OWN_FRAME).tolist()
    waiting = iter(far)

    def work(thread: int) -> None:
        for row in waiting:
            recentre(row)

    try:
        _in_threads(min(threads if frame.gram.nbytes < 1 << 27 else 1, len(far)), work, lambda: [*waiting])
    finally:
        task.control.report(1.0)
    return found


def about_vector(space: Space, task: Task, rules: int = ALL_RULES) -> Found:
    """Answer one affine query on a frame centred on its vector, which is always accurate enough."""
    began = monotonic()
    near = _usable(task, len(space.points))
    if task.members is not None:
        near[task.members] = False
    frame = affine_frame(space, task.vectors[0], task.control.silent(), near)
    building = monotonic() - began
    found = search(frame, replace(task, seconds=np.maximum(task.seconds - building, 0.0)), rules)
    found.seconds[:] += building
    return found


def _again(first: Found, task: Task, search: Callable[[Task], Found]) -> Found:
    """Search one vector again in the time that is left, keeping the first try's fits where they are better."""
    second = search(replace(task, seconds=np.maximum(task.seconds - first.seconds, 0.0), control=task.control.silent()))
    second.seconds[:] += first.seconds
    return _merge([second], task, first) if second.status.max() == UNPROVEN else second


def _merge(shares: list[Found], task: Task, *others: Found) -> Found:
    """The best distinct fits that `shares` and `others` found for one vector, with what the shares prove together."""
    fits: dict[frozenset[int], tuple[Found, int]] = {}
    ranked = [(found, rank) for found in (*shares, *others) for rank in range(task.top) if found.distance[0, rank] >= 0]
    for found, rank in sorted(ranked, key=lambda fit: fit[0].distance[0, fit[1]]):
        fits.setdefault(frozenset(found.indices[0, rank][found.weights[0, rank] != 0].tolist()), (found, rank))
    merged = Found.empty(1, task.top, task.k)
    for place, (found, rank) in enumerate(list(fits.values())[: task.top]):
        for mine, theirs in zip(merged[:-1], found[:-1], strict=True):
            mine[0, place] = theirs[0, rank]
    # What a share proves is in its last rank: no set that it was given and did not list is nearer than this.
    floor = min(np.inf if found.status[0, -1] == OPTIMAL else found.lower_bound[0, -1] for found in shares)
    exact = merged.exact()
    optimal = exact | (np.nan_to_num(merged.distance, nan=np.inf) <= floor)
    near = merged.distance <= (1 + task.epsilon) * floor
    merged.status[:] = np.where(optimal, OPTIMAL, np.where(near, WITHIN_EPSILON, UNPROVEN))
    merged.lower_bound[:] = np.where(exact, 0.0, np.minimum(merged.distance, floor))
    merged.seconds[:] = max(found.seconds[0] for found in shares)
    return merged


def _usable(task: Task, n: int) -> Bools:
    """The points that may be used, and then the origin."""
    usable = np.empty(n + 1, np.bool_)
    usable[:n], usable[n] = len(task.include) < task.k and (True if task.allowed is None else task.allowed), task.origin
    if len(task.include):
        if task.groups is not None:
            usable[:n] &= ~np.isin(task.groups, task.groups[task.include])
        usable[task.include] = True
    return usable


def _stand_ins(frame: Frame, task: Task, usable: Bools) -> Ints:
    """For each usable point, its first usable copy (of its own group, under `one_per_group`). -1 for the others."""
    points = np.setdiff1d(np.flatnonzero(usable[:-1]), task.include, assume_unique=True)
    keys = frame.originals[points] + (0 if task.groups is None else task.groups[points] * len(usable))
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    stand_ins = np.full(len(usable), -1)
    stand_ins[points] = points[first[kind]]
    return stand_ins


class _Run:
    def __init__(self, frame: Frame, task: Task, rules: int) -> None:
        n, d = frame.space.points.shape
        usable, stand_ins = _usable(task, n), _NONE
        incomplete = frame.has_lost and bool((usable & frame.lost).any())
        if incomplete:
            usable &= ~frame.lost
        if frame.has_copies and task.top == 1 and rules & COPIES:  # among alternatives, each copy counts
            stand_ins = _stand_ins(frame, task, usable)
            usable &= (stand_ins < 0) | (stand_ins == np.arange(n + 1))
        k = min(task.k, n if task.groups is None else len(np.unique(task.groups)))
        signed, given = task.family not in NON_NEGATIVE, np.append(task.include, n) if task.origin else task.include
        groups = _NONE if task.groups is None else task.groups
        self.ask = Ask(
            k, task.top, signed, task.family in AFFINE, float(task.epsilon), usable, stand_ins, groups, given,
            incomplete, rules, 2e-4 + n * n * (d + 60) * 3e-11,
        )  # fmt: skip
        self.frame, self.control = frame, task.control
        self.task = task
        members = _NONE if task.members is None else np.ascontiguousarray(task.members)
        self.batch = Batch(read_only(np.ascontiguousarray(task.vectors)), np.ascontiguousarray(task.seconds), members)
        self.memory_size = workspace.size(len(frame.gram), len(frame.space.roots), k, task.top, signed)
        self.enough = np.full(1, np.inf)

    def _share(self, work_limit: float = np.inf, thread: int = 0, threads: int = 1) -> Share:
        is_main = threading.current_thread() is threading.main_thread()
        return Share(self.control.cancel.flag, self.enough, is_main, work_limit, thread, threads)

    def _abandon(self) -> None:
        self.enough[0] = -1.0

    def each(self, found: Found, work_limit: float) -> None:
        """The threads take vectors in chunks, which grow while they are quick and shrink toward the end."""
        m, (n, d) = len(found.seconds), self.frame.space.points.shape
        cheap = m * (n * d / 30 + comb(n, min(self.ask.k, 4, n // 2)) / 20 + 1000) < _WORTH_A_THREAD
        threads = 1 if cheap else min(self.control.threads, m)
        lock, taken, done = threading.Lock(), 0, 0

        def work(thread: int) -> None:
            nonlocal taken, done
            share, memory = self._share(work_limit), np.empty(self.memory_size, np.uint8)
            size = m if cheap else 4 if m >= 16 * threads else 1
            while taken < m and self.enough[0] > 0:
                with lock:
                    start = taken
                    taken = stop = min(
                        m, start + (size if threads == 1 else min(size, (m - start) // (2 * threads) + 1))
                    )
                began = monotonic()
                solve(self.frame, self.ask, self.batch, start, stop, share, memory, found)
                pace = (monotonic() - began + 1e-9) / max(stop - start, 1)
                size = max(1, min(8 * size, int(_CHUNK_SECONDS / pace), 8 * VECTORS_A_BLOCK))
                with lock:
                    done += stop - start
                (self.control if thread == 0 else self.control.silent()).report(done / m)

        _in_threads(threads, work, self._abandon)

    def together(self) -> Found:
        """All threads divide the proof for one vector."""
        threads, task = self.control.threads, self.task
        shares, works = [Found.empty(1, task.top, task.k) for _ in range(threads)], np.full(threads, np.inf)

        def work(thread: int) -> None:
            found, memory = shares[thread], np.empty(self.memory_size, np.uint8)
            spent = solve(self.frame, self.ask, self.batch, 0, 1, self._share(np.inf, thread, threads), memory, found)
            if found.exact()[0, -1] or found.status[0, 0] == NEEDS_OWN_FRAME:
                works[thread] = spent  # this settles the matter, unless another thread does so with less work
                self.enough[0] = min(self.enough[0], spent)

        _in_threads(threads, work, self._abandon)
        self.control.report(1.0)
        return shares[works.argmin()] if works.min() < np.inf else _merge(shares, task)


def _in_threads(count: int, work: Callable[[int], None], abandon: Callable[[], object]) -> None:
    """Run work(0) here and the rest in new threads. If one fails, or on Ctrl-C, `abandon` must end the others soon."""
    if count <= 1:
        work(0)
        return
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
