"""Which way two sides' dimensions are paired, and the notes that say so."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import quoted
from nearspan.core.options import MatchBy
from nearspan.errors import DimensionMismatch, InvalidOption
from nearspan.library.pairing import advice
from nearspan.library.pairing.resampling import Resampling, resampling
from nearspan.library.pairing.sides import Comparison, Side, compare
from nearspan.library.pairing.spelling import usual_step

_FINER = 0.9  # a step below this share of the other side's. Between, the two have one resolution.


@dataclass(frozen=True, slots=True, eq=False)
class Pairing:
    """How each side's values reach the dimensions of the fit: as they are, picked by position, or resampled."""

    dimensions: Dimensions | None
    """The names of the dimensions of the fit."""
    of_points: Ints | Resampling | None = None
    of_vectors: Ints | Resampling | None = None
    notes: tuple[str, ...] = ()

    def vectors(self, values: Points) -> Points:
        return _carry(values, self.of_vectors)

    def points(self, values: Points, weights: Floats | None = None) -> Points:
        """The points in the dimensions of the fit, to which their dimensions of weight 0 add nothing."""
        if isinstance(self.of_points, Resampling) and weights is not None and not weights.all():
            return np.nan_to_num(self.of_points(np.where(weights > 0, values, np.nan)))
        return _carry(values, self.of_points)

    def weights(self, weights: Floats | None) -> Floats | None:
        """The weights of the points' dimensions, as weights of those of the fit."""
        if weights is None or self.of_points is None:
            return weights
        carried: Floats = np.nan_to_num(_carry(np.where(weights > 0, weights, np.nan)[np.newaxis], self.of_points)[0])
        if not carried.any():
            raise InvalidOption("`dimension_weights` are zero in all the dimensions that the vectors have. Raise one.")
        return carried.astype(np.float64, copy=False)


_UNNAMED = Pairing(None)


def _carry(values: Points, way: Ints | Resampling | None) -> Points:
    return values if way is None else way(values) if isinstance(way, Resampling) else values.take(way, axis=1)


def pair(
    wanted: Dimensions | None,
    given: Dimensions | None,
    points: tuple[int, ...],
    vectors: tuple[int, ...],
    match_by: MatchBy = "name",
    may_resample: bool = True,
) -> Pairing:
    """Pair the dimensions of n x d `points`, named `wanted`, with those of m x d' `vectors`, named `given`."""
    if wanted is None or given is None or match_by == "position":
        if match_by in ("shared", "resample"):
            unnamed = "points" if wanted is None else "vectors"
            raise InvalidOption(f"`match_by={match_by}` needs names, and the {unnamed}' dimensions have none.")
        if points[1] != vectors[1]:
            raise advice.wrong_length(points, vectors)
        if wanted is None and given is None:
            return _UNNAMED
        unnamed = "points" if wanted is None else "vectors"
        names = wanted or given or ()
        if match_by == "name" and "0" in names and _is_reordered(names):
            raise DimensionMismatch(
                f"The dimensions of the {unnamed} have no names, and the others are numbered from 0 out of order. "
                "Sort those by their numbers, or set `match_by=position` if both are in the same order."
            )
        return _by_position(wanted, "as asked" if wanted and given else f"as those of the {unnamed} have no names")
    if wanted == given and (wanted.axis, wanted.unit) == (given.axis, given.unit):
        return Pairing(wanted)
    try:
        return _by_name(wanted, given, match_by, may_resample, (*vars(wanted).values(), *vars(given).values()))
    except DimensionMismatch as error:
        if points[1] != vectors[1] and "match_by" not in error.options and advice.other_layout(points, vectors):
            raise DimensionMismatch(f"{error.template} {advice.other_layout(points, vectors)}") from None
        raise


def match(wanted: Sequence[str], given: Sequence[str]) -> Ints:
    """For each of `wanted`, its position among `given`, which must have them all but for spelling and unit."""
    ours, theirs = (names if isinstance(names, Dimensions) else Dimensions(names) for names in (wanted, given))
    comparison = compare(ours, theirs)
    if not comparison.is_complete:
        raise advice.mismatch(comparison, with_options=False)
    return comparison.order


@lru_cache(maxsize=8)
def _by_name(wanted: Dimensions, given: Dimensions, match_by: MatchBy, may_resample: bool, _: Hashable) -> Pairing:
    """The last argument is what the two declare, by which they do not compare."""
    comparison = compare(wanted, given, loosely=match_by == "resample")
    points, vectors, _, order = comparison
    if comparison.is_complete or (match_by == "shared" and comparison.matched):
        kept = np.flatnonzero(order >= 0)
        return _picked(wanted, comparison, kept, order[kept])
    if match_by == "shared":
        raise advice.mismatch(comparison)
    counted = "points" if points.is_counted else "vectors" if vectors.is_counted else None
    if match_by == "name" and counted and not advice.speaks_against_position(comparison):
        return _by_position(wanted, f"as the {counted}' names only count them")
    is_axis = match_by == "resample" or (comparison.is_axis and not counted and np.isfinite(points.places).all())
    if is_axis and comparison.is_numeric:
        pairing = _resampled(wanted, given, comparison, least=0.5 if match_by == "name" else 0.0)
        if pairing is not None:
            if not may_resample and any(isinstance(way, Resampling) for way in (pairing.of_points, pairing.of_vectors)):
                raise DimensionMismatch(
                    f"Counts are never resampled, and the points' bins ({points}) are not the vectors' ({vectors}). "
                    "Count both in the same bins."
                )
            return pairing
    if match_by == "resample":
        need = "ranges that overlap" if comparison.is_numeric else "names that are numbers"
        raise DimensionMismatch(f"Resampling needs {need}. {advice.mismatch(comparison, False).template}")
    raise advice.mismatch(comparison)


def _is_reordered(names: Sequence[str]) -> bool:
    """Whether these are pandas' own names for unnamed columns, after the columns were moved."""
    count = tuple(map(str, range(len(names))))
    return names != count and set(names) == set(count)


def _by_position(wanted: Dimensions | None, reason: str) -> Pairing:
    return Pairing(wanted, notes=(f"Paired the dimensions by position, {reason}.",))


def _picked(wanted: Dimensions, comparison: Comparison, ours: Ints, theirs: Ints) -> Pairing:
    """The points' dimensions at the rising positions `ours` are the vectors' at `theirs`."""
    points, vectors = comparison.points, comparison.vectors
    notes = (
        *_converted(comparison),
        *_left_out("points", points, ours, "that the vectors lack"),
        *_left_out("vectors", vectors, theirs, "that the points lack"),
    )
    of_vectors = None if np.array_equal(theirs, np.arange(len(vectors.names))) else theirs
    if len(ours) == len(wanted):
        return Pairing(wanted, None, of_vectors, notes)
    return Pairing(wanted.take(ours.tolist()), ours, of_vectors, notes)


def _resampled(wanted: Dimensions, given: Dimensions, comparison: Comparison, least: float) -> Pairing | None:
    """The finer side on the coarser one. None if its range holds less than the share `least` of the coarser."""
    points, vectors, factor, _ = comparison
    ours, theirs = points.places, vectors.places * factor
    our_widths, their_widths = points.widths, None if vectors.widths is None else vectors.widths * factor
    low, high = max(np.nanmin(ours), np.nanmin(theirs)), min(np.nanmax(ours), np.nanmax(theirs))
    inside = [places[(places >= low) & (places <= high)] for places in (ours, theirs)]
    our_step, their_step = (usual_step(a if len(a) > 1 else b) for a, b in zip(inside, (ours, theirs), strict=True))
    if min(our_step, their_step) < _FINER * max(our_step, their_step):
        onto_points = their_step < our_step
    else:  # one resolution, so nothing is to be blurred, and the side with fewer bands need invent none
        onto_points, our_widths, their_widths = len(inside[0]) <= len(inside[1]), None, None
    if onto_points:
        way = resampling(theirs, their_widths, ours, our_widths)
        fine, coarse, side, overlap = "vectors", "points", points, len(inside[0]) / len(ours)
    else:
        way = resampling(ours, our_widths, theirs, their_widths)
        fine, coarse, side, overlap = "points", "vectors", vectors, len(inside[1]) / len(theirs)
    if overlap < least or not len(way.targets):
        return None
    if way.only_picks:
        kept, found = (way.targets, way.sources) if onto_points else (way.sources, way.targets)
        return _picked(wanted, comparison, np.sort(kept), found[np.argsort(kept)])
    other = vectors if onto_points else points
    how = "their band widths" if way.uses_widths else "interpolation"
    notes = (
        *_converted(comparison),
        f"Resampled the {fine} onto {len(way.targets):,} of the {coarse}' dimensions, by {how}.",
        *_left_out(coarse, side, way.targets, f"that the {fine} do not cover"),
        *_left_out(fine, other, np.flatnonzero(np.isfinite(other.places)), "that are not on the axis"),
    )
    picked = None if len(way.targets) == len(side.names) else way.targets
    if onto_points:
        return Pairing(wanted.take(way.targets.tolist()), picked, way, notes)
    return Pairing(given.take(way.targets.tolist()), way, picked, notes)


def _converted(comparison: Comparison) -> list[str]:
    points, vectors, factor, _ = comparison
    if factor == 1:
        return []
    if points.unit and vectors.unit:
        return [f"Converted the vectors' axis from {vectors.unit.symbol} to {points.unit.symbol}."]
    return [
        f"Converted the vectors' axis ({vectors}) to the unit of the points' ({points}), by a factor of {factor:g}."
    ]


def _left_out(whose: str, side: Side, kept: Ints, reason: str) -> list[str]:
    lost = np.setdiff1d(np.arange(len(side.names)), kept)
    listed = ", ".join(quoted(side.names[place]) for place in lost[:3]) + (", ..." if len(lost) > 3 else ".")
    count = f"{len(lost):,} of the {whose}' {len(side.names):,} dimensions"
    return [f"Left out {count} {reason}: {listed}"] if len(lost) else []
