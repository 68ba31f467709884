"""Writing out a search's fits, with its evidence about all the others."""

import numpy as np

from nearspan.jit.compiler import kernel
from nearspan.jit.memory import at, copy, start_of
from nearspan.search.found import Found
from nearspan.search.gram.metric import displace
from nearspan.search.incumbents import EXACT, hides_sets, largest_blur, unlifted
from nearspan.search.refit import measure, polish, sort_by_weight
from nearspan.search.state import Search, Solution


@kernel
def write(search: Search, epsilon: float, bound: float, found: Found, row: int) -> None:
    """`bound` is a value that no unseen set goes below, or infinite if the goal is proven."""
    best = search.best
    is_sound = not search.problem.doubtful and not hides_sets(search)
    is_sound &= bound == np.inf or largest_blur(search) == 0
    if best.top == 1:
        polish(search, best.fits)
    found.floor[row] = _floor(search, epsilon, bound) if is_sound else 0.0
    for rank in range(best.count):
        fit = best.fits[rank]
        found.distance[row, rank] = np.sqrt(fit.squared) / search.problem.vector_scale
        found.exact[row, rank] = fit.squared <= EXACT * best.margin
        _write_weights(search, fit, found, row, rank)


@kernel
def _floor(search: Search, epsilon: float, bound: float) -> float:
    problem, best = search.problem, search.best
    last = best.fits[best.count - 1].squared if best.count == best.top else np.inf
    last = min(last, best.elsewhere + best.margin / 5)  # the other thread may still refit its own
    if bound < np.inf:
        return float(np.sqrt(min(unlifted(problem, bound), last)) / problem.vector_scale)
    return float(np.sqrt(last) / problem.vector_scale / (1 + epsilon) * (1 + 2.0**-51))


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
