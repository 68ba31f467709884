"""The sizes from which every buffer of a search is computed."""

from typing import NamedTuple

from nearspan.jit.compiler import inline


class Layout(NamedTuple):
    width: int  # n, then the origin, then padding to whole lanes
    stride: int  # d in whole lanes
    k: int
    top: int
    signed: bool
    counts: bool
    boxed: bool  # the weights are kept within bounds
    corrections: int  # the most outer products that a vector's gaps take from the Gram matrix
    slots: int  # Gram rows that can be kept; 0 if all are read straight from a stored matrix
    struct_bytes: int
    guard: int  # as in `Arena`


@inline
def most_points(layout: Layout) -> int:
    """In a fit, with the origin."""
    return layout.k + 1


@inline
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple
