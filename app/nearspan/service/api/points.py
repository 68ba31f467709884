"""Looking at points: those of a dataset, and those of a file that is not kept."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from nearspan.errors import DamagedFile, InvalidOption
from nearspan.formats import Reading
from nearspan.formats.excerpts import Excerpt
from nearspan.formats.model import Role
from nearspan.library.catalog import Catalog
from nearspan.service.api.common import (
    DatasetName,
    Upload,
    binary,
    check_names,
    download,
    encode,
    json_reply,
    staging,
    text_bytes,
)
from nearspan.service.api.dimensions import Declared, declared_by
from nearspan.service.api.errors import problems
from nearspan.service.api.service import Service, service_of
from nearspan.service.jobs import files
from nearspan.service.storage.loaded import IndexKey
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import AUTO, Record, Version

router = APIRouter(tags=["datasets"])

_PAGE_VALUES = 2_000_000


class NamedRows(Record):
    indices: list[int]
    """The place of each row in the whole."""
    labels: list[str] | None
    groups: list[str] | None
    dimensions: list[str] | None


class PointsPage(NamedRows):
    points: list[list[float]]
    dataset_version: str
    next: str | None
    """The cursor of the next page, if there is one."""


class Preview(NamedRows):
    declared: Declared | None
    """What the file says that its dimensions measure. A query takes it beside `dimensions`."""
    reading: Reading
    values: list[list[float | None]]
    """The sample: points spread evenly through the file, or its first vectors, with null where a value is missing."""


class ExcerptList(Record):
    items: list[Excerpt]
    """One for a text, or for each of the first few sheets or arrays. None for other formats, or a damaged file."""


class PreviewUpload(Upload):
    """A file to look at."""

    role: Role = "points"
    """Whether to read it as an upload of points would, or as a batch's vectors."""
    sample: int = Field(default=100, ge=0, le=100_000)
    """The most rows to return."""


@router.get(
    "/v1/datasets/{name}/points",
    response_model=PointsPage,
    responses=binary("application/octet-stream") | problems(404, 507),
)
async def get_points(
    request: Request,
    name: DatasetName,
    format: Annotated[Literal["json", "npz"], Query(description="npz is the whole set, ready to upload.")] = "json",
    indices: Annotated[list[int] | None, Query(description="Only these points, in this order.")] = None,
    search: Annotated[
        str | None, Query(description="Only the points whose label holds this, ignoring case. Exact matches first.")
    ] = None,
    limit: Annotated[int | None, Query(ge=1, description="The most points. A page holds 2 million values.")] = None,
    cursor: Annotated[int, Query(ge=0, description="The `next` of the page before.")] = 0,
) -> Response:
    """A dataset's points, in pages of JSON or as one npz file."""
    service = service_of(request)
    if (format == "npz") + bool(indices) + bool(search or limit or cursor) > 1:
        raise InvalidOption("Give only one of format=npz, indices, and a page's search, limit and cursor.")
    while True:
        version = service.store.datasets.get(name).current
        try:
            if format == "json":
                return json_reply(
                    await asyncio.to_thread(_page, service, name, version, indices, search, limit, cursor)
                )
            async with staging(service) as folder:
                stored = service.store.directory.points(name, version.id)
                await service.in_child(files.write_points, stored, folder / "points", request=request)
                return download(folder / "points", f"{name}.npz", "application/octet-stream")
        except DamagedFile:
            if service.store.datasets.get(name).current.created_at == version.created_at:  # not replaced meanwhile
                raise


@router.post("/v1/preview", response_model=Preview, responses=problems(400, 408, 413, 507))
async def preview_file(
    request: Request, form: Annotated[PreviewUpload, Form(media_type="multipart/form-data")]
) -> Response:
    """Read a file and say how it was read, with a sample of its rows. Nothing is kept."""
    service = service_of(request)
    settings = service.settings
    limits = settings.read_limits(form.role)
    async with staging(service) as folder:
        source = await asyncio.to_thread(form.stage, folder / "input")
        arguments = source, form.read_options, limits, form.role, form.sample
        rows, table = await service.in_child(files.sample, *arguments, request=request)
    settings.check("max_reply_values", table.values.size, "values in the reply", "Ask for a smaller sample.")
    check_names(settings, text_bytes([*(table.labels or ()), *(table.groups or ())]), "Ask for a smaller sample")
    names = {"labels": table.labels, "groups": table.groups, "dimensions": table.dimensions and list(table.dimensions)}
    content = {"reading": table.reading.model_dump(), "indices": rows, "values": _exact(table.values), **names}
    content["declared"] = declared_by(table.dimensions)
    return json_reply(await asyncio.to_thread(encode, content))


@router.post("/v1/excerpt", responses=problems(400, 408, 413, 507))
async def excerpt_file(
    request: Request, form: Annotated[Upload, Form(media_type="multipart/form-data")]
) -> ExcerptList:
    """A file's first rows as they are stored, to help in choosing its reading options. Nothing is kept."""
    service = service_of(request)
    async with staging(service) as folder:
        source = await asyncio.to_thread(form.stage, folder / "input")
        arguments = source, form.read_options, service.settings.read_limits("points")
        return ExcerptList(items=await service.in_child(files.first_rows, *arguments, request=request))


def _page(
    service: Service,
    name: str,
    version: Version,
    indices: list[int] | None,
    search: str | None,
    limit: int | None,
    start: int,
) -> bytes:
    source = service.indexes.loaded.peek(IndexKey(name, version.id, AUTO)) or PointSet.load(
        service.store.directory.points(name, version.id)
    )
    found = _labelled(source.labels or (), search) if search else range(version.n)
    stop = start + min(limit or version.n, max(_PAGE_VALUES // version.d, 1))
    rows = Catalog(version.n, None, None).find_each(indices, "indices").tolist() if indices else [*found[start:stop]]
    service.settings.check("max_reply_values", len(rows) * version.d, "values in the reply", "Ask for fewer points.")
    labels, groups = (names and [names[row] for row in rows] for names in (source.labels, source.groups))
    check_names(service.settings, text_bytes([*(labels or ()), *(groups or ())]), "Ask for fewer points")
    return encode(
        {
            "indices": rows,
            "points": _exact(source.points[rows]),
            "labels": labels,
            "groups": groups,
            "dimensions": source.dimensions and list(source.dimensions),
            "dataset_version": version.id,
            "next": None if indices or stop >= len(found) else str(stop),
        }
    )


def _labelled(labels: Sequence[str], text: str) -> list[int]:
    text = text.casefold()
    rows = [row for row, label in enumerate(labels) if text in label.casefold()]
    return sorted(rows, key=lambda row: labels[row].casefold() != text)


def _exact(values: Any) -> Any:
    """A float32 written in its own shortest form would be read back as another number."""
    return np.ascontiguousarray(values, np.float64)
