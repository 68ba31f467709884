"""/v1/datasets/{name}/batches: a file of vectors as a job."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from pydantic import Field, ValidationError

from nearspan.core.control import Control
from nearspan.core.findings import explain
from nearspan.core.options import Family, QueryOptions, Size
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.formats.scale import check_scale, needs_scale_check
from nearspan.formats.writers.maps import band_names
from nearspan.library.first_pass import check_first_pass
from nearspan.library.pairing import pair
from nearspan.service.api.bodies import LongFormRoute
from nearspan.service.api.common import DatasetName, Upload, Wait, staging
from nearspan.service.api.errors import problems
from nearspan.service.api.jobs import Job, follow
from nearspan.service.api.service import service_of
from nearspan.service.jobs import files
from nearspan.service.storage.records import AUTO, Batch, JobRecord

router = APIRouter(tags=["batches"], route_class=LongFormRoute)

_CHECKED_VECTORS = 1000


class BatchOptions(QueryOptions):
    select: Size | None = None
    index: str | None = None


class BatchUpload(Upload):
    """A file of vectors, and what to find for each."""

    family: Family
    options: str = Field(examples=['{"k": 3, "time_limit": 0.1}'])
    """A query's options as JSON text: `k` and any others. With `"select": K`, at most K points are first selected for
    the whole file, and each vector is fitted by those."""
    index: str | None = None
    """The id of the index that should answer, here or among the options. By default auto."""

    def query_options(self) -> tuple[QueryOptions, int | None, str]:
        """The query's options, `select`, and the index's id."""
        try:
            given = BatchOptions.model_validate_json(self.options)
        except ValidationError as error:
            findings: list[Any] = error.errors()
            if findings[0]["type"] in ("json_invalid", "model_type"):
                findings[0]["loc"] = ("options",)
            raise InvalidOption(explain(findings, BatchOptions.model_fields)) from None
        if self.index and given.index and self.index != given.index:
            raise InvalidOption("index is given both as a field and among the options. Give it once.")
        options = QueryOptions(**given.model_dump(exclude={"select", "index"}))
        return options, given.select, self.index or given.index or AUTO


@router.post("/v1/datasets/{name}/batches", status_code=202, responses=problems(400, 404, 408, 409, 413, 507))
async def create_batch(
    request: Request,
    name: DatasetName,
    form: Annotated[BatchUpload, Form(media_type="multipart/form-data")],
    wait: Wait = 0,
) -> Job:
    """Start fitting a file of vectors. The options and a sample of the file are checked before the job is made."""
    service = service_of(request)
    store, (options, select, index_id) = service.store, await asyncio.to_thread(form.query_options)
    store.datasets.get(name).current.index(index_id)
    limits = service.settings.read_limits("vectors")
    async with staging(service) as folder:
        source = await asyncio.to_thread(form.stage, folder / "input")
        arguments = source, form.read_options, limits, _CHECKED_VECTORS
        first = await service.in_child(files.first_vectors, *arguments, request=request)
        sample = first
        if needs_scale_check(form.family, [first.reading]) and first.done < 1:
            with suppress(InvalidInput):  # a fault far into the file fails the job, whatever the family
                sample = await service.in_child(
                    files.spread_vectors, source, form.read_options, limits, request=request
                )

        async def submit(input: Path) -> JobRecord | None:
            """None if the dataset was replaced while the batch was being checked against it."""
            checked, index = await service.indexes.get(name, index_id, wait)
            if select is not None:
                check_first_pass(index, select, dict(options))
            work = Batch(
                index_options=index.options,
                family=form.family,
                options=options,
                select=select,
                image=first.image,
                file_name=source.name,
                read_options=form.read_options,
            )

            def rehearse(control: Control) -> None:
                """One vector meets every check, and says how all will be paired."""
                pairing = pair(
                    index.dimensions, first.dimensions, index.points.shape, first.values.shape, options.match_by
                )
                keywords = {**dict(options), "time_limit": 0.0, "threads": 1, "cancel": control.cancel}
                fits = index.query(first.values[:1], family=form.family, dimensions=first.dimensions, **keywords)
                if needs_scale_check(form.family, readings := (checked.reading, first.reading)):
                    check_scale(index.points, sample.values, pairing, options.dimension_weights, readings)
                work.notes = list(fits.notes)
                if first.image is not None:
                    work.bands = band_names(index)

            def create() -> JobRecord | None:
                with store.directory.lock():
                    version = store.datasets.get(name).current
                    if version.id != checked.id or index_id not in version.indexes:
                        return None
                    return store.jobs.create(name, version.id, index_id, work, input)

            await service.searches.run(rehearse, request.receive)
            return await asyncio.to_thread(create)

        while (job := await submit(folder / "input")) is None:
            pass
    return await follow(request, job, wait)
