"""What a dimension's name means, however it is spelt."""

import re
from collections.abc import Hashable, Sequence
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.library.pairing.units import Unit, read_unit

ROUNDING = 0.05  # of the usual step

_DIGITS = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"
_NUMBER = re.compile(
    r"(?i:(?:x|wl|wvl|wavelength)[ _]?|(?:r|rrs|refl|reflectance)_(?=\d{3}|\d\.\d))?"
    rf"({_DIGITS})(?:[ _]?[(\[]?([^\d\s()\[\]][^()\[\]]*|1/cm)[)\]]?)?"
)
_IN_BRACKETS = re.compile(rf".*\(({_DIGITS}) ?([^\d\s()][^()]*)\)")  # as ENVI and GDAL name bands
_COUNT = re.compile(r"(?i)(band|b|channel|ch|layer|v|var|col|column|dim|feature|unnamed:)[ _.]?(\d{1,9})")
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?( ?(Z|UTC|[-+]\d\d:?\d\d))?$")
_DATE = re.compile(r"X?(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[ T](.+))?")
_CHANNELS = [  # a mutated base, between the bases before and after it
    re.compile(pattern.replace("N", "[ACGT]"))
    for pattern in (
        r"(?P<before>N)[\[.](?P<old>N)[>.](?P<new>N)[\].](?P<after>N)",
        r"(?P<old>N)>(?P<new>N)[ :_,.-](?P<before>N)(?P=old)(?P<after>N)",
        r"(?P<before>N)(?P<old>N)(?P<after>N)[ :_,.-](?P=old)>(?P<new>N)",
        r"(?P<before>N)(?P<old>N)(?P<after>N)>(?P=before)(?P<new>N)(?P=after)",
    )
]
_LONGEST = 200  # characters in a name that is worth parsing


class Meaning(NamedTuple):
    sort: Literal["number", "count", "date", "channel", "text"]
    value: Hashable
    unit: Unit | None = None


def meaning(name: str) -> Meaning:
    name = name.strip()
    if len(name) > _LONGEST:
        return Meaning("text", name)
    for pattern in (_NUMBER, _IN_BRACKETS):
        if (found := pattern.fullmatch(name)) and (number := _number(found[1])) is not None:
            unit = read_unit(found[2]) if found[2] else None
            is_word = unit is not None and found[2] in ("a", "A", "m", "M")  # 12a is an id, and 3m may be months
            if not found[2] or (unit and not is_word):
                return Meaning("number", number, unit)
    if found := _COUNT.fullmatch(name):
        word = found[1].casefold()
        return Meaning("count", ({"b": "band", "ch": "channel"}.get(word, word), int(found[2])))
    day = _MIDNIGHT.sub("", name)
    if found := _DATE.fullmatch(day):
        return Meaning("date", (int(found[1]), int(found[3]), int(found[4]), found[5]))
    for pattern in _CHANNELS:
        if found := pattern.fullmatch(name):
            return Meaning("channel", found.group("before", "old", "new", "after"))
    return Meaning("text", day)


def _number(digits: str) -> float | None:
    """None for 1,050, which may be either, and for an id too long for a float."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}|[-+]?\d{16,}", digits):
        return None
    return float(digits.replace(",", "."))


def counts(meanings: Sequence[Meaning]) -> bool:
    """Whether the names only count from 0 or 1, as `Band 1`, `Band 2` do."""
    first = meanings[0]
    if first.sort == "count":
        assert isinstance(first.value, tuple)
        word, start = first.value
        return start in (0, 1) and all(each.value == (word, n) for n, each in enumerate(meanings, start))
    start = int(first.value == 1)
    return all(each == ("number", n, None) for n, each in enumerate(meanings, start))


def is_shuffled_count(meanings: Sequence[Meaning]) -> bool:
    """Whether the names would only count in another order, as `Band 1`, `Band 10`, `Band 2` would."""
    sorts = {each.sort for each in meanings}
    return sorts in ({"count"}, {"number"}) and not counts(meanings) and counts(sorted(meanings, key=itemgetter(1)))


def find_equal(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> Ints:
    """The position in `given` of each of `wanted`, or -1 if it is not there exactly once."""
    places: dict[Hashable, int] = {}
    for place, key in enumerate(given):
        places[key] = -1 if key in places else place
    return np.array([places.get(key, -1) for key in wanted], np.int64)


def find_near(wanted: Floats, given: Floats, rounded: bool) -> Ints:
    """`find_equal` for numbers, with NaN for none. If `rounded`, they may differ by a small share of the step."""
    ranked = np.argsort(given, kind="stable")[: np.isfinite(given).sum()]
    if len(ranked) == 0:
        return np.full(len(wanted), -1)
    values = given[ranked]
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, wanted)
    step = min(usual_step(wanted), usual_step(given))
    room: Floats | float = 0.0
    if rounded and step < np.inf:  # an uneven axis, as around an absorption edge, is far finer in places
        room = ROUNDING * np.fmin(step, np.fmin(_local_steps(wanted, wanted), _local_steps(given, wanted)))
    elif rounded:
        room = 2e-7 * np.abs(wanted)
    error = np.abs(values[nearest] - wanted)
    alone = (np.diff(values, prepend=-np.inf) > 0) & (np.diff(values, append=np.inf) > 0)
    return np.where(((error < room) | (error == 0)) & alone[nearest], ranked[nearest], -1)


def _local_steps(axis: Floats, places: Floats) -> Floats:
    """The wider of the steps beside each place, since overlapping detectors leave some bands close together."""
    axis = np.unique(axis[np.isfinite(axis)])
    if len(axis) < 3:
        return np.full(len(places), np.inf)
    steps = np.diff(axis)
    return np.maximum(steps[1:], steps[:-1])[np.searchsorted((axis[2:-1] + axis[1:-2]) / 2, places)]


def usual_step(places: Floats) -> float:
    """The median distance between neighbours, or infinity if there are none."""
    steps = np.diff(np.unique(places[np.isfinite(places)]))
    return float(np.median(steps)) if len(steps) else np.inf
