"""The answers to a query."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Floats, Ints, Points

Status = Literal["optimal", "within_epsilon", "unproven", "no_data"]
STATUSES = np.array(get_args(Status))
OPTIMAL, WITHIN_EPSILON, UNPROVEN, NO_DATA = range(4)  # positions in STATUSES, from the strongest claim


@dataclass(frozen=True, eq=False)
class Fits:
    """The fits of m vectors with at most k points each. A field that no option asked for is `None`."""

    indices: Ints
    """m x k positions among the points, by falling absolute weight, padded with -1."""
    weights: Floats
    """m x k, padded with 0."""
    distance: Floats
    """m distances, computed from `weights` on the original vectors."""
    lower_bound: Floats
    """m distances that no fit can beat."""
    status: NDArray[np.str_]
    """m of `optimal`, `within_epsilon`, `unproven` and `no_data`."""
    labels: NDArray[np.object_] | None = None
    """m x k labels of `indices`, padded with None, where the points have labels."""
    origin_weight: Floats | None = None
    """m, with `origin`."""
    intercept: Floats | None = None
    """m, with `intercept`."""
    group_weights: Floats | None = None
    """m x groups total weights, where the points have groups."""
    group_names: tuple[str, ...] | None = None
    """The columns of `group_weights`, in order of first appearance among the points."""
    fitted: Floats | None = None
    """m x d in the order of the points' dimensions, with `reconstruct`."""
    alternatives: "list[Fits] | None" = None
    """The `top` - 1 next best fits, with NaN distance where no further fit exists."""
    by_size: "list[Fits] | None" = None
    """The best fits with at most 1, 2, ... k points. NaN distance where `include` needs more places."""
    vector_labels: tuple[str, ...] | None = None
    """The m vectors' names, where they came as a labelled frame or as labelled `members`."""

    def __len__(self) -> int:
        return len(self.distance)


def combine(points: Points, indices: Ints, weights: Floats) -> Floats:
    """The m x d weighted sums of the points that m x k `indices` name. Padding has weight 0."""
    total = np.empty((len(indices), points.shape[1]))
    for start in range(0, len(indices), 256):
        rows = slice(start, start + 256)
        np.einsum("mk,mkd->md", weights[rows], points[indices[rows]], out=total[rows])
    return total
