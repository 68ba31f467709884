"""The answer to `Index.select`."""

from dataclasses import dataclass

from nearspan.core.arrays import Ints
from nearspan.core.fits import Status


@dataclass(frozen=True, eq=False)
class Selection:
    """The points whose span is nearest to many vectors together."""

    indices: Ints
    """Rising positions among the points."""
    labels: tuple[str, ...] | None
    """Those of `indices`, where the points have labels."""
    distance: float
    """The square root of the sum of the vectors' squared distances to the span."""
    lower_bound: float
    """A distance that no set of at most k points can beat. Under `criterion`, no set of at most this one's size."""
    status: Status
    """`optimal`, `within_epsilon` or `unproven`."""
    score: float | None
    """The criterion's value, with `criterion`."""
    notes: tuple[str, ...]
    """What was converted, resampled or left out, in a line each."""
