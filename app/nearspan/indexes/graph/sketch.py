"""A few dozen bytes a point, from which one quick pass finds the points that correlate most with a residual.

A graph finds what lies near its query. In many dimensions a residual points away from all the data, and a walk then
ends at a local maximum. The sketch keeps the signs of each point's rescaled and rotated coordinates: counting the
signs that agree with the residual's estimates their inner product, wherever the residual points.
"""

from collections.abc import Mapping
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.control import Control
from nearspan.indexes.graph.sieve import LANES, RUN, Bytes, Singles, sieve
from nearspan.indexes.graph.spans import Aims
from nearspan.indexes.views import View, sample
from nearspan.jit.compiler import compiled
from nearspan.jit.memory import aligned

_MOST_BITS = 512
_SAMPLE_VALUES = 1 << 22
_UNEVEN = 4  # dimensions for each effective one
_TYPICAL = 64  # the stored length of a typical point
_BITS = (1 << np.arange(8, dtype=np.uint8))[:, np.newaxis, np.newaxis]


class Sketch(NamedTuple):
    signs: Bytes  # a plane for each coordinate, with a bit for each point
    lengths: Bytes  # tiles x LANES: a point's coordinates are about its signs times this; 0 for no point
    mean: Floats  # d
    variances: Floats  # of the points along their principal axes
    dual: Singles  # d x bits: <r, p - mean> is about <r @ dual, length * signs>

    @staticmethod
    def estimate(n: int, d: int) -> int:
        return -(-n // LANES) * LANES * (_bits(d) // 8 + 1) + d * (16 + 4 * _bits(d))

    @classmethod
    def build(cls, points: Points, view: View, control: Control) -> Self:
        n, d = points.shape
        some = view(sample(points, max(_SAMPLE_VALUES // d, 2048)))
        mean = np.median(some, axis=0)
        forward, dual, variances = _whitening(some - mean, _bits(d))
        tiles = -(-n // LANES)
        signs, lengths = np.zeros((tiles * LANES, _bits(d) // 8), np.uint8), np.zeros(tiles * LANES)
        for tile in range(tiles):
            control.report(tile / tiles)
            rows = slice(tile * LANES, min((tile + 1) * LANES, n))
            signs[rows], lengths[rows] = _encode((view(points[rows]) - mean) @ forward)
        step = np.median(lengths[lengths > 0]) / _TYPICAL if lengths.any() else 1.0
        lengths[:n] = np.clip(np.rint(lengths[:n] / step), 1, 255)
        stored = lengths.astype(np.uint8).reshape(tiles, LANES)
        return cls(_by_bit(signs), stored, mean, variances, (dual * step).astype(np.float32))

    def change(self, points: Points, kept: Ints, view: View, control: Control) -> Self:
        """The sketch of `points`, which are this one's at the positions `kept`, and then new ones.

        It keeps its maps, unless a new point lies too far out for them.
        """
        n, tiles = len(points), -(-len(points) // LANES)
        signs, lengths = np.zeros((tiles * LANES, len(self.signs) // 8), np.uint8), np.zeros(tiles * LANES, np.uint8)
        signs[: len(kept)], lengths[: len(kept)] = _by_point(self.signs)[kept], self.lengths.ravel()[kept]
        if n > len(kept):
            centred = view(points[len(kept) :]) - self.mean
            rotated: Any = np.linalg.lstsq(self.dual.astype(np.float64), centred.T, rcond=1e-7)[0]  # undoes the dual
            words, sizes = _encode(rotated.T)
            if sizes.max() > 255:
                return self.build(points, view, control)
            signs[len(kept) : n], lengths[len(kept) : n] = words, np.maximum(np.rint(sizes), 1)
        return self._replace(signs=_by_bit(signs), lengths=lengths.reshape(tiles, LANES))

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        sketch = cls._make(arrays[prefix + name] for name in cls._fields)
        words = np.ascontiguousarray(sketch.signs.transpose(0, 2, 1), "<u4").reshape(sketch.lengths.size, -1)
        return sketch._replace(signs=_by_bit(words.view(np.uint8)))

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """The signs are stored by point, as tiles x 32-bit words x LANES."""
        words = _by_point(self.signs).view("<u4").reshape(*self.lengths.shape, -1).transpose(0, 2, 1).copy()
        return {prefix + name: array for name, array in (self._asdict() | {"signs": words}).items()}

    def only(self, allowed: Bools) -> Self:
        """The sketch of the allowed points."""
        lengths = self.lengths.copy()
        lengths.ravel()[: len(allowed)] *= allowed
        return self._replace(lengths=lengths)

    def most_correlated(self, aims: Aims, count: int, signed: bool, groups: Ints, taken: Ints) -> NDArray[Any]:
        """For each aim, up to `count` of the points that would help most, padded with -1.

        With `signed` a point may help with either sign. Each row of `taken` names `groups` to pass over.
        """
        gaps = aims.gaps * (_TYPICAL / np.sqrt(self.variances.sum()))
        scores, best = sieve(self.signs, self.lengths, *_rotate(self, aims), gaps, signed, groups, taken)
        return best[np.arange(len(best))[:, np.newaxis], scores.argpartition(-min(count, 2 * LANES))[:, -count:]]


def _bits(d: int) -> int:
    """A quarter more than d, in a whole number of the 128 that `sieve` needs."""
    return min(ceil(1.25 * d / 128) * 128, _MOST_BITS)


def _encode(rotated: Floats) -> tuple[Bytes, Floats]:
    """Each row's signs, and its length: an unbiased one if the coordinates are normal."""
    signs = np.packbits(np.ascontiguousarray(rotated < 0), axis=1, bitorder="little")
    return signs, np.abs(rotated).mean(axis=1) * np.pi / 2


def _whitening(centred: Floats, bits: int) -> tuple[Floats, Floats, Floats]:
    """A d x bits map for the points, its dual for residuals, and the points' variances along their principal axes.

    Evening those out half way makes the estimate's error least on average. Where a few axes dominate, the residuals
    lie along the others, and the map evens them out fully.
    """
    random = np.random.default_rng(0)
    d = centred.shape[1]
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    cap = 4 * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    centred = centred * (cap / np.maximum(lengths, cap))  # an outlier must not set the axes
    axes = np.eye(d) if d <= bits else np.linalg.qr(centred.T @ (centred @ random.standard_normal((d, bits))))[0]
    reduced = centred @ axes
    variances, turn = np.linalg.eigh(reduced.T @ reduced / len(reduced))
    variances = np.maximum(variances, 0) + 1e-8 * cap**2 / len(variances)
    shares = variances / variances.sum()
    spreads = variances ** (0.5 if len(shares) * (shares @ shares) > _UNEVEN else 0.25)
    rotation = np.linalg.qr(random.standard_normal((bits, len(spreads))))[0].T
    axes = axes @ turn
    return axes / spreads @ rotation, axes * spreads @ rotation, variances


def _by_bit(signs: Bytes) -> Bytes:
    """Points x bytes of signs, in whole tiles, as the bit planes that `sieve` reads."""
    planes = aligned(8 * signs.shape[1], len(signs) // 8, dtype=np.uint8)
    for start in range(0, len(signs), LANES):
        flags = np.unpackbits(signs[start : start + LANES], axis=1, bitorder="little")
        packed = np.bitwise_or.reduce(flags.reshape(-1, 8, RUN // 8, len(planes)) * _BITS, axis=1)
        planes[:, start // 8 : (start + LANES) // 8] = packed.reshape(-1, len(planes)).T
    return planes


def _by_point(planes: Bytes) -> Bytes:
    """Undoes `_by_bit`."""
    signs = np.empty((8 * planes.shape[1], len(planes) // 8), np.uint8)
    for start in range(0, len(signs), LANES):
        packed = planes[:, start // 8 : (start + LANES) // 8].T.copy().reshape(-1, 1, RUN // 8, len(planes))
        signs[start : start + LANES] = np.packbits((packed & _BITS).reshape(LANES, -1), axis=1, bitorder="little")
    return signs


@compiled
def _rotate(sketch: Sketch, aims: Aims) -> tuple[Singles, Floats]:
    """Each direction r in the sketch's coordinates, and <r, mean - pivot>. BLAS would round them by the batch."""
    rotated, offsets = np.zeros((len(aims.gaps), sketch.dual.shape[1]), np.float32), np.zeros(len(aims.gaps))
    for row, direction in enumerate(aims.directions):
        out = rotated[row]
        for i in range(len(direction)):
            offsets[row] += direction[i] * (sketch.mean[i] - aims.pivots[row, i])
            factor, axis = np.float32(direction[i]), sketch.dual[i]
            for bit in range(len(out)):
                out[bit] += factor * axis[bit]
    return rotated, offsets
