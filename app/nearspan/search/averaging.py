"""The compiled pass that averages a vector's weights over many sets, each by its odds.

Within a set, the weights' covariance is that of least squares on its points, or for counts the inverse of the Fisher
information. It is kept as a factor F, whose product F F' it is, so a group's variance is that of a sum of F's rows.
A ridge counts as a normal prior on the weights. Bounds can only narrow that covariance, so it stands for theirs, cut to
what a weight's range allows.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.jit.compiler import entry, inline, kernel
from nearspan.jit.memory import Reals, at, fill, local, start_of
from nearspan.search.gram.metric import Metric, Space, displace, set_metric, set_roots
from nearspan.search.vectors import add_multiple, dot, normalise

_DEPENDENT = 1e-20  # a squared height, over the squared length, that is only rounding


class Sets(NamedTuple):
    """The sets that compete for each of m vectors, as in `Found`."""

    indices: Ints  # m x count x k
    weights: Floats  # m x count x k
    objective: Floats  # m x count, 0 for an exact fit
    odds: Floats  # m x count, in proportion to their probabilities. A set with odds 0 is not read.
    missing: Bools  # with no rows, or the dimensions that each vector lacks
    freedom: Ints  # each vector's dimensions in use, less any intercept
    dispersion: Floats  # empty, or for counts each vector's
    sums_to_one: bool  # of the listed weights, and so not where the origin takes the rest
    groups: Ints  # empty, or each point's group
    ridge: float
    bounds: Floats  # with no columns, or as in `Task.weight_bounds`


class Averages(NamedTuple):
    """For m vectors. The last axis of `points` and `groups` is a tally: the probability of being in the set, and
    then, given that, the weight's mean and its variance."""

    points: Floats  # m x asked x 3
    groups: Floats  # m x groups x 3
    likeliest: Ints  # m x wanted points, by falling probability, padded with -1
    probability: Floats  # m x wanted: theirs

    @classmethod
    def empty(cls, m: int, asked: int, groups: int, wanted: int) -> Self:
        return cls(np.zeros((m, asked, 3)), np.zeros((m, groups, 3)), np.full((m, wanted), -1), np.zeros((m, wanted)))


class _Scratch(NamedTuple):
    rows: Floats  # zeros, the vector's roots of weights, a set's own, and then its orthogonal directions
    factor: Floats  # a row for each place, and then one for a sum of them
    tallies: Floats  # n x 3, all zeros between vectors
    seen: Ints  # the points whose tallies are in use


def average(space: Space, sets: Sets, asked: Ints, answered: int, out: Averages, rows: slice) -> None:
    """Fill some rows of `out`. `asked` names each vector's points to tally, whose first `answered` are no rivals."""
    n, k = len(space.points), sets.indices.shape[2]
    scratch = _Scratch(
        np.zeros((3 + k, len(space.roots))), np.zeros((k + 1, k)), np.zeros((n, 3)), np.empty(n, np.int64)
    )
    _average(space, sets, asked, answered, rows.start, rows.stop, scratch, out)


@entry
def _average(
    space: Space, sets: Sets, asked: Ints, answered: int, start: int, stop: int, scratch: _Scratch, out: Averages
) -> None:
    metric, tallies, roots = local(Metric), start_of(scratch.tallies), at(start_of(scratch.rows), len(space.roots))
    set_metric(metric, space)
    for row in range(start, stop):
        in_use = seen = 0
        for c in range(metric.d):
            roots[c] = 0.0 if len(sets.missing) and sets.missing[row, c] else space.roots[c]
            in_use += roots[c] > 0
        if in_use == 0:
            continue
        set_roots(metric, roots, in_use < metric.d or space.weighted)
        total, groups, least_surplus = 0.0, at(start_of(out.groups), 3 * row * out.groups.shape[1]), answered
        for rank in range(sets.odds.shape[1]):
            if sets.odds[row, rank] > 0:
                size, surplus = _factorise(space, metric, sets, row, rank, scratch)
                if surplus > least_surplus:  # a smaller set in disguise, as when two copies share one's weight
                    continue
                total, least_surplus = total + sets.odds[row, rank], surplus
                seen = _tally_points(sets, row, rank, size, scratch, seen)
                _tally_groups(sets, row, rank, size if len(sets.groups) else 0, scratch, groups)
        for group in range(out.groups.shape[1]):
            _finish(at(groups, 3 * group), total)
        for i in range(seen):
            _finish(at(tallies, 3 * scratch.seen[i]), total)
        for place in range(asked.shape[1]):
            for part in range(3 if asked[row, place] >= 0 else 0):
                out.points[row, place, part] = tallies[3 * asked[row, place] + part]
        for place in range(answered):
            if asked[row, place] >= 0:
                tallies[3 * asked[row, place]] = 0.0
        _list_likeliest(scratch, seen, row, out)
        for i in range(seen):
            fill(at(tallies, 3 * scratch.seen[i]), 0.0, 3)


@kernel
def _factorise(space: Space, metric: Metric, sets: Sets, row: int, rank: int, scratch: _Scratch) -> tuple[int, int]:
    """Write a set's factor by Gram-Schmidt. Returns its size, and how many dependent points have weight.

    A dependent point gets a row of zeros. Weights that sum to 1 are those of the edges from the first point, which
    takes the rest.
    """
    k, stride, factor, size = sets.indices.shape[2], metric.stride, scratch.factor, 0
    while size < k and sets.indices[row, rank, size] >= 0:
        size += 1
    first, anchor, directions = 0, start_of(scratch.rows), at(start_of(scratch.rows), 3 * stride)
    if sets.sums_to_one and size:
        first, anchor = 1, _point(space, sets.indices[row, rank, 0])
    if len(sets.dispersion):
        _weigh_by_information(space, metric, sets, row, rank, size, scratch)
    fill(start_of(factor), 0.0, k * size)
    freedom, surplus, root = sets.freedom[row], 0, math.sqrt(sets.ridge)
    for i in range(first, size):
        column = at(directions, i * stride)
        displace(metric, column, _point(space, sets.indices[row, rank, i]), anchor, 1.0)
        scale = normalise(column, stride)
        factor[i, i] = scale  # column i of the factor says which multiples of the points make direction i
        length = dot(column, column, stride) + _ridge_product(factor, root, first, i, i)
        for before in range(first, i):
            share = dot(at(directions, before * stride), column, stride)
            share += _ridge_product(factor, root, first, before, i)
            add_multiple(column, column, -share, at(directions, before * stride), stride)
            for j in range(first, before + 1):
                factor[j, i] -= share * factor[j, before]
        height = dot(column, column, stride) + _ridge_product(factor, root, first, i, i)
        unit = 1 / math.sqrt(height) if height > _DEPENDENT * length else 0.0
        freedom -= unit > 0 and root == 0  # the prior adds an observation for each weight
        surplus += unit == 0 and sets.weights[row, rank, i] != 0
        add_multiple(column, start_of(scratch.rows), unit, column, stride)
        for j in range(first, i + 1):
            factor[j, i] *= unit
    noise = 1.0 if len(sets.dispersion) else sets.objective[row, rank] / math.sqrt(max(freedom, 1))
    for i in range(first, size):
        for j in range(i, size):
            factor[i, j] *= noise
            if first:
                factor[0, j] -= factor[i, j]
    return size, surplus


@kernel
def _ridge_product(factor: Floats, root: float, first: int, earlier: int, later: int) -> float:
    """The ridge's part of the product of two directions: that of their weights, each times the ridge's `root`."""
    product = earlier_sum = later_sum = 0.0
    for j in range(first, later + 1 if root else first):
        one, other = root * factor[j, earlier], root * factor[j, later]
        product, earlier_sum, later_sum = product + one * other, earlier_sum + one, later_sum + other
    return product + earlier_sum * later_sum if first else product


@kernel
def _weigh_by_information(
    space: Space, metric: Metric, sets: Sets, row: int, rank: int, size: int, scratch: _Scratch
) -> None:
    """Divide each dimension's weight by the variance of its count. One whose mean is 0 is left out."""
    roots, own = at(start_of(scratch.rows), metric.stride), at(start_of(scratch.rows), 2 * metric.stride)
    fill(own, 0.0, metric.d)
    for i in range(size):
        point, weight = _point(space, sets.indices[row, rank, i]), sets.weights[row, rank, i]
        for c in range(metric.d):
            own[c] += weight * point[c]
    dispersion = sets.dispersion[row]
    for c in range(metric.d):
        own[c] = roots[c] / math.sqrt(own[c] * (1 + dispersion * own[c])) if own[c] > 0 else 0.0
    metric.roots, metric.weighted = own, True


@inline
def _point(space: Space, j: int) -> Reals:
    return at(start_of(space.points), j * space.points.shape[1])


@kernel
def _tally_points(sets: Sets, row: int, rank: int, size: int, scratch: _Scratch, seen: int) -> int:
    """Returns how many points have now been seen."""
    for i in range(size):
        point, variance = sets.indices[row, rank, i], 0.0
        tally = at(start_of(scratch.tallies), 3 * point)
        if tally[0] == 0:
            scratch.seen[seen] = point
            seen += 1
        for j in range(size):
            variance += scratch.factor[i, j] ** 2
        weight = sets.weights[row, rank, i]
        if sets.bounds.shape[1]:
            variance = min(variance, max(weight - sets.bounds[0, point], sets.bounds[1, point] - weight) ** 2)
        _add(tally, sets.odds[row, rank], weight, variance)
    return seen


@kernel
def _tally_groups(sets: Sets, row: int, rank: int, size: int, scratch: _Scratch, tallies: Reals) -> None:
    k = sets.indices.shape[2]
    summed = at(start_of(scratch.factor), k * k)
    for i in range(size):
        group, is_first, weight, variance = sets.groups[sets.indices[row, rank, i]], True, 0.0, 0.0
        fill(summed, 0.0, size)
        for other in range(size):
            if sets.groups[sets.indices[row, rank, other]] == group:
                is_first &= other >= i
                weight += sets.weights[row, rank, other]
                for j in range(size):
                    summed[j] += scratch.factor[other, j]
        for j in range(size):
            variance += summed[j] ** 2
        if is_first:
            _add(at(tallies, 3 * group), sets.odds[row, rank], weight, variance)


@inline
def _add(tally: Reals, odds: float, weight: float, variance: float) -> None:
    """West's update of the odds, the mean and the sum of squares about it, which subtracts no large sums."""
    tally[0] += odds
    step, share = weight - tally[1], odds / tally[0]
    tally[1] += step * share
    tally[2] += odds * (variance + (1 - share) * step * step)


@inline
def _finish(tally: Reals, total: float) -> None:
    if tally[0] > 0:
        tally[2] /= tally[0]
        tally[0] /= total


@kernel
def _list_likeliest(scratch: _Scratch, seen: int, row: int, out: Averages) -> None:
    for place in range(out.likeliest.shape[1]):
        best, most = -1, 0.0
        for i in range(seen):
            point = scratch.seen[i]
            if scratch.tallies[point, 0] > most or (scratch.tallies[point, 0] == most and point < best):
                best, most = point, scratch.tallies[point, 0]
        if best < 0:
            return
        out.likeliest[row, place], out.probability[row, place], scratch.tallies[best, 0] = best, most, 0.0
