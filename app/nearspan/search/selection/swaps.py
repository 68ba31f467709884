"""Good sets, quickly: forward selection, swaps, and fresh starts from part of the best set.

Nothing here bears on a proof. Each generator yields the work of its next step, in rough nanoseconds.
"""

from collections.abc import Generator, Iterator
from copy import copy

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.search.selection.problem import FLOOR, JITTER, Incumbent, SelectionProblem
from nearspan.search.selection.summary import blocks, squared_norm

_ROUNDING = 2e-15  # in a point's pull. Taking it off keeps near copies of the chosen points from seeming to gain.
_OVERSHOOT = 3  # sizes to try beyond the last one that improved the score, besides half as many again


class Projection:
    """The rows and points with a set's span projected away. Point j would gain `pulls`[j] / `heights`[j]."""

    def __init__(self, problem: SelectionProblem, pulls: Floats) -> None:
        """For the empty set. The last k coordinates hold the chosen points' ridges."""
        self.problem = problem
        self.chosen: list[int] = []
        self.basis = np.empty((problem.points.shape[1] + problem.k, 0))
        self.rows = np.pad(problem.rows, ((0, 0), (0, problem.k)))
        self.heights = np.vecdot(problem.points, problem.points) + JITTER
        self.pulls = pulls - _ROUNDING

    @property
    def value(self) -> float:
        return self.problem.outside + squared_norm(self.rows)

    def extended(self, points: list[int]) -> "Projection":
        problem, size, d = self.problem, len(self.chosen), self.problem.points.shape[1]
        columns = np.vstack([problem.points[points].T, np.sqrt(JITTER) * np.eye(problem.k, len(points), -size)])
        for _ in range(2):
            columns -= self.basis @ (self.basis.T @ columns)
        directions = np.linalg.qr(columns).Q
        shares = self.rows @ directions
        new = copy(self)
        new.chosen = self.chosen + points
        new.basis, new.rows = np.hstack([self.basis, directions]), self.rows - shares @ directions.T
        along, across = np.split(np.vstack([directions.T, shares.T @ self.rows])[:, :d] @ problem.points.T, 2)
        new.heights = np.maximum(self.heights - (along * along).sum(axis=0), JITTER)
        new.pulls = self.pulls + (along * (shares.T @ shares @ along - 2 * across)).sum(axis=0)
        return new

    def best_addition(self, barred: list[int]) -> int | None:
        gains = np.where(self.problem.open_to(self.chosen), self.pulls / self.heights, 0.0)
        gains[barred] = 0.0
        return int(gains.argmax()) if gains.max(initial=0.0) > FLOOR else None


class LocalSearch:
    """Offers the incumbent each set that it comes to rest on."""

    def __init__(self, problem: SelectionProblem, best: Incumbent) -> None:
        self._problem, self._best = problem, best

    def forward(self) -> Iterator[float]:
        """Forward selection, which comes before the other methods."""
        problem = self._problem
        pulls = np.empty(len(problem.points))
        for part in blocks(*problem.points.shape):
            yield problem.points[part].size * len(problem.rows) / 20
            products = problem.points[part] @ problem.rows.T
            pulls[part] = np.vecdot(products, products)
        self._empty = Projection(problem, pulls)
        self._root = self._empty.extended(list(range(problem.included)))
        yield from self._grow(self._root, problem.k, [])

    def polish(self) -> Iterator[float]:
        """Swap and drop points of the best set. Under a criterion, walk up the sizes beyond it and down again."""
        problem, best, before = self._problem, self._best, None
        while best.chosen != before:
            before = best.chosen
            state = yield from self._swap((yield from self._state(before)))
            while problem.has_criterion and len(state.chosen) < min(problem.k, 1.5 * len(best.chosen) + _OVERSHOOT):
                grown = yield from self._grow(state, len(state.chosen) + 1, [])
                if grown is state:
                    break
                state = yield from self._swap(grown)
            while len(state.chosen) > max(problem.included, len(best.chosen) - 1):
                losses = self._losses(state)[2]
                if not problem.has_criterion and losses.min() > FLOOR and not best.is_exact:
                    break
                dropped = state.chosen[problem.included + losses.argmin()]
                state = yield from self._state([point for point in state.chosen if point != dropped])
                state = yield from self._swap(state)

    def restart(self) -> Iterator[float]:
        """For ever: replace a few of the best set's points by others, and swap from there."""
        problem, best, random = self._problem, self._best, np.random.default_rng(0)
        while True:
            before, free = best.chosen, best.chosen[problem.included :]
            barred = random.permutation(free)[: random.integers(1, len(free) + 2)].tolist()
            kept = [point for point in before if point not in barred]
            others = np.flatnonzero(problem.open_to(before))
            if len(others) and len(kept) < problem.k:
                kept.append(int(random.choice(others)))
            size = min(problem.k, len(before) + int(random.integers(2))) if problem.has_criterion else problem.k
            state = yield from self._state(kept)
            state = yield from self._grow(state, size, barred)
            yield from self._swap(state)
            if best.chosen != before:
                yield from self.polish()

    def _state(self, chosen: list[int]) -> Generator[float, None, Projection]:
        yield self._work(len(chosen))
        return self._root.extended(chosen[self._problem.included :])

    def _work(self, directions: int) -> float:
        (n, d), r = self._problem.points.shape, len(self._problem.rows)
        return float(6e4 + (n + 2 * r) * d * (0.4 + directions / 8) + 12 * n * directions)

    def _grow(self, state: Projection, size: int, barred: list[int]) -> Generator[float, None, Projection]:
        while len(state.chosen) < size and (point := state.best_addition(barred)) is not None:
            yield self._work(1)
            state = state.extended([point])
            if self._problem.has_criterion:
                self._best.offer(state.chosen, state.value)
        self._best.offer(state.chosen, state.value)
        return state

    def _losses(self, state: Projection) -> tuple[Floats, Floats, Floats]:
        """For each point that may go: the direction that only it gives, the rows' shares of that, and their squares."""
        problem, d, size = self._problem, self._problem.points.shape[1], len(state.chosen)
        coordinates = problem.points[state.chosen] @ state.basis[:d] + np.sqrt(JITTER) * state.basis[d : d + size]
        directions = state.basis @ np.linalg.inv(coordinates)[:, problem.included :]
        directions /= np.linalg.norm(directions, axis=0)
        shares = self._empty.rows @ directions
        return directions, shares, (shares * shares).sum(axis=0)

    def _swap(self, state: Projection) -> Generator[float, None, Projection]:
        """Make the best exchange of one point for another, until none gains."""
        problem, d = self._problem, self._problem.points.shape[1]
        while True:
            self._best.offer(state.chosen, state.value)
            free = state.chosen[problem.included :]
            if not free:
                return state
            yield self._work(len(free))
            directions, shares, losses = self._losses(state)
            along, across = np.split(np.vstack([directions.T, shares.T @ state.rows])[:, :d] @ problem.points.T, 2)
            losses = losses[:, np.newaxis]
            gains = (state.pulls + along * (2 * across + along * losses)) / (state.heights + along * along) - losses
            gains[~problem.open_to(state.chosen) & (problem.groups != problem.groups[free][:, np.newaxis])] = 0.0
            gains[:, state.chosen] = 0.0
            place, point = divmod(int(gains.argmax()), gains.shape[1])
            if gains[place, point] <= FLOOR:
                return state
            swapped = yield from self._state([other for other in (*state.chosen, point) if other != free[place]])
            if swapped.value >= state.value:
                return state
            state = swapped
