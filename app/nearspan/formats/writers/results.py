"""Writing fits as CSV, Parquet or npz, a chunk at a time."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from nearspan.core.archive import publish
from nearspan.core.arrays import Bools
from nearspan.core.fits import Fits
from nearspan.core.tables import Columns, UsedPoints, table_columns
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.formats.writers.shards import load_fits, save_fits, write_npz

ResultFormat = Literal["csv", "parquet", "npz"]

_WIDE_CELLS = 1 << 21  # of a wide table, held at a time


def write_fits(
    path: Path,
    format: ResultFormat,
    chunks: Iterable[Fits],
    dimensions: Sequence[str] | None = None,
    wide: bool = False,
) -> None:
    """Write the chunks in order to a file that appears whole or not at all.

    `dimensions` name the columns of `fitted`, for fits that do not. `wide` gives a column to each point that any uses.
    """
    with publish(path) as file:
        write_fits_to(file, format, chunks, dimensions, wide)


def write_fits_to(
    file: IO[bytes],
    format: ResultFormat,
    chunks: Iterable[Fits],
    dimensions: Sequence[str] | None = None,
    wide: bool = False,
) -> None:
    """`write_fits` for an open file."""
    check_wide(format, wide)
    if dimensions is not None:
        chunks = (replace(fits, dimensions=fits.dimensions or tuple(dimensions)) for fits in chunks)
    if format == "npz":
        write_npz(file, chunks)
        return
    tables = (_table(columns, guard=format == "csv") for columns in (_wide if wide else _narrow)(chunks))
    first = next(tables, None)
    if first is None:
        raise InvalidInput("There are no fits to write.")
    if format == "csv":
        from pyarrow.csv import CSVWriter

        writer = CSVWriter(file, first.schema)
    else:
        from pyarrow.parquet import ParquetWriter

        writer = ParquetWriter(file, first.schema, use_dictionary=[f.name for f in first.schema if f.type == "string"])
    with writer:
        for table in chain([first], tables):
            writer.write_table(table)


def check_wide(format: str | None, wide: bool) -> None:
    if wide and format not in ("csv", "parquet"):
        raise InvalidOption("`wide` shapes a CSV or Parquet table. Ask for one of those, or leave it out.")


def _narrow(chunks: Iterable[Fits]) -> Iterator[Columns]:
    start = 0
    for fits in chunks:
        yield table_columns(fits, start)
        start += len(fits)


def _wide(chunks: Iterable[Fits]) -> Iterator[Columns]:
    """The columns are known only when the last chunk has come, so the chunks wait in temporary files."""
    with tempfile.TemporaryDirectory() as folder:
        paths: list[Path] = []

        def keep(fits: Fits) -> Fits:
            paths.append(Path(folder, str(len(paths))))
            save_fits(paths[-1], fits)
            return fits

        used, start = UsedPoints(map(keep, chunks)), 0
        for fits in map(load_fits, paths):
            step = max(_WIDE_CELLS // ((len(used.indices) + 1) * len(fits.with_nested())), 1)
            for first in range(0, max(len(fits), 1), step):
                yield table_columns(fits.rows(slice(first, first + step)), start + first, used)
            start += len(fits)


def _table(columns: Columns, guard: bool) -> Any:
    """With `guard`, an apostrophe keeps a spreadsheet from running a name as a formula."""
    import pyarrow as pa

    arrays = [_texts(cells.tolist(), guard) if cells.dtype == object else _numbers(cells) for cells in columns.values()]
    return pa.Table.from_arrays(arrays, [_guarded(name) if guard else name for name in columns])


def _guarded(name: str) -> str:
    return "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _numbers(values: NDArray[Any]) -> Any:
    if values.dtype.kind == "f":
        return _column("float64", np.isnan(values), np.ascontiguousarray(values, np.float64))
    return _column("int64", np.ma.getmaskarray(values), np.ascontiguousarray(values, np.int64))


def _texts(names: Sequence[str | None], guard: bool) -> Any:
    encoded = {
        name: b"" if name is None else (_guarded(name) if guard else name).encode(errors="backslashreplace")
        for name in set(names)
    }
    cells = [*map(encoded.__getitem__, names)]
    offsets = np.fromiter(accumulate(map(len, cells), initial=0), np.int32)
    return _column("string", np.array([name is None for name in names], np.bool_), offsets, b"".join(cells))


def _column(kind: str, absent: Bools, *buffers: Any) -> Any:
    """`pyarrow.array` would import pandas, which takes longer than all of a small fit's own work."""
    import pyarrow as pa

    parts = (np.packbits(~absent, bitorder="little"), *buffers)
    return pa.Array.from_buffers(pa.type_for_alias(kind), len(absent), [*map(pa.py_buffer, parts)])
