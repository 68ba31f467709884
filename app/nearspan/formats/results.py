"""Writing fits as CSV, Parquet or npz, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from nearspan.archive import publish
from nearspan.errors import InvalidInput
from nearspan.fits import Fits
from nearspan.formats.shards import write_npz

ResultFormat = Literal["csv", "parquet", "npz"]


def write_fits(
    path: Path, format: ResultFormat, chunks: Iterable[Fits], dimensions: Sequence[str] | None = None
) -> None:
    """Write the chunks in order to a file that appears whole or not at all.

    `dimensions` are the points' own, and name the columns of `fitted`.
    """
    with publish(path) as file:
        write_fits_to(file, format, chunks, dimensions)


def write_fits_to(
    file: IO[bytes], format: ResultFormat, chunks: Iterable[Fits], dimensions: Sequence[str] | None = None
) -> None:
    """`write_fits` for an open file."""
    if format == "npz":
        write_npz(file, chunks)
        return
    tables = _tables(chunks, dimensions, guard=format == "csv")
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


def _tables(chunks: Iterable[Fits], dimensions: Sequence[str] | None, guard: bool) -> Iterator[Any]:
    """A row for each fit: a vector's answer, then its alternatives, then its best fit of each size."""
    import pyarrow as pa

    start = 0
    for fits in chunks:
        named = {"best": fits}
        named |= {f"alternative {rank}": each for rank, each in enumerate(fits.alternatives or (), 1)}
        named |= {f"size {size}": each for size, each in enumerate(fits.by_size or (), 1)}
        m, count = len(fits), len(named)
        columns = {"vector": pa.array(np.repeat(np.arange(start, start + m), count))}
        if fits.vector_labels is not None:
            columns["vector_label"] = _text(np.repeat(np.array(fits.vector_labels, object), count), guard)
        if count > 1:
            columns["fit"] = pa.array(list(named) * m, pa.string())
        table = pa.table(columns | _fit_columns(list(named.values()), dimensions, guard))
        if count > 1:  # a fit that does not exist gets no row, but every vector has its first
            exists = np.column_stack([~np.isnan(each.distance) | (each is fits) for each in named.values()])
            table = table.filter(exists.ravel())
        yield table
        start += m


def _fit_columns(each: list[Fits], dimensions: Sequence[str] | None, guard: bool) -> dict[str, Any]:
    import pyarrow as pa

    def field(name: str) -> Any:
        """A field of all the fits, vector by vector, with the rows last."""
        stacked = np.stack([getattr(fits, name) for fits in each], axis=1)
        return np.ascontiguousarray(stacked.reshape(len(stacked) * len(each), *stacked.shape[2:]).T)

    def numbers(values: Any) -> Any:
        return pa.array(values, mask=np.isnan(values))

    best = each[0]
    columns = {"status": pa.array(field("status").tolist(), pa.string())}
    columns |= {name: numbers(field(name)) for name in ("distance", "lower_bound")}
    labels = None if best.labels is None else field("labels")
    for place, (indices, weights) in enumerate(zip(field("indices"), field("weights"), strict=True)):
        columns[f"index_{place + 1}"] = pa.array(indices, mask=indices < 0)
        if labels is not None:
            columns[f"label_{place + 1}"] = _text(labels[place], guard)
        columns[f"weight_{place + 1}"] = pa.array(weights, mask=indices < 0)
    columns |= {
        name: numbers(field(name)) for name in ("origin_weight", "intercept") if getattr(best, name) is not None
    }
    if best.group_names is not None:
        totals = zip(best.group_names, field("group_weights"), strict=True)
        columns |= {f"group_{name}": numbers(values) for name, values in totals}
    if best.fitted is not None:
        distinct = dimensions is not None and len(set(dimensions)) == best.fitted.shape[1]
        names = dimensions if dimensions and distinct else range(best.fitted.shape[1])
        columns |= {f"fitted_{name}": numbers(values) for name, values in zip(names, field("fitted"), strict=True)}
    return columns


def _text(names: Any, guard: bool) -> Any:
    """With `guard`, an apostrophe keeps a spreadsheet from running a name as a formula."""
    import pyarrow as pa

    cells = names.tolist()
    if guard:
        risky = {name: f"'{name}" for name in set(cells) if name and (name.lstrip() or " ")[0] in "=+-@"}
        cells = [risky.get(name, name) for name in cells] if risky else cells
    return pa.array(cells, pa.string())
