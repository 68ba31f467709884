"""A file's first rows as they are stored, for someone who must say how to read it."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import IO, Any

from pydantic import BaseModel, ConfigDict

from nearspan.formats.arrays import matlab
from nearspan.formats.arrays.stored import open_npy
from nearspan.formats.model import ReadLimits, ReadOptions, Source
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import PIECE_BYTES, Request
from nearspan.formats.sources import detect
from nearspan.formats.text import open_text

_PARTS, _ROWS, _COLUMNS, _CHARACTERS = 4, 8, 10, 200
_LONGEST_ROW = 1_000_000  # values. Rows are read whole.


class Excerpt(BaseModel):
    """The top left corner of a text, a sheet or an array."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    key: str | None = None
    """The name of the sheet or array."""
    shape: list[int] | None = None
    """The rows and columns of the whole sheet or array."""
    rows: list[list[str]]
    """A line of text is one cell."""


def excerpts(source: Source, options: ReadOptions, limits: ReadLimits) -> list[Excerpt]:
    """Those of the first few sheets or arrays, or of the one in `key`. A damaged file, or another format, has none."""
    found: list[Excerpt] = []
    with suppress(Exception):  # why a file cannot be read is for the reader to say
        request = Request(source.parts[0] if source.parts else source, options, limits, "points")
        limits.check_bytes(request.source.path.stat().st_size)
        found.extend(islice(_each(request), _PARTS))
    return found


def _each(request: Request) -> Iterator[Excerpt]:
    path = request.source.path
    match detect(request.source):
        case "delimited" | "envi_plot" | "json":
            with open_text(path, request.options.encoding) as text:
                lines = (text.readline(PIECE_BYTES) for _ in range(_ROWS))
                yield Excerpt(rows=[[line[:_CHARACTERS].rstrip("\n")] for line in lines if line])
        case "xlsx":
            yield from _sheets(request)
        case "npy":
            with path.open("rb") as file:
                yield from _array(None, file, path.stat().st_size)
        case "npz":
            yield from _arrays(request)
        case "mat":
            with matlab.as_npz(request) as converted:
                yield from _arrays(converted)


def _sheets(request: Request) -> Iterator[Excerpt]:
    from python_calamine import CalamineWorkbook

    from nearspan.formats.tables.workbook import check_size

    check_size(request)
    with request.source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for key in _chosen(book.sheet_names, request):
            sheet = book.get_sheet_by_name(key, load_merged_cells=False)
            rows = _corner(sheet.to_python(skip_empty_area=False, nrows=_ROWS))
            yield Excerpt(key=key, shape=[last + 1 for last in sheet.end or (-1, -1)], rows=rows)


def _arrays(request: Request) -> Iterator[Excerpt]:
    with zipfile.ZipFile(request.source.path) as archive:
        members = {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}
        request.limits.check_bytes(sum(info.file_size for info in members.values()))
        for key in _chosen(list(members), request):
            with archive.open(members[key]) as member:
                yield from _array(key, member, members[key].file_size)


def _array(key: str | None, file: IO[bytes], size: int) -> Iterator[Excerpt]:
    """Only a table of numbers has one."""
    array = open_npy(file, size)
    if len(array.shape) == 2 and array.dtype.kind in "biuf" and array.shape[1] <= _LONGEST_ROW:
        with ExitStack() as stack:
            corner = array.seekable(stack)[:_ROWS][:, :_COLUMNS].tolist()
        yield Excerpt(key=key, shape=list(array.shape), rows=_corner(corner))


def _chosen(keys: list[str], request: Request) -> list[str]:
    return [key for key in keys if key == request.options.key] or keys


def _corner(rows: Iterable[list[Any]]) -> list[list[str]]:
    return [[_text(cell) for cell in row[:_COLUMNS]] for row in rows]


def _text(cell: Any) -> str:
    return f"{cell:g}" if isinstance(cell, float) else text_of(cell)[:_CHARACTERS]
