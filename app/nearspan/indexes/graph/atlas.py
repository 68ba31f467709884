"""A graph and a sketch of the points in one geometry."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from nearspan.arrays import Points
from nearspan.control import Control
from nearspan.indexes.cloud import Cloud, View
from nearspan.indexes.graph.sketch import Sketch


@dataclass(frozen=True, slots=True)
class Atlas:
    cloud: Cloud
    sketch: Sketch

    @staticmethod
    def estimate(n: int, d: int) -> int:
        return Cloud.estimate(n, d) + Sketch.estimate(n, d)

    @classmethod
    def build(cls, points: Points, view: View, control: Control) -> Self:
        sketch = Sketch.build(points, view, control.part(0.0, 0.04))
        return cls(Cloud.build(points, view, control.part(0.04, 1.0)), sketch)

    @classmethod
    def restore(cls, points: Points, view: View, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        return cls(Cloud.restore(points, view, arrays, prefix), Sketch.restore(arrays, prefix))

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return self.cloud.arrays(prefix) | self.sketch.arrays(prefix)

    @property
    def nbytes(self) -> int:
        return self.cloud.nbytes + sum(part.nbytes for part in self.sketch)
