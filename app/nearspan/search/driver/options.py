"""A task's options as the masks and lists that the compiled search takes."""

import numpy as np

from nearspan.core.arrays import Bools, Ints
from nearspan.core.options import AFFINE, NON_NEGATIVE
from nearspan.search.driver.request import SearchOptions
from nearspan.search.gram.matrix import GramMatrix
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.state import COPIES
from nearspan.search.task import Task

NONE = np.empty(0, np.int64)


def ask_for(frame: GramMatrix, task: Task, table: PairTable | None, rules: int, own_frame: bool) -> SearchOptions:
    n, d = frame.space.points.shape
    usable, stand_ins = usable_points(task, n), NONE
    if frame.has_copies and task.top == 1 and rules & COPIES:  # among alternatives, each copy counts
        stand_ins = _stand_ins(frame, task, usable)
        usable &= (stand_ins < 0) | (stand_ins == np.arange(n + 1))
    return SearchOptions(
        k=min(task.k, n if task.groups is None else int(task.groups.max()) + 1),
        top=task.top,
        signed=task.family not in NON_NEGATIVE,
        affine=task.family in AFFINE,
        epsilon=float(task.epsilon),
        usable=usable,
        stand_ins=stand_ins,
        groups=NONE if task.groups is None else task.groups,
        given=np.append(task.include, n) if task.origin else task.include,
        rules=rules,
        table=table or PairTable.none(n),
        recentre_seconds=0.0 if own_frame else 2e-4 + n * n * (d + 100) * 2e-11,
    )


def may_be_chosen(task: Task, points: Ints | slice) -> Bools | bool:
    """Which of `points` could take one of the places that the included points leave."""
    if len(task.include) == task.k:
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


def _stand_ins(frame: GramMatrix, task: Task, usable: Bools) -> Ints:
    """For each point that may be chosen, its first such copy (of its group, under `one_per_group`). Else -1."""
    choosable = usable[:-1].copy()
    choosable[task.include] = False
    points = np.flatnonzero(choosable)
    keys = frame.originals[points] + (0 if task.groups is None else task.groups[points] * len(usable))
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    stand_ins = np.full(len(usable), -1)
    stand_ins[points] = points[first[kind]]
    return stand_ins
