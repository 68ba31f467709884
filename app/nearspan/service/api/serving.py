"""Finding the loaded index that should answer for a dataset."""

import asyncio
from contextlib import suppress
from time import monotonic

from nearspan.errors import DamagedFile
from nearspan.library.index import Index
from nearspan.service.jobs.queue import Queue
from nearspan.service.storage.errors import IndexNotReady, NotFound
from nearspan.service.storage.jobs import BUILD
from nearspan.service.storage.loaded import IndexKey, LoadedIndexes
from nearspan.service.storage.records import Version
from nearspan.service.storage.store import Store
from nearspan.service.storage.watch import DatasetWatch

_POLL = 0.02


class ServingIndexes:
    def __init__(self, store: Store, queue: Queue) -> None:
        self.loaded = LoadedIndexes(store.directory, store.settings.index_cache_bytes)
        self.hits = 0
        self._store, self._queue = store, queue
        self._watch = DatasetWatch(store.directory)
        self._unloaded: dict[IndexKey, int] = {}  # the built indexes that wait for room, with their bytes

    async def get(self, name: str, id: str, wait: float = 0.0) -> tuple[Version, Index]:
        """The index as the dataset's record names it now. One that is being built is given a little time."""
        deadline = monotonic() + max(wait, self._store.settings.index_wait_seconds)
        while True:
            version = self._store.datasets.get(name).current
            record, key = version.index(id), IndexKey(name, version.id, id)
            if record.error is not None:
                raise IndexNotReady(f"The index {id!r} was not built: {record.error.message} Ask for its build again.")
            if record.bytes is not None and (index := self.loaded.peek(key)) is not None:  # even during a rebuild
                self.hits += 1
                return version, index
            if record.status == "ready" and (index := await self._load(key)) is not None:
                return version, index
            if monotonic() > deadline:
                raise IndexNotReady(
                    f"The index {id!r} is being built. Wait for its job, which the dataset's description names. "
                    "If that stays queued, check that Redis and a worker are running."
                )
            await asyncio.sleep(_POLL)

    async def refresh(self) -> None:
        """Drop the indexes that have gone, and load those that have been built, while there is room."""
        await asyncio.to_thread(self._note_changes)
        for key, size in list(self._unloaded.items()):
            if size <= self.loaded.limit - self.loaded.nbytes:
                del self._unloaded[key]
                with suppress(NotFound, DamagedFile, OSError):  # a query on it will say what is wrong
                    await self._load(key)

    def _note_changes(self) -> None:
        self.loaded.measure(2 * self._store.settings.max_request_seconds)
        if not (changed := set(self._watch.changed())):
            return
        held = {key for key in self.loaded.keys() if key.dataset in changed}  # noqa: SIM118
        self._unloaded = {key: size for key, size in self._unloaded.items() if key.dataset not in changed}
        for record in self._store.datasets.each(sorted(changed)):
            for index in record.current.indexes.values():
                key = IndexKey(record.name, record.current.id, index.id)
                if key not in held and index.status == "ready":
                    self._unloaded[key] = index.bytes or 0
                held.discard(key)
        for key in held:
            self.loaded.drop(key)

    async def _load(self, key: IndexKey) -> Index | None:
        """None if its file is damaged or missing. It is then built again, unless it was deleted or replaced."""
        record = self._store.datasets.get(key.dataset).current.index(key.id)
        try:
            return await asyncio.to_thread(self.loaded.get, key)
        except (DamagedFile, FileNotFoundError):
            if record.status == "ready" and (
                job := await asyncio.to_thread(self._store.datasets.rebuild, key.dataset, key.version, record)
            ):
                await self._queue.add("build", job.id, [BUILD])
            return None
