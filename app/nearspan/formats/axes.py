"""Telling an axis (wavelengths, row numbers, ids) from data, by its name and by its steady rise."""

import re
from collections.abc import Sequence

import numpy as np

from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions

LONG = 8  # random values rise this far once in 40,320 times

_AXIS = re.compile(
    r"(wave ?(length|number)|wl|wvl|wav|wave|lambda|λ|nm|[uµμ]m|micron|energy|k?ev|freq(uency)?|band|channel"
    r"|m/?z|raman shift|cm-1|2 ?theta)s?([ _./(\[]+(in )?([a-zµμå.]+|cm-1|1/cm)[)\]]?)?",
    re.IGNORECASE,
)
_NAMING = re.compile(
    r"((sample|spectra|spectrum|class|point|vector|file)[ _.]?)?(name|label|id)s?"
    r"|class|group|category|type|sample|spectrum|spectra|material|endmember|point|vector|pixel",
    re.IGNORECASE,
)
_ID = re.compile(r"(?i:(.*[ _.-])?(id|fid|uid|objectid)|id[ _.-][a-z].*|name|label|class|group)|.*[a-z](Id|ID)")
_COUNTER = re.compile(r"index|idx|row|row[ _.]?(names?|num(ber)?)|no\.?|nr\.?|number|obs|sample|#", re.IGNORECASE)
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.1")


def is_axis_name(name: str) -> bool:
    """Whether a column so named holds an axis, as `Wavelength (nm)` does."""
    return _AXIS.fullmatch(name) is not None


def is_naming(name: str) -> bool:
    """Whether a column so named holds labels."""
    return _NAMING.fullmatch(name) is not None


def is_corner_name(name: str) -> bool:
    """Whether a row that starts so is a header, as `name,450,550` is."""
    return is_naming(name) or is_axis_name(name) or is_unnamed(name)


def is_unnamed(name: str) -> bool:
    """Whether this is no name, or what pandas or R put in place of none."""
    return _UNNAMED.fullmatch(name) is not None


def is_id(name: str, values: Points, in_rows: bool) -> bool:
    """Whether a column of numbers names its rows. `Index` may be a stock index, so such words must also count."""
    if _ID.fullmatch(name) or (in_rows and is_naming(name)):
        return name.casefold() in ("id", "name") or bool((values == np.round(values))[~np.isnan(values)].all())
    return _COUNTER.fullmatch(name) is not None and counts(values)


def counts(values: Points) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) > 0 and values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def is_steady(values: Points) -> bool:
    """Whether the values rise or fall throughout, bar the few steps back where a sensor's detectors overlap."""
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    rises, falls = (values[1:] > values[:-1]).mean(), (values[1:] < values[:-1]).mean()
    return bool(max(rises, falls) >= 0.97)


def could_be_axis(values: Points) -> bool:
    """Whether unnamed values might be an axis. A few that are negative, or fall unevenly, are data."""
    if len(values) < 3 or not is_steady(values):
        return False
    if len(values) >= LONG:
        return True
    steps = np.diff(values)
    return bool(values.min() >= 0 and (steps[0] > 0 or np.allclose(steps, steps[0])))


def named(
    names: Sequence[str],
    axis: str | None = None,
    unit: str | None = None,
    widths: Sequence[float] | None = None,
    columns: Sequence[Sequence[str]] = (),
) -> Dimensions | None:
    """The dimensions so named. Names that only count from 0, or are all empty, name nothing."""
    if not any(names) or (axis is None and all(name == str(place) for place, name in enumerate(names))):
        return None
    return Dimensions(names, axis, unit, widths, columns)
