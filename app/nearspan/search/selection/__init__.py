"""One set of points for many vectors: the at most k whose span is nearest to all of them together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from time import monotonic

import numpy as np

from nearspan.core import criteria
from nearspan.core.arrays import Ints
from nearspan.core.control import Control
from nearspan.search.certificate import with_floor
from nearspan.search.found import Found
from nearspan.search.selection import spectral
from nearspan.search.selection.leaps import Walk, advance
from nearspan.search.selection.problem import Incumbent, SelectionProblem
from nearspan.search.selection.summary import Summary, squared_norm
from nearspan.search.selection.swaps import LocalSearch
from nearspan.search.selection.tree import SLICE, OutOfReach, Tree

_HEAD_START = 5e8  # the most work that the first polish gets before the proof begins
_SHARE = 0.3  # of the proof's work, for restarts. The rest of the first polish gets ten times as much.
_FRUITLESS = 1e9  # work after which restarts that found nothing get a tenth of that share


@dataclass(frozen=True, slots=True)
class Selected:
    chosen: Ints
    """Rising positions among the summary's points."""
    distance: float
    lower_bound: float
    """On the distance of any set that is no larger: than `k` or, under a criterion, than this one."""
    status: int
    score: float | None


@cache
def compile_kernels() -> None:
    """Compile the kernels, or load them."""
    spectral.losses(np.ones((1, 1)), np.ones(1), np.ones((1, 1)), np.ones(1, np.int64), 1.0)
    advance(Walk.start(np.eye(2), np.arange(2), np.eye(2), 0.0, 2), np.zeros(3), 1.0)


def select(
    summary: Summary,
    k: int,
    *,
    included: int = 0,
    groups: Ints | None = None,
    criterion: criteria.Criterion | None = None,
    epsilon: float = 0.0,
    seconds: float = np.inf,
    control: Control,
) -> Selected:
    """The best set of at most k of the summary's points that holds its first `included`, and one of each group at most.

    `seconds` count from when the kernels are compiled. Forward selection always finishes.
    """
    compile_kernels()
    n, m, d = len(summary.points), summary.m, summary.d
    k = min(k if criterion is None else max(int(criteria.largest_size(k, d)), included), n)
    penalties = np.zeros(k + 1) if criterion is None else criteria.penalties(criterion, k, d, n, m)
    total = summary.outside + squared_norm(summary.rows) or 1.0
    problem = SelectionProblem(
        points=summary.points,
        rows=summary.rows / np.sqrt(total),
        outside=summary.outside / total,
        included=included,
        groups=np.arange(n) if groups is None else groups,
        factors=criteria.squares_factors(d, penalties, m),
        has_criterion=criterion is not None,
        epsilon=epsilon,
    )
    best = Incumbent(problem)
    tree = Tree(problem, best)
    _search(problem, best, tree, seconds, control)

    size, unit = len(best.chosen), summary.unit * float(np.sqrt(total))
    distance = unit * float(np.sqrt(best.squared))
    rivals = k if criterion is None else size
    found = Found.empty(1, 1, size)
    found.objective[:], found.merit[:], found.exact[:] = distance, 1.0 if best.is_exact else distance, best.is_exact
    if tree.is_finished:
        with_floor(found, slice(None), 1.0 if best.is_exact else distance / (1 + epsilon) * (1 + 2.0**-50), epsilon)
    elif not best.is_exact:  # this floor is for one size only, and so says nothing of epsilon
        floor = unit * float(np.sqrt(max(min(tree.bounds[rivals], best.goals[rivals]), 0.0)))
        with_floor(found, slice(None), min(floor, np.nextafter(distance, 0)), 0.0)
    bound, status = float(found.lower_bound[0, 0]), int(found.status[0, 0])
    objective = 0.0 if best.is_exact else distance
    score = None if criterion is None else float(criteria.squares_score(objective, d, penalties[size], m))
    return Selected(np.array(best.chosen, np.int64), distance, bound, status, score)


def _search(problem: SelectionProblem, best: Incumbent, tree: Tree, seconds: float, control: Control) -> None:
    """Only the end depends on the clock, so a search that finishes is repeatable."""
    began, local = monotonic(), LocalSearch(problem, best)
    for _ in local.forward():
        control.report(0.0)
    for work in _steps(local, best, tree):
        spent = monotonic() - began
        control.report(min(spent / seconds, 1.0) if seconds else 1.0)
        if spent + work * 1e-9 >= seconds:
            return


def _steps(local: LocalSearch, best: Incumbent, tree: Tree) -> Iterator[float]:
    """The proof, with the local search between its steps. Yields the work of each step before taking it."""
    polish, restarts = local.polish(), local.restart()
    credit, fruitless, is_polished = _HEAD_START, 0.0, False

    def improve() -> float:
        nonlocal fruitless, is_polished
        before = best.chosen
        work = next(polish, None)
        is_polished = work is None
        work = next(restarts) if work is None else work
        fruitless = fruitless + work if is_polished and best.chosen == before else 0.0
        return work

    while credit > 0 and not is_polished:
        credit -= (step := improve())
        yield step
    credit, polished = 0.0, best.chosen
    try:
        for work in tree.search():
            credit += work * _SHARE * (10.0 if not is_polished else 1.0 if fruitless < _FRUITLESS else 0.1)
            while credit > SLICE:
                credit -= (step := improve())
                yield step
            yield work
    except OutOfReach:
        while fruitless < _FRUITLESS:
            yield improve()
    if best.chosen != polished:  # which drops any point that the tree took for no gain
        yield from local.polish()
