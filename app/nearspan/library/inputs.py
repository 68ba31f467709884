"""Callers' arrays, lists and pandas frames, checked and turned into matrices with names."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions
from nearspan.errors import InvalidInput

Names = tuple[str, ...]
LARGEST = 1e200  # leaves room for differences, weights and sums


class NamedValues(NamedTuple):
    values: Points
    row_names: Names | None
    column_names: Names | None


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
            "Remove that point or dimension (for a file, set drop_missing to 'points' or 'dimensions')."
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


def is_plain(values: Points) -> bool:
    """Whether no value is missing, infinite or above the limit."""
    return values.size == 0 or -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST


def refuse_huge(values: Points, what: str) -> None:
    huge = np.abs(values) > np.float64(LARGEST)
    if huge.any():
        row, column = np.argwhere(huge)[0]
        fault = "is infinite" if np.isinf(values[row, column]) else f"is above the limit of {LARGEST:g} in size"
        raise InvalidInput(
            f"The value in row {row}, column {column} of the {what} {fault}. "
            "Correct it or, in a vector, mark it as missing by NaN or null."
        )


def read_names(names: Iterable[Any] | None, count: int, what: str, of: str) -> Names | None:
    """`count` names as text. `what` and `of` word the error: "labels" for 5 "points"."""
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InvalidInput(f"{what} must be a list with one name for each of the {count} {of}.")
    texts = tuple(str(name) for name in names)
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
    pandas = sys.modules.get("pandas")  # a caller who has a frame has imported it
    if pandas is not None and isinstance(data, pandas.Series):
        data = data.to_frame().T.infer_objects()
    if pandas is not None and isinstance(data, pandas.DataFrame):
        text = [name for name, dtype in data.dtypes.items() if not pandas.api.types.is_numeric_dtype(dtype)]
        if text:
            raise InvalidInput(
                f"Column {text[0]!r} of the {what} does not hold numbers. Drop it, or make it the labels by set_index."
            )
        rows, columns = _axis_names(data.index), _axis_names(data.columns)
        data = data.to_numpy(np.float64, na_value=np.nan)
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    return NamedValues(_numbers(data, what), rows, columns)


def _axis_names(axis: Any) -> Names | None:
    """An axis that only counts from 0 names nothing."""
    if axis.dtype.kind in "iu" and np.array_equal(axis, np.arange(len(axis))):
        return None
    return tuple(" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in axis)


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
