"""Tables with columns of text and of numbers: which column plays which part, in either layout."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nearspan.core.arrays import Points
from nearspan.formats import axes
from nearspan.formats.errors import AmbiguousFile, BadValue, UnreadableFile
from nearspan.formats.model import NO_COLUMN, ColumnName, Reading
from nearspan.formats.notation import with_decimal_point
from nearspan.formats.pieces import Contents, Piece, Request, find_column, find_ignored, listing, quoted

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Wanted:
    """The columns to read."""

    numbers: list[int]
    texts: list[int]
    blanks: list[int]
    """Columns taken for padding, in which a value is a fault."""
    keep_empty_rows: bool


@dataclass(slots=True)
class Block:
    """Some rows of the wanted columns."""

    values: Points
    texts: list[list[str]]
    lines: Sequence[int]
    """Each row's number in the file."""
    bad_cells: list[tuple[int, int, object]] = field(default_factory=list)
    """The row, the column of `values` and the content of each cell that is no number."""
    bad_rows: dict[int, str] = field(default_factory=dict)
    """Rows of the wrong length, each with the end of a sentence."""
    done: float = 1.0


@dataclass(slots=True)
class Grid:
    reading: Reading
    header: list[str] | None
    sample: Points
    """The first rows of every column, with NaN for what is no number."""
    blocks: Callable[[Wanted], Iterator[Block]]
    texts: set[int]
    doubtful: dict[int, str] = field(default_factory=dict)
    """Columns that could be text or numbers, each with the words that say why."""
    blanks: set[int] = field(default_factory=set)
    row_word: str = "row"
    decimal_comma: bool = False

    @property
    def width(self) -> int:
        return int(self.sample.shape[1])

    def title(self, column: int) -> str:
        """A column's name, or its position if it has none."""
        return (self.header[column] if self.header else "") or str(column)

    def place(self, line: int, column: int) -> str:
        name = quoted(self.header[column]) if self.header and self.header[column] else column
        return f"{self.row_word} {line}, column {name}"

    def find(self, name: ColumnName | None, option: str) -> int | None:
        if name is None or (name == NO_COLUMN and name not in (self.header or ())):
            return None
        return find_column(name, self.header, self.width, option)


def contents(grid: Grid, request: Request) -> Contents:
    options, reading = request.options, grid.reading
    in_rows = options.layout != "columns"
    if in_rows:
        request.refuse(["dimension_column"], "unless layout is 'columns'")
    else:
        request.refuse(["label_column", "group_column"], "in the layout 'columns', where the header gives the labels")
    option = "label_column" if in_rows else "dimension_column"
    given: ColumnName | None = getattr(options, option)
    chosen, group = grid.find(given, option), grid.find(options.group_column, "group_column")
    taken = find_ignored(options, grid.header, grid.width) | grid.blanks | {chosen, group}
    free = [column for column in range(grid.width) if column not in taken]
    _ask_about_doubtful(grid, free, option)
    texts = [column for column in free if column in grid.texts]
    sure = grid.texts | {column for column in free if not in_rows and grid.title(column) in request.targets}
    ids = [column for column in free if column not in sure and _is_id(grid, column, in_rows)]
    numbers = sorted(set(free) - {*texts, *ids})
    if (
        numbers
        and given is None
        and numbers[0] not in sure
        and _first_is_axis(grid, numbers[0], request, named=bool(texts or ids))
    ):
        texts = [numbers.pop(0)]
    if not numbers:
        raise UnreadableFile(f"No column of numbers is left among {listing([*map(grid.title, range(grid.width))])}.")

    if given is not None:
        naming = [] if chosen is None else [chosen]
    else:
        naming = texts or [column for column in ids if not _numbers_rows(grid, column)][:1]
        naming = (naming[:1] or ([] if group is None else [group])) if in_rows else naming
    used = {*numbers, *naming, group, *grid.blanks}
    reading.layout, reading.has_header = "rows" if in_rows else "columns", grid.header is not None
    reading.columns_left_out = [grid.title(column) for column in range(grid.width) if column not in used]
    wanted = Wanted(
        numbers,
        naming + ([] if group is None else [group]),
        sorted(grid.blanks - {chosen, group}),
        keep_empty_rows=request.role == "vectors" and len(numbers) + len(grid.blanks) == grid.width,
    )
    names = axes.named([grid.header[column] for column in numbers]) if grid.header else None
    if in_rows:
        request.limits.check_shape(0, len(numbers))
        reading.label_column = grid.title(naming[0]) if naming else None
        reading.group_column = None if group is None else grid.title(group)
        blocks = _without_totals(grid.blocks(wanted), grid)
        return Contents(reading, names, (_row_piece(grid, wanted, b, bool(naming), group is not None) for b in blocks))
    reading.dimension_columns = [grid.title(column) for column in naming]
    piece, dimensions = _column_piece(grid, wanted, request)
    piece.labels = [*map(grid.title, numbers)] if names or request.targets else None
    return Contents(reading, axes.named(dimensions), iter([piece]))


def _ask_about_doubtful(grid: Grid, free: list[int], option: str) -> None:
    for column in free:
        if column in grid.doubtful:
            raise AmbiguousFile(
                f"Column {quoted(grid.title(column))} {grid.doubtful[column]}. If it holds coordinates, make each a "
                f"number or leave it empty. If not, name it in {option} or ignore_columns."
            )


def _is_id(grid: Grid, column: int, in_rows: bool) -> bool:
    """Whether a column of numbers is, by its name, no coordinate."""
    if grid.header is None:
        return False
    name, values = grid.header[column], grid.sample[:, column]
    if axes.is_unnamed(name):
        return name.startswith("__") or grid.blanks >= set(range(column)) or axes.counts(values)
    return axes.is_id(name, values, in_rows)


def _numbers_rows(grid: Grid, column: int) -> bool:
    return grid.header is not None and axes.is_unnamed(grid.header[column]) and axes.counts(grid.sample[:, column])


def _first_is_axis(grid: Grid, column: int, request: Request, named: bool) -> bool:
    """Whether the first column of numbers is an axis. Asks where neither the file nor an option settles it."""
    values, layout = grid.sample[:, column], request.options.layout
    axis_name = grid.header is not None and axes.is_axis_name(grid.header[column])
    by_name = axis_name and axes.is_steady(values)
    shown = f"Column {quoted(grid.title(column))} ({', '.join(f'{value:g}' for value in values[:3])}, ...)"
    if layout == "columns":
        if not by_name and not named and (axis_name or axes.could_be_axis(values)):
            raise AmbiguousFile(
                f"{shown} could be an axis, such as wavelengths, or data. "
                f"Set dimension_column to {quoted(grid.title(column))} if it is an axis, or to 'none' if it is data."
            )
        return by_name
    if by_name and layout is None and not named and len(values) > 2:
        raise AmbiguousFile(
            f"{shown} looks like an axis, with the {request.role} in the columns beside it. "
            "Set layout to 'columns' if so, or to 'rows' if it is a coordinate."
        )
    long_rise = len(values) >= axes.LONG and axes.could_be_axis(values) and not named
    if grid.header is None and grid.width > 1 and (long_rise or (len(values) > 3 and axes.counts(values))):
        raise AmbiguousFile(
            f"{shown} could number the rows, be an axis or be data. Set label_column to {column} if it names the rows, "
            f"or to 'none' if it is a coordinate. For {request.role} in columns, set layout to 'columns' and "
            f"dimension_column to {column}."
        )
    return False


def _without_totals(blocks: Iterator[Block], grid: Grid) -> Iterator[Block]:
    """Leave out a last row that is called a total and holds nothing but the sums of the rows above."""
    last, sums = None, np.zeros(1)
    for block in blocks:
        if len(block.values) and not block.texts:
            yield block
        elif len(block.values):
            if last is not None:
                yield last
            with np.errstate(invalid="ignore", over="ignore"):
                last, sums = block, sums + block.values.sum(axis=0, where=~np.isnan(block.values))
    if last is None:
        return
    final = last.values[-1]
    called_total, place = _TOTAL.fullmatch(last.texts[0][-1]), f"{grid.row_word} {last.lines[len(last.values) - 1]}"
    if called_total and not (np.isnan(final) | np.isclose(final, sums / 2, 0.01, 0)).all():
        grid.reading.notes.append(f"Kept {place}: it is called a total, but is not the sum of the others.")
    elif called_total:
        grid.reading.notes.append(f"Passed over the totals in {place}.")
        end = len(last.values) - 1
        last = replace(
            last,
            values=last.values[:end],
            texts=[column[:end] for column in last.texts],
            bad_cells=[cell for cell in last.bad_cells if cell[0] < end],
            bad_rows={row: reason for row, reason in last.bad_rows.items() if row < end},
        )
    yield last


def _no_number(content: object, place: str) -> str:
    return (
        f"{quoted(content)} in {place} is not a number. Write it plainly or leave it empty; for another notation set "
        "decimal_mark, and for a column that is no coordinate set ignore_columns."
    )


def _row_piece(grid: Grid, wanted: Wanted, block: Block, labelled: bool, grouped: bool) -> Piece:
    def place(row: int, column: int) -> str:
        return grid.place(block.lines[row], wanted.numbers[column])

    faults = {row: _no_number(content, place(row, column)) for row, column, content in reversed(block.bad_cells)}
    faults |= {row: f"{grid.row_word.title()} {block.lines[row]} {reason}" for row, reason in block.bad_rows.items()}
    labels, groups = block.texts[0] if labelled else None, block.texts[-1] if grouped else None
    return Piece(block.values, place, labels, groups, faults, block.done)


def _column_piece(grid: Grid, wanted: Wanted, request: Request) -> tuple[Piece, list[str]]:
    """Every column at once, since each runs the length of the file, and the dimensions' names."""
    request.limits.check_shape(len(wanted.numbers), 0)
    parts, faults = [np.empty((0, len(wanted.numbers)), grid.sample.dtype)], dict[int, str]()
    lines: list[int] = []
    dimensions: list[str] = []
    for block in _without_totals(grid.blocks(wanted), grid):
        for row, reason in block.bad_rows.items():
            raise BadValue(f"{grid.row_word.title()} {block.lines[row]} {reason}")
        for row, column, content in block.bad_cells:
            faults.setdefault(column, _no_number(content, grid.place(block.lines[row], wanted.numbers[column])))
        parts.append(block.values)
        lines += block.lines[: len(block.values)]
        dimensions += [" ".join(filter(None, cells)) for cells in zip(*block.texts, strict=True)]
        request.limits.check_shape(0, len(lines))
        request.limits.check_bytes(len(lines) * len(wanted.numbers) * block.values.itemsize)
    if grid.decimal_comma:
        dimensions = [*map(with_decimal_point, dimensions)]
    values = np.concatenate([part.T for part in parts], axis=1)
    return Piece(values, lambda row, column: grid.place(lines[column], wanted.numbers[row]), faults=faults), dimensions
