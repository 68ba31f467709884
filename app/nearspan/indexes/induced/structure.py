"""The `induced` kind: building its graphs, and stepping a batch through every base."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.control import Control
from nearspan.core.options import BOUNDS_AND_RIDGE, Family, IndexOptions, QueryOptions
from nearspan.errors import InvalidOption
from nearspan.indexes.blocks import in_blocks
from nearspan.indexes.hnsw import Hnsw, Scan, Vectors, first_copies
from nearspan.indexes.induced.forest import Forest
from nearspan.indexes.induced.kernels import UNASKED, WANTED, Sweep, advance, directions
from nearspan.indexes.induced.layout import SHAPE, Layout, grow
from nearspan.indexes.neighbours import NeighbourIndex
from nearspan.indexes.pools import search_pools
from nearspan.indexes.protocol import Structure, rehearsal
from nearspan.indexes.refusals import refuse
from nearspan.indexes.views import Centred, View, unit
from nearspan.search.found import Found
from nearspan.search.task import Task

DEFAULT_EF = 16
_BLOCK = 256
_STEP_SECONDS = 0.001  # between two looks at the clock and the cancel switch
_REFUSED = (
    "exclude", "only", "only_groups", "exclude_groups", "include", "one_per_group", "origin", "intercept",
    "dimension_weights", "top", "by_size", "min_gain", "criterion", "loss", "uncertainty", *BOUNDS_AND_RIDGE,
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Bases:
    """The forest of all bases, with its graphs."""

    layout: Layout
    view: View
    seen: Floats
    """The points in the view."""
    forest: Forest
    graphs: list[Hnsw]

    @classmethod
    def build(cls, points: Points, layout: Layout, view: View, control: Control) -> Self:
        seen = view(points)
        forest, contents = grow(seen, layout, control.part(0.0, 0.1))
        bases = cls(layout, view, seen, forest, [])
        for number, entries in enumerate(contents):
            part = control.part(0.1 + 0.9 * number / len(contents), 0.1 + 0.9 * (number + 1) / len(contents))
            vectors = bases._directions_in(number)
            bases.graphs.append(
                Hnsw.build(np.unique(first_copies(entries, vectors, part.silent())), vectors, SHAPE, part)
            )
        return bases

    @classmethod
    def restore(cls, points: Points, layout: Layout, view: View, arrays: Mapping[str, NDArray[Any]]) -> Self:
        bases = cls(layout, view, view(points), Forest._make(arrays[name] for name in Forest._fields), [])
        for number in range(len(bases.forest.graph_bases)):
            bases.graphs.append(Hnsw.restore(arrays, bases._directions_in(number), f"{number}/"))
        return bases

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.forest._asdict()
        for number, graph in enumerate(self.graphs):
            arrays |= graph.arrays(f"{number}/")
        return arrays

    @property
    def nbytes(self) -> int:
        return self.seen.nbytes + sum(part.nbytes for part in self.forest) + sum(graph.nbytes for graph in self.graphs)

    def _directions_in(self, graph: int) -> Vectors:
        seen, forest, affine = self.seen, self.forest, self.layout.affine
        base = forest.bases[forest.graph_bases[graph]]
        return lambda entries: directions(seen, base, affine, seen, forest.points[entries])

    def best_sets(self, task: Task) -> Ints:
        """For each vector, the best base and last point found, and the nearest point, padded with -1."""
        m, (count, size), layout = len(task.vectors), self.forest.bases.shape, self.layout
        sweep = Sweep(
            vectors=self.view(task.vectors),
            affine=layout.affine,
            signed=layout.signed,
            grid=layout.grid,
            replies=np.full((len(self.graphs), 1 + layout.signed, m), UNASKED),
            squares=np.full(m, np.inf),
            winners=np.full((m, size + 1), -1),
        )
        sweep.winners[:, 0] = 0  # the answer if time runs out before an independent base is met
        deadline = monotonic() + task.seconds.sum()
        first, step = 0, 1
        while first < count:
            task.control.report(first / count)
            start = monotonic()
            self._step(sweep, first, min(first + step, count), task.ef or DEFAULT_EF)
            now = monotonic()
            if now > deadline:
                break
            first, step = first + step, 2 * step if now - start < _STEP_SECONDS / 2 else max(step // 2, 1)
        if size == 0:
            return sweep.winners
        # The nearest point sets the scale of an exact fit, and is the whole answer for a vector equal to it.
        return np.hstack(
            [sweep.winners, Scan(np.arange(len(self.seen)), self.seen.__getitem__).nearest(sweep.vectors, 1)]
        )

    def _step(self, sweep: Sweep, first: int, last: int, ef: int) -> None:
        """Finish some bases. Each graph gets one call for all the vectors that are waiting for it."""
        forest = self.forest
        finished = np.zeros((last - first, len(sweep.vectors)), np.bool_)
        low, high = np.searchsorted(forest.graph_bases, (first, last))
        advance(self.seen, forest, sweep, first, finished)
        while not finished.all():
            wanted = sweep.replies[low:high, 0] == WANTED
            for number in low + np.flatnonzero(wanted.any(axis=1)):
                (rows,) = wanted[number - low].nonzero()
                base = forest.bases[forest.graph_bases[number]]
                aims = directions(self.seen, base, sweep.affine, sweep.vectors, rows)
                both = np.concatenate([aims, -aims]) if sweep.signed else aims  # a graph stores one sign
                sweep.replies[number, :, rows] = self.graphs[number].nearest(both, ef)[:, 0].reshape(-1, len(rows)).T
            advance(self.seen, forest, sweep, first, finished)


@dataclass(frozen=True, slots=True)
class Induced(Structure):
    points: Points
    options: IndexOptions
    parts: Bases | NeighbourIndex
    """A neighbour index for a flat or simplex of one point, which is a plain nearest neighbour."""

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions, limit: float) -> int:
        layout = Layout.of(n, d, options)
        return 8 * n * d + (NeighbourIndex.estimate(n, d) if layout.nearest_point else 8 * n * d + layout.nbytes(n, d))

    @classmethod
    def build(cls, points: Points, options: IndexOptions, limit: float, control: Control) -> Self:
        layout, view = _plan(points, options)
        if layout.nearest_point:
            return cls(points, options, NeighbourIndex.build(points, view, control))
        return cls(points, options, Bases.build(points, layout, view, control))

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        layout, view = _plan(points, options)
        if layout.nearest_point:
            return cls(points, options, NeighbourIndex.restore(points, view, arrays, ""))
        return cls(points, options, Bases.restore(points, layout, view, arrays))

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        return self.parts.arrays("") if isinstance(self.parts, NeighbourIndex) else self.parts.arrays()

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.parts.nbytes

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        for name, built, asked in (("family", self.options.family, family), ("k", self.options.k, options.k)):
            if asked != built:
                raise InvalidOption(
                    f"This induced index was built for {name} {built!r}, and cannot answer {name} {asked!r}. "
                    "Build one for it, or use an index of kind 'gram' or 'graph'."
                )
        if members:
            raise InvalidOption("An induced index cannot honour members. Use an index of kind 'gram' or 'graph'.")
        refuse(options, _REFUSED, "An induced index")

    @classmethod
    def rehearse(cls, points: Points) -> None:
        induced = cls.build(points[:8], IndexOptions(kind="induced", family="simplex", k=2), np.inf, Control())
        induced.search(rehearsal(points, 2))
        assert isinstance(induced.parts, Bases)
        seen = induced.parts.seen  # only a larger set has graphs, which need directions
        directions(seen, induced.parts.forest.bases[0], True, seen, np.arange(1))

    def search(self, task: Task) -> Found:
        if task.dimension_weights is not None:
            raise InvalidOption(
                "An induced index cannot fit a vector with missing values, as it stores directions in all the "
                "dimensions. Fill them in, or use an index of kind 'gram' or 'graph'."
            )
        return in_blocks(self._search_block, task, _BLOCK)

    def _search_block(self, task: Task) -> Found:
        if isinstance(self.parts, NeighbourIndex):
            pools = self.parts.neighbours.nearest(self.parts.view(task.vectors), task.ef or 4 * DEFAULT_EF)
        else:
            pools = self.parts.best_sets(task)
        return search_pools(self.points, replace(task, seconds=np.full(len(pools), np.inf)), pools)


def _plan(points: Points, options: IndexOptions) -> tuple[Layout, View]:
    layout = Layout.of(len(points), points.shape[1], options)
    return layout, Centred.of(points) if layout.affine else unit
