"""Running the exact search on a frame, with a second try for the vectors that need one."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

import numpy as np

from nearspan.core.fits import UNPROVEN
from nearspan.search.driver.merge import merge
from nearspan.search.driver.options import ask_for, usable_points
from nearspan.search.driver.request import NEEDS_OWN_FRAME, OUT_OF_ITS_WORK
from nearspan.search.driver.run import Runner, in_threads
from nearspan.search.found import Found
from nearspan.search.gram.matrix import GramMatrix, Space, vector_frame
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.state import ALL_RULES
from nearspan.search.task import Task

SOLO_WORK = 1e6  # a proof that takes longer than these nanoseconds is worth dividing among idle threads
_SMALL_FRAME = 1 << 27  # bytes: each thread may hold one such at a time


def search(
    frame: GramMatrix, task: Task, table: PairTable | None = None, rules: int = ALL_RULES, own_frame: bool = False
) -> Found:
    """Answer every vector of the task. Tests and benchmarks turn `rules` off to get the plain scan."""
    m, threads = len(task.vectors), task.control.threads
    ask = ask_for(frame, task, table, rules, own_frame)
    found = Found.empty(m, task.top, task.k)
    Runner(frame, ask, task).each(found, SOLO_WORK if m < threads and ask.k - len(task.include) > 2 else np.inf)
    if found.status.min() >= 0:
        return found
    for row in np.flatnonzero(found.status[:, 0] == OUT_OF_ITS_WORK).tolist():
        _again(found, task, row, threads, lambda one: Runner(frame, ask, one).together())
    far = np.flatnonzero(found.status[:, 0] == NEEDS_OWN_FRAME).tolist()
    at_once = max(1, min(threads, len(far))) if frame.gram.nbytes < _SMALL_FRAME else 1
    waiting = iter(far)

    def recentre(_: int) -> None:
        for row in waiting:
            _again(found, task, row, threads // at_once, lambda one: _about_vector(frame.space, one, rules))

    in_threads(at_once, recentre, abandon=far.clear)
    return found


def _again(found: Found, task: Task, row: int, threads: int, search: Callable[[Task], Found]) -> None:
    """Search one vector again in the time that is left, keeping the first try's fits where they are better."""
    rows = slice(row, row + 1)
    first, control = found.rows(rows), replace(task.control.silent(), threads=threads)
    second = search(
        replace(task.rows(rows), seconds=np.maximum(task.seconds[rows] - first.seconds, 0), control=control)
    )
    second.seconds[:] += first.seconds
    unfinished = second.status.min() >= 0 and second.status.max() == UNPROVEN
    found.put(rows, merge([second], task, first) if unfinished else second)


def _about_vector(space: Space, task: Task, rules: int) -> Found:
    """Answer one affine query on a frame centred on its vector, which is always accurate enough."""
    began = monotonic()
    usable = usable_points(task, len(space.points))
    if task.members is not None:
        usable[task.members] = False
    frame = vector_frame(space, task.vectors[0], usable, task.control)
    building = monotonic() - began
    found = search(frame, replace(task, seconds=np.maximum(task.seconds - building, 0.0)), None, rules, own_frame=True)
    found.seconds[:] += building
    return found
