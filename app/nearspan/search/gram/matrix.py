"""A Gram matrix of the points, about one centre and in one metric."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.control import Control
from nearspan.jit.compiler import entry, kernel
from nearspan.jit.memory import Reals, aligned, at, fill, local, start_of
from nearspan.jit.simd import LANES
from nearspan.search.state import VECTORS_A_BLOCK, Metric
from nearspan.search.vectors import displace, dot, inverse_power, multiply, normalise

OWN_SCALES, NEAREST_SCALE = -1.0, 0.0  # in place of a frame's unit: each point's length, or the least
_WIDEST_RANGE = 1e50  # of lengths that one scale can hold, given that the search squares their squares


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


class GramMatrix(NamedTuple):
    """Row j is scales[j] (point j - centre) in the space's metric. Row n is the origin's, and zeros follow."""

    space: Space
    centre: Floats
    scales: Floats  # powers of two, all equal if the frame serves affine families
    panels: Floats  # the rows, laid out for `multiply`
    gram: Floats  # width x width
    diagonal: Floats
    shift: Floats  # adding shift[i] + shift[j] to the Gram matrix moves its centre to the origin
    centre_row: Floats  # the row that the centre would have about the origin
    originals: Ints  # for each point, the first with the same coordinates
    lost: Bools  # too far from the centre for this scale, and so left as zeros
    has_copies: bool

    @classmethod
    def restore(cls, space: Space, arrays: Mapping[str, NDArray[Any]]) -> "GramMatrix":
        fields: dict[str, Any] = {name: arrays[name] for name in cls._fields[1:]}
        return cls(space, **{name: array if array.ndim else array.item() for name, array in fields.items()})

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in zip(self._fields[1:], self[1:], strict=True)}

    @property
    def nbytes(self) -> int:
        return self.gram.nbytes + self.panels.nbytes + 5 * self.diagonal.nbytes


def read_only(array: Floats) -> Floats:
    """A view of one Numba type, whether or not the array can be written."""
    view = array.view()
    view.flags.writeable = False
    return view


def shared_centre(space: Space) -> tuple[Floats, bool]:
    """A centre for the affine families, and whether its frame is accurate for the linear ones too."""
    n, d = space.points.shape
    median = np.median(space.points[:: max(1, n // 64)], axis=0)  # no outlier can drag it
    lengths, around = space.distances(np.zeros(d))[:n], space.distances(median)
    offset = around[n]
    if offset <= 8 * np.median(around[:n]):
        sizes = lengths[lengths > 0]
        return np.zeros(d), len(sizes) == 0 or sizes.max() / _WIDEST_RANGE <= sizes.min()
    # Moving the centre back to the origin rounds at the offset's scale, which each point's ridge must outweigh.
    return median, bool(
        offset / 2 <= lengths.min() and max(lengths.max() / _WIDEST_RANGE, offset / 1e20) <= np.median(around[:n])
    )


def linear_frame(space: Space, control: Control) -> GramMatrix:
    """About the origin, with each point scaled on its own."""
    n, d = space.points.shape
    return _build(space, np.zeros(d), np.ones(n + 1, np.bool_), OWN_SCALES, control)


def affine_frame(space: Space, centre: Floats, control: Control) -> GramMatrix:
    """About `centre`, scaled to a typical point."""
    lengths = space.distances(centre)[:-1]
    unit = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    return _build(space, centre, np.ones(len(lengths) + 1, np.bool_), float(unit), control)


def vector_frame(space: Space, vector: Floats, usable: Bools, control: Control) -> GramMatrix:
    """About `vector`, scaled to the nearest of the usable points."""
    return _build(space, vector, usable, NEAREST_SCALE, control)


def empty_frame(space: Space) -> GramMatrix:
    n, d = space.points.shape
    width = n + 1 + -(n + 1) % LANES
    return GramMatrix(
        space=space,
        centre=np.zeros(d),
        scales=np.empty(n + 1),
        panels=aligned(width * d),
        gram=aligned(width, width),
        diagonal=np.empty(width),
        shift=np.zeros(width),
        centre_row=np.zeros(len(space.roots)),
        originals=np.arange(n + 1),
        lost=np.empty(n + 1, np.bool_),
        has_copies=False,
    )


def scratch_for(frame: GramMatrix) -> Floats:
    return np.empty((VECTORS_A_BLOCK, len(frame.space.roots)))


def _build(space: Space, centre: Floats, usable: Bools, unit: float, control: Control) -> GramMatrix:
    frame = empty_frame(space)
    frame.centre[:] = centre
    width, d = len(frame.gram), len(centre)
    rows = max(1, 10**7 // (VECTORS_A_BLOCK * width * d)) * VECTORS_A_BLOCK * 8  # some milliseconds' worth
    fill_frame(frame, usable, unit, min(rows, width), scratch_for(frame))

    def fill_rows(start: int) -> None:
        _fill_gram(frame, start, min(start + rows, width), scratch_for(frame))

    if rows < width:
        pool = ThreadPoolExecutor(control.threads)
        try:
            for done, _ in enumerate(pool.map(fill_rows, range(rows, width, rows)), 1):
                control.report((done * rows / width) ** 2)
        finally:
            pool.shutdown(cancel_futures=True)
    return frame._replace(has_copies=_find_copies(frame))


@kernel
def set_metric(metric: Metric, space: Space) -> None:
    metric.d, metric.stride = space.points.shape[1], len(space.roots)
    metric.weighted, metric.intercept, metric.roots = space.weighted, space.intercept, start_of(space.roots)
    metric.first = 0
    while space.roots[metric.first] == 0:
        metric.first += 1


@kernel
def _point(space: Space, j: int, zeros: Reals) -> Reals:
    n, d = space.points.shape
    return at(start_of(space.points), j * d) if j < n else zeros


@kernel
def _measure_distances(space: Space, centre: Floats, scratch: Floats, out: Floats) -> None:
    metric = local(Metric)
    set_metric(metric, space)
    row, zeros = start_of(scratch), at(start_of(scratch), metric.stride)
    fill(zeros, 0.0, metric.stride)
    for j in range(len(out)):
        displace(metric, row, _point(space, j, zeros), start_of(centre), 1.0)
        squared, scale = dot(row, row, metric.stride), 1.0
        if not 1e-280 < squared < 1e280:
            scale = normalise(row, metric.stride)
            squared = dot(row, row, metric.stride)
        out[j] = np.sqrt(squared) / scale


@entry
def _distances(space: Space, centre: Floats, scratch: Floats, out: Floats) -> None:
    _measure_distances(space, centre, scratch, out)


@entry
def fill_frame(frame: GramMatrix, usable: Bools, unit: float, rows: int, scratch: Floats) -> None:
    """Fill a frame about its centre, as far as the Gram matrix's first `rows`.

    `unit` is the length to scale to about 1. Points that are not usable are left as zeros.
    """
    metric, lengths = local(Metric), frame.scales
    set_metric(metric, frame.space)
    _measure_distances(frame.space, frame.centre, scratch, lengths)
    if unit == NEAREST_SCALE:
        unit = np.inf
        for j in range(len(lengths)):
            unit = min(unit, lengths[j] if usable[j] and lengths[j] > 0 else np.inf)
    for j in range(len(lengths)):
        frame.lost[j] = usable[j] and unit != OWN_SCALES and not lengths[j] / _WIDEST_RANGE <= unit
        frame.scales[j] = inverse_power(lengths[j] if unit == OWN_SCALES else unit)
    row, zeros = start_of(scratch), at(start_of(scratch), metric.stride)
    centre, centre_row = start_of(frame.centre), start_of(frame.centre_row)
    displace(metric, centre_row, centre, zeros, frame.scales[0])
    half = dot(centre_row, centre_row, metric.stride) / 2
    for j in range(len(frame.gram)):
        source, frame.shift[j] = zeros, 0.0
        if j < len(usable) and usable[j] and not frame.lost[j]:
            displace(metric, row, _point(frame.space, j, zeros), centre, frame.scales[j])
            source, frame.shift[j] = row, dot(row, centre_row, metric.stride) + half
        column = _column(frame, j)
        for c in range(metric.d):
            column[c * LANES] = source[c]
    _multiply_rows(frame, 0, rows, scratch)


@kernel
def _column(frame: GramMatrix, j: int) -> Reals:
    """Where the panels hold row j, at every LANES-th place."""
    return at(start_of(frame.panels), (j & -LANES) * len(frame.centre) + (j & LANES - 1))


@kernel
def _multiply_rows(frame: GramMatrix, start: int, stop: int, block: Floats) -> None:
    """Rows start..stop of the Gram matrix up to the diagonal, and their mirror image."""
    width, d, gram = len(frame.gram), len(frame.centre), start_of(frame.gram)
    for first in range(start, stop, VECTORS_A_BLOCK):
        last = min(first + VECTORS_A_BLOCK, stop)
        for j in range(first, last):
            row, column = at(start_of(block), (j - first) * block.shape[1]), _column(frame, j)
            for c in range(d):
                row[c] = column[c * LANES]
        multiply(
            start_of(block),
            last - first,
            block.shape[1],
            start_of(frame.panels),
            d,
            last,
            at(gram, first * width),
            width,
        )
        for i in range(first):
            for j in range(first, last):
                gram[i * width + j] = gram[j * width + i]
        for j in range(first, last):
            frame.diagonal[j] = gram[j * width + j]


@entry
def _fill_gram(frame: GramMatrix, start: int, stop: int, scratch: Floats) -> None:
    _multiply_rows(frame, start, stop, scratch)


@entry
def _find_copies(frame: GramMatrix) -> bool:
    """Equal points have equal Gram entries to the last bit, so only those pairs are compared."""
    points, roots = frame.space.points, frame.space.roots
    n, d = points.shape
    found = False
    for j in range(n):
        row = at(start_of(frame.gram), j * len(frame.gram))
        length, alike = row[j], 0
        for i in range(j):
            alike += row[i] == length
        for i in range(j if alike else 0):
            if row[i] == length and frame.originals[i] == i:
                c = 0
                while c < d and (points[i, c] == points[j, c] or roots[c] == 0):
                    c += 1
                if c == d:
                    frame.originals[j], found = i, True
                    break
    return found
