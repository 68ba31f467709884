"""A set of points as a swept Gram matrix, from which every exchange of one point is priced without solving anything.

Member m's row holds the weight that it would take in each other point's own fit on the members, and minus the inverse
Gram matrix in the members' places. Adding or dropping a point updates all of that in one or two passes.
"""

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers, Reals, at, copy, fill
from nearspan.jit.simd import LANES, load, store
from nearspan.search.clock import spend
from nearspan.search.costs import tableau_work
from nearspan.search.gram.rows import HELD_ROWS, fetch_listed, gram_row
from nearspan.search.heuristics.state import Tableau
from nearspan.search.layout import round_up
from nearspan.search.rules import Activity
from nearspan.search.state import GramProblem, Search
from nearspan.search.vectors import add_multiple, multiply

INDEPENDENT = 1e-9  # a lower height, over the squared length, would spoil a tableau


@inline
def row_of(problem: GramProblem, tableau: Tableau, member: int) -> Reals:
    return at(tableau.rows, member * problem.width)


@kernel
def set_members(search: Search, tableau: Tableau, points: Integers, count: int) -> None:
    """Start again from `points`, less any that depend on those before. One matrix product stands for adding each."""
    problem, stride, panel, members = search.problem, round_up(count, LANES), search.base_weights, tableau.points
    size = tableau.size = _invert(search, tableau, points, count)
    tableau.value = problem.target_squared
    for member in range(size):
        weight, inverse = 0.0, at(tableau.inverse, member * stride)
        for other in range(size):
            weight += inverse[other] * problem.correlations[members[other]]
        tableau.column[member], tableau.starts[member] = weight, member * problem.width
        tableau.value -= weight * problem.correlations[members[member]]
    for j in range(0, problem.width, LANES):
        for member in range(size):
            store(panel, member * LANES, load(row_of(problem, tableau, member), j))
        multiply(tableau.inverse, size, stride, panel, size, 0, LANES, at(tableau.rows, j), tableau.starts)
        heights, correlations = load(problem.heights, j), load(problem.correlations, j)
        for member in range(size):
            entries = load(panel, member * LANES)
            heights -= entries * load(row_of(problem, tableau, member), j)
            correlations -= entries * tableau.column[member]
        store(tableau.heights, j, heights)
        store(tableau.correlations, j, correlations)
    for member in range(size):
        point, row = members[member], row_of(problem, tableau, member)
        for other in range(size):
            row[members[other]] = -tableau.inverse[member * stride + other]
        tableau.heights[point], tableau.correlations[point] = row[point], tableau.column[member]
    spend(search.clock, Activity.BEAMS, tableau_work(problem.prices, size) * (2 + size / 16))


@kernel
def _invert(search: Search, tableau: Tableau, points: Integers, count: int) -> int:
    """Give each member its Gram row, and grow their inverse by bordering. Returns how many there are."""
    problem, stride, inverse, shares, size = search.problem, round_up(count, LANES), tableau.inverse, tableau.column, 0
    fill(inverse, 0.0, count * stride)
    for i in range(count):
        if search.clock.stopped:
            break
        if i % HELD_ROWS == 0:
            fetch_listed(problem.rows, at(points, i), min(HELD_ROWS, count - i), 0)
        point, row, height = points[i], row_of(problem, tableau, size), problem.heights[points[i]]
        _load_row(problem, point, row)
        fill(shares, 0.0, stride)
        for member in range(size):
            add_multiple(shares, shares, row[tableau.points[member]], at(inverse, member * stride), size)
        for member in range(size):
            height -= shares[member] * row[tableau.points[member]]
        if height > INDEPENDENT * problem.heights[point]:
            tableau.points[size], shares[size], size = point, -1.0, size + 1
            for member in range(size):
                own = at(inverse, member * stride)
                add_multiple(own, own, shares[member] / height, shares, size)
    return size


@kernel
def _load_row(problem: GramProblem, point: int, out: Reals) -> None:
    gram = gram_row(problem.rows, point)
    for j in range(0, problem.width, LANES):
        store(out, j, load(gram, j) + (load(problem.lift, j) + problem.lift[point]))


@kernel
def add(search: Search, tableau: Tableau, point: int) -> None:
    problem, size = search.problem, tableau.size
    gram, column = gram_row(problem.rows, point), row_of(problem, tableau, size)
    _load_row(problem, point, column)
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
