"""JSON: lists of numbers, an object like the HTTP body, records (also one a line), and pandas' frames."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from pydantic_core import from_json

from nearspan.formats.arrays import matrix
from nearspan.formats.arrays.matrix import Matrix
from nearspan.formats.errors import AmbiguousFile, BadValue, UnreadableFile
from nearspan.formats.model import NO_COLUMN, Reading, ReadOptions
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import Contents, Request, listing
from nearspan.formats.tables import layouts
from nearspan.formats.tables.cells import Row, held_grid
from nearspan.formats.text import open_text


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(["skip_rows", "delimiter"], "to a JSON file")
    document, reading = _parse(request), Reading(format="json")
    names: dict[str, Any] = {}
    if isinstance(document, dict) and {"columns", "data"} <= set(document) and request.options.key is None:
        index = document.get("index") or range(len(document["data"]))
        labelled = [[label, *row] for label, row in zip(index, document["data"], strict=True)]
        yield _table(["", *document["columns"]], labelled, request, reading)
        return
    if isinstance(document, dict):
        tables = [key for key, value in document.items() if _is_table(value)]
        if not tables and request.options.key is None and not {"points", "vectors", "queries"} & set(document):
            yield _columns(document, request, reading)
            return
        lists = [key for key in ("points", "vectors", "queries") if key in document]
        reading.key = matrix.choose_key(request, list(dict.fromkeys(lists + tables)), list(document), "entry")
        keys = matrix.name_keys(request, reading.key, [key for key in document if document[key] is not None])
        reading.label_column, reading.group_column = keys.get("labels"), keys.get("groups")
        names = {what: np.array([*map(text_of, _list(document[key]))], object) for what, key in keys.items()}
        document = document[reading.key]
    else:
        request.refuse(["key"], "to a JSON list")
    rows = _list(document)
    if rows and all(isinstance(row, dict) for row in rows):
        yield _records(rows, request, reading)
        return
    rows = rows if _is_table(rows) else [rows]
    with ExitStack() as stack:
        yield _lists([*map(_list, rows)], names, request, reading, stack)


def _parse(request: Request) -> Any:
    with open_text(request.source.path, request.options.encoding) as file:
        text = file.read()
    if not text.strip():
        raise UnreadableFile("The file is empty.")
    try:
        if request.source.name.lower().endswith((".jsonl", ".ndjson")):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        return from_json(text)
    except ValueError as error:
        raise UnreadableFile(f"The file is not valid JSON: {error}. Mend it there, or export it again.") from None


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], list | dict)


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise UnreadableFile(f"The JSON has {listing([value])} where a list should be. Give a list for each point.")
    return value


def _lists(
    rows: list[list[Any]], names: dict[str, Any], request: Request, reading: Reading, stack: ExitStack
) -> Contents:
    """Equal lists of numbers are an array. Any others are read as a sheet's cells, which finds what is wrong."""
    if len({*map(len, rows)}) == 1 and {*map(type, chain.from_iterable(rows))} <= {int, float, type(None)}:
        array = np.array(rows, np.float64)
        return matrix.contents(Matrix(array, reading, names, described=reading.key is not None), request, stack)
    if not names:
        plain = not any(isinstance(cell, str) for cell in rows[0])
        return _table(None, rows, request, reading, has_header=False if plain or reading.key else None)
    bare = replace(request, options=ReadOptions(label_column=NO_COLUMN, decimal_mark=request.options.decimal_mark))
    cells = next(_table(None, rows, bare, reading.model_copy(), has_header=False).pieces)
    contents = matrix.contents(Matrix(cells.values, reading, names, described=True), request, stack)
    if cells.faults:
        if request.role == "points" or reading.layout == "columns":
            raise BadValue(cells.faults[min(cells.faults)])
        cells.values[list(cells.faults)] = np.inf
    return contents


def _records(records: list[dict[str, Any]], request: Request, reading: Reading) -> Contents:
    """Objects are rows, in which a list of numbers spreads over columns."""
    rows = [dict(_spread(record)) for record in records]
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    request.limits.check_bytes(8 * len(rows) * len(header))
    return _table(header, [[row.get(name) for name in header] for row in rows], request, reading)


def _spread(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    lists = sum(isinstance(value, list) for value in record.values())
    for name, value in record.items():
        if isinstance(value, list):
            yield from ((str(place) if lists == 1 else f"{name}[{place}]", item) for place, item in enumerate(value))
        else:
            yield name, value


def _columns(document: dict[str, Any], request: Request, reading: Reading) -> Contents:
    """An object whose entries are columns: lists, or objects by row name."""
    if not any(isinstance(value, list | dict) for value in document.values()):
        return _records([document], request, reading)
    if request.options.layout is None:
        raise AmbiguousFile(
            f"Each entry ({listing(list(document), 4)}) is read as a column. Set `layout` to 'columns' if each is one "
            f"of the {request.role}, or to 'rows' if each is a dimension; or set `key` to read one entry."
        )
    if all(isinstance(value, dict) for value in document.values()):
        index = list(dict.fromkeys(chain.from_iterable(document.values())))
        request.limits.check_bytes(8 * len(index) * len(document))
        rows = [[label, *(column.get(label) for column in document.values())] for label in index]
        return _table(["", *document], rows, request, reading)
    columns = [*map(_list, document.values())]
    if len({*map(len, columns)}) > 1:
        raise UnreadableFile("The entries' lists differ in length. Give each the same, or set `key` to read one.")
    return _table(list(document), [*map(list, zip(*columns, strict=True))], request, reading)


def _table(
    header: list[Any] | None, rows: list[list[Any]], request: Request, reading: Reading, has_header: bool | None = None
) -> Contents:
    """Rows are numbered from 0, as in an array."""
    numbered = [Row(number, row) for number, row in enumerate(rows)]
    if header is not None:
        numbered, has_header = [Row(-1, header), *numbered], True
    elif request.options.has_header is not None:
        has_header = request.options.has_header
    options = request.options.model_copy(update={"has_header": has_header, "skip_rows": 0})
    return layouts.contents(held_grid(numbered, replace(request, options=options), reading), request)
