"""Selecting before fitting, as `fit --select` and a batch's `select` do."""

from collections.abc import Iterable, Mapping
from typing import Any

from nearspan.core.control import Cancel
from nearspan.core.options import SetOptions
from nearspan.core.selection import Selection
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.library.index import Index

SECONDS = 2.0  # a query's `time_limit` is for each vector, and so says nothing of this
_FOR_EACH_FIT = ("k", "epsilon", "one_per_group", "criterion")


def check_first_pass(index: Index, k: int, query: Mapping[str, Any]) -> None:
    """Refuse what would otherwise fail only after all the vectors were read."""
    if index.kind == "induced":
        raise InvalidOption("An induced index cannot honour `select`. Use an index of kind 'gram' or 'graph'.")
    if (included := len(set(query.get("include") or ()))) > k:
        raise InvalidOption(f"`include` names {included} points, but `select` is {k}. Raise it.")


def first_pass(
    index: Index,
    vectors: Any,
    dimensions: Iterable[Any] | None,
    k: int,
    query: Mapping[str, Any],
    cancel: Cancel | None = None,
) -> Selection:
    """At most k points, by `aic`, for a query with these keywords to use as its `only`."""
    shared = {name: query[name] for name in SetOptions.model_fields if name in query and name not in _FOR_EACH_FIT}
    selection = index.select(vectors, k, "aic", dimensions=dimensions, time_limit=SECONDS, cancel=cancel, **shared)
    if not len(selection.indices):
        raise InvalidInput(
            "No point explains enough of these vectors to be selected. Check that the two belong together, "
            "or leave out `select`."
        )
    return selection
