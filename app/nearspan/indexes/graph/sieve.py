"""The pass over a sketch: for each point, the total size of a residual's coordinates whose sign is not the point's.

The signs lie in bit planes, so a logical instruction serves hundreds of points, and small coordinates are never read.
The totals build up in bit planes too, by carry-save adders (Harley and Seal's way of counting bits).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Floats, Ints
from nearspan.jit import simd
from nearspan.jit.compiler import entry, inline, kernel
from nearspan.jit.memory import aligned, at, start_of
from nearspan.jit.simd import Lanes, load, store, where

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint32]
Singles = NDArray[np.float32]
Counts = NDArray[np.int32]

LANES = 1024  # points in a tile. A pass keeps the best two points of each lane, which needs no branch.
RUN = 32 * simd.LANES  # points in one load. Point 64 b + j of a run has bit b of its byte j.
_STRETCH = 8192  # points that all the residuals use while they are in cache
_GROUP = 16  # planes that are added at once
_DIGITS = 10  # of a total, in binary
_LEVELS = (2, 1, 1, 0, 0)  # by falling size, eighths of the coordinates count 4, 2, 2, 1 and 1 times, and the rest not
_WIDEST_GAP = 1000  # beside which the stored lengths hardly differ


class _Residuals(NamedTuple):
    """Residuals rounded for a pass."""

    planes: Ints  # m x the coordinates that count, largest first
    flips: Words  # for each of those, all ones if it is negative
    levels: Ints  # for each group of planes, the power of two that it counts for
    total: int  # of the sizes
    dropped: int  # the low digits of a total that do not fit in a byte
    offsets: Floats  # m, in units of a size times a length
    gaps: Floats  # m, in units of a length


class _Work(NamedTuple):
    digits: Words  # runs of a stretch x digits x words
    against: Bytes  # the total of each point in a stretch
    words: Words  # the same memory
    lengths: Bytes  # of a tile
    scores: Singles  # of a tile


def sieve(
    signs: Bytes,
    lengths: Bytes,
    rotated: Singles,
    offsets: Floats,
    gaps: Floats,
    signed: bool,
    groups: Ints,
    taken: Ints,
) -> tuple[Singles, Counts]:
    """For each of m residuals, the two best scores in each lane and their points, or -1.

    A score grows with (<rotated, length * signs> + offset) / sqrt(length^2 + gap^2), or with its size if `signed`.
    Points of length 0 are passed over, as are those whose `groups` are in the residual's row of `taken`.
    """
    m, bits = rotated.shape
    levels, sizes, total = _sizes(bits)
    magnitudes, rows = np.abs(rotated), np.arange(m)[:, np.newaxis]
    planes = np.argsort(-magnitudes)[:, : len(sizes)].copy()
    flips = (rotated[rows, planes] < 0) * np.uint32(0xFFFFFFFF)
    squares = np.square(magnitudes, dtype=np.float64).sum(axis=1) + 1e-200
    offsets = np.clip(offsets * (magnitudes[rows, planes] * sizes).sum(axis=1) / squares, -1e6, 1e6)
    residuals = _Residuals(planes, flips, levels, total, max(total.bit_length() - 8, 0), offsets, gaps)
    digits = aligned(_STRETCH // RUN, _DIGITS, simd.LANES, dtype=np.uint32)
    against = np.empty(_STRETCH, np.uint8)
    work = _Work(digits, against, against.view(np.uint32), np.empty(LANES, np.uint8), np.empty(LANES, np.float32))
    scores, points = np.full((m, 2 * LANES), -np.inf, np.float32), np.full((m, 2 * LANES), -1, np.int32)
    _pass(signs.view(np.uint32), lengths, residuals, signed, groups, taken, work, scores, points)
    return scores, points


@cache
def _sizes(bits: int) -> tuple[Ints, Floats, int]:
    """The level of each group of planes, the size of each plane, and their total."""
    levels = np.repeat(np.array(_LEVELS, np.int64), bits // 8 // _GROUP)
    sizes = np.repeat(2.0**levels, _GROUP)
    return levels, sizes, int(sizes.sum())


@inline
def _add(a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    """The sum of three bits, and its carry."""
    odd = a ^ b
    return odd ^ c, (a & b) | (odd & c)


@inline
def _plane(signs: Words, residuals: _Residuals, row: int, place: int, word: int) -> Lanes:
    """One run's disagreements with one coordinate."""
    start = residuals.planes[row, np.uint64(place)] * signs.shape[1] + word
    return load(start_of(signs), start) ^ residuals.flips[row, np.uint64(place)]


@inline
def _add_four(
    signs: Words, residuals: _Residuals, row: int, place: int, word: int, ones: Lanes, twos: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Add four planes to two digits. Returns those, and the carry."""
    ones, a = _add(ones, _plane(signs, residuals, row, place, word), _plane(signs, residuals, row, place + 1, word))
    ones, b = _add(ones, _plane(signs, residuals, row, place + 2, word), _plane(signs, residuals, row, place + 3, word))
    twos, carry = _add(twos, a, b)
    return ones, twos, carry


@kernel
def _count(signs: Words, residuals: _Residuals, row: int, first: int, runs: int, work: _Work) -> None:
    """Fill `work.against` for some runs, from the run `first` on."""
    step = simd.LANES
    for place in range(0, runs * _DIGITS * step, step):
        store(start_of(work.digits), place, simd.splat(np.uint32(0)))
    for group in range(len(residuals.levels)):
        place, level = group * _GROUP, residuals.levels[group]
        for run in range(runs):
            digits, word = at(start_of(work.digits), (run * _DIGITS + level) * step), (first + run) * step
            ones, twos, a = _add_four(signs, residuals, row, place, word, load(digits, 0), load(digits, step))
            ones, twos, b = _add_four(signs, residuals, row, place + 4, word, ones, twos)
            fours, earlier = _add(load(digits, 2 * step), a, b)
            ones, twos, a = _add_four(signs, residuals, row, place + 8, word, ones, twos)
            ones, twos, b = _add_four(signs, residuals, row, place + 12, word, ones, twos)
            fours, later = _add(fours, a, b)
            eights, carry = _add(load(digits, 3 * step), earlier, later)
            store(digits, 0, ones)
            store(digits, step, twos)
            store(digits, 2 * step, fours)
            store(digits, 3 * step, eights)
            for higher in range(4 * step, (8 + residuals.dropped - level) * step, step):
                digit = load(digits, higher)
                store(digits, higher, digit ^ carry)
                carry = digit & carry
    for run in range(runs):
        digits = at(start_of(work.digits), (run * _DIGITS + residuals.dropped) * step)
        for bit in range(8):
            totals = simd.splat(np.uint32(0))
            for power in range(8):
                totals = totals | ((load(digits, power * step) >> bit) & 0x01010101) << power
            store(start_of(work.words), (8 * run + bit) * step, totals)


@kernel
def _rate(against: Bytes, lengths: Bytes, residuals: _Residuals, row: int, signed: bool, out: Singles) -> None:
    """One tile's scores."""
    unit, gap = 1 << residuals.dropped, residuals.gaps[row]
    most, slope = np.float32(residuals.total - unit + 1), np.float32(2 * unit)
    offset, flip = np.float32(residuals.offsets[row]), np.float32(-1 if signed else 1)
    for lane in range(LANES):
        score = (most - slope * np.float32(against[lane])) * np.float32(lengths[lane]) + offset
        out[lane] = max(score, flip * score) if lengths[lane] else np.float32(-np.inf)
    if gap < _WIDEST_GAP:  # without this, long points would crowd out the short ones that fit better
        square = np.float32(gap * gap + 1)
        for lane in range(LANES):
            out[lane] *= abs(out[lane]) / (np.float32(lengths[lane]) * np.float32(lengths[lane]) + square)


@kernel
def _keep_best(new: Singles, tile: int, scores: Singles, points: Counts) -> None:
    """Each lane's best score and point are in the first half of `scores` and `points`, and its second best after."""
    values, owners = start_of(scores), start_of(points)
    for lane in range(0, LANES, simd.LANES):
        score, point = load(start_of(new), lane), simd.lane_numbers(np.int32) + (tile * LANES + lane)
        for place in (lane, LANES + lane):
            held, holder = load(values, place), load(owners, place)
            wins = score > held
            store(values, place, where(wins, score, held))
            store(owners, place, where(wins, point, holder))
            score, point = where(wins, held, score), where(wins, holder, point)


@entry
def _pass(
    signs: Words,
    lengths: Bytes,
    residuals: _Residuals,
    signed: bool,
    groups: Ints,
    taken: Ints,
    work: _Work,
    scores: Singles,
    points: Counts,
) -> None:
    for start in range(0, lengths.size, _STRETCH):
        stop = min(start + _STRETCH, lengths.size)
        for row in range(len(scores)):
            _count(signs, residuals, row, start // RUN, (stop - start) // RUN, work)
            for tile in range(start // LANES, stop // LANES):
                usable, own_groups = lengths[tile], groups[tile * LANES : (tile + 1) * LANES]
                for group in taken[row]:
                    for lane in range(len(own_groups)):
                        work.lengths[lane] = usable[lane] * (own_groups[lane] != group)
                    for lane in range(len(own_groups), LANES):
                        work.lengths[lane] = 0
                    usable = work.lengths
                _rate(work.against[tile * LANES - start :], usable, residuals, row, signed, work.scores)
                _keep_best(work.scores, tile, scores[row], points[row])
