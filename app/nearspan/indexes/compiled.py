"""How the hnswlib kinds compile their kernels. Numba's cache watches one file, so a kernel calls only its file's."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Sums may be reordered and fused, so that they vectorise. These kernels only choose candidates."""
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})(function))


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives Numba a signature and the LLVM code for it."""
    return cast(Callable[..., Any], intrinsic(function))
