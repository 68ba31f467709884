"""Bounds from the eigenvalues of S, the sum of the rows' outer products.

No p points gain more than the p largest eigenvalues. If one of them is the direction u, what is left is at least the
sum, from the p-th on, of the eigenvalues of S with u projected away. Those interlace S's own, and are the roots x of

    Σ u_i² / (eigenvalue_i - x) = 0

with u in the basis of S's eigenvectors. So a point that lies off the leading eigenvectors is in no good set.
"""

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.jit.compiler import entry
from nearspan.jit.memory import start_of
from nearspan.jit.simd import LANES, load, splat, store, where
from nearspan.search.selection.problem import JITTER

_FURTHER = 8  # eigenvalues kept apart beyond the last place. The rest are raised to the next, which is safe.
_BISECTIONS = 12


def least_values(eigenvalues: Floats, outside: float, places: Ints) -> Floats:
    """For each of `places`, what the best subspace of that many dimensions leaves. The eigenvalues fall."""
    tails = np.cumsum(np.append(eigenvalues, outside)[::-1])[::-1]
    return tails[np.minimum(places, len(eigenvalues))]


def losses(points: Floats, eigenvalues: Floats, directions: Floats, places: Ints, enough: float) -> Floats:
    """For each of the rising `places` p and each point: how far p points that hold it must fall short of the p largest
    eigenvalues. A shortfall above `enough` may be understated, but not to below that. No p exceeds their number."""
    count = min(places[-1] + _FURTHER, len(eigenvalues))
    squares = np.zeros((count + 1, len(points) + -len(points) % LANES))
    squares[:count, : len(points)] = (directions[:count] @ points.T) ** 2
    lengths = np.vecdot(points, points) * (1 - 1e-14)  # understating the last share only lowers the roots
    squares[count, : len(points)] = np.maximum(lengths - squares[:count, : len(points)].sum(axis=0), 0.0) + JITTER
    rises = np.zeros((count, squares.shape[1]))
    _bisect(squares, np.append(eigenvalues, 0.0)[: count + 1], int(places[0]) - 1, 2 * enough, rises)
    return np.cumsum(rises[::-1], axis=0)[::-1][places - 1, : len(points)]


def work(places: Ints, eigenvalues: Floats, d: int) -> float:
    """Of `losses`, for each point."""
    count = min(int(places[-1]) + _FURTHER, len(eigenvalues))
    return d * (0.5 + count / 16) + (count - int(places[0]) + 1) * count * _BISECTIONS * 0.2


@entry
def _bisect(squares: Floats, eigenvalues: Floats, first: int, most: float, rises: Floats) -> None:
    """Fill rows `first` onward of `rises` with lower bounds, up to `most`, on root i less eigenvalue i + 1."""
    terms, width = squares.shape
    for j in range(0, width, LANES):
        for i in range(first, terms - 1):
            low, step = splat(0.0), min(eigenvalues[i] - eigenvalues[i + 1], most)
            for _ in range(_BISECTIONS):
                step /= 2
                middle, total = low + step, splat(0.0)
                for term in range(terms):
                    gap = eigenvalues[term] - eigenvalues[i + 1]
                    total += load(start_of(squares), term * width + j) / (gap - middle)
                low = where(total < 0.0, middle, low)
            store(start_of(rises), i * width + j, low)
