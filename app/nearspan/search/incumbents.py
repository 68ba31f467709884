"""The best fits so far, and the values that they leave to beat.

A set's value in the Gram problem includes its ridge, which normally lies within the slack that `optimal` allows. But
for flats and simplices the ridge grows with the distance from the matrix's centre, and the slack does not. A fit so
near that this shows is *blurred*. The goal is then raised by the most that the ridge can add, and each set that
survives it is solved anew on the original vectors. If survivors are many, the vector needs a matrix about itself.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.search.clock import RUNNING, TOO_COARSE, record, spend
from nearspan.search.costs import measuring_work
from nearspan.search.refit import copy_fit, measure, move_fit, polish, slope
from nearspan.search.rules import Activity, Event
from nearspan.search.state import GramProblem, Node, Search, Solution

_DISTANCE_SLACK = 1e-6  # of the squared distance, for each squared weight
_EXACT_KEY = 1e-280  # under a criterion, an exact fit's key is this for each point, and once more
_POINT_SLACK = 1e-12  # of a point's squared distance from the vector, likewise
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
    return search.sharing.goal if node.shared else search.best.goal


@inline
def finished(search: Search) -> bool:
    return search.clock.stopped != RUNNING or search.best.goal <= 0


@kernel
def clear(search: Search) -> None:
    best = search.best
    best.count, best.elsewhere, best.least_unfilled, best.survivor_work = 0, np.inf, np.inf, 0.0
    set_goal(search)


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
    rank = _rank_of(search, trial)
    if rank >= 0 and best.fits[rank].size == trial.size and blur(problem, best.fits[rank].squared) == 0:
        return best.fits[rank].squared  # swaps, beams and the proof all come upon the same sets
    measure(search, trial)
    is_blurred = blur(problem, trial.squared) > 0
    work = measuring_work(problem.prices, trial.size, is_blurred or best.top > 1)
    spend(search.clock, Activity.MEASURING, work)
    if is_blurred:
        _refit_survivor(search, trial, work)
    elif best.top > 1 or (best.chooses_size and trial.squared < _nearly_exact(problem)):
        polish(search, trial)  # only then are the non-zero weights known, by which fits differ, or exactness
    if best.top == 1 or not _lacks_a_given_point(search, trial):
        keep(search, trial)
    return trial.squared


@inline
def blur(problem: GramProblem, squared: float) -> float:
    """How far above `squared` the ridge can take the value of a fit that beats it by more than the slack."""
    excess = problem.excess_ridge - 0.9 * _DISTANCE_SLACK * squared
    if not excess > 0 or squared <= 0:
        return 0.0
    if not problem.signed or problem.k + problem.given_count == 1:
        return excess  # the squared weights add up to at most 1
    # A flat's weights are bounded only in that its slack must be less than `squared`.
    return excess * (squared / (_POINT_SLACK * problem.scale + _DISTANCE_SLACK * squared))


@kernel
def _refit_survivor(search: Search, fit: Solution, work: float) -> None:
    """Solve a blurred set without the ridge.

    The ridge may push a point out of a simplex, which is then offered without it. So a survivor with a place to spare
    stands for sets that are never seen, and is noted. A lone given point is simply tried both ways.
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
    if unfilled and not problem.signed:
        best.least_unfilled = min(best.least_unfilled, fit.squared)
    record(search.clock, Event.SURVIVOR_REFITTED)
    best.survivor_work += work
    if best.survivor_work > best.survivor_limit and search.clock.stopped == RUNNING:
        search.clock.stopped = TOO_COARSE


@inline
def _nearly_exact(problem: GramProblem) -> float:
    """A squared distance above any that the ridge leaves to an exact fit with moderate weights."""
    return 1e-9 * problem.target_squared


@inline
def is_exact(search: Search, fit: Solution) -> bool:
    return fit.squared <= EXACT * search.best.margin


@inline
def is_exact_key(key: float) -> bool:
    return 0 < key < 1e6 * _EXACT_KEY


@kernel
def size_of(problem: GramProblem, fit: Solution) -> int:
    """The included points, and the others with weight."""
    size = problem.included
    for i in range(fit.size):
        size += problem.is_given[fit.points[i]] == 0
    return size


@kernel
def set_key(search: Search, fit: Solution) -> None:
    best = search.best
    fit.key = fit.squared
    if best.chooses_size:
        size = size_of(search.problem, fit)
        if best.costs_add:
            fit.key += best.size_costs[size]
        elif best.size_costs[size] == np.inf:
            fit.key = np.inf
        else:
            fit.key = (size + 1) * _EXACT_KEY if is_exact(search, fit) else fit.squared * best.size_costs[size]


@inline
def offset_of(search: Search, fit: Solution) -> float:
    return float(search.best.size_costs[size_of(search.problem, fit)]) if search.best.costs_add else 0.0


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


@inline
def scramble(point: int) -> int:
    """Sums of these tell sets apart, in any order."""
    mixed = (point + 1) * 0x1E3779B97F4A7C15
    return (mixed ^ (mixed >> 29)) * 0x3F58476D1CE4E5B9 ^ (mixed >> 17)


@inline
def last_key(search: Search) -> float:
    """What a set must beat to be among this thread's best."""
    best = search.best
    key = best.fits[best.top - 1].key if best.count == best.top else np.inf
    if best.count and best.window < np.inf and is_exact_key(best.fits.key):
        key = min(key, best.fits.key + 0.75 * _EXACT_KEY)  # the other exact fits of its size, and no larger ones
    elif best.count and best.window < np.inf:
        key = min(key, best.fits.key + best.window if best.costs_add else best.fits.key * best.window)
    return key


@kernel
def set_goal(search: Search) -> None:
    best = search.best
    key = best.target_key = min(last_key(search), best.elsewhere)
    best.goal_key = key if is_exact_key(key) else key * best.shrink
    for rank in range(best.count if best.costs_add and best.shrink < 1 else 0):  # epsilon leaves a size's cost whole
        fit = best.fits[rank]
        saved = 0.0 if is_exact(search, fit) else fit.squared * (1 - best.shrink)
        best.goal_key = min(max(best.goal_key, fit.key - saved), key)
    best.target, best.goal = value_for(search, key, best.size), value_for(search, best.goal_key, best.size)


@inline
def aim_at(search: Search, size: int) -> None:
    """From now on, the target and the goal are for sets of this size."""
    if search.best.chooses_size:
        search.best.size = size
        set_goal(search)


@kernel
def value_for(search: Search, key: float, size: int) -> float:
    """The value that a set of `size` points must go below, to beat `key`."""
    problem, best, squared = search.problem, search.best, key
    if key == np.inf:
        return 2 * problem.target_squared + 1  # above every set's
    if best.costs_add:
        squared -= best.size_costs[size]
    elif best.chooses_size and is_exact_key(key):
        if (size + 1.5) * _EXACT_KEY > key:
            return 0.0
        squared = _nearly_exact(problem)
    elif best.chooses_size:
        squared /= best.size_costs[size]
        squared = max(squared, _nearly_exact(problem) if squared <= EXACT * best.margin else 0.0)
    is_far = problem.affine and squared > _LIFT_RANGE * problem.target_squared
    return _value_to_beat(search, squared) + (LIFT_ROUNDING * problem.target_squared if is_far else 0.0)


@inline
def _value_to_beat(search: Search, squared: float) -> float:
    """At most 0 once nothing can be nearer by more than the margin."""
    margin, above = search.best.margin, blur(search.problem, squared)
    if above > 0 and squared <= EXACT * margin:
        return 0.0
    return lifted(search.problem, squared - margin + above)


@kernel
def largest_blur(search: Search) -> float:
    """Over the fits that are not exact, as a share of the squared distance."""
    best, share = search.best, 0.0
    for rank in range(best.count):
        squared = best.fits[rank].squared
        if squared > EXACT * best.margin:
            share = max(share, blur(search.problem, squared) / squared)
    return share


@kernel
def hides_sets(search: Search) -> bool:
    """Whether a survivor with a place to spare is so near that a set which it stands for might rank."""
    best, hides = search.best, False
    for rank in range(best.count):
        squared = best.fits[rank].squared
        above = blur(search.problem, squared)
        hides |= squared > EXACT * best.margin and above > 0 and best.least_unfilled <= squared + above
    return hides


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
