"""Splitting a query into the searches that answer it: by size, by pattern of missing dimensions, and by time."""

from dataclasses import replace
from time import monotonic

import numpy as np

from nearspan.core.arrays import Bools, Ints
from nearspan.core.fits import NO_DATA, OPTIMAL, UNPROVEN
from nearspan.indexes.protocol import Structure
from nearspan.search.found import Found
from nearspan.search.task import Task


def search_within(structure: Structure, task: Task, missing: Bools | None, sizes: range, cap: float) -> list[Found]:
    """`search` within `cap` seconds in all. Each vector gets an equal share, and those cut short share what is left."""
    end = monotonic() + cap
    task, rows, share = replace(task, deadline=end), np.arange(len(task.vectors)), 0.0
    answers: list[Found] = []
    while len(rows):
        earlier, share = share, max(end - monotonic(), 0.0) / _waves(rows, missing, task.control.threads)
        if answers and share < 2 * earlier:  # a search starts afresh, so less would gain little
            break
        part = task.rows(rows) if answers else task
        part = replace(part, seconds=np.minimum(part.seconds, share))
        found = search(structure, part, None if missing is None else missing[rows], sizes)
        if answers:
            for old, new in zip(answers, found, strict=True):
                better = (new.status[:, 0] < old.status[rows, 0]) | (new.distance[:, 0] <= old.distance[rows, 0])
                old.put(rows[better], new.rows(better))
        else:
            answers, task = found, replace(task, control=task.control.silent())
        unproven = np.any([(size.status == UNPROVEN).any(axis=1) for size in found], axis=0)
        spent = np.sum([size.seconds for size in found], axis=0)
        rows = rows[unproven & (share < task.seconds[rows]) & (spent > share / (2 * len(sizes))) & (share > 0)]
    return answers or search(structure, task, missing, sizes)


def search(structure: Structure, task: Task, missing: Bools | None, sizes: range) -> list[Found]:
    """The fits at each of `sizes`. `missing` marks the m x d values that the vectors lack."""
    m, d = task.vectors.shape
    if m == 0:
        return [Found.empty(0, task.top, size) for size in sizes]
    if missing is None:
        return _search_sizes(structure, task, sizes)
    answers, done = [Found.empty(m, task.top, size) for size in sizes], 0
    shared = np.ones(d) if task.dimension_weights is None else task.dimension_weights
    for rows in _same_pattern(missing):
        lacks = missing[rows[0]]
        weights = np.where(lacks, 0.0, shared) if lacks.any() else task.dimension_weights
        if weights is not None and not weights.any():
            for found in answers:
                found.status[rows] = NO_DATA
        else:
            control = task.control.part(done / m, (done + len(rows)) / m)
            part = replace(task.rows(rows), dimension_weights=weights, control=control)
            for found, piece in zip(answers, _search_sizes(structure, part, sizes), strict=True):
                found.put(rows, piece)
        done += len(rows)
    return answers


def smallest_adequate(answers: list[Found], min_gain: float) -> Found:
    """For each vector, the fits of the smallest size that comes within 1 + min_gain of the largest size's distance."""
    largest = answers[-1]
    chosen = Found._make(array.copy() for array in largest)
    for found in reversed(answers[:-1]):
        exact = found.exact()[:, 0]  # exact fits are not ranked
        adequate = exact | (found.distance[:, 0] <= (1 + min_gain) * largest.distance[:, 0])
        chosen.put(adequate, _widen(found, largest.indices.shape[2]).rows(adequate))
    weakest = np.max([found.status[:, :1] for found in answers], axis=0)
    return chosen._replace(status=np.maximum(chosen.status, weakest))


def _waves(rows: Ints, missing: Bools | None, threads: int) -> int:
    """How many vectors' times run one after another. Patterns take turns, as do vectors that share all the threads."""
    counts = [len(rows)] if missing is None else [len(alike) for alike in _same_pattern(missing[rows])]
    return sum(count if count < threads else -(-count // threads) for count in counts)


def _same_pattern(missing: Bools) -> list[Ints]:
    packed = np.packbits(missing, axis=1)
    _, pattern, counts = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True)
    return np.split(np.argsort(pattern, kind="stable"), np.cumsum(counts)[:-1])


def _search_sizes(structure: Structure, task: Task, sizes: range) -> list[Found]:
    """Small sizes go first and pass on the time that they do not need."""
    if len(sizes) == 1:
        return [structure.search(task)]
    answers: list[Found] = []
    left = task.seconds
    for step, size in enumerate(sizes):
        if size < len(task.include):
            impossible = Found.empty(len(task.vectors), task.top, size)
            impossible.status[:] = OPTIMAL
            answers.append(impossible)
            continue
        control = task.control.part(step / len(sizes), (step + 1) / len(sizes))
        found = structure.search(replace(task, k=size, seconds=left / (len(sizes) - step), control=control))
        left = np.maximum(left - found.seconds, 0.0)
        if answers:
            _inherit(found, answers[-1])
        answers.append(found)
    return answers


def _inherit(found: Found, smaller: Found) -> None:
    """An unproven search may end behind the size before it, whose fit is then the answer at this size too."""
    behind = (smaller.distance[:, 0] < found.distance[:, 0]) & (found.status[:, 0] != OPTIMAL)
    if behind.any():
        smaller = _widen(smaller, found.indices.shape[2])
        for field in ("indices", "weights", "origin_weight", "intercept", "distance"):
            getattr(found, field)[behind, 0] = getattr(smaller, field)[behind, 0]
        np.minimum(found.lower_bound, found.distance, out=found.lower_bound, where=behind[:, np.newaxis])


def _widen(found: Found, k: int) -> Found:
    padding = ((0, 0), (0, 0), (0, k - found.indices.shape[2]))
    return found._replace(
        indices=np.pad(found.indices, padding, constant_values=-1), weights=np.pad(found.weights, padding)
    )
