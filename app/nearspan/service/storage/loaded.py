"""The indexes that a process holds in memory."""

import threading
from collections import OrderedDict
from concurrent.futures import Future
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
        self.loads = self.evictions = 0
        self._directory = directory
        self._lock = threading.Lock()
        self._held: OrderedDict[IndexKey, Index] = OrderedDict()
        self._loading: dict[IndexKey, Future[Index]] = {}

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(index.nbytes for index in self._held.values())

    def keys(self) -> list[IndexKey]:
        with self._lock:
            return list(self._held)

    def peek(self, key: IndexKey) -> Index | None:
        """The index if it is in memory. This never waits for the disk."""
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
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
        self.trim()

    def drop(self, key: IndexKey) -> None:
        with self._lock:
            self._held.pop(key, None)

    def trim(self, room: int = 0) -> None:
        """Evict until `room` more bytes would fit. Indexes grow as queries derive matrices, so call it now and then."""
        with self._lock:
            size = room + sum(index.nbytes for index in self._held.values())
            while size > self.limit and len(self._held) > (room == 0):
                size -= self._held.popitem(last=False)[1].nbytes
                self.evictions += 1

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
