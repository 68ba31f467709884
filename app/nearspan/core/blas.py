"""Limiting the threads of NumPy's and SciPy's linear algebra."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import scipy.linalg  # noqa: F401  # the controller sees only the libraries that are loaded
from threadpoolctl import ThreadpoolController


class _Blas:
    """BLAS's own threads slow these small matrices down, by far when the cores are busy.

    Their number belongs to the process, so the first of overlapping calls sets it and the last restores it.
    """

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._limit: Any = None

    @cached_property
    def _controller(self) -> Any:
        return ThreadpoolController()

    @contextmanager
    def limited(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._limit = self._controller.limit(limits=threads, user_api="blas")
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._limit.restore_original_limits()


BLAS = _Blas()
