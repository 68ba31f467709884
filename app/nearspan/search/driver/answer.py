"""Writing out a search's fits, with what is proven about each."""

import numpy as np

from nearspan.core.fits import OPTIMAL, UNPROVEN, WITHIN_EPSILON
from nearspan.jit.compiler import kernel
from nearspan.jit.memory import at, copy, start_of
from nearspan.search.clock import OFF_CENTRE, OUT_OF_WORK
from nearspan.search.driver.request import NEEDS_OWN_FRAME, OUT_OF_ITS_WORK, SearchOptions
from nearspan.search.found import Found
from nearspan.search.incumbents import EXACT, is_off_centre, unlifted
from nearspan.search.refit import measure, polish, sort_by_weight
from nearspan.search.state import Search, Solution
from nearspan.search.vectors import displace


@kernel
def write(search: Search, ask: SearchOptions, bound: float, found: Found, row: int) -> None:
    """`bound` is a value that no unseen set goes below, or infinite if the goal is proven."""
    problem, best = search.problem, search.best
    doubtful = problem.doubtful or is_off_centre(search)
    if best.top == 1:
        polish(search, best.fits)
    unit = problem.vector_scale
    last = best.fits[best.count - 1].squared if best.count == best.top else np.inf
    last = min(last, best.elsewhere + best.margin / 5)  # the other thread may still refit its own
    if doubtful and not (last <= EXACT * best.margin and best.top == 1):
        floor = 0.0
    elif bound < np.inf:
        floor = np.sqrt(unlifted(problem, bound)) / unit
    else:
        floor = np.sqrt(last) / unit / (1 + ask.epsilon) * (1 + 2.0**-51)
    for rank in range(best.count):
        fit = best.fits[rank]
        distance, exact = np.sqrt(fit.squared) / unit, fit.squared <= EXACT * best.margin
        optimal = exact or distance <= floor
        found.distance[row, rank] = distance
        found.lower_bound[row, rank] = 0.0 if exact else min(distance, floor)
        near = distance <= (1 + ask.epsilon) * floor
        found.status[row, rank] = OPTIMAL if optimal else WITHIN_EPSILON if near else UNPROVEN
        _write_weights(search, fit, found, row, rank)
    for rank in range(best.count, best.top):
        found.status[row, rank] = OPTIMAL if floor == np.inf else UNPROVEN
    if search.clock.stopped == OUT_OF_WORK and bound < np.inf:
        found.status[row, 0] = OUT_OF_ITS_WORK
    elif search.clock.stopped == OFF_CENTRE or (best.may_recentre and is_off_centre(search)):
        found.status[row, 0] = NEEDS_OWN_FRAME


@kernel
def _write_weights(search: Search, fit: Solution, found: Found, row: int, rank: int) -> None:
    problem, out = search.problem, search.trial
    if problem.metric.intercept:
        own = 0.0 if problem.affine else displace(problem.metric, search.basis, problem.vector, problem.zeros, 1.0)
        found.intercept[row, rank] = own - measure(search, fit)
    out.size = 0
    for i in range(fit.size):
        j = fit.points[i]
        if j == problem.n:
            found.origin_weight[row, rank] = fit.weights[i]
        else:
            out.points[out.size], out.weights[out.size] = j, fit.weights[i] * (problem.scales[j] / problem.vector_scale)
            out.size += 1
    for g in range(problem.given_count):
        listed = problem.given[g] == problem.n
        for i in range(out.size):
            listed |= out.points[i] == problem.given[g]
        if not listed:
            out.points[out.size], out.weights[out.size] = problem.given[g], 0.0
            out.size += 1
    sort_by_weight(out)
    place = (row * found.indices.shape[1] + rank) * found.indices.shape[2]
    copy(at(start_of(found.indices), place), out.points, out.size)
    copy(at(start_of(found.weights), place), out.weights, out.size)
