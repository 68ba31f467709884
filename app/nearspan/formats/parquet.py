"""Parquet, by Arrow. A column of equal lists, such as embeddings, spreads over as many coordinates."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from nearspan.formats import grid
from nearspan.formats.cells import head_size
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.grid import Block, Grid, Wanted
from nearspan.formats.matrix import TEXT_OPTIONS
from nearspan.formats.model import Reading, ReadLimits
from nearspan.formats.notation import Kind, kind_of, text_of
from nearspan.formats.pieces import PIECE_BYTES, Contents, Request, quoted

_BUFFER_BYTES = 1 << 16  # for each column, so that a row group is never read whole


class _Field(NamedTuple):
    """One of the file's columns, and the grid's columns that it fills."""

    start: int
    width: int
    numeric: bool
    is_list: bool


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(["key", *TEXT_OPTIONS], "to a Parquet file")
    request.refuse(
        ["has_header"] if request.options.has_header is False else [], "to Parquet, whose columns have names"
    )
    with pa.OSFile(str(request.source.path)) as source:
        file = parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        total, limits = file.metadata.num_rows, request.limits
        if total == 0:
            raise UnreadableFile("The table has no rows.")
        limits.check_shape(*((0, total) if request.options.layout == "columns" else (total, 0)))
        cells = _check_size(file.metadata, limits)
        head = next(file.iter_batches(head_size(cells // total), use_threads=False))
        fields, header = _fields(head)
        single = all(_item_type(head.schema[i].type) == pa.float32() for i, each in enumerate(fields) if each.numeric)
        dtype = np.float32 if single else np.float64

        def blocks(wanted: Wanted) -> Iterator[Block]:
            start, unpacked = 0, 0
            for batch in file.iter_batches(max(256, PIECE_BYTES // (8 * len(header))), use_threads=False):
                unpacked += batch.nbytes
                limits.check_bytes(unpacked)
                values, bad_rows = _numbers(batch, fields, dtype)
                texts = [_texts(batch, fields, values, column) for column in wanted.texts]
                lines, start = range(start, start + len(batch)), start + len(batch)
                chosen = values if len(wanted.numbers) == len(header) else values.take(wanted.numbers, axis=1)
                yield Block(chosen, texts, lines, bad_rows=bad_rows, done=start / total)

        texts = {field.start for field in fields if not field.numeric}
        table = Grid(Reading(format="parquet"), header, _numbers(head, fields, dtype)[0], blocks, texts)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        table.texts |= {column for column, name in enumerate(header) if name in index and not name.startswith("__")}
        _ask_about_numbers_as_text(head, fields, table)
        yield grid.contents(table, request)


def _check_size(metadata: Any, limits: ReadLimits) -> int:
    """The number of cells, which is what counts: a run of one value takes no room in the file."""
    cells = size = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            cells += column.num_values
            size += max(
                column.total_uncompressed_size, column.num_values * (4 if column.physical_type == "FLOAT" else 8)
            )
    limits.check_bytes(size)
    return cells


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _item_type(kind: Any) -> Any:
    return kind.value_type if _is_list(kind) or pa.types.is_dictionary(kind) else kind


def _fields(head: Any) -> tuple[list[_Field], list[str]]:
    fields: list[_Field] = []
    header: list[str] = []
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    numeric = [any(test(_item_type(field.type)) for test in tests) for field in head.schema]
    alone = sum(_is_list(field.type) and number for field, number in zip(head.schema, numeric, strict=True)) == 1
    for field, column, number in zip(head.schema, head.columns, numeric, strict=True):
        spread = number and _is_list(field.type)
        names = [text_of(field.name)]
        if spread:
            lengths = column.value_lengths().drop_null().to_pylist()
            length = max(lengths, key=lengths.count, default=0)
            names = [str(place) if alone else f"{field.name}[{place}]" for place in range(length)]
        fields.append(_Field(len(header), len(names), number, spread))
        header += names
    return fields, header


def _ask_about_numbers_as_text(head: Any, fields: list[_Field], table: Grid) -> None:
    """Fractions stored as text are coordinates gone wrong, which must not be left out as a text column."""
    for field, column in zip(fields, head.columns, strict=True):
        if not field.numeric:
            cells = [cell for cell in column.to_pylist() if isinstance(cell, str)]
            fractions = [cell for cell in cells if kind_of(cell) in (Kind.NUMBER, Kind.ALMOST) and not cell.isdecimal()]
            if 2 * len(fractions) > len(cells):
                table.doubtful[field.start] = f"holds numbers stored as text ({quoted(fractions[0])})"


def _numbers(batch: Any, fields: list[_Field], dtype: Any) -> tuple[Any, dict[int, str]]:
    """Every column of the grid as numbers, with NaN for text, and the rows whose lists have another length."""
    values = np.empty((fields[-1].start + fields[-1].width, len(batch)), dtype)
    bad_rows = {}
    for field, column in zip(fields, batch.columns, strict=True):
        target = values[field.start : field.start + field.width]
        if not field.numeric:
            target[:] = np.nan
        elif not field.is_list:
            target[0] = _floats(column)
        else:
            lengths = _floats(column.value_lengths())
            whole = lengths == field.width
            for row in np.flatnonzero(~whole & ~np.isnan(lengths)).tolist():
                bad_rows[row] = (
                    f"has a list of {lengths[row]:.0f} values where others have {field.width}. Make all equal."
                )
            lists = column if whole.all() else column.filter(whole)
            target[:, ~whole] = np.nan
            target[:, slice(None) if whole.all() else whole] = (
                _floats(lists.flatten()).reshape(len(lists), field.width).T
            )
    return values.T, bad_rows


def _floats(column: Any) -> Any:
    if not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.from_dlpack(column) if column.null_count == 0 else column.to_numpy(zero_copy_only=False)


def _texts(batch: Any, fields: list[_Field], values: Any, column: int) -> list[str]:
    for field, cells in zip(fields, batch.columns, strict=True):
        if field.start == column and not field.is_list:
            return [*map(text_of, cells.to_pylist())]
    return [*map(text_of, values[:, column].tolist())]
