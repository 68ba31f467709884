"""The indexes that a process holds in memory."""

import threading
from collections import OrderedDict
from concurrent.futures import Future
from time import monotonic
from typing import NamedTuple

from nearspan.errors import DamagedFile
from nearspan.library.index import Index
from nearspan.service.storage.directory import DataDirectory


class IndexKey(NamedTuple):
    """A version is a digest of its points, so what a key means never changes, and no entry can be stale."""

    dataset: str
    version: str
    id: str


class LoadedIndexes:
    """The most recently used indexes within `limit` bytes, and always the very last one. Any thread may call it."""

    def __init__(self, directory: DataDirectory, limit: int) -> None:
        self.limit = limit
        self.nbytes = self.loads = self.evictions = 0
        self._directory = directory
        self._lock = threading.Lock()
        self._held: OrderedDict[IndexKey, Index] = OrderedDict()
        self._sizes: dict[IndexKey, int] = {}  # as last measured, and `nbytes` is their sum
        self._used: dict[IndexKey, float] = {}  # when, for those that a query may still be making larger
        self._loading: dict[IndexKey, Future[Index]] = {}

    def keys(self) -> list[IndexKey]:
        with self._lock:
            return list(self._held)

    def peek(self, key: IndexKey) -> Index | None:
        """The index if it is in memory. This never waits for the disk."""
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
                self._used[key] = monotonic()
            return self._held.get(key)

    def get(self, key: IndexKey) -> Index:
        """The index, read once however many ask. Raises `DamagedFile` or `FileNotFoundError`."""
        mine: Future[Index] = Future()
        with self._lock:
            loading = self._loading.setdefault(key, mine)
        if loading is mine:
            try:
                mine.set_result(self.peek(key) or self._load(key))
            except Exception as error:
                mine.set_exception(error)
            finally:
                with self._lock:
                    del self._loading[key]
        return loading.result()

    def put(self, key: IndexKey, index: Index) -> None:
        with self._lock:
            self._held[key] = index
            self._measure(key)
        self.trim()

    def drop(self, key: IndexKey) -> None:
        with self._lock:
            self._forget(key)

    def measure(self, seconds: float) -> None:
        """Indexes grow as queries derive matrices, so call this now and then. A query takes at most `seconds`."""
        with self._lock:
            for key in self._used:
                self._measure(key)
            since = monotonic() - seconds
            self._used = {key: used for key, used in self._used.items() if used > since}
        self.trim()

    def trim(self, room: int = 0) -> None:
        """Evict until `room` more bytes would fit."""
        with self._lock:
            while self.nbytes + room > self.limit and len(self._held) > (room == 0):
                self._forget(next(iter(self._held)))
                self.evictions += 1

    def _measure(self, key: IndexKey) -> None:
        size = self._held[key].nbytes
        self.nbytes += size - self._sizes.get(key, 0)
        self._sizes[key] = size

    def _forget(self, key: IndexKey) -> None:
        self._held.pop(key, None)
        self._used.pop(key, None)
        self.nbytes -= self._sizes.pop(key, 0)

    def _load(self, key: IndexKey) -> Index:
        path = self._directory.index(*key)
        self.trim(room=path.stat().st_size)
        try:
            index = Index.load(path)
        except (KeyError, TypeError, ValueError) as error:
            raise DamagedFile(f"{path.name} is sound, but not laid out as this version's indexes are.") from error
        self.loads += 1
        self.put(key, index)
        return index
