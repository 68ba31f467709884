"""A query's vectors, paired with the points and ready for a search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import Names
from nearspan.core.options import PointName
from nearspan.errors import InvalidOption
from nearspan.library.catalog import Catalog
from nearspan.library.inputs import is_plain, read_dimensions, read_vectors, refuse_huge, series_names
from nearspan.library.pairing import Pairing, match
from nearspan.library.pairing.resampling import Resampling


class NamedVectors(NamedTuple):
    """m x d' values as the caller gave them, in which NaN is missing."""

    values: Points
    labels: Names | None
    dimensions: Dimensions | None
    has_gaps: bool

    @classmethod
    def read(cls, vectors: Any, dimensions: Iterable[Any] | None) -> "NamedVectors":
        values, labels, columns = read_vectors(vectors)
        names = read_dimensions(columns if dimensions is None else dimensions, values.shape[1], "values in a vector")
        return cls(values, labels, names, not is_plain(values))


@dataclass(slots=True)
class Question:
    """What a search is asked, in the D dimensions of the structure that answers."""

    vectors: Floats
    """m x D, with 0 for what is missing."""
    missing: Bools | None
    weights: Floats | None
    """D dimension weights."""
    pairing: Pairing
    labels: Names | None = None
    members: Ints | None = None
    """For leave-one-out: the point that each vector is."""
    columns: Ints | None = None
    """Those of the D that are dimensions of the fit, if not all are. The others have weight 0."""
    member_names: Sequence[PointName] = ()
    """`members` as the caller named them."""

    @property
    def moves_points(self) -> bool:
        """Whether the points must be carried to other dimensions, and so need a structure of their own."""
        return self.pairing.of_points is not None and self.columns is None

    @classmethod
    def of_members(
        cls,
        names: Sequence[PointName],
        points: Points,
        catalog: Catalog,
        dimensions: Dimensions | None,
        weights: Floats | None,
    ) -> "Question":
        own = catalog.find_each(names, "members")
        labels = None if catalog.labels is None else tuple(catalog.padded_labels[own])
        values = points[own].astype(np.float64, copy=False)
        return cls(values, None, weights, Pairing(dimensions), labels, own, member_names=names)

    @classmethod
    def of(cls, given: NamedVectors, pairing: Pairing, weights: Floats | None, d: int | None) -> "Question":
        """`weights` are for the points' dimensions. With `d`, their number, those that pairing leaves out stay."""
        values, weights, columns, missing = pairing.vectors(given.values), pairing.weights(weights), None, None
        if given.has_gaps:
            refuse_huge(given.values if isinstance(pairing.of_vectors, Resampling) else values, "vectors")
        if d is not None and isinstance(pairing.of_points, np.ndarray):
            columns = pairing.of_points
            paired, values = values, np.zeros((len(values), d))
            kept, weights = 1.0 if weights is None else weights, np.zeros(d)
            values[:, columns], weights[columns] = paired, kept
        if given.has_gaps and (gaps := np.isnan(values)).any():
            values, missing = np.where(gaps, 0.0, values), gaps
        return cls(np.ascontiguousarray(values, np.float64), missing, weights, pairing, given.labels, None, columns)


def read_weights(weights: list[float] | None, given: Any, dimensions: Names | None, d: int) -> Floats | None:
    """A weight for each of d dimensions. If they were `given` as a pandas series, its index aligns them."""
    if weights is None:
        return None
    values = np.array(weights)
    if (names := series_names(given)) is not None:
        if dimensions is not None:
            values = values[_aligned(dimensions, names)]
        elif set(names) == set(positions := tuple(map(str, range(d)))):
            values = values[_aligned(positions, names)]
    if len(values) != d:
        raise InvalidOption(f"`dimension_weights` has {len(values)} values for {d} dimensions. Give one for each.")
    if not values.any():
        raise InvalidOption("`dimension_weights` are all zero, which leaves nothing to fit. Make one positive.")
    return values


def _aligned(dimensions: Names, names: Names) -> Ints:
    try:
        return match(dimensions, names)
    except ValueError:
        raise InvalidOption(
            "`dimension_weights` is a series whose index does not name each of the points' dimensions once. "
            "Name them alike, or give its values alone, in their order."
        ) from None
