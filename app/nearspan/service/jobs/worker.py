"""The worker: it runs tasks, and keeps the queue in step with the job records."""

import asyncio
import logging
import signal
import tempfile
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial

from nearspan.errors import NearspanError
from nearspan.service import logs
from nearspan.service.jobs.allocator import reuse_memory
from nearspan.service.jobs.builds import warm_up
from nearspan.service.jobs.queue import LANES, Lane, Queue
from nearspan.service.jobs.runner import TaskRunner, next_tasks
from nearspan.service.settings import InvalidSetting, Settings
from nearspan.service.storage.jobs import SPLIT
from nearspan.service.storage.store import Store
from nearspan.service.storage.watch import DatasetWatch

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 15.0
_STOP_SECONDS = 5.0
_SHARING_SECONDS = 0.04  # between looks for new shards, which other workers can fit while the file is being cut


class Worker:
    def __init__(self, store: Store, queue: Queue) -> None:
        self._store, self._queue = store, queue
        self._stopping = threading.Event()
        self._runners = {lane: TaskRunner(store, self._stopping) for lane in LANES}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Work for the length of the block. At its end the running tasks stop, for another worker to take."""
        chores = [
            *(repeat(partial(self._queue.serve, lane, partial(self._handle, lane)), 1.0) for lane in LANES),
            repeat(self._requeue, self._store.settings.lease_seconds / 5),
            repeat(partial(asyncio.to_thread, self._store.sweep, DatasetWatch(self._store.directory)), _SWEEP_SECONDS),
        ]
        tasks = [asyncio.create_task(chore) for chore in chores]
        try:
            yield
        finally:
            self._stopping.set()
            for _ in range(2):  # the second ends a wait for a frozen Redis
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=_STOP_SECONDS)
                for runner in self._runners.values():
                    runner.child.stop()

    async def warm_up(self) -> None:
        """Start the child processes ahead of their first tasks."""
        for runner in self._runners.values():
            with suppress(NearspanError):
                await asyncio.to_thread(runner.child.call, warm_up, wanted=lambda _: not self._stopping.is_set())

    async def _handle(self, lane: Lane, job: str, task: str) -> None:
        running = asyncio.create_task(asyncio.to_thread(self._runners[lane].run, job, task))
        while task == SPLIT and not (await asyncio.wait([running], timeout=_SHARING_SECONDS))[0]:
            await self._advance(lane, job)
        if await running:
            await self._advance(lane, job)

    async def _advance(self, lane: Lane, job: str) -> None:
        await self._queue.add(lane, job, await self._next_few(job))

    async def _next_few(self, job: str) -> list[str]:
        """Because only a job's next few tasks are queued, batches take turns."""
        tasks = await asyncio.to_thread(next_tasks, self._store, job)
        return tasks[: 2 * await self._queue.workers() + 1 if len(tasks) > 3 else 3]

    async def _requeue(self) -> None:
        await self._queue.check()
        jobs = await asyncio.to_thread(self._store.jobs.unfinished)
        for lane in LANES:
            tasks = [(job.id, task) for job in jobs if job.work.kind == lane for task in await self._next_few(job.id)]
            await self._queue.restore(lane, tasks)


async def repeat(chore: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Do a chore again and again with a pause between, whatever goes wrong in it, until cancelled."""
    task = asyncio.current_task()
    while task is not None and not task.cancelling():
        try:
            await chore()
        except Exception:
            log.exception("a background chore failed, and will be tried again")
        await asyncio.sleep(0 if task.cancelling() else seconds)


def prepare_process(settings: Settings) -> Store:
    """Set up the logs and the data directory, which also takes the temporary files: they may be too large for /tmp."""
    reuse_memory()
    logs.configure(settings.log_level)
    store = Store.open(settings)
    tempfile.tempdir = str(store.directory.tmp)
    return store


def widen_threads() -> None:
    """asyncio sizes its pool by the cores, and ours mostly wait: for a child process, the lock or the disk."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(48))


def run() -> None:
    """Work until SIGTERM or Ctrl-C."""
    settings = Settings.load()
    if settings.redis_url is None:
        raise InvalidSetting(
            "A separate worker needs NEARSPAN_REDIS_URL, and the same NEARSPAN_DATA_DIR as the API. "
            "Without Redis, `nearspan serve` runs a worker of its own."
        )
    asyncio.run(_work(prepare_process(settings)))


async def _work(store: Store) -> None:
    widen_threads()
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Queue.open(store) as queue:
        worker = Worker(store, queue)
        warming = asyncio.create_task(worker.warm_up())
        warming.add_done_callback(lambda _: log.info("worker ready", extra={"fields": {"data": store.directory.root}}))
        async with worker.running():
            await stop.wait()
        await warming
