"""Fits as the columns of a table, for CSV, Parquet and pandas alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from nearspan.core.fits import Fits, Measure

Columns = dict[str, NDArray[Any]]
"""Floats with NaN, text as objects with None, and integers that may be masked, where a cell is empty."""


class UsedPoints:
    """The points that any of some fits uses, which are the columns of a wide table."""

    def __init__(self, chunks: Iterable["Fits"]) -> None:
        labels: dict[int, str | None] = {}
        for fits in chunks:
            labels |= used_labels((each.indices, each.labels) for each in fits.with_nested())
        labels.pop(-1, None)
        self.indices = np.array(sorted(labels), np.int64)
        self._labels = [labels[index] for index in self.indices.tolist()]

    def names(self, taken: Iterable[str]) -> list[str]:
        """Each point's label, with its index where it has none, or the label is another column's too."""
        counts = Counter([*self._labels, *taken])
        return [
            label if label and counts[label] == 1 and "#" not in label else f"{label or ''} #{index}".lstrip()
            for index, label in zip(self.indices.tolist(), self._labels, strict=True)
        ]


def used_labels(points: Iterable[tuple[NDArray[Any], NDArray[Any] | None]]) -> dict[int, str | None]:
    """The label of each index in some arrays of indices, which come with their labels."""
    labels: dict[int, str | None] = {}
    for indices, own in points:
        used, first = np.unique(indices, return_index=True)
        names = [None] * len(used) if own is None else own.ravel()[first]
        labels.update(zip(used.tolist(), names, strict=True))
    return labels


def table_columns(fits: "Fits", start: int = 0, wide: UsedPoints | None = None) -> Columns:
    """A row for each fit: a vector's answer, then its alternatives, then its best fit of each size.

    The vectors are numbered from `start`. `wide` gives a column to each point, in place of three to each place.
    """
    each = fits.with_nested()
    kinds = ["best", *(f"alternative {rank + 1}" for rank in range(len(fits.alternatives or ())))]
    kinds += [f"size {size + 1}" for size in range(len(fits.by_size or ()))]
    exists = np.column_stack([~np.isnan(one.distance) | (one is fits) for one in each])  # every vector has a row
    vectors, kind = np.nonzero(exists)

    def stacked(arrays: Sequence[NDArray[Any] | None], padding: Any = np.nan) -> NDArray[Any]:
        """The arrays of all the fits, with the table's rows last. Smaller sizes have fewer places."""
        first = arrays[0]
        assert first is not None
        if len(arrays) == 1:
            return np.ascontiguousarray(first.T)
        whole = np.full((len(first), len(arrays), *first.shape[1:]), padding, first.dtype)
        for place, values in enumerate(arrays):
            if values is not None:
                whole[:, place][(slice(None), *map(slice, values.shape[1:]))] = values
        return np.ascontiguousarray(whole[exists].T)

    def field(name: str, padding: Any = np.nan) -> NDArray[Any]:
        return stacked([getattr(one, name) for one in each], padding)

    before: Columns = {"vector": start + vectors}
    if fits.vector_labels is not None:
        before["vector_label"] = np.array(fits.vector_labels, object)[vectors]
    if len(each) > 1:
        before["fit"] = np.array(kinds, object)[kind]
    before["status"] = stacked([one.status.astype(object) for one in each])
    before |= {name: field(name) for name in ("distance", "lower_bound")}

    indices, after = field("indices", -1), Columns()
    for measure, values in fits.measures():
        if measure.holds in (float, int):
            cells = field(measure.name, np.nan if measure.holds is float else -1)
        else:
            cells = stacked([_text(getattr(one, measure.name)) for one in each], None)
        if measure.per == "vector":
            after[measure.column] = cells
            continue
        names = _column_names(fits, measure, values.shape[1])
        if measure.per == "place" and wide is not None:
            if values is _amounts(fits):
                continue
            names = wide.names(())
            cells = stacked([one.spread(getattr(one, measure.name), wide.indices, np.nan) for one in each])
        elif measure.per in ("place", "rival") and measure.holds is not str:
            unused = (indices if measure.per == "place" else field("rival_indices", -1)) < 0
            cells = np.ma.masked_array(cells, unused) if measure.holds is int else np.where(unused, np.nan, cells)
        after |= {f"{measure.column}_{name}": row for name, row in zip(names, cells, strict=True)}

    if wide is not None:
        amounts = stacked([one.spread(_amounts(one), wide.indices) for one in each])
        return before | dict(zip(wide.names([*before, *after]), amounts, strict=True)) | after
    labels = None if fits.labels is None else field("labels", None)
    for place, weights in enumerate(field("weights")):
        unused = indices[place] < 0
        before[f"index_{place + 1}"] = np.ma.masked_array(indices[place], unused)
        if labels is not None:
            before[f"label_{place + 1}"] = labels[place]
        before[f"weight_{place + 1}"] = np.where(unused, np.nan, weights)
    return before | after


def _text(values: NDArray[Any] | None) -> NDArray[Any] | None:
    return None if values is None else values.astype(object)


def _amounts(fits: "Fits") -> NDArray[Any]:
    """What a wide table says of each point: its counts where they were fitted, and otherwise its weight."""
    return next((values for measure, values in fits.measures() if measure.name == "counts"), fits.weights)


def _column_names(fits: "Fits", measure: "Measure", count: int) -> Sequence[object]:
    if measure.per in ("place", "rival"):
        return range(1, count + 1)
    names = fits.group_names if measure.per == "group" else fits.dimensions
    return names if names is not None and len(set(names)) == count else range(count)
