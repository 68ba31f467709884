"""Parquet, by Arrow. A column of equal lists, such as embeddings, spreads over as many coordinates."""

import math
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from nearspan.core.names import quoted
from nearspan.formats.arrays.matrix import TEXT_OPTIONS
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import Reading, ReadLimits
from nearspan.formats.notation import Kind, kind_of, text_of
from nearspan.formats.pieces import Contents, Request
from nearspan.formats.tables import layouts
from nearspan.formats.tables.cells import head_size
from nearspan.formats.tables.grid import Block, Grid, Wanted

_BUFFER_BYTES = 1 << 16  # for each column, so that a row group is never read whole
_BATCH_ROWS = 1024
_BATCH_CELLS = 1 << 20  # each column of a batch costs as much to hand on as thousands of its cells do to decode
_MOST_BATCH_BYTES = 16 << 20
_MOST_SPOOLED_CELL = 64  # bytes. Longer ones may be one text many times over, which would fill the disk.
_SHORT_GROUP = 20_000
_BAND_COLUMNS = 4
_MOST_BANDS = 64  # each is an open file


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
    with pa.OSFile(str(request.source.path)) as source, ExitStack() as stack:
        file = parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        total, limits = file.metadata.num_rows, request.limits
        if total == 0:
            raise UnreadableFile("The table has no rows.")
        layout = request.options.layout
        limits.check_shape(total if request.options.in_rows else 0, total if layout == "columns" else 0)
        _check_size(file, limits)
        has_lists = any(file.schema.column(leaf).max_repetition_level for leaf in range(file.metadata.num_columns))
        rows = max(_BATCH_ROWS, 0 if has_lists else _BATCH_CELLS // file.metadata.num_columns)
        sizes = repeat(0) if limits.max_unpacked_bytes is None else _row_bytes(file, source)
        batches = (_plain(batch) for batch in _batches(file, rows, sizes))
        stack.callback(batches.close)
        first = next(batches)
        head = first.slice(0, head_size(first.nbytes // (8 * len(first))))
        fields, header = _fields(head)
        single = all(_item_type(head.schema[i].type) == pa.float32() for i, each in enumerate(fields) if each.numeric)
        dtype = np.float32 if single else np.float64

        def blocks(wanted: Wanted) -> Iterator[Block]:
            start, unpacked = 0, 0
            for batch in chain([first], batches):
                unpacked += batch.nbytes
                limits.check_bytes(unpacked)
                lines, start = range(start, start + len(batch)), start + len(batch)
                if not wanted.covers(lines.start / total, start / total):
                    continue
                values, bad_rows = _numbers(batch, fields, wanted.numbers, dtype)
                texts = [_texts(batch, fields, dtype, column) for column in wanted.texts]
                yield Block(values, texts, lines, bad_rows=bad_rows, done=start / total)

        texts = {field.start for field in fields if not field.numeric}
        sample = _numbers(head, fields, [*range(len(header))], dtype)[0]
        cells = partial(_texts, head, fields, dtype)
        table = Grid(Reading(format="parquet"), header, sample, cells, blocks, texts, length=total)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        table.texts |= {column for column, name in enumerate(header) if name in index and not name.startswith("__")}
        _ask_about_numbers_as_text(head, fields, table)
        yield layouts.contents(table, request)


def _batches(file: Any, most_rows: int, sizes: Iterable[int]) -> Generator[Any, None, None]:
    """Decoding holds megabytes for each column of a long row group, so those are decoded a few columns at a time."""
    names = file.schema_arrow.names
    band = max(_BAND_COLUMNS, math.ceil(len(names) / _MOST_BANDS))
    for group, row_bytes in zip(range(file.num_row_groups), sizes, strict=False):
        rows = max(1, min(most_rows, _MOST_BATCH_BYTES // max(row_bytes, 1)))
        is_long = file.metadata.row_group(group).num_rows > _SHORT_GROUP
        is_slim = row_bytes <= _MOST_SPOOLED_CELL * len(names) or rows == most_rows
        if not (is_long and is_slim and band < len(names) == len(set(names))):
            yield from file.iter_batches(rows, [group], use_threads=False)
            continue
        with ExitStack() as stack:
            spools = []
            for start in range(0, len(names), band):
                spools.append(stack.enter_context(tempfile.TemporaryFile()))
                part = file.iter_batches(rows, [group], names[start : start + band], use_threads=False)
                first = next(part)
                with pa.ipc.new_stream(spools[-1], first.schema) as writer:
                    for batch in chain([first], part):
                        writer.write_batch(batch)
                spools[-1].seek(0)
            for parts in zip(*map(pa.ipc.open_stream, spools), strict=True):
                columns = dict(each for part in parts for each in zip(part.schema.names, part.columns, strict=True))
                yield pa.RecordBatch.from_arrays([columns[name] for name in names], names)


def _row_bytes(file: Any, source: Any) -> Iterator[int]:
    """What a row of each row group may take. A long text is stored once, in a dictionary, however many rows have it."""
    leaves = map(file.schema.column, range(file.metadata.num_columns))
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and not leaf.max_repetition_level]
    probe = parquet.ParquetFile(source, metadata=file.metadata, read_dictionary=texts, pre_buffer=False)
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        size = group.total_byte_size // max(group.num_rows, 1)
        try:
            for batch in islice(probe.iter_batches(1, [number], texts, use_threads=False), bool(texts)):
                size += sum(_longest(each.dictionary) for each in batch.columns if isinstance(each, pa.DictionaryArray))
        except (OSError, pa.ArrowNotImplementedError):  # texts in a delta encoding have no dictionary
            size = max(size, _MOST_BATCH_BYTES // _BATCH_ROWS)
        yield size


def _longest(texts: Any) -> int:
    from pyarrow import compute

    return compute.max(compute.binary_length(texts)).as_py() or 0


def _plain(batch: Any) -> Any:
    """A batch with tensors as the lists that they are stored as, and with times that Python's own types can hold."""
    for place, kind in enumerate(batch.schema.types):
        if isinstance(kind, pa.FixedShapeTensorType):
            batch = batch.set_column(place, batch.schema.names[place], batch[place].storage)
        elif getattr(kind, "unit", None) == "ns":
            try:
                column = batch[place].cast(pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else pa.string())
            except pa.ArrowInvalid:  # it does use its nanoseconds
                column = batch[place].cast(pa.string())
            batch = batch.set_column(place, batch.schema.names[place], column)
    return batch


def _check_size(file: Any, limits: ReadLimits) -> None:
    """Cells are what counts: a run of one value takes no room in the file."""
    if limits.max_unpacked_bytes is None:
        return
    groups = [*map(file.metadata.row_group, range(file.num_row_groups))]
    leaves = [*map(file.schema.column, range(file.metadata.num_columns))]
    sizes = [4 if leaf.physical_type == "FLOAT" else 8 for leaf in leaves]
    limits.check_bytes(max(sum(group.total_byte_size for group in groups), file.metadata.num_rows * sum(sizes)))
    lists = [place for place, leaf in enumerate(leaves) if leaf.max_repetition_level]
    if lists:
        file.reader.scan_contents(lists)  # this raises for a damaged column, whose metadata would abort the process
        limits.check_bytes(sum(group.column(place).num_values * sizes[place] for group in groups for place in lists))


def _is_list(kind: Any) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    )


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


def _numbers(batch: Any, fields: list[_Field], wanted: list[int], dtype: Any) -> tuple[Any, dict[int, str]]:
    """Some of the grid's columns, in rising order and with NaN for text, and the rows with lists of another length."""
    values = np.empty((len(batch), len(wanted)), dtype, "C" if any(field.is_list for field in fields) else "F")
    bad_rows = {}
    for field, column in zip(fields, batch.columns, strict=True):
        places = slice(bisect_left(wanted, field.start), bisect_left(wanted, field.start + field.width))
        if field.is_list:
            lengths = _floats(column.value_lengths())
            whole = lengths == field.width
            for row in np.flatnonzero(~whole & ~np.isnan(lengths)).tolist():
                bad_rows[row] = (
                    f"has a list of {lengths[row]:.0f} values where others have {field.width}. Make all equal."
                )
            lists, rows = (column, slice(None)) if whole.all() else (column.filter(whole), whole)
            items = _floats(lists.flatten()).reshape(len(lists), field.width)
            if places.stop - places.start < field.width:
                items = items[:, np.array(wanted[places], int) - field.start]
            values[~whole, places], values[rows, places] = np.nan, items
        elif places.start < places.stop:
            values[:, places.start] = _floats(column) if field.numeric else np.nan
    return values, bad_rows


def _floats(column: Any) -> Any:
    if not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.from_dlpack(column) if column.null_count == 0 else column.to_numpy(zero_copy_only=False)


def _texts(batch: Any, fields: list[_Field], dtype: Any, column: int) -> list[str]:
    place = bisect_right(fields, column, key=lambda field: field.start) - 1
    cells = _numbers(batch, fields, [column], dtype)[0][:, 0] if fields[place].is_list else batch[place]
    return [*map(text_of, cells.tolist())]
