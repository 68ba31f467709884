"""Maps that bring vectors of any magnitude to a size that float32 distances can handle."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from nearspan.core.arrays import Floats, Points

View: TypeAlias = Callable[[Points], Floats]

_FAR = 1e15  # squares of this still add up in float32


def unit(vectors: Points) -> Floats:
    """Each row at length 1. A zero row stays zero."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    scaled = np.divide(vectors, np.where(largest > 0, largest, 1.0), dtype=np.float64)
    scaled /= np.maximum(np.sqrt(np.einsum("md,md->m", scaled, scaled)), 1.0)[:, np.newaxis]
    return scaled


def sample(points: Points, count: int) -> Points:
    """At most `count` of the rows, evenly spread."""
    return points[:: -(-len(points) // count)]


@dataclass(frozen=True, slots=True)
class Centred:
    """A shift and a scale, which keep the order of Euclidean distances."""

    centre: Floats
    scale: float

    @classmethod
    def of(cls, points: Points) -> Self:
        """The map that gives typical points coordinates of about 1, whatever their outliers."""
        some = sample(points, 1024).astype(np.float64)
        centre = np.sort(some, axis=0)[len(some) // 2]
        sizes = np.abs(some - centre).max(axis=1)
        if not sizes.any():
            sizes = np.maximum(points.max(axis=0) - centre, centre - points.min(axis=0))
        return cls(centre, float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0)

    def __call__(self, vectors: Points) -> Floats:
        with np.errstate(over="ignore"):
            moved: Floats = (vectors - self.centre) / self.scale
        return np.clip(moved, -_FAR, _FAR, out=moved)
