"""Adding points to a set and removing others, with their names."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from nearspan.core.arrays import Ints, Points
from nearspan.core.names import Names
from nearspan.core.options import Options, PointName, parse
from nearspan.errors import DimensionMismatch, InvalidInput
from nearspan.library.catalog import Catalog
from nearspan.library.inputs import aligned_names, read_dimensions, read_names, read_points
from nearspan.library.pairing import match

_BLOCK = 1024  # rows that are copied at a time


class Removal(Options):
    remove: list[PointName] | None = Field(default=None, fail_fast=True)
    """Points to remove, by index or label. A repeated label removes all its points."""


class Changed(NamedTuple):
    """The points that remain, in their order, and then the added ones."""

    points: Points
    labels: Names | None
    groups: Names | None
    kept: Ints
    """Where those that remain were."""


def change_points(
    points: Points,
    catalog: Catalog,
    own_dimensions: Names | None,
    add: Any,
    labels: Iterable[Any] | None,
    groups: Iterable[Any] | None,
    dimensions: Iterable[Any] | None,
    remove: Sequence[PointName] | Ints | None,
) -> Changed:
    """The arguments from `add` on are those of `Index.change`."""
    kept = np.flatnonzero(~catalog.named(parse(Removal, {"remove": remove}).remove or (), "remove"))
    added, row_names = (points[:0], None) if add is None else _read_added(add, dimensions, points, own_dimensions)
    if len(kept) + len(added) == 0:
        raise InvalidInput("The change would remove every point. Keep or add at least one.")
    changed = np.empty((len(kept) + len(added), points.shape[1]), np.result_type(points, added))
    for start in range(0, len(kept), _BLOCK):
        rows = kept[start : start + _BLOCK]
        changed[start : start + len(rows)] = points[rows]
    changed[len(kept) :] = added
    labels, groups = aligned_names(add, row_names, labels, groups, len(added))
    if labels is None and catalog.labels is not None:
        labels = row_names
    return Changed(
        changed,
        _joined(catalog.labels, kept, labels, len(added), "labels"),
        _joined(catalog.groups, kept, groups, len(added), "groups"),
        kept,
    )


def _read_added(
    add: Any, dimensions: Iterable[Any] | None, points: Points, own: Names | None
) -> tuple[Points, Names | None]:
    """The values in the points' order of dimensions and, if no digit is lost, their type. Also a frame's index."""
    values, row_names, column_names = read_points(add, one_allowed=True)
    given = read_dimensions(column_names if dimensions is None else dimensions, values.shape[1])
    if given is not None and own is not None:
        values = values[:, match(own, given)]
    if values.shape[1] != points.shape[1]:
        raise DimensionMismatch(
            f"The added points have {values.shape[1]} dimensions, but the others have {points.shape[1]}. "
            f"Give a row of {points.shape[1]} values for each."
        )
    with np.errstate(over="ignore"):
        alike = values.astype(points.dtype, copy=False)
    return alike if np.array_equal(alike, values) else values, row_names


def _joined(names: Names | None, kept: Ints, added: Iterable[Any] | None, count: int, what: str) -> Names | None:
    new = read_names(added, count, what, "added points")
    if names is None:
        if new:
            raise InvalidInput(f"The points have no {what}, so the added ones can have none. Leave {what} out.")
        return None
    if new is None and count:
        raise InvalidInput(f"The points have {what}, so the added ones need them too. Give {what}, one for each.")
    return (*map(names.__getitem__, kept.tolist()), *(new or ()))
