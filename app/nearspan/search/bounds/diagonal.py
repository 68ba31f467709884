"""The diagonal D of the separable bound: what can be taken from the Gram matrix and leave it positive semidefinite.

A ridge is one such diagonal. Independent points have a larger one, a multiple of 1 / diag(inverse). That multiple is
only guessed from the inverse, and then proven by an elimination. D is made anew for each vector, from the rows that
its search reads, so it belongs to that vector's metric, gaps and lift. It holds at every node below the root.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, fill
from nearspan.jit.simd import LANES, absolute, load, maximum, root, store, where
from nearspan.search.bounds.elimination import ROUNDING, may_be_independent, stays_definite
from nearspan.search.bounds.leaps import invert_root
from nearspan.search.bounds.state import IN_USE, NO_DIAGONAL, RIDGE_ALONE, SETTLED, UNKNOWN
from nearspan.search.clock import record, spend
from nearspan.search.costs import diagonal_due, rows_work
from nearspan.search.incumbents import scramble
from nearspan.search.rules import EAGER, Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import dot

_SPARE = 1e-10  # of a point's squared magnitude is left in the matrix. It outweighs the rounding of a working set.
_USEFUL = 0.02  # of the points' heights, on average: a smaller diagonal is not worth its test
_POWER_STEPS = 20
_TRIED_SHARES = (0.88, 0.7, 0.4)  # of the guess, which is always too large


@inline
def has_diagonal(search: Search, node: Node) -> bool:
    """Whether there is a D. The larger one is sought once the search has done as much work as that takes."""
    if search.separable.source < SETTLED:
        _seek(search, node)
    return search.separable.source in (RIDGE_ALONE, SETTLED)


@kernel
def _seek(search: Search, node: Node) -> None:
    problem, separable, whole = search.problem, search.separable, search.side_root
    if separable.source == UNKNOWN and problem.ridge > 0:
        _measure_magnitudes(search)
        _adopt(search, problem.ridges, _SPARE)
        separable.source = RIDGE_ALONE
    if search.inverse.has_room and may_be_independent(problem, whole):
        is_due = search.clock.work > diagonal_due(problem.prices, whole.open_count) or search.rules & EAGER
        if not (is_due and whole.places > 0) or _uses_another_inverse(search, node):
            return
        if invert_root(search) and _take_from_inverse(search):
            separable.source = SETTLED
            record(search.clock, Event.DIAGONAL_FOUND)
    if separable.source != SETTLED and not search.clock.stopped:
        separable.source = SETTLED if separable.source == RIDGE_ALONE else NO_DIAGONAL


@kernel
def _uses_another_inverse(search: Search, node: Node) -> bool:
    """Whether the path to `node` relies on an inverse that the root's would replace."""
    is_used = False
    for up in range(node.depth - search.root.depth + 1):
        is_used |= node[-up].bounding == IN_USE
    return is_used and search.problem.signed and search.inverse.of_root != IN_USE


@kernel
def _measure_magnitudes(search: Search) -> None:
    """A lifted or corrected entry rounds at the size of its terms, which may be far above its own."""
    problem, rows = search.problem, search.problem.rows
    for j in range(0, problem.width, LANES):
        squares = load(problem.heights, j) + absolute(load(problem.diagonal, j)) + 2.0 * absolute(load(problem.lift, j))
        for number in range(rows.correction_count):
            lost = load(rows.corrections, number * problem.width + j)
            squares += lost * lost
        store(search.separable.magnitudes, j, root(squares + problem.off_centre))


@kernel
def _adopt(search: Search, shares: Reals, spare: float) -> None:
    """A point that is left with no share gets an infinite strength, so no node is closed while it is a candidate."""
    separable = search.separable
    for j in range(0, search.problem.width, LANES):
        magnitudes = load(separable.magnitudes, j)
        diagonal = maximum(load(shares, j) - spare * magnitudes * magnitudes, 0.0)
        store(separable.diagonal, j, diagonal)
        store(separable.inverse_roots, j, 1.0 / root(diagonal))
    separable.count = 0


@kernel
def _take_from_inverse(search: Search) -> bool:
    problem, separable, whole, pivots = search.problem, search.separable, search.side_root, search.inverse.whole.pivots
    largest, gained, count, shares = _largest_eigenvalue(search), 0.0, whole.open_count, separable.strengths
    for j in range(problem.n + 1):
        if whole.open[j] > 0:
            gained += (-1 / (pivots[j] * largest) - 1.5 * problem.ridges[j]) / whole.heights[j]
    for share in _TRIED_SHARES:
        for j in range(0, problem.width, LANES):
            store(shares, j, where(load(whole.open, j) > 0.0, -share / largest / load(pivots, j), 0.0))
        if gained > (0.0 if search.rules & EAGER else _USEFUL * count) and stays_definite(
            search, whole, shares, separable.trial
        ):
            _measure_magnitudes(search)
            _adopt(search, shares, _SPARE + 8 * (count + whole.depth + 1) ** 2 * ROUNDING)
            return True
    return False


@kernel
def _largest_eigenvalue(search: Search) -> float:
    """Of the root's inverse, scaled to a unit diagonal. The power method approaches it from below."""
    problem, whole, pivots, width = search.problem, search.side_root, search.inverse.whole.pivots, search.problem.width
    vector, scaled, length = search.separable.gradients, search.separable.strengths, 1.0
    fill(vector, 0.0, width)
    for j in range(problem.n + 1):
        vector[j] = (scramble(j) >> 20 & 1023) - 511.5 if whole.open[j] > 0 else 0.0
    for _ in range(_POWER_STEPS):
        for j in range(0, width, LANES):
            store(scaled, j, load(vector, j) / (length * root(0.0 - load(pivots, j))))
        for j in range(problem.n + 1):
            if whole.open[j] > 0 and not search.clock.stopped:
                vector[j] = dot(at(search.inverse.entries, j * width), scaled, width) / np.sqrt(-pivots[j])
                spend(search.clock, Activity.SWEEPS, rows_work(problem.prices, 0) / 4)
        length = np.sqrt(dot(vector, vector, width))
    return float(length)
