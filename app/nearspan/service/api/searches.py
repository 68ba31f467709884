"""Running searches beside the event loop: how many may wait, which cores they get, and stopping for a hang-up."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.types import Receive

from nearspan.core.control import Cancel, Control
from nearspan.service.api.errors import TooManyQueries
from nearspan.service.settings import Settings

_BODIES = 8  # the bodies in flight may total this many times the largest one
_SMALL_SHARE = 32  # bodies under this part of the largest have room for one more, which the large cannot take
_LONG_AFTER = 0.05  # seconds

T = TypeVar("T")


class Searches:
    """Short searches run one to a core: more would only fight the event loop for the GIL.

    One that turns out long gives up its place, so that it holds up no other, and is watched for a hang-up.
    Only the event loop's thread may call this.
    """

    def __init__(self, settings: Settings) -> None:
        self.admitted = 0
        self._settings = settings
        self._bytes = self._running = 0
        self._short = asyncio.Semaphore(settings.query_threads)
        self._pool = ThreadPoolExecutor(settings.max_running_queries, "search")

    @contextmanager
    def room(self) -> Iterator[Callable[[int], None]]:
        """Memory for a query's body, to take as its bytes come. Taking raises `TooManyQueries` if there is none."""
        largest, held = self._settings.max_json_bytes, 0

        def take(size: int) -> None:
            nonlocal held
            held, self._bytes = held + size, self._bytes + size
            if self._bytes > (_BODIES + (held <= largest / _SMALL_SHARE)) * largest:
                raise TooManyQueries(
                    f"The waiting queries' bodies total {_BODIES} times NEARSPAN_MAX_JSON_BYTES already. "
                    "Try again shortly, or send the vectors as a batch."
                )

        try:
            yield take
        finally:
            self._bytes -= held

    @contextmanager
    def place(self) -> Iterator[None]:
        """A place among the queries that wait or run, or `TooManyQueries`."""
        settings = self._settings
        if self.admitted >= settings.max_running_queries + settings.max_waiting_queries:
            raise TooManyQueries(
                f"{settings.max_waiting_queries} queries are waiting already (NEARSPAN_MAX_WAITING_QUERIES). "
                "Try again shortly, or send many vectors in one request."
            )
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

    async def run(self, search: Callable[[Control], T], receive: Receive) -> T:
        """Run a search in a thread, with its share of the cores. It is cancelled if the client hangs up."""
        loop, cancel = asyncio.get_running_loop(), Cancel()
        watchers: list[asyncio.Task[None]] = []

        def start() -> T:
            control = Control(max(self._settings.query_threads // max(self._running, 1), 1), cancel)
            control.report(0.0)
            return search(control)

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            cancel.set()

        def become_long() -> None:
            self._short.release()
            watchers.append(loop.create_task(watch()))

        self._running += 1
        try:
            await self._short.acquire()
            timer = loop.call_later(_LONG_AFTER, become_long)
            try:
                return await loop.run_in_executor(self._pool, start)
            finally:
                cancel.set()
                timer.cancel()
                if watchers:
                    watchers[0].cancel()
                else:
                    self._short.release()
        finally:
            self._running -= 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
