"""A task's options as the masks and lists that the compiled search takes."""

import numpy as np

from nearspan.core.arrays import Bools, Ints
from nearspan.core.options import AFFINE, NON_NEGATIVE
from nearspan.search.costs import own_rows_work
from nearspan.search.driver.request import SearchOptions
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.rules import COPIES, LEAPS, UNBOUNDED_FIRST, Event
from nearspan.search.task import Task

NONE = np.empty(0, np.int64)
_NO_BOUNDS = np.empty((0, 0))


def options_for(matrix: GramMatrix, task: Task, table: PairTable | None, is_own: bool) -> SearchOptions:
    n, d = matrix.space.points.shape
    bounds, by_bound, rules = _NO_BOUNDS if task.weight_bounds is None else task.weight_bounds, NONE, task.rules
    boxed = task.weight_bounds is not None and not task.rules & UNBOUNDED_FIRST
    usable, stand_ins, signed = usable_points(task, n), NONE, boxed or task.family not in NON_NEGATIVE
    if boxed:  # a bounded fit lies in the span of its points, so the rules for signed weights hold
        bounds = np.maximum(bounds, [[0.0], [-np.inf]]) if task.family in NON_NEGATIVE else bounds
        by_bound = np.argsort(bounds[:, :n] * [[1], [-1]]).ravel()
        rules &= ~LEAPS if task.family in NON_NEGATIVE else -1
    given = np.append(task.include, n) if task.origin else task.include
    has_spare_copies = matrix.has_copies and not (task.ridge or boxed)  # else copies may gain by sharing a weight
    if has_spare_copies and signed and len(given):  # a given point's copies add nothing to its span
        usable &= ~np.isin(matrix.originals, matrix.originals[given])
        usable[given] = True
    if has_spare_copies and task.top == 1 and task.rules & COPIES:  # among alternatives, each copy counts
        stand_ins = _stand_ins(matrix, task, usable)
        usable &= (stand_ins < 0) | (stand_ins == np.arange(n + 1))
        if task.audit is not None:
            task.audit.events[Event.COPY_SKIPPED] += np.count_nonzero(~usable & (stand_ins >= 0))
    return SearchOptions(
        k=min(task.k, n if task.groups is None else int(task.groups.max()) + 1),
        top=task.top,
        signed=signed,
        affine=task.family in AFFINE,
        epsilon=float(task.epsilon),
        ridge=float(task.ridge),
        weight_bounds=np.ascontiguousarray(bounds),
        boxed=boxed,
        by_bound=by_bound,
        usable=usable,
        stand_ins=stand_ins,
        groups=NONE if task.groups is None else task.groups,
        given=given,
        dispersion=np.nan if task.dispersion is None else float(task.dispersion),
        rules=rules,
        table=PairTable.none(n) if table is None or task.ridge else table,  # a ridge changes the angles
        own_matrix_work=0.0 if is_own else own_rows_work(n, d, signed),
    )


def may_be_chosen(task: Task, points: Ints | slice) -> Bools | bool:
    """Which of `points` could take one of the places that the included points leave."""
    if len(task.include) == task.k and not task.counts:  # the pilot for counts uses the same points at every k
        return False
    free: Bools | bool = True if task.allowed is None else task.allowed[points]
    if task.groups is not None and len(task.include):
        free = free & ~np.isin(task.groups[points], task.groups[task.include])
    return free


def usable_points(task: Task, n: int) -> Bools:
    """A flag for each point, and then for the origin."""
    usable = np.empty(n + 1, np.bool_)
    usable[:n], usable[n] = may_be_chosen(task, slice(None)), task.origin
    if len(task.include):
        usable[task.include] = True
    return usable


def _stand_ins(matrix: GramMatrix, task: Task, usable: Bools) -> Ints:
    """For each point that may be chosen, its first such copy (of its group, under `one_per_group`). Else -1."""
    choosable = usable[:-1].copy()
    choosable[task.include] = False
    points = np.flatnonzero(choosable)
    keys = matrix.originals[points] + (0 if task.groups is None else task.groups[points] * len(usable))
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    stand_ins = np.full(len(usable), -1)
    stand_ins[points] = points[first[kind]]
    return stand_ins
