"""Symmetric elimination on a node's candidates: to invert their Gram matrix, or to show that one is positive definite.

Only the lower triangle is kept up to date. A pivot's update of it is delayed until several can share one pass, and
until then each new pivot's column is corrected for those before it. The arithmetic is that of one pivot at a time.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy, fill
from nearspan.jit.simd import LANES, load, store, where
from nearspan.search.base import projected
from nearspan.search.bounds.state import DELAYED, FullFit
from nearspan.search.clock import spend
from nearspan.search.costs import pivot_work, rows_work, update_work
from nearspan.search.gram.rows import gram_row, look_ahead
from nearspan.search.layout import round_up
from nearspan.search.rules import Activity
from nearspan.search.state import GramProblem, Node, Search
from nearspan.search.vectors import add_multiple, add_products

ROUNDING = 2.0**-53
_ROWS = 16  # that share a pass over the delayed columns
_WORST_ERROR = 1e-3  # relative, in the full fit's value. Beyond it, the candidates count as dependent.


@inline
def may_be_independent(problem: GramProblem, node: Node) -> bool:
    return problem.ridge > 0 or node.depth + node.open_count <= problem.metric.d + problem.affine


@kernel
def invert(search: Search, node: Node, full: FullFit) -> bool:
    """Fill `search.inverse.entries`, and fit on all the candidates. False if they are too nearly dependent for that."""
    inverse, width = search.inverse, search.problem.width
    entries, listed, count = inverse.entries, inverse.listed, _load(search, node, inverse.entries)
    copy(full.weights, node.correlations, width)
    full.value, full.struck, unit = node.residual_squared, 0, 8 * count * ROUNDING
    for step in range(count):
        point, waiting = listed[step], step % DELAYED
        pivot, weight = _take_column(search, entries, step, count, 0), full.weights[point]
        if not pivot * _WORST_ERROR > unit * node.heights[point] or search.clock.stopped:
            return False
        full.weights[point], full.value = 0.0, full.value - weight * weight / pivot
        add_multiple(full.weights, full.weights, -weight / pivot, at(inverse.columns, waiting * width), width)
        if waiting == DELAYED - 1 or step == count - 1:
            _update(search, entries, waiting + 1, 0, count)
    _mirror(search, count)
    # Rounding in an entry of the inverse is near unit * sqrt(V_ii V_jj), and the bound weighs it by two correlations.
    spread = 0.0
    for i in range(width):
        full.pivots[i] = entries[i * width + i] if node.open[i] > 0 else -1.0
        spread += np.sqrt(-full.pivots[i] * node.heights[i]) if node.open[i] > 0 else 0.0
    full.error = unit * spread * spread
    return bool(full.error < _WORST_ERROR) and not search.clock.stopped


@kernel
def stays_definite(search: Search, node: Node, less: Reals, scratch: Reals) -> bool:
    """Whether every pivot of the candidates' Gram matrix is positive, with `less` taken from its diagonal.

    If so, a matrix is positive definite whose entries differ by at most (count + 1) ROUNDING sqrt(G_ii G_jj).
    """
    listed, count = search.inverse.listed, _load(search, node, scratch)
    for step in range(count):
        scratch[listed[step] * (search.problem.width + 1)] -= less[listed[step]]
    for step in range(count):
        first = step - step % DELAYED
        if not _take_column(search, scratch, step, count, listed[first] & -LANES) > 0 or search.clock.stopped:
            return False
        if step == first + DELAYED - 1 and step + 1 < count:
            _update(search, scratch, DELAYED, step + 1, count)
    return not search.clock.stopped


@kernel
def _load(search: Search, node: Node, matrix: Reals) -> int:
    """List the candidates, and give each its row as far as the diagonal. Returns how many, if the clock lets it."""
    problem, width, count = search.problem, search.problem.width, 0
    for i in range(problem.n + 1):
        if node.open[i] > 0 and not search.clock.stopped:
            look_ahead(problem.rows, node.open, i, 0)
            gram = gram_row(problem.rows, i)
            for j in range(0, i + 1, LANES):
                entries = projected(problem, node, gram, i, j)
                store(matrix, i * width + j, where(load(node.open, j) > 0.0, entries, 0.0))
            matrix[i * width + i], search.inverse.listed[count], count = node.heights[i], i, count + 1
            spend(search.clock, Activity.SWEEPS, rows_work(problem.prices, node.depth))
    return count


@kernel
def _take_column(search: Search, matrix: Reals, step: int, count: int, start: int) -> float:
    """Move the next pivot's column, from `start` on, out of the matrix and into the delayed ones. Returns the pivot.

    With -1 in the pivot's own place, the column's outer product puts the swept row and column back.
    """
    inverse, width, point, waiting = search.inverse, search.problem.width, search.inverse.listed[step], step % DELAYED
    column, row = at(inverse.columns, waiting * width), at(matrix, point * width)
    copy(at(column, start), at(row, start), point + 1 - start)
    fill(at(column, point + 1), 0.0, width - point - 1)
    fill(at(row, start), 0.0, point + 1 - start)
    for later in range(step + 1, count):
        i = inverse.listed[later]
        column[i], matrix[i * width + point] = matrix[i * width + point], 0.0
    for earlier in range(waiting):
        inverse.factors[earlier] = inverse.columns[earlier * width + point] * inverse.inverse_pivots[earlier]
    for j in range(start, width, LANES):
        entries = load(column, j)
        for earlier in range(waiting):
            entries -= inverse.factors[earlier] * load(inverse.columns, earlier * width + j)
        store(column, j, entries)
    for earlier in range(waiting):
        inverse.columns[earlier * width + point] = 0.0
    pivot, column[point] = column[point], -1.0
    inverse.inverse_pivots[waiting] = 1 / pivot
    spend(search.clock, Activity.SWEEPS, pivot_work(search.problem.prices, 0) * (1 - start / width))
    return float(pivot)


@kernel
def _update(search: Search, matrix: Reals, waiting: int, first: int, count: int) -> None:
    """Make the delayed updates, in the rows and columns of the candidates from the `first` on."""
    inverse, width, listed = search.inverse, search.problem.width, search.inverse.listed
    start = listed[first] & -LANES
    for j in range(start, width, LANES):
        for earlier in range(waiting):
            store(inverse.panels, j * waiting + earlier * LANES, load(inverse.columns, earlier * width + j))
    for top in range(first, count, _ROWS):
        rows = min(_ROWS, count - top)
        for row in range(rows):
            i = listed[top + row]
            inverse.places[row] = i * width
            for earlier in range(waiting):
                factor = inverse.columns[earlier * width + i] * inverse.inverse_pivots[earlier]
                inverse.factors[row * waiting + earlier] = -factor
        stop = round_up(listed[top + rows - 1] + 1, LANES)
        add_products(inverse.factors, rows, inverse.panels, waiting, start, stop, matrix, inverse.places)
        spend(search.clock, Activity.SWEEPS, update_work(rows * (stop - start), waiting))
        if search.clock.stopped:
            return


@kernel
def _mirror(search: Search, count: int) -> None:
    entries, listed, width = search.inverse.entries, search.inverse.listed, search.problem.width
    for top in range(0, count, LANES):
        last = min(top + LANES, count)
        spend(search.clock, Activity.SWEEPS, update_work(LANES * (count - top), DELAYED))
        if search.clock.stopped:
            return
        for step in range(top, last):
            fill(at(entries, listed[step] * (width + 1) + 1), 0.0, width - listed[step] - 1)
        for later in range(top + 1, count):
            j = listed[later]
            for step in range(top, min(last, later)):
                entries[listed[step] * width + j] = entries[j * width + listed[step]]
