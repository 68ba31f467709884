"""A Gram matrix of the points, about one centre and in one metric."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.arrays import Bools, Floats, Ints
from nearspan.control import Control
from nearspan.search.compiler import entry, kernel
from nearspan.search.lanes import LANES
from nearspan.search.memory import Reals, aligned, at, local, start_of
from nearspan.search.state import VECTORS_A_BLOCK, Metric
from nearspan.search.vectors import displace, dot, multiply, normalise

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
        _distances(self, centre, np.zeros((2, len(self.roots))), out)
        return out


class Frame(NamedTuple):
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
    has_lost: bool

    @classmethod
    def restore(cls, space: Space, arrays: Mapping[str, NDArray[Any]]) -> "Frame":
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


def linear_frame(space: Space, control: Control) -> Frame:
    """About the origin, with each point scaled on its own."""
    centre = np.zeros(space.points.shape[1])
    lengths = space.distances(centre)
    return _build(space, centre, _inverse_power(lengths), np.zeros(len(lengths), np.bool_), control)


def affine_frame(space: Space, centre: Floats, control: Control, near: Bools | None = None) -> Frame:
    """About `centre`, scaled to a typical point, or to the nearest of those marked `near`."""
    lengths = space.distances(centre)
    sizes = lengths[:-1] if near is None else lengths[near]
    sizes = sizes[sizes > 0]
    unit = 1.0 if len(sizes) == 0 else np.median(sizes) if near is None else sizes.min()
    lost = lengths / _WIDEST_RANGE > unit
    return _build(space, centre, np.full(len(lengths), _inverse_power(np.array(unit))), lost, control)


def _inverse_power(lengths: Floats) -> Floats:
    return np.ldexp(1.0, np.minimum(-np.frexp(lengths)[1], 1000))


def _build(space: Space, centre: Floats, scales: Floats, lost: Bools, control: Control) -> Frame:
    n, d = space.points.shape
    width, stride = n + 1 + -(n + 1) % LANES, len(space.roots)
    panels, gram = aligned(width * d), aligned(width, width)
    frame = Frame(
        space, np.array(centre), scales, panels, gram, np.empty(width), np.zeros(width), np.zeros(stride),
        np.arange(n + 1), lost, False, bool(lost.any()),
    )  # fmt: skip
    _fill_panels(frame, np.zeros((2, stride)))
    rows = max(1, 2 * 10**7 // (VECTORS_A_BLOCK * width * d)) * VECTORS_A_BLOCK * 8  # some milliseconds' worth

    def fill(start: int) -> None:
        if not control.cancel.is_set():
            _fill_gram(frame, start, min(start + rows, width), np.empty((VECTORS_A_BLOCK, stride)))

    if rows >= width:
        fill(0)
    else:
        pool = ThreadPoolExecutor(control.threads)
        try:
            for done, _ in enumerate(pool.map(fill, range(0, width, rows))):
                control.report(done * rows / width)
        finally:
            pool.shutdown(cancel_futures=True)
    control.report(1.0)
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


@entry
def _distances(space: Space, centre: Floats, scratch: Floats, out: Floats) -> None:
    metric = local(Metric)
    set_metric(metric, space)
    row, zeros = start_of(scratch), at(start_of(scratch), metric.stride)
    for j in range(len(out)):
        displace(metric, row, _point(space, j, zeros), start_of(centre), 1.0)
        scale = normalise(row, metric.stride)
        out[j] = np.sqrt(dot(row, row, metric.stride)) / scale


@entry
def _fill_panels(frame: Frame, scratch: Floats) -> None:
    metric = local(Metric)
    set_metric(metric, frame.space)
    row, zeros = start_of(scratch), at(start_of(scratch), metric.stride)
    centre, centre_row = start_of(frame.centre), start_of(frame.centre_row)
    displace(metric, centre_row, centre, zeros, frame.scales[0])
    half = dot(centre_row, centre_row, metric.stride) / 2
    for j in range(len(frame.gram)):
        source = zeros
        if j < len(frame.lost) and not frame.lost[j]:
            displace(metric, row, _point(frame.space, j, zeros), centre, frame.scales[j])
            frame.shift[j] = dot(row, centre_row, metric.stride) + half
            source = row
        column = at(start_of(frame.panels), j // LANES * LANES * metric.d + j % LANES)
        for c in range(metric.d):
            column[c * LANES] = source[c]


@entry
def _fill_gram(frame: Frame, start: int, stop: int, block: Floats) -> None:
    width, d, stride = len(frame.gram), frame.space.points.shape[1], block.shape[1]
    panels = start_of(frame.panels)
    for first in range(start, stop, VECTORS_A_BLOCK):
        count = min(VECTORS_A_BLOCK, stop - first)
        for j in range(first, first + count):
            column = at(panels, j // LANES * LANES * d + j % LANES)
            for c in range(d):
                block[j - first, c] = column[c * LANES]
        multiply(start_of(block), count, stride, panels, d, width, at(start_of(frame.gram), first * width))
        for j in range(first, first + count):
            frame.diagonal[j] = frame.gram[j, j]


@entry
def _find_copies(frame: Frame) -> bool:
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
