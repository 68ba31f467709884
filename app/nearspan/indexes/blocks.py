"""Stepping a batch through an hnswlib index in blocks, which bound the memory and spread over the threads."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from nearspan.core.control import Control
from nearspan.core.threads import for_each
from nearspan.search.found import Found
from nearspan.search.task import Task


def in_blocks(search: Callable[[Task], Found], task: Task, largest: int) -> Found:
    """Answer the task by calling `search` on at most `largest` vectors at a time. A lone block gets all the threads."""
    m = len(task.vectors)
    size = max(min(largest, -(-m // task.control.threads)), 1)

    def timed(block: Task) -> Found:
        start = monotonic()
        found = search(block)
        found.seconds[:] = (monotonic() - start) / len(block.vectors)
        return found

    if m <= size:
        return timed(task)
    found = Found.empty(m, task.top, task.k)

    def work(number: int, control: Control) -> None:
        rows = slice(number * size, (number + 1) * size)
        found.put(rows, timed(replace(task.rows(rows), control=control)))

    for_each(-(-m // size), work, task.control)
    return found
