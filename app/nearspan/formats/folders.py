"""Several files of one spectrum each, as a set of points or vectors labelled by file name."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions
from nearspan.formats.errors import AmbiguousFile, UnreadableFile
from nearspan.formats.model import Reading, Table
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import Contents, Piece, Request, quoted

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
    first = tables[0]
    for name, table in zip(names, tables, strict=True):
        if table.dimensions != first.dimensions or table.values.shape != first.values.shape:
            raise UnreadableFile(f"{name} and {names[0]} have different dimensions. Give every file the same.")
    return first.dimensions, np.concatenate([table.values for table in tables])
