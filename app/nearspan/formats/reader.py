"""The one reader: any format to checked points or vectors, whole or in chunks."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import chain

import numpy as np

from nearspan.core.names import quoted
from nearspan.core.options import Family
from nearspan.errors import InvalidOption, NearspanError
from nearspan.formats import folders
from nearspan.formats.calibration import calibrated
from nearspan.formats.errors import BadValue, MissingValue, UnreadableFile
from nearspan.formats.model import Format, ReadLimits, ReadOptions, Source, Table
from nearspan.formats.pieces import Contents, Piece, Request, listing
from nearspan.formats.sources import detect
from nearspan.library.inputs import copy_rows

_MOST_NOTED = 5
_SAMPLED_PIECES = 16
_SURVEYED_PIECES = 128

_READERS: dict[Format, tuple[str, str]] = {  # imported on demand, each with its libraries
    "delimited": ("tables.delimited", "read"),
    "xlsx": ("tables.workbook", "read"),
    "parquet": ("tables.parquet", "read"),
    "json": ("tables.json_files", "read"),
    "npy": ("arrays.numpy_files", "read_npy"),
    "npz": ("arrays.numpy_files", "read_npz"),
    "mat": ("arrays.matlab", "read"),
    "envi": ("images.envi", "read"),
    "envi_plot": ("tables.delimited", "read_envi_plot"),
    "geotiff": ("images.geotiff", "read"),
}


def read_points(source: Source, options: ReadOptions | None = None, limits: ReadLimits | None = None) -> Table:
    """A file's points, all finite. A missing value is refused unless `drop_missing` says what to drop."""
    request = Request(source, options or ReadOptions(), limits or ReadLimits(), "points")
    with _opened(request) as contents:
        pieces = []
        for piece in _counted(contents, request):
            _check_points(piece, request)
            pieces.append(piece)
        request.limits.check_index(contents.reading.n, contents.reading.d)
        table = _table(pieces, contents)
        return _drop_missing(table, request) if request.options.drop_missing else table


def read_points_and_targets(
    source: Source, options: ReadOptions, targets: Sequence[str], family: Family | None = None
) -> tuple[Table, Table]:
    """The points, and as vectors those labelled `targets`, such as a regression's response.

    By default they are in columns and, for the family subspace, categories are points too.
    """
    options = options.model_copy(update={"layout": options.layout or "columns"})
    request = Request(source, options, ReadLimits(), "points", tuple(targets), is_regression=family == "subspace")
    with _opened(request) as contents:
        pieces = list(_counted(contents, request))
        for piece in pieces:
            _check_points(piece, request)
        whole = _table(pieces, contents)
        labels = whole.labels or [str(row) for row in range(len(whole.values))]
        for name in targets:
            if labels.count(name) != 1:
                raise InvalidOption(
                    f"`target`: {labels.count(name)} {options.layout} of numbers are named {quoted(name)}. "
                    f"Name one of {listing(labels, 40)}."
                )
        chosen = [labels.index(name) for name in targets]
        vectors = _rows(whole, chosen)
        points = _rows(whole, sorted(set(range(len(labels))) - set(chosen)))
        return _drop_missing(points, request) if options.drop_missing else points, vectors


def read_vectors(source: Source, options: ReadOptions | None = None, limits: ReadLimits | None = None) -> Table:
    """A file's vectors. One that holds an infinity or something that is no number is all NaN, and is noted."""
    request = Request(source, options or ReadOptions(), limits or ReadLimits(), "vectors")
    with _opened(request) as contents:
        return _table(list(_vector_pieces(contents, request)), contents)


def stream_vectors(
    source: Source, options: ReadOptions | None = None, limits: ReadLimits | None = None, rows: int = 10_000
) -> Iterator[Table]:
    """What `read_vectors` reads, in chunks of `rows` vectors and a last one of up to that many."""
    request = Request(source, options or ReadOptions(), limits or ReadLimits(), "vectors")
    with _opened(request) as contents:
        held: list[Piece] = []
        count, done = 0, 0.0
        for piece in _vector_pieces(contents, request):
            start, length = 0, len(piece.values)
            while count + length - start > rows:
                stop = start + rows - count
                table = _table([*held, _cut(piece, start, stop)], contents)
                table.reading.n -= length - stop
                held, count, start = [], 0, stop
                yield replace(table, done=done + (piece.done - done) * stop / length)
            held.append(_cut(piece, start, length))
            count, done = count + length - start, piece.done
        yield _table(held, contents)


def sample_vectors(
    source: Source, options: ReadOptions | None = None, limits: ReadLimits | None = None, count: int = 1000
) -> Table:
    """Up to `count` vectors from all through a file, without their labels. Those of only zeros or gaps are left out."""
    options = options or ReadOptions()
    request = Request(source, options, limits or ReadLimits(), "vectors", spread=_SAMPLED_PIECES)
    with _opened(request) as contents:
        pieces = []
        for piece in _counted(contents, request):
            piece.values[list(piece.faults)] = np.nan
            filled = np.flatnonzero((np.abs(piece.values) > 0).any(axis=1))
            pieces.append(Piece(piece.values[filled], piece.place))
        table = _table(pieces, contents)
        n = len(table.values)
        return _rows(table, np.linspace(0, n - 1, min(n, count)).round().astype(int).tolist())


@contextmanager
def _opened(request: Request) -> Iterator[Contents]:
    """A file's contents, as they are meant."""

    def survey() -> Iterator[Piece]:
        with _stored(replace(request, spread=_SURVEYED_PIECES)) as again:
            yield from _counted(again, request)

    try:
        if request.options.categories and request.options.layout != "columns":
            request.refuse(["categories"], "unless `layout` is 'columns'")
        if request.source.parts:
            yield folders.contents(request, _read_part)
            return
        with _stored(request) as contents:
            contents.reading.scale = request.options.scale
            yield replace(contents, pieces=calibrated(contents, request.options, survey))
    except NearspanError as error:
        raise error.within(request.source.name) from None


def _read_part(request: Request) -> Table:
    with _opened(request) as contents:
        pieces = []
        for piece in _counted(contents, request):
            if piece.faults:
                raise BadValue(piece.faults[min(piece.faults)])
            pieces.append(piece)
        return _table(pieces, contents)


@contextmanager
def _stored(request: Request) -> Iterator[Contents]:
    """A file's contents, as they are stored. At this boundary the parsing libraries' errors become ours."""
    source, as_format = request.source, ""
    try:
        request.limits.check_bytes(source.path.stat().st_size)
        format = detect(source)
        as_format = f" as {format}"
        module, function = _READERS[format]
        read: Callable[[Request], AbstractContextManager[Contents]]
        read = getattr(import_module(f"nearspan.formats.{module}"), function)
        if source.groups_file is None:
            with read(request) as contents:
                yield contents
        else:
            from nearspan.formats.tables.groups import join_groups

            with read(replace(request, options=request.options.model_copy(update={"group_column": None}))) as contents:
                yield contents if request.spread else join_groups(contents, request)
    except (NearspanError, ImportError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE):
            raise  # the computer's fault, and not the file's
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)[:200]
        raise UnreadableFile(
            f"The file cannot be read{as_format} ({cause or type(error).__name__}). "
            "It may be cut short or damaged: copy or save it again."
        ) from error


def _counted(contents: Contents, request: Request) -> Iterator[Piece]:
    """The pieces that hold values, counted and within the limits."""
    reading = contents.reading
    for piece in contents.pieces:
        values = piece.values
        if values.size == 0:
            continue
        reading.n, reading.d = reading.n + len(values), values.shape[1]
        request.limits.check_shape(reading.n, reading.d)
        yield piece
    if reading.n == 0:
        raise UnreadableFile(f"The file holds no {request.role}.")


def _check_points(piece: Piece, request: Request) -> None:
    if piece.faults:
        raise BadValue(piece.faults[min(piece.faults)])
    missing = np.isnan(piece.values)
    if request.targets and piece.labels:
        missing[np.isin(piece.labels, request.targets)] = False
    if request.options.drop_missing is None and missing.any():
        row, column = np.argwhere(missing)[0].tolist()
        place, name = piece.place(row, column), quoted(piece.labels[row] if piece.labels else "")
        label = "" if name == "''" or name in place else f" of {name}"
        raise MissingValue(
            f"The value{label} in {place} is missing, and points must be complete. "
            "Set `drop_missing` to 'points' or 'dimensions' to leave out those that lack values."
        )


def _vector_pieces(contents: Contents, request: Request) -> Iterator[Piece]:
    """The pieces with their bad vectors blanked. If the first 100 or all are bad, the reading is what is wrong."""
    request.refuse(["drop_missing"], "to vectors, which may have missing values")
    reading, first_fault = contents.reading, ""
    for piece in _counted(contents, request):
        for row in sorted(piece.faults)[: max(0, _MOST_NOTED - reading.bad_vectors)]:
            first_fault = first_fault or piece.faults[row]
            reading.notes.append(f"Vector {reading.n - len(piece.values) + row} has no data: {piece.faults[row]}")
        reading.bad_vectors += len(piece.faults)
        if reading.bad_vectors == reading.n and (reading.n >= 100 or piece.done == 1):
            raise BadValue(first_fault)
        piece.values[list(piece.faults)] = np.nan
        yield piece


def _cut(piece: Piece, start: int, stop: int) -> Piece:
    labels, groups = (None if names is None else names[start:stop] for names in (piece.labels, piece.groups))
    return Piece(piece.values[start:stop], piece.place, labels, groups)


def _table(pieces: list[Piece], contents: Contents) -> Table:
    """The pieces as one table. The list is emptied."""
    first = pieces[0]
    labels = None if first.labels is None else tuple(chain.from_iterable(piece.labels or () for piece in pieces))
    groups = None if first.groups is None else tuple(chain.from_iterable(piece.groups or () for piece in pieces))
    values = np.empty((sum(len(piece.values) for piece in pieces), first.values.shape[1]), first.values.dtype)
    stop = len(values)
    while pieces:  # each is freed once it is copied
        part = pieces.pop().values
        copy_rows(values[stop - len(part) : stop], part)
        stop -= len(part)
    return Table(values, labels, groups, contents.dimensions, contents.reading.model_copy(deep=True), contents.image)


def _drop_missing(table: Table, request: Request) -> Table:
    missing, reading, what = np.isnan(table.values), table.reading, request.options.drop_missing
    keep = ~np.asarray(missing.any(axis=1 if what == "points" else 0))
    if keep.all():
        return table
    if not keep.any():
        other = "dimensions" if what == "points" else "points"
        helps = not missing.any(axis=0 if what == "points" else 1).all()
        cure = f"Set `drop_missing` to {other!r}." if helps else "Fill the gaps, or set `ignore_columns`."
        raise MissingValue(f"All {len(keep)} {what} have missing values, so dropping them leaves nothing. {cure}")
    if what == "points":
        reading.dropped_points = int((~keep).sum())
        return _rows(table, np.flatnonzero(keep).tolist())
    reading.dropped_dimensions, reading.d = int((~keep).sum()), int(keep.sum())
    dimensions = None if table.dimensions is None else table.dimensions.take(np.flatnonzero(keep).tolist())
    return replace(table, values=table.values.compress(keep, axis=1), dimensions=dimensions, kept=np.flatnonzero(keep))


def _rows(table: Table, rows: list[int]) -> Table:
    labels, groups = (names and tuple(names[row] for row in rows) for names in (table.labels, table.groups))
    reading = table.reading.model_copy(update={"n": len(rows)})
    return Table(table.values[rows], labels, groups, table.dimensions, reading)
