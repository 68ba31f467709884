"""The Gram-Schmidt step that the hnswlib kinds share."""

from nearspan.core.arrays import Floats
from nearspan.jit.compiler import compiled


@compiled
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled
def project_away(basis: Floats, count: int, vector: Floats, coordinates: Floats) -> None:
    """Take the first `count` orthonormal rows of `basis` out of `vector`, leaving its `coordinates` along them."""
    coordinates[:] = 0.0
    for _ in range(2):  # Gram-Schmidt is accurate when done twice
        for row in range(count):
            along = dot(vector, basis[row])
            coordinates[row] += along
            for i in range(len(vector)):
                vector[i] -= along * basis[row, i]
