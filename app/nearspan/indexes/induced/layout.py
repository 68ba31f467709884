"""Which bases an induced index has, what they would cost, and building their forest."""

from itertools import chain, combinations
from math import ceil, comb
from typing import NamedTuple, Self

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.core.control import Control
from nearspan.core.options import AFFINE, NON_NEGATIVE, IndexOptions
from nearspan.indexes.hnsw import Shape
from nearspan.indexes.induced import forest as trees
from nearspan.indexes.induced.forest import Forest, Planter, tree_size
from nearspan.indexes.induced.kernels import survey

SHAPE = Shape(links=12, breadth=64)
_STEP_FLOPS = 1 << 25  # the arithmetic between two looks at the cancel switch
_FINEST_GRID = 1 << 50  # float64 cannot tell finer radii apart


class Layout(NamedTuple):
    affine: bool
    signed: bool
    size: int  # points in a base
    grid: int  # the radii of the segment structure, or 0

    @classmethod
    def of(cls, n: int, d: int, options: IndexOptions) -> Self:
        assert options.k is not None
        affine = options.family in AFFINE
        grid = 0 if options.segment_epsilon is None else ceil(min(1 / options.segment_epsilon, _FINEST_GRID))
        most = min(options.k, n, d + affine)  # no more points are independent, and a best fit needs no others
        return cls(affine, options.family not in NON_NEGATIVE, most - 1, grid)

    @property
    def nearest_point(self) -> bool:
        """Whether the query is for one point with weight 1, which has no base."""
        return self.affine and self.size == 0

    @property
    def levels(self) -> int:
        return 0 if self.signed else self.size

    @property
    def base_sizes(self) -> range:
        """Non-negative weights may be best on a boundary face, so the smaller sets are bases too."""
        return range(self.size if self.signed else int(self.affine), self.size + 1)

    def bases(self, n: int) -> int:
        return sum(comb(n, size) for size in self.base_sizes)

    def entries(self, n: int) -> int:
        return comb(n, self.size + 1) if self.signed else comb(n, self.size) * (n - self.size)

    def nbytes(self, n: int, d: int) -> int:
        """The memory of the forest and its graphs, for points in general position."""
        if self.signed and self.size:
            # A bouquet holds the points above its base, so it is a graph if the base lies among the `spare` lowest.
            spare = max(n - trees.LEAF_SIZE, 0)
            graphs = comb(spare, self.size)
            vectors = slots = comb(spare, self.size + 1) + graphs * trees.LEAF_SIZE
        else:
            graphs, vectors, slots = (comb(n, self.size) * part for part in tree_size(n - self.size, self.levels))
        arrays = self.bases(n) * (self.size + 2) + self.entries(n) * (2 + 2 * self.levels) + slots
        fixed = SHAPE.nbytes(0, d)
        return 8 * arrays + graphs * fixed + vectors * (SHAPE.nbytes(1, d) - fixed)


def grow(points: Floats, layout: Layout, control: Control) -> tuple[Forest, list[Ints]]:
    """The forest, and the entries of each graph that it needs."""
    forest, independent = _survey(points, layout, control)
    while not independent:  # the points' rank is below the base's size
        layout = layout._replace(size=layout.size - 1)
        forest, independent = _survey(points, layout, control.silent())
    planter = Planter(forest.keys)
    graph_bases: list[int] = []
    for number in np.flatnonzero(np.diff(forest.starts) >= trees.LEAF_SIZE):
        control.silent().report(0.0)
        forest.roots[number] = planter.plant(np.arange(forest.starts[number], forest.starts[number + 1]))
        graph_bases += [int(number)] * (len(planter.graphs) - len(graph_bases))
    return forest._replace(
        nodes=np.array(planter.nodes, np.int64).reshape(-1, 7),
        order=np.concatenate([forest.order, *planter.order]),
        graph_bases=np.array(graph_bases, np.int64),
    ), planter.graphs


def _survey(points: Floats, layout: Layout, control: Control) -> tuple[Forest, int]:
    """A forest with every entry and no tree, and the number of its independent bases."""
    n, d = points.shape
    count, entries = layout.bases(n), layout.entries(n)
    bases = np.full((count, layout.size), -1)
    start = 0
    for size in layout.base_sizes:
        sets = np.fromiter(chain.from_iterable(combinations(range(n), size)), np.int64, comb(n, size) * size)
        bases[start : start + comb(n, size), :size] = sets.reshape(comb(n, size), size)
        start += comb(n, size)
    none = np.empty(0, np.int64)
    forest = Forest(
        bases=bases,
        starts=np.zeros(count + 1, np.int64),
        roots=np.full(count, -1),
        points=np.zeros(entries, np.int64),
        heights=np.zeros(entries),
        keys=np.zeros((layout.levels, entries)),
        breakpoints=np.zeros((layout.levels, entries)),
        nodes=none.reshape(0, 7),
        order=none,
        graph_bases=none,
    )
    independent, step = 0, 1 + _STEP_FLOPS // (n * d * (layout.size + 1))
    for first in range(0, count, step):
        control.report(first / count)
        independent += survey(points, layout.affine, layout.signed, forest, first, min(first + step, count))
    return forest, independent
