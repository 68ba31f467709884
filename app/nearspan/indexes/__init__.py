"""The index kinds. Each is a `protocol.Structure`."""

from importlib import import_module

from nearspan.core.options import Kind
from nearspan.indexes.protocol import Structure

_TALL_DIMENSIONS, _TALL_POINTS = 10_000, 500  # with more points, QR costs far more than their products


def structure(kind: Kind, shape: tuple[int, ...] = (1, 1)) -> type[Structure]:
    """The class of a kind for n x d points, imported on first use: `gram` never pays for hnswlib."""
    n, d = shape
    is_tall = kind == "gram" and d >= _TALL_DIMENSIONS and n <= _TALL_POINTS
    name = "tall" if is_tall else kind
    found: type[Structure] = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    return found
