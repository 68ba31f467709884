"""Delimited text, in stretches: straight to numbers where one is clean, else cell by cell, with the same result."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa

from nearspan.formats import axes
from nearspan.formats.model import Reading
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import PIECE_BYTES, Contents, Request
from nearspan.formats.tables import layouts, parser
from nearspan.formats.tables.cells import HEAD_ROWS, Row, Sheet
from nearspan.formats.tables.grid import Block, Wanted
from nearspan.formats.text import open_text

_HEAD_BYTES = 1 << 17
_FEWEST_HEAD_LINES = 12
_FEW_ROWS = 300  # fewer are read cell by cell sooner than Arrow is set up for their columns
_MOST_TEXT_COLUMNS = 1_000
_CLEAN_WIDTH = 5_000  # Arrow's cost for each column outweighs its speed on longer rows
_PLOT_COLUMN = re.compile(r"Column \d+:(.*?)(~~.*|##\d+,\d+,\d+)?\n")  # after the name come its place and its colour


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(["key"], "to a text file")
    with open_text(request.source.path, request.options.encoding) as file:
        skipped = sum(1 for _ in islice(file, request.options.skip_rows or 0))
        yield _table(file, request, Reading(format="delimited"), skipped, [])


@contextmanager
def read_envi_plot(request: Request) -> Iterator[Contents]:
    """A title, a line that names each column, and then the axis with a spectrum in each column beside it."""
    unused = ["key", "skip_rows", *["has_header"] * (request.options.has_header is False)]
    request.refuse([*unused, *["layout"] * (request.options.layout != "columns")], "to an ENVI plot file")
    with open_text(request.source.path, request.options.encoding) as file:
        file.readline()
        names = []
        while found := _PLOT_COLUMN.match(line := file.readline()):
            names.append(found[1])
        chosen = request.options.dimension_column
        layout = {"layout": "columns", "has_header": True, "skip_rows": 0, "dimension_column": chosen or 0}
        request = replace(request, options=request.options.model_copy(update=layout))
        contents = _table(file, request, Reading(format="envi_plot"), len(names) + 1, [line], names)
        if not chosen and contents.dimensions and not axes.is_counted(contents.reading.dimension_columns[0]):
            contents.dimensions.axis = contents.dimensions.axis or "wavelength"
        yield contents


def _table(
    file: TextIO, request: Request, reading: Reading, skipped: int, lines: list[str], header: list[str] | None = None
) -> Contents:
    """The table that starts with `lines`, below `skipped` others, and goes on in `file`."""
    lines += file.readlines(_HEAD_BYTES)
    lines += islice(file, max(0, _FEWEST_HEAD_LINES - len(lines)))
    given = request.options.delimiter
    delimiter = parser.DELIMITERS[given] if given else parser.sniff(lines[:HEAD_ROWS])
    _check_width(lines, delimiter, request)
    head = parser.unpadded(_whole_rows("".join(lines), file), delimiter)
    rows = ([Row(skipped, header)] if header else []) + parser.rows(head, delimiter, skipped)
    sheet = Sheet(rows[:HEAD_ROWS], request, reading, "line", delimiter)

    def blocks(wanted: Wanted) -> Iterator[Block]:
        size, line = request.source.path.stat().st_size, skipped + head.count("\n")
        start, text = min(file.buffer.tell() / size, 0.999), _stretch(file)
        body, clean = [row for row in rows if row.line >= sheet.first_line], None
        if len(body) > _FEW_ROWS and all(row.cells != sheet.repeated for row in body):
            rest = head.split("\n", body[0].line - skipped - 1)[-1]
            clean = _clean_block(rest, range(body[0].line, line + 1), delimiter, sheet, wanted)
        block = clean or sheet.block(body, wanted, last=not text)
        yield replace(block, done=start if text else 1.0)
        while text:
            stop, following = min(file.buffer.tell() / size, 0.999), _stretch(file)
            count = text.count("\n") + (not text.endswith("\n"))
            if wanted.covers(start, stop):
                numbers = range(line + 1, line + 1 + count)
                clean = _clean_block(text, numbers, delimiter, sheet, wanted)
                if clean is None and text != (text := parser.unpadded(text, delimiter)):
                    clean = _clean_block(text, numbers, delimiter, sheet, wanted)
                block = clean or sheet.block(parser.rows(text, delimiter, line), wanted, last=not following)
                yield replace(block, done=stop if following else 1.0)
            start, text, line = stop, following, line + count

    return layouts.contents(sheet.grid(blocks), request)


def _check_width(lines: list[str], delimiter: str, request: Request) -> None:
    """Refuse rows far past the limit before they are split. The exact check knows which columns hold numbers."""
    if delimiter != " " and not request.options.ignore_columns:
        width = max((line.count(delimiter) for line in lines), default=0) - _MOST_TEXT_COLUMNS
        request.limits.check_shape(*((0, width) if request.options.in_rows else (width, 0)))


def _stretch(file: TextIO) -> str:
    """The next whole rows."""
    text = file.read(PIECE_BYTES)
    return _whole_rows(text + file.readline(), file)


def _whole_rows(text: str, file: TextIO) -> str:
    """`text`, and the further lines of a quoted field that it leaves open."""
    if '"' in text and text.count('"') % 2:
        for line in islice(file, 100):
            text += line
            if line.count('"') % 2:
                break
    return text


def _clean_block(text: str, lines: range, delimiter: str, sheet: Sheet, wanted: Wanted) -> Block | None:
    """None unless each line is one full row whose numbers are plain."""
    if sheet.width > _CLEAN_WIDTH or sheet.percentages.intersection(wanted.numbers):
        return None
    types = dict.fromkeys(wanted.numbers, pa.float64())
    types |= dict.fromkeys(wanted.texts, pa.string()) | dict.fromkeys(wanted.blanks, pa.null())
    try:
        table = parser.columns(text, delimiter, sheet.width, types, sheet.notation.mark)
    except pa.ArrowInvalid:
        return None
    if len(table) != len(lines):
        return None
    numbers = table.select(range(len(wanted.numbers))).combine_chunks().to_batches()[0]
    values = np.asarray(numbers.to_tensor(null_to_nan=True))
    texts = [table[str(column)].to_pylist() for column in wanted.texts]
    if any(' "' in "".join(column) for column in texts) and parser.unpadded(text, delimiter).rstrip() != text.rstrip():
        return None
    if sheet.repeated and any(sheet.repeated[0] in column for column in texts):
        return None
    if not wanted.keep_empty_rows and np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).any():
        return None
    return Block(np.require(values, requirements="W"), [[*map(text_of, column)] for column in texts], lines)
