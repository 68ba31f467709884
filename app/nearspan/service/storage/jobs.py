"""Job records, and the claims by which workers show that a task is running."""

import logging
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from nearspan.core.archive import sync_directory
from nearspan.core.fits import Status
from nearspan.errors import DamagedFile
from nearspan.service.storage.directory import DataDirectory, JobPaths, listing, move, parse_record, write_record
from nearspan.service.storage.errors import JobNotFinished, JobNotFound
from nearspan.service.storage.records import Batch, Build, JobRecord, JobStatus, Problem, now

log = logging.getLogger(__name__)

BUILD, SPLIT = "build", "split"  # a job's first task. A batch's others are named by their shards.
_SPLIT_SHARE = 0.05  # of a batch's progress


@dataclass(frozen=True)
class Jobs:
    directory: DataDirectory

    def create(
        self, dataset: str, version: str, index: str, work: Build | Batch, input: Path | None = None
    ) -> JobRecord:
        """A queued job, which takes over the staged folder `input`. Ids sort by age."""
        id = f"{time.time_ns() // 1000:014x}{secrets.token_hex(4)}"
        job = JobRecord(id=id, dataset=dataset, version=version, index=index, work=work)
        with self.directory.staging() as staging:
            paths = JobPaths(staging / id)
            paths.folder.mkdir()
            if input is not None:
                input.rename(paths.input)
            write_record(paths.record, job)
            (staging / "mark").touch()
            with self.directory.lock():
                move(staging / "mark", self.directory.unfinished(id))
                move(paths.folder, self.directory.job(id).folder)
        return job

    def get(self, id: str) -> JobRecord:
        try:
            return parse_record(JobRecord, self.directory.job(id).record.read_bytes(), f"job {id}")
        except FileNotFoundError:
            raise JobNotFound(f"There is no job {id!r}. It may have been deleted: see the list of jobs.") from None

    def each(self, ids: Iterable[str]) -> Iterator[JobRecord]:
        """The records of those that exist and can be read."""
        for id in ids:
            with suppress(JobNotFound, DamagedFile):
                yield self.get(id)

    def find(self, id: str) -> JobRecord | None:
        return next(self.each([id]), None)

    def unfinished(self) -> list[JobRecord]:
        return [job for job in self.each(self.directory.job_ids(unfinished=True)) if not job.finished]

    @contextmanager
    def changing(self, id: str) -> Iterator[JobRecord]:
        """The record, to change under the lock. That of a finished job stays as it is."""
        with self.directory.lock():
            job = self.get(id)
            before = job.model_copy(deep=True)
            yield job
            if not before.finished and job != before:
                self.directory.update(self.directory.job(id).record, job)

    def finish(self, id: str, status: JobStatus, error: Problem | None = None) -> None:
        """End a job, unless it has ended. `tidy` then frees its working files."""
        with suppress(JobNotFound), self.changing(id) as job:
            if not job.finished:
                self.count_statuses(job)
                job.final_progress = 1.0 if status == "succeeded" else self.progress(job)
                job.status, job.error, job.finished_at, job.attempts = status, error, now(), {}
                log.info("job %s", status, extra={"fields": {"job": id, "error": error and error.model_dump()}})

    def count_statuses(self, job: JobRecord) -> None:
        """Add to a batch's record, which is `changing`, the statuses of the shards fitted since, up to the first gap.

        So each shard counts once, however often it was fitted.
        """
        work, folder = job.work, self.directory.job(job.id).fits
        with suppress(Exception):  # the next shard is not there yet, or is damaged, which reading the result will say
            while isinstance(work, Batch):
                with (folder / shard_name(work.counted_shards)).open("rb") as file, np.load(file) as shard:
                    statuses = shard["status"]
                found = Counter({name: int((statuses == name).sum()) for name in get_args(Status)})
                work.statuses, work.counted_shards = dict(Counter(work.statuses) + found), work.counted_shards + 1

    def tidy(self) -> None:
        """Delete the working files of the jobs that have ended."""
        for id in self.directory.job_ids(unfinished=True):
            paths = self.directory.job(id)
            with self.directory.lock():  # a job that is being created has its mark before its record
                job, exists = self.find(id), paths.folder.exists()
            if job is not None and job.finished:
                folders = [paths.input, paths.vectors, paths.running, *([paths.fits] if job.error else [])]
                for folder in folders:
                    shutil.rmtree(folder, ignore_errors=True)
                with suppress(FileNotFoundError):  # the job may be deleted meanwhile
                    for leftover in (*paths.folder.glob(".*.tmp"), *paths.fits.glob(".*.tmp")):
                        leftover.unlink(missing_ok=True)
                if any(folder.exists() for folder in folders):  # a task has yet to notice, and is still writing
                    continue
            elif exists:
                continue
            self.directory.unfinished(id).unlink(missing_ok=True)

    def delete(self, id: str) -> None:
        with self.directory.lock():
            with suppress(DamagedFile):
                if not self.get(id).finished:
                    raise JobNotFinished(f"Job {id} has not ended. Cancel it first.")
            hidden = self.directory.withdraw(self.directory.job(id).folder)
        shutil.rmtree(hidden, ignore_errors=True)

    def tasks(self, job: JobRecord) -> list[str]:
        """What remains to be done of a job and could start now, in order."""
        if job.finished:
            return []
        if isinstance(job.work, Build):
            return [BUILD]
        paths = self.directory.job(job.id)
        if job.work.shards is None:
            return [SPLIT, *sorted(set(listing(paths.vectors)) - set(listing(paths.fits)))]
        return sorted(set(shard_names(job.work.shards)) - set(listing(paths.fits)))

    def progress(self, job: JobRecord) -> float:
        paths = self.directory.job(job.id)
        if job.finished:
            return job.final_progress
        if isinstance(job.work, Build):
            return _reported(paths.running / BUILD)
        if job.work.shards is None:
            return _SPLIT_SHARE * _reported(paths.running / SPLIT)
        running = {name: _reported(paths.running / name) for name in listing(paths.running) if name != SPLIT}
        done = running | dict.fromkeys(listing(paths.fits), 1.0)
        return min(_SPLIT_SHARE + (1 - _SPLIT_SHARE) * sum(done.values()) / job.work.shards, 1.0)

    def make_folders(self, job: JobRecord) -> None:
        """Those that its tasks write to. Call it under the lock, so that an ended job does not get them back."""
        paths = self.directory.job(job.id)
        for folder in (paths.running, *((paths.vectors, paths.fits) if isinstance(job.work, Batch) else ())):
            if not folder.exists():
                folder.mkdir()
                sync_directory(paths.folder)

    def is_claimed(self, id: str, task: str, seconds: float) -> bool:
        """Whether a worker showed within `seconds` that it runs the task."""
        try:
            return abs(time.time() - (self.directory.job(id).running / task).stat().st_mtime) < seconds
        except FileNotFoundError:
            return False

    def claim(self, id: str, task: str, progress: float) -> None:
        """Show that the task runs, and how far it has come. A full disk costs only the progress."""
        with suppress(OSError):
            path = self.directory.job(id).running / task
            path.touch()
            with path.open("r+") as file:
                file.write(f"{progress:.4f}")

    def release(self, id: str, task: str) -> None:
        (self.directory.job(id).running / task).unlink(missing_ok=True)


def shard_name(number: int) -> str:
    return f"{number:08d}.npz"


def shard_names(count: int) -> list[str]:
    return [shard_name(number) for number in range(count)]


def _reported(path: Path) -> float:
    try:
        return float(path.read_text())
    except (FileNotFoundError, ValueError):
        return 0.0
