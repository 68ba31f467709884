"""All that touches pydocket and Redis. Nothing here is the truth, so every failure is passed over and made up later."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, Literal, Self, TypeVar

from docket import Docket, Execution, Worker
from redis.exceptions import RedisClusterException, RedisError, ResponseError

from nearspan.service.settings import InvalidSetting
from nearspan.service.storage.store import Store

log = logging.getLogger(__name__)

Lane = Literal["build", "batch"]  # each has its own queue and its own process in a worker, so neither starves the other
LANES: tuple[Lane, ...] = ("build", "batch")

_TIMEOUT = 1.0
_REST = 1.0  # seconds for which Redis is left alone after it fails
_CACHE_SECONDS = 600
_FAILURES = (RedisError, RedisClusterException, OSError)  # the last includes TimeoutError

T = TypeVar("T")


class Queue:
    def __init__(self, store: Store, stack: AsyncExitStack) -> None:
        secret = store.settings.redis_url
        self._in_memory = secret is None
        self._url = f"memory://{secrets.token_hex(4)}" if secret is None else secret.get_secret_value()
        self._name, self._lease, self._stack = f"nearspan:{store.directory.id}", store.settings.lease_seconds, stack
        self._dockets: dict[Lane, Docket] = {}
        self._opening = asyncio.Lock()
        self._trouble: str | None = None
        self._retry_at = 0.0

    @classmethod
    @asynccontextmanager
    async def open(cls, store: Store) -> AsyncIterator[Self]:
        """This succeeds while Redis is down."""
        stack = AsyncExitStack()
        try:
            queue = cls(store, stack)
            await queue.check()
            yield queue
        finally:
            with suppress(*_FAILURES):
                async with asyncio.timeout(2 * _TIMEOUT):
                    await stack.aclose()

    @property
    def usable(self) -> bool:
        """Whether the last `check` passed, and every call since."""
        return self._trouble is None

    async def check(self) -> None:
        """Find out whether Redis can take jobs. One that answers may still be too old, full or read-only."""

        async def probe(docket: Docket) -> bool:
            if not self._in_memory:
                async with docket.redis() as redis:
                    await redis.set(docket.key("probe"), b"", ex=1)
                    try:
                        await redis.xautoclaim(docket.key("no-stream"), "none", "none", 0)
                    except ResponseError as error:
                        if "unknown command" in str(error):
                            raise RedisError("it lacks XAUTOCLAIM, and nearspan needs Redis 6.2 or later") from None
                        if "NOGROUP" not in str(error):
                            raise
            return True

        if await self._try("build", probe) and not self.usable:
            self._trouble = None
            log.info("Redis takes jobs again")

    async def add(self, lane: Lane, job: str, tasks: Sequence[str]) -> None:
        """Queue those of a job's tasks that are neither queued nor running."""
        if tasks:
            await self._try(lane, lambda docket: _schedule(docket, docket.add_many, [(job, task) for task in tasks]))

    async def restore(self, lane: Lane, tasks: Sequence[tuple[str, str]]) -> None:
        """Queue those tasks, given by job and name, that the lane's stream lacks.

        Eviction may drop the stream and keep docket's note that a task is in it, and `add` then does nothing.
        """

        async def replace_lost(docket: Docket) -> None:
            async with docket.redis() as redis:
                held = {fields[b"key"].decode() for _, fields in await redis.xrange(docket.stream_key, "-", "+")}
            await _schedule(docket, docket.replace_many, [task for task in tasks if _key(*task) not in held])

        if tasks:
            await self._try(lane, replace_lost)

    async def workers(self) -> int:
        """How many workers have shown signs of life lately."""
        return len(await self._try("batch", Docket.workers) or ())

    async def recall(self, keys: Sequence[str]) -> list[bytes | None]:
        async def read(docket: Docket) -> list[bytes | None]:
            async with docket.redis() as redis:
                return list(await redis.mget(*map(docket.key, keys)))  # memory:// takes no list

        return (await self._try("build", read) if keys else None) or [None] * len(keys)

    async def remember(self, values: Mapping[str, bytes]) -> None:
        async def write(docket: Docket) -> None:
            async with docket.redis() as redis:
                for key, value in values.items():
                    await redis.set(docket.key(key), value, ex=_CACHE_SECONDS)

        if values:
            await self._try("build", write)

    async def serve(self, lane: Lane, handle: Callable[[str, str], Awaitable[None]]) -> None:
        """Pass the lane's tasks to `handle` one at a time, until cancelled. The running task is then awaited.

        It returns at once if Redis has never been reached.
        """

        async def task(job: str, task: str) -> None:
            await handle(job, task)

        if lane not in self._dockets:
            return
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

    async def _try(self, lane: Lane, call: Callable[[Docket], Awaitable[T]]) -> T | None:
        if time.monotonic() < self._retry_at:
            return None
        try:
            async with asyncio.timeout(_TIMEOUT):
                if len(self._dockets) < len(LANES):
                    await self._connect()
                return await call(self._dockets[lane])
        except _FAILURES as error:
            if (trouble := type(error).__name__) != self._trouble:
                log.warning("Redis cannot take jobs, so they wait", extra={"fields": {"error": f"{trouble}: {error}"}})
            self._trouble, self._retry_at = trouble, time.monotonic() + _REST
            return None

    async def _connect(self) -> None:
        """A cluster's client cannot even be opened while its server is down."""
        async with self._opening:
            for lane in [lane for lane in LANES if lane not in self._dockets]:
                try:
                    docket = Docket(f"{self._name}:{lane}", self._url, execution_ttl=timedelta(0))
                    self._dockets[lane] = await self._stack.enter_async_context(docket)
                except ValueError:  # whose words may hold the password
                    raise InvalidSetting("NEARSPAN_REDIS_URL has a malformed option.") from None
                docket.register(_unserved, names=["task"])


def _key(job: str, task: str) -> str:
    return f"{job}/{task}"


async def _schedule(
    docket: Docket, schedule: Callable[[list[Any]], Awaitable[list[Execution]]], tasks: Sequence[tuple[str, str]]
) -> None:
    """docket returns a task's failure, as on a full Redis, and does not raise it."""
    for execution in await schedule([docket.call("task", key=_key(*task))(*task) for task in tasks]):
        if execution.schedule_exception is not None:
            raise execution.schedule_exception


async def _unserved(job: str, task: str) -> None:
    """Gives tasks their name in a process that only queues them."""
