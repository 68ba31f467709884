"""/v1/datasets/{name}/indexes: building, listing and deleting indexes."""

import asyncio
from typing import Annotated, Self

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import ConfigDict

from nearspan.core.options import Family, IndexOptions, Kind
from nearspan.errors import LimitExceeded
from nearspan.library.memory import check_memory, estimate
from nearspan.service.api.bodies import JsonRoute
from nearspan.service.api.common import DatasetName, Wait, json_reply
from nearspan.service.api.errors import problems
from nearspan.service.api.jobs import Job, follow
from nearspan.service.api.service import service_of
from nearspan.service.storage.directory import NAME
from nearspan.service.storage.records import IndexRecord, IndexStatus, Problem, Record

router = APIRouter(tags=["indexes"])

IndexId = Annotated[str, Path(pattern=NAME, description="The index's id.", examples=["graph"])]


class IndexRequest(IndexOptions):
    """Which index to build."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"kind": "graph"}, {"kind": "induced", "family": "flat", "k": 2}]}
    )


class IndexInfo(Record):
    id: str
    """What a query gives as `index`: auto, or the build's options, such as graph or induced-flat-2."""
    kind: Kind
    family: Family | None
    k: int | None
    segment_epsilon: float | None
    status: IndexStatus
    job: str
    """The id of the job that built it, or builds it now."""
    bytes: int | None
    """Its size in memory, once built."""
    error: Problem | None

    @classmethod
    def of(cls, index: IndexRecord) -> Self:
        return cls.model_validate({**dict(index.options), **dict(index)})


class IndexList(Record):
    items: list[IndexInfo]
    next: str | None
    """Always null: the list is one page."""


class IndexEstimate(Record):
    """What a build would take."""

    kind: Kind
    bytes: int
    """The memory that the built index would take."""
    limit: int
    """NEARSPAN_MAX_INDEX_BYTES."""
    fits: bool
    """Whether the build would be accepted."""
    message: str | None
    """If not, why, and which kind would serve."""


async def build_index(
    request: Request,
    name: DatasetName,
    body: IndexRequest,
    dry_run: Annotated[bool, Query(description="Only estimate its memory.")] = False,
    wait: Wait = 0,
) -> Job | Response:
    """Start building an index. If the dataset has it already, the reply is the job that built it."""
    service, options = service_of(request), IndexOptions(**dict(body))
    if not dry_run:
        return await follow(request, await asyncio.to_thread(service.store.datasets.add_index, name, options), wait)
    version, limit, message = service.store.datasets.get(name).current, service.settings.max_index_bytes, None
    kind, size = await asyncio.to_thread(estimate, version.n, version.d, options)
    try:
        await asyncio.to_thread(check_memory, version.n, version.d, options, limit)
    except LimitExceeded as error:
        message = str(error)
    return json_reply(
        IndexEstimate(kind=kind, bytes=size, limit=limit, fits=not message, message=message).model_dump_json().encode()
    )


router.add_api_route(
    "/v1/datasets/{name}/indexes",
    build_index,
    methods=["POST"],
    status_code=202,
    response_model=Job,
    responses={200: {"model": IndexEstimate, "description": "With dry_run."}, **problems(400, 404, 408, 409, 413, 507)},
    route_class_override=JsonRoute,
)


@router.get("/v1/datasets/{name}/indexes", responses=problems(404))
async def list_indexes(request: Request, name: DatasetName) -> IndexList:
    """A dataset's indexes."""
    indexes = service_of(request).store.datasets.get(name).current.indexes
    return IndexList(items=[IndexInfo.of(index) for index in indexes.values()], next=None)


@router.get("/v1/datasets/{name}/indexes/{id}", responses=problems(404))
async def get_index(request: Request, name: DatasetName, id: IndexId) -> IndexInfo:
    """One index."""
    return IndexInfo.of(service_of(request).store.datasets.get(name).current.index(id))


@router.delete("/v1/datasets/{name}/indexes/{id}", status_code=204, responses=problems(404, 409, 507))
def delete_index(request: Request, name: DatasetName, id: IndexId) -> None:
    """Delete an index other than auto, or cancel its build. Batches that use it run to their end."""
    service_of(request).store.datasets.delete_index(name, id)
