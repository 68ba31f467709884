"""Excel workbooks, by calamine."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from nearspan.formats.arrays.matrix import choose_key
from nearspan.formats.model import Reading, ReadLimits
from nearspan.formats.notation import Kind, kind_of
from nearspan.formats.pieces import PIECE_BYTES, Contents, Request
from nearspan.formats.tables import grid
from nearspan.formats.tables.cells import HEAD_ROWS, Row, held_grid

_CELL_BYTES = 32  # calamine's, for each cell of the rectangle in use, filled or not
_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,7})\d""")
_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]{0,7}(\d{1,10})["']""")


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(["delimiter", "encoding"], "to a workbook")
    if request.limits.max_unpacked_bytes is not None:
        _check_size(request.source.path, request.limits)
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
    yield grid.contents(held_grid(rows, request, Reading(format="xlsx", key=key)), request)


def _with_errors_as_text(row: list[Any]) -> list[Any]:
    """`#DIV/0!` must not pass for an empty cell."""
    if CellError not in map(type, row):
        return row
    return [cell.value if isinstance(cell, CellError) else cell for cell in row]


def _has_numbers(sheet: CalamineSheet) -> bool:
    return any(kind_of(cell) == Kind.NUMBER for row in sheet.to_python(nrows=HEAD_ROWS) for cell in row)


def _check_size(path: Path, limits: ReadLimits) -> None:
    """Measure the parts, and each sheet's rectangle: two far cells make a small file that fills the memory."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(info.file_size for info in archive.infolist()))
        for info in archive.infolist():
            width, height, text = 0, 0, b""
            with archive.open(info) as part:  # reading to the end proves the size that the archive states
                while more := part.read(PIECE_BYTES):
                    text = text[-32:] + more
                    width = max([width, *map(_column_number, set(_COLUMN.findall(text)))])
                    height = max([height, *map(int, set(_ROW.findall(text)))])
            limits.check_bytes(width * height * _CELL_BYTES)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)
