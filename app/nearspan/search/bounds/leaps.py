"""Signed weights and independent candidates: Furnival and Wilson's leaps and bounds.

No completion beats least squares on all the candidates. Striking one out raises that residual by its squared weight
over its entry on the inverse Gram matrix's diagonal, so the most important goes first. A child starts from its
parent's inverse, unchanged.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, copy
from nearspan.jit.simd import LANES, load, store, where
from nearspan.search.base import projected
from nearspan.search.clock import spend
from nearspan.search.costs import sweep_work
from nearspan.search.gram.rows import gram_row, look_ahead
from nearspan.search.rules import Activity
from nearspan.search.state import GramProblem, Node, Search
from nearspan.search.vectors import add_multiple, place_of_largest

_WORST_ERROR = 1e-3  # relative, in the bound. Beyond it, the candidates count as dependent.


@kernel
def _sweep(search: Search, node: Node, point: int) -> None:
    """One Gauss-Jordan step on the candidates' rows. It puts `point` into the full fit, or takes it out again."""
    problem, full, candidates = search.problem, node.full, node.open
    width, source, target, column = problem.width, full.inverse, full.own_inverse, full.column
    copy(column, at(source, point * width), width)
    scale, weight = 1 / column[point], full.weights[point]
    for i in range(problem.n):
        if candidates[i] > 0 and i != point:
            add_multiple(at(target, i * width), at(source, i * width), -column[i] * scale, column, width)
    for j in range(0, width, LANES):
        entries = load(column, j)
        store(full.weights, j, load(full.weights, j) - weight * scale * entries)
        store(full.pivots, j, load(full.pivots, j) - scale * entries * entries)
    full.value -= weight * weight * scale
    full.inverse = target
    work = sweep_work(problem.prices, node.open_count)
    node.spent += work
    spend(search.clock, Activity.SWEEPS, work)


@kernel
def invert(search: Search, node: Node) -> bool:
    """Fit on all the candidates. False if they are too nearly dependent for the bound to be trusted."""
    problem, width = search.problem, search.problem.width
    if node.depth + node.open_count > problem.metric.d + problem.affine and problem.ridge == 0:
        return False
    inverse = node.full.inverse = node.full.own_inverse
    for i in range(problem.n):
        if node.open[i] > 0:
            if search.clock.stopped:
                return False
            look_ahead(problem.rows, node.open, i, 0)
            gram = gram_row(problem.rows, i)
            for j in range(0, width, LANES):
                entries = projected(problem, node, gram, i, j)
                store(inverse, i * width + j, where(load(node.open, j) > 0.0, entries, 0.0))
            inverse[i * width + i] = node.heights[i]
    copy(node.full.weights, node.correlations, width)
    node.full.value = node.residual_squared
    unit = 8 * node.open_count * 2.0**-53
    for i in range(problem.n):
        if node.open[i] > 0:
            row = at(inverse, i * width)
            pivot, weight = row[i], node.full.weights[i]
            if not pivot * _WORST_ERROR > unit * node.heights[i] or search.clock.stopped:
                return False
            _sweep(search, node, i)
            for j in range(problem.n):
                row[j] /= pivot
                if node.open[j] > 0:
                    inverse[j * width + i] = row[j]
            row[i], node.full.weights[i] = -1 / pivot, weight / pivot
    # Rounding in an entry of the inverse is near unit * sqrt(V_ii V_jj), and the bound weighs it by two correlations.
    spread = 0.0
    for i in range(width):
        node.full.pivots[i] = inverse[i * width + i] if node.open[i] > 0 else -1.0
        spread += np.sqrt(-node.full.pivots[i] * node.heights[i]) if node.open[i] > 0 else 0.0
    node.full.error = unit * spread * spread
    return bool(node.full.error < _WORST_ERROR)


@kernel
def inherit(problem: GramProblem, child: Node) -> None:
    parent = child[-1]
    child.full.inverse, child.full.value, child.full.error = parent.full.inverse, parent.full.value, parent.full.error
    for j in range(0, problem.width, LANES):
        store(child.full.weights, j, load(parent.full.weights, j))
        store(child.full.pivots, j, load(parent.full.pivots, j))


@inline
def full_bound(search: Search, node: Node, value: float) -> float:
    """What is sure of a full fit's value, given the inverse's rounding."""
    return float(value - node.full.error * 2 * np.sqrt(abs(value) * search.problem.target_squared))


@kernel
def leap(search: Search, node: Node, struck: int, goal: float) -> bool:
    """Take `struck` out of the full fit. Returns whether the fit on what is left misses the goal."""
    raised = node.full.value - node.full.weights[struck] ** 2 / node.full.pivots[struck]
    if full_bound(search, node, raised) >= goal:
        return True
    _sweep(search, node, struck)
    return False


@kernel
def most_important(search: Search, node: Node) -> int:
    for j in range(0, search.problem.width, LANES):
        weights = load(node.full.weights, j)
        rises = 1e-300 - weights * weights / load(node.full.pivots, j)
        store(search.priorities, j, where(load(node.needed, j) > 0.0, rises, 0.0))
    return place_of_largest(search.priorities, search.problem.width)
