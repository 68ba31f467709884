"""Parameters and helpers that several resources share."""

import asyncio
import json
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path as FilePath
from typing import Annotated, Any, BinaryIO

import orjson
from fastapi import Path, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field, TypeAdapter, WithJsonSchema

from nearspan.core.archive import publish
from nearspan.core.options import Family
from nearspan.errors import InvalidInput
from nearspan.formats import ReadOptions, Source
from nearspan.service.api.service import Service
from nearspan.service.jobs.batches import PART_NAMES, staged_source
from nearspan.service.settings import Settings
from nearspan.service.storage.directory import NAME

DatasetName = Annotated[str, Path(pattern=NAME, description="The dataset's name.", examples=["demo"])]
FamilyName = Annotated[Family, Path(description="Which weights a fit may have.", examples=["simplex"])]
Wait = Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end before replying.")]
PageSize = Annotated[int, Query(ge=1, le=1000, description="The most items in the reply.")]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]

_BLOCK = 1 << 20
_AS_ONE_FILE = WithJsonSchema(TypeAdapter(UploadFile).json_schema())  # a client may repeat it, but most give one


class Upload(ReadOptions):
    """A file and how to read it."""

    file: Annotated[list[UploadFile], Field(min_length=1), _AS_ONE_FILE]
    """Delimited text, xlsx, Parquet, JSON, npy, npz, MATLAB .mat, GeoTIFF, or an ENVI library's or image's data."""
    more_files: list[UploadFile] | None = None
    """With `file`, a set of files of one spectrum each, labelled by their names. Repeating `file` does the same."""
    envi_header: UploadFile | None = None
    """The .hdr of an ENVI file, or that beside a GeoTIFF."""
    groups_file: UploadFile | None = None
    """The CSV of groups that comes with an ENVI library."""

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})

    def stage(self, folder: FilePath) -> Source:
        """Write the files under the names of their fields. The client's name for a file is never part of a path."""
        uploads = [*self.file, *(self.more_files or ())]
        names = [(upload.filename or "file")[-200:] for upload in uploads]
        companions = {"envi_header": self.envi_header, "groups_file": self.groups_file}
        if uploads[1:] and any(companions.values()):
            raise InvalidInput("envi_header and groups_file go with a single file. Leave them out, or give one file.")
        folder.mkdir()
        parts = {str(number): each for number, each in enumerate(uploads)} if uploads[1:] else {"file": uploads[0]}
        for field, upload in {**parts, **companions}.items():
            if upload is not None:
                with upload.file, publish(folder / field) as file:
                    shutil.copyfileobj(upload.file, file, _BLOCK)
        if uploads[1:]:
            with publish(folder / PART_NAMES) as file:
                file.write(json.dumps(names).encode())
        return staged_source(folder, f"{len(uploads)} files" if uploads[1:] else names[0])


@asynccontextmanager
async def staging(service: Service) -> AsyncIterator[FilePath]:
    """A staging folder that is deleted off the event loop: freeing a large file takes a while."""
    manager = service.store.directory.staging()
    folder = manager.__enter__()
    try:
        yield folder
    finally:
        await asyncio.to_thread(manager.__exit__, None, None, None)


def encode(content: Any) -> bytes:
    """JSON, in which NumPy's arrays are lists and NaN is null."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def text_bytes(names: Iterable[str]) -> int:
    """The bytes of the names in JSON, found without writing any of them twice."""
    return sum(len(orjson.dumps(name)) * count for name, count in Counter(names).items())


def check_names(settings: Settings, size: int, cure: str) -> None:
    settings.check("max_json_bytes", size, "bytes of names in the reply", f"{cure}, or shorten the longest names.")


def json_reply(*pieces: bytes) -> Response:
    """The pieces of a large reply are sent in turn, and never joined."""
    size = sum(map(len, pieces))
    if size <= 4 * _BLOCK or len(pieces) == 1:
        return Response(b"".join(pieces), media_type="application/json")
    return StreamingResponse(iter(pieces), media_type="application/json", headers={"Content-Length": str(size)})


def download(path: FilePath, name: str, media_type: str) -> Response:
    """Send a file, which may be deleted as soon as this returns. `name` must be safe in a header."""

    def blocks(file: BinaryIO) -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(_BLOCK), b"")

    headers = {"Content-Length": str(path.stat().st_size), "Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(blocks(path.open("rb")), media_type=media_type, headers=headers)


def binary(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI description of a download."""
    return {200: {"content": {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}}}
