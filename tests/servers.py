"""Real nearspan and Redis processes on loopback, for tests and benchmarks.

with Cluster(tmp_path) as cluster:                  # embedded; `redis=True` adds a Redis
    api = cluster.api(demo=True, api_key="secret")  # keywords are settings; it returns when ready
    api.client.get("/v1/datasets")                  # an httpx client with the key. `api.url` is its address.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import redis

PATIENCE = 600  # seconds. A first start compiles the search, perhaps on a loaded machine.
NEARSPAN = [sys.executable, "-c", "from nearspan.cli import main; main()"]

needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")


def until(condition, what="the condition", seconds=PATIENCE, pause=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**settings):
    """This process's environment with just these nearspan settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEARSPAN_")}
    return inherited | {f"NEARSPAN_{name.upper()}": str(value) for name, value in settings.items() if value is not None}


class Process:
    """A command that can be killed and started again. All its output goes to `log`."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = command, log, env
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.env, cwd=self.log.parent)

    @property
    def output(self):
        return self.log.read_text()

    def children(self):
        """The ids of the processes that it started."""
        table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True).stdout
        return [int(pid) for pid, parent in map(str.split, table.splitlines()) if int(parent) == self.popen.pid]

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        """Ask it to end, and return its exit status."""
        self.popen.terminate()
        return self.popen.wait(PATIENCE)

    def wait_for(self, condition, what):
        def met():
            assert self.popen.poll() is None, f"it exited before {what}:\n{self.output[-3000:]}"
            with suppress(httpx.TransportError, redis.ConnectionError):
                return condition()

        until(met, what)
        return self


class Redis(Process):
    """A Redis that keeps nothing over a restart."""

    def __init__(self, folder, *options):
        port = free_port()
        self.url, self.client = f"redis://127.0.0.1:{port}/0", redis.Redis("127.0.0.1", port, retry=None)
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
        super().__init__(command, folder / "redis.log")

    def ready(self):
        return self.wait_for(self.client.ping, "Redis")

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)


class Api(Process):
    def __init__(self, log, settings, demo=False, prefix=()):
        port, key = free_port(), settings.get("api_key")
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        command = [*prefix, *NEARSPAN, "serve", "--port", str(port), *(["--demo"] if demo else [])]
        super().__init__(command, log, environment(**settings))

    def ready(self):
        return self.wait_for(lambda: self.client.get("/readyz").status_code == 200, "/readyz")


class Worker(Process):
    def __init__(self, log, settings, prefix=()):
        super().__init__([*prefix, *NEARSPAN, "worker"], log, environment(**settings))

    def start(self):
        self.starts = self.output.count("worker ready") + 1 if self.log.exists() else 1
        super().start()

    def ready(self):
        return self.wait_for(lambda: self.output.count("worker ready") >= self.starts, "the worker")


class Cluster:
    """Processes that share a data directory and, with `redis`, a Redis. Leaving the block kills them all."""

    def __init__(self, folder, redis=False, redis_options=(), **settings):
        self.folder = Path(folder)
        self.settings = {"data_dir": self.folder / "data", "index_wait_seconds": PATIENCE, **settings}
        self.data = Path(self.settings["data_dir"])
        self.processes = []
        self.redis = self._add(Redis(self.folder, *redis_options)).ready() if redis else None
        if redis:
            self.settings["redis_url"] = self.redis.url

    def api(self, demo=False, wait=True, prefix=(), **settings):
        api = self._add(Api(self._log("api"), self.settings | settings, demo, prefix))
        return api.ready() if wait else api

    def worker(self, wait=False, prefix=(), **settings):
        worker = self._add(Worker(self._log("worker"), self.settings | settings, prefix))
        return worker.ready() if wait else worker

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()
            if hasattr(process, "client"):
                process.client.close()

    def _log(self, name):
        return self.folder / f"{name}-{len(self.processes)}.log"

    def _add(self, process):
        self.processes.append(process)
        return process
