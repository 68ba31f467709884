"""How fits rank, and the values that the best so far leave to beat.

A set's value in the Gram problem includes its jitter, which normally lies within the slack that `optimal` allows. But
for flats and simplices the jitter grows with the distance from the matrix's centre, and the slack does not. A fit so
near that this shows is *blurred*. The goal is then raised by the most that the jitter can add, and each set that
survives it is solved anew on the original vectors. If survivors are many, the vector needs a matrix about itself.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.search.clock import RUNNING
from nearspan.search.state import GramProblem, Node, Search, Solution

JITTER = 1e-13  # on the Gram diagonal, relative. It outweighs rounding, so no pivot needs a test.
UNBEATEN = 1e300  # above the value of every fit within bounds
_DISTANCE_SLACK = 1e-6  # of the squared distance, for each squared weight
_POINT_SLACK = 1e-12  # of a point's squared distance from the vector, likewise
LIFT_ROUNDING = 1e-14  # of a lifted value, relative to the lift
_LIFT_RANGE = 1e7  # for squared distances beyond this many lifts, that rounding exceeds the slack
_EXACT_KEY = 1e-280  # under a criterion, an exact fit's key is this for each point, and once more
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


@inline
def blur(problem: GramProblem, squared: float) -> float:
    """How far above `squared` the jitter can take the value of a fit that beats it by more than the slack."""
    excess = problem.excess_jitter - 0.9 * _DISTANCE_SLACK * squared
    if not excess > 0 or squared <= 0:
        return 0.0
    if not problem.signed or problem.k + problem.given_count == 1:
        return excess  # the squared weights add up to at most 1
    # A flat's weights are bounded only in that its slack must be less than `squared`.
    return excess * (squared / (_POINT_SLACK * problem.scale + _DISTANCE_SLACK * squared))


@inline
def nearly_exact(problem: GramProblem) -> float:
    """A squared distance above any that the jitter leaves to an exact fit with moderate weights."""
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
    best.goal_key = min(best.goal_key, best.ceiling)
    best.squared_target = _squared_for(search, key, best.size)
    best.squared_goal = _squared_for(search, best.goal_key, best.size)
    best.target, best.goal = value_of(search, best.squared_target), value_of(search, best.squared_goal)


@inline
def aim_at(search: Search, size: int) -> None:
    """From now on, the target and the goal are for sets of this size."""
    if search.best.chooses_size:
        search.best.size = size
        set_goal(search)


@inline
def value_for(search: Search, key: float, size: int) -> float:
    """The value that a set of `size` points must go below, to beat `key`."""
    return value_of(search, _squared_for(search, key, size))


@kernel
def value_of(search: Search, squared: float) -> float:
    """The Gram problem's value that every set below `squared` is below, rounding included."""
    problem = search.problem
    if squared >= UNBEATEN:
        return UNBEATEN if search.box.is_on else 2 * problem.target_squared + 1  # above every set's
    is_far = problem.affine and squared > _LIFT_RANGE * problem.target_squared
    return lifted(problem, squared) + (LIFT_ROUNDING * problem.target_squared if is_far else 0.0)


@kernel
def _squared_for(search: Search, key: float, size: int) -> float:
    """The same before the lift. At most 0 once nothing can be nearer by more than the margin."""
    problem, best, squared = search.problem, search.best, key
    if key == np.inf:
        return UNBEATEN
    if best.costs_add:
        squared -= best.size_costs[size]
    elif best.chooses_size and is_exact_key(key):
        if (size + 1.5) * _EXACT_KEY > key:
            return 0.0
        squared = nearly_exact(problem)
    elif best.chooses_size:
        squared /= best.size_costs[size]
        squared = max(squared, nearly_exact(problem) if squared <= EXACT * best.margin else 0.0)
    above = blur(problem, squared)
    return 0.0 if above > 0 and squared <= EXACT * best.margin else squared - best.margin + above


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
