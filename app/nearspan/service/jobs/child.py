"""A long-lived child process for heavy or fragile work, so that a crash or a held GIL cannot hurt its parent."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any, TypeVar

from nearspan.core.control import Cancel, Control
from nearspan.errors import Cancelled, NearspanError
from nearspan.service import logs
from nearspan.service.settings import CORES
from nearspan.service.storage.errors import disk_full

log = logging.getLogger(__name__)

TICK = 0.2  # seconds between a caller's looks at its running call
_GRACE = 2.0  # seconds that a cancelled call gets before its process is killed

T = TypeVar("T")


class ChildDied(NearspanError):
    code = "process_died"


class InternalError(NearspanError):
    code = "internal_error"


class Child:
    """Runs one call at a time. It starts when first needed, restarts after dying, and exits with its parent."""

    def __init__(self, log_level: str) -> None:
        self._log_level = log_level
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def call(self, function: Callable[..., T], *arguments: Any, wanted: Callable[[float], bool] | None = None) -> T:
        """Run `function(control, *arguments)`. Each tick `wanted` gets its progress, and cancels it by saying no."""
        with self._lock:
            connection = self._connect()
            try:
                connection.send((function, arguments))
                kind, value = self._await(connection, wanted)
            except (EOFError, ConnectionError):
                self.stop()
                raise ChildDied("The process that did the work died, perhaps for lack of memory.") from None
            except BaseException:
                self.stop()
                raise
        if kind == "error":
            raise value
        result: T = value
        return result

    def stop(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            running[0].kill()
            running[0].wait()

    def _await(self, connection: Connection, wanted: Callable[[float], bool] | None) -> tuple[str, Any]:
        progress, tick, deadline = 0.0, time.monotonic() + TICK, None
        while True:
            if connection.poll(max(tick - time.monotonic(), 0)):
                kind, value = connection.recv()
                if kind != "progress":
                    return kind, value
                progress = max(progress, value)
            if time.monotonic() >= tick:
                tick = time.monotonic() + TICK
                if deadline is None and wanted is not None and not wanted(progress):
                    connection.send(None)
                    deadline = tick + _GRACE
                if deadline is not None and tick > deadline:
                    raise Cancelled("The work was cancelled.")

    def _connect(self) -> Connection:
        if self._running is None or self._running[0].poll() is not None:
            ours, theirs = Pipe()
            with theirs:
                arguments = [str(theirs.fileno()), self._log_level]
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import main; main()", *arguments],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env={"OPENBLAS_NUM_THREADS": str(CORES), **os.environ, "TMPDIR": tempfile.gettempdir()},
                )
            self._running = process, ours
        return self._running[1]


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # these reach the whole group, and the parent decides what follows
        signal.signal(number, signal.SIG_IGN)
    connection = Connection(int(sys.argv[1]))
    logs.configure(sys.argv[2])
    calls: SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...], Cancel]] = SimpleQueue()
    threading.Thread(target=_listen, args=(connection, calls), daemon=True).start()
    with suppress(ConnectionError):
        while True:
            connection.send(_outcome(connection, *calls.get()))


def _listen(connection: Connection, calls: SimpleQueue[Any]) -> None:
    cancel = Cancel()
    try:
        while True:
            if (message := connection.recv()) is None:
                cancel.set()
            else:
                cancel = Cancel()
                calls.put((*message, cancel))
    except (EOFError, ConnectionError):
        pass
    except Exception:
        log.exception("a call could not be read")
    finally:
        os._exit(0)


def _outcome(
    connection: Connection, function: Callable[..., Any], arguments: tuple[Any, ...], cancel: Cancel
) -> tuple[str, Any]:
    lock, due = threading.Lock(), 0.0

    def report(done: float) -> None:
        nonlocal due
        with lock:
            if time.monotonic() >= due:
                due = time.monotonic() + TICK / 2
                connection.send(("progress", done))

    try:
        return "result", function(Control(1, cancel, report), *arguments)
    except Exception as error:
        if known := disk_full(error) or (error if isinstance(error, NearspanError) else None):
            return "error", known
        if not isinstance(error, FileNotFoundError):  # which is how a task learns that its job was deleted
            log.exception("a call failed")
        return "error", InternalError(f"The work failed with {type(error).__name__}. The server's log has the details.")
