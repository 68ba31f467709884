"""Stepping a batch through an hnswlib index in blocks, which bound the memory and spread over the threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from time import monotonic

import numpy as np

from nearspan.core.control import Cancel, Control
from nearspan.search.found import Found
from nearspan.search.task import Task

_POLL_SECONDS = 0.05


def in_blocks(search: Callable[[Task], Found], task: Task, largest: int) -> Found:
    """Answer the task by calling `search` on at most `largest` vectors at a time. A lone block gets all the threads."""
    m, control = len(task.vectors), task.control
    size = max(min(largest, -(-m // control.threads)), 1)
    blocks = [slice(start, start + size) for start in range(0, m, size)]

    def timed(block: Task) -> Found:
        start = monotonic()
        found = search(block)
        found.seconds[:] = (monotonic() - start) / len(block.vectors)
        return found

    if len(blocks) == 1:
        return timed(task)
    found, done, stop = Found.empty(m, task.top, task.k), np.zeros(len(blocks)), Cancel()

    def work(number: int) -> None:
        part = replace(task.rows(blocks[number]), control=Control(1, stop, partial(done.__setitem__, number)))
        found.put(blocks[number], timed(part))
        done[number] = 1.0

    with ThreadPoolExecutor(control.threads) as threads:
        try:
            for future in [threads.submit(work, number) for number in range(len(blocks))]:
                while not wait([future], _POLL_SECONDS).done:
                    control.report(float(done.mean()))
                future.result()
                control.report(float(done.mean()))
        finally:
            stop.set()  # a cancel, a failure or Ctrl-C must not wait for the blocks under way
            threads.shutdown(cancel_futures=True)
    return found
