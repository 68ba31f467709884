"""Non-negative weights: Lawson and Hanson's NNLS over a node's base and candidates, with no limit on their number.

An iterate is the least-squares fit on its points, so its residual is orthogonal to them. A cone of points that all
have gradient <= 0 there is no nearer than the iterate. So while an iterate misses the goal, every improving
completion holds a candidate with positive gradient; if there is none, the node is closed.
"""

import numpy as np

from nearspan.search.base import slowness
from nearspan.search.clock import spend
from nearspan.search.compiler import inline, kernel
from nearspan.search.incumbents import goal_of, offer
from nearspan.search.lanes import LANES, bits, count_bits, load, store
from nearspan.search.memory import Reals, at, copy
from nearspan.search.state import Node, Problem, Relaxation, Search
from nearspan.search.vectors import place_of_largest

CONVERGED, BELOW_GOAL, PAUSED, STALLED = range(4)


@kernel
def reset(problem: Problem, fit: Relaxation) -> None:
    fit.size, fit.value = 0, problem.rest


@kernel
def copy_relaxation(target: Relaxation, source: Relaxation) -> None:
    target.size, target.value = source.size, source.value
    for i in range(source.size):
        target.points[i], target.weights[i] = source.points[i], source.weights[i]
        target.inverse_pivots[i], target.along[i] = source.inverse_pivots[i], source.along[i]
        copy(at(target.factor, i * target.room), at(source.factor, i * source.room), i)


@kernel
def admit(problem: Problem, fit: Relaxation, point: int, scratch: Reals) -> bool:
    """Bring in a point with positive gradient, and let go of those whose weights reach 0. False if that fails."""
    size, before = fit.size, fit.value
    if size == fit.room:
        return False
    row, height, correlation = at(fit.factor, size * fit.room), problem.heights[point], problem.correlations[point]
    for i in range(size):
        other, earlier = fit.points[i], at(fit.factor, i * fit.room)
        entry = problem.gram[other * problem.width + point] + (problem.lift[other] + problem.lift[point])
        for c in range(i):
            entry -= row[c] * earlier[c]
        row[i] = entry = entry * fit.inverse_pivots[i]
        height -= entry * entry
        correlation -= entry * fit.along[i]
    if not (height > 0 and correlation > 0):
        return False
    fit.points[size], fit.weights[size], fit.inverse_pivots[size] = point, 0.0, 1 / np.sqrt(height)
    fit.along[size] = correlation * fit.inverse_pivots[size]
    fit.size += 1
    _settle(problem, fit, scratch)
    return fit.value <= before


@kernel
def _remove(fit: Relaxation, place: int) -> None:
    """Take a row out of the factor, and rotate the later ones back into a triangle."""
    fit.size -= 1
    room, along = fit.room, fit.along
    for i in range(place, fit.size):
        row = at(fit.factor, i * room)
        copy(row, at(row, room), i + 1)
        fit.points[i], fit.weights[i] = fit.points[i + 1], fit.weights[i + 1]
        pivot = 1 / fit.inverse_pivots[i + 1]
        scale = fit.inverse_pivots[i] = 1 / np.sqrt(row[i] * row[i] + pivot * pivot)
        cosine, sine = row[i] * scale, pivot * scale
        for later in range(i + 2, fit.size + 1):
            pair = at(fit.factor, later * room + i)
            pair[0], pair[1] = cosine * pair[0] + sine * pair[1], cosine * pair[1] - sine * pair[0]
        along[i], along[i + 1] = cosine * along[i] + sine * along[i + 1], cosine * along[i + 1] - sine * along[i]


@kernel
def _settle(problem: Problem, fit: Relaxation, wanted: Reals) -> None:
    """Move the weights toward the least-squares ones, dropping each point that reaches 0 on the way."""
    while True:
        copy(wanted, fit.along, fit.size)
        step, leaving = 1.0, -1
        for i in range(fit.size - 1, -1, -1):
            weight = wanted[i] = wanted[i] * fit.inverse_pivots[i]
            row = at(fit.factor, i * fit.room)
            for c in range(i):
                wanted[c] -= weight * row[c]
            if not weight > 0:
                reach = fit.weights[i] / (fit.weights[i] - weight) if fit.weights[i] > 0 else 0.0
                if leaving < 0 or reach < step:
                    step, leaving = reach, i
        if leaving < 0:
            break
        for i in range(fit.size):
            fit.weights[i] += step * (wanted[i] - fit.weights[i])
        _remove(fit, leaving)
    fit.value = problem.rest
    for i in range(fit.size):
        fit.weights[i] = wanted[i]
        fit.value -= fit.along[i] * fit.along[i]


@inline
def _in_base(node: Node, point: int) -> bool:
    found = False
    for up in range(node.depth):
        found |= node[-up].point == point
    return found


@kernel
def drop_struck(search: Search, node: Node, fit: Relaxation) -> None:
    size = fit.size
    for i in range(size - 1, -1, -1):
        if node.open[fit.points[i]] == 0 and not _in_base(node, fit.points[i]):
            _remove(fit, i)
    if fit.size < size:
        _settle(search.problem, fit, search.small)


@inline
def step_work(problem: Problem, size: int) -> float:
    return 60 + 2.0 * size * size + problem.width / LANES * (3 + 0.6 * size) * slowness(problem)


@kernel
def _gradients(search: Search, node: Node, fit: Relaxation) -> tuple[int, int]:
    """Put the candidates' gradients, less a tolerance, in `search.scores`.

    Returns how many are positive, and a point of the base with positive gradient or else -1.
    """
    problem, scores = search.problem, search.scores
    width, size, rows = problem.width, fit.size, fit.points
    whole = lifts = 0.0
    for i in range(size):
        whole += fit.weights[i]
        lifts += fit.weights[i] * problem.lift[rows[i]]
    tolerance = 1e-14 * np.sqrt(problem.rest) / (problem.k + 1)
    count = 0
    for j in range(0, width, LANES):
        gradients = load(problem.correlations, j) - (whole * load(problem.lift, j) + lifts)
        for i in range(size):
            gradients -= fit.weights[i] * load(problem.gram, rows[i] * width + j)
        gradients = gradients * load(node.open, j) - tolerance
        store(scores, j, gradients)
        count += count_bits(bits(gradients > 0.0))
    for i in range(size):  # the ridge alone makes these positive
        count -= scores[rows[i]] > 0
        scores[rows[i]] = 0.0
    for up in range(node.depth):
        point = node[-up].point
        gradient, used = problem.correlations[point] - (whole * problem.lift[point] + lifts), False
        for i in range(size):
            gradient -= fit.weights[i] * problem.gram[rows[i] * width + point]
            used |= rows[i] == point
        if not used and gradient > tolerance * np.sqrt(problem.heights[point]):
            return count, point
    return count, -1


@kernel
def relax(search: Search, node: Node, fit: Relaxation, work: float, whole: bool) -> int:
    """Iterate for about `work`, keeping the fewest needed points that any iterate shows.

    It ends once an iterate is below the goal, unless `whole` asks for the relaxation's own optimum.
    """
    problem, steps = search.problem, 0
    while True:
        if not whole and fit.value < goal_of(search, node):
            if search.best.top == 1:
                offer_iterate(search, fit)
            if fit.value < goal_of(search, node):
                return BELOW_GOAL
        if work <= 0 or search.clock.stopped:
            return PAUSED
        cost = step_work(problem, fit.size)
        spend(search.clock, cost)
        node.spent, work, steps = node.spent + cost, work - cost, steps + 1
        count, point = _gradients(search, node, fit)
        if point < 0:
            if count == 0:
                return CONVERGED
            point = place_of_largest(search.scores, problem.width)
            if not whole and count < node.needed_count:
                node.needed, search.scores, node.needed_count = search.scores, node.needed, count
        if steps > 10 * fit.room or not admit(problem, fit, point, search.small):
            return STALLED


@kernel
def offer_iterate(search: Search, fit: Relaxation) -> None:
    """An iterate on few enough points is a fit in its own right."""
    problem, trial, places = search.problem, search.trial, search.root.places
    for i in range(fit.size):
        places -= int(problem.is_given[fit.points[i]] == 0)
        for other in range(i if problem.grouped else 0):
            if problem.groups[fit.points[i]] == problem.groups[fit.points[other]]:
                return
    if places >= 0 and fit.value < search.best.target:
        trial.size = fit.size
        copy(trial.points, fit.points, fit.size)
        copy(trial.weights, fit.weights, fit.size)
        offer(search)


@kernel
def heaviest(problem: Problem, node: Node) -> int:
    """Of the candidates that need a place, the one that adds most to the node's iterate. -1 if it has none."""
    fit, point, most = node.relaxation, -1, 0.0
    for i in range(fit.size):
        j = fit.points[i]
        if node.open[j] > 0 and problem.is_given[j] == 0:
            share = fit.weights[i] ** 2 * (1.0 if problem.affine else problem.heights[j])
            if share > most:
                point, most = j, share
    return point
