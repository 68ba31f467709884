"""What the service's benchmarks share."""

import os
import socket
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nearspan.service import demo
from tests.servers import Cluster


def spectra():
    """The 498 USGS spectra if NEARSPAN_TEST_DATA names the folder of real data, and otherwise the demo library."""
    if folder := os.environ.get("NEARSPAN_TEST_DATA"):
        return np.load(Path(folder) / "data" / "usgs498.npz")["points"].astype(np.float64)
    return demo.library().points.astype(np.float64)


@contextmanager
def cluster(redis=False, **settings):
    with tempfile.TemporaryDirectory() as folder, Cluster(folder, redis, **settings) as running:
        yield running


def megabytes(process, field="VmRSS"):
    """The memory of a process and its children, now (VmRSS) or at the peak of each (VmHWM). Linux only."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in (process.popen.pid, *process.children()))
    return sum(int(status.partition(f"{field}:")[2].split()[0]) for status in statuses if field in status) / 1024


def processor_seconds(process):
    """The processor time so far of a process and its children, to a hundredth of a second. Linux only."""
    stats = (
        Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in (process.popen.pid, *process.children())
    )
    return sum(int(ticks) for stat in stats for ticks in stat.split()[11:15]) / os.sysconf("SC_CLK_TCK")


def settle(*processes):
    """Wait until they are idle. A server that has just become ready is still starting its child processes."""
    before = None
    while (now := sum(map(processor_seconds, processes))) != before:
        before = now
        time.sleep(0.2)


class Connection:
    """A keep-alive HTTP client that adds next to nothing to the time, so that ratios are the server's own."""

    def __init__(self, api):
        self.socket = socket.create_connection(("127.0.0.1", api.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def prepare(self, method, path, body=b""):
        """A function that sends this request, and returns the body of its reply."""
        request = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body

        def send():
            self.socket.sendall(request)
            status, length = self.replies.readline(), 0
            while (line := self.replies.readline()) != b"\r\n":
                length = int(line[15:]) if line.startswith(b"content-length:") else length
            reply = self.replies.read(length)
            assert status.startswith(b"HTTP/1.1 200"), reply
            return reply

        return send
