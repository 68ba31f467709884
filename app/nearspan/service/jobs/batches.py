"""The tasks of a batch: cutting its file into shards, and fitting one shard. They run in a worker's child process."""

import json
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from nearspan.core.arrays import Points
from nearspan.core.control import Control
from nearspan.core.fits import Fits
from nearspan.core.options import QueryOptions
from nearspan.errors import DamagedFile, NearspanError
from nearspan.formats import Source, Table, save_fits, stream_vectors, values_per_vector
from nearspan.formats.writers.maps import band_names
from nearspan.library.first_pass import first_pass
from nearspan.library.index import Index
from nearspan.service.jobs.builds import make_index
from nearspan.service.jobs.files import first_vectors
from nearspan.service.settings import CORES
from nearspan.service.storage.directory import DataDirectory
from nearspan.service.storage.jobs import shard_name
from nearspan.service.storage.loaded import IndexKey, LoadedIndexes
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import Batch, JobRecord
from nearspan.service.storage.selected import SelectedPoints
from nearspan.service.storage.store import Store

PART_NAMES = "names.json"
_SHARD_SECONDS = 0.5  # long beside a task's overhead, and short enough to share out evenly and to redo
_SHARD_VALUES = 2_000_000  # in its vectors or its fits, which bounds a worker's memory
_MOST_SHARDS = 2_000  # however slow the vectors, unless `_SHARD_VALUES` needs more
_SAMPLE = 256


def staged_source(folder: Path, name: str) -> Source:
    """The files of an upload, which are stored under the names of their form fields or, if several, by number."""
    if (folder / PART_NAMES).exists():
        names = enumerate(json.loads((folder / PART_NAMES).read_bytes()))
        return Source(folder, name, parts=tuple(Source(folder / str(number), each) for number, each in names))
    header, groups = (path if path.exists() else None for path in (folder / "envi_header", folder / "groups_file"))
    return Source(folder / "file", name, header, groups)


def split(control: Control, store: Store, job: JobRecord) -> None:
    """Cut the file into shards, which other workers may take as they appear."""
    work, paths = _batch(job), store.directory.job(job.id)
    source = staged_source(paths.input, work.file_name)
    limits = store.settings.read_limits("vectors")
    if work.select is not None and work.selection is None:
        selection = _select(control.part(0.0, 0.5), store, job, source, work.select)
        bands = None if work.image is None else band_names(_index(control, store, job), selection.indices)
        with store.jobs.changing(job.id) as record:
            if (stored := _batch(record)).selection is None:  # or else a twin of this task was first
                stored.selection, stored.bands = selection, bands
            work.selection = stored.selection
    if work.select is not None:
        control = control.part(0.5, 1.0)
    rows = work.rows
    if rows is None:
        rows = _shard_rows(control, store, job, first_vectors(control, source, work.read_options, limits, _SAMPLE))
        with store.jobs.changing(job.id) as record:
            rows = _batch(record).rows = _batch(record).rows or rows
    for number, chunk in enumerate(stream_vectors(source, work.read_options, limits, rows)):
        name = shard_name(number)
        if not (paths.vectors / name).exists() and not (paths.fits / name).exists():
            PointSet(chunk.values, chunk.labels, None, chunk.dimensions).save(paths.vectors / name)
        control.report(chunk.done)
    with store.jobs.changing(job.id) as record:
        _batch(record).shards, _batch(record).reading = number + 1, chunk.reading
    shutil.rmtree(paths.input, ignore_errors=True)


def fit_shard(control: Control, store: Store, job: JobRecord, name: str) -> None:
    paths = store.directory.job(job.id)
    shard = PointSet.load(paths.vectors / name)
    fits = _fit(control, store, job, shard, _batch(job).options)
    save_fits(paths.fits / name, replace(fits, vector_labels=shard.labels))
    (paths.vectors / name).unlink(missing_ok=True)


def _select(control: Control, store: Store, job: JobRecord, source: Source, k: int) -> SelectedPoints:
    work, limits, index = _batch(job), store.settings.read_limits("vectors"), _index(control, store, job)
    dimensions = first_vectors(control, source, work.read_options, limits, _SAMPLE).dimensions
    rows, done = max(_SHARD_VALUES // index.points.shape[1], 1), 0.0

    def chunks() -> Iterator[Points]:
        nonlocal done
        for chunk in stream_vectors(source, work.read_options, limits, rows):
            control.report(done := max(done, chunk.done))
            yield chunk.values

    return SelectedPoints.of(first_pass(index, chunks, dimensions, k, dict(work.options), control.cancel))


def _shard_rows(control: Control, store: Store, job: JobRecord, sample: Table) -> int:
    """How many vectors make a shard, from the time that the first few take."""
    options = _batch(job).options
    limit = _SHARD_SECONDS / 4 if options.time_limit is None else min(options.time_limit, _SHARD_SECONDS / 4)
    m, d = sample.values.shape
    for count in (1, 4, 16, 64, _SAMPLE):  # the first only loads the index and the compiled code
        part = PointSet(sample.values[:count], None, None, sample.dimensions)
        start = time.monotonic()
        fits = _fit(control.silent(), store, job, part, options.model_copy(update={"time_limit": limit}))
        seconds = time.monotonic() - start
        if count > 1 and (seconds > _SHARD_SECONDS / 50 or count >= m):
            break
    by_time = _SHARD_SECONDS * len(part.points) / max(seconds, 1e-6)
    by_count = m / max(sample.done, 1e-9) / _MOST_SHARDS
    longest = max(map(len, _index(control, store, job).labels or ()), default=0)
    by_memory = _SHARD_VALUES / max(d, values_per_vector(options, d, len(fits.group_names or ()), longest))
    return max(int(min(max(by_time, by_count), by_memory)), 1)


def _fit(control: Control, store: Store, job: JobRecord, shard: PointSet, options: QueryOptions) -> Fits:
    settings = store.settings
    if (selection := _batch(job).selection) is not None:
        options = options.model_copy(update={"only": selection.indices})
    return _index(control, store, job).query(
        shard.points,
        family=_batch(job).family,
        dimensions=shard.dimensions,
        threads=settings.worker_threads or (CORES if settings.redis_url is None else 1),
        progress=control.progress,
        cancel=control.cancel,
        **options.model_dump(),
    )


def _index(control: Control, store: Store, job: JobRecord) -> Index:
    """The batch's index. If its file is damaged, this process builds its own and goes on."""
    loaded = _loaded(store.directory, store.settings.index_cache_bytes)
    key = IndexKey(job.dataset, job.version, job.index)
    if (index := loaded.peek(key)) is not None:
        return index
    in_use = {IndexKey(other.dataset, other.version, other.index) for other in store.jobs.unfinished()}
    for idle in set(loaded.keys()) - in_use:
        loaded.drop(idle)
    loaded.measure(math.inf)
    record = store.datasets.get(job.dataset).current.indexes.get(job.index)
    try:
        return loaded.get(key)
    except (DamagedFile, FileNotFoundError):
        if record is not None and record.status == "ready":
            with suppress(NearspanError):
                store.datasets.rebuild(job.dataset, job.version, record)
    index = make_index(control.silent(), store, job, _batch(job).index_options)
    loaded.put(key, index)
    return index


@cache
def _loaded(directory: DataDirectory, limit: int) -> LoadedIndexes:
    return LoadedIndexes(directory, limit)


def _batch(job: JobRecord) -> Batch:
    assert isinstance(job.work, Batch)
    return job.work
