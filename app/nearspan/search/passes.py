"""The compiled passes over the vectors that come before and after a search: resampling them, and judging their fits."""

import math

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.jit.compiler import entry
from nearspan.jit.memory import at, start_of
from nearspan.jit.simd import LANES
from nearspan.search.vectors import dot, normalise

_BLOCK_VALUES = 1 << 16


def weighted_means(values: Points, starts: Ints, sources: Ints, shares: Floats, least: Floats) -> Floats:
    """Column t is the mean of the columns `sources[starts[t]:starts[t + 1]]` by their `shares`, which add up to 1.

    NaN takes no part, and the mean is NaN where the shares of the rest add up to less than `least[t]`.
    """
    means = np.empty((len(values), len(least)))
    step = max(_BLOCK_VALUES // values.shape[1], 1)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        _weighted_means(np.array(values[rows], np.float64, order="C"), starts, sources, shares, least, means[rows])
    return means


@entry
def _weighted_means(values: Floats, starts: Ints, sources: Ints, shares: Floats, least: Floats, means: Floats) -> None:
    columns, weights = start_of(sources), start_of(shares)
    for row in range(len(values)):
        own = at(start_of(values), row * values.shape[1])
        for target in range(len(least)):
            total = present = 0.0
            for term in range(starts[target], starts[target + 1]):
                value = own[columns[term]]
                if value == value:
                    total += weights[term] * value
                    present += weights[term]
            means[row, target] = total / present if present >= least[target] else np.nan


class Quality:
    """Measures fits of m x d vectors over the dimensions in use: those that are present and have weight."""

    def __init__(self, points: Points, vectors: Floats, missing: Bools | None, weights: Floats | None) -> None:
        self._points, self._vectors = points, vectors.view()
        self._vectors.setflags(write=False)  # one type, and so one compilation, for every caller's array
        self._missing = _NONE_MISSING if missing is None else np.ascontiguousarray(missing)
        self._weights = _NO_WEIGHTS if weights is None else weights

    def __call__(self, indices: Ints, weights: Floats, intercept: Floats, distance: Floats) -> tuple[Floats, Floats]:
        """Each fit's root mean square error, and its cosine with its vector, which is 0 if either is zero."""
        m, d = self._vectors.shape
        rmse, cosine, work, whole = np.empty(m), np.empty(m), np.zeros(4 * (d + -d % LANES)), np.ascontiguousarray
        fit = whole(indices), whole(weights), whole(intercept), whole(distance)
        _quality(self._points, self._vectors, self._missing, self._weights, *fit, work, rmse, cosine)
        return rmse, cosine


_NONE_MISSING, _NO_WEIGHTS = np.zeros((0, 0), np.bool_), np.zeros(0)


@entry
def _quality(
    points: Points,
    vectors: Floats,
    missing: Bools,
    dimension_weights: Floats,
    indices: Ints,
    weights: Floats,
    intercept: Floats,
    distance: Floats,
    work: Floats,
    rmse: Floats,
    cosine: Floats,
) -> None:
    """Writes `rmse` and `cosine`. `work` is zeros for four vectors, each padded to whole lanes."""
    d, stride = vectors.shape[1], len(work) // 4
    used = start_of(work)
    vector, fitted, residual = at(used, stride), at(used, 2 * stride), at(used, 3 * stride)
    is_weighted = len(dimension_weights) > 0
    for c in range(d):
        used[c] = 0.0 if is_weighted and dimension_weights[c] == 0 else 1.0
    weighted_count = dot(used, used, stride)
    for row in range(len(vectors)):
        if math.isnan(distance[row]):
            rmse[row] = cosine[row] = np.nan
            continue
        given, constant, count = at(start_of(vectors), row * d), intercept[row], weighted_count
        for c in range(d):
            vector[c], fitted[c] = given[c] * used[c], constant * used[c]
        for place in range(indices.shape[1]):
            if indices[row, place] >= 0:
                point, weight = at(start_of(points), indices[row, place] * d), weights[row, place]
                for c in range(d):
                    fitted[c] += weight * (point[c] * used[c])
        if len(missing):
            for c in range(d):
                if missing[row, c]:
                    fitted[c], count = 0.0, count - used[c]
        length = distance[row]
        if is_weighted:
            for c in range(d):
                residual[c] = vector[c] - fitted[c]
            scale = normalise(residual, stride)
            length = math.sqrt(dot(residual, residual, stride)) / scale
        rmse[row] = length / math.sqrt(count)
        normalise(vector, stride)
        normalise(fitted, stride)
        lengths = math.sqrt(dot(vector, vector, stride) * dot(fitted, fitted, stride))
        cosine[row] = min(max(dot(vector, fitted, stride) / lengths, -1.0), 1.0) if lengths > 0 else 0.0
