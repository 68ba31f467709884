"""/v1/datasets: uploading, describing and deleting point sets."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request
from pydantic import ConfigDict, Field, StrictFloat, StrictInt, StrictStr

from nearspan.core.options import Options
from nearspan.formats import Reading, ReadOptions
from nearspan.service.api.bodies import JsonRoute, PointRows
from nearspan.service.api.common import Cursor, DatasetName, PageSize, Upload, Wait, staging
from nearspan.service.api.errors import problems
from nearspan.service.api.indexes import IndexInfo
from nearspan.service.api.jobs import Job, follow
from nearspan.service.api.service import service_of
from nearspan.service.jobs import files
from nearspan.service.storage.metadata import cached_records
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import AUTO, DatasetRecord, IndexStatus, JobRecord, Record, Version

router = APIRouter(tags=["datasets"])

Replace = Annotated[bool, Query(description="Replace other content under this name, once its indexes are built.")]
NameList = Annotated[list[StrictStr | StrictInt | StrictFloat], Field(fail_fast=True)]

POINTS_EXAMPLE: dict[str, Any] = {
    "points": [[0.04, 0.08, 0.45], [0.18, 0.24, 0.31], [0.06, 0.04, 0.01]],
    "labels": ["grass", "loam", "lake"],
    "groups": ["vegetation", "soil", "water"],
    "dimensions": ["450", "650", "850"],
}
_UPLOAD_PROBLEMS = problems(400, 404, 408, 409, 413, 507)


class PointsRequest(Options):
    """Points and their names. A name that is a number is kept as text."""

    model_config = ConfigDict(json_schema_extra={"examples": [POINTS_EXAMPLE]})

    points: PointRows
    """n rows of d numbers."""
    labels: NameList | None = None
    """n names of the points. They may repeat."""
    groups: NameList | None = None
    """n names of the points' classes."""
    dimensions: NameList | None = None
    """d names of the coordinates."""


class Replacement(Record):
    version: str
    job: str
    """The id of the job that builds its indexes."""


class Dataset(Record):
    name: str
    version: str
    """A digest of the points and their names."""
    n: int
    d: int
    status: IndexStatus
    """That of its auto index."""
    has_labels: bool
    has_groups: bool
    has_dimensions: bool
    reading: Reading | None
    """How its file was read, if it came as one."""
    file_name: str | None
    read_options: ReadOptions | None
    """The options that its file came with."""
    created_at: datetime
    """When this version came."""
    first_created_at: datetime | None
    """When the first version came, if that was recorded. Older jobs of this name belong to a deleted dataset."""
    indexes: list[IndexInfo]
    replacement: Replacement | None
    """The content that will take over when its indexes are built."""


class UploadedDataset(Dataset):
    """The content that was uploaded, which in a replacement or a change answers only once `job` has succeeded."""

    job: Job


class DatasetList(Record):
    items: list[Dataset]
    next: str | None
    """The cursor of the next page, if there is one."""


async def put_dataset(
    request: Request, name: DatasetName, body: PointsRequest, replace: Replace = False, wait: Wait = 0
) -> UploadedDataset:
    """Store points, and start building their auto index. The same content again changes nothing."""

    def stage(target: Path) -> Version:
        points = PointSet.checked(body.points, body.labels, body.groups, body.dimensions)
        points.save(target)
        return points.version()

    service = service_of(request)
    async with staging(service) as folder:
        version = await asyncio.to_thread(stage, folder / "points")
        stored = await asyncio.to_thread(service.store.datasets.put, name, version, folder / "points", replace)
    return await uploaded(request, *stored, version.reading, wait)


router.add_api_route(
    "/v1/datasets/{name}", put_dataset, methods=["PUT"], responses=_UPLOAD_PROBLEMS, route_class_override=JsonRoute
)


@router.put("/v1/datasets/{name}/file", responses=_UPLOAD_PROBLEMS)
async def put_dataset_file(
    request: Request,
    name: DatasetName,
    form: Annotated[Upload, Form(media_type="multipart/form-data")],
    replace: Replace = False,
    wait: Wait = 0,
) -> UploadedDataset:
    """Store the points of a file, and start building their auto index. `reading` says how the file was read."""
    service = service_of(request)
    limits = service.settings.read_limits("points")
    async with staging(service) as folder:
        source, target = await asyncio.to_thread(form.stage, folder / "input"), folder / "points"
        version = await service.in_child(files.stage_points, source, form.read_options, limits, target, request=request)
        stored = await asyncio.to_thread(service.store.datasets.put, name, version, target, replace)
    return await uploaded(request, *stored, version.reading, wait)


@router.get("/v1/datasets")
async def list_datasets(request: Request, limit: PageSize = 100, cursor: Cursor = None) -> DatasetList:
    """The datasets, by name."""
    service = service_of(request)
    names = [name for name in await asyncio.to_thread(service.store.directory.dataset_names) if name > (cursor or "")]
    records = await cached_records(service.store.datasets, service.queue, names[:limit])
    items = [_describe(record, record.current) for record in records]
    return DatasetList(items=items, next=names[limit - 1] if len(names) > limit else None)


@router.get("/v1/datasets/{name}", responses=problems(404))
async def get_dataset(request: Request, name: DatasetName) -> Dataset:
    """A dataset's size, version and indexes."""
    service = service_of(request)
    records = await cached_records(service.store.datasets, service.queue, [name])
    record = records[0] if records else service.store.datasets.get(name)
    return _describe(record, record.current)


@router.delete("/v1/datasets/{name}", status_code=204, responses=problems(404, 507))
def delete_dataset(request: Request, name: DatasetName) -> None:
    """Delete a dataset with its indexes, and cancel its jobs. Finished batches keep their results."""
    store = service_of(request).store
    store.datasets.delete(name)
    store.jobs.tidy()


async def uploaded(
    request: Request, version: Version, started: JobRecord, reading: Reading | None, wait: float
) -> UploadedDataset:
    job = await follow(request, started, wait)
    record = service_of(request).store.datasets.find(job.dataset) or DatasetRecord(name=job.dataset, current=version)
    latest = next((each for each in record.versions if each.id == version.id), version)
    fields = {**dict(_describe(record, latest)), "reading": reading, "job": job}
    return UploadedDataset.model_validate(fields | ({"status": "failed"} if job.error else {}))


def _describe(record: DatasetRecord, version: Version) -> Dataset:
    pending = record.pending
    return Dataset.model_validate(
        {
            **dict(version),
            "name": record.name,
            "version": version.id,
            "first_created_at": record.first_created_at,
            "has_groups": version.group_count > 0,
            "status": version.index(AUTO).status,
            "indexes": [IndexInfo.of(index) for index in version.indexes.values()],
            "replacement": pending and Replacement(version=pending.id, job=pending.index(AUTO).job),
        }
    )
