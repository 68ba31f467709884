"""A graph and a sketch of the points in one geometry."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Ints, Points
from nearspan.core.control import Control
from nearspan.indexes.graph.sketch import Sketch
from nearspan.indexes.neighbours import NeighbourIndex
from nearspan.indexes.views import View


@dataclass(frozen=True)
class SketchedGraph:
    index: NeighbourIndex
    sketch: Sketch

    @staticmethod
    def estimate(n: int, d: int) -> int:
        return NeighbourIndex.estimate(n, d) + Sketch.estimate(n, d)

    @classmethod
    def build(cls, points: Points, view: View, control: Control) -> Self:
        sketch = Sketch.build(points, view, control.part(0.0, 0.04))
        return cls(NeighbourIndex.build(points, view, control.part(0.04, 1.0)), sketch)

    @classmethod
    def restore(cls, points: Points, view: View, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        return cls(NeighbourIndex.restore(points, view, arrays, prefix), Sketch.restore(arrays, prefix))

    def change(self, points: Points, kept: Ints, control: Control) -> Self:
        sketch = self.sketch.change(points, kept, self.index.view, control.part(0.0, 0.1))
        return type(self)(self.index.change(points, kept, control.part(0.1, 1.0)), sketch)

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return self.index.arrays(prefix) | self.sketch.arrays(prefix)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + sum(part.nbytes for part in self.sketch)

    @cached_property
    def spread(self) -> float:
        """A typical point's distance from the middle, in the view."""
        return float(np.sqrt(self.sketch.variances.sum()))

    @cached_property
    def crowding(self) -> float:
        """About the share of a squared residual that the best point removes: 2 ln n over the effective dimensions.

        The larger it is, the more pairs of points cancel to a good fit that neither hints at alone.
        """
        shares = self.sketch.variances / self.sketch.variances.sum()
        return float(2 * np.log(len(self.index.neighbours)) * (shares @ shares))
