"""Keeping a long-lived process's memory level under glibc. Other C libraries are left alone."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_REUSED = 32 << 20  # bytes, as far as glibc would raise the threshold by itself
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")


def reuse_memory() -> None:
    """Let each request take the memory that the last one freed, in whichever thread.

    Fresh pages cost a large query as much as its parsing. And with an arena for each thread, the process would creep
    toward the sum of their peaks.
    """
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)
        _libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        _libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


def return_free_memory() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(0)
