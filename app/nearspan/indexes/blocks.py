"""Stepping a batch through an hnswlib index in blocks, which bound the memory and spread over the threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from time import monotonic

from nearspan.control import Control
from nearspan.indexes.protocol import Found, Task


def in_blocks(search: Callable[[Task], Found], task: Task, largest: int) -> Found:
    """Answer the task by calling `search` with one thread on at most `largest` vectors at a time."""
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
    quiet = replace(task, control=Control(1, control.cancel))
    found = Found.empty(m, task.top, task.k)
    with ThreadPoolExecutor(control.threads) as threads:
        try:
            for rows, part in zip(blocks, threads.map(lambda rows: timed(quiet.rows(rows)), blocks), strict=True):
                found.put(rows, part)
                control.report(min(rows.stop / m, 1.0))
        finally:
            threads.shutdown(cancel_futures=True)
    return found
