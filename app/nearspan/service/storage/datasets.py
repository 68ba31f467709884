"""Dataset records, and every change to them.

Each change writes files first, then the job that will work on them, and last the record that makes them visible.
So a crash leaves at worst files that nothing names, which `prune` deletes, or a job that nothing names, which ends
as cancelled when it runs.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from nearspan.core.options import IndexOptions
from nearspan.errors import DamagedFile, LimitExceeded
from nearspan.library.memory import check_memory
from nearspan.service.storage.directory import DATASET_RECORD, DataDirectory, move, parse_record, write_record
from nearspan.service.storage.errors import Conflict, DatasetExists, DatasetNotFound
from nearspan.service.storage.jobs import Jobs
from nearspan.service.storage.records import (
    AUTO,
    Build,
    DatasetRecord,
    IndexRecord,
    JobRecord,
    JobStatus,
    Problem,
    Version,
    now,
)

log = logging.getLogger(__name__)

SUPERSEDED = Problem(code="cancelled", message="Its dataset or index was deleted or replaced.")


@dataclass(frozen=True)
class Datasets:
    directory: DataDirectory
    jobs: Jobs
    max_index_bytes: int

    def content(self, name: str) -> bytes:
        try:
            with _record_path(self.directory, name).open("rb", buffering=0) as file:
                return file.read()
        except FileNotFoundError:
            raise DatasetNotFound(f"There is no dataset {name!r}. Upload it, or see the list of datasets.") from None

    def get(self, name: str) -> DatasetRecord:
        """The record as it is on disk now. The object is shared: never change it."""
        return parse_dataset(self.content(name), name)

    def find(self, name: str) -> DatasetRecord | None:
        with suppress(DatasetNotFound):
            return self.get(name)
        return None

    def each(self, names: Iterable[str] | None = None) -> Iterator[DatasetRecord]:
        """The records that can be read, of these datasets or of all."""
        for name in self.directory.dataset_names() if names is None else names:
            with suppress(DatasetNotFound, DamagedFile):
                yield self.get(name)

    def put(
        self, name: str, version: Version, points: Path, replace: bool, input: Path | None = None
    ) -> tuple[Version, JobRecord]:
        """Store the staged file `points` under `name`. Returns the version with that content, and its build.

        A new build takes over the staged folder `input`.
        """
        with self.directory.lock():
            if self.find(name) is None:
                return self._create(name, version, points)
            record = self._copy(name)
            known = next((each for each in record.versions if each.id == version.id), None)
            if known is not None:
                version = known
                if replace and known is record.current:
                    record.pending = None
            elif not replace:
                raise DatasetExists(
                    f"The dataset {name!r} exists with other content. Add ?replace=true, or choose another name."
                )
            else:
                version.indexes = self._plan_again(version, record.current)
                if any(index.status == "ready" for index in record.current.indexes.values()):
                    record.pending = version
                else:
                    record.current, record.pending = version, None
            move(points, self.directory.points(name, version.id))  # for known content, this mends a damaged file
            job = self._build(name, version, list(version.indexes) if known is None else [AUTO], input)
            self._save(record)
            return version, job

    def change(
        self, name: str, base: str, version: Version, points: Path, input: Path
    ) -> tuple[Version, JobRecord] | None:
        """`put` for a version that was made from `base`. None unless that is still the only version."""
        with self.directory.lock():
            if [each.id for each in self.get(name).versions] != [base]:
                return None
            return self.put(name, version, points, True, input)

    def add_index(self, name: str, options: IndexOptions) -> JobRecord:
        """The job that builds the index, or that built it."""
        with self.directory.lock():
            record = self._copy(name)
            if record.pending is not None:
                raise record.being_replaced()
            index = self._plan(record.current, options)
            record.current.indexes.setdefault(index.id, index)
            job = self._build(name, record.current, [index.id])
            self._save(record)
            return job

    def rebuild(self, name: str, version: str, index: IndexRecord) -> JobRecord | None:
        """Build again an index whose file is damaged or missing, unless the record has moved on since `index`."""
        with self.directory.lock():
            record = self._copy(name)
            if record.current.id != version or record.current.indexes.get(index.id) != index:
                return None
            log.warning("rebuilding a damaged or missing index", extra={"fields": {"dataset": name, "index": index.id}})
            record.current.indexes[index.id].status = "failed"
            job = self._build(name, record.current, [index.id])
            self._save(record)
            return job

    def delete_index(self, name: str, id: str) -> None:
        with self.directory.lock():
            record = self._copy(name)
            record.current.index(id)
            if id == AUTO:
                raise Conflict("Every dataset keeps its auto index. Delete the dataset to free it.")
            for version in record.versions:
                version.indexes.pop(id, None)
            self._save(record)

    def delete(self, name: str) -> None:
        """Delete a dataset and cancel its jobs. Finished batches keep their results."""
        with self.directory.lock():
            if not self.directory.dataset(name).exists():
                self.get(name)
            hidden = self.directory.withdraw(self.directory.dataset(name))
        shutil.rmtree(hidden, ignore_errors=True)  # first, since the disk may be full
        self.prune(name)

    def to_build(self, job: JobRecord) -> list[IndexRecord] | None:
        """The indexes that a build has yet to make, or None if it is no longer wanted."""
        record = self.find(job.dataset)
        own = [] if record is None else _indexes_of(record, job)
        return [index for index in own if index.status == "building"] if own else None

    def built(self, job: JobRecord, files: dict[str, tuple[Path, int]]) -> None:
        """Publish a build's staged files, given by index id with their sizes in memory, and end the job."""
        with self.directory.lock():
            wanted = None if self.jobs.get(job.id).finished else self.to_build(job)
            if wanted is None:
                self.jobs.finish(job.id, "cancelled", SUPERSEDED)
                return
            record = self._copy(job.dataset)
            for index in _indexes_of(record, job):
                if index.status == "building":
                    path, index.bytes = files[index.id]
                    move(path, self.directory.index(job.dataset, job.version, index.id))
                    index.status = "ready"
            if record.pending is not None and record.pending.id == job.version:
                record.current, record.pending = record.pending, None
            self._save(record)
            self.jobs.finish(job.id, "succeeded")

    def stop(self, id: str, status: JobStatus, problem: Problem) -> None:
        """Fail or cancel a job that has not ended, and give up what it was building."""
        with self.directory.lock():
            job = self.jobs.get(id)
            if job.finished:
                return
            wanted = None
            with suppress(DamagedFile):
                wanted = self.to_build(job)
            if wanted:
                record = self._copy(job.dataset)
                if record.current.id != job.version:
                    record.pending = None
                for index in _indexes_of(record, job):
                    index.status, index.error = "failed", problem
                    if index.is_given_up and status == "cancelled":
                        del record.current.indexes[index.id]
                self.directory.update(_record_path(self.directory, job.dataset), record)
            self.jobs.finish(id, status, problem)

    def has_spare_files(self, record: DatasetRecord) -> bool:
        """Whether the dataset's folder holds files that its record does not name. A batch may still need them."""
        return bool(self._spare_files(record.name, _indexes_in(record)))

    def prune(self, name: str) -> None:
        """Cancel the jobs that the dataset no longer wants, and delete the files that nothing needs."""
        with self.directory.lock():
            record = self.find(name)
            used = set()
            for job in self.jobs.unfinished():
                if job.dataset != name:
                    continue
                if record is None or (isinstance(job.work, Build) and not _indexes_of(record, job)):
                    self.jobs.finish(job.id, "cancelled", SUPERSEDED)
                else:  # a batch ends on the version that it began with
                    used.add((job.version, job.index))
            if record is not None:
                for path in self._spare_files(name, used | _indexes_in(record)):
                    path.unlink()

    def _spare_files(self, name: str, used: set[tuple[str, str]]) -> list[Path]:
        """The files that none of these indexes, given by version and id, needs."""
        keep = {self.directory.index(name, *each) for each in used}
        keep |= {self.directory.points(name, version) for version, _ in used}
        paths = self.directory.dataset(name).iterdir()
        return [path for path in paths if path.suffix in (".points", ".index", ".tmp") and path not in keep]

    def _create(self, name: str, version: Version, points: Path) -> tuple[Version, JobRecord]:
        folder = self.directory.dataset(name)
        if folder.exists():
            raise DamagedFile(f"The record of dataset {name!r} is missing. Restore it from a backup, or delete it.")
        version.indexes = {AUTO: self._plan(version, IndexOptions())}
        with self.directory.staging() as staging:
            staged = staging / folder.name
            staged.mkdir()
            points.rename(staged / self.directory.points(name, version.id).name)
            record = DatasetRecord(name=name, current=version, first_created_at=now())
            job = self._build(name, version, [AUTO])
            write_record(staged / DATASET_RECORD, record)
            move(staged, folder)
        return version, job

    def _plan(self, version: Version, options: IndexOptions) -> IndexRecord:
        """The same options give the same id, such as graph or induced-flat-2."""
        id = "-".join(str(value) for value in options.model_dump(exclude_none=True).values())
        try:
            kind = check_memory(version.n, version.d, options, self.max_index_bytes)
        except LimitExceeded as error:
            raise LimitExceeded(f"Index {id!r} is too large (NEARSPAN_MAX_INDEX_BYTES). {error}") from None
        return IndexRecord(id=id, kind=kind, options=options)

    def _plan_again(self, version: Version, old: Version) -> dict[str, IndexRecord]:
        """The indexes of `old`, for the version that replaces it."""
        planned = {}
        for id, index in old.indexes.items():
            try:
                if not index.is_given_up:
                    planned[id] = self._plan(version, index.options)
            except LimitExceeded as error:
                if id == AUTO:
                    raise
                raise LimitExceeded(
                    f"The new points would need the dataset's index {id!r} too. Delete that index, and then try "
                    f"again. {error}"
                ) from None
        return planned

    def _build(self, name: str, version: Version, ids: list[str], input: Path | None = None) -> JobRecord:
        """The job that builds or built these indexes. It is a new one if they have none, or it failed."""
        first = version.indexes[ids[0]]
        job = self.jobs.find(first.job) if first.job else None
        if job is None or first.status == "failed" or (first.status == "building" and job.finished):
            job = self.jobs.create(name, version.id, first.id, Build(), input)
            for id in ids:
                index = version.indexes[id]
                index.job, index.error, index.status = job.id, None, "ready" if index.status == "ready" else "building"
        return job

    def _copy(self, name: str) -> DatasetRecord:
        return self.get(name).model_copy(deep=True)

    def _save(self, record: DatasetRecord) -> None:
        if record != self.get(record.name):
            self.directory.update(_record_path(self.directory, record.name), record)
            self.prune(record.name)


@lru_cache(maxsize=1024)
def parse_dataset(content: bytes, name: str) -> DatasetRecord:
    return parse_record(DatasetRecord, content, f"dataset {name!r}")


@lru_cache(maxsize=1024)
def _record_path(directory: DataDirectory, name: str) -> Path:
    return directory.dataset(name) / DATASET_RECORD


def _indexes_in(record: DatasetRecord) -> set[tuple[str, str]]:
    return {(version.id, id) for version in record.versions for id in version.indexes}


def _indexes_of(record: DatasetRecord, job: JobRecord) -> list[IndexRecord]:
    return [index for version in record.versions for index in version.indexes.values() if index.job == job.id]
