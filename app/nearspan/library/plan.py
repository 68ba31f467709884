"""Splitting a query into the searches that answer it: by size, by pattern of missing dimensions, and by time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import monotonic

import numpy as np

from nearspan.core.arrays import Bools, Ints
from nearspan.core.fits import OPTIMAL, UNPROVEN, row_blocks
from nearspan.indexes.capacity import fewest_points
from nearspan.indexes.protocol import Searched
from nearspan.search.certificate import best_of_tries, resting_on, with_floor
from nearspan.search.found import Found
from nearspan.search.task import Task

_BLOCK_PLACES = 1 << 22  # of the sizes that `min_gain` compares, held at a time
_ALWAYS_SEARCHED = 32
_LATE_GROWTH = 1.25  # from one searched size to the next, above that


def answer(
    structure: Searched, task: Task, missing: Bools | None, min_gain: float, deadline: float
) -> tuple[Found, list[Found]]:
    """The fits to answer with, whose `seconds` are those of all the searches, and each size's if they are listed."""
    m, has_criterion = len(task.vectors), task.size_costs is not None
    largest = min(task.k, len(structure.points))  # a larger size has the same fits
    sizes = range(1, largest + 1) if task.lists_sizes or min_gain else () if has_criterion else (task.k,)
    if min_gain and not task.lists_sizes and m > 1 and m * task.top * sum(sizes) > _BLOCK_PLACES:
        best = Found.empty(m, task.top, task.k)
        for rows in row_blocks(m, task.top * sum(sizes), _BLOCK_PLACES):
            part = replace(task.rows(rows), control=task.control.part(rows.start / m, rows.stop / m))
            end = monotonic() + (deadline - monotonic()) * (rows.stop - rows.start) / (m - rows.start)
            best.put(rows, answer(structure, part, None if missing is None else missing[rows], min_gain, end)[0])
        return best, []
    if deadline == np.inf:
        answers = search(structure, task, missing, sizes)
    else:
        answers = search_within(structure, task, missing, sizes, max(deadline - monotonic(), 0.0))
    best = _smallest_adequate(answers, min_gain) if min_gain else answers[-1]
    if min_gain or task.lists_sizes:
        best = best.widened(task.k)._replace(seconds=np.sum([found.seconds for found in answers], axis=0))
    if not task.lists_sizes:
        return best, []
    return best, [*answers[:largest], *(answers[largest - 1].widened(size) for size in range(largest + 1, task.k + 1))]


def with_shared_gaps(task: Task, missing: Bools | None) -> Task | None:
    """The task with its missing values as dimension weights, if all its vectors lack the same ones and have others."""
    if missing is None:
        return task
    shared = task.without(missing[0])
    has_data = shared.dimension_weights is None or shared.dimension_weights.any()
    return shared if has_data and (missing == missing[0]).all() else None


def search_within(
    structure: Searched, task: Task, missing: Bools | None, sizes: Sequence[int], cap: float
) -> list[Found]:
    """`search` within `cap` seconds in all. Each vector gets an equal share, and those cut short share what is left."""
    end = monotonic() + cap
    task, rows, share = replace(task, deadline=end), np.arange(len(task.vectors)), 0.0
    answers: list[Found] = []
    while len(rows):
        earlier, share = share, max(end - monotonic(), 0.0) / _waves(len(rows), task.control.threads)
        if answers and share < 2 * earlier:  # a search starts afresh, so less would gain little
            break
        part = task.rows(rows) if answers else task
        part = replace(part, seconds=np.minimum(part.seconds, share))
        found = search(structure, part, None if missing is None else missing[rows], sizes)
        if answers:
            for old, new in zip(answers, found, strict=True):
                old.put(rows, best_of_tries([new, old.rows(rows)], task.epsilon))
        else:
            answers, task = found, replace(task, control=task.control.silent())
        unproven = np.any([(size.status[rows] == UNPROVEN).any(axis=1) for size in answers], axis=0)
        spent = np.sum([size.seconds for size in found], axis=0)
        rows = rows[unproven & (share < task.seconds[rows]) & (spent > share / (2 * len(found))) & (share > 0)]
    return answers or search(structure, task, missing, sizes)


def search(structure: Searched, task: Task, missing: Bools | None, sizes: Sequence[int]) -> list[Found]:
    """The fits at each of `sizes`, and then any criterion's. `missing` marks the m x d values that the vectors lack."""
    m = len(task.vectors)
    if m == 0:
        return [Found.empty(0, task.top, size) for size in _widths(task, sizes)]
    if missing is None:
        return _search_sizes(structure, task, sizes)
    answers = [with_floor(Found.empty(m, task.top, size), slice(None), np.nan, 0.0) for size in _widths(task, sizes)]
    done = 0
    for rows, part in _parts(structure, task, missing):
        control = task.control.part(done / m, (done + len(rows)) / m)
        for found, piece in zip(answers, _search_sizes(structure, replace(part, control=control), sizes), strict=True):
            found.put(rows, piece)
        done += len(rows)
    return answers


def _smallest_adequate(answers: list[Found], min_gain: float) -> Found:
    """For each vector, the fits of the smallest size that comes within 1 + min_gain of the largest size's objective."""
    largest = answers[-1]
    chosen = Found._make(array.copy() for array in largest)
    for found in reversed(answers[:-1]):
        exact = found.exact[:, 0]  # exact fits are not ranked
        adequate = exact | (found.objective[:, 0] <= (1 + min_gain) * largest.objective[:, 0])
        chosen.put(adequate, found.rows(adequate).widened(largest.indices.shape[2]))
    return resting_on(chosen, answers)


def _widths(task: Task, sizes: Sequence[int]) -> list[int]:
    return [*sizes] if task.size_costs is None else [*sizes, task.k]


def _waves(count: int, threads: int) -> int:
    """How many vectors' times run one after another. Fewer vectors than threads take turns at all the threads."""
    return count if count < threads else -(-count // threads)


def _parts(structure: Searched, task: Task, missing: Bools) -> Iterator[tuple[Ints, Task]]:
    """The vectors that have any value in use, as tasks. Those whose gaps the structure corrects make one."""
    in_use = np.ones(missing.shape[1], np.bool_) if task.dimension_weights is None else task.dimension_weights > 0
    missing = missing & in_use
    packed = np.packbits(missing, axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, pattern, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    patterns = missing[first]
    has_data = patterns.sum(axis=1) < in_use.sum()
    corrected = structure.corrects(task, patterns, counts) & has_data
    if corrected.any():
        rows = np.flatnonzero(corrected[pattern])
        yield rows, replace(task.rows(rows), missing=missing[rows])
    ranked, ends = np.argsort(pattern, kind="stable"), np.cumsum(counts)
    for number in np.flatnonzero(has_data & ~corrected).tolist():
        rows = ranked[ends[number] - counts[number] : ends[number]]
        yield rows, task.rows(rows).without(patterns[number])


def _search_sizes(structure: Searched, task: Task, sizes: Sequence[int]) -> list[Found]:
    with structure.searcher(task) as (search, task):
        is_one_search = not sizes or (task.size_costs is None and sizes[0] == task.k)
        return [search(task)] if is_one_search else _in_turn(search, task, sizes)


def _in_turn(search: Callable[[Task], Found], task: Task, sizes: Sequence[int]) -> list[Found]:
    """Small sizes go first and pass on the time that they do not need.

    Each search finishes a forward selection. So once the time is gone, most large sizes repeat a smaller one's fit.
    """
    answers: list[Found] = []
    left, m, steps = task.seconds, len(task.vectors), len(_widths(task, sizes))
    fewest, searched = fewest_points(task), 0
    for step, size in enumerate(sizes):
        is_late, is_near = monotonic() > task.deadline, _ALWAYS_SEARCHED < size < _LATE_GROWTH * searched
        if size < fewest:
            found = with_floor(Found.empty(m, task.top, size), slice(None), np.inf, 0.0)
        elif size < sizes[-1] and is_late and not task.lists_sizes:
            found = Found.empty(m, task.top, size)
        elif size < sizes[-1] and is_near and (is_late or not left.any()):
            found = _repeated(answers[-1], size, task.epsilon)
        else:
            control = task.control.part(step / steps, (step + 1) / steps)
            found = search(replace(task, k=size, seconds=left / (steps - step), size_costs=None, control=control))
            left, searched = np.maximum(left - found.seconds, 0.0), size
            if answers:
                _inherit(found, answers[-1], task.epsilon)
        answers.append(found)
    if task.size_costs is not None:
        answers.append(search(replace(task, seconds=left, control=task.control.part(1 - 1 / steps, 1.0))))
    return answers


def _inherit(found: Found, smaller: Found, epsilon: float) -> None:
    """An unproven search may end behind the size before it, whose fits are fits at this size too."""
    reached = np.where(np.isnan(found.merit[:, 0]), np.inf, found.merit[:, 0])
    behind = (smaller.merit[:, 0] < reached) & (found.status[:, 0] != OPTIMAL)
    if behind.any():
        fits = _repeated(smaller.rows(behind), found.indices.shape[2], epsilon)
        found.put(behind, best_of_tries([found.rows(behind), fits], epsilon))


def _repeated(smaller: Found, size: int, epsilon: float) -> Found:
    """A smaller size's fits as those of this one. What was proven of fewer points does not carry over."""
    fits = Found._make(array.copy() for array in smaller.widened(size))
    fits.seconds[:] = 0.0
    return with_floor(fits, ~np.isnan(fits.floor), 0.0, epsilon)
