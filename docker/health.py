"""The containers' health checks: `health.py api` and `health.py worker` exit with 0 if all is well."""

import os
import sys
from http.client import HTTPConnection


def api() -> None:
    """It answers queries at full speed."""
    port = os.environ.get("NEARSPAN_PORT", "")  # which Kubernetes may set to tcp://...
    connection = HTTPConnection("127.0.0.1", int(port) if port.isdecimal() else 8000, timeout=5)
    connection.request("GET", "/readyz")
    reply = connection.getresponse()
    if reply.status != 200:
        sys.exit(reply.read().decode())


def worker() -> None:
    """It can take jobs and store their results. A worker that has died has already stopped its container."""
    from redis import Redis

    Redis.from_url(os.environ["NEARSPAN_REDIS_URL"], socket_timeout=5, socket_connect_timeout=5).ping()
    if not os.access(os.environ["NEARSPAN_DATA_DIR"], os.W_OK):
        sys.exit("The data directory is not writable.")


{"api": api, "worker": worker}[sys.argv[1]]()
