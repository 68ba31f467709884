"""Finding candidates for one task: the questions put to the graphs and the sketch."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.fits import combine
from nearspan.core.options import AFFINE, NON_NEGATIVE
from nearspan.indexes.graph.shortlist import shortlist
from nearspan.indexes.graph.sketched import SketchedGraph
from nearspan.indexes.graph.spans import Aims, Rules, aim
from nearspan.indexes.views import Centred, unit
from nearspan.search.found import Found
from nearspan.search.task import Task

_ENOUGH = 4  # usable replies, below which a graph is asked again for more
_WIDEST = 1024


@dataclass(frozen=True, slots=True)
class CandidateFinder:
    points: Points
    graph: SketchedGraph
    """The one that suits the family, with only the allowed points in its sketch."""
    angles: SketchedGraph
    rules: Rules
    count: int
    """How many points are allowed."""

    @classmethod
    def of(cls, points: Points, angles: SketchedGraph, distances: SketchedGraph, task: Task) -> Self:
        affine, weights = task.family in AFFINE, task.dimension_weights
        assert isinstance(distances.index.view, Centred)
        graph = distances if affine else angles
        if task.allowed is not None:
            graph = replace(graph, sketch=graph.sketch.only(task.allowed))
        rules = Rules(
            affine=affine,
            signed=task.family not in NON_NEGATIVE,
            intercept=task.intercept,
            roots=np.ones(points.shape[1]) if weights is None else np.sqrt(weights / weights.max()),
            allowed=np.empty(0, np.bool_) if task.allowed is None else task.allowed,
            groups=np.empty(0, np.int64) if task.groups is None else task.groups,
            include=task.include,
            next_copy=graph.index.next_copy,
            centre=distances.index.view.centre,
        )
        count = len(points) if task.allowed is None else int(np.count_nonzero(task.allowed))
        return cls(points, graph, angles, rules, count)

    @property
    def own_metric(self) -> bool:
        """Whether the task measures distances otherwise than the graphs do."""
        return self.rules.intercept or bool((self.rules.roots < 1).any())

    @property
    def effective_share(self) -> float:
        """The share of the dimensions that still count under the task's weights."""
        weights = self.rules.roots**2
        return float(weights.mean() ** 2 / (weights**2).mean())

    def allowed_points(self) -> Ints:
        return np.flatnonzero(self.rules.allowed) if len(self.rules.allowed) else np.arange(self.count)

    def sample(self, size: int, random: np.random.Generator) -> Ints:
        """Some allowed points, drawn at random."""
        places = random.integers(self.count, size=size)
        return places if self.count == len(self.points) else self.allowed_points()[places]

    def near(self, task: Task, targets: Floats, count: int) -> Ints:
        """Points near each target: by distance if the weights sum to 1, and by angle if they can scale the fit."""
        replies = []
        if self.rules.affine:
            replies.append(_ask(self.graph, self.graph.index.view(targets), count, task.allowed))
        if task.origin or not self.rules.affine:
            replies.append(_ask(self.angles, unit(targets), count, task.allowed))
        return np.concatenate(replies, axis=1)

    def nearest(self, task: Task, count: int) -> Ints:
        """Points near each vector in the task's metric, of which the graphs know nothing."""
        near = self.near(task, task.vectors, count)
        if not self.own_metric:
            return near
        supports, origins = np.empty((len(near), 0), np.int64), np.full(len(near), task.origin)
        correlated = self.correlated(task, supports, origins, 4 * count)
        return self.shortlist(task, supports, origins, [near, correlated], count)

    def correlated(self, task: Task, supports: Ints, origins: Bools, count: int) -> Ints:
        """Points that correlate with what each support leaves of its vector."""
        return self.sieve(aim(self.points, task.vectors, supports, origins, self.rules), count)

    def sieve(self, aims: Aims, count: int, supports: Ints | None = None) -> Ints:
        """The sketch's best points for each aim. Under `one_per_group`, none has a group that its support has."""
        groups, view = self.rules.groups, self.graph.index.view
        taken = np.empty((len(aims.gaps), 0), np.int64)
        if supports is not None and len(groups):
            taken = np.where(supports < 0, -1, groups[supports])
        if self.rules.affine:
            assert isinstance(view, Centred)
            aims = Aims(aims.directions, view(aims.pivots), aims.gaps / view.scale)
        return self.graph.sketch.most_correlated(aims, count, self.rules.signed, groups, taken)

    def lacking(self, task: Task, found: Found, count: int) -> Ints:
        """Points that correlate with the best fits' own residuals, which bounds or a ridge leave partly in the span."""
        directions = unit(np.nan_to_num(self.reach(task, found)[0]))
        fits = combine(self.points, found.indices[:, 0], np.nan_to_num(found.weights[:, 0]))
        return self.sieve(Aims(directions, fits * self.rules.affine, np.full(len(fits), np.inf)), count)

    def replacements(self, task: Task, found: Found, count: int) -> Ints:
        """Points near p + r / t, for each point p of weight t in a fit with residual r. That would fit exactly."""
        residuals, reach = self.reach(task, found)
        within = reach < 1  # a graph finds its way only to targets amid the data
        rows, places = within.nonzero()
        if len(rows) == 0:
            return np.empty((len(within), 0), np.int64)
        steps = residuals[rows] / found.weights[rows, 0, places, np.newaxis]
        nearest = self.near(task, self.points[found.indices[rows, 0, places]] + steps, count)
        replies = np.full((*within.shape, nearest.shape[1]), -1)
        replies[rows, places] = nearest
        return replies.reshape(len(within), -1)

    def reach(self, task: Task, found: Found) -> tuple[Floats, Floats]:
        """The best fits' weighted residuals r, and for each weight t the length of r / t over the points' spread."""
        indices, weights = found.indices[:, 0], found.weights[:, 0]
        residuals = task.vectors - combine(self.points, indices, weights) - found.intercept[:, :1]
        residuals *= self.rules.roots**2
        view = self.graph.index.view
        if isinstance(view, Centred):
            sizes = np.array(view.scale)
        else:
            sizes = lengths(self.points[indices.ravel()]).reshape(indices.shape)
        with np.errstate(all="ignore"):  # padding has weight 0, and so is out of reach
            return residuals, lengths(residuals)[:, np.newaxis] / (np.abs(weights) * sizes * self.graph.spread)

    def shortlist(self, task: Task, supports: Ints, origins: Bools, replies: list[Ints], width: int) -> Ints:
        """Each support, then the `width` replies that promise most, with the best addition first."""
        return shortlist(
            self.points, task.vectors, members(task), supports, origins, merged(replies), width, self.rules
        )


def members(task: Task) -> Ints:
    """The point that each vector may not use, or -1."""
    return np.full(len(task.vectors), -1) if task.members is None else task.members


def merged(replies: list[Ints]) -> Ints:
    """All the replies for each vector, sorted."""
    joined = np.concatenate(replies, axis=1, dtype=np.int64)
    joined.sort()
    return joined


def _ask(graph: SketchedGraph, targets: Floats, count: int, allowed: Bools | None) -> Ints:
    """hnswlib's filters are slow, so where too few replies are allowed it is asked for more."""
    replies = graph.index.neighbours.nearest(targets, count)
    if allowed is None:
        return replies
    rows, wider, more = np.arange(len(targets)), count, replies
    while wider < min(_WIDEST, len(graph.index.neighbours)):
        rows, wider = rows[allowed[more].sum(axis=1) < min(_ENOUGH, count)], 4 * wider
        if len(rows) == 0:
            break
        more = graph.index.neighbours.nearest(targets[rows], wider)
        replies[rows] = np.take_along_axis(more, np.argsort(~allowed[more], kind="stable")[:, :count], axis=1)
    return replies


def lengths(vectors: Points) -> Floats:
    """Lengths whose squares may overflow."""
    sizes: Floats = np.vecdot(vectors, unit(vectors))
    return sizes
