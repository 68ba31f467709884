"""A table's columns, once each has its role, as points or vectors: in rows, in columns or long."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nearspan.core.arrays import Bools
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import closest, quoted
from nearspan.formats import axes
from nearspan.formats.errors import AmbiguousFile, BadValue
from nearspan.formats.pieces import Calibration, Contents, Piece, Request, listing
from nearspan.formats.tables import categories, roles, totals
from nearspan.formats.tables.grid import Block, Grid, Wanted
from nearspan.formats.tables.roles import Roles

Key = TypeVar("Key")

_MOST_SUSPECTS = 20
_MOST_GAPS = 10_000_000  # in a long table, beyond ten for each of its rows


def contents(grid: Grid, request: Request) -> Contents:
    reading = grid.reading
    if request.is_one_spectrum and request.options.layout is None and len(grid.sample) > 1:
        request = replace(request, options=request.options.model_copy(update={"layout": "columns"}))
    reading.layout, reading.has_header = request.options.layout or "rows", grid.header is not None
    assign, arrange = {
        "rows": (roles.in_rows, _rows),
        "columns": (roles.in_columns, _columns),
        "long": (roles.in_long, _long),
    }[reading.layout]
    chosen = assign(grid, request)
    if not request.targets and (reading.layout == "rows" or request.role == "points"):
        chosen.numbers = totals.without_total_column(grid, chosen.numbers)
    dimensions, pieces = arrange(grid, chosen, request if reading.layout == "rows" else replace(request, spread=None))
    used = {*chosen.numbers, *_text_columns(chosen), *grid.blanks}
    reading.columns_left_out = [grid.title(column) for column in range(grid.width) if column not in used]
    reading.label_column = next(map(grid.title, chosen.labels), None)
    reading.group_column = None if chosen.group is None else grid.title(chosen.group)
    reading.dimension_columns = [*map(grid.title, chosen.dimensions)]
    if percentages := [grid.title(column) for column in chosen.numbers if column in grid.percentages]:
        reading.notes.append(f"Divided the percentages in {listing(percentages, 5)} by 100.")
    return Contents(reading, dimensions, pieces, calibration=Calibration(grid.fills))


def _text_columns(chosen: Roles) -> list[int]:
    others = [column for column in (chosen.group, chosen.widths) if column is not None]
    return list(dict.fromkeys([*chosen.labels, *chosen.dimensions, *chosen.categories, *others]))


def _blocks(grid: Grid, chosen: Roles, request: Request) -> Iterator[tuple[Block, dict[int, list[str]]]]:
    """The table's rows, each block with its text by column."""
    texts = _text_columns(chosen)
    is_bare = request.role == "vectors" and len(chosen.numbers) + len(grid.blanks) == grid.width
    wanted = Wanted(chosen.numbers, texts, sorted(grid.blanks - set(texts)), is_bare, request.wants)
    blocks, rows, characters = grid.blocks(wanted), 0, 0
    for block in totals.without_total_rows(blocks, grid, request.role == "vectors" and request.options.in_rows):
        if request.limits.max_unpacked_bytes is not None:
            rows, characters = rows + len(block.values), characters + sum(sum(map(len, each)) for each in block.texts)
            request.check_names(characters, rows)
        yield block, dict(zip(texts, block.texts, strict=True))


def _rows(grid: Grid, chosen: Roles, request: Request) -> tuple[Dimensions | None, Iterator[Piece]]:
    request.limits.check_shape(0, len(chosen.numbers))
    if grid.length is not None:
        request.limits.check_index(grid.length, len(chosen.numbers))

    def piece(block: Block, texts: dict[int, list[str]]) -> Piece:
        def place(row: int, column: int) -> str:
            return grid.place(block.lines[row], chosen.numbers[column])

        faults = {row: _no_number(content, place(row, column)) for row, column, content in reversed(block.bad_cells)}
        faults |= {row: f"{grid.row_word.title()} {block.lines[row]} {why}" for row, why in block.bad_rows.items()}
        labels, groups = texts[chosen.labels[0]] if chosen.labels else None, texts.get(chosen.group)  # type: ignore[arg-type]
        return Piece(block.values, place, labels, groups, faults, block.done)

    corner = grid.name(chosen.labels[0]) if chosen.labels else ""  # as in `wavelength,450,550`
    names = [*map(grid.name, chosen.numbers)]
    axis = corner if axes.is_physical(corner) and all(map(axes.is_band_name, names)) else None
    return axes.named(names, axis), (piece(*each) for each in _blocks(grid, chosen, request))


def _whole(grid: Grid, chosen: Roles, request: Request) -> tuple[Block, dict[int, list[str]]]:
    """All the rows at once, for the layouts in which a point may run the length of the file."""
    parts, lines = [np.empty((0, len(chosen.numbers)), grid.sample.dtype)], list[int]()
    texts, bad_cells = {column: list[str]() for column in _text_columns(chosen)}, []
    for block, cells in _blocks(grid, chosen, request):
        for row, why in block.bad_rows.items():
            raise BadValue(f"{grid.row_word.title()} {block.lines[row]} {why}")
        bad_cells += [(len(lines) + row, column, content) for row, column, content in block.bad_cells]
        parts.append(block.values)
        lines += block.lines[: len(block.values)]
        for column in texts:
            texts[column] += cells[column]
        request.limits.check_shape(0, len(lines) if request.options.layout == "columns" else 0)
        request.limits.check_bytes(len(lines) * (len(chosen.numbers) * block.values.itemsize + 64 * (1 + len(texts))))
    return Block(np.concatenate(parts), [], lines, bad_cells), texts


def _columns(grid: Grid, chosen: Roles, request: Request) -> tuple[Dimensions | None, Iterator[Piece]]:
    request.limits.check_shape(len(chosen.numbers), 0)
    if grid.length is not None:
        request.limits.check_index(len(chosen.numbers), grid.length)
    block, texts = _whole(grid, chosen, request)
    coded = [column for column in chosen.categories if categories.is_category(texts[column])]
    if request.options.dimension_column is None and set(chosen.dimensions) <= grid.texts:
        naming = sorted({*chosen.dimensions, *chosen.categories} - set(coded))
        is_varied = len(block.values) == 1 or any(len(set(texts[column])) > 1 for column in naming)
        chosen.dimensions = naming if is_varied else []
    chosen.categories = coded
    values, columns, labels = block.values.T, chosen.numbers, [*map(grid.title, chosen.numbers)]
    if coded:
        points = [*zip(columns, labels, values, strict=True)]
        for column in coded:
            points += [(column, *each) for each in categories.indicators(grid.title(column), texts[column]).items()]
        points.sort(key=lambda point: point[0])
        columns, labels = [column for column, _, _ in points], [label for _, label, _ in points]
        values = np.array([point for _, _, point in points], values.dtype)
        grid.reading.notes.append(f"Coded {listing([*map(grid.title, coded)])} as 0 and 1.")
    elif request.targets and (
        lost := [each for each in texts if each in grid.texts and categories.is_category(texts[each])]
    ):
        grid.reading.notes.append(f"To fit with {listing([*map(grid.title, lost)])} too, give `categories=true`.")
    dimensions = _dimensions(grid, chosen, [texts[column] for column in chosen.dimensions], texts.get(chosen.widths))  # type: ignore[arg-type]
    if (
        dimensions
        and dimensions.axis
        and request.options.dimension_column is None
        and chosen.dimensions[0] not in grid.texts
    ):
        _ask_about_repeats(dimensions)

    def place(row: int, column: int) -> str:
        return grid.place(block.lines[column], columns[row])

    rows = {column: row for row, column in enumerate(columns)}
    faults = {
        rows[chosen.numbers[column]]: _no_number(content, grid.place(block.lines[row], chosen.numbers[column]))
        for row, column, content in reversed(block.bad_cells)
    }
    is_labelled = request.targets or coded or axes.named([*map(grid.name, columns)])
    return dimensions, iter([Piece(values, place, labels if is_labelled else None, faults=faults)])


def _ask_about_repeats(axis: Dimensions) -> None:
    """The first rows of a long table may show only its first item."""
    if 3 * len(set(axis)) < 2 * len(axis):
        raise AmbiguousFile(
            f"The table looks long, since column {quoted(axis.axis)} repeats itself. "
            "Set `layout` to 'long' if so. If not, set `dimension_column`."
        )


def _long(grid: Grid, chosen: Roles, request: Request) -> tuple[Dimensions | None, Iterator[Piece]]:
    block, texts = _whole(grid, chosen, request)
    labels, items = _numbered(texts[chosen.labels[0]])
    names, places = _numbered([*zip(*(texts[column] for column in chosen.dimensions), strict=True)])
    n, d = len(labels), len(names)
    request.limits.check_shape(n, d)
    if n * d > 10 * len(items) + _MOST_GAPS:
        raise BadValue(
            f"The table's {len(items):,} rows hardly fill its {n:,} items by {d:,} dimensions. Check its layout."
        )
    rows = np.full((n, d), -1)
    rows[items, places] = np.arange(len(items))
    for row in np.flatnonzero(rows[items, places] != np.arange(len(items)))[:1].tolist():
        raise BadValue(
            f"{grid.row_word.title()}s {block.lines[row]} and {block.lines[rows[items[row], places[row]]]} both give "
            f"{quoted(labels[items[row]])} a value for {quoted(' '.join(names[places[row]]))}. Keep one, or set "
            "`label_column` and `dimension_column`."
        )

    def place(item: int, dimension: int) -> str:
        row = rows[item, dimension]
        return (
            f"dimension {quoted(' '.join(names[dimension]))}"
            if row < 0
            else grid.place(block.lines[row], *chosen.numbers)
        )

    faults = {items[row]: _no_number(cell, place(items[row], places[row])) for row, _, cell in block.bad_cells[::-1]}
    groups = None if chosen.group is None else [texts[chosen.group][row] for row in rows.max(axis=1).tolist()]
    values = np.where(rows < 0, np.nan, block.values[rows, 0])
    if len(partial := np.flatnonzero((rows < 0).any(axis=1))):
        _ask_about_spelling(labels, rows >= 0)
        _ask_about_spelling([*map(" ".join, names)], rows.T >= 0)
        lacking = f"No row gives some of the values of {listing([labels[item] for item in partial], 5)}."
        if request.options.no_data == "none":
            values[rows < 0], lacking = 0, f"{lacking} They are 0."
        elif (
            request.options.no_data is None
            and request.role == "vectors"
            and axes.is_whole(values)
            and (block.values > 0).all()
        ):
            raise AmbiguousFile(
                f"{lacking} Tables of counts often leave out the zeros. Give `no_data=none` if those values are 0, "
                "or `no_data=0` if they are missing."
            )
        grid.reading.notes.append(lacking)
    piece = Piece(values, place, labels, groups, faults)
    return _dimensions(grid, chosen, [*map(list, zip(*names, strict=True))]), iter([piece])


def _ask_about_spelling(names: Sequence[str], given: Bools) -> None:
    """Two names may be one if each has the rows that the other lacks, and they are alike or all others are whole."""
    filled = given.sum(axis=1)
    for one in np.argsort(filled, kind="stable")[:_MOST_SUSPECTS].tolist():
        others = np.flatnonzero(filled == given.shape[1] - filled[one])
        others = others[(given[others] != given[one]).all(axis=1)][:_MOST_SUSPECTS]
        digits = re.findall(r"\d+", names[one])
        alike = {names[other].casefold(): other for other in others if re.findall(r"\d+", names[other]) == digits}
        close = alike.get(closest(names[one].casefold(), [*alike]) or "")
        are_odd = len(others) == 1 and len(names) > 2 and given.shape[1] > 3 and (filled < given.shape[1]).sum() == 2
        if are_odd or close is not None:
            other = names[others[0] if close is None else close]
            raise AmbiguousFile(
                f"{quoted(names[one])} has just the rows that {quoted(other)} lacks. Spell them alike if "
                "they are one. If not, add the rows that they lack, with empty values."
            )


def _numbered(keys: Sequence[Key]) -> tuple[list[Key], list[int]]:
    """The distinct keys as they first come, and each key's place among them."""
    places: dict[Key, int] = {}
    numbers = [places.setdefault(key, len(places)) for key in keys]
    return list(places), numbers


def _dimensions(
    grid: Grid, chosen: Roles, cells: list[list[str]], widths: list[str] | None = None
) -> Dimensions | None:
    cells, widths = [*map(grid.notation.names, cells)], widths and grid.notation.names(widths)
    if len(cells) != 1:
        return axes.named([" ".join(filter(None, row)) for row in zip(*cells, strict=True)], columns=cells)
    heading = grid.name(chosen.dimensions[0])
    is_axis = axes.is_physical(heading)
    return axes.named(cells[0], heading if is_axis else None, widths=axes.read_widths(widths) if is_axis else None)


def _no_number(content: object, place: str) -> str:
    return (
        f"{quoted(content)} in {place} is not a number. Write it plainly or leave it empty; for another notation set "
        "`decimal_mark`, and for a column that is no coordinate set `ignore_columns`."
    )
