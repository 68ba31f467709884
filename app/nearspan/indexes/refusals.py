"""Refusing by name the options that a structure cannot honour."""

from collections.abc import Iterable

from nearspan.core.options import QueryOptions
from nearspan.errors import InvalidOption


def refuse(options: QueryOptions, names: Iterable[str], who: str) -> None:
    """Raise `InvalidOption` if any of the named options is set to something other than its default."""
    for name in names:
        value = getattr(options, name)
        is_idle = value == [] and not name.startswith("only")  # an empty `only` rules out every point
        if value != QueryOptions.model_fields[name].default and not is_idle:
            kinds = "'gram'" if name == "uncertainty" else "'gram' or 'graph'"
            raise InvalidOption(f"{who} cannot honour `{name}`. Leave it out, or use an index of kind {kinds}.")


def refuse_ef(options: QueryOptions) -> None:
    if options.ef is not None:
        raise InvalidOption("`ef` tunes hnswlib indexes, and this one is of kind 'gram', which is exact. Leave it out.")
