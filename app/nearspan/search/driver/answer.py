"""Writing out a search's fits, with its evidence about all the others."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import at, copy, start_of
from nearspan.search.box.sets import keeps_bounds
from nearspan.search.found import Found
from nearspan.search.goals import hides_sets, is_exact, is_exact_key, largest_blur, offset_of, set_goal, set_key
from nearspan.search.gram.metric import displace
from nearspan.search.refit import holds, measure, polish, sort_by_weight, unscaled_weight
from nearspan.search.state import Search, Solution
from nearspan.search.vectors import dot


@kernel
def write(search: Search, unseen: float, found: Found, row: int) -> None:
    """`unseen` is a key that no unseen set goes below, or infinite if the goal is proven."""
    best, unit = search.best, search.problem.loss_scale
    is_out_of_reach = search.box.is_on and best.count == 0 and not search.problem.incomplete  # by the bounds alone
    is_sound = is_out_of_reach or not (search.problem.doubtful or hides_sets(search))
    is_sound &= unseen == np.inf or largest_blur(search) == 0
    is_sound &= not (search.box.is_on and search.box.least_unsolved < best.squared_goal)
    if best.top == 1 and best.count and not search.counts.is_on:
        posted = best.fits.key if best.chooses_size else np.inf
        polish(search, best.fits)
        set_key(search, best.fits)
        best.fits.key = min(best.fits.key, posted)  # rounding must not lift it above what the other threads proved
    best.elsewhere *= 1 + 1e-14
    best.elsewhere += 0.0 if best.chooses_size else best.margin / 5  # the other thread may still refit its own
    set_goal(search)
    floor = best.goal_key * (1 + 2.0**-48) if unseen == np.inf else min(unseen, best.target_key)
    found.floor[row] = _merit(floor, unit) if is_sound else 0.0
    for rank in range(best.count):
        fit = best.fits[rank]
        merit = 0.0 if is_exact(search, fit) and not best.chooses_size else _merit(fit.key, unit)
        if search.box.is_watched and not keeps_bounds(search, fit):
            found.floor[row] = min(found.floor[row], merit)
            return
        found.distance[row, rank] = found.objective[row, rank] = np.sqrt(fit.squared) / unit
        found.exact[row, rank], found.offset[row, rank] = is_exact(search, fit), offset_of(search, fit)
        found.merit[row, rank] = merit
        _write_weights(search, fit, found, row, rank)
        if search.counts.is_on or search.problem.ridge > 0:
            measure(search, fit)
            squared = dot(search.refit.residual, search.refit.residual, search.problem.metric.stride)
            found.distance[row, rank] = np.sqrt(squared) / search.problem.vector_scale
        if search.problem.ridge > 0 and search.problem.incomplete:  # the search may have had to use a smaller ridge
            found.objective[row, rank] = _with_ridge(search, fit, found.distance[row, rank])
        if search.counts.is_on:
            found.dispersion[row, rank] = search.counts.dispersion


@kernel
def _with_ridge(search: Search, fit: Solution, distance: float) -> float:
    """The objective, in the caller's units."""
    problem, objective = search.problem, distance
    for i in range(fit.size):
        weight = unscaled_weight(problem, fit, i) if fit.points[i] < problem.n else 0.0
        objective = float(np.hypot(objective, np.sqrt(problem.ridge) * weight))
    return objective


@inline
def _merit(key: float, unit: float) -> float:
    """Exact fits' keys have no unit, and stay below all others."""
    return key * 1e-20 if is_exact_key(key) else float(np.sqrt(key) / unit)


@kernel
def _write_weights(search: Search, fit: Solution, found: Found, row: int, rank: int) -> None:
    problem, out = search.problem, search.trial
    if problem.metric.intercept:
        own = (
            0.0 if problem.affine else displace(problem.metric, search.refit.basis, problem.vector, problem.zeros, 1.0)
        )
        found.intercept[row, rank] = own - measure(search, fit)
    out.size = 0
    for i in range(fit.size):
        j = fit.points[i]
        if j == problem.n:
            found.origin_weight[row, rank] = fit.weights[i]
        else:
            out.points[out.size], out.weights[out.size] = j, unscaled_weight(problem, fit, i)
            out.size += 1
    for g in range(problem.given_count):
        if problem.given[g] != problem.n and not holds(out, problem.given[g]):
            out.points[out.size], out.weights[out.size] = problem.given[g], 0.0
            out.size += 1
    sort_by_weight(out)
    place = (row * found.indices.shape[1] + rank) * found.indices.shape[2]
    copy(at(start_of(found.indices), place), out.points, out.size)
    copy(at(start_of(found.weights), place), out.weights, out.size)
