"""A few dozen bytes a point, from which one quick pass finds the points that correlate most with a residual.

A graph finds what lies near its query. In many dimensions a residual points away from all the data, and a walk then
ends at a local maximum. The sketch keeps the signs of each point's whitened and rotated coordinates: counting the
signs that agree with the residual's estimates their inner product, equally well in every direction.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from nearspan.arrays import Bools, Floats, Ints, Points
from nearspan.control import Control
from nearspan.indexes.cloud import View
from nearspan.indexes.views import sample

LANES = 1024  # points in a tile. A pass keeps the best point of each lane, which needs no branch.
_MOST_BITS = 512
_TYPICAL = 64  # the stored length of a typical point
_STEP = 0.65  # of a residual's coordinates, in standard deviations: they are rounded to -3..3 steps

Words = NDArray[np.uint32]
Singles = NDArray[np.float32]


class Sketch(NamedTuple):
    signs: Words  # tiles x words x LANES
    lengths: NDArray[np.uint8]  # tiles x LANES: a point's coordinates are about its signs times this; 0 for no point
    mean: Floats  # d
    spread: Floats  # a scalar: a typical point's distance from the mean
    dual: Singles  # d x bits: <r, p - mean> is about <r @ dual, length * signs>

    @staticmethod
    def estimate(n: int, d: int) -> int:
        return -(-n // LANES) * LANES * (_bits(d) // 8 + 1) + d * (8 + 4 * _bits(d))

    @classmethod
    def build(cls, points: Points, view: View, control: Control) -> Self:
        n, d = points.shape
        some = view(sample(points))
        mean = np.median(some, axis=0)
        forward, dual = _whitening(some - mean, _bits(d))
        tiles = -(-n // LANES)
        signs, lengths = np.zeros((tiles, _bits(d) // 32, LANES), np.uint32), np.zeros(tiles * LANES)
        for tile in range(tiles):
            control.report(tile / tiles)
            rotated = (view(points[tile * LANES : (tile + 1) * LANES]) - mean) @ forward
            signs[tile, :, : len(rotated)] = _pack(rotated < 0).T
            lengths[tile * LANES :][: len(rotated)] = np.abs(rotated).mean(axis=1) * np.pi / 2  # unbiased if normal
        step = np.median(lengths[lengths > 0]) / _TYPICAL if lengths.any() else 1.0
        lengths[:n] = np.clip(np.rint(lengths[:n] / step), 1, 255)
        spread = np.asarray(np.median(np.linalg.norm(some - mean, axis=1)))
        return cls(
            signs, lengths.astype(np.uint8).reshape(tiles, LANES), mean, spread, (dual * step).astype(np.float32)
        )

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        return cls._make(arrays[prefix + name] for name in cls._fields)

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {prefix + name: array for name, array in self._asdict().items()}

    def only(self, allowed: Bools) -> Self:
        """The sketch of the allowed points."""
        lengths = self.lengths.copy()
        lengths.ravel()[: len(allowed)] *= allowed
        return self._replace(lengths=lengths)

    def most_correlated(
        self, residuals: Floats, pivots: Floats, count: int, *, signed: bool, groups: Ints | None, taken: Ints
    ) -> Ints:
        """For each unit residual r, up to `count` points with a large <r, p - pivot>, padded with -1.

        With `signed` the size of that product counts. With `groups`, each row of `taken` names groups to pass over.
        """
        rotated = residuals.astype(np.float32) @ self.dual
        steps = np.maximum(_STEP * np.sqrt(np.vecdot(rotated, rotated, dtype=np.float64) / rotated.shape[1]), 1e-30)
        sizes = np.minimum(np.abs(rotated) / steps[:, np.newaxis] + 0.5, 3).astype(np.uint8)
        planes = _pack(np.stack([rotated < 0, sizes & 1, sizes & 2], axis=1))
        offsets = np.clip(np.vecdot(residuals, self.mean - pivots) / steps, -1e6, 1e6).astype(np.float32)
        totals = sizes.sum(axis=1, dtype=np.int32)
        groups = np.empty(0, np.int64) if groups is None else groups
        scores, tiles = _sieve(self.signs, self.lengths, planes, totals, offsets, signed, groups, taken)
        lanes = np.argpartition(scores, -min(count, LANES), axis=1)[:, -count:]
        tiles = np.take_along_axis(tiles, lanes, axis=1)
        return np.where(tiles < 0, -1, tiles * np.int64(LANES) + lanes)


def _bits(d: int) -> int:
    return min(-(-d // 64) * 64, _MOST_BITS)


def _pack(flags: NDArray[Any]) -> Words:
    return np.packbits(flags, axis=-1).view(np.uint32)


def _whitening(centred: Floats, bits: int) -> tuple[Floats, Floats]:
    """Two d x bits maps that keep inner products between them. The first makes the points' coordinates alike."""
    random = np.random.default_rng(0)
    d = centred.shape[1]
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    cap = 4 * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    centred = centred * (cap / np.maximum(lengths, cap))  # an outlier must not set the axes
    axes = np.eye(d) if d <= bits else np.linalg.qr(centred.T @ (centred @ random.standard_normal((d, bits))))[0]
    reduced = centred @ axes
    variances, turn = np.linalg.eigh(reduced.T @ reduced / len(reduced))
    spreads = np.sqrt(np.maximum(variances, 0) + 1e-6 * cap**2 / len(variances))
    rotation = np.linalg.qr(random.standard_normal((bits, len(spreads))))[0].T
    axes = axes @ turn
    return axes / spreads @ rotation, axes * spreads @ rotation


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    """How many bits of a 32-bit word are set."""
    return types.int32(types.uint32), lambda context, builder, signature, words: builder.ctpop(words[0])


@njit(nogil=True, cache=True, inline="always")
def _disagreement(signs: np.uint32, aim: tuple[np.uint32, np.uint32, np.uint32]) -> int:
    """The total size of the residual's coordinates whose sign differs from the point's, within one word."""
    differs = signs ^ aim[0]
    return int(_ones(np.uint32(differs & aim[1])) + 2 * _ones(np.uint32(differs & aim[2])))


@njit(nogil=True, cache=True)
def _sieve(
    signs: Words,
    lengths: NDArray[np.uint8],
    planes: Words,
    totals: NDArray[np.int32],
    offsets: Singles,
    signed: bool,
    groups: Ints,
    taken: Ints,
) -> tuple[Singles, NDArray[np.int32]]:
    """For each residual and lane, the best score and its tile. All the residuals use a tile while it is in cache."""
    best = np.full((len(planes), LANES), -np.inf, np.float32)
    best_tiles = np.full((len(planes), LANES), -1, np.int32)
    against, open_lengths = np.empty(LANES, np.int32), np.empty(LANES, np.uint8)
    for tile in range(len(signs)):
        for row in range(len(planes)):
            for lane in range(LANES):
                against[lane], open_lengths[lane] = 0, lengths[tile, lane]
            for word in range(0, signs.shape[1], 2):
                left, right = signs[tile, word], signs[tile, word + 1]
                left_aim = planes[row, 0, word], planes[row, 1, word], planes[row, 2, word]
                right_aim = planes[row, 0, word + 1], planes[row, 1, word + 1], planes[row, 2, word + 1]
                for lane in range(LANES):
                    against[lane] += _disagreement(left[lane], left_aim) + _disagreement(right[lane], right_aim)
            tile_groups = groups[tile * LANES : (tile + 1) * LANES]
            for place in range(taken.shape[1]):
                group = taken[row, place]
                for lane in range(len(tile_groups)):
                    open_lengths[lane] *= tile_groups[lane] != group
            total, offset, scores, tiles = totals[row], offsets[row], best[row], best_tiles[row]
            for lane in range(LANES):
                score = np.float32(np.int32(total - 2 * against[lane])) * np.float32(open_lengths[lane]) + offset
                score = abs(score) if signed else score
                better = (score > scores[lane]) & (open_lengths[lane] > 0)
                scores[lane] = score if better else scores[lane]
                tiles[lane] = np.int32(tile) if better else tiles[lane]
    return best, best_tiles
