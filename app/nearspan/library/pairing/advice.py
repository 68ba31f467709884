"""Refusing dimensions that cannot be paired, with only the cures that are likely to be right."""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np

from nearspan.core.arrays import Ints
from nearspan.core.names import quoted
from nearspan.errors import DimensionMismatch
from nearspan.library.pairing.sides import Comparison
from nearspan.library.pairing.spelling import find_equal, is_shuffled_count


def other_layout(points: tuple[int, ...], vectors: tuple[int, ...]) -> str | None:
    """The transposition, if any, that would give n x d points and m x d' vectors the same length."""
    (n, d), (m, width) = points, vectors
    if m == d:
        return "The vectors would fit if each were a column: transpose them, or read them with the other layout."
    if width == n:
        return "The points would fit if each were a column: transpose them, or read them with the other layout."
    return "Both would fit if transposed: read them with the other layout." if m == n else None


def wrong_length(points: tuple[int, ...], vectors: tuple[int, ...]) -> DimensionMismatch:
    cure = other_layout(points, vectors) or f"Give {points[1]} values for each vector."
    return DimensionMismatch(f"The vectors have {vectors[1]} dimensions, but the points have {points[1]}. {cure}")


def mismatch(comparison: Comparison, with_options: bool = True) -> DimensionMismatch:
    """`with_options` offers the values of `match_by` that suit the names."""
    cures = list(_cures(comparison)) if with_options else []
    offer = f"Set {', or '.join(cures)}. Or name" if cures else "Name"
    return DimensionMismatch(f"{_cause(comparison)} {offer} them alike.")


def _cause(comparison: Comparison) -> str:
    points, vectors, _, order = comparison
    for side, names in (("points", points.names), ("vectors", vectors.names)):
        name, count = Counter(names).most_common(1)[0]
        if count > 1 and not comparison.is_axis:
            return f"The {side} name {count} dimensions {quoted(name)}, so they cannot be matched by name."
    spare = np.setdiff1d(np.arange(len(vectors.names)), order)
    instead = f", which have {quoted(vectors.names[spare[0]])} instead" if len(spare) else ""
    ranges = f" The points' run from {points}, and the vectors' from {vectors}." if comparison.is_numeric else ""
    first = quoted(points.names[int(order.argmin())])
    return (
        f"{len(order) - comparison.matched} of the points' {len(order)} dimensions, first "
        f"{first}, have no match among the vectors' {len(vectors.names)}{instead}.{ranges}"
    )


def _cures(comparison: Comparison) -> list[str]:
    points, vectors, factor, order = comparison
    cures = []
    if 2 * comparison.matched > min(len(order), len(vectors.names)):
        cures.append(f"`match_by=shared` to fit on the {comparison.matched} that both have")
    if comparison.is_numeric and not (points.is_counted or vectors.is_counted):
        (low, high), (start, end) = points.span, vectors.span
        factors = [factor] if points.unit and vectors.unit else [1, 1e3, 1e-3]
        if any(start * each < high and low < end * each for each in factors):
            cures.append("`match_by=resample` if they are places on one axis")
    if not speaks_against_position(comparison):
        cures.append("`match_by=position` if both are in the same order")
    return cures


def _has_moved(found: Ints) -> bool:
    return bool(((found >= 0) & (found != np.arange(len(found)))).any())


def _numbers_in(name: str) -> Hashable:
    """What `T_450` has in common with `450`, and `01/06/2024` with `2024-01-06`."""
    return tuple(sorted(filter(None, (digits.lstrip("0") for digits in re.findall(r"\d+", name))))) or name


def speaks_against_position(comparison: Comparison) -> bool:
    """Whether the lengths differ, a name stands in two places, or the names are such as would match if they agreed."""
    points, vectors, _, order = comparison
    if len(order) != len(vectors.names):
        return True
    if (points.is_counted or vectors.is_counted) and comparison.is_axis:
        return False
    letters = ([re.sub(r"[\W_]", "", name).casefold() for name in side.names] for side in (points, vectors))
    for found in (order, find_equal(*letters)):
        if _has_moved(found):
            return True
    if points.is_counted or vectors.is_counted:
        return False
    if _has_moved(find_equal(*([*map(_numbers_in, side.names)] for side in (points, vectors)))):
        return True
    if any(is_shuffled_count(side.meanings) for side in (points, vectors)):
        return True
    ours, theirs = (Counter(each.sort for each in side.meanings).most_common(1)[0][0] for side in (points, vectors))
    same_numbers = np.array_equal(points.places, vectors.places)  # so a unit is wrong
    return "channel" in (ours, theirs) or (ours == theirs != "text" and not same_numbers)
