"""The points' or the vectors' dimensions as their names describe them, and which of two sides' names agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.core.dimensions import Dimensions
from nearspan.errors import DimensionMismatch
from nearspan.library.pairing.spelling import Meaning, counts, find_equal, find_near, meaning
from nearspan.library.pairing.units import Unit, read_heading, read_unit

MOST_COLUMNS = 6  # text columns that are tried as names
_COINCIDING = 0.25  # the least share of two ranges' union that both hold, for a factor of 1,000 to be believed


@dataclass(frozen=True, slots=True)
class Side:
    names: Sequence[str]
    meanings: list[Meaning]
    places: Floats
    """The names as numbers in `unit`, with NaN for the others."""
    is_axis: bool
    quantity: str | None
    unit: Unit | None
    widths: Floats | None

    @classmethod
    def of(cls, names: Sequence[str], declared: Dimensions) -> "Side":
        meanings = [*map(meaning, names)]
        quantity, unit = read_heading(declared.axis or "")
        unit = read_unit(declared.unit or "") or unit
        own = {each.unit for each in meanings if each.unit is not None}
        unit = min(own) if own and unit not in own else unit
        places = np.full(len(names), np.nan)
        for place, (sort, value, its_unit) in enumerate(meanings):
            if sort == "number" and isinstance(value, float):
                if its_unit is None or unit is None or its_unit == unit:
                    places[place] = value
                elif its_unit.quantity == unit.quantity:
                    places[place] = value * its_unit.size / unit.size
        is_axis = bool(declared.axis or declared.unit or unit) and np.isfinite(places).mean() > 0.5
        is_axis = is_axis and (unit is not None or not counts(meanings))  # as in a header whose wavelengths are 1, 2, 3
        widths = None if declared.widths is None else np.array(declared.widths)
        return cls(names, meanings, places, bool(is_axis), unit.quantity if unit else quantity, unit, widths)

    @property
    def is_numeric(self) -> bool:
        return bool(np.isfinite(self.places).mean() > 0.5)

    @property
    def is_counted(self) -> bool:
        return not self.is_axis and counts(self.meanings)

    @property
    def span(self) -> tuple[float, float]:
        return float(np.nanmin(self.places)), float(np.nanmax(self.places))

    def __str__(self) -> str:
        low, high = self.span
        return f"{low:g} to {high:g}" + (f" {self.unit.symbol}" if self.unit else "")


class Comparison(NamedTuple):
    points: Side
    vectors: Side
    factor: float
    """Takes the vectors' numeric names to the points' unit."""
    order: Ints
    """For each of the points' dimensions, its position among the vectors', or -1."""

    @property
    def matched(self) -> int:
        return int((self.order >= 0).sum())

    @property
    def is_complete(self) -> bool:
        return self.matched == len(self.order)

    @property
    def is_axis(self) -> bool:
        return self.points.is_axis or self.vectors.is_axis

    @property
    def is_numeric(self) -> bool:
        """Whether both sides' names are places, and not words or a mere count."""
        return self.points.is_numeric and self.vectors.is_numeric


def compare(wanted: Dimensions, given: Dimensions, loosely: bool = False) -> Comparison:
    """The best agreement between the two sides' names, or between any of their text columns.

    `loosely` believes a factor of 1,000 whenever it is the only way for two ranges to overlap.
    """
    best = _compare(Side.of(wanted, wanted), Side.of(given, given), loosely)
    if best.is_complete or not (wanted.columns or given.columns):
        return best
    for points, vectors in product([best.points, *_columns(wanted)], [best.vectors, *_columns(given)]):
        other = _compare(points, vectors, loosely)
        if other.is_complete and best.is_complete and (other.order != best.order).any():
            raise DimensionMismatch(
                f"Two text columns pair the dimensions in different ways: those that start {best.vectors.names[0]!r} "
                f"and {vectors.names[0]!r}. Set `dimension_column` to the one that names them."
            )
        best = other if other.matched > best.matched else best
    return best


def _columns(dimensions: Dimensions) -> Iterator[Side]:
    """The text columns, and the pairs of the others, that tell all the dimensions apart."""
    columns = {column: len(set(column)) == len(column) for column in dimensions.columns[:MOST_COLUMNS]}
    pairs = permutations([column for column, is_distinct in columns.items() if not is_distinct], 2)
    for names in (*columns, *([*map(" ".join, zip(*pair, strict=True))] for pair in pairs)):
        if len(set(names)) == len(names) and not (side := Side.of(names, dimensions)).is_counted:
            yield side


def _compare(points: Side, vectors: Side, loosely: bool) -> Comparison:
    is_axis, factor = points.is_axis or vectors.is_axis, 1.0
    are_whole = not (np.concatenate([points.places, vectors.places]) % 1 > 0).any()
    is_counted = points.is_counted or vectors.is_counted
    if is_axis and is_counted and not are_whole:
        return Comparison(points, vectors, factor, np.full(len(points.names), -1))  # band 1 is not 1.0 µm
    if points.is_numeric and vectors.is_numeric and not is_counted:
        factor = _factor(points, vectors, loosely) if is_axis or loosely else 1.0
    if factor == 1 and [each[:2] for each in points.meanings] == [each[:2] for each in vectors.meanings]:
        return Comparison(points, vectors, factor, np.arange(len(points.names)))
    places = vectors.places * factor
    are_ids = are_whole and (is_counted or not is_axis)  # whole numbers that differ were not rounded
    order = find_near(points.places, places, rounded=not are_ids)
    order = np.where(np.isnan(points.places), find_equal(points.meanings, vectors.meanings), order)
    if factor == 1:
        as_spelt = find_equal(points.names, vectors.names)
        order = np.where(as_spelt >= 0, as_spelt, order)
    order[np.bincount(order + 1)[order + 1] > 1] = -1
    return Comparison(points, vectors, factor, order)


def _factor(points: Side, vectors: Side, loosely: bool) -> float:
    if points.quantity and vectors.quantity and points.quantity != vectors.quantity:
        raise DimensionMismatch(
            f"The points' dimensions measure {points.quantity} ({points}), and the vectors' {vectors.quantity} "
            f"({vectors}). Convert one side's axis to the other's."
        )
    if points.unit and vectors.unit:
        return vectors.unit.size / points.unit.size
    (low, high), (start, end) = points.span, vectors.span
    if start <= high and low <= end:
        return 1.0
    for factor in (1e3, 1e-3):
        both = min(high, end * factor) - max(low, start * factor)
        either = max(high, end * factor) - min(low, start * factor)
        if both > (0 if loosely else _COINCIDING * either):
            return factor
    return 1.0
