"""Arrays of numbers, whichever file they came in: choosing one, its layout, and the names beside it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Points
from nearspan.core.names import quoted
from nearspan.errors import InvalidOption
from nearspan.formats import axes
from nearspan.formats.arrays.stored import Stored
from nearspan.formats.errors import AmbiguousFile, UnreadableFile
from nearspan.formats.model import NO_COLUMN, ColumnName, Image, Reading
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import PIECE_BYTES, Contents, Piece, Request, find_column, find_ignored, listing

TEXT_OPTIONS = ("skip_rows", "delimiter", "decimal_mark", "encoding")
_FIRST_ROWS = 500
_USUAL_KEYS = {"points": ("points",), "vectors": ("vectors", "queries")}


class Array(Protocol):
    """An array in memory or in a file, which gives slices of its first axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


@dataclass(slots=True)
class Matrix:
    array: Array
    reading: Reading
    names: dict[str, Array] = field(default_factory=dict)
    """Any of `labels`, `groups` and `dimensions`."""
    described: bool = False
    """Whether the file says that the array holds nothing but data."""


def choose_key(request: Request, candidates: Sequence[str], every: Sequence[str], what: str) -> str:
    """The array or sheet to read: the one in `key`, the one named for the role, or the only candidate."""
    key = request.options.key
    if key is not None:
        if key not in every:
            raise InvalidOption(f"`key`: there is no {what} {quoted(key)}. Give one of {listing(every, 20)}.")
        return key
    usual = [name for name in _USUAL_KEYS[request.role] if name in candidates]
    if usual or len(candidates) == 1:
        return (usual or candidates)[0]
    if not candidates:
        raise UnreadableFile(f"No {what} holds a table of numbers. The file has {listing(every) or 'none'}.")
    raise AmbiguousFile(
        f"More than one {what} could be the {request.role}. Set `key` to one of {listing(candidates, 20)}."
    )


def choose_array(request: Request, shapes: Mapping[str, tuple[int, ...]], every: Sequence[str]) -> str:
    """Choose among numeric arrays. Single rows and columns count only where there is no table."""
    tables = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    usual = [name for name in _USUAL_KEYS[request.role] if name in shapes]
    rest = [name for name, shape in shapes.items() if shape and name not in ("labels", "groups", "dimensions")]
    lines = [name for name in rest if math.prod(shapes[name]) > 1]
    return choose_key(request, usual or tables or lines or rest, every, "array")


def name_keys(request: Request, key: str, every: Sequence[str]) -> dict[str, str]:
    """Which of a file's other arrays name the rows and columns of the array `key`."""
    own = key == "points" or "points" not in every
    options = request.options
    choices: dict[str, list[object]] = {
        "labels": [options.label_column or ("labels" if own else "vector_labels"), "vector_labels" if own else None],
        "groups": [options.group_column or ("groups" if own else None)],
        "dimensions": [options.dimension_column or "dimensions"],
    }
    if options.label_column is not None or key == "points":
        del choices["labels"][1]
    return {what: str(name) for what, names in choices.items() for name in reversed(names) if name in every}


def contents(matrix: Matrix, request: Request, stack: ExitStack) -> Contents:
    array, options, reading = matrix.array, request.options, matrix.reading
    if array.dtype.kind not in "biuf":
        raise UnreadableFile(f"The array holds {array.dtype}, not real numbers. Save it as float64 or float32.")
    if not 1 <= len(array.shape) <= 3 or 0 in array.shape:
        raise UnreadableFile(f"The array has shape {array.shape}. Give n x d numbers, or lines x samples x bands.")
    request.limits.check_bytes(math.prod(array.shape) * max(array.dtype.itemsize, 4))
    request.refuse(["layout"] if options.layout == "long" else [], "to an array as 'long'")
    request.refuse(["categories"] if options.categories else [], "to an array, which has no text")
    image, flipped = None, options.layout == "columns"
    if len(array.shape) == 3:
        request.refuse(["layout"] if flipped else [], "to an image cube")
        image = Image(*array.shape[:2])
    elif len(array.shape) == 1:
        request.limits.check_shape(1, array.shape[0])
        array = array[:][np.newaxis]
    elif flipped:
        assert isinstance(array, Stored | np.ndarray)
        array = array.transpose()
    n, d = math.prod(array.shape[:-1]), array.shape[-1]
    request.limits.check_shape(n, d)
    request.limits.check_index(n, d)
    if isinstance(array, Stored):
        array = array.seekable(stack)
    reading.layout = "columns" if flipped else "rows"
    for what, names in matrix.names.items():
        count = d if what == "dimensions" else n
        if names.shape not in ((count,), (count, 1)):
            raise UnreadableFile(
                f"The file has {math.prod(names.shape)} {what} where the array, in the layout {reading.layout!r}, "
                f"needs {count}. Give one for each, or set the other layout."
            )
        request.check_names(count * names.dtype.itemsize // 16, count)  # 4 bytes a character, and padded to the longest
    dimensions = _texts(matrix.names["dimensions"][:]) if "dimensions" in matrix.names else None
    parts = _parts(matrix, request, n, d, dimensions)
    if image is None and parts.axis is None and not matrix.described and dimensions is None:
        _ask_about_axis(array, parts, request)
        _ask_about_layout(array, request)
    if flipped and parts.axis is not None and options.ignore_columns is None:
        _ask_about_band_numbers(array, parts.axis)
    if parts.axis is not None:
        dimensions = _texts(array[parts.axis : parts.axis + 1][0])
    kept = np.setdiff1d(np.arange(d), [*parts.other_columns])
    if len(kept) == 0:
        raise InvalidOption("The options leave no column of numbers. Leave fewer out.")

    def pieces() -> Iterator[Piece]:
        width = math.prod(array.shape[1:])
        name_bytes = sum(names.dtype.itemsize for what, names in matrix.names.items() if what != "dimensions")
        step, per_step = max(1, PIECE_BYTES // (8 * width + name_bytes)), width // d
        for start in range(0, array.shape[0], step):
            if not request.wants(start / array.shape[0], min((start + step) / array.shape[0], 1)):
                continue
            slab = array[start : start + step].reshape(-1, d)
            span = slice(start * per_step, start * per_step + len(slab))
            rows = np.arange(span.start, span.stop)
            chosen = ~np.isin(rows, [*parts.other_rows]) if parts.other_rows else slice(None)
            labels, groups = (
                _texts(slab[chosen, column]) if column is not None
                else _texts(matrix.names[what][span][chosen]) if what in matrix.names
                else None
                for what, column in (("labels", parts.label), ("groups", parts.group))
            )  # fmt: skip
            if labels is None and request.targets:
                labels = _texts(rows[chosen])
            values = _floats(slab[chosen] if len(kept) == d else slab[chosen][:, kept])
            place = _Place(rows[chosen], kept, flipped, image)
            yield Piece(values, place, labels, groups, done=span.stop / n)

    heading = str(options.dimension_column)
    named = axes.named(
        [dimensions[i] for i in kept] if dimensions else (), heading if axes.is_physical(heading) else None
    )
    return Contents(reading, named, pieces(), image)


@dataclass(slots=True)
class _Parts:
    """The rows and columns that hold no coordinates, once each point or vector is a row."""

    axis: int | None = None
    label: int | None = None
    group: int | None = None
    other_rows: set[int] = field(default_factory=set)
    other_columns: set[int] = field(default_factory=set)


def _parts(matrix: Matrix, request: Request, n: int, d: int, dimensions: list[str] | None) -> _Parts:
    options, reading, parts = request.options, matrix.reading, _Parts()
    flipped = reading.layout == "columns"
    header, width = (None, n) if flipped else (dimensions, d)

    def find(option: str, what: str, applies: bool) -> int | None:
        name: ColumnName | None = getattr(options, option)
        if name is None or name == NO_COLUMN or what in matrix.names:
            return None
        request.refuse([] if applies else [option], f"in the layout {reading.layout!r}")
        return find_column(name, header, width, option)

    parts.axis = find("dimension_column", "dimensions", flipped)
    parts.label, parts.group = find("label_column", "labels", not flipped), find("group_column", "groups", not flipped)
    ignored = find_ignored(options, header, width)
    reading.columns_left_out = [header[column] if header else str(column) for column in sorted(ignored)]
    reading.dimension_columns = [] if parts.axis is None else [str(parts.axis)]
    reading.label_column = reading.label_column if parts.label is None else str(parts.label)
    reading.group_column = reading.group_column if parts.group is None else str(parts.group)
    reading.has_header = bool(options.has_header)
    if options.has_header:
        request.refuse(["has_header"] if len(matrix.array.shape) != 2 else [], "to an array that is not a table")
        parts.axis, parts.label = (parts.axis, 0) if flipped else (0, parts.label)
    parts.other_rows = (ignored if flipped else set()) | {row for row in [parts.axis] if row is not None}
    parts.other_columns = (set() if flipped else ignored) | {i for i in (parts.label, parts.group) if i is not None}
    return parts


def _ask_about_axis(array: Array, parts: _Parts, request: Request) -> None:
    """Ask about a long first row that rises steadily where the next rows do not."""
    options = request.options
    flipped = options.layout == "columns"
    if (options.dimension_column if flipped else options.has_header) is not None or 0 in parts.other_rows:
        return
    if array.shape[1] < axes.LONG or array.shape[0] < 2:
        return
    first, *rest = _floats(array[:9])
    if axes.could_be_axis(first) and 2 * sum(map(axes.is_steady, rest)) <= len(rest):
        cure = "Set `dimension_column` to 0 or 'none'" if flipped else "Give `has_header=true` or `has_header=false`"
        raise AmbiguousFile(
            f"The array's first {'column' if flipped else 'row'} ({first[0]:g}, {first[1]:g}, {first[2]:g}, ...) "
            f"could be an axis, such as wavelengths, or data. {cure}."
        )


def _ask_about_layout(array: Array, request: Request) -> None:
    """With no layout, ask about a long first column that rises steadily where the next columns do not."""
    options = request.options
    if any(option is not None for option in (options.layout, options.label_column, options.ignore_columns)):
        return
    rows = min(array.shape[0], _FIRST_ROWS, PIECE_BYTES // (8 * array.shape[1]))
    if rows < 2 * axes.LONG or array.shape[1] < 2:
        return
    first, *rest = _floats(array[:rows][:, :9]).T
    if axes.could_be_axis(first) and first.min() > 0 and 2 * sum(map(axes.is_steady, rest)) <= len(rest):
        raise AmbiguousFile(
            f"The array's first column ({first[0]:g}, {first[1]:g}, {first[2]:g}, ...) looks like an axis, such as "
            f"wavelengths, with the {request.role} in the columns beside it. Set `layout` to 'columns' if so, or to "
            "'rows' if it is a coordinate."
        )


def _ask_about_band_numbers(array: Array, axis: int) -> None:
    """In columns, ask about one that counts the bands soon after the axis. Those between may be no data either."""
    following = _floats(array[axis + 1 : axis + 9])[:, : axes.LONG]
    counting = [axis + 1 + place for place, values in enumerate(following) if axes.is_numbering(values)]
    if counting and following.shape[1] == axes.LONG and not axes.is_whole(following):
        column, others = counting[0], ",".join(map(str, range(axis + 1, counting[0] + 1)))
        cure = f"Set `ignore_columns` to {others}"
        if column > axis + 1:
            cure = f"What stands before it may be their widths. {cure} if so, or else to {column}"
        raise AmbiguousFile(f"The array's column {column} counts the dimensions, as band numbers do. {cure}.")


@dataclass(frozen=True, slots=True)
class _Place:
    rows: NDArray[Any]
    columns: NDArray[Any]
    flipped: bool
    image: Image | None

    def __call__(self, row: int, column: int) -> str:
        row, column = self.rows[row], self.columns[column]
        if self.image is not None:
            return f"line {row // self.image.samples}, sample {row % self.image.samples}, band {column}"
        return f"row {column}, column {row}" if self.flipped else f"row {row}, column {column}"


def _floats(values: NDArray[Any]) -> Points:
    """float32 where that is exact and the file's own choice, and otherwise float64."""
    single = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    with np.errstate(over="ignore", invalid="ignore"):
        return np.require(values, np.float32 if single else np.float64, ["C", "W"])


def _texts(names: NDArray[Any]) -> list[str]:
    names = names.ravel()
    if names.dtype.kind == "f":
        return [np.format_float_positional(name, trim="-") for name in names]
    return [text_of(name.decode() if isinstance(name, bytes) else name) for name in names.tolist()]
