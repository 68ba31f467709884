"""/v1/jobs: following, cancelling and deleting jobs, and a batch's result."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from itertools import islice, takewhile
from pathlib import Path as FilePath
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import AwareDatetime, Field

from nearspan.core.options import Family, QueryOptions
from nearspan.errors import DamagedFile
from nearspan.formats import Reading, ResultFormat
from nearspan.formats.writers.maps import MapFormat
from nearspan.service.api.common import Cursor, PageSize, Wait, binary, download, encode, json_reply, staging
from nearspan.service.api.errors import problems
from nearspan.service.api.service import Service, service_of
from nearspan.service.jobs import files
from nearspan.service.jobs.runner import next_tasks
from nearspan.service.storage.directory import NAME
from nearspan.service.storage.errors import Conflict, JobNotFinished
from nearspan.service.storage.jobs import shard_names
from nearspan.service.storage.records import Batch, JobRecord, JobStatus, Problem, Record
from nearspan.service.storage.selected import SelectedPoints

router = APIRouter(tags=["jobs"])

JobId = Annotated[str, Path(pattern=NAME, description="The job's id.", examples=["0657d3c1a9e2f47c1d90ab"])]
ShadeNormalise = Annotated[bool, Query(description="In maps: fractions add up to 1 without the origin.")]

_BINARY = "application/octet-stream"
_MEDIA_TYPES = {"csv": "text/csv", "parquet": _BINARY, "npz": _BINARY, "tif": _BINARY, "envi": _BINARY}
_FORMATS = "npz has the arrays of the library's Fits. tif and envi (a zip) are a cube's maps."


class Job(Record):
    """An index build or a batch."""

    id: str
    kind: Literal["build", "batch"]
    status: JobStatus
    progress: float = Field(ge=0, le=1)
    error: Problem | None
    """Why it failed or was cancelled."""
    dataset: str
    dataset_version: str
    index: str
    """The id of the index that it builds or uses."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    family: Family | None = None
    """For a batch."""
    options: QueryOptions | None = None
    """For a batch."""
    select: int | None = None
    """For a batch: the most points to select for the whole file, by aic, before each vector is fitted by those."""
    selection: SelectedPoints | None = None
    """For a batch with select, once they are selected."""
    file_name: str | None = None
    """For a batch."""
    reading: Reading | None = None
    """For a batch: how its file was read, once it has been read to the end."""
    notes: list[str] = Field(default_factory=list)
    """For a batch: what was converted, resampled, left out or paired by position, a sentence each."""
    statuses: dict[str, int] | None = None
    """For a batch: how many vectors have each status so far."""
    bands: list[str] | None = None
    """For a batch on a cube that can be had as maps: the groups, or else the points, that get one."""

    @classmethod
    def of(cls, service: Service, job: JobRecord) -> Self:
        jobs = service.store.jobs
        progress = jobs.progress(job)
        if not job.finished and (later := jobs.find(job.id) or job) != job:  # the files that held it may have gone
            job, progress = later, max(progress, jobs.progress(later))
        return cls.model_validate({**dict(job), **dict(job.work), "dataset_version": job.version, "progress": progress})


class ThinnedMap(Record):
    name: str
    values: list[list[float | None]]
    """Line by line, with null where there is no fit or it is rejected."""


class MapList(Record):
    items: list[ThinnedMap]
    """The fractions of the job's `bands`, then any origin and intercept, and last the distance."""
    step: int
    """Every step-th sample of every step-th line is given."""


class JobList(Record):
    items: list[Job]
    next: str | None
    """The cursor of the next page, if there is one."""


async def follow(request: Request, job: JobRecord, wait: float) -> Job:
    """Queue a job, and describe it when it has ended or after `wait` seconds."""
    service = service_of(request)
    await service.start(job)
    return Job.of(service, await service.wait(request, job.id, wait))


@router.get("/v1/jobs")
def list_jobs(
    request: Request,
    dataset: Annotated[str | None, Query(description="Only this dataset's jobs.")] = None,
    status: Annotated[JobStatus | None, Query(description="Only the jobs in this state.")] = None,
    kind: Annotated[Literal["build", "batch"] | None, Query(description="Only the jobs of this kind.")] = None,
    since: Annotated[AwareDatetime | None, Query(description="Only the jobs made at this time or later.")] = None,
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> JobList:
    """The jobs, newest first."""
    service = service_of(request)
    ids = service.store.directory.job_ids(unfinished=status in ("queued", "running"))
    jobs = service.store.jobs.each(id for id in reversed(ids) if not cursor or id < cursor)
    recent = takewhile(lambda job: since is None or job.created_at >= since, jobs)

    def is_wanted(job: JobRecord) -> bool:
        return dataset in (None, job.dataset) and status in (None, job.status) and kind in (None, job.work.kind)

    page = list(islice(filter(is_wanted, recent), limit + 1))
    items = [Job.of(service, job) for job in page[:limit]]
    return JobList(items=items, next=items[-1].id if len(page) > limit else None)


@router.get("/v1/jobs/{id}", responses=problems(404))
async def get_job(request: Request, id: JobId, wait: Wait = 0) -> Job:
    """A job's status and progress."""
    service = service_of(request)
    return Job.of(service, await service.wait(request, id, wait))


@router.post("/v1/jobs/{id}/cancel", responses=problems(404, 507))
def cancel_job(request: Request, id: JobId) -> Job:
    """Stop a job and discard its work. A job that has ended stays as it is."""
    service = service_of(request)
    service.store.datasets.stop(id, "cancelled", Problem(code="cancelled", message="The job was cancelled."))
    next_tasks(service.store, id)
    return Job.of(service, service.store.jobs.get(id))


@router.delete("/v1/jobs/{id}", status_code=204, responses=problems(404, 409))
def delete_job(request: Request, id: JobId) -> None:
    """Delete a job that has ended, with its result."""
    service_of(request).store.jobs.delete(id)


@router.get(
    "/v1/jobs/{id}/result",
    response_class=Response,
    responses=binary(*_MEDIA_TYPES.values()) | problems(404, 409, 507),
)
async def get_job_result(
    request: Request,
    id: JobId,
    format: Annotated[Literal[ResultFormat, MapFormat], Query(description=_FORMATS)] = "csv",
    wide: Annotated[
        bool, Query(description="In csv and parquet: a column for each point that any vector uses.")
    ] = False,
    shade_normalise: ShadeNormalise = False,
    wait: Wait = 0,
) -> Response:
    """A batch's answers, in the order of its vectors."""
    service, result = service_of(request), files.ResultOptions(format, wide, shade_normalise)
    async with _reading_result(request, id, result, wait) as (job, shards, staged):
        target = staged / "result"
        await service.in_child(files.write_result, shards, job.work, result, target, request=request)
        return download(target, f"{job.dataset}-{id}.{'zip' if format == 'envi' else format}", _MEDIA_TYPES[format])


@router.get("/v1/jobs/{id}/maps", response_model=MapList, responses=problems(404, 409, 507))
async def get_job_maps(
    request: Request, id: JobId, shade_normalise: ShadeNormalise = False, wait: Wait = 0
) -> Response:
    """A cube's maps, thinned to a size for looking at. The result has them whole."""
    service, result = service_of(request), files.ResultOptions("envi", False, shade_normalise)
    async with _reading_result(request, id, result, wait) as (job, shards, staged):
        step, maps = await service.in_child(files.thinned_maps, shards, job.work, result, staged, request=request)
    items = [{"name": name, "values": values} for name, values in maps]
    return json_reply(await asyncio.to_thread(encode, {"items": items, "step": step}))


@asynccontextmanager
async def _reading_result(
    request: Request, id: str, result: files.ResultOptions, wait: float
) -> AsyncIterator[tuple[JobRecord, list[FilePath], FilePath]]:
    """A batch that can give this result, with its shards and a staging folder."""
    service = service_of(request)
    job = await service.wait(request, id, wait)
    if not isinstance(job.work, Batch):
        raise Conflict(f"Job {id} builds an index. Only a batch has a result.")
    result.check(job.work)
    if not job.finished:
        raise JobNotFinished(f"Job {id} is {job.status}. Add ?wait=SECONDS, or ask again when it has succeeded.")
    if job.error is not None:
        raise Conflict(f"Job {id} has no result, as its status is {job.status}: {job.error.message}")
    folder = service.store.directory.job(id).fits
    async with staging(service) as staged:
        try:
            yield job, [folder / name for name in shard_names(job.work.shards or 0)], staged
        except DamagedFile:
            await asyncio.to_thread(service.store.jobs.get, id)  # deleted meanwhile is a 404, and no damage
            raise
