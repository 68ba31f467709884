"""The information criteria, which choose the size of a set: its score is a measure of misfit plus a penalty.

Throughout, d counts the dimensions in use, and m the vectors that share one set. For `loss="counts"` the score is the
squared objective plus the same penalty.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nearspan.core.arrays import Floats, Ints

Criterion = Literal["aic", "bic", "ebic"]


def penalties(criterion: Criterion, k: int, d: ArrayLike, usable: ArrayLike, m: int = 1) -> Floats:
    """The penalty of each size s from 0 to k, along a new last axis. It never falls as s grows.

    `d` and `usable`, the number of points that may be chosen, are numbers or arrays with one for each query.
    """
    d, usable = (values[..., np.newaxis] for values in np.broadcast_arrays(np.asarray(d, np.float64), usable))
    sizes = np.arange(k + 1)
    per_point = np.full(d.shape, 2.0) if criterion == "aic" else np.log(np.maximum(d, 1.0))
    penalty: Floats = m * per_point * sizes
    if criterion == "ebic":
        with np.errstate(divide="ignore"):
            log_ratios = np.log(np.maximum(usable - sizes[:-1], 0) / sizes[1:])
        log_binomials = np.concatenate([np.zeros(d.shape), np.cumsum(log_ratios, axis=-1)], axis=-1)
        penalty += 2 * np.logaddexp.accumulate(log_binomials, axis=-1)  # 2 ln (the sets of at most s points)
    return penalty


def squares_score(objective: ArrayLike, d: ArrayLike, penalty: ArrayLike, m: int = 1) -> Floats:
    """m d ln(objective² / (m d)) + penalty. Give an exact fit the objective 0, which scores minus infinity."""
    values = m * np.asarray(d, np.float64)
    with np.errstate(divide="ignore"):
        score: Floats = values * (2 * np.log(objective) - np.log(values)) + np.asarray(penalty)
    return score


def squares_factors(d: ArrayLike, penalties: Floats, m: int = 1) -> Floats:
    """For each size in `penalties`, a factor such that sets rank by factor x objective² as they do by score."""
    factors: Floats = np.exp(penalties / (m * np.asarray(d, np.float64)[..., np.newaxis]))
    return factors


def largest_size(k: int, d: ArrayLike) -> Ints:
    """The largest size that a criterion tries under squares. Near d points, any set fits."""
    return np.minimum(k, np.asarray(d, np.int64) // 2)
