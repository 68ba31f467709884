"""The task that builds a version's indexes. It runs in a worker's child process."""

from typing import get_args

import numpy as np

from nearspan.core.control import Control
from nearspan.core.options import IndexOptions, Kind
from nearspan.indexes import structure
from nearspan.indexes.protocol import warm
from nearspan.library import uncertainty
from nearspan.library.index import Index
from nearspan.search import selection
from nearspan.service.jobs.changes import changed_index
from nearspan.service.settings import CORES
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import JobRecord
from nearspan.service.storage.store import Store

_BUILD_SHARE = 0.9  # of an index's progress. Saving is the rest.


def build(control: Control, store: Store, job: JobRecord) -> None:
    wanted = store.datasets.to_build(job) or []
    with store.directory.staging() as staging:
        files = {}
        for place, record in enumerate(wanted):
            part = control.part(place / len(wanted), (place + _BUILD_SHARE) / len(wanted))
            options = record.options.model_copy(update={"kind": record.kind})
            index = changed_index(part, store, job, record) or make_index(part, store, job, options)
            index.save(staging / record.id)
            files[record.id] = staging / record.id, index.nbytes
            del index
        store.datasets.built(job, files)


def make_index(control: Control, store: Store, job: JobRecord, options: IndexOptions) -> Index:
    return Index(
        *PointSet.load(store.directory.points(job.dataset, job.version)),
        memory_limit=store.settings.max_index_bytes,
        threads=store.settings.worker_threads or CORES,
        progress=control.progress,
        cancel=control.cancel,
        **options.model_dump(),
    )


def warm_up(control: Control | None = None) -> None:
    """Load the kernels of `select` and of every index kind, or compile them."""
    selection.compile_kernels()
    uncertainty.warm()
    for dtype in (np.float64, np.float32):
        for kind in get_args(Kind):
            warm(structure(kind), np.dtype(dtype))
        Index(np.eye(3, dtype=dtype), kind="graph").query([3.0, 2.0, 1.0], 2, "simplex")  # for the report's kernels
