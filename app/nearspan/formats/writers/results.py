"""Writing fits as CSV, Parquet or npz, a chunk at a time."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal

from numpy.typing import NDArray

from nearspan.core.archive import publish
from nearspan.core.fits import Fits
from nearspan.core.names import as_names
from nearspan.core.tables import Columns, UsedPoints, table_columns
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.formats.writers.shards import load_fits, save_fits, write_npz

ResultFormat = Literal["csv", "parquet", "npz"]

_FORMULA = re.compile(r"\0\s*[-=+@]")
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

    def array(cells: NDArray[Any]) -> Any:
        if cells.dtype != object:
            return pa.array(cells, from_pandas=True)  # so that NaN is empty
        return pa.array(_safe(cells.tolist(), guard), pa.string())

    return pa.Table.from_arrays([*map(array, columns.values())], _safe([*columns], guard))


def _safe(names: list[str | None], guard: bool) -> list[str | None]:
    joined = "\0" + "\0".join(filter(None, names))
    if joined.isascii() and not (guard and _FORMULA.search(joined)):
        return names
    distinct = [*filter(None, set(names))]
    safe = ["'" + name if guard and _FORMULA.match("\0" + name) else name for name in as_names(distinct)]
    written = dict(zip(distinct, safe, strict=True))
    return [name and written[name] for name in names]
