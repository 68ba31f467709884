"""The arrays that a search fills."""

from typing import NamedTuple, Self

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.fits import OPTIMAL, UNPROVEN


class Found(NamedTuple):
    """The `top` best fits of each of m vectors, best first. A fit that does not exist has NaN distance."""

    indices: Ints  # m x top x k, by falling absolute weight, padded with -1
    weights: Floats  # m x top x k, padded with 0
    origin_weight: Floats  # m x top
    intercept: Floats  # m x top
    distance: Floats  # m x top, measured on the original vectors
    lower_bound: Floats  # m x top
    status: Ints  # m x top positions in fits.STATUSES
    seconds: Floats  # m times spent

    @classmethod
    def empty(cls, m: int, top: int, k: int) -> Self:
        return cls(
            np.full((m, top, k), -1),
            np.zeros((m, top, k)),
            np.zeros((m, top)),
            np.zeros((m, top)),
            np.full((m, top), np.nan),
            np.zeros((m, top)),
            np.full((m, top), UNPROVEN),
            np.zeros(m),
        )

    def rows(self, rows: Ints | Bools | slice) -> "Found":
        return Found._make(array[rows] for array in self)

    def put(self, rows: Ints | Bools | slice, other: "Found") -> None:
        """Overwrite some vectors' fits with all those of `other`."""
        for mine, theirs in zip(self, other, strict=True):
            mine[rows] = theirs

    def exact(self) -> Bools:
        """m x top flags for the fits that are exact to rounding."""
        return np.asarray((self.status == OPTIMAL) & (self.lower_bound == 0) & ~np.isnan(self.distance))
