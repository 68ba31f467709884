"""The `graph` kind: what it builds and stores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Ints, Points
from nearspan.core.control import Control
from nearspan.core.options import Family, IndexOptions, QueryOptions
from nearspan.errors import InvalidOption
from nearspan.indexes.blocks import in_blocks
from nearspan.indexes.graph.candidates import CandidateFinder
from nearspan.indexes.graph.pursuit import pursue
from nearspan.indexes.graph.separation import separate
from nearspan.indexes.graph.sketched import SketchedGraph
from nearspan.indexes.protocol import Structure, rehearsal
from nearspan.indexes.refusals import refuse
from nearspan.indexes.views import Centred, View, unit
from nearspan.search.found import Found
from nearspan.search.task import Task

_BLOCK, _BLOCK_PLACES = 32, 512  # the most vectors in a block, and points in their fits
_MOST_CHANGES = 0.1  # of the points. Each leaves the links and the sketch a little worse than a build would.
_SAME_LENGTH = 1e-4  # lengths this close give one order of neighbours by angle and by distance


@dataclass(frozen=True, slots=True)
class Graph(Structure):
    points: Points
    graphs: list[SketchedGraph]
    """By angle, for subspaces and cones, then by distance. Points of one length need only one."""
    changes: int = 0
    """Points added and removed since the build, whose views it still has."""

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions, limit: float) -> int:
        return 8 * n * d + 2 * SketchedGraph.estimate(n, d)

    @classmethod
    def build(cls, points: Points, options: IndexOptions, limit: float, control: Control) -> Self:
        views = _views(points)
        parts = [control.part(number / len(views), (number + 1) / len(views)) for number in range(len(views))]
        return cls(points, [SketchedGraph.build(points, view, part) for view, part in zip(views, parts, strict=True)])

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        if changes := int(arrays.get("changes", 0)):
            centred = Centred(arrays["centre"], float(arrays["scale"]))
            views: list[View] = [unit, centred] if "1/next_copy" in arrays else [centred]
        else:
            views = _views(points)
        graphs = [SketchedGraph.restore(points, view, arrays, f"{number}/") for number, view in enumerate(views)]
        return cls(points, graphs, changes)

    def change(self, points: Points, kept: Ints, control: Control) -> Self | None:
        changes = self.changes + len(self.points) + len(points) - 2 * len(kept)
        if changes > _MOST_CHANGES * len(self.points) or (len(self.graphs) == 1 and len(_views(points)) > 1):
            return None
        count = len(self.graphs)
        parts = [control.part(number / count, (number + 1) / count) for number in range(count)]
        graphs = [graph.change(points, kept, part) for graph, part in zip(self.graphs, parts, strict=True)]
        return type(self)(points, graphs, changes)

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        parts = [graph.arrays(f"{number}/") for number, graph in enumerate(self.graphs)]
        if self.changes:
            view = self.graphs[-1].index.view
            assert isinstance(view, Centred)
            parts.append({"changes": np.array(self.changes), "centre": view.centre, "scale": np.array(view.scale)})
        return {name: array for part in parts for name, array in part.items()}

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + sum(graph.nbytes for graph in self.graphs)

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        if options.loss == "counts":
            raise InvalidOption(
                "A graph index cannot honour `loss=counts`, whose dispersion comes from a fit on all the points. "
                "Use an index of kind 'gram'."
            )
        refuse(options, ("uncertainty",), "A graph index, which sees too few of the likely sets,")

    @classmethod
    def rehearse(cls, points: Points) -> None:
        task = rehearsal(points, 2)
        graph = cls.build(points, IndexOptions(), np.inf, Control())
        found = graph.search(replace(task, seconds=np.full(1, np.inf)))
        separate(points, np.zeros(points.shape[1]), task, found, np.inf)

    def search(self, task: Task) -> Found:
        finder = CandidateFinder.of(self.points, self.graphs[0], self.graphs[-1], task)
        return in_blocks(lambda block: pursue(finder, block), task, min(_BLOCK, _BLOCK_PLACES // task.k))


def _views(points: Points) -> list[View]:
    with np.errstate(over="ignore", under="ignore"):
        squares = np.vecdot(points, points)
    shortest, longest = np.sqrt([float(squares.min()), float(squares.max())])
    if 1e-15 < shortest < 1e15 and longest <= shortest * (1 + _SAME_LENGTH):
        return [Centred(np.zeros(points.shape[1]), float(longest))]
    return [unit, Centred.of(points)]
