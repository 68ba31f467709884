"""What many tiny datasets cost at start and at rest, in processor time: python -m benchmarks.service_datasets"""

import os
import shutil
import time
from pathlib import Path

import numpy as np

from benchmarks.service_common import cluster
from nearspan.core.control import Control
from nearspan.service.jobs.builds import build
from nearspan.service.settings import Settings
from nearspan.service.storage.directory import DATASET_RECORD
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.store import Store
from tests.service.api.calls import metric

_REST_SECONDS = 30


def processor_seconds(process):
    fields = Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def add(store, name):
    points = PointSet(np.eye(3), None, None, None)
    with store.directory.staging() as folder:
        points.save(folder / "points")
        job = store.datasets.put(name, points.version(), folder / "points", replace=False)[1]
    build(Control(), store, job)
    store.jobs.tidy()


def copy(store, original, name):
    """Far quicker than an upload, which syncs each file."""
    folder = shutil.copytree(store.directory.dataset(original), store.directory.dataset(name))
    record = store.datasets.get(original).model_copy(update={"name": name})
    (folder / DATASET_RECORD).write_text(record.model_dump_json())


def main():
    with cluster() as running:
        store = Store.open(Settings(data_dir=running.data))
        add(store, "set0")
        for count in (1, 500, 5000):
            for number in range(len(store.directory.dataset_names()), count):
                copy(store, "set0", f"set{number}")
            api = running.api()
            start = processor_seconds(api)
            assert metric(api.client, "nearspan_index_cache_indexes") == count
            time.sleep(5)
            before = processor_seconds(api)
            time.sleep(_REST_SECONDS)
            share = (processor_seconds(api) - before) / _REST_SECONDS
            print(f"{count:,} datasets: {start:.1f} s to /readyz, and {share:.1%} of a core at rest", flush=True)
            api.stop()


if __name__ == "__main__":
    main()
