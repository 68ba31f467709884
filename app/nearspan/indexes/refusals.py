"""Refusing by name the options that one of the paper's structures cannot honour."""

from collections.abc import Iterable

from nearspan.core.options import QueryOptions
from nearspan.errors import InvalidOption


def refuse(options: QueryOptions, names: Iterable[str], who: str) -> None:
    """Raise `InvalidOption` if any of the named options is set to something other than its default."""
    for name in names:
        if getattr(options, name) not in (QueryOptions.model_fields[name].default, []):
            raise InvalidOption(f"{who} cannot honour {name}. Leave it out, or use an index of kind 'gram' or 'graph'.")
