"""Nearest neighbours among the points themselves, as some view shows them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Ints, Points
from nearspan.core.control import Control
from nearspan.indexes.hnsw import Hnsw, Scan, Shape, Vectors, first_copies
from nearspan.indexes.views import View

LEAF_SIZE = 1024  # a smaller set is scanned, which is quicker than a graph and smaller
SHAPE = Shape(links=12, breadth=80)
_COPY_BREADTH = 32  # of the search for an added point's copy. One that it misses costs only a spare node.


@dataclass(frozen=True, slots=True)
class NeighbourIndex:
    view: View
    neighbours: Hnsw | Scan
    """Holds the first of each set of points that look the same, labelled by its position."""
    next_copy: NDArray[np.int32]
    """For each point, the next that looks the same, or -1."""

    @staticmethod
    def estimate(n: int, d: int) -> int:
        return 4 * n + (n * (4 * d + 12) if n < LEAF_SIZE else SHAPE.nbytes(n, d))

    @classmethod
    def build(cls, points: Points, view: View, control: Control) -> Self:
        vectors = _seen(points, view)
        firsts = first_copies(np.arange(len(points)), vectors, control.part(0.0, 0.02))
        labels, next_copy = np.unique(firsts), _next_copies(firsts)
        if len(labels) < LEAF_SIZE:
            return cls(view, Scan(labels, vectors), next_copy)
        return cls(view, Hnsw.build(labels, vectors, SHAPE, control.part(0.02, 1.0)), next_copy)

    def change(self, points: Points, kept: Ints, control: Control) -> Self:
        """The index of `points`, which are this one's at the positions `kept`, and then new ones."""
        old_firsts = np.arange(len(self.next_copy))
        for point in np.flatnonzero(self.next_copy >= 0).tolist():
            old_firsts[self.next_copy[point]] = old_firsts[point]
        staying, holders = np.unique(old_firsts[kept], return_index=True)  # a copy takes over a removed point's node
        if isinstance(self.neighbours, Scan) or len(staying) < LEAF_SIZE:
            return self.build(points, self.view, control)
        relabelled = np.full(len(old_firsts), -1)
        relabelled[staying] = holders
        vectors, new = _seen(points, self.view), np.arange(len(kept), len(points))
        firsts = np.concatenate([relabelled[old_firsts[kept]], new])
        if len(new):
            firsts[new] = first_copies(new, vectors, control.part(0.0, 0.0))
            distinct = np.unique(firsts[new])
            seen = vectors(distinct)
            nearest = relabelled[self.neighbours.nearest(seen, _COPY_BREADTH, control.threads)[:, 0]]
            known = (nearest >= 0) & (vectors(nearest) == seen).all(axis=1)
            firsts[distinct[known]] = nearest[known]
            firsts[new] = firsts[firsts[new]]
        graph = self.neighbours.change(relabelled, new[firsts[new] == new], vectors, control)
        return type(self)(self.view, graph, _next_copies(firsts))

    @classmethod
    def restore(cls, points: Points, view: View, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        vectors, next_copy = _seen(points, view), arrays[f"{prefix}next_copy"]
        if f"{prefix}links" in arrays:
            return cls(view, Hnsw.restore(arrays, vectors, prefix), next_copy)
        return cls(view, Scan(np.setdiff1d(np.arange(len(points)), next_copy), vectors), next_copy)

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        graph = self.neighbours.arrays(prefix) if isinstance(self.neighbours, Hnsw) else {}
        return {f"{prefix}next_copy": self.next_copy, **graph}

    @property
    def nbytes(self) -> int:
        return self.neighbours.nbytes + self.next_copy.nbytes


def _next_copies(firsts: Ints) -> NDArray[np.int32]:
    order = np.argsort(firsts, kind="stable")
    same = firsts[order[1:]] == firsts[order[:-1]]
    next_copy = np.full(len(firsts), -1, np.int32)
    next_copy[order[:-1][same]] = order[1:][same]
    return next_copy


def _seen(points: Points, view: View) -> Vectors:
    return lambda labels: view(points[labels]).astype(np.float32)
