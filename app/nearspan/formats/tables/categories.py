"""Text columns as predictors: true and false as 1 and 0, and categories as R codes them."""

from collections.abc import Sequence

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.formats import axes
from nearspan.formats.notation import MISSING_WORDS

MOST_LEVELS = 20
_NO_LEVEL = MISSING_WORDS - {"None", "none", "NONE"}  # which is an answer, as to "Garage"


def is_category(cells: Sequence[str]) -> bool:
    """Whether cells take a few values, again and again. Dates, and names that all differ, name the cases."""
    present = [cell for cell in cells if cell not in _NO_LEVEL]
    levels = set(present)
    return _is_logical(levels) or (
        1 < len(levels) <= MOST_LEVELS and len(levels) < len(present) and not all(map(axes.is_date, levels))
    )


def indicators(name: str, cells: Sequence[str]) -> dict[str, Floats]:
    """A column of 0 and 1 for each level but the first in the alphabet, by its label. NaN where a cell is missing."""
    levels = sorted(set(cells) - _NO_LEVEL, key=lambda level: (level.casefold(), level.swapcase()))
    if _is_logical(set(levels)):
        codes = {level: float(level[0] in "Tt") for level in levels if level[0] in "TtFf"}
        return {name: np.array([codes.get(cell, np.nan) for cell in cells])}
    places = {level: place for place, level in enumerate(levels)}
    coded = np.array([places.get(cell, np.nan) for cell in cells], np.float64)
    return {f"{name}={level}": np.where(np.isnan(coded), np.nan, coded == places[level]) for level in levels[1:]}


def _is_logical(levels: set[str]) -> bool:
    words = {level.casefold() for level in levels} - {"none"}
    return words == {"t", "f"} or (bool(words) and words <= {"true", "false"})
