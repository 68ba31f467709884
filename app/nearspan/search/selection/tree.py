"""Branch and bound: the top of the tree, where a node is worth some dense linear algebra.

A node strikes out the candidates that the spectral bound rules out, orders the rest, and gives them to the compiled
walk. A candidate whose sets take that too long gets a node of its own.

Each generator yields the work of its next step, in rough nanoseconds, so that the caller can stop before it.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from math import comb

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.search.selection import spectral
from nearspan.search.selection.leaps import Walk, advance
from nearspan.search.selection.problem import JITTER, Incumbent, SelectionProblem
from nearspan.search.selection.summary import squared_norm

SLICE = 5e5  # the work of one step, where it can be divided
_MEMORY = 1 << 27  # floats that a path of nodes or a walk may hold
_PATIENCE = 2.0  # what the walk may spend on one candidate, in units of a node's own work
_ORDERED = 48  # candidates put in order of importance one by one
_ORDERING_JITTER = 1e-9  # keeps an inverse tame. No bound rests on it.


class OutOfReach(Exception):
    """The proof would take too much memory."""


@dataclass(slots=True)
class Node:
    """The sets made of `base` and some of the candidates. The base is projected out of `points` and `rows`."""

    base: list[int]
    candidates: Ints
    points: Floats
    rows: Floats
    outside: float

    def keep(self, kept: Bools | Ints | slice) -> None:
        self.candidates, self.points = self.candidates[kept], self.points[kept]

    def child(self, place: int, kept: Bools) -> "Node":
        """With the candidate at `place` in the base. Its jitter becomes one more coordinate."""
        direction = np.append(self.points[place], np.sqrt(JITTER))
        direction /= np.linalg.norm(direction)

        def projected(rows: Floats) -> Floats:
            result = np.outer(rows @ direction[:-1], -direction)
            result[:, :-1] += rows
            return result

        base = [*self.base, int(self.candidates[place])]
        return Node(base, self.candidates[kept], projected(self.points[kept]), projected(self.rows), self.outside)

    @property
    def work(self) -> float:
        """Of `diagonalise`."""
        (n, d), r = self.points.shape, len(self.rows)
        narrowing, d = (n * d * (n + r) / 4, n) if n < d else (0.0, d)
        return 1.5e5 + narrowing + min(r, d) ** 2 * (100 + max(r, d) / 2)

    def diagonalise(self) -> tuple[Floats, Floats]:
        """Drop the coordinates that no candidate reaches, and make the rows orthogonal.

        Returns their falling squared lengths and their directions: the eigenvalues and eigenvectors of S.
        """
        if len(self.points) < self.points.shape[1]:
            basis, factor = np.linalg.qr(self.points.T)
            coordinates = self.rows @ basis
            self.outside += squared_norm(self.rows - coordinates @ basis.T)
            self.points, self.rows = factor.T, coordinates
        _, singular, directions = np.linalg.svd(self.rows, full_matrices=False)
        self.rows = singular[:, np.newaxis] * directions
        return singular**2, directions


class Tree:
    def __init__(self, problem: SelectionProblem, best: Incumbent) -> None:
        self._problem, self._best = problem, best
        eigenvalues = np.asarray(np.linalg.eigvalsh(problem.rows @ problem.rows.T), np.float64)[::-1]
        self.bounds = spectral.least_values(eigenvalues, problem.outside, np.arange(problem.k + 1))
        """For each size: a value that no set of at most that size beats, among those still to be searched."""
        self._has_ended = False

    @property
    def is_finished(self) -> bool:
        """Whether no set is left that meets its goal."""
        larger = slice(self._problem.included + 1, None)
        return self._has_ended or bool((self._best.goals[larger] <= self.bounds[larger]).all())

    def search(self) -> Iterator[float]:
        problem = self._problem
        if self.is_finished:
            return
        node = Node([], np.arange(len(problem.points)), problem.points, problem.rows, problem.outside)
        for _ in range(problem.included):
            yield 3.0 * node.points.size
            node = self._child(node, 0)
        yield from self._visit(node, is_root=True)
        self._has_ended = True

    def _child(self, node: Node, place: int) -> Node:
        groups = self._problem.groups[node.candidates]
        return node.child(place, groups != groups[place])

    def _visit(self, node: Node, is_root: bool = False) -> Iterator[float]:
        """Deal with every set that adds candidates to the node's base."""
        if node.base:
            self._best.offer(node.base, node.outside + squared_norm(node.rows))
        while len(node.candidates) and len(node.base) < self._problem.k:
            incumbent = self._best.chosen
            places, promise = yield from self._narrow(node, is_root)
            if places == 0:
                return
            if places == 1:
                yield from self._add_one(node)
                return
            n, d = node.points.shape
            if n * d * places > _MEMORY:
                if incumbent == self._best.chosen:
                    raise OutOfReach
                continue
            yield 3.0 * n * d + (node.work if n <= d and places > 2 else 0.0)
            if n <= d and places > 2:
                node.keep(_by_importance(node))
            else:
                node.keep(np.argsort(-promise, kind="stable"))
            if is_root:
                node.keep(_first_copies(self._problem.points[node.candidates], self._group_numbers(node)))
            yield from self._walk(node, places)
            for _ in range(min(len(node.candidates), 1 + (len(node.candidates) > d) * n // 8)):
                if incumbent != self._best.chosen:  # a lower goal may strike out more
                    break
                yield 3.0 * (node.points.size + node.rows.size)
                yield from self._visit(self._child(node, -1))
                node.keep(slice(-1))

    def _group_numbers(self, node: Node) -> Ints | None:
        groups = self._problem.groups[node.candidates]
        return None if len(np.unique(groups)) == len(groups) else groups

    def _narrow(self, node: Node, is_root: bool) -> Generator[float, None, tuple[int, Floats]]:
        """Strike out the candidates that are in no set that meets its goal, and leave the rows orthogonal.

        Returns the most candidates that such a set may hold, and by how much each could at best beat a goal.
        """
        size = len(node.base)
        while len(node.candidates):
            yield node.work
            eigenvalues, directions = node.diagonalise()
            n, d = node.points.shape
            places = np.arange(1, self._problem.k - size + 1)
            bounds = spectral.least_values(eigenvalues, node.outside, places)
            if is_root:
                np.maximum(self.bounds[size + 1 :], bounds, out=self.bounds[size + 1 :])
            margins = self._best.goals[size + 1 :] - bounds
            live = (margins > 0) & (places <= n)
            places, margins = places[live], margins[live]
            if len(places) == 0:
                break
            if places[-1] > len(eigenvalues) or (margins >= eigenvalues[places - 1]).any():
                return int(places[-1]), np.zeros(n)  # no one point can cost that much
            each = spectral.work(places, eigenvalues, d)
            step, left = int(SLICE / each) + 64, np.empty((len(places), n))
            for start in range(0, n, step):
                yield each * min(step, n - start)
                part = slice(start, start + step)
                losses = spectral.losses(node.points[part], eigenvalues, directions, places, margins.max())
                left[:, part] = margins[:, np.newaxis] - losses
            promise = left.max(axis=0)
            if promise.min() <= 0:
                node.keep(promise > 0)
            if len(node.candidates) > min(0.8 * n, d) or len(node.candidates) == n:
                return int(places[left.max(axis=1) > 0][-1]), promise[promise > 0]
        return 0, np.empty(0)

    def _add_one(self, node: Node) -> Iterator[float]:
        yield node.points.size * len(node.rows) / 16
        products = node.points @ node.rows.T
        gains = np.vecdot(products, products) / (np.vecdot(node.points, node.points) + JITTER)
        self._best.offer([*node.base, int(node.candidates[gains.argmax()])])

    def _walk(self, node: Node, places: int) -> Iterator[float]:
        """Strike out candidates from the last on, for as long as the compiled walk is quick to deal with each."""
        (n, d), size = node.points.shape, len(node.base)
        setup = 5e4 + n * n * d / 16
        patience = _PATIENCE * (node.work + setup)
        if n * n > _MEMORY // 2 or (n > d and comb(n - 1, places - 1) / 4 > patience):
            return
        yield setup
        walk = Walk.start(node.points, self._problem.groups[node.candidates], node.rows, node.outside, places)
        goals, unfinished, spent = self._best.goals[size : size + places + 1], n, 0.0
        incumbent = self._best.chosen
        while unfinished and spent < patience:
            yield SLICE
            spent += advance(walk, goals, SLICE)
            found = node.candidates[walk.path[: walk.state[1]]].tolist()
            if found:
                self._best.offer(node.base + found[:-1])
                self._best.offer(node.base + found)
            if walk.unfinished < unfinished:
                unfinished, spent = walk.unfinished, 0.0
                if incumbent != self._best.chosen:
                    break
        node.keep(slice(unfinished))


def _by_importance(node: Node) -> Ints:
    """The candidates in an order whose last is missed most by the fit on all, and so on once that one is struck."""
    n = len(node.points)
    root = np.linalg.inv(np.linalg.cholesky(node.points @ node.points.T + _ORDERING_JITTER * np.eye(n)))
    inverse = root.T @ root
    weights, pivots = inverse @ (node.points @ node.rows.T), inverse.diagonal().copy()
    turns, sweeps = np.zeros(n), np.empty((min(_ORDERED, n), n))
    for turn in range(len(sweeps)):
        importance = np.where(turns < 0, -1.0, np.vecdot(weights, weights) / np.maximum(pivots, 0.5))
        place = importance.argmax()
        length = np.sqrt(max(pivots[place], 0.5))
        sweeps[turn] = (inverse[place] - sweeps[:turn, place] @ sweeps[:turn]) / length
        weights -= np.outer(sweeps[turn], weights[place] / length)
        pivots -= sweeps[turn] ** 2
        turns[place] = -1 - turn
    return np.lexsort((importance, turns, turns < 0))


def _first_copies(points: Floats, groups: Ints | None) -> Ints:
    """The places, in order, of the points that repeat no earlier one of their group."""
    keys = points if groups is None else np.column_stack([points, groups])
    return np.sort(np.unique(np.ascontiguousarray(keys).view(f"V{8 * keys.shape[1]}"), return_index=True)[1])
