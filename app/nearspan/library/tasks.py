"""A query's options, checked against the family and the points, as the `Task` of a search."""

import numpy as np

from nearspan.core.arrays import Bools, Ints
from nearspan.core.control import Control
from nearspan.core.options import AFFINE, FAMILIES, Family, QueryOptions
from nearspan.errors import InvalidOption
from nearspan.library.catalog import Catalog
from nearspan.library.question import Question
from nearspan.library.weight_bounds import read_bounds
from nearspan.search.task import Task


def check_family(family: Family | None, query: QueryOptions) -> Family:
    if family not in FAMILIES:
        raise InvalidOption(f"`family` must be one of {', '.join(FAMILIES)}, not {family!r}.")
    if query.origin and family not in AFFINE:
        raise InvalidOption(f"`origin` is for flat and simplex: a {family} holds the origin already. Leave it out.")
    if query.loss == "counts" and family != "cone":
        raise InvalidOption(f"`loss=counts` needs the family 'cone', whose fits are never negative, not {family!r}.")
    return family


def make_task(question: Question, family: Family, query: QueryOptions, catalog: Catalog, control: Control) -> Task:
    allowed, include, groups = catalog.constraints(query)
    if question.members is not None and np.isin(question.members, include).any():
        raise InvalidOption("A point in `include` cannot be among `members`, which are fitted by the others.")
    _check_some_point_is_left(family, query, allowed, question.members, catalog.n)
    seconds = np.empty(len(question.vectors))
    seconds.fill(np.inf if query.time_limit is None else query.time_limit)
    return Task(
        vectors=question.vectors,
        family=family,
        k=query.k,
        seconds=seconds,
        epsilon=query.epsilon,
        top=query.top,
        allowed=allowed,
        include=include,
        groups=groups,
        members=question.members,
        origin=query.origin,
        intercept=query.intercept,
        dimension_weights=question.weights,
        weight_bounds=read_bounds(query, family, catalog),
        ridge=query.ridge,
        counts=query.loss == "counts",
        dispersion=query.dispersion,
        ef=query.ef,
        lists_sizes=query.by_size,
        control=control,
    )


def _check_some_point_is_left(
    family: Family, query: QueryOptions, allowed: Bools | None, members: Ints | None, n: int
) -> None:
    """Weights that sum to 1 need a point to carry them."""
    if family not in AFFINE or query.origin:
        return
    left = n if allowed is None else allowed.sum()
    if members is not None and (allowed is None or allowed[members].any()):
        left -= 1
    if left < 1:
        raise InvalidOption(f"The options leave no point to use, and a {family} needs at least one. Allow more.")
