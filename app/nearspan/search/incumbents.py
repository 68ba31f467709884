"""The best fits so far, and the values that they leave to beat."""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.search.clock import OFF_CENTRE, RUNNING, spend
from nearspan.search.refit import copy_fit, measure, polish, slope
from nearspan.search.state import GramProblem, Node, Search, Solution

OFF_CENTRE_RATIO = 3e6  # of squared distances: beyond it the ridge, which grows with the centre's, exceeds the slack
LIFT_ROUNDING = 1e-14  # of a lifted value, relative to the lift
_LIFT_RANGE = 1e7  # for squared distances beyond this many lifts, that rounding exceeds the slack
EXACT = 9.0  # a squared distance of this many margins is within the slack of every fit


@inline
def lifted(problem: GramProblem, squared: float) -> float:
    """The Gram problem's value for a squared distance."""
    if not problem.affine or squared <= 0:
        return squared
    return problem.target_squared * (squared / (problem.target_squared + squared))


@inline
def unlifted(problem: GramProblem, value: float) -> float:
    return problem.target_squared * (value / (problem.target_squared - value)) if problem.affine else value


@inline
def goal_of(search: Search, node: Node) -> float:
    """Threads must agree at the nodes that they share, so there they keep the goal that they started with."""
    return search.shared_goal if node.shared else search.best.goal


@inline
def finished(search: Search) -> bool:
    return search.clock.stopped != RUNNING or search.best.goal <= 0


@kernel
def clear(search: Search) -> None:
    best = search.best
    best.count, best.elsewhere = 0, np.inf
    best.target = best.goal = 2 * search.problem.target_squared + 1  # above every set's value


@kernel
def offer(search: Search) -> float:
    """Measure `search.trial`, whose weights solve the Gram problem, and keep it if it ranks. Returns its square."""
    problem, best, trial = search.problem, search.best, search.trial
    if problem.affine:
        whole = 0.0
        for i in range(trial.size):
            whole += trial.weights[i]
        if not whole > 0:  # as for the empty set, which is no affine fit
            return np.inf
        for i in range(trial.size):
            trial.weights[i] /= whole
    measure(search, trial)
    spend(search.clock, (trial.size + 1) * (20 + problem.metric.stride / 4) * (1 if best.top == 1 else 4))
    if best.top > 1:
        polish(search, trial)  # only then are the non-zero weights known, by which fits differ
        if _lacks_a_given_point(search, trial):
            return trial.squared
    keep(search, trial)
    return trial.squared


@kernel
def keep(search: Search, fit: Solution) -> None:
    best = search.best
    place = min(best.count, best.top - 1)
    for rank in range(best.count if best.top > 1 else 0):
        if _same_points(best.fits[rank], fit, search.problem.n):
            place = rank
    if not fit.squared < (best.fits[place].squared if place < best.count else np.inf):
        return
    best.count = max(best.count, place + 1)
    while place > 0 and fit.squared < best.fits[place - 1].squared:
        copy_fit(best.fits[place], best.fits[place - 1])
        place -= 1
    copy_fit(best.fits[place], fit)
    if best.count == best.top:
        set_goal(search)
        if best.may_recentre and search.clock.stopped == RUNNING and is_off_centre(search):
            search.clock.stopped = OFF_CENTRE


@kernel
def set_goal(search: Search) -> None:
    problem, best = search.problem, search.best
    worst = min(best.fits[best.top - 1].squared if best.count == best.top else np.inf, best.elsewhere)
    if worst < np.inf:
        far = (
            LIFT_ROUNDING * problem.target_squared
            if problem.affine and worst > _LIFT_RANGE * problem.target_squared
            else 0.0
        )
        best.target = lifted(problem, worst - best.margin + problem.blur) + far
        best.goal = lifted(problem, worst * best.shrink - best.margin + problem.blur) + far


@kernel
def is_off_centre(search: Search) -> bool:
    """Whether a fit is too near for a Gram matrix about this centre to rank it."""
    best, near = search.best, False
    for rank in range(best.count):
        near |= EXACT * best.margin < best.fits[rank].squared < search.problem.off_centre / OFF_CENTRE_RATIO
    return near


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
        used = False
        for i in range(fit.size):
            used |= fit.points[i] == problem.given[g]
        if not used and slope(search, fit, problem.given[g]) > 1e-7 * np.sqrt(max(problem.scale, fit.squared)):
            return True
    return False
