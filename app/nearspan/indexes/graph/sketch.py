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
from nearspan.indexes.graph.spans import Aims
from nearspan.indexes.views import View, sample
from nearspan.jit.compiler import compiled
from nearspan.jit.simd import disagreement

LANES = 1024  # points in a tile. A pass keeps the best two points of each lane, which needs no branch.
_MOST_BITS = 512
_SAMPLE_VALUES = 1 << 22
_UNEVEN = 4  # dimensions for each effective one
_TYPICAL = 64  # the stored length of a typical point
_WIDEST_GAP = 1000  # beside which the stored lengths hardly differ
_STEP = 0.65  # of a residual's coordinates, in standard deviations: they are rounded to -3..3 steps

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint32]
Counts = NDArray[np.int32]
Singles = NDArray[np.float32]


class Sketch(NamedTuple):
    signs: Words  # tiles x words x LANES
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
        signs, lengths = np.zeros((tiles, _bits(d) // 32, LANES), np.uint32), np.zeros(tiles * LANES)
        for tile in range(tiles):
            control.report(tile / tiles)
            words, sizes = _encode((view(points[tile * LANES : (tile + 1) * LANES]) - mean) @ forward)
            signs[tile, :, : len(sizes)], lengths[tile * LANES :][: len(sizes)] = words.T, sizes
        step = np.median(lengths[lengths > 0]) / _TYPICAL if lengths.any() else 1.0
        lengths[:n] = np.clip(np.rint(lengths[:n] / step), 1, 255)
        stored = lengths.astype(np.uint8).reshape(tiles, LANES)
        return cls(signs, stored, mean, variances, (dual * step).astype(np.float32))

    def change(self, points: Points, kept: Ints, view: View, control: Control) -> Self:
        """The sketch of `points`, which are this one's at the positions `kept`, and then new ones.

        It keeps its maps, unless a new point lies too far out for them.
        """
        n, tiles = len(points), -(-len(points) // LANES)
        signs, lengths = np.zeros((tiles * LANES, self.signs.shape[1]), np.uint32), np.zeros(tiles * LANES, np.uint8)
        signs[: len(kept)], lengths[: len(kept)] = (
            self.signs[kept // LANES, :, kept % LANES],
            self.lengths.ravel()[kept],
        )
        if n > len(kept):
            centred = view(points[len(kept) :]) - self.mean
            rotated: Any = np.linalg.lstsq(self.dual.astype(np.float64), centred.T, rcond=1e-7)[0]  # undoes the dual
            words, sizes = _encode(rotated.T)
            if sizes.max() > 255:
                return self.build(points, view, control)
            signs[len(kept) : n], lengths[len(kept) : n] = words, np.maximum(np.rint(sizes), 1)
        tiled = np.ascontiguousarray(signs.reshape(tiles, LANES, -1).transpose(0, 2, 1))
        return self._replace(signs=tiled, lengths=lengths.reshape(tiles, LANES))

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

    def most_correlated(self, aims: Aims, count: int, signed: bool, groups: Ints, taken: Ints) -> NDArray[Any]:
        """For each aim, up to `count` of the points that would help most, padded with -1.

        With `signed` a point may help with either sign. Each row of `taken` names `groups` to pass over.
        """
        scores, best = _sieve(self, aims, signed, groups, taken)
        return best[np.arange(len(best))[:, np.newaxis], scores.argpartition(-min(count, 2 * LANES))[:, -count:]]


def _bits(d: int) -> int:
    """A quarter more than d, in whole passes of four words."""
    return min(ceil(1.25 * d / 128) * 128, _MOST_BITS)


def _encode(rotated: Floats) -> tuple[Words, Floats]:
    """Each row's signs, and its length: an unbiased one if the coordinates are normal."""
    signs = np.packbits(np.ascontiguousarray(rotated < 0), axis=1, bitorder="little").view("<u4")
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


@compiled
def _triple(planes: Words, word: int) -> tuple[np.uint32, np.uint32, np.uint32]:
    """Three words as values, which a loop can keep in registers."""
    return planes[word, 0], planes[word, 1], planes[word, 2]


@compiled
def _round(sketch: Sketch, residual: Floats, pivot: Floats, planes: Words) -> tuple[int, float]:
    """Write the rotated residual's signs and the two bits of its sizes. Returns their total, and <r, mean - pivot>."""
    rotated, offset = np.zeros(sketch.dual.shape[1], np.float32), 0.0
    for i in range(len(residual)):
        offset += residual[i] * (sketch.mean[i] - pivot[i])
        factor, row = np.float32(residual[i]), sketch.dual[i]
        for bit in range(len(rotated)):
            rotated[bit] += factor * row[bit]
    square = 0.0
    for bit in range(len(rotated)):
        square += np.float64(rotated[bit]) ** 2
    step, total = max(_STEP * np.sqrt(square / len(rotated)), 1e-30), 0
    for bit, value in enumerate(rotated):
        size = int(min(abs(value) / step + 0.5, 3.0))
        total += size
        for plane, flag in enumerate((int(value < 0), size & 1, size >> 1)):
            planes[bit // 32, plane] |= flag << bit % 32
    return total, min(max(offset / step, -1e6), 1e6)


@compiled
def _count(signs: Words, planes: Words, against: Counts) -> None:
    """Add each point's disagreement over one tile to `against`."""
    for word in range(0, len(signs), 4):
        a, b, c, d = (
            _triple(planes, word),
            _triple(planes, word + 1),
            _triple(planes, word + 2),
            _triple(planes, word + 3),
        )
        for lane in range(LANES):
            first = disagreement(signs[word, lane], a) + disagreement(signs[word + 1, lane], b)
            against[lane] += first + disagreement(signs[word + 2, lane], c) + disagreement(signs[word + 3, lane], d)


@compiled
def _rate(against: Counts, lengths: Bytes, total: int, offset: float, gap: float, signed: bool, out: Singles) -> None:
    """One tile's scores, from its disagreements. `gap` is in the units of `lengths`."""
    shift, flip, whole = np.float32(offset), np.float32(-1 if signed else 1), np.int32(total)
    for lane in range(LANES):
        score = np.float32(np.int32(whole - 2 * against[lane])) * np.float32(lengths[lane]) + shift
        out[lane] = max(score, flip * score) if lengths[lane] else np.float32(-np.inf)
    if gap < _WIDEST_GAP:  # without this, long points would crowd out the short ones that fit better
        square = np.float32(gap * gap + 1)
        for lane in range(LANES):
            out[lane] *= abs(out[lane]) / (np.float32(lengths[lane]) * np.float32(lengths[lane]) + square)


@compiled
def _keep_best(new: Singles, tile: int, scores: Singles, tiles: Counts) -> None:
    """Each lane's best score and tile are in the first half of `scores` and `tiles`, and its second best after."""
    number = np.int32(tile)
    for lane in range(LANES):
        score, first, second = new[lane], scores[lane], scores[LANES + lane]
        first_tile, second_tile = tiles[lane], tiles[LANES + lane]
        loser, loser_tile = (first, first_tile) if score > first else (score, number)
        scores[lane], tiles[lane] = (score, number) if score > first else (first, first_tile)
        scores[LANES + lane], tiles[LANES + lane] = (loser, loser_tile) if loser > second else (second, second_tile)


@compiled
def _sieve(sketch: Sketch, aims: Aims, signed: bool, groups: Ints, taken: Ints) -> tuple[Singles, Counts]:
    """For each aim, each lane's two best scores and their points. All the aims use a tile while it is in cache."""
    m, (tiles, words, _) = len(aims.gaps), sketch.signs.shape
    planes, totals, offsets = np.zeros((m, words, 3), np.uint32), np.empty(m, np.int64), np.empty(m)
    for row in range(m):
        totals[row], offsets[row] = _round(sketch, aims.directions[row], aims.pivots[row], planes[row])
    gaps = aims.gaps * (_TYPICAL / np.sqrt(sketch.variances.sum()))
    scores, winners = np.full((m, 2 * LANES), -np.inf, np.float32), np.full((m, 2 * LANES), -1, np.int32)
    against, untaken, new = np.zeros(LANES, np.int32), np.empty(LANES, np.uint8), np.empty(LANES, np.float32)
    for tile in range(tiles):
        tile_groups = groups[tile * LANES : (tile + 1) * LANES]
        for row in range(m):
            _count(sketch.signs[tile], planes[row], against)
            lengths = sketch.lengths[tile]
            for group in taken[row]:
                for lane in range(len(tile_groups)):
                    untaken[lane] = lengths[lane] * (tile_groups[lane] != group)
                untaken[len(tile_groups) :] = 0
                lengths = untaken
            _rate(against, lengths, totals[row], offsets[row], gaps[row], signed, new)
            _keep_best(new, tile, scores[row], winners[row])
            against[:] = 0
    for row in range(m):
        for place in range(2 * LANES):
            winners[row, place] = max(winners[row, place] * LANES + place % LANES, -1)
    return scores, winners
