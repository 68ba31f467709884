"""The least-squares problem that a selection solves, and the best set found for it.

As in the search for one vector, rounding is kept out by jitter: each point has a further coordinate of its own, of
length sqrt(JITTER). A set's *value* is its squared distance in that space, which is never below the true one. Only the
best set is measured without the jitter.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.search.selection.summary import squared_norm

JITTER = 1e-13
FLOOR = 1e-13  # a squared distance below this is an exact fit, and a smaller gain is a tie
_NEARLY_EXACT = 1e-10  # the value that an exact fit stays below, unless its weights exceed 30 times the vectors' size
_INDEPENDENT = 1e-8  # a smaller singular value gives no direction that float64 can be trusted with


@dataclass(frozen=True, slots=True)
class SelectionProblem:
    """Find the set with the least `factors`[size] x (`outside` + the squared distance from its span to `rows`)."""

    points: Floats
    """n x d, each of length 1 or 0. The first `included` are in every set."""
    rows: Floats
    """r x d. With `outside`, their squares add up to 1 or 0."""
    outside: float
    included: int
    groups: Ints
    """n numbers. A set holds at most one point of each."""
    factors: Floats
    """For each size from 0 to k. They never fall."""
    has_criterion: bool
    epsilon: float

    @property
    def k(self) -> int:
        return len(self.factors) - 1

    def open_to(self, chosen: list[int]) -> Bools:
        """The points that may join `chosen`."""
        taken = np.zeros(self.groups.max(initial=0) + 1, np.bool_)
        taken[self.groups[chosen]] = True
        return ~taken[self.groups]

    def measure(self, chosen: list[int]) -> float:
        """The squared distance to the span of `chosen`, with the jitter only where they are all but dependent."""
        _, singular, directions = np.linalg.svd(self.points[chosen], full_matrices=False)
        shares = np.where(singular > _INDEPENDENT, 1.0, singular**2 / (singular**2 + JITTER))
        return self.outside + squared_norm(self.rows - (self.rows @ directions.T * shares) @ directions)


class Incumbent:
    """The best set so far. `goals`[s] is the value that a set of s points must get below to be worth measuring."""

    def __init__(self, problem: SelectionProblem) -> None:
        self._problem = problem
        self.goals = np.empty(problem.k + 1)
        included = list(range(problem.included))
        self._adopt(included, problem.measure(included))

    @property
    def is_exact(self) -> bool:
        return self.squared <= FLOOR

    def offer(self, points: Iterable[int], value: float = -np.inf) -> None:
        """Keep the set if it is better. Given its `value`, one that cannot be is not measured."""
        chosen = sorted(points)
        if chosen != self.chosen and value <= self._ties[len(chosen)]:
            squared = self._problem.measure(chosen)
            if self._rank(len(chosen), squared) < self._rank(len(self.chosen), self.squared):
                self._adopt(chosen, squared)

    def _rank(self, size: int, squared: float) -> tuple[bool, float]:
        """Exact fits come first, by size. Among the others a point that gains nothing counts against its set."""
        if squared <= FLOOR:
            return False, size
        return True, self._problem.factors[size] * (squared + FLOOR * size / (self._problem.k + 1))

    def _adopt(self, chosen: list[int], squared: float) -> None:
        problem, size = self._problem, len(chosen)
        self.chosen, self.squared = chosen, squared
        level = squared * (problem.factors[size] / problem.factors)
        self._ties = level + _NEARLY_EXACT
        self.goals[:] = level / (1 + problem.epsilon) ** 2 - FLOOR
        if self.is_exact:
            self.goals[:] = -np.inf
            if problem.has_criterion:
                self.goals[:size] = _NEARLY_EXACT
