"""Are integer points in general position, with no d + 1 of them on one hyperplane?

They are unless some point lies on the flat through d others, which is one leave-one-out query for each point.

    python examples/general_position.py
"""

from fractions import Fraction

import numpy as np

from nearspan import Index

SUSPECTS = 20  # the nearest flats to examine for each point


def degenerate_set(points):
    """The positions of at most d + 1 affinely dependent points, or None. `points` is n x d integers, n > d."""
    points = np.asarray(points)
    n, d = points.shape
    nearly_zero = 1e-5 * np.ptp(points, axis=0).max()
    fits = Index(points, kind="gram").query(members=range(n), k=d, family="flat", top=SUSPECTS, time_limit=None)
    for ranked in (fits, *fits.alternatives):
        suspects = np.flatnonzero(ranked.distance <= nearly_zero)
        if len(suspects) == 0:
            return None
        for point in suspects:  # only exact arithmetic can tell zero from nearly zero
            others = ranked.indices[point][ranked.indices[point] >= 0]
            if dependent((points[others] - points[point]).tolist()):
                return sorted([int(point), *others.tolist()])
    raise ArithmeticError(f"A point lies very near {SUSPECTS} flats, so floating point cannot settle the question.")


def dependent(rows):
    """Whether rows of integers are linearly dependent, by Gaussian elimination in fractions."""
    while rows:
        first, *rest = rows
        pivot = next((column for column, value in enumerate(first) if value), None)
        if pivot is None:
            return True
        rows = [[a - Fraction(row[pivot], first[pivot]) * b for a, b in zip(row, first, strict=True)] for row in rest]
    return False


if __name__ == "__main__":
    curve = [[t, t**2, t**3] for t in range(-6, 7)]
    print("On the moment curve:", degenerate_set(curve))
    print("With (1, 3, 7) as well:", degenerate_set([*curve, [1, 3, 7]]))
