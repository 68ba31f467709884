"""From the numbers that a file stores to those that it means: fill values become missing, and factors are applied."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from nearspan.core.arrays import Bools, Points
from nearspan.formats.model import ReadOptions
from nearspan.formats.pieces import Calibration, Contents, Piece
from nearspan.library.inputs import LARGEST

_SINGLE, _DOUBLE = float(np.finfo(np.float32).max), float(np.finfo(np.float64).max)
_NETCDF = 9.96921e36
CUSTOMARY = (-9999.0, -999.0, -99.99, -32768.0, 65535.0, -_SINGLE, _SINGLE, -_DOUBLE, _DOUBLE, _NETCDF)
_APART = 5
_USGS_LOW, _USGS_HIGH = -1.3e34, -1e25


def calibrated(contents: Contents, options: ReadOptions, survey: Callable[[], Iterable[Piece]]) -> Iterator[Piece]:
    """The pieces as they are meant. `survey` reads the file again, which only a customary fill value calls for."""
    declared, notes = contents.calibration, contents.reading.notes
    gain, offset, divisor = _factors(declared, options.scale, notes)
    if declared.bad_bands is not None and declared.bad_bands.any():
        notes.append(f"The file marks {declared.bad_bands.sum()} bands as bad, so their values are missing.")
    customary: list[float] | None = None if options.no_data is None else []
    for number, piece in enumerate(contents.pieces):
        values = piece.values
        if values.size == 0:
            continue
        low, high = _blank_declared(values, declared, options)
        if customary is None and _may_hold_customary(values, low, high):
            is_whole = number == 0 and piece.done == 1
            surveyed = chain([values], () if is_whole else (other.values for other in survey()))
            customary = _standing_apart(surveyed, declared, options, notes)
        for fill in customary or ():
            values[_equals(values, fill)] = np.nan
        if gain is not None or divisor != 1:
            with np.errstate(over="ignore", invalid="ignore"):
                piece.values = values / divisor if gain is None else values * gain + offset
        if piece.values is not values or customary:
            low, high = _extremes(piece.values)
        if max(-low, high) > LARGEST:
            _blame_huge(piece)
        yield piece


def _factors(
    declared: Calibration, scale: float | None, notes: list[str]
) -> tuple[Points | np.float64 | None, Points | float, float]:
    """The gain, the offset and the divisor to apply."""
    has_gains = bool(np.any(declared.gains != 1) or np.any(declared.offsets))
    if scale is not None:
        instead = ", in place of the file's own factors" if has_gains or declared.divisor != 1 else ""
        notes += [f"Multiplied the values by {scale:g}{instead}."] if scale != 1 or instead else []
        return None if scale == 1 else np.float64(scale), 0.0, 1.0
    if has_gains:
        notes.append(f"Applied the {declared.gains_name}.")
        return np.asarray(declared.gains, np.float64), declared.offsets, 1.0
    if declared.divisor != 1:
        notes.append(f"Divided the values by the header's reflectance scale factor, {declared.divisor:g}.")
    return None, 0.0, declared.divisor


def _blank_declared(values: Points, declared: Calibration, options: ReadOptions) -> tuple[float, float]:
    """Make missing what the file or the options say is. Gives the least and the greatest of the rest."""
    if declared.bad_bands is not None:
        values[:, declared.bad_bands] = np.nan
    if options.no_data == "none":
        return _extremes(values)
    for fill in declared.fills if options.no_data is None else [options.no_data]:
        values[_equals(values, fill)] = np.nan
    low, high = _extremes(values)
    if low > _USGS_HIGH:
        return low, high
    values[(values >= _USGS_LOW) & (values <= _USGS_HIGH)] = np.nan
    return _extremes(values)


def _extremes(values: Points) -> tuple[float, float]:
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))


def _equals(values: Points, fill: float) -> Bools:
    """A fill value may have passed through float32, and a type's extreme is often written rounded."""
    with np.errstate(over="ignore", invalid="ignore"):
        if 1e30 < abs(fill) < math.inf:
            return np.abs(values / np.float64(fill) - 1) < 1e-3
        single = float(np.float32(fill))
        same: Bools = values == fill
        return same if single == fill or fill.is_integer() else same | (values == single)


def _may_hold_customary(values: Points, low: float, high: float) -> bool:
    """A value that stands apart is the least or the greatest, so most pieces need no further look."""
    if low > -99 and high < 65535:
        return False
    if math.isinf(low) or math.isinf(high):
        low, high = _extremes(np.where(np.isinf(values), np.nan, values))
    return any(_equals(np.array([low, high]), fill).any() for fill in CUSTOMARY)


def _standing_apart(
    surveyed: Iterable[Points], declared: Calibration, options: ReadOptions, notes: list[str]
) -> list[float]:
    """The customary fill values that are far from all others, in size or below zero, or that fill a vector."""
    present, whole, low, high = set(), set(), 0.0, 0.0
    for stored in surveyed:
        values = stored.copy()
        _blank_declared(values, declared, options)
        for fill in CUSTOMARY:
            if (found := _equals(values, fill)).any():
                present.add(fill)
                if fill < 0 and ((found | np.isnan(values)).all(axis=1) & (found.sum(axis=1) > 2)).any():
                    whole.add(fill)
                values[found] = np.nan
        finite = np.isfinite(values)
        low, high = float(values.min(initial=low, where=finite)), float(values.max(initial=high, where=finite))
    apart = [fill for fill in CUSTOMARY if (fill <= _APART * low if fill < 0 else fill >= _APART * max(high, -low))]
    apart += whole.difference(apart)
    for fill in sorted(present):
        if fill in apart:
            notes.append(f"Read {fill:g} as missing, since it stands apart. If it is data, set `no_data` to 'none'.")
        elif not low < fill < high:
            notes.append(f"Read {fill:g} as data, since other values come near it. If it is not, set `no_data` to it.")
    return [fill for fill in apart if fill in present]


def _blame_huge(piece: Piece) -> None:
    huge = np.abs(piece.values) > min(LARGEST, float(np.finfo(piece.values.dtype).max))
    for row in np.flatnonzero(huge.any(axis=1)).tolist():
        column = int(huge[row].argmax())
        fault = "infinite" if np.isinf(piece.values[row, column]) else f"beyond {LARGEST:g}"
        place = piece.place(row, column)
        piece.faults.setdefault(row, f"The value in {place} is {fault}. Correct it, or mark it as missing.")
