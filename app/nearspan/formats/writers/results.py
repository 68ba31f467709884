"""Writing fits as CSV, Parquet or npz, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from nearspan.core.archive import publish
from nearspan.core.arrays import Bools
from nearspan.core.fits import Fits
from nearspan.errors import InvalidInput
from nearspan.formats.writers.shards import write_npz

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
        columns = {"vector": _numbers(np.repeat(np.arange(start, start + m), count))}
        if fits.vector_labels is not None:
            columns["vector_label"] = _texts(np.repeat(np.array(fits.vector_labels, object), count).tolist(), guard)
        if count > 1:
            columns["fit"] = _texts(list(named) * m)
        table = pa.table(columns | _fit_columns(list(named.values()), dimensions, guard))
        if count > 1:  # a fit that does not exist gets no row, but every vector has its first
            exists = np.column_stack([~np.isnan(each.distance) | (each is fits) for each in named.values()])
            table = table.take(_numbers(np.flatnonzero(exists)))
        yield table
        start += m


def _fit_columns(each: list[Fits], dimensions: Sequence[str] | None, guard: bool) -> dict[str, Any]:
    def field(name: str) -> Any:
        """A field of all the fits, vector by vector, with the rows last."""
        first = getattr(each[0], name)
        padding = {"indices": -1, "labels": None}.get(name, 0)  # smaller sizes have fewer places
        stacked = np.full(
            (len(first), len(each), *first.shape[1:]), padding, object if name == "status" else first.dtype
        )
        for place, fits in enumerate(each):
            values = getattr(fits, name)
            stacked[:, place][(slice(None), *map(slice, values.shape[1:]))] = values
        return np.ascontiguousarray(stacked.reshape(len(stacked) * len(each), *stacked.shape[2:]).T)

    best = each[0]
    columns = {"status": _texts(field("status").tolist())}
    columns |= {name: _numbers(field(name)) for name in ("distance", "lower_bound")}
    labels = None if best.labels is None else field("labels")
    for place, (indices, weights) in enumerate(zip(field("indices"), field("weights"), strict=True)):
        columns[f"index_{place + 1}"] = _numbers(indices, indices < 0)
        if labels is not None:
            columns[f"label_{place + 1}"] = _texts(labels[place].tolist(), guard)
        columns[f"weight_{place + 1}"] = _numbers(weights, indices < 0)
    columns |= {
        name: _numbers(field(name)) for name in ("origin_weight", "intercept") if getattr(best, name) is not None
    }
    if best.group_names is not None:
        totals = zip(best.group_names, field("group_weights"), strict=True)
        columns |= {f"group_{name}": _numbers(values) for name, values in totals}
    if best.fitted is not None:
        distinct = dimensions is not None and len(set(dimensions)) == best.fitted.shape[1]
        names = dimensions if dimensions and distinct else range(best.fitted.shape[1])
        columns |= {f"fitted_{name}": _numbers(values) for name, values in zip(names, field("fitted"), strict=True)}
    return columns


def _numbers(values: NDArray[Any], absent: Bools | None = None) -> Any:
    absent = np.isnan(values) if absent is None else absent
    return _column("float64" if values.dtype.kind == "f" else "int64", absent, values.astype(f"{values.dtype.kind}8"))


def _texts(names: Sequence[str | None], guard: bool = False) -> Any:
    """With `guard`, an apostrophe keeps a spreadsheet from running a name as a formula."""
    encoded: dict[str | None, bytes] = {None: b""}
    for name in set(names):
        if name is not None:
            risky = guard and name.lstrip().startswith(("=", "+", "-", "@"))
            encoded[name] = ("'" + name if risky else name).encode(errors="backslashreplace")
    cells = [*map(encoded.__getitem__, names)]
    data = b"".join(cells)
    offsets = np.fromiter(accumulate(map(len, cells), initial=0), np.int32)
    return _column("string", np.array([name is None for name in names], np.bool_), offsets, data)


def _column(kind: str, absent: Bools, *buffers: Any) -> Any:
    """`pyarrow.array` would import pandas, which takes longer than all of a small fit's own work."""
    import pyarrow as pa

    parts = (np.packbits(~absent, bitorder="little"), *buffers)
    return pa.Array.from_buffers(pa.type_for_alias(kind), len(absent), [*map(pa.py_buffer, parts)])
