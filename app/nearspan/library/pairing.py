"""Pairing the vectors' dimensions with the points'."""

from collections import Counter
from decimal import Decimal, InvalidOperation
from functools import lru_cache

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.errors import DimensionMismatch
from nearspan.library.inputs import Names

_BY_POSITION = "If both are in the same order, set match_by to 'position'."


def check_size(d: int, shape: tuple[int, ...], n: int) -> None:
    """Refuse m x d' vectors for n x d points unless d' = d, naming the layout that would fit."""
    m, width = shape
    if width == d:
        return
    if m == d:
        cure = "The vectors would fit if each were a column: transpose them, or read them with the other layout."
    elif width == n:
        cure = "The points would fit if each were a column: transpose them, or read them with the other layout."
    elif m == n:
        cure = "Both would fit if transposed: read them with the other layout."
    else:
        cure = f"Give {d} values for each vector."
    raise DimensionMismatch(f"The vectors have {width} dimensions, but the points have {d}. {cure}")


@lru_cache(maxsize=16)
def match(wanted: Names, given: Names) -> Ints:
    """For each of the points' dimensions (`wanted`), its position among the vectors' (`given`).

    The vectors may have further dimensions, such as bands that were dropped from the points.
    """
    if wanted == given:
        return np.arange(len(wanted))
    for side, names in (("points", wanted), ("vectors", given)):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise DimensionMismatch(
                f"The {side} name {count} dimensions {name!r}, so they cannot be matched by name. {_BY_POSITION}"
            )
    places = {name.strip(): place for place, name in enumerate(given)}
    order = np.array([places.get(name.strip(), -1) for name in wanted])
    if (order < 0).any():
        order = np.where(order < 0, _match_numbers(wanted, given), order)
    lost = (order < 0) | (np.bincount(order + 1)[order + 1] > 1)
    if lost.any():
        spare = [name for place, name in enumerate(given) if place not in order[~lost]]
        instead = f", which have {spare[0]!r} instead" if spare else ""
        raise DimensionMismatch(
            f"{lost.sum()} of the points' {len(wanted)} dimensions, first {wanted[lost.argmax()]!r}, have no match "
            f"among the vectors' {len(given)}{instead}. Name them alike, with missing values where there are none. "
            + _BY_POSITION
        )
    return order


def _match_numbers(wanted: Names, given: Names) -> Ints:
    """Pair numeric names that agree to the coarser side's last digit, or to float32's precision."""
    (targets, coarse), (values, fine) = _numeric(wanted), _numeric(given)
    ranked = np.argsort(values)[: np.isfinite(values).sum()]
    if len(ranked) == 0:
        return np.full(len(wanted), -1)
    midpoints = (values[ranked[1:]] + values[ranked[:-1]]) / 2
    nearest = ranked[np.searchsorted(midpoints, targets)]
    close = np.abs(values[nearest] - targets) <= max(coarse, fine) / 2 + 2e-7 * np.abs(targets)
    return np.where(close, nearest, -1)


def _numeric(names: Names) -> tuple[Floats, float]:
    """The names as numbers (NaN for words), and the unit of the last digit that any of them uses."""
    values, unit = np.full(len(names), np.nan), 1.0
    for place, name in enumerate(names):
        try:
            number = Decimal(name)
        except InvalidOperation:
            continue
        if number.is_finite() and abs(number.adjusted()) < 300:
            values[place] = float(number)
            unit = min(unit, 10.0 ** int(number.normalize().as_tuple().exponent))
    return values, unit
