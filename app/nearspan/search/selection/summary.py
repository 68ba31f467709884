"""Any number of vectors, reduced in one pass to a few rows that every subspace misses by as much."""

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.control import Control

BLOCK_CELLS = 1 << 21
# Forming a Gram matrix is several times quicker than QR, and is used where its least eigenvalue, at a unit diagonal,
# exceeds these. Rounding among the vectors only blurs a tiny distance. Among the points, weights would multiply it.
_SAFE_FOR_VECTORS, _SAFE_FOR_POINTS = 1e-8, 1e-3


class Summary:
    """The points at unit length, and the vectors added so far, both in plain least squares.

    For any set of the points, the squared distance from its span to the vectors is `unit`² times the sum of `outside`
    and its squared distance to `rows`.
    """

    def __init__(self, points: Points, usable: Ints, weights: Floats, intercept: bool, control: Control) -> None:
        """Of the n x d `points`, only those at the positions `usable` are kept. A weight of 0 drops its dimension."""
        self._kept: Bools | slice = slice(None) if weights.all() else weights > 0
        self._largest_root = float(np.sqrt(weights.max()))
        self._roots = np.sqrt(weights[self._kept]) / self._largest_root
        self._intercept, self._control = intercept, control
        self.m, self.d = 0, len(self._roots)
        self.points = np.empty((len(usable), self.d))
        for rows in blocks(len(usable), self.d):
            self.points[rows] = _unit_rows(self._in_metric(points[usable[rows]]))
            control.report(0.0)
        self.rows, self.outside = np.empty((0, self.d)), 0.0
        self._scale = 0.0  # the largest value so far
        self._basis: Floats | None = None  # d x n, once tall vectors are kept by their coordinates in the points' span

    @property
    def unit(self) -> float:
        return self._scale * self._largest_root

    def add(self, vectors: Points) -> None:
        """Take in m x d vectors, which are finite wherever the weight is positive."""
        for rows in blocks(len(vectors), self.d, least=min(self.d, len(self.points))):
            block = self._in_metric(vectors[rows])
            largest = max(block.max(), -block.min())
            if largest > self._scale:
                shrink, self._scale = self._scale / largest, float(largest)
                self.rows, self.outside = self.rows * shrink, self.outside * shrink**2
            self._fold(block / (self._scale or 1.0))
            self._control.report(0.0)
        self.m += len(vectors)

    def finish(self) -> None:
        """Leave no more coordinates than the points and rows need."""
        n, d = self.points.shape
        if d > 2 * (n + len(self.rows)):
            both = np.empty((0, n + len(self.rows)))
            for columns in blocks(d, both.shape[1], least=4 * both.shape[1]):
                block = np.vstack([self.points[:, columns], self.rows[:, columns]])
                both = _triangular(both, block.T, _SAFE_FOR_POINTS)
                self._control.report(0.0)
            self.points, self.rows = np.ascontiguousarray(both.T[:n]), np.ascontiguousarray(both.T[n:])

    def _in_metric(self, values: Points) -> Floats:
        kept = np.asarray(values[:, self._kept], np.float64)
        if self._intercept:
            kept = kept - kept[:, self._roots.argmax(), np.newaxis]  # so that a constant becomes exactly 0
            shares = self._roots**2
            kept -= (kept @ (shares / shares.sum()))[:, np.newaxis]
        return kept if self._roots.min() == 1 else kept * self._roots

    def _fold(self, block: Floats) -> None:
        n, d = self.points.shape
        if self._basis is None and d > 2 * n and len(self.rows) + len(block) > n:
            self._basis, factor = np.linalg.qr(self.points.T)
            self.points, self.rows = np.ascontiguousarray(factor.T), self._in_basis(self.rows, self._basis)
        if self._basis is not None:
            block = self._in_basis(block, self._basis)
        self.rows = _triangular(self.rows, block, _SAFE_FOR_VECTORS)

    def _in_basis(self, rows: Floats, basis: Floats) -> Floats:
        coordinates = rows @ basis
        self.outside += squared_norm(rows - coordinates @ basis.T)
        return coordinates


def blocks(count: int, width: int, least: int = 1) -> list[slice]:
    """Runs of `count` rows, each of a size that is quick to work on."""
    step = max(BLOCK_CELLS // max(width, 1), least, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def squared_norm(matrix: Floats) -> float:
    return float(np.vecdot(matrix, matrix).sum())


def _unit_rows(rows: Floats) -> Floats:
    """Rows of length 1, or 0. Their squares may overflow."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    rows = rows / np.where(largest > 0, largest, 1.0)
    rows /= np.sqrt(np.maximum(np.vecdot(rows, rows), 1.0))[:, np.newaxis]
    return rows


def _triangular(earlier: Floats, block: Floats, safe: float) -> Floats:
    """At most as many rows as columns, whose columns have the same inner products as in `earlier` above `block`."""
    if len(earlier) + len(block) <= block.shape[1]:
        return np.vstack([earlier, block])
    gram = block.T @ block + earlier.T @ earlier
    try:
        np.linalg.cholesky(gram - np.diag(safe * gram.diagonal() + 1e-280))
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.qr(np.vstack([earlier, block]), mode="r"))
    return np.asarray(np.linalg.cholesky(gram, upper=True))
