"""One posed vector's whole search: good fits first, then a proof for each size that could win.

Without a criterion there is one size, k. With one, the best score so far gives each size a goal, which falls as the
size grows. Once that is below the fit on all the candidates, no larger set can win.
"""

import numpy as np

from nearspan.jit.compiler import inline, kernel
from nearspan.search import costs, tree
from nearspan.search.bounds import separable
from nearspan.search.bounds.state import OWN_RELAXATIONS, UNTRIED
from nearspan.search.box import local
from nearspan.search.clock import OUT_OF_TIME, RUNNING, TOO_COARSE, Clock, record
from nearspan.search.counts import nodes as counts
from nearspan.search.floors import raise_floor
from nearspan.search.goals import LIFT_ROUNDING, aim_at, hides_sets, is_exact_key, size_of, unlifted
from nearspan.search.heuristics import beam, exchanges
from nearspan.search.incumbents import clear, keep, offer
from nearspan.search.lift import plant
from nearspan.search.refit import measure, polish, slope
from nearspan.search.rules import BEAM, Event
from nearspan.search.state import Search, Solution


@kernel
def search_sizes(search: Search, seconds: float) -> float:
    """Returns a key that no unseen set goes below: infinite if the goal is proven."""
    problem, best, clock = search.problem, search.best, search.clock
    if search.counts.is_on:
        return _search_counts(search, seconds)
    largest = problem.k
    while best.chooses_size and best.size_costs[largest] == np.inf:
        largest -= 1
    fewest = problem.included if problem.given_count else 1  # the empty set is simply offered
    smallest = min(fewest, largest) if best.chooses_size else largest
    best.size, search.hot.count, search.pricing.aside_count = largest, 0, 0
    clear(search)
    separable.forget(search)
    exchanges.forget(search)
    _plant_for(search, largest)
    _offer_simplest(search)
    may_gain = problem.target_squared > 0 or search.box.is_on  # bounds may keep a fit from a zero vector
    if may_gain:
        _find_good_fits(search, smallest, largest)
    search.sharing.key, bound = best.goal_key, -1.0
    for size in range(smallest, largest + 1):
        if smallest < largest:
            _plant_for(search, size)
            _improve(search)
        if best.goal <= max(bound, 0.0) or not may_gain:
            break
        if clock.stopped == RUNNING and not _spans_all(search):
            tree.prove(search)
        if clock.stopped != RUNNING and best.goal > 0:
            return _unseen(search, seconds, size, largest)
        if bound < 0 and size < largest and clock.work > costs.whole_bound_work(problem.prices, search.root.open_count):
            bound = _whole_bound(search, size)
    _keep_some_fit(search)
    return np.inf


@kernel
def _search_counts(search: Search, seconds: float) -> float:
    """The same for counts, where one walk covers all the sizes."""
    best, included = search.best, search.problem.included
    best.size = included
    clear(search)
    _plant_for(search, search.problem.k)
    aim_at(search, included)
    if search.counts.length == 0:
        search.trial.size, search.trial.squared = 0, 0.0
        keep(search, search.trial)
        return np.inf
    counts.start(search)
    search.sharing.key = best.goal_key
    if search.clock.stopped == RUNNING and best.goal > 0:
        tree.prove(search)
    search.problem.doubtful |= search.counts.least_unsolved < best.goal
    if search.clock.stopped == RUNNING or best.goal <= 0:
        return np.inf
    bound = counts.whole_bound(search)
    if bound >= best.goal:
        return np.inf
    floor = max(bound, 0.0) + (best.size_costs[included] if best.chooses_size else 0.0)
    if _allow_more_time(search.clock, seconds):
        floor = raise_floor(search, floor)
        search.problem.doubtful |= search.counts.least_unsolved < best.goal
    return floor


@kernel
def _plant_for(search: Search, size: int) -> None:
    """Fresh roots, and the goal, for the sets of at most `size` points."""
    places = size - search.problem.included
    search.root = plant(search, search.root[-search.root.depth], places)
    search.side_root = plant(search, search.side_root[-search.side_root.depth], places)
    search.root.bounding, search.root.child, search.root.child_start = UNTRIED, -1, 0.0
    # Deep enough for many subtrees to share out.
    search.sharing.places = 2 if places <= 3 else max(3, places // 2, places - OWN_RELAXATIONS + 1)
    aim_at(search, size)


@kernel
def _find_good_fits(search: Search, smallest: int, largest: int) -> None:
    best, clock = search.best, search.clock
    if best.goal > 0 or best.chooses_size:
        if search.box.is_on:
            local.start(search)
        else:
            beam.start(search)
    if smallest < largest:
        for size in range(smallest, largest + 1):
            if best.count and size <= size_of(search.problem, best.fits) + 1 and not clock.stopped:
                _plant_for(search, size)
                _improve(search)
    elif best.goal > 0:
        _improve(search)
        if search.sharing.threads > 1:
            beam.widen(search, 1e7)
    if best.top == 1 and clock.stopped == RUNNING and hides_sets(search):
        clock.stopped = TOO_COARSE


@inline
def _improve(search: Search) -> None:
    if search.box.is_on:
        local.improve(search)
    else:
        beam.improve(search)


@kernel
def _keep_some_fit(search: Search) -> None:
    """Only bounds can leave a vector with none."""
    if search.best.count == 0 and not search.box.is_on:
        keep(search, _offer_simplest(search))


@kernel
def _offer_simplest(search: Search) -> Solution:
    """The nearest point, or no point at all."""
    trial = search.trial
    trial.size, trial.points[0], trial.weights[0] = int(search.problem.affine), search.problem.nearest, 1.0
    offer(search)
    return trial


@kernel
def _whole_bound(search: Search, size: int) -> float:
    """A value that no set of any size goes below."""
    _plant_for(search, search.problem.k)
    bound = _root_bound(search)
    aim_at(search, size)
    return bound


@inline
def _root_bound(search: Search) -> float:
    return max(tree.lower_bound(search) - LIFT_ROUNDING * search.problem.target_squared, 0.0)


@inline
def _allow_more_time(clock: Clock, seconds: float) -> bool:
    """A search that has used its `seconds` gets a tenth more, for a lower bound."""
    if clock.stopped != OUT_OF_TIME or seconds == 0:
        return False
    clock.stopped, clock.deadline, clock.work_limit = RUNNING, clock.deadline + seconds / 10 + 2e-4, np.inf
    return True


@kernel
def _unseen(search: Search, seconds: float, size: int, largest: int) -> float:
    """What is known of the sets from `size` on, once the clock has stopped."""
    best, clock = search.best, search.clock
    _keep_some_fit(search)
    if is_exact_key(best.goal_key) or not _allow_more_time(clock, seconds):  # no bound tells exact fits from near ones
        return 0.0
    bound = _whole_bound(search, size) if size < largest else _root_bound(search)
    if bound >= best.goal:
        return np.inf
    return raise_floor(search, unlifted(search.problem, bound) * (best.size_costs[size] if best.chooses_size else 1.0))


@kernel
def _spans_all(search: Search) -> bool:
    """Whether the best fit's residual is orthogonal to every candidate, as it is when k reaches the points' rank.

    Then no fit is nearer, while so many tie that no filter would pass them by.
    """
    problem, fit, root = search.problem, search.best.fits, search.root
    if not (problem.signed and search.best.top == 1 and root.places > 2 and search.rules & BEAM) or search.box.is_on:
        return False
    if size_of(problem, fit) > search.best.size:  # under a criterion, a smaller set may win without being nearer
        return False
    for tolerance in (1e-6, 1e-13 / problem.k):  # the refit is paid for only if the test nearly holds without it
        if tolerance < 1e-6:
            polish(search, fit)
        measure(search, fit)
        for j in range(problem.n + 1):
            if root[-root.depth].open[j] > 0 and not slope(search, fit, j) <= tolerance * np.sqrt(problem.scale):
                return False
    record(search.clock, Event.ALL_SPANNED)
    return True
