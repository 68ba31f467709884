"""A set of points as a swept Gram matrix, from which every exchange of one point is priced without solving anything.

Member m's row holds the weight that it would take in each other point's own fit on the members, and minus the inverse
Gram matrix in the members' places. Adding or dropping a point updates all of that in one or two passes.
"""

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy
from nearspan.jit.simd import LANES, load, store
from nearspan.search.clock import spend
from nearspan.search.costs import tableau_work
from nearspan.search.gram.rows import gram_row
from nearspan.search.heuristics.state import Tableau
from nearspan.search.rules import Activity
from nearspan.search.state import GramProblem, Search
from nearspan.search.vectors import add_multiple


@inline
def row_of(problem: GramProblem, tableau: Tableau, member: int) -> Reals:
    return at(tableau.rows, member * problem.width)


@kernel
def empty(problem: GramProblem, tableau: Tableau) -> None:
    tableau.size, tableau.value = 0, problem.target_squared
    copy(tableau.heights, problem.heights, problem.width)
    copy(tableau.correlations, problem.correlations, problem.width)


@kernel
def add(search: Search, tableau: Tableau, point: int) -> None:
    problem, size = search.problem, tableau.size
    gram, column = gram_row(problem.rows, point), row_of(problem, tableau, size)
    for j in range(0, problem.width, LANES):
        store(column, j, load(gram, j) + (load(problem.lift, j) + problem.lift[point]))
    for member in range(size):
        other = tableau.points[member]
        entry = gram[other] + (problem.lift[other] + problem.lift[point])
        add_multiple(column, column, -entry, row_of(problem, tableau, member), problem.width)
    for member in range(size):
        column[tableau.points[member]] = row_of(problem, tableau, member)[point]
    _sweep(search, tableau, point, column, -1.0)
    tableau.points[size], tableau.size = point, size + 1


@kernel
def drop(search: Search, tableau: Tableau, member: int) -> None:
    """The last member takes its place."""
    problem, point, last = search.problem, tableau.points[member], tableau.size - 1
    copy(tableau.column, row_of(problem, tableau, member), problem.width)
    copy(row_of(problem, tableau, member), row_of(problem, tableau, last), problem.width)
    tableau.points[member], tableau.size = tableau.points[last], last
    _sweep(search, tableau, point, tableau.column, 1.0)


@kernel
def _sweep(search: Search, tableau: Tableau, point: int, column: Reals, sign: float) -> None:
    """Sweep `point` in (sign -1) or out (1). `column` is its column before, and its row afterwards."""
    problem, scale, along = search.problem, 1 / tableau.heights[point], tableau.correlations[point]
    column[point], tableau.heights[point], tableau.correlations[point] = sign, 0.0, 0.0
    for member in range(tableau.size):
        row = row_of(problem, tableau, member)
        row[point] = 0.0
        add_multiple(row, row, -column[tableau.points[member]] * scale, column, problem.width)
    for j in range(0, problem.width, LANES):
        entries = load(column, j)
        store(tableau.heights, j, load(tableau.heights, j) - scale * entries * entries)
        store(tableau.correlations, j, load(tableau.correlations, j) - along * scale * entries)
        store(column, j, entries * scale)
    tableau.value -= along * along * scale
    spend(search.clock, Activity.BEAMS, tableau_work(problem.prices, tableau.size))
