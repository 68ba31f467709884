"""Running one task to its end, whatever the queue delivered: twice, late, or for a job that has gone."""

import logging
import threading
from contextlib import suppress

from nearspan.errors import Cancelled, NearspanError
from nearspan.service.jobs import batches, builds
from nearspan.service.jobs.child import Child, ChildDied
from nearspan.service.storage.errors import JobNotFound, disk_full
from nearspan.service.storage.jobs import BUILD, SPLIT
from nearspan.service.storage.records import Batch, JobRecord, Problem, now
from nearspan.service.storage.store import Store

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
_TOO_MANY = Problem(
    code=ChildDied.code,
    message=f"Its worker died {MOST_ATTEMPTS} times on the same task, perhaps for lack of memory. "
    "Give the workers more memory, and start the job again.",
)


class TaskRunner:
    """Runs tasks in a child process, one at a time. Its methods block."""

    def __init__(self, store: Store, stopping: threading.Event) -> None:
        self.child = Child(store.settings.log_level)
        self._store, self._jobs, self._stopping = store, store.jobs, stopping

    def run(self, id: str, task: str) -> bool:
        """Run a task if it is still to do and no other worker has it. Says whether it was started."""
        try:
            job = self._start(id, task)
            if job is None:
                return False
            while job is not None and not self._attempt(job, task):
                job = self._start(id, task)
        except JobNotFound:
            return False
        except OSError as error:
            if (full := disk_full(error)) is None:
                raise
            self._store.datasets.stop(id, "failed", Problem.of(full))
        return True

    def _start(self, id: str, task: str) -> JobRecord | None:
        """Count the attempt before making it, so that a task that kills its worker cannot kill them all."""
        with self._store.directory.lock():
            job = self._jobs.get(id)
            taken = self._jobs.is_claimed(id, task, self._store.settings.lease_seconds / 3)
            if taken or self._stopping.is_set() or task not in self._jobs.tasks(job):
                return None
            if job.attempts.get(task, 0) >= MOST_ATTEMPTS:
                self._store.datasets.stop(id, "failed", _TOO_MANY)
                return None
            with self._jobs.changing(id) as job:
                left = set(self._jobs.tasks(job))
                job.attempts = {name: count for name, count in job.attempts.items() if name in left}
                job.attempts[task] = job.attempts.get(task, 0) + 1
                job.status, job.started_at = "running", job.started_at or now()
                self._jobs.count_statuses(job)
            self._jobs.make_folders(job)
            self._jobs.claim(id, task, 0.0)
        log.info("task started", extra={"fields": {"job": id, "task": task, "attempt": job.attempts[task]}})
        return job

    def _attempt(self, job: JobRecord, task: str) -> bool:
        """False if the child died, and the task should be tried again."""

        def wanted(progress: float) -> bool:
            self._jobs.claim(job.id, task, progress)
            record = self._jobs.find(job.id)
            return record is not None and not record.finished and not self._stopping.is_set()

        try:
            if task in (BUILD, SPLIT):
                self.child.call(builds.build if task == BUILD else batches.split, self._store, job, wanted=wanted)
            else:
                self.child.call(batches.fit_shard, self._store, job, task, wanted=wanted)
        except ChildDied:
            log.warning("a task's process died", extra={"fields": {"job": job.id, "task": task}})
            return False
        except Cancelled:  # a worker that is shutting down has not used up an attempt
            with self._jobs.changing(job.id) as record:
                record.attempts[task] = job.attempts[task] - 1
        except NearspanError as error:
            if task in self._jobs.tasks(self._jobs.get(job.id)):  # or else a twin did it, and took its input away
                self._store.datasets.stop(job.id, "failed", Problem.of(error))
        finally:
            self._jobs.release(job.id, task)
        return True


def next_tasks(store: Store, id: str) -> list[str]:
    """What remains of a job. A batch with nothing left ends here, and a job that has ended frees its files."""
    job = store.jobs.find(id)
    tasks = [] if job is None else store.jobs.tasks(job)
    if job is not None and not tasks:
        if isinstance(job.work, Batch):
            store.jobs.finish(id, "succeeded")
        store.jobs.tidy()
        with suppress(NearspanError):
            store.datasets.prune(job.dataset)
    return tasks
