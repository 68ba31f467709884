"""The index kinds. Each is a `protocol.Structure`."""

from importlib import import_module

from nearspan.core.options import Kind
from nearspan.indexes.protocol import Structure


def structure(kind: Kind) -> type[Structure]:
    """The class of a kind, imported on first use: `gram` never pays for hnswlib."""
    found: type[Structure] = getattr(import_module(f"{__name__}.{kind}"), kind.capitalize())
    return found
