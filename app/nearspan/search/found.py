"""The arrays that a search fills."""

from typing import NamedTuple, Self

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.fits import UNPROVEN


class Found(NamedTuple):
    """The `top` best fits of each of m vectors, best first. A fit that does not exist has NaN distance.

    A search gives its evidence in `merit` and `floor`. Only `certificate.py` turns that into bounds and statuses.
    """

    indices: Ints  # m x top x k, by falling absolute weight, padded with -1
    weights: Floats  # m x top x k, padded with 0
    origin_weight: Floats  # m x top
    intercept: Floats  # m x top
    distance: Floats  # m x top, measured on the original vectors
    objective: Floats  # m x top: the root of the loss
    merit: (
        Floats  # m x top, by which fits rank: the objective, or under a criterion the root of its square with its cost
    )
    offset: Floats  # m x top: the part of the squared merit that does not grow with the squared objective
    dispersion: Floats  # m x top, for counts
    exact: Bools  # m x top: so near that no fit can beat it by more than the slack
    lower_bound: Floats  # m x top
    status: Ints  # m x top positions in fits.STATUSES
    floor: Floats  # m merits that no unlisted fit goes below: infinite if there is none, NaN with nothing to fit
    seconds: Floats  # m times spent

    @classmethod
    def empty(cls, m: int, top: int, k: int) -> Self:
        indices, status, unset = np.empty((m, top, k), np.int64), np.empty((m, top), np.int64), np.empty((3, m, top))
        indices[:], status[:], unset[:] = -1, UNPROVEN, np.nan  # quicker than np.full, which one vector would notice
        zeros = np.zeros((5, m, top))
        return cls(
            indices=indices,
            weights=np.zeros((m, top, k)),
            origin_weight=zeros[0],
            intercept=zeros[1],
            distance=unset[0],
            objective=unset[1],
            merit=unset[2],
            offset=zeros[2],
            exact=np.zeros((m, top), np.bool_),
            dispersion=zeros[3],
            lower_bound=zeros[4],
            status=status,
            floor=np.zeros(m),
            seconds=np.zeros(m),
        )

    def rows(self, rows: Ints | Bools | slice) -> "Found":
        return Found._make(array[rows] for array in self)

    def put(self, rows: Ints | Bools | slice, other: "Found") -> None:
        """Overwrite some vectors' fits with all those of `other`."""
        for mine, theirs in zip(self, other, strict=True):
            mine[rows] = theirs

    def first(self, top: int) -> "Found":
        """Each vector's first `top` fits."""
        unlisted = np.fmin.reduce(self.merit[:, top:], axis=1, initial=np.inf)
        return Found._make(
            [*(array[:, :top] for array in self[:RANKED]), np.minimum(self.floor, unlisted), self.seconds]
        )

    def apart(self) -> "Found":
        """Every fit as the only one of a vector of its own, with nothing proven."""
        m, top, k = self.indices.shape
        apart = Found.empty(m * top, 1, k)
        for mine, theirs in zip(apart[:FITTED], self[:FITTED], strict=True):
            mine[:] = theirs.reshape(mine.shape)
        return apart

    def widened(self, k: int) -> "Found":
        padding = ((0, 0), (0, 0), (0, k - self.indices.shape[2]))
        return self._replace(
            indices=np.pad(self.indices, padding, constant_values=-1), weights=np.pad(self.weights, padding)
        )


FITTED = Found._fields.index("lower_bound")  # the fields before this describe fits
RANKED = Found._fields.index("floor")  # and those before this have a place for each rank
