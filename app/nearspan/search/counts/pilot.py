"""Posing one vector of counts, with each dimension weighted by its dispersion.

The pilot is the negative-binomial fit on all the usable points. It is found by turns: a weighted Poisson fit, then the
dispersion for its means m, then the weights 1 / (1 + dispersion m). Those weights stay fixed during the search.
"""

import numpy as np

from nearspan.jit.apart import apart
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import fill
from nearspan.jit.simd import LANES
from nearspan.search.clock import CANCELLED
from nearspan.search.counts.dispersion import likeliest_dispersion
from nearspan.search.counts.newton import minimise, remodel, shape
from nearspan.search.layout import round_up
from nearspan.search.refit import original
from nearspan.search.state import Search

MARGIN = 1e-11  # of the weighted counts' sum. Rounding in a deviance or its bound is about a hundredth of this.
_NEGLIGIBLE = 1e-30  # a count below this share of the total is taken as 0
_ESTIMATES, _TURNS = 5, 200
_SETTLED, _LEAST_STEP = 1e-7, 1 / 16


@apart("counts")
def pose_counts(search: Search) -> None:
    """Fill `search.counts` and fit the pilot. Points that add nothing to the dimensions in use become unusable."""
    problem, counts, pilot = search.problem, search.counts, search.counts.pilot
    problem.excess_jitter, problem.target_squared = 0.0, np.inf
    largest_weight = _choose_dimensions(search)
    _list_points(search)
    counts.unit = counts.total * largest_weight
    estimates = np.isnan(counts.given_dispersion)
    counts.dispersion, pilot.fit.size = 0.0 if estimates else counts.given_dispersion, 0
    fill(pilot.reference, 1.0, counts.stride)
    for c in range(problem.metric.d):
        counts.means[c], counts.omega[c] = problem.vector[c], 0.0
    step, change = 1.0, 0.0
    for turn in range(_TURNS):
        before, change = change, _set_weights(search)
        if abs(change) < _SETTLED * step or counts.length == 0 or search.clock.stopped >= CANCELLED:
            break
        remodel(search, pilot)
        minimise(search, pilot, np.inf, MARGIN / 4 * counts.unit * counts.mass, search.root, False)
        if turn > _ESTIMATES and change / before < -0.5:  # at a large dispersion, whole steps may swing for ever
            step, change = max(step / 2, _LEAST_STEP), change / 2
        _move_means(search, step)
        if estimates and turn < _ESTIMATES:
            counts.dispersion = likeliest_dispersion(problem.vector, counts.means, counts.in_use, problem.metric.d)
    remodel(search, pilot)
    search.best.margin = MARGIN * counts.unit * counts.mass


@kernel
def _choose_dimensions(search: Search) -> float:
    """Those with weight that a usable point reaches. Returns the largest weight."""
    problem, counts, d, largest = search.problem, search.counts, search.problem.metric.d, 0.0
    fill(counts.in_use, 0.0, d)
    for j in range(problem.n):
        point = original(problem, j)
        for c in range(d if problem.usable[j] > 0 else 0):
            counts.in_use[c] = problem.metric.roots[c] ** 2 if point[c] > 0 else counts.in_use[c]
    counts.total, counts.length = 0.0, 0
    for c in range(d):
        largest = max(largest, counts.in_use[c])
        counts.total += problem.vector[c] if counts.in_use[c] > 0 else 0.0
    for c in range(d):
        if counts.in_use[c] > 0:
            counts.in_use[c] /= largest
            counts.dimensions[counts.length] = c
            counts.length += problem.vector[c] > _NEGLIGIBLE * counts.total
    counts.stride = round_up(counts.length, LANES)
    for place in range(counts.stride):
        counts.padding[place], counts.observed[place] = place >= counts.length, 0.0
    return largest


@kernel
def _list_points(search: Search) -> None:
    problem, counts = search.problem, search.counts
    counts.listed_count = counts.firm_count = 0
    for j in range(problem.n):
        point, whole = original(problem, j), 0.0
        for c in range(problem.metric.d if problem.usable[j] > 0 else 0):
            whole += point[c] if counts.in_use[c] > 0 else 0.0
        problem.usable[j], counts.sums[j] = whole > 0, whole
        if whole > 0:
            counts.listed[counts.listed_count], own = j, shape(counts, j)
            counts.listed_count += 1
            fill(own, 0.0, counts.stride)
            for place in range(counts.length):
                c = counts.dimensions[place]
                own[place] = point[c] / whole * (counts.total / problem.vector[c])


@kernel
def _set_weights(search: Search) -> float:
    """From the means and the dispersion. Returns the relative change that is largest in size."""
    problem, counts, d, change = search.problem, search.counts, search.problem.metric.d, 0.0
    for c in range(d):
        omega = counts.in_use[c] / (1 + counts.dispersion * counts.means[c])
        if omega > 0 and abs(omega - counts.omega[c]) > abs(change) * omega:
            change = 1 - counts.omega[c] / omega
        counts.omega[c] = omega
    counts.mass = 0.0
    for place in range(counts.length):
        c = counts.dimensions[place]
        counts.observed[place] = counts.omega[c] * (problem.vector[c] / counts.total)
        counts.mass += counts.observed[place]
    for place in range(counts.listed_count):
        j, mass = counts.listed[place], 0.0
        point = original(problem, j)
        for c in range(d):
            mass += counts.omega[c] * point[c]
        counts.masses[j] = mass / counts.sums[j]
    return change


@inline
def weight_of(search: Search, j: int, share: float) -> float:
    """Point j's weight, given its share of all the counts."""
    return float(share * search.counts.total / search.counts.sums[j])


@kernel
def _move_means(search: Search, step: float) -> None:
    """That share of the way to the pilot's."""
    problem, counts, fit = search.problem, search.counts, search.counts.pilot.fit
    for c in range(problem.metric.d):
        counts.means[c] *= 1 - step
    for i in range(fit.size):
        point, weight = original(problem, fit.points[i]), weight_of(search, fit.points[i], fit.weights[i])
        for c in range(problem.metric.d):
            counts.means[c] += step * weight * point[c]
