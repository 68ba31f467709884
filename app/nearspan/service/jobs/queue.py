"""All that touches pydocket and Redis. Nothing here is the truth, so every failure is passed over and made up later."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from typing import Literal, Self, TypeVar

from docket import Docket, Worker
from redis.exceptions import RedisError

from nearspan.service.storage.store import Store

log = logging.getLogger(__name__)

Lane = Literal["build", "batch"]  # each has its own queue and its own process in a worker, so neither starves the other
LANES: tuple[Lane, ...] = ("build", "batch")

_TIMEOUT = 1.0
_REST = 1.0  # seconds for which Redis is left alone after it fails
_CACHE_SECONDS = 600

T = TypeVar("T")


class Queue:
    def __init__(self, store: Store, dockets: Mapping[Lane, Docket]) -> None:
        self.reachable = True
        self._lease = store.settings.lease_seconds
        self._dockets = dockets
        self._retry_at = 0.0

    @classmethod
    @asynccontextmanager
    async def open(cls, store: Store) -> AsyncIterator[Self]:
        """This succeeds while Redis is down."""
        secret = store.settings.redis_url
        url = f"memory://{secrets.token_hex(4)}" if secret is None else secret.get_secret_value()
        stack, dockets = AsyncExitStack(), {}
        try:
            for lane in LANES:
                docket = Docket(f"nearspan:{store.directory.id}:{lane}", url, execution_ttl=timedelta(0))
                dockets[lane] = await stack.enter_async_context(docket)
                docket.register(_unserved, names=["task"])
            yield cls(store, dockets)
        finally:
            with suppress(TimeoutError, RedisError):
                async with asyncio.timeout(2 * _TIMEOUT):
                    await stack.aclose()

    async def add(self, lane: Lane, job: str, tasks: Sequence[str]) -> None:
        """Queue those of a job's tasks that are neither queued nor running."""
        docket = self._dockets[lane]
        calls = [docket.call("task", key=f"{job}/{task}")(job, task) for task in tasks]
        if calls:
            await self._try(lambda: docket.add_many(calls))

    async def workers(self) -> int:
        """How many workers have shown signs of life lately."""
        return len(await self._try(self._dockets["batch"].workers) or ())

    async def recall(self, keys: Sequence[str]) -> list[bytes | None]:
        async def read() -> list[bytes | None]:
            async with docket.redis() as redis:
                return list(await redis.mget(*map(docket.key, keys)))  # memory:// takes no list

        docket = self._dockets["build"]
        return (await self._try(read) if keys else None) or [None] * len(keys)

    async def remember(self, values: Mapping[str, bytes]) -> None:
        async def write() -> None:
            async with docket.redis() as redis:
                for key, value in values.items():
                    await redis.set(docket.key(key), value, ex=_CACHE_SECONDS)

        docket = self._dockets["build"]
        if values:
            await self._try(write)

    async def serve(self, lane: Lane, handle: Callable[[str, str], Awaitable[None]]) -> None:
        """Pass the lane's tasks to `handle` one at a time, until cancelled. The running task is then awaited."""

        async def task(job: str, task: str) -> None:
            await handle(job, task)

        self._dockets[lane].register(task)
        worker = Worker(
            self._dockets[lane],
            name=secrets.token_hex(8),
            concurrency=1,
            redelivery_timeout=timedelta(seconds=self._lease),
            reconnection_delay=timedelta(seconds=_REST),
            scheduling_resolution=timedelta(seconds=5),  # no task is ever scheduled for later
            schedule_automatic_tasks=False,
        )
        async with worker:
            await worker.run_forever()

    async def _try(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if time.monotonic() < self._retry_at:
            return None
        try:
            async with asyncio.timeout(_TIMEOUT):
                result = await call()
        except (RedisError, OSError) as error:  # which includes TimeoutError
            if self.reachable:
                log.warning("Redis is unreachable: jobs wait for it", extra={"fields": {"error": repr(error)}})
            self.reachable, self._retry_at = False, time.monotonic() + _REST
            return None
        self.reachable = True
        return result


async def _unserved(job: str, task: str) -> None:
    """Gives tasks their name in a process that only queues them."""
