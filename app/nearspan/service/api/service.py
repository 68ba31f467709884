"""What the routes share, and its life from start to stop."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import monotonic
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from starlette.requests import Request

from nearspan.errors import NearspanError
from nearspan.service.api.metrics import Metrics
from nearspan.service.api.searches import Searches
from nearspan.service.api.serving import ServingIndexes
from nearspan.service.jobs import builds, files
from nearspan.service.jobs.allocator import return_free_memory
from nearspan.service.jobs.child import Child
from nearspan.service.jobs.queue import Queue
from nearspan.service.jobs.worker import Worker, repeat, widen_threads
from nearspan.service.settings import CORES
from nearspan.service.storage.records import JobRecord
from nearspan.service.storage.store import Store

log = logging.getLogger(__name__)

_READERS = min(max(CORES // 2, 2), 8)  # processes at most. The second starts only when the first is busy, and so on.
_REFRESH_SECONDS = 1.0
_TRIM_SECONDS = 5.0

T = TypeVar("T")


class Service:
    def __init__(self, store: Store, queue: Queue, metrics: Metrics) -> None:
        self.store, self.settings, self.queue, self.metrics = store, store.settings, queue, metrics
        self.indexes = ServingIndexes(store, queue)
        self.searches = Searches(store.settings)
        self.ready = asyncio.Event()
        self.stopping = False
        self.change_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """By dataset. Changes that ran at once would each spoil the others' work."""
        self._readers = [Child(store.settings.log_level) for _ in range(_READERS)]
        self._idle: asyncio.LifoQueue[Child] = asyncio.LifoQueue()
        for reader in self._readers:
            self._idle.put_nowait(reader)

    @classmethod
    @asynccontextmanager
    async def running(cls, store: Store, metrics: Metrics) -> AsyncIterator[Self]:
        widen_threads()
        async with AsyncExitStack() as stack:
            queue = await stack.enter_async_context(Queue.open(store))
            service = cls(store, queue, metrics)
            worker = Worker(store, queue) if store.settings.redis_url is None else None
            if worker is not None:
                await stack.enter_async_context(worker.running())
            stack.callback(service._close, asyncio.create_task(service._keep_ready(worker)))
            yield service

    async def in_child(self, function: Callable[..., T], *arguments: Any, request: Request | None = None) -> T:
        """Run one of `jobs.files` in a reader process. It is stopped if the client of `request` hangs up."""
        reader, wanted = await self._idle.get(), True
        try:
            call = asyncio.ensure_future(asyncio.to_thread(reader.call, function, *arguments, wanted=lambda _: wanted))
            while not (await asyncio.wait([call], timeout=0.25))[0]:
                wanted = request is None or not await request.is_disconnected()
            return call.result()
        finally:
            wanted = False
            self._idle.put_nowait(reader)

    async def start(self, job: JobRecord) -> None:
        """Queue a job. If Redis is down the workers will find its record later."""
        await self.queue.add(job.work.kind, job.id, self.store.jobs.tasks(job)[:1])

    async def wait(self, request: Request, id: str, seconds: float) -> JobRecord:
        """The job when it has ended, or after `seconds`."""
        start = monotonic()
        while not (job := self.store.jobs.get(id)).finished and (waited := monotonic() - start) < seconds:
            if self.stopping or await request.is_disconnected():
                break
            await asyncio.sleep(min(0.005 + waited / 50, 0.25))
        return job

    async def _keep_ready(self, worker: Worker | None) -> None:
        warm = asyncio.ensure_future(asyncio.to_thread(builds.warm_up))

        async def refresh() -> None:
            await self.indexes.refresh()
            if not self.ready.is_set():
                await warm
                self.ready.set()
                log.info("ready")

        async def start_children() -> None:
            await self.ready.wait()
            with suppress(NearspanError):
                await self.in_child(files.warm_up)
            if worker is not None:
                await worker.warm_up()

        trim = repeat(lambda: asyncio.to_thread(return_free_memory), _TRIM_SECONDS)
        await asyncio.gather(repeat(refresh, _REFRESH_SECONDS), trim, start_children())

    def _close(self, chores: asyncio.Task[None]) -> None:
        chores.cancel()
        self.searches.close()
        for reader in self._readers:
            reader.stop()


def service_of(request: Request) -> Service:
    service: Service = request.scope["app"].state.service
    return service
