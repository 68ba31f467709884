"""The paper's offline algorithm for the nearest segment between two points, which needs no stored index.

Seen from the query, the ends of a near segment lie in nearly opposite directions. So the points' directions go into
one hnswlib graph, and each asks for its opposite. With neighbours within 1 + epsilon of the nearest, the best reply
is within 2 (1 + epsilon) of the nearest segment (Har-Peled, Indyk and Mahabadi, ICALP 2018).
"""

from collections.abc import Iterable
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.control import Control
from nearspan.core.fits import Fits
from nearspan.core.options import BOUNDS_AND_RIDGE, Family, IndexOptions, QueryOptions
from nearspan.errors import InvalidOption
from nearspan.indexes.blocks import in_blocks
from nearspan.indexes.hnsw import Hnsw, Scan, Shape, first_copies
from nearspan.indexes.pools import search_pools
from nearspan.indexes.protocol import PointsOnly, rehearsal
from nearspan.indexes.refusals import refuse
from nearspan.indexes.views import Centred, unit
from nearspan.library.index import Index
from nearspan.library.inputs import read_point_set
from nearspan.search.found import Found
from nearspan.search.task import Task

LEAF_SIZE = 4096  # fewer directions are scanned, which is quicker than building a graph for one use
DEFAULT_EF = 16
_SHAPE = Shape(links=12, breadth=32)
_CHUNK = 2048
_KEPT = 32  # the best segments, whose ends the exact search then pairs in every way
_FIRST_TRY, _GROWTH = 128, 4  # under a time limit, ever more of the nearest points are searched


def nearest_segments(
    points: Any,
    vectors: Any = None,
    *,
    labels: Iterable[Any] | None = None,
    groups: Iterable[Any] | None = None,
    dimensions: Iterable[Any] | None = None,
    vector_dimensions: Iterable[Any] | None = None,
    **options: Any,
) -> Fits:
    """For each vector, a segment between two of the points that is at most about twice as far as the nearest.

    Each vector costs one hnswlib build and n searches, and nothing is kept. An `Index` is quicker for many vectors.

    Args:
        points, labels, groups, dimensions: as for `Index`.
        vectors: as for `Index.query`.
        vector_dimensions: the names of the vectors' coordinates, to match with `dimensions`.
        **options: the keywords of `Index.query`, except `include`, `one_per_group`, `origin`, `intercept`, `top`,
            `criterion`, `uncertainty`, `ridge` and the bounds on weights.
            `time_limit` defaults to None. Under a limit only the points nearest to the vector may be searched,
            and the factor of 2 is then lost.
    """
    defaults: dict[str, Any] = {"k": 2, "family": "simplex", "time_limit": None}
    index = _Unindexed(points, labels, groups, dimensions)
    return index.query(vectors, dimensions=vector_dimensions, **(defaults | options))


def opposite_pairs(offsets: Floats, ef: int, control: Control) -> tuple[Ints, Floats]:
    """A partner for each of n points, given as offsets from the query, and the squared distances of those segments.

    The offsets come nearest first, so that of the points in one direction the nearest, which is best, stands for all.
    """
    directions = unit(offsets).astype(np.float32)
    labels = np.unique(first_copies(np.arange(len(offsets)), directions.__getitem__, control.silent()))
    neighbours: Scan | Hnsw
    if len(labels) < LEAF_SIZE:
        neighbours = Scan(labels, directions.__getitem__)
    else:
        neighbours = Hnsw.build(labels, directions.__getitem__, _SHAPE, control.part(0.0, 0.7))
    partners, squares = np.empty(len(offsets), np.int64), np.empty(len(offsets))
    for start in range(0, len(offsets), _CHUNK):
        control.report(0.7 + 0.3 * start / len(offsets))
        rows = slice(start, start + _CHUNK)
        partners[rows] = neighbours.nearest(-directions[rows], ef, control.threads)[:, 0]
        squares[rows] = _segment_squares(offsets[rows], offsets[partners[rows]])
    return partners, squares


def _segment_squares(starts: Floats, ends: Floats) -> Floats:
    """The squared distances from the origin to some segments."""
    edges = ends - starts
    lengths = np.maximum(np.vecdot(edges, edges), np.finfo(np.float64).tiny)
    nearest = starts + (np.clip(-np.vecdot(starts, edges), 0, lengths) / lengths)[:, np.newaxis] * edges
    squares: Floats = np.vecdot(nearest, nearest)
    return squares


class _Offline(PointsOnly):
    """The structure of an index that stores only its points."""

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions, limit: float) -> int:
        return 8 * n * d

    @property
    def nbytes(self) -> int:
        return self.points.nbytes

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        if (family, options.k) != ("simplex", 2):
            raise InvalidOption(
                f"The offline method finds segments: it needs family 'simplex' and k = 2, not {family!r} and "
                f"k = {options.k}. Use an index for other queries."
            )
        refused = ("include", "one_per_group", "origin", "intercept", "top", "criterion", "uncertainty")
        refuse(options, (*refused, *BOUNDS_AND_RIDGE), "The offline method")

    @classmethod
    def rehearse(cls, points: Points) -> None:
        cls(points[:8]).search(rehearsal(points, 2))

    def search(self, task: Task) -> Found:
        return in_blocks(self._search_one, task, 1)

    def _search_one(self, task: Task) -> Found:
        deadline = monotonic() + task.seconds[0]
        usable = np.ones(len(self.points), np.bool_) if task.allowed is None else task.allowed.copy()
        if task.members is not None:
            usable[task.members] = False
        offsets = replace(Centred.of(self.points), centre=task.vectors[0])(self.points)
        if task.dimension_weights is not None:
            offsets *= np.sqrt(task.dimension_weights / task.dimension_weights.max())
        order = np.argsort(np.vecdot(offsets, offsets), kind="stable")
        order = order[usable[order]]
        pool = order[:_KEPT]
        if task.k == 2 and offsets[order[0]].any():
            count = len(order)
            while np.isfinite(deadline) and count > _FIRST_TRY * _GROWTH:
                count = -(-count // _GROWTH)
            while True:
                start = monotonic()
                control = task.control if count >= len(order) else task.control.silent()
                partners, squares = opposite_pairs(offsets[order[:count]], task.ef or DEFAULT_EF, control)
                best = np.argsort(squares, kind="stable")[:_KEPT]
                pool = np.concatenate([pool, order[best], order[partners[best]]])
                now = monotonic()
                if count >= len(order) or now + 2 * _GROWTH * (now - start) > deadline:
                    break
                count *= _GROWTH
        refit = replace(task, seconds=np.full(1, np.inf), control=task.control.silent())
        return search_pools(self.points, refit, pool[np.newaxis])


class _Unindexed(Index):
    """The checks, names and reports of an `Index`, around the offline algorithm."""

    def __init__(
        self, points: Any, labels: Iterable[Any] | None, groups: Iterable[Any] | None, dimensions: Iterable[Any] | None
    ) -> None:
        values, labels, groups, dimensions = read_point_set(points, labels, groups, dimensions)
        values = np.ascontiguousarray(values).view()  # a view, so that the caller's own array stays writable
        self._adopt(values, labels, groups, dimensions, IndexOptions(kind="graph"))
        self._structure = _Offline(values)

    def _build(self, points: Points, control: Control) -> _Offline:
        return _Offline(points)
