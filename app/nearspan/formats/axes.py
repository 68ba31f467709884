"""Telling an axis (wavelengths, row numbers, ids) from data, by its name and by its steady rise."""

import re
from collections.abc import Sequence

import numpy as np

from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions

LONG = 8  # random values rise this far once in 40,320 times

_SURE = r"(cent(er|re|ral)[ _.]?)?(wave[ _]?(length|number)|wvl|wl|λ)|raman[ _.]shift"  # these are nothing but axes
_PHYSICAL = (
    rf"{_SURE}|wav|wave|lambda|nm|[uµμ]m|micron|(photon[ _.]|mono[ _.])?energy|k?ev|freq(uency)?|m/?z|cm-1|2 ?theta"
    r"|band[ _.]?cent(er|re)|([ex]|cent(er|re))(?= ?[(\[](k?ev|[nuµμ]m|cm-1))"
)
_COUNTED = r"(band|channel)([ _.]?(no\.?|nr\.?|num(ber)?|index|id|#))?"
_UNIT = r"[nuµμ]m|(nano|micro)met(er|re)s?|microns?|[km]?ev|[kmgt]?hz|cm\^?-1|1/cm|å|angstroms?|deg(rees)?"
_ANY_UNIT = rf"{_UNIT}|[a-zµμå.]+"


def _heading(quantities: str, units: str) -> re.Pattern[str]:
    """A quantity, its unit, and the number that pandas adds to a name that repeats."""
    return re.compile(rf"({quantities})s?(([ _./(\[]+(in )?({units})|{_UNIT})[)\].]?)?(\.\d+)?", re.IGNORECASE)


_AXIS = _heading(f"{_PHYSICAL}|{_COUNTED}", _ANY_UNIT)
_PLAIN_AXIS = _heading(f"{_PHYSICAL}|{_COUNTED}", _UNIT)
_PHYSICAL_AXIS = _heading(_PHYSICAL, _ANY_UNIT)
_SURE_AXIS = _heading(_SURE, _UNIT)
_FWHM = _heading(r"fwhm|band[ _]?width", _UNIT)
_WIDTH = _heading(r"fwhm|(band[ _]?)?width|resolution", _UNIT)
_LOCATION = re.compile(  # of a pixel, beside its bands
    r"(map[ _.]?|file[ _.]?|pixel[ _.]?)?[xy]|lat(itude)?|lon(g(itude)?)?|easting|northing|row|col(umn)?|line|sample",
    re.IGNORECASE,
)
_BAND = re.compile(  # 450, 0.45, X450, R_450, 450 nm, Band 7
    rf"([a-z]{{0,4}}[ _.]?(\d{{3,}}|\d+[.,]\d+)(\.\d+)?[ _]?({_UNIT})?)|band[ _.]?\d+( \(.*\))?", re.IGNORECASE
)
_TIME = re.compile(r"year|yr|date|datetime|time(stamp)?|day|week|month|quarter|period", re.IGNORECASE)
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{4}[-/ ]?(Q[1-4]|M\d\d?|W\d\d?)|\d{4}[-/](0\d|1[012])|Q[1-4][-/ ]\d{4}"
    r"|\d\d?:\d\d(:.*)?|(?=.*\d\d)[\d ,./-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[\d ,./:-]*",
    re.IGNORECASE,
)
_VALUE = re.compile(r"(n|value|count|reflectance|intensity|absorbance|return|measurement)s?", re.IGNORECASE)
_CLASS = re.compile(r"(class|group|category|type|label)s?", re.IGNORECASE)
_NAMING = re.compile(
    r"((sample|spectra|spectrum|class|point|vector|file)[ _.]?)?(name|label|id)s?"
    r"|class|group|category|type|sample|spectrum|spectra|material|endmember|point|vector|pixel",
    re.IGNORECASE,
)
_THINGS = "plot|site|station|subject|patient|specimen"
_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|fid|uid|objectid)|id[ _.-][a-z].*|name|label|class|group"
    rf"|{_THINGS}|({_THINGS}|subj|sample|case|record|obs|tree|pixel|point|spectrum|scan)"
    r"[ _.]?(id|no\.?|nr\.?|num(ber)?|code|#))|.*[a-z](Id|ID)"
)
_COUNTER = re.compile(r"index|idx|row|row[ _.]?(names?|num(ber)?)|no\.?|nr\.?|number|obs|sample|#", re.IGNORECASE)
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.1")


def is_axis_name(name: str) -> bool:
    """Whether a column so named holds an axis, as `Wavelength (nm)` does."""
    return _AXIS.fullmatch(name) is not None


def is_plain_axis(name: str) -> bool:
    """Whether the name is an axis's and no more, as `energy (eV)` is and `energy intake` is not."""
    return _PLAIN_AXIS.fullmatch(name) is not None


def is_sure_axis(name: str) -> bool:
    """Whether the name can mean nothing else. `Energy` and `frequency` may be predictors."""
    return _SURE_AXIS.fullmatch(name) is not None


def is_physical(name: str) -> bool:
    """Whether an axis so named is measured in a unit, rather than counted."""
    return _PHYSICAL_AXIS.fullmatch(name) is not None


def is_counted(name: str) -> bool:
    return is_plain_axis(name) and not is_physical(name)


def is_width_name(name: str) -> bool:
    return _WIDTH.fullmatch(name) is not None


def is_fwhm_name(name: str) -> bool:
    """Whether the name means the bands' widths, even with no axis beside it."""
    return _FWHM.fullmatch(name) is not None


def is_location_name(name: str) -> bool:
    return _LOCATION.fullmatch(name) is not None


def is_band_name(name: str) -> bool:
    """Whether a column so named is one place on an axis."""
    return _BAND.fullmatch(name) is not None


def is_time_name(name: str) -> bool:
    return _TIME.fullmatch(name) is not None


def is_date(text: str) -> bool:
    return len(text) < 50 and _DATE.fullmatch(text) is not None


def is_value_name(name: str) -> bool:
    """Whether the name says what is measured, and not of what."""
    return _VALUE.fullmatch(name) is not None


def is_class_name(name: str) -> bool:
    return _CLASS.fullmatch(name) is not None


def is_item_name(name: str) -> bool:
    """Whether a column so named tells one thing from another, rather than their kinds."""
    return (is_naming(name) or _ID.fullmatch(name) is not None) and not is_class_name(name)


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
    if _ID.fullmatch(name) or (in_rows and (is_naming(name) or name.casefold() in ("date", "timestamp"))):
        return is_whole(values)
    return _COUNTER.fullmatch(name) is not None and is_numbering(values[~np.isnan(values)])


def is_whole(values: Points) -> bool:
    return bool((values == np.round(values))[~np.isnan(values)].all())


def is_consecutive(values: Points) -> bool:
    return is_whole(values[:1]) and np.array_equal(values, values[:1] + np.arange(len(values)))


def is_numbering(values: Points) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) > 0 and values[0] in (0, 1) and is_consecutive(values)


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


def read_widths(cells: Sequence[str] | None) -> list[float] | None:
    """Bands' widths, which count only if each band has one."""
    try:
        widths = [*map(float, cells or ())]
    except ValueError:
        return None
    return widths if widths and all(0 < width < np.inf for width in widths) else None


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
