"""PATCH /v1/datasets/{name}: adding points to a dataset and removing others."""

import asyncio
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Header, Request
from pydantic import ConfigDict

from nearspan.errors import DamagedFile
from nearspan.library.change import Removal
from nearspan.service.api.bodies import JsonRoute
from nearspan.service.api.common import DatasetName, Wait, staging
from nearspan.service.api.datasets import PointsRequest, UploadedDataset, uploaded
from nearspan.service.api.errors import problems
from nearspan.service.api.service import service_of
from nearspan.service.jobs import changes
from nearspan.service.storage.errors import VersionMismatch
from nearspan.service.storage.records import AUTO, JobRecord, Version

router = APIRouter(tags=["datasets"], route_class=JsonRoute)

IfMatch = Annotated[
    str | None,
    Header(alias="If-Match", description="Change only this version. With it, a retried request never adds twice."),
]


class ChangeRequest(Removal):
    """The points that remain keep their order, and the added ones follow."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"add": {"points": [[0.3, 0.35, 0.4]], "labels": ["sand"], "groups": ["soil"]}, "remove": ["lake"]}
            ]
        }
    )

    add: PointsRequest | None = None
    """Points to add. They have labels and groups if, and only if, the dataset does."""


@router.patch("/v1/datasets/{name}", responses=problems(400, 404, 408, 409, 412, 413, 507))
async def change_dataset(
    request: Request, name: DatasetName, body: ChangeRequest, if_match: IfMatch = None, wait: Wait = 0
) -> UploadedDataset:
    """Add and remove points. That makes a new version, which answers once its indexes are ready."""
    service = service_of(request)
    deadline = monotonic() + max(wait, service.settings.index_wait_seconds)
    async with service.change_turns.setdefault(name, asyncio.Lock()):
        stored = None
        while stored is None:
            stored = await _change(request, name, await _base(request, name, if_match, deadline), body)
    return await uploaded(request, *stored, stored[0].reading, wait)


async def _base(request: Request, name: str, if_match: str | None, deadline: float) -> Version:
    """The version to change. An earlier change is given until `deadline` to take over."""
    service = service_of(request)
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in ("*" if if_match is None else if_match).split(",")}
    while True:
        record = service.store.datasets.get(name)
        latest = record.versions[-1]
        if not tags & {"*", latest.id}:
            raise VersionMismatch(
                f"The latest version of {name!r} is {latest.id}, which If-Match does not name, so nothing was changed. "
                "If this is a retry, the first request may have made that version. Look at its points."
            )
        if record.pending is None:
            return latest
        job = await service.wait(request, latest.index(AUTO).job, deadline - monotonic())
        if not job.finished or service.store.datasets.get(name).pending == latest:
            raise record.being_replaced()


async def _change(request: Request, name: str, base: Version, body: ChangeRequest) -> tuple[Version, JobRecord] | None:
    """None if another request has changed or replaced `base` meanwhile."""
    service = service_of(request)
    store, add = service.store, body.add and dict(body.add)
    async with staging(service) as folder:
        try:
            version = await service.in_child(
                changes.stage, store, name, base, add, body.remove, folder, request=request
            )
        except DamagedFile:
            if store.datasets.get(name).current.created_at == base.created_at:
                raise
            return None
        return await asyncio.to_thread(
            store.datasets.change, name, base.id, version, folder / "points", folder / "input"
        )
