"""The memory that an index's queries share for what they derive: matrices in other metrics, and kept Gram rows."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from time import monotonic
from typing import Generic, TypeVar

from nearspan.core.control import Control

Derived = TypeVar("Derived")

_POLL_SECONDS = 0.02


@dataclass(slots=True)
class _Entry(Generic[Derived]):
    nbytes: int
    users: int = 0
    value: Derived | None = None  # None while its first user builds it


class Budget(Generic[Derived]):
    """What is in use or kept never exceeds `limit` bytes. The least recently used makes way. Any thread may call it."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.peak = 0
        self._leased = 0
        self._entries: OrderedDict[Hashable, _Entry[Derived]] = OrderedDict()
        self._changed = threading.Condition()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    @property
    def nbytes(self) -> int:
        with self._changed:
            return self._leased + sum(entry.nbytes for entry in self._entries.values())

    def values(self) -> list[Derived]:
        """All that is kept."""
        with self._changed:
            return [entry.value for entry in self._entries.values() if entry.value is not None]

    def lease(self, wanted: int) -> AbstractContextManager[int]:
        """`wanted` bytes if they can be had at once, and else half of what can."""
        return self._lease(wanted) if wanted else nullcontext(0)

    @contextmanager
    def _lease(self, wanted: int) -> Iterator[int]:
        with self._changed:
            available = self._available()
            granted = wanted if wanted <= available else available // 2
            self._make_room(granted)
            self._leased += granted
        try:
            yield granted
        finally:
            with self._changed:
                self._leased -= granted
                self._changed.notify_all()

    @contextmanager
    def shared(
        self, key: Hashable, nbytes: int, build: Callable[[], Derived], until: float, control: Control
    ) -> Iterator[Derived | None]:
        """What `key` names, built once however many ask. None if it, or room for it, is not there by `until`."""
        entry, is_mine = self._claim(key, nbytes, until, control)
        if entry is None:
            yield None
            return
        try:
            if is_mine:
                entry.value = build()
                with self._changed:
                    self._changed.notify_all()
            yield entry.value
        finally:
            with self._changed:
                entry.users -= 1
                if entry.value is None:
                    del self._entries[key]
                self._changed.notify_all()

    def _claim(self, key: Hashable, nbytes: int, until: float, control: Control) -> tuple[_Entry[Derived] | None, bool]:
        """The entry with one more user, and whether that user must build it."""
        with self._changed:
            while True:
                entry = self._entries.get(key)
                if entry is None and nbytes <= self._available():
                    self._make_room(nbytes)
                    entry = self._entries[key] = _Entry(nbytes, users=1)
                    return entry, True
                if entry is not None and entry.value is not None:
                    self._entries.move_to_end(key)
                    entry.users += 1
                    return entry, False
                if nbytes > self.limit or monotonic() >= until:
                    return None, False
                self._changed.wait(min(_POLL_SECONDS, until - monotonic()))
                control.silent().report(0.0)

    def _available(self) -> int:
        return self.limit - self._leased - sum(entry.nbytes for entry in self._entries.values() if entry.users)

    def _make_room(self, nbytes: int) -> None:
        total = self.nbytes + nbytes
        for key, entry in list(self._entries.items()):
            if total > self.limit and not entry.users:
                total -= self._entries.pop(key).nbytes
        self.peak = max(self.peak, total)
