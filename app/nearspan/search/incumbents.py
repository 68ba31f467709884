"""The best fits so far: measuring each set that is offered, and keeping it if it ranks."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.jit.memory import Integers
from nearspan.search.box.sets import fit_in_box, keeps_bounds
from nearspan.search.clock import RUNNING, TOO_COARSE, record, spend
from nearspan.search.costs import measuring_work
from nearspan.search.goals import (
    blur,
    nearly_exact,
    set_goal,
    set_key,
)
from nearspan.search.refit import copy_fit, holds, measure, move_fit, polish, slope
from nearspan.search.rules import Activity, Event
from nearspan.search.state import Search, Solution


@kernel
def clear(search: Search) -> None:
    best = search.best
    best.count, best.elsewhere, best.least_unfilled, best.survivor_work = 0, np.inf, np.inf, 0.0
    best.ceiling = np.inf
    set_goal(search)


@kernel
def offer(search: Search) -> float:
    """Measure `search.trial`, and keep it if it ranks. Returns its square.

    Its weights must solve the Gram problem, unless they have bounds: then they are found here.
    """
    problem, best, trial = search.problem, search.best, search.trial
    if search.box.is_on:
        if not fit_in_box(search, trial):
            return np.inf
    elif problem.affine:
        whole = 0.0
        for i in range(trial.size):
            whole += trial.weights[i]
        if not whole > 0:  # as for the empty set, which is no affine fit
            return np.inf
        for i in range(trial.size):
            trial.weights[i] /= whole
    rank = _rank_of(search, trial)
    if rank >= 0 and best.fits[rank].size == trial.size and blur(problem, best.fits[rank].squared) == 0:
        return best.fits[rank].squared  # swaps, beams and the proof all come upon the same sets
    measure(search, trial)
    is_blurred = blur(problem, trial.squared) > 0
    work = measuring_work(problem.prices, trial.size, is_blurred or best.top > 1)
    spend(search.clock, Activity.MEASURING, work)
    if is_blurred:
        _refit_survivor(search, trial, work)
    elif best.top > 1 or (best.chooses_size and trial.squared < nearly_exact(problem)):
        polish(search, trial)  # only then are the non-zero weights known, by which fits differ, or exactness
    if best.top == 1 or search.box.is_on or not _lacks_a_given_point(search, trial):
        keep(search, trial)
    return trial.squared


@kernel
def _refit_survivor(search: Search, fit: Solution, work: float) -> None:
    """Solve a blurred set without the jitter.

    The jitter may push a point out of a simplex, which is then offered without it. So a survivor with a place to spare
    stands for sets that are never seen, and is noted. A lone given point is simply tried both ways. Within bounds,
    every survivor is noted, since the jitter may have held the wrong points at theirs.
    """
    problem, best, variant = search.problem, search.best, search.refit.variant
    variant.size = 0
    for i in range(fit.size):
        if problem.is_given[fit.points[i]] == 0:
            variant.points[variant.size], variant.weights[variant.size] = fit.points[i], fit.weights[i]
            variant.size += 1
    tries_both = not problem.signed and problem.given_count == 1 and best.top == 1
    unfilled = variant.size < search.root.places or (problem.given_count > 0 and not tries_both)
    if tries_both and variant.size == fit.size:
        variant.points[variant.size], variant.weights[variant.size] = problem.given[0], 0.0
        variant.size += 1
    polish(search, fit)
    if tries_both and variant.size:
        variant.squared = np.inf
        polish(search, variant)
        if variant.squared < fit.squared:
            copy_fit(fit, variant)
    if (unfilled and not problem.signed) or search.box.is_on:
        best.least_unfilled = min(best.least_unfilled, fit.squared)
    record(search.clock, Event.SURVIVOR_REFITTED)
    best.survivor_work += work
    if best.survivor_work > best.survivor_limit and search.clock.stopped == RUNNING:
        search.clock.stopped = TOO_COARSE


@kernel
def keep(search: Search, fit: Solution) -> None:
    """Put a measured fit among the best, if it ranks."""
    best = search.best
    set_key(search, fit)
    place = _rank_of(search, fit)
    if place < 0:
        place = min(best.count, best.top - 1)
    if not fit.key < (best.fits[place].key if place < best.count else np.inf):
        return
    best.count = max(best.count, place + 1)
    while place > 0 and fit.key < best.fits[place - 1].key:
        move_fit(best.fits[place], best.fits[place - 1])
        place -= 1
    copy_fit(best.fits[place], fit)
    if search.box.is_watched:
        search.clock.patience = np.inf if keeps_bounds(search, best.fits) else search.box.patience
    set_goal(search)


@kernel
def _rank_of(search: Search, fit: Solution) -> int:
    """Under `top`, that of the listed fit with the same points, or else -1. Sets the fit's signature."""
    best, origin, fit.signature = search.best, search.problem.n, 0
    for i in range(fit.size if best.top > 1 else 0):
        fit.signature += scramble(fit.points[i]) if fit.points[i] != origin else 0
    for rank in range(best.count if best.top > 1 else 0):
        if best.fits[rank].signature == fit.signature and _same_points(best.fits[rank], fit, origin):
            return rank
    return -1


@kernel
def list_chosen(search: Search, out: Integers) -> int:
    """Put in `out` the best fit's points that are not in the root's base. Returns how many."""
    fit, count = search.best.fits, 0
    for i in range(fit.size):
        out[count] = fit.points[i]
        count += search.side_root.open[fit.points[i]] > 0
    return count


@inline
def scramble(point: int) -> int:
    """Sums of these tell sets apart, in any order."""
    mixed = (point + 1) * 0x1E3779B97F4A7C15
    return (mixed ^ (mixed >> 29)) * 0x3F58476D1CE4E5B9 ^ (mixed >> 17)


@kernel
def _same_points(one: Solution, other: Solution, origin: int) -> bool:
    """The origin takes no place, so it does not tell two fits apart."""
    unmatched = 0
    for j in range(other.size):
        unmatched += other.points[j] != origin
    for i in range(one.size):
        if one.points[i] != origin:
            unmatched += 1
            for j in range(other.size):
                unmatched -= 2 * (one.points[i] == other.points[j])
    return unmatched == 0


@kernel
def _lacks_a_given_point(search: Search, fit: Solution) -> bool:
    """A fit that an included point or the origin would improve is not the best on its own points."""
    problem = search.problem
    if problem.given_count:
        measure(search, fit)
    for g in range(problem.given_count):
        used = holds(fit, problem.given[g])
        if not used and slope(search, fit, problem.given[g]) > 1e-7 * np.sqrt(max(problem.scale, fit.squared)):
            return True
    return False
