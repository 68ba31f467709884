"""Angles as 16-bit integers, and the test that three of them make a spherical triangle.

A 3 x 3 matrix of cosines is positive definite exactly when its angles satisfy the triangle inequalities and add up to
less than a full turn. It is non-negative on non-negative vectors when the last condition holds. Angles are kept less
a right angle, so that changing a point's sign changes theirs.
"""

import numpy as np

from nearspan.search.compiler import inline
from nearspan.search.lanes import Lanes, absolute, convert, maximum, root, where

RIGHT_ANGLE = 10_800  # three fit an int16
# Each angle is off by at most 0.6: half a unit from rounding, and the rest from the polynomial.
LIMIT = RIGHT_ANGLE - 2
HEAVY = LIMIT // 3  # three angles within this cannot pass the limit together

# arccos(1 - u) / sqrt(u) on [0, 1], by Chebyshev interpolation: the angle is right to 1.1e-5
_C0, _C1, _C2, _C3, _C4 = (
    np.float32(c * RIGHT_ANGLE / (np.pi / 2)) for c in (1.414219945, 0.117534567, 0.028941331, 0.001725066, 0.008364549)
)


@inline
def angles_of(cosines: Lanes) -> Lanes:
    gaps = convert(maximum(1.0 - absolute(cosines), 0.0), np.float32)  # in float64, so that small angles survive
    sizes = (RIGHT_ANGLE + 0.5) - root(gaps) * (_C0 + gaps * (_C1 + gaps * (_C2 + gaps * (_C3 + gaps * _C4))))
    return convert(where(cosines < 0.0, sizes, 0.0 - sizes), np.int16)


@inline
def strain(ab: Lanes, ac: Lanes, bc: Lanes, signed: bool) -> Lanes:
    """Above LIMIT wherever the three angles may fail the test."""
    if signed:
        return maximum(absolute(ac + bc) + ab, absolute(ac - bc) - ab)
    return ac + bc + ab
