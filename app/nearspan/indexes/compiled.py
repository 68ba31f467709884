"""How the hnswlib kinds compile their kernels. Numba's cache watches one file, so a kernel calls only its file's and
those here. After an edit here, delete the cached kernels.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import intrinsic

from nearspan.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Sums may be reordered and fused, so that they vectorise. These kernels only choose candidates."""
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})(function))


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives Numba a signature and the LLVM code for it."""
    return cast(Callable[..., Any], intrinsic(function))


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
