"""Nearest neighbours among the points themselves, as some view shows them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Points
from nearspan.core.control import Control
from nearspan.indexes.hnsw import Hnsw, Scan, Shape, Vectors, first_copies
from nearspan.indexes.views import View

LEAF_SIZE = 1024  # a smaller set is scanned, which is quicker than a graph and smaller
SHAPE = Shape(links=12, breadth=80)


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
        order = np.argsort(firsts, kind="stable")
        same = firsts[order[1:]] == firsts[order[:-1]]
        next_copy = np.full(len(points), -1, np.int32)
        next_copy[order[:-1][same]] = order[1:][same]
        labels = np.unique(firsts)
        if len(labels) < LEAF_SIZE:
            return cls(view, Scan(labels, vectors), next_copy)
        return cls(view, Hnsw.build(labels, vectors, SHAPE, control.part(0.02, 1.0)), next_copy)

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


def _seen(points: Points, view: View) -> Vectors:
    return lambda labels: view(points[labels]).astype(np.float32)
