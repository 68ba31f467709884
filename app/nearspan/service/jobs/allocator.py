"""Keeping a long-lived process's memory level under glibc. Other C libraries are left alone."""

import ctypes

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")


def use_one_arena() -> None:
    """Each thread would otherwise keep what it has freed, and the process creep toward the sum of their peaks."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(0)
