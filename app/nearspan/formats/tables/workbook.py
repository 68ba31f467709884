"""Excel workbooks, by calamine."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from nearspan.errors import LimitExceeded
from nearspan.formats.arrays.matrix import choose_key
from nearspan.formats.model import Reading
from nearspan.formats.notation import Kind, kind_of
from nearspan.formats.pieces import PIECE_BYTES, Contents, Request
from nearspan.formats.tables import layouts
from nearspan.formats.tables.cells import HEAD_ROWS, Row, held_grid

_CELL_BYTES = 32  # calamine's, for each cell of the rectangle in use, filled or not
_ROW_CELLS = 5  # what a row costs by itself, in cells
_SMALL_AREA = 2_000_000
_MOST_EMPTY = 50
_SHORT_TEXT = 200
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,10})<""")
_DIMENSION = re.compile(rb"""dimension ref=["'][A-Z]*\d*:([A-Z]{1,7})(\d{1,10})""")
_FILLED_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*+(?<!/)>""")


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(["delimiter", "encoding"], "to a workbook")
    check_size(request)
    with request.source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if request.options.key is None and len(candidates) > 1:
            candidates = [
                name for name in candidates if _has_numbers(book.get_sheet_by_name(name, load_merged_cells=False))
            ]
        key = choose_key(request, candidates, [sheet.name for sheet in sheets], "sheet")
        sheet = book.get_sheet_by_name(key, load_merged_cells=False)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    skipped = request.options.skip_rows or 0
    rows = [Row(number, _with_errors_as_text(row)) for number, row in enumerate(cells[skipped:], skipped + 1)]
    yield layouts.contents(held_grid(rows, request, Reading(format="xlsx", key=key)), request)


def _with_errors_as_text(row: list[Any]) -> list[Any]:
    """`#DIV/0!` must not pass for an empty cell."""
    if CellError not in map(type, row):
        return row
    return [cell.value if isinstance(cell, CellError) else cell for cell in row]


def _has_numbers(sheet: CalamineSheet) -> bool:
    return any(kind_of(cell) == Kind.NUMBER for row in sheet.to_python(nrows=HEAD_ROWS) for cell in row)


def check_size(request: Request) -> None:
    """calamine fills a sheet's whole rectangle and copies a shared text for each cell, so a small file can be huge."""
    limits = request.limits
    is_limited = limits.max_unpacked_bytes is not None
    with zipfile.ZipFile(request.source.path) as archive:
        limits.check_bytes(sum(info.file_size for info in archive.infolist()))
        shared = [name for name in archive.namelist() if is_limited and name.lower() == "xl/sharedstrings.xml"]
        lengths = [len(text) for name in shared for text in archive.read(name).split(b"si>")[1::2]]
        lengths = lengths if max(lengths, default=0) > _SHORT_TEXT else []
        for info in archive.infolist():
            if not is_limited and _claims_to_be_dense(archive, info):
                continue
            letters, height, cells, characters = b"A", 0, 0, 0
            for text in _whole_cells(archive, info):
                found = _FILLED_CELL.findall(text)
                letters = max({letters, *(column for column, _ in found)}, key=_column_number)
                height, cells = max([height, *map(int, {row for _, row in found})]), cells + len(found)
                characters += sum(lengths[int(number)] for number in _SHARED_TEXT.findall(text)) if lengths else 0
            request.check_names(characters, height)
            limits.check_bytes(_area(letters, height) * _CELL_BYTES)
            if _area(letters, height) > max(_SMALL_AREA, _MOST_EMPTY * cells):
                raise LimitExceeded(
                    f"A sheet has {cells:,} filled cells and reaches to {letters.decode()}{height}, above the limit of "
                    f"{_MOST_EMPTY} empty cells for each. Delete the stray cells far from the table."
                )


def _claims_to_be_dense(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bool:
    with archive.open(info) as part:
        stated = _DIMENSION.search(part.read(4096))
    return stated is None or _area(stated[1], stated[2]) <= max(_SMALL_AREA, info.file_size // 10)


def _whole_cells(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """A part in pieces that end with a cell. Reading to the end proves the size that the archive states."""
    rest = b""
    with archive.open(info) as part:
        while more := part.read(PIECE_BYTES):
            whole, _, rest = (rest[-PIECE_BYTES:] + more).rpartition(b"c>")
            yield whole


def _area(letters: bytes, height: bytes | int) -> int:
    return (_column_number(letters) + _ROW_CELLS) * int(height)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)
