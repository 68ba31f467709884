"""Which kind of index some points get, and whether it fits the memory limit."""

from typing import Any

import numpy as np

from nearspan.core.options import IndexOptions, Kind
from nearspan.errors import LimitExceeded
from nearspan.indexes import structure

AUTO_GRAM_POINTS = 12_000  # about 1.5 GB
DEFAULT_MEMORY_LIMIT = 8 << 30


def estimate(n: int, d: int, options: IndexOptions, limit: float = np.inf) -> tuple[Kind, int]:
    """The kind that `options` mean for n x d points, and its bytes. Only a named kind adapts to `limit`."""
    if options.kind != "auto":
        return options.kind, structure(options.kind).estimate(n, d, options, limit)
    kind: Kind = "gram" if n <= AUTO_GRAM_POINTS else "graph"
    return kind, structure(kind).estimate(n, d, options, np.inf)


def check_memory(n: int, d: int, options: IndexOptions, limit: int) -> Kind:
    """The kind that `options` mean, or `LimitExceeded` naming its size and a kind that would serve."""
    kind, size = estimate(n, d, options, limit)
    if size <= limit:
        return kind
    cure = "Raise the limit, or use fewer points."
    for other in ("graph", "gram"):
        other_size = estimate(n, d, IndexOptions(kind=other))[1]
        if other_size <= limit:
            cure = f"The kind {other!r} would serve, in {_bytes(other_size)}."
    raise LimitExceeded(
        f"An index of kind {kind!r} on {n:,} x {d:,} points would take {_bytes(size)}, "
        f"above the index memory limit of {_bytes(limit)}. {cure}"
    )


def limit_for_one_vector(n: int, d: int, k: int) -> int:
    """The memory limit under which a `gram` index answers one vector soonest.

    With thousands of points and fewer dimensions, the search reads too few rows to pay for storing the whole matrix.
    At k = 2 or 3 it may read them all, and only a stored matrix then leaves the time limit to the proof.
    """
    keeps_rows = 16 * (n + 32) * (d + 8) + 9 * n * n  # too little for the matrix and its tables
    return min(keeps_rows, DEFAULT_MEMORY_LIMIT) if k not in (2, 3) and n > max(d, 3000) else DEFAULT_MEMORY_LIMIT


def build_for_one_vector(n: int, d: int, k: int, limit: int = DEFAULT_MEMORY_LIMIT) -> dict[str, Any]:
    """The keywords of an `Index` that stands in for the default one, and will answer a single vector."""
    if n > AUTO_GRAM_POINTS:
        return {"memory_limit": limit}
    return {"kind": "gram", "memory_limit": min(limit_for_one_vector(n, d, k), limit)}


def _bytes(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size) if size < 10**24 else f"10^{len(str(size)) - 1} bytes"
