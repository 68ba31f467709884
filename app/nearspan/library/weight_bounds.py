"""A query's bounds on weights: aligned with the points, checked, and laid out for the search."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.core.names import Names, as_names, quoted
from nearspan.core.options import FOR_EACH_POINT, NON_NEGATIVE, Family, QueryOptions
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.library.catalog import Catalog
from nearspan.library.inputs import in_order, series_names


def align_bounds(options: Mapping[str, Any], labels: Names | None, n: int) -> Mapping[str, Any]:
    """The keywords, with any series or dictionary of bounds as a list in the points' order."""
    for name in FOR_EACH_POINT:
        if name in options and series_names(options[name]) is not None:
            names = labels or as_names(range(n))
            try:
                ordered = in_order(options[name], [names], labels is not None, f"values of `{name}`")
            except InvalidInput as error:
                raise InvalidOption(error.template) from None
            options = {**options, name: ordered}
    return options


def read_bounds(query: QueryOptions, family: Family, catalog: Catalog) -> Floats | None:
    """As in `Task.weight_bounds`."""
    if query.min_weight is query.max_weight is query.min_origin is query.max_origin is None:
        return None
    least = _side(query.min_weight, query.min_origin, -np.inf, "min_weight", catalog.n)
    most = _side(query.max_weight, query.max_origin, np.inf, "max_weight", catalog.n)
    if (crossed := least > most).any():
        point = int(crossed.argmax())
        name, where = _place(point, query, catalog)
        raise InvalidOption(
            f"`min_{name}` is above `max_{name}`{where}: {least[point]:g} against {most[point]:g}. Correct one."
        )
    if family in NON_NEGATIVE and (negative := most < 0).any():
        name, where = _place(int(negative.argmax()), query, catalog)
        raise InvalidOption(
            f"`max_{name}` is below 0{where}, and no weight of a {family} is. Raise it, or use the family "
            f"{_signed(family)!r}."
        )
    bounds = np.array([least, most])
    return bounds if np.isfinite(bounds).any() else None


def idle_bounds(bounds: Floats | None, family: Family) -> Iterator[str]:
    """A note if a bound seems to invite negative weights, which the family forbids."""
    if bounds is not None and family in NON_NEGATIVE and (np.isfinite(bounds[0]) & (bounds[0] < 0)).any():
        yield (
            f"A lower bound below 0 has no effect, as no weight of a {family} is negative. "
            f"The family {_signed(family)!r} allows negative weights."
        )


def _side(points: float | list[float | None] | None, origin: float | None, free: float, name: str, n: int) -> Floats:
    """The least or the greatest weight of each point and the origin. It is `free` where there is no bound."""
    if isinstance(points, list) and len(points) != n:
        raise InvalidOption(f"`{name}` has {len(points)} values for {n} points. Give one number, or one for each.")
    side = np.empty(n + 1)
    side[:n], side[n] = points, origin  # None becomes NaN
    side[np.isnan(side)] = free
    return side


def _place(point: int, query: QueryOptions, catalog: Catalog) -> tuple[str, str]:
    """The ending of the options that bound a point or the origin, and words for the point if it has its own."""
    if point == catalog.n:
        return "origin", ""
    if not any(isinstance(getattr(query, name), list) for name in FOR_EACH_POINT):
        return "weight", ""
    return "weight", f" for point {point if catalog.labels is None else quoted(catalog.labels[point])}"


def _signed(family: Family) -> Family:
    return "flat" if family == "simplex" else "subspace"
