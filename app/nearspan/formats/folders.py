"""Several files of one spectrum each, as a set of points or vectors labelled by file name."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from nearspan.core.arrays import Ints, Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import quoted
from nearspan.errors import DimensionMismatch
from nearspan.formats.errors import AmbiguousFile, UnreadableFile
from nearspan.formats.model import Reading, Table
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import Contents, Piece, Request
from nearspan.library.pairing import pair
from nearspan.library.pairing.resampling import Resampling, resampling
from nearspan.library.pairing.sides import compare

_MOST_NOTES = 5


def contents(request: Request, read: Callable[[Request], Table]) -> Contents:
    request.refuse(["label_column", "group_column", "categories"], "to files of one spectrum each")
    parts = request.source.parts
    request.limits.check_shape(len(parts), 0)
    tables = []
    for part in parts:
        table = read(replace(request, source=part, targets=(), spread=None, is_regression=False, is_one_spectrum=True))
        if len(table.values) > 1:
            raise AmbiguousFile(
                f"{part.name}: Of several files each must hold one spectrum, and this has {len(table.values)} "
                f"{table.reading.layout}. Give it by itself, or set `ignore_columns` or `layout`."
            )
        if table.dimensions and table.reading.layout == "columns" and not table.reading.has_header:
            table.dimensions.axis = "axis"  # what stands beside a spectrum is one, though no heading says so
        tables.append(table)
        request.limits.check_bytes(len(parts) * table.values.nbytes)
    first = tables[0].reading
    reading = Reading(format="folder", layout=first.layout, scale=request.options.scale)
    reading.dimension_columns, reading.columns_left_out = first.dimension_columns, first.columns_left_out
    notes = Counter(note for table in tables for note in table.reading.notes)
    reading.notes += [f"In {count} of {len(parts)} files: {note}" for note, count in notes.most_common(_MOST_NOTES)]
    names = [part.name for part in parts]
    dimensions, values = _together(tables, names, reading.notes)
    stems = [PurePath(name).stem for name in names]
    labels = [*map(text_of, stems if len(set(stems)) == len(stems) else names)]

    def place(row: int, column: int) -> str:
        return f"dimension {quoted(dimensions[column]) if dimensions else column}"

    return Contents(reading, dimensions, iter([Piece(values, place, labels)]))


def _together(tables: list[Table], names: list[str], notes: list[str]) -> tuple[Dimensions | None, Points]:
    """The files' values on one set of dimensions: where their axes differ, the coarsest, as far as all cover it."""
    coarsest = 0
    for number, table in enumerate(tables):
        ours = tables[coarsest]
        try:
            pairing = pair(ours.dimensions, table.dimensions, ours.values.shape, table.values.shape)
        except DimensionMismatch:
            raise UnreadableFile(
                f"The dimensions of {names[number]} ({_extent(table)}) cannot be paired with those of "
                f"{names[coarsest]} ({_extent(ours)}). Give files with the same dimensions, or axes that overlap."
            ) from None
        if isinstance(pairing.of_points, Resampling) or (table.dimensions and not ours.dimensions):
            coarsest = number
    shared = tables[coarsest].dimensions
    if shared is None or all(table.dimensions == shared for table in tables):
        return shared, np.concatenate([table.values for table in tables])
    values, covers = np.empty((len(tables), len(shared))), np.zeros(len(shared), np.int64)
    for row, table in zip(values, tables, strict=True):
        covered, carried = _carried(table, shared)
        row[covered] = carried
        covers[covered] += 1
    kept = np.flatnonzero(covers == len(tables)).tolist()
    if not kept:
        raise UnreadableFile("The files' axes have no part in common. Give files that cover one range.")
    notes.append(f"Put all the files on the {len(kept):,} dimensions of {names[coarsest]} that each of them covers.")
    return shared.take(kept), values[:, kept]


def _carried(table: Table, shared: Dimensions) -> tuple[Ints, Points]:
    """The places among `shared` that a file covers, and its values there."""
    if table.dimensions is None or table.dimensions == shared:
        return np.arange(len(shared)), table.values[0]
    ours, theirs, factor, order = comparison = compare(shared, table.dimensions)
    if comparison.is_complete or not (comparison.is_axis and comparison.is_numeric):
        return np.flatnonzero(order >= 0), table.values[0, order[order >= 0]]
    way = resampling(theirs.places * factor, None, ours.places, None)
    return way.targets, way(table.values)[0]


def _extent(table: Table) -> str:
    names, d = table.dimensions, table.reading.d
    return f"{d:,} from {quoted(names[0])} to {quoted(names[-1])}" if names else f"{d:,} without names"
