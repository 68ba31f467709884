"""Delimited text. Arrow parses each stretch that is clean; any other is read cell by cell, with the same result."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

import numpy as np

from nearspan.formats.model import Reading
from nearspan.formats.notation import MISSING_WORDS, Kind, kind_of, text_of
from nearspan.formats.pieces import PIECE_BYTES, Contents, Request
from nearspan.formats.tables import grid
from nearspan.formats.tables.cells import HEAD_ROWS, Row, Sheet
from nearspan.formats.tables.grid import Block, Wanted
from nearspan.formats.text import open_text

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}  # the least accidental first
_HEAD_BYTES = 1 << 17
_FEWEST_HEAD_LINES = 12
_MOST_TEXT_COLUMNS = 1_000
_ARROW_WIDTH = 5_000  # Arrow's cost for each column outweighs its speed on longer rows
_ARROW_BYTES = 1 << 18  # less is read before Arrow is imported


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(["key"], "to a text file")
    options, path = request.options, request.source.path
    with open_text(path, options.encoding) as file:
        reading = Reading(format="delimited")
        skipped = sum(1 for _ in islice(file, options.skip_rows or 0))
        lines = file.readlines(_HEAD_BYTES)
        lines += islice(file, max(0, _FEWEST_HEAD_LINES - len(lines)))
        delimiter = DELIMITERS[options.delimiter] if options.delimiter else sniff(lines[:HEAD_ROWS])
        _check_width(lines, delimiter, request)
        head = _whole_rows("".join(lines), file)
        rows = split(head, delimiter, skipped)
        sheet = Sheet(rows[:HEAD_ROWS], request, reading, "line", doubt_points=delimiter == ";")

        def blocks(wanted: Wanted) -> Iterator[Block]:
            size, line = max(path.stat().st_size, 1), skipped + head.count("\n")
            text = _stretch(file)
            block = sheet.block([row for row in rows if row.line >= sheet.first_line], wanted, last=not text)
            while text:
                block.done = max(0.0, file.buffer.tell() - len(text)) / size
                yield block
                following, count = _stretch(file), text.count("\n")
                clean = _parse_clean(text, count, delimiter, sheet, wanted, line)
                block = clean or sheet.block(split(text, delimiter, line), wanted, last=not following)
                text, line = following, line + count
            yield block

        yield grid.contents(sheet.grid(blocks), request)


def _check_width(lines: list[str], delimiter: str, request: Request) -> None:
    """Refuse rows far past the limit before they are split. The exact check knows which columns hold numbers."""
    if delimiter != " " and not request.options.ignore_columns:
        width = max((line.count(delimiter) for line in lines), default=0) - _MOST_TEXT_COLUMNS
        request.limits.check_shape(*((width, 0) if request.options.layout == "columns" else (0, width)))


def sniff(lines: list[str]) -> str:
    """The first delimiter that frees about as many numbers as any does."""
    lines = [line.strip("\n ") for line in lines if line.strip() and not re.match(r"#[\s#=-]", line)]
    text = "".join(line[:2000] + "\n" for line in lines[-30:])
    scores = {}
    present = [delimiter for delimiter in DELIMITERS.values() if delimiter in text]
    if _is_one_column(lines):
        return ";"
    if present == [","]:
        return ","
    most_rows = 0
    for delimiter in present:
        rows = [[*map(kind_of, cells)] for _, cells in split(text, delimiter, 0) if len(cells) > 1]
        numbers = [kinds.count(Kind.NUMBER) for kinds in rows]
        numeric_rows = len(rows) - numbers.count(0)
        # Names hold spaces and digits too, so spaces must free numbers in far more rows, and little else.
        if rows and (delimiter != " " or (numeric_rows > 2 * most_rows and 3 * sum(numbers) >= sum(map(len, rows)))):
            scores[delimiter] = sum(numbers)
        most_rows = max(most_rows, numeric_rows)
    return next((delimiter for delimiter, score in scores.items() if 2 * score >= max(scores.values())), ",")


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines such as `0,05` are single numbers: a fraction starts with 0, or the header is one word."""
    if len(lines) < 2 or not all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:]):
        return False
    return re.fullmatch(r"[^\W\d]\w*", lines[0]) is not None or any(re.search(r",0\d", line) for line in lines)


def split(text: str, delimiter: str, line: int) -> list[Row]:
    """The rows of `text`, which follows line number `line`. A stray quote spoils only its own line."""
    lines = text.removesuffix("\n").split("\n")
    if delimiter == " ":
        lines = [each.replace("\t", " ").strip() for each in lines]
    rows: list[Row] = []
    start = 0
    while start < len(lines):
        rest = (lines[place] + "\n" for place in range(start, len(lines)))
        reader, origin = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True), start
        try:
            for cells in reader:
                rows.append(Row(line + start + 1, cells))
                start = origin + reader.line_num
        except csv.Error:
            rows.append(Row(line + start + 1, [cell.strip().strip('"') for cell in lines[start].split(delimiter)]))
            start += 1
    return rows


def _stretch(file: TextIO) -> str:
    """The next whole rows. A short remainder comes with them, so that a footer is never cut from the end."""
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


def _parse_clean(text: str, count: int, delimiter: str, sheet: Sheet, wanted: Wanted, line: int) -> Block | None:
    """The rows by Arrow, or None unless each line is one full row whose numbers are plain."""
    if len(text) < _ARROW_BYTES or sheet.width > _ARROW_WIDTH:
        return None
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    types = {str(column): pa.float64() for column in wanted.numbers}
    types |= {str(column): pa.string() for column in wanted.texts}
    types |= {str(column): pa.null() for column in wanted.blanks}
    data = text.encode()
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=[*map(str, range(sheet.width))]
            ),
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=list(MISSING_WORDS),
                decimal_point=sheet.notation.mark,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != count + (not text.endswith("\n")):
        return None
    numbers = table.select(range(len(wanted.numbers))).combine_chunks().to_batches()[0]
    values = np.asarray(numbers.to_tensor(null_to_nan=True))
    texts = [table[str(column)].to_pylist() for column in wanted.texts]
    if any('"' in cell for column in texts for cell in column):
        return None
    if sheet.repeated and any(sheet.repeated[0] in column for column in texts):
        return None
    if not wanted.keep_empty_rows and np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).any():
        return None
    lines = range(line + 1, line + 1 + len(table))
    return Block(np.require(values, requirements="W"), [[*map(text_of, column)] for column in texts], lines)
