"""The Gram matrix of the points, about one centre and in one metric: stored whole, or left to be computed by rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.control import Control
from nearspan.core.threads import for_each
from nearspan.jit.compiler import entry, inline, kernel
from nearspan.jit.memory import Reals, aligned, at, local, start_of
from nearspan.jit.simd import LANES
from nearspan.search.gram.metric import Metric, Space, displace, measure_distances, point_or_origin, set_metric
from nearspan.search.vectors import dot, inverse_power, multiply

OWN_SCALES, NEAREST_SCALE = -1.0, 0.0  # in place of a matrix's unit: each point's length, or the least
_ROWS_A_PASS = 6 * LANES  # with fewer, reading the points takes longer than multiplying them
_WIDEST_RANGE = 1e50  # of lengths that one scale can hold, given that the search squares their squares


class Scratch(NamedTuple):
    """For one call of `multiply`."""

    block: Floats
    places: Ints


class GramMatrix(NamedTuple):
    """The products of the vectors scales[j] (point j - centre). Number n is the origin's, and zeros follow."""

    space: Space
    centre: Floats
    scales: Floats  # powers of two, all equal if the matrix serves affine families
    panels: Floats  # those vectors, laid out for `multiply`
    gram: Floats  # width x width, or with no rows if they are to be computed
    diagonal: Floats
    shift: Floats  # adding shift[i] + shift[j] to the Gram matrix moves its centre to the origin
    centre_row: Floats  # the vector that the centre would have about the origin
    originals: Ints  # for each point and the origin, the first point with the same coordinates
    lost: Bools  # too far from the centre for this scale, and so left as zeros
    has_copies: bool

    @classmethod
    def empty(cls, space: Space, stored: bool) -> "GramMatrix":
        n, d = space.points.shape
        width = width_of(n)
        return cls(
            space=space,
            centre=np.zeros(d),
            scales=np.empty(n + 1),
            panels=aligned(width * d),
            gram=aligned(width * stored, width),
            diagonal=np.empty(width),
            shift=np.zeros(width),
            centre_row=np.zeros(len(space.roots)),
            originals=np.arange(n + 1),
            lost=np.empty(n + 1, np.bool_),
            has_copies=False,
        )

    @classmethod
    def restore(cls, space: Space, arrays: Mapping[str, NDArray[Any]]) -> "GramMatrix":
        fields: dict[str, Any] = {name: arrays[name] for name in cls._fields[1:]}
        return cls(space, **{name: array if array.ndim else array.item() for name, array in fields.items()})

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in zip(self._fields[1:], self[1:], strict=True)}

    def fill_rows(self, start: int, stop: int) -> None:
        _fill_rows(self, start, stop, scratch_for(self))

    @property
    def is_stored(self) -> bool:
        return len(self.gram) > 0

    @property
    def nbytes(self) -> int:
        return self.gram.nbytes + self.panels.nbytes + 5 * self.diagonal.nbytes


def width_of(n: int) -> int:
    """Arrays over the points have a place for the origin, and then padding to whole lanes."""
    return n + 1 + -(n + 1) % LANES


def shared_centre(space: Space) -> tuple[Floats, bool]:
    """A centre for the affine families, and whether a matrix about it is accurate for the linear ones too."""
    n, d = space.points.shape
    sample = space.points[:: max(1, n // 64)].T.copy()
    sample.sort()  # several times quicker than `np.median`, on many short rows
    median = sample[:, (sample.shape[1] - 1) // 2 : sample.shape[1] // 2 + 1].mean(axis=1)  # no outlier can drag it
    lengths, around = space.distances(np.zeros(d))[:n], space.distances(median)
    offset = around[n]
    if offset <= 8 * np.median(around[:n]):
        sizes = lengths[lengths > 0]
        return np.zeros(d), len(sizes) == 0 or sizes.max() / _WIDEST_RANGE <= sizes.min()
    # Moving the centre back to the origin rounds at the offset's scale, which each point's jitter must outweigh.
    return median, bool(
        offset / 2 <= lengths.min() and max(lengths.max() / _WIDEST_RANGE, offset / 1e20) <= np.median(around[:n])
    )


def linear_matrix(space: Space, stored: bool, control: Control) -> GramMatrix:
    """About the origin, with each point scaled on its own."""
    n, d = space.points.shape
    return _build(space, np.zeros(d), np.ones(n + 1, np.bool_), OWN_SCALES, stored, control)


def affine_matrix(space: Space, centre: Floats, stored: bool, control: Control) -> GramMatrix:
    """About `centre`, scaled to a typical point."""
    lengths = space.distances(centre)[:-1]
    unit = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    return _build(space, centre, np.ones(len(lengths) + 1, np.bool_), float(unit), stored, control)


def vector_matrix(space: Space, vector: Floats, usable: Bools, stored: bool, control: Control) -> GramMatrix:
    """About `vector`, scaled to the nearest of the usable points."""
    return _build(space, vector, usable, NEAREST_SCALE, stored, control)


def scratch_for(matrix: GramMatrix) -> Scratch:
    rows = min(_ROWS_A_PASS, len(matrix.diagonal))
    return Scratch(np.empty((rows, len(matrix.space.roots))), np.empty(rows, np.int64))


def _build(space: Space, centre: Floats, usable: Bools, unit: float, stored: bool, control: Control) -> GramMatrix:
    matrix = GramMatrix.empty(space, stored)
    matrix.centre[:] = centre
    height, width = matrix.gram.shape
    step = max(1, 4 * 10**7 // (_ROWS_A_PASS * width * len(centre))) * _ROWS_A_PASS * 2  # some milliseconds' worth
    fill_matrix(matrix, usable, unit, min(step, height), scratch_for(matrix))
    starts = range(step, height, step)

    def fill_rows(number: int, _: Control) -> None:
        start = starts[number // 2 if number % 2 else -1 - number // 2]  # long and short in turn, for even progress
        matrix.fill_rows(start, min(start + step, height))

    if starts:
        for_each(len(starts), fill_rows, control)
    return matrix._replace(has_copies=_find_copies(matrix, usable))


@entry
def fill_matrix(matrix: GramMatrix, usable: Bools, unit: float, rows: int, scratch: Scratch) -> None:
    """Fill a matrix about its centre, as far as the first `rows` of its entries.

    `unit` is the length to scale to about 1. Points that are not usable are left as zeros.
    """
    metric, lengths, block = local(Metric), matrix.scales, scratch.block
    set_metric(metric, matrix.space)
    measure_distances(matrix.space, matrix.centre, block, lengths)
    if unit == NEAREST_SCALE:
        unit = np.inf
        for j in range(len(lengths)):
            unit = min(unit, lengths[j] if usable[j] and lengths[j] > 0 else np.inf)
    for j in range(len(lengths)):
        matrix.lost[j] = usable[j] and unit != OWN_SCALES and not lengths[j] / _WIDEST_RANGE <= unit
        matrix.scales[j] = inverse_power(lengths[j] if unit == OWN_SCALES else unit)
    row, zeros = start_of(block), at(start_of(block), metric.stride)
    centre, centre_row = start_of(matrix.centre), start_of(matrix.centre_row)
    displace(metric, centre_row, centre, zeros, matrix.scales[0])
    half = dot(centre_row, centre_row, metric.stride) / 2
    for j in range(len(matrix.diagonal)):
        source, matrix.shift[j] = zeros, 0.0
        if j < len(usable) and usable[j] and not matrix.lost[j]:
            displace(metric, row, point_or_origin(matrix.space, j, zeros), centre, matrix.scales[j])
            source, matrix.shift[j] = row, dot(row, centre_row, metric.stride) + half
        column = panel_column(start_of(matrix.panels), metric.d, j)
        for c in range(metric.d):
            column[c * LANES] = source[c]
        matrix.diagonal[j] = dot(source, source, metric.stride)
    _multiply_rows(matrix, 0, rows, scratch)


@inline
def panel_column(panels: Reals, d: int, j: int) -> Reals:
    """Where the panels hold vector j, at every LANES-th place."""
    return at(panels, (j & -LANES) * d + (j & LANES - 1))


@kernel
def unpack(panels: Reals, d: int, j: int, out: Reals) -> None:
    column = panel_column(panels, d, j)
    for c in range(d):
        out[c] = column[c * LANES]


@kernel
def _multiply_rows(matrix: GramMatrix, start: int, stop: int, scratch: Scratch) -> None:
    """Rows start..stop of the Gram matrix up to the diagonal, and their mirror image."""
    width, d, gram, panels = len(matrix.gram), len(matrix.centre), start_of(matrix.gram), start_of(matrix.panels)
    block, stride, places = start_of(scratch.block), scratch.block.shape[1], start_of(scratch.places)
    for first in range(start, stop, _ROWS_A_PASS):
        last = min(first + _ROWS_A_PASS, stop)
        for j in range(first, last):
            unpack(panels, d, j, at(block, (j - first) * stride))
            places[j - first] = j * width
        multiply(block, last - first, stride, panels, d, 0, last, gram, places)
        for i in range(first):
            for j in range(first, last):
                gram[i * width + j] = gram[j * width + i]
        for j in range(first, last):
            matrix.diagonal[j] = gram[j * width + j]


@entry
def _fill_rows(matrix: GramMatrix, start: int, stop: int, scratch: Scratch) -> None:
    _multiply_rows(matrix, start, stop, scratch)


def _find_copies(matrix: GramMatrix, usable: Bools) -> bool:
    """Fill `originals`. Only points whose products with an arbitrary vector agree to the last bit are compared."""
    points, roots = matrix.space.points, matrix.space.roots
    n, d = points.shape
    products = np.empty(len(matrix.diagonal))
    _products(matrix, np.sin(np.arange(1.0, d + 1) ** 2), products, np.zeros(1, np.int64))
    present = np.flatnonzero(usable & ~matrix.lost)
    _, first, alike = np.unique(products[present] / matrix.scales[present], return_index=True, return_inverse=True)
    if len(first) == len(present):
        return False
    later = present != present[first[alike]]
    copies, originals = present[later], present[first[alike]][later]
    own = np.where(copies[:, np.newaxis] < n, points[np.minimum(copies, n - 1)], 0.0)
    equal = ((own == points[originals]) | (roots[:d] == 0)).all(axis=1)
    matrix.originals[copies[equal]] = originals[equal]
    return bool(equal.any())


@entry
def _products(matrix: GramMatrix, vector: Floats, out: Floats, zero: Ints) -> None:
    d = len(vector)
    multiply(start_of(vector), 1, d, start_of(matrix.panels), d, 0, len(out), start_of(out), start_of(zero))
