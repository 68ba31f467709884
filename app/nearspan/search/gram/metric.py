"""How a difference of two vectors is measured: with dimension weights, and less its mean under `intercept`."""

from typing import NamedTuple

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.jit.compiler import entry, kernel
from nearspan.jit.memory import Reals, Struct, at, fill, local, start_of
from nearspan.jit.simd import LANES
from nearspan.search.vectors import dot, normalise


class Space(NamedTuple):
    """The original points, and how differences are measured."""

    points: Floats  # n x d, read-only
    roots: Floats  # square roots of the dimension weights, padded with 0 to whole lanes
    weighted: bool
    intercept: bool

    @classmethod
    def of(cls, points: Floats, dimension_weights: Floats | None, intercept: bool) -> "Space":
        d = points.shape[1]
        roots = np.zeros(d + -d % LANES)
        roots[:d] = 1.0 if dimension_weights is None else np.sqrt(dimension_weights)
        return cls(read_only(points), roots, dimension_weights is not None, intercept)

    def distances(self, centre: Floats) -> Floats:
        """From `centre` to each point, and then to the origin."""
        out = np.empty(len(self.points) + 1)
        _distances(self, read_only(centre), np.zeros((2, len(self.roots))), out)
        return out


class Metric(Struct):
    d: int
    stride: int  # d in whole lanes
    weighted: bool
    roots: Reals  # square roots of the dimension weights
    intercept: bool
    first: int  # a dimension with positive weight


def read_only(array: Floats) -> Floats:
    """A view of one Numba type, whether or not the array can be written."""
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def set_metric(metric: Metric, space: Space) -> None:
    metric.d, metric.stride, metric.intercept = space.points.shape[1], len(space.roots), space.intercept
    set_roots(metric, start_of(space.roots), space.weighted)


@kernel
def set_roots(metric: Metric, roots: Reals, weighted: bool) -> None:
    """At least one of `roots` must be positive."""
    metric.roots, metric.weighted, metric.first = roots, weighted, 0
    while roots[metric.first] == 0:
        metric.first += 1


@kernel
def displace(metric: Metric, out: Reals, point: Reals, anchor: Reals, scale: float) -> float:
    """out = scale (point - anchor), less its mean under `intercept`, weighted. Returns that mean, unscaled."""
    d, roots = metric.d, metric.roots
    for c in range(d, metric.stride):
        out[c] = 0.0
    if not metric.weighted and not metric.intercept:
        for c in range(d):
            out[c] = (point[c] - anchor[c]) * scale
        return 0.0
    first = mean = 0.0
    if metric.intercept:
        first = point[metric.first] - anchor[metric.first]  # taken off first, so that a constant becomes exactly 0
        for c in range(d):
            out[c] = (point[c] - anchor[c] - first) * roots[c]
        mean = dot(out, roots, metric.stride) / dot(roots, roots, metric.stride)
    for c in range(d):
        out[c] = (point[c] - anchor[c] - first - mean) * roots[c] * scale
    return first + mean


@kernel
def point_or_origin(space: Space, j: int, zeros: Reals) -> Reals:
    n, d = space.points.shape
    return at(start_of(space.points), j * d) if j < n else zeros


@kernel
def measure_distances(space: Space, centre: Floats, scratch: Floats, out: Floats) -> None:
    """As `Space.distances`. Leaves zeros in the second row of `scratch`."""
    metric = local(Metric)
    set_metric(metric, space)
    row, zeros = start_of(scratch), at(start_of(scratch), metric.stride)
    fill(zeros, 0.0, metric.stride)
    for j in range(len(out)):
        displace(metric, row, point_or_origin(space, j, zeros), start_of(centre), 1.0)
        squared, scale = dot(row, row, metric.stride), 1.0
        if not 1e-280 < squared < 1e280:
            scale = normalise(row, metric.stride)
            squared = dot(row, row, metric.stride)
        out[j] = np.sqrt(squared) / scale


@entry
def _distances(space: Space, centre: Floats, scratch: Floats, out: Floats) -> None:
    measure_distances(space, centre, scratch, out)
