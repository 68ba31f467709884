"""Answering a task on a shared matrix, with a second try for each vector that wants one."""

from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.core.control import Control
from nearspan.core.fits import UNPROVEN
from nearspan.core.options import AFFINE, NON_NEGATIVE
from nearspan.core.threads import for_each
from nearspan.search import costs
from nearspan.search.certificate import best_of_tries, certify
from nearspan.search.driver.options import options_for, usable_points
from nearspan.search.driver.request import MORE_THREADS, OWN_MATRIX
from nearspan.search.driver.run import Runner
from nearspan.search.found import Found
from nearspan.search.gram.budget import Budget
from nearspan.search.gram.matrix import GramMatrix, linear_matrix, vector_matrix, width_of
from nearspan.search.gram.metric import Space
from nearspan.search.gram.pair_table import PairTable
from nearspan.search.rules import UNBOUNDED_FIRST, Event
from nearspan.search.task import Task

CORRECTED_ROW_BYTES = 128 << 20  # for one call. They are quick to make again, so more would gain little.


class Prepared(NamedTuple):
    matrix: GramMatrix
    table: PairTable


def search(prepared: Prepared, budget: Budget[Any], task: Task) -> Found:
    """Answer every vector of the task, whose metric must be the matrix's but for `task.missing`."""
    if task.weight_bounds is None or not task.rules & UNBOUNDED_FIRST:
        return _settle(prepared, budget, task)
    boxed = task.rules & ~UNBOUNDED_FIRST
    if task.top > 1 and _has_buy_in(task.weight_bounds):  # a point that only the buy-in keeps makes another fit
        return _settle(prepared, budget, replace(task, rules=boxed))
    found = _settle(prepared, budget, task)  # what is best without the bounds and keeps them is best within them
    if UNPROVEN in found.status:
        may_gain = np.isnan(found.merit[:, -1]) | (found.seconds < task.seconds)
        rows = np.flatnonzero((found.status == UNPROVEN).any(axis=1) & may_gain)
        if len(rows):
            second = _settle(prepared, budget, replace(_rest_of(task, found, rows, task.control.silent()), rules=boxed))
            found.put(rows, best_of_tries([second, found.rows(rows)], task.epsilon))
    return found


def _has_buy_in(bounds: Floats) -> bool:
    return bool((bounds[0, :-1] > 0).any() or (bounds[1, :-1] < 0).any())


def _settle(prepared: Prepared, budget: Budget[Any], task: Task) -> Found:
    """Search on the shared matrix, and then on one of its own for each vector that needs that."""
    found, wants = _first_try(prepared, budget, task, is_own=False)
    if np.count_nonzero(wants):
        rows, points = np.flatnonzero(wants == OWN_MATRIX), prepared.matrix.space.points

        def again(number: int, control: Control) -> None:
            one = slice(rows[number], rows[number] + 1)
            second = _on_own_matrix(points, budget, _rest_of(task, found, one, control))
            found.put(one, best_of_tries([second, found.rows(one)], task.epsilon))

        for_each(len(rows), again, task.control.silent())
    return found


def _first_try(prepared: Prepared, budget: Budget[Any], task: Task, is_own: bool) -> tuple[Found, Ints]:
    """The fits, with idle threads put to use, and what each vector still wants."""
    (matrix, table), m, threads = prepared, len(task.vectors), task.control.threads
    options, found = options_for(matrix, task, table, is_own), Found.empty(m, task.top, task.k)
    # Threads must see the same entries to divide a proof, and computed ones depend on which rows are at hand.
    divides = m < threads and options.k - len(task.include) > 2 and matrix.is_stored
    divides &= not (task.counts or options.boxed)  # whose solvers start from what each thread did last
    at_once = threads if divides else min(threads, m)
    with budget.lease(_row_bytes(matrix, task, at_once)) as granted:
        runner = Runner(matrix, options, task, granted // at_once)
        runner.each(found, costs.SOLO_WORK if divides else np.inf)
        wants = runner.queries.wants
        certify(found, task.epsilon)
        for row in np.flatnonzero(wants == MORE_THREADS).tolist() if divides else ():
            one = slice(row, row + 1)
            divided = Runner(matrix, options, _rest_of(task, found, one, task.control.silent()), granted // at_once)
            found.put(one, best_of_tries([divided.together(), found.rows(one)], task.epsilon))
            wants[row] = divided.queries.wants[0]
    return found, wants


def _row_bytes(matrix: GramMatrix, task: Task, threads: int) -> int:
    """What the threads would like for Gram rows. A corrected row is read only once where there are two places."""
    every_row = threads * 8 * len(matrix.diagonal) ** 2
    if not matrix.is_stored and not task.counts:
        return every_row
    return 0 if task.missing is None or task.k <= 2 or task.counts else min(every_row, CORRECTED_ROW_BYTES)


def _rest_of(task: Task, found: Found, rows: Ints | slice, control: Control) -> Task:
    """The task for some vectors, in the time that their earlier tries have left."""
    return replace(task.rows(rows), seconds=np.maximum(task.seconds[rows] - found.seconds[rows], 0.0), control=control)


def _on_own_matrix(points: Floats, budget: Budget[Any], task: Task) -> Found:
    """Answer one vector on a matrix in its own metric and, for an affine family, centred on it. That always serves."""
    began, (n, d) = monotonic(), points.shape
    if task.audit is not None:
        task.audit.events[Event.OWN_MATRIX] += 1
    task = task if task.missing is None else task.without(task.missing[0])
    space, work = Space.of(points, task.dimension_weights, task.intercept), costs.matrix_work(n, d)
    seconds = min(task.seconds[0], task.deadline - began)
    pays = work <= costs.own_rows_work(n, d, task.family not in NON_NEGATIVE) and work * 1e-9 < seconds / 2
    whole = 8 * width_of(n) ** 2
    with budget.lease(whole if pays else 0) as granted:
        if task.family in AFFINE:
            usable = usable_points(task, n)
            usable[[] if task.members is None else task.members] = False
            matrix = vector_matrix(space, task.vectors[0], usable, granted == whole, task.control.silent())
        else:
            matrix = linear_matrix(space, granted == whole, task.control.silent())
        building = monotonic() - began
        left = replace(task, seconds=np.maximum(task.seconds - building, 0.0))
        found = _first_try(Prepared(matrix, PairTable.none(n)), budget, left, is_own=True)[0]
    found.seconds[:] += building
    return found
