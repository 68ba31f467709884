"""Minimising the deviance over some listed points, and bounding it from below at every step.

About reference ratios r, the deviance is modelled by a least-squares problem, on which Lawson and Hanson's steps run.
When they end, the model moves to the new ratios. At a fit with ratios v, the model's own dual point is
u = (2 - v / r) / r. For any u > 0, let t be the largest of the points' slopes (observed u) . shape / mass. Then every
fit on those points has a deviance of at least 2 unit (observed . ln u - mass ln t). So no bound depends on the model
being good, or on the steps converging.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Reals, at, copy
from nearspan.jit.simd import LANES, load, logarithm, maximum, minimum, smallest, splat, store, total
from nearspan.search.bounds.nnls import append, copy_relaxation, next_row, settle
from nearspan.search.clock import CANCELLED, record, spend
from nearspan.search.costs import newton_model_work, newton_step_work
from nearspan.search.counts.state import Counts, Model
from nearspan.search.goals import JITTER
from nearspan.search.rules import Activity, Event
from nearspan.search.state import Node, Search
from nearspan.search.vectors import add_multiple, dot

ABOVE_GOAL, BELOW_GOAL, SOLVED, STALLED = range(4)
_FLAT = 1 + 4e-13  # a slope up to this is the jitter's and rounding's
_SHRINKING = 0.25  # the least share of a reference that its next one keeps, so that none reaches 0
_LEAST_REFERENCE = 1e-100  # with less, a curvature could overflow
_SLOW, _MOST_MODELS = 16, 300
_TINY = 1e-150
_DEPENDENT = 100 * JITTER  # of a point's squared length, in the model: what it has off the earlier points' span


@inline
def shape(counts: Counts, j: int) -> Reals:
    return at(counts.shapes, j * counts.stride)


@kernel
def copy_model(counts: Counts, target: Model, source: Model) -> None:
    copy_relaxation(target.fit, source.fit)
    copy(target.reference, source.reference, counts.stride)


@kernel
def _set_curvature(counts: Counts, reference: Reals) -> None:
    for c in range(0, counts.stride, LANES):
        store(counts.curvature, c, load(counts.observed, c) / (load(reference, c) * load(reference, c)))


@kernel
def _append(counts: Counts, model: Model, point: int) -> bool:
    """Give the model's factor one more point, at weight 0."""
    fit, own, scaled = model.fit, shape(counts, point), counts.scaled
    if fit.size == fit.room:
        return False
    for c in range(0, counts.stride, LANES):
        store(scaled, c, load(own, c) * load(counts.curvature, c))
    row = next_row(fit)
    for i in range(fit.size):
        row[i] = dot(scaled, shape(counts, fit.points[i]), counts.stride)
    correlation = 2 * dot(scaled, model.reference, counts.stride) - counts.masses[point]
    return append(fit, point, dot(scaled, own, counts.stride) * (1 + JITTER), correlation)


@kernel
def enter(counts: Counts, model: Model, point: int) -> None:
    """Bring a point into a model whose factor is up to date, if it can come."""
    _set_curvature(counts, model.reference)
    if _append(counts, model, point):
        settle(model.fit, 0.0)


@inline
def is_flat(counts: Counts, j: int) -> bool:
    """Whether point j has no slope at the dual point with which `minimise` has just ended."""
    return bool(dot(counts.scaled, shape(counts, j), counts.stride) <= _FLAT * counts.masses[j])


@kernel
def remodel(search: Search, model: Model) -> None:
    """Factor the model about its reference on the fit's points, and move their weights to its least."""
    counts, fit = search.counts, model.fit
    _set_curvature(counts, model.reference)
    size, fit.size = fit.size, 0
    copy(counts.saved, fit.weights, size)
    for i in range(size):
        if _append(counts, model, fit.points[i]):
            fit.weights[fit.size - 1] = counts.saved[i]
    settle(fit, 0.0)
    spend(search.clock, Activity.NEWTON, newton_model_work(size, counts.stride))


@kernel
def deviance(counts: Counts, model: Model) -> float:
    """Of the model's fit, whose ratios this leaves in `counts.ratios`. Infinite if a count has no mean."""
    fit, ratios, masses = model.fit, counts.ratios, 0.0
    copy(ratios, counts.padding, counts.stride)
    for i in range(fit.size):
        add_multiple(ratios, ratios, fit.weights[i], shape(counts, fit.points[i]), counts.stride)
        masses += fit.weights[i] * counts.masses[fit.points[i]]
    logs = _weighted_logs(counts, ratios)
    return max(2 * counts.unit * (masses - counts.mass - logs), 0.0)


@kernel
def without_dependent(counts: Counts, model: Model, most: float) -> float:
    """The jitter shares a weight among dependent points. Gather it again, where the deviance stays within `most`.

    Returns the deviance of the weights that this leaves.
    """
    fit, direction, before, value = model.fit, counts.column, model.fit.unconstrained, model.fit.value
    for last in range(fit.size - 1, 0, -1):
        copy(direction, at(fit.factor, last * fit.stride), last)
        length = 0.0
        for i in range(last):
            length += direction[i] ** 2
        if not length * fit.inverse_pivots[last] ** 2 * _DEPENDENT > 1:
            continue
        step, leaving, direction[last] = fit.weights[last], last, -1.0
        for i in range(last - 1, -1, -1):  # the earlier points' weights that make up this one
            direction[i] *= fit.inverse_pivots[i]
            for c in range(i):
                direction[c] -= direction[i] * fit.factor[i * fit.stride + c]
            if 0 < fit.weights[i] < -step * direction[i]:
                step, leaving = -fit.weights[i] / direction[i], i
        copy(before, fit.weights, last + 1)
        for i in range(last + 1):
            moved = max(fit.weights[i] + step * direction[i], 0.0)
            fit.weights[i] = 0.0 if i == leaving else moved
        gathered = deviance(counts, model)
        if gathered <= most:
            value = gathered
        else:
            copy(fit.weights, before, last + 1)
    return value


@kernel
def _weighted_logs(counts: Counts, values: Reals) -> float:
    """observed . ln values, or minus infinity unless all are positive."""
    sums, least = splat(0.0), splat(1.0)
    for c in range(0, counts.stride, LANES):
        least = minimum(load(values, c), least)
        sums += load(counts.observed, c) * logarithm(maximum(load(values, c), 1e-300))
    return float(total(sums)) if smallest(least) > 1e-300 else -np.inf


@kernel
def _price(counts: Counts, model: Model) -> tuple[float, float]:
    """Fill the listed points' slopes. Returns the largest of the firm ones, and of all."""
    for c in range(0, counts.stride, LANES):
        inverses = 1.0 / load(model.reference, c)
        duals = (2.0 - load(counts.ratios, c) * inverses) * inverses
        store(counts.duals, c, duals)
        store(counts.scaled, c, duals * load(counts.observed, c))
    firm = steepest = _TINY
    for place in range(counts.listed_count):
        j = counts.listed[place]
        counts.slopes[j] = dot(counts.scaled, shape(counts, j), counts.stride) / counts.masses[j]
        steepest = max(steepest, counts.slopes[j]) if counts.slopes[j] < np.inf else np.inf
        firm = steepest if place < counts.firm_count else firm
    return firm, steepest


@kernel
def _entering(counts: Counts, model: Model) -> int:
    """The steepest listed point that would lower the model, or -1."""
    point, steepest = -1, _FLAT
    for place in range(counts.listed_count):
        j = counts.listed[place]
        if counts.slopes[j] > steepest:
            used = False
            for i in range(model.fit.size):
                used |= model.fit.points[i] == j
            if not used:
                point, steepest = j, counts.slopes[j]
    return point


@kernel
def _leaves_a_count_unreached(counts: Counts) -> bool:
    for c in range(counts.length):
        place = 0 if counts.ratios[c] == 0 else counts.listed_count + 1
        while place < counts.listed_count and shape(counts, counts.listed[place])[c] == 0:
            place += 1
        if place == counts.listed_count:
            return True
    return False


@kernel
def need_steeper(search: Search, node: Node, threshold: float) -> None:
    """Make the candidates with a larger slope the needed points, if they are fewer. All must be listed."""
    counts, count = search.counts, 0
    for place in range(counts.firm_count, counts.listed_count):
        count += counts.slopes[counts.listed[place]] > threshold
    if count < node.needed_count:
        node.needed_count = count
        for place in range(counts.firm_count, counts.listed_count):
            node.needed[counts.listed[place]] = counts.slopes[counts.listed[place]] > threshold
        record(search.clock, Event.DUAL_NARROWED)


@kernel
def minimise(search: Search, model: Model, goal: float, gap: float, node: Node, narrows: bool) -> int:
    """Step until the bound reaches `goal`, or is within `gap` of the fit. The model's factor must be up to date.

    If it `narrows`, the listed points are the node's base and candidates. It then stops once the fit is below the goal,
    or the clock says so, and keeps the fewest needed points that any dual point shows.
    """
    counts, fit, models, admitted = search.counts, model.fit, 0, 0
    _set_curvature(counts, model.reference)
    counts.bound = 0.0
    while models < _MOST_MODELS and search.clock.stopped < (1 if narrows else CANCELLED):
        fit.value = deviance(counts, model)
        spend(search.clock, Activity.NEWTON, newton_step_work(fit.size, counts.listed_count, counts.stride))
        if narrows and fit.value < goal:
            return BELOW_GOAL
        firm, steepest = _price(counts, model)
        dual, per_log = 2 * counts.unit * _weighted_logs(counts, counts.duals), 2 * counts.unit * counts.mass
        if dual - per_log * np.log(steepest) > counts.bound:
            counts.bound = dual - per_log * np.log(steepest)
        if fit.value == np.inf and _leaves_a_count_unreached(counts):
            counts.bound = np.inf
        if counts.bound >= goal:
            return ABOVE_GOAL
        if fit.value - counts.bound <= gap:
            return SOLVED
        if narrows and dual - per_log * np.log(firm) >= goal:
            need_steeper(search, node, np.exp((dual - goal) / per_log) * (1 - 1e-15))
        point, size = _entering(counts, model), fit.size
        if point >= 0 and admitted <= 2 * size + 2 and _append(counts, model, point):
            settle(fit, 0.0)
            admitted += 1
        else:
            if models % _SLOW == _SLOW - 1 and fit.value < np.inf:
                _share_out(counts, model)
            else:
                _move_reference(counts, model.reference, models)
            remodel(search, model)
            models, admitted = models + 1, 0
    fit.value = deviance(counts, model)
    return STALLED


@kernel
def _share_out(counts: Counts, model: Model) -> None:
    """A step of expectation maximisation, with the reference moved all the way.

    Newton's steps only double a ratio that is far too small, as one in the tail of a peak may be.
    """
    fit = model.fit
    for c in range(0, counts.stride, LANES):
        store(counts.scaled, c, load(counts.observed, c) / load(counts.ratios, c))
    for i in range(fit.size):
        j = fit.points[i]
        fit.weights[i] *= min(dot(counts.scaled, shape(counts, j), counts.stride) / counts.masses[j], 1e300)
    deviance(counts, model)
    for c in range(0, counts.stride, LANES):
        store(model.reference, c, maximum(load(counts.ratios, c), _LEAST_REFERENCE))


@inline
def _move_reference(counts: Counts, reference: Reals, moves: int) -> None:
    """To the fit's ratios. After many moves only half way, which breaks a cycle."""
    for c in range(0, counts.stride, LANES):
        before = load(reference, c)
        after = maximum(maximum(load(counts.ratios, c), _SHRINKING * before), _LEAST_REFERENCE)
        store(reference, c, after if moves < 40 or moves % 3 else 0.5 * (before + after))
