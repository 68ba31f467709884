"""Callers' arrays, lists and pandas frames, checked and turned into matrices with names."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import Names, as_names, quoted
from nearspan.errors import InvalidInput
from nearspan.library.pairing.units import read_heading

_FEW, _PIECE = 4096, 32_768
LARGEST = 1e200  # leaves room for differences, weights and sums


class NamedValues(NamedTuple):
    values: Points
    row_names: Names | None
    column_names: Names | None


def read_point_set(
    points: Any, labels: Iterable[Any] | None, groups: Iterable[Any] | None, dimensions: Iterable[Any] | None
) -> tuple[Points, Names | None, Names | None, Dimensions | None]:
    """The first four arguments of `Index`."""
    values, rows, columns = read_points(points)
    n, d = values.shape
    names = read_dimensions(columns if dimensions is None else dimensions, d)
    labels, groups = aligned_names(points, rows, labels, groups, n)
    return values, read_names(labels, n, "labels", "points") or rows, read_names(groups, n, "groups", "points"), names


def aligned_names(points: Any, rows: Names | None, labels: Any, groups: Any, n: int) -> tuple[Any, Any]:
    """Labels and groups in the order of n `points`, whose frame, if they are one, names its `rows`."""
    if series_names(labels) is None and series_names(groups) is None:
        return labels, groups
    is_numbered = _is_pandas(points, "DataFrame") or isinstance(labels, Mapping) or isinstance(groups, Mapping)
    own = rows or (as_names(range(n)) if is_numbered else None)
    ordered = read_names(in_order(labels, [own], rows is not None, "labels"), n, "labels", "points")
    return ordered, in_order(groups, [own or series_names(labels), ordered], rows is not None, "groups")


def in_order(values: Any, references: Iterable[Names | None], must: bool, what: str) -> Any:
    """A pandas series or a dictionary as a list, in the order of the first of `references` whose names it has.

    A series whose index only counts from 0 keeps its order. So, unless it `must` align, does one that has none of
    their names, as an array's rows have no index.
    """
    if (index := series_names(values)) is None:
        return values
    places = {name: place for place, name in enumerate(index)}
    cells = [*values.values()] if isinstance(values, Mapping) else values.tolist()
    must = must or isinstance(values, Mapping)
    for names in filter(None, references):
        if names == index:
            return cells
        if len(places) == len(index) and places.keys() >= set(names):
            return [cells[places[name]] for name in names]
        must = must or not places.keys().isdisjoint(names)
    if must:
        raise InvalidInput(
            f"The {what} have an index, which starts {quoted(index[0])}, that does not name each point once. "
            "Index it as the points are, or give its values alone, in their order."
        )
    return cells


def series_names(values: Any) -> Names | None:
    """A dictionary's keys, or the index of a pandas series unless that only counts from 0."""
    if isinstance(values, Mapping):
        return as_names(values) or None
    return _axis_names(values.index) if _is_pandas(values, "Series") else None


def read_points(points: Any, one_allowed: bool = False) -> NamedValues:
    """n x d finite values. float32 stays float32, which halves a large set's memory."""
    values, labels, dimensions = _matrix(points, "points")
    if one_allowed and values.ndim == 1:
        values = values[np.newaxis]
    if values.ndim != 2 or values.size == 0:
        raise InvalidInput(f"points must be n x d with at least one point and one dimension, not {values.shape}.")
    if not is_plain(values):
        refuse_huge(values, "points")
        row, column = np.argwhere(np.isnan(values))[0]
        raise InvalidInput(
            f"The value in row {row}, column {column} of the points is missing. "
            "Remove that point or dimension (for a file, set `points.drop_missing` to 'points' or 'dimensions')."
        )
    return NamedValues(values, labels, dimensions)


def read_vectors(vectors: Any) -> NamedValues:
    """m x d values, of which the missing ones are NaN. One vector is taken as m = 1."""
    values, labels, dimensions = _matrix(vectors, "vectors")
    if values.ndim == 1:
        values = values[np.newaxis]
    if values.ndim != 2:
        raise InvalidInput(f"vectors must be one vector or m x d, not {values.shape}.")
    return NamedValues(values, labels, dimensions)


def own_copy(values: Points, dtype: DTypeLike) -> Points:
    """A copy in C order."""
    copy_rows(copy := np.empty(values.shape, dtype), values)
    return copy


def copy_rows(target: Points, values: Points) -> None:
    """Values that are stored by column are turned a piece at a time, in the cache."""
    n, d = values.shape
    step = max(_PIECE // max(n, 1), 64) if values.strides[0] < values.strides[1] else d
    for start in range(0, d, step):
        target[:, start : start + step] = values[:, start : start + step]


def is_plain(values: Points) -> bool:
    """Whether no value is missing, infinite or above the limit."""
    if values.size <= _FEW and np.vdot(values, values) < np.inf:  # one call, where calls cost more than passes
        return True
    return values.size == 0 or -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST


def refuse_huge(values: Points, what: str, first_row: int = 0) -> None:
    huge = np.abs(values) > np.float64(LARGEST)
    if huge.any():
        row, column = np.argwhere(huge)[0]
        fault = "is infinite" if np.isinf(values[row, column]) else f"is above the limit of {LARGEST:g} in size"
        raise InvalidInput(
            f"The value in row {first_row + row}, column {column} of the {what} {fault}. "
            "Correct it or, in a vector, mark it as missing by NaN or null."
        )


def read_names(names: Iterable[Any] | None, count: int, what: str, of: str) -> Names | None:
    """`count` names as text. `what` and `of` word the error: "labels" for 5 "points"."""
    if names is None:
        return None
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise InvalidInput(f"{what} must be a list with one name for each of the {count} {of}.")
    texts = as_names(names)
    if len(texts) != count:
        raise InvalidInput(f"There are {len(texts)} {what} for {count} {of}. Give exactly one for each.")
    return texts


def read_dimensions(names: Iterable[Any] | None, count: int, of: str = "dimensions") -> Dimensions | None:
    """`read_names` for dimensions, which keep what they declare."""
    if isinstance(names, Dimensions) and len(names) == count:
        return names
    texts = read_names(names, count, "dimension names", of)
    return None if texts is None else Dimensions(texts)


def _matrix(data: Any, what: str) -> NamedValues:
    rows = columns = None
    if type(data) is np.ndarray:
        return NamedValues(_numbers(data, what), rows, columns)
    row_types = set(map(type, data)) if isinstance(data, list | tuple) else set()
    if _is_pandas(data, "Series"):
        data = data.to_frame().T.infer_objects()
    elif row_types - {list, tuple, np.ndarray} and any(_is_pandas(row, "Series") and series_names(row) for row in data):
        if len(row_types) > 1:
            raise InvalidInput(
                f"Some of the {what} are series with names, and some are not. Give all as one or the other."
            )
        frame = sys.modules["pandas"].DataFrame(list(data))  # which aligns the rows
        data = frame if any(row.name is not None for row in data) else frame.reset_index(drop=True)
    elif any(issubclass(each, np.ma.MaskedArray) for each in row_types):
        data = [_unmasked(row) if isinstance(row, np.ma.MaskedArray) else row for row in data]
    if _is_pandas(data, "DataFrame"):
        pandas = sys.modules["pandas"]
        text = [name for name, dtype in data.dtypes.items() if not pandas.api.types.is_numeric_dtype(dtype)]
        if text:
            raise InvalidInput(
                f"Column {text[0]!r} of the {what} does not hold numbers. Drop it, or make it the labels by set_index."
            )
        rows, columns = _axis_names(data.index), _axis_names(data.columns)
        rows = rows and tuple(rows)
        data = data.to_numpy(np.float64, na_value=np.nan)
    elif isinstance(data, np.ma.MaskedArray):
        data = _unmasked(data)
    elif isinstance(names := getattr(data, "column_names", None) or getattr(data, "columns", None), list):
        columns = as_names(names)  # of an Arrow or Polars table
    return NamedValues(_numbers(data, what), rows, columns)


def _is_pandas(data: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")  # a caller who has a frame has imported it
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def _unmasked(values: Any) -> Any:
    return np.ma.filled(values.astype(np.float64), np.nan)


def _axis_names(axis: Any) -> Names | None:
    """A pandas index as names, unless it only counts from 0. A name such as wavelength declares it physical."""
    if axis.dtype.kind in "iu" and np.array_equal(axis, np.arange(len(axis))):
        return None
    if axis.nlevels > 1:
        return Dimensions((" ".join(map(str, name)) for name in axis), columns=zip(*axis, strict=True))
    return Dimensions(axis, axis.name if isinstance(axis.name, str) and read_heading(axis.name)[0] else None)


def _numbers(data: Any, what: str) -> Points:
    try:
        values = np.asarray(data)
        if values.dtype.kind in "biufO":
            return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        if isinstance(data, list | tuple) and all(hasattr(row, "__len__") for row in data):
            for number, row in enumerate(data):
                if len(row) != len(data[0]):
                    raise InvalidInput(
                        f"The {what} are ragged: row {number} has {len(row)} values and row 0 has {len(data[0])}. "
                        "Give every row the same length."
                    ) from None
    raise InvalidInput(f"The {what} must be real numbers, in a dense array or in lists of equal length.")
