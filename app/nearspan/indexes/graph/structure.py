"""The `graph` kind: what it builds and stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.arrays import Points
from nearspan.control import Control
from nearspan.indexes.blocks import in_blocks
from nearspan.indexes.graph.atlas import Atlas
from nearspan.indexes.graph.pursuit import pursue
from nearspan.indexes.graph.scout import Scout
from nearspan.indexes.protocol import Found, Task
from nearspan.indexes.views import Centred, View, unit
from nearspan.options import Family, IndexOptions, QueryOptions

_BLOCK = 32
_SAME_LENGTH = 1e-4  # lengths this close give one order of neighbours by angle and by distance


@dataclass(frozen=True, slots=True)
class Graph:
    points: Points
    atlases: list[Atlas]
    """By angle, for subspaces and cones, then by distance. Points of one length need only one."""

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions) -> int:
        return 8 * n * d + 2 * Atlas.estimate(n, d)

    @classmethod
    def build(cls, points: Points, options: IndexOptions, control: Control) -> Self:
        views = _views(points)
        parts = [control.part(number / len(views), (number + 1) / len(views)) for number in range(len(views))]
        return cls(points, [Atlas.build(points, view, part) for view, part in zip(views, parts, strict=True)])

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        views = enumerate(_views(points))
        return cls(points, [Atlas.restore(points, view, arrays, f"{number}/") for number, view in views])

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        parts = [atlas.arrays(f"{number}/") for number, atlas in enumerate(self.atlases)]
        return {name: array for part in parts for name, array in part.items()}

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + sum(atlas.nbytes for atlas in self.atlases)

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        """Every query is honoured."""

    def search(self, task: Task) -> Found:
        scout = Scout.of(self.points, self.atlases[0], self.atlases[-1], task)
        return in_blocks(lambda block: pursue(scout, block), task, _BLOCK)


def _views(points: Points) -> list[View]:
    with np.errstate(over="ignore", under="ignore"):
        squares = np.vecdot(points, points)
    shortest, longest = np.sqrt([float(squares.min()), float(squares.max())])
    if 1e-15 < shortest < 1e15 and longest <= shortest * (1 + _SAME_LENGTH):
        return [Centred(np.zeros(points.shape[1]), float(longest))]
    return [unit, Centred.of(points)]
