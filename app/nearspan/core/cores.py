"""How many cores this process may keep busy."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    """The cores that the process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


@cache
def cpu_quota(root: str = "/") -> float:
    """The least quota, in cores, of the process's control group and those above it. Infinite if there is none."""
    least = math.inf
    with suppress(OSError):
        for line in Path(root, "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:  # cgroup v2
                mount, files = "", ["cpu.max"]
            elif "cpu" in controllers.split(","):
                mount, files = "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # outside the container's view, or "max"
                    texts = [Path(root, "sys/fs/cgroup", mount, group, name).read_text() for name in files]
                    quota, period = map(int, " ".join(texts).split())
                    if quota > 0:
                        least = min(least, quota / period)
    return least
