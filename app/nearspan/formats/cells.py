"""Rows of cells as people lay them out: finding the table under its titles, its header, and its columns' kinds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np

from nearspan.formats import axes
from nearspan.formats.errors import AmbiguousFile, UnreadableFile
from nearspan.formats.grid import Block, Grid, Wanted
from nearspan.formats.model import Reading, ReadOptions
from nearspan.formats.notation import Kind, Notation, kind_of, settle, text_of
from nearspan.formats.pieces import listing

HEAD_ROWS = 500  # the rows that settle how a table is read, or fewer where they are long
HEAD_CELLS = 20_000


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]


@dataclass(frozen=True, slots=True)
class _Seen:
    """A row of the head, with the kind of each cell."""

    line: int
    cells: Sequence[Any]
    kinds: list[Kind]

    @property
    def filled(self) -> int:
        return len(self.kinds) - self.kinds.count(Kind.EMPTY)

    @property
    def numeric(self) -> int:
        return self.kinds.count(Kind.NUMBER) + self.kinds.count(Kind.ALMOST)


def head_size(width: int) -> int:
    return max(axes.LONG + 4, min(HEAD_ROWS, HEAD_CELLS // max(width, 1)))


def is_empty(cells: Sequence[Any]) -> bool:
    return not any(cell.strip() if isinstance(cell, str) else cell is not None for cell in cells)


def held_grid(rows: Sequence[Row], options: ReadOptions, reading: Reading) -> Grid:
    """The grid of rows that are all in memory."""
    size = HEAD_ROWS // 10 + head_size(len(rows[-1].cells) if rows else 0)
    sheet = Sheet(rows[:size], options, reading, "row")
    body = [row for row in rows if row.line >= sheet.first_line]
    return sheet.grid(lambda wanted: iter([sheet.block(body, wanted)]))


class Sheet:
    """How a table is laid out, as its first rows show."""

    def __init__(
        self, head: Sequence[Row], options: ReadOptions, reading: Reading, row_word: str, doubt_points: bool = False
    ) -> None:
        self.reading, self.row_word = reading, row_word
        rows = [_Seen(line, cells, [*map(kind_of, cells)]) for line, cells in head if not is_empty(cells)]
        numeric = [row for row in rows if row.numeric]
        if not numeric:
            cause = "holds no numbers" if rows else "is empty"
            raise UnreadableFile(f"The table {cause}. Give a file with a row or column of numbers for each point.")
        lengths = Counter[int]()
        for row in numeric:
            lengths[len(row.cells)] += row.numeric if len(numeric) > 2 else 1
        self.width = lengths.most_common(1)[0][0]
        header, body = self._split(rows, options)
        self.notation = settle((cell for row in body for cell in row.cells), options.decimal_mark, doubt_points)
        if header is None and self._starts_with_header(body, options):
            header, body = body[0], body[1:]
        if not body:
            raise UnreadableFile("The table has a header and no rows. Add rows, or set has_header to false.")
        self.header = None if header is None else self._names(header)
        passed = [row for row in rows if row.line < body[0].line and row is not header]
        self.first_line = max((row.line for row in [*passed, header] if row is not None), default=-2) + 1
        if passed:
            first = text_of(next(cell for cell in passed[0].cells if text_of(cell)))
            reading.notes.append(f"Passed over {len(passed)} {row_word}(s) above the data, from {listing([first])}.")
        if self.notation.mark == ",":
            reading.notes.append("Read commas as decimal marks.")
        self._body = [row for row in body if len(row.cells) == self.width]

    def _split(self, rows: list[_Seen], options: ReadOptions) -> tuple[_Seen | None, list[_Seen]]:
        """The header, if it is one of text, and the rows from the first that may be data."""
        if options.skip_rows is not None and options.has_header is not None:
            return (rows[0], rows[1:]) if options.has_header else (None, rows)
        full = [row for row in rows if row.numeric and len(row.cells) == self.width]
        numeric, filled = median_high(row.numeric for row in full), median_high(row.filled for row in full)
        start = next(row for row in full if 2 * row.numeric > numeric and 2 * row.filled > filled)
        above = [row for row in rows if row.line < start.line]
        columns = [place for place, kind in enumerate(start.kinds) if kind != Kind.TEXT]

        def words(row: _Seen) -> int:
            return sum(place < len(row.kinds) and row.kinds[place] == Kind.TEXT for place in columns)

        def is_wordy(row: _Seen) -> bool:
            return words(row) > 0 and (2 * words(row) >= row.numeric or len(row.cells) != self.width)

        wide = [row for row in above if 2 * row.filled > filled or (row.filled == 1 < len(row.cells) == filled)]
        titles = [row for row in wide if is_wordy(row) or len(row.cells) == self.width - 1 > 1]
        titles = [row for row in titles if len(row.cells) >= self.width - 1 and words(row)] or [
            row for row in titles if row is above[-1] and not row.numeric and not str(row.cells[0]).startswith("#")
        ]
        if titles and options.has_header is not False:
            # Rows of units, or of names for groups of columns, repeat themselves more than the header does.
            header = max(titles, key=lambda row: (len({*map(text_of, row.cells)} - {""}), not row.numeric))
            below = [row for row in above if row.line > header.line and (row.numeric or not words(row))]
            below = [row for row in below if row.numeric or len(row.cells) == self.width]
            if not self._is_numeric_header(start, sure=True):
                return header, [row for row in rows if row.line >= (below or [start])[0].line]
        if options.has_header or self._is_numeric_header(start, sure=True):
            data = titles if options.has_header is False else []
        else:  # with no header to part them from the table, rows that may be data are kept
            data = [row for row in above if row in titles or self._may_be_data(row, start)]
        return None, [row for row in rows if row.line >= (data or [start])[0].line]

    def _may_be_data(self, row: _Seen, start: _Seen) -> bool:
        pairs = zip(row.kinds, start.kinds, strict=False)
        if any(kind == Kind.TEXT and below != Kind.TEXT for kind, below in pairs):
            return False
        return row.numeric > 0 or Kind.MISSING in row.kinds

    def _is_numeric_header(self, row: _Seen, sure: bool) -> bool:
        """Whether a row is a first word and then a steady rise, as `name,450,550,650` is."""
        corner = text_of(row.cells[0])
        texts = [text_of(cell) for cell, kind in zip(row.cells, row.kinds, strict=True) if kind == Kind.NUMBER]
        notation = Notation("," if any("," in text for text in texts) else ".")
        values = np.array([notation.number(text) for text in texts], np.float64)
        return bool(corner or not sure) and axes.is_corner_name(corner) and axes.is_steady(values)

    def _starts_with_header(self, body: list[_Seen], options: ReadOptions) -> bool:
        """Whether a first row with numbers in it is the header. Asks where the file does not settle it."""
        if options.has_header is not None:
            return options.has_header
        first, rest = body[0], [row for row in body[1:] if len(row.cells) == self.width]
        corner = text_of(first.cells[0])
        if not rest:
            return len(body) == 1 and self._is_numeric_header(first, sure=True)
        values = self._numbers([first])[0]
        others = self._numbers(rest)
        columns = ~np.isnan(others).all(axis=0)
        values = values[~np.isnan(values)]
        words = [place for place, kind in enumerate(first.kinds[: self.width]) if kind == Kind.TEXT and columns[place]]
        if len(first.cells) == self.width - 1 and len(rest) > 1 and rest[0].kinds[0] == Kind.TEXT != first.kinds[0]:
            return True  # R leaves out the name of the labels' column
        if words and (axes.is_corner_name(text_of(first.cells[words[0]])) or axes.could_be_axis(values)):
            return True
        repeated = any(text_of(row.cells[0]) == corner for row in rest)
        if (
            not repeated
            and self._is_numeric_header(first, sure=False)
            and (corner or len(values) > 2 or not columns[0])
        ):
            if corner or not columns[0] or axes.is_steady(others[:, 0]):
                return True
        apart = len(values) == 2 and (
            values[1] > values[0] > 20 * np.nanmax(np.abs(others))
            or (axes.counts(values) and values[0] == 0 and bool((others % 1 > 0).any()))
        )
        named = corner and not repeated and axes.is_corner_name(corner)
        unlabelled = not corner and all(row.kinds[0] == Kind.TEXT for row in rest)
        labelled_alike = bool(corner) and repeated and first.kinds[0] == Kind.TEXT
        if words or named or unlabelled or apart or (axes.could_be_axis(values) and not labelled_alike):
            raise AmbiguousFile(
                f"{self.row_word.title()} {first.line} ({listing([*map(text_of, first.cells[:5])], 4)}) could be a "
                "header, such as wavelengths, or data. Set has_header to true or false."
            )
        return False

    def _names(self, header: _Seen) -> list[str]:
        names = [text_of(cell) for cell in header.cells]
        if self.notation.mark == ",":
            numbers = (kind == Kind.NUMBER and "." not in name for name, kind in zip(names, header.kinds, strict=True))
            names = [name.replace(",", ".") if number else name for name, number in zip(names, numbers, strict=True)]
        if names[0] == "#" and len(names) > self.width:
            del names[0]
        names[0] = names[0].removeprefix("# ")
        while len(names) > self.width and not names[-1]:
            names.pop()
        if len(names) > self.width:  # the header says what the rows should hold
            self.width = len(names)
        return names

    def _numbers(self, rows: Sequence[_Seen]) -> Any:
        values = np.full((len(rows), self.width), np.nan)
        for target, row in zip(values, rows, strict=True):
            places = [place for place, kind in enumerate(row.kinds[: self.width]) if kind == Kind.NUMBER]
            cells = [row.cells[place] for place in places]
            target[places] = self.notation.plain_numbers(cells) or [*map(self.notation.number, cells)]
        return values

    def grid(self, blocks: Any) -> Grid:
        kinds = np.array([row.kinds for row in self._body], np.int8).reshape(-1, self.width)
        numeric, text = ((kinds == Kind.NUMBER) | (kinds == Kind.ALMOST)).sum(axis=0), (kinds == Kind.TEXT).sum(axis=0)
        empty = (kinds == Kind.EMPTY).all(axis=0)
        header = self.header
        if header is not None and len(header) < self.width:
            if empty[len(header) :].all():
                header = header + [""] * (self.width - len(header))
            elif len(header) == self.width - 1 and (text[0] or axes.is_steady(self._numbers(self._body)[:, 0])):
                header = ["", *header]  # R leaves out the name of the labels' column
            else:
                raise AmbiguousFile(
                    f"The header ({listing(header, 4)}) has {len(header)} names, and the rows have {self.width} fields. "
                    "Name every column, set delimiter, or pass over the header with skip_rows."
                )
        if header is None:  # an empty column between others is a missing value
            blank = np.logical_and.accumulate(empty) | np.logical_and.accumulate(empty[::-1])[::-1]
        else:
            blank = empty & np.array([not name for name in header])
        grid = Grid(self.reading, header, self._numbers(self._body), blocks, set(), row_word=self.row_word)
        grid.blanks = set(np.flatnonzero(blank).tolist())
        first = int(np.argmin(blank))
        if header and header[first] and not numeric[first] and not empty[first] and axes.is_corner_name(header[first]):
            grid.texts.add(first)  # labels that all look missing, such as NA
        for column in np.flatnonzero(text).tolist():
            named = header is not None and axes.is_corner_name(header[column])
            if not numeric[column] or named or (column == first and text[column] > numeric[column] > 0 == first):
                grid.texts.add(column)
            elif text[column] > numeric[column]:
                number = np.isin(kinds[:, column], (Kind.NUMBER, Kind.ALMOST)).argmax()
                word = (kinds[:, column] == Kind.TEXT).argmax()
                grid.doubtful[column] = (self._body[number].cells[column], self._body[word].cells[column])
        return grid

    def block(self, rows: Sequence[Row], wanted: Wanted, last: bool = True) -> Block:
        """Read rows cell by cell. In the `last` block, short lines of text at the end are a footer."""
        rows = [row for row in rows if not is_empty(row.cells) or self._is_empty_vector(row, wanted)]
        end = len(rows)
        while last and end and self.is_note(rows[end - 1].cells):
            end -= 1
        if end < len(rows):
            self.reading.notes.append(f"Passed over the text below the data, from {self.row_word} {rows[end].line}.")
        block = Block(np.empty((end, len(wanted.numbers))), [[] for _ in wanted.texts], [row.line for row in rows])
        for number, (_, cells) in enumerate(rows[:end]):
            if len(cells) != self.width or wanted.blanks:
                cells = self._fitted(cells, wanted, block, number)
            chosen = [cells[column] for column in wanted.numbers]
            block.values[number] = self.notation.plain_numbers(chosen) or [*self._careful(chosen, block, number)]
            for texts, column in zip(block.texts, wanted.texts, strict=True):
                texts.append(text_of(cells[column]))
        return block

    def is_note(self, cells: Sequence[Any]) -> bool:
        kinds = [*map(kind_of, cells)] if 2 * len(cells) <= self.width else []
        return Kind.TEXT in kinds and Kind.NUMBER not in kinds

    def _is_empty_vector(self, row: Row, wanted: Wanted) -> bool:
        """Unlabelled vectors are known by position, so `,,` is one with no values, and not a blank row."""
        return wanted.keep_empty_rows and len(row.cells) == self.width and self.reading.format != "xlsx"

    def _fitted(self, cells: Sequence[Any], wanted: Wanted, block: Block, number: int) -> Sequence[Any]:
        """A row cut or padded to the table's width, noted as bad unless only padding differs."""
        padded = [*cells[: self.width], *[None] * (self.width - len(cells))]
        stray = [*cells[self.width :], *(padded[column] for column in wanted.blanks)]
        if not is_empty(stray) or not set(range(len(cells), self.width)) <= set(wanted.blanks):
            fields = len(cells) - sum(column < len(cells) and is_empty([cells[column]]) for column in wanted.blanks)
            block.bad_rows[number] = (
                f"has {fields} fields where the table has {self.width - len(wanted.blanks)}. "
                "Check that the file is whole, and give every row the same length."
            )
        return padded

    def _careful(self, cells: Sequence[Any], block: Block, number: int) -> Iterator[float]:
        for column, cell in enumerate(cells):
            value = self.notation.number(cell)
            if value is None:
                block.bad_cells.append((number, column, cell))
            yield np.nan if value is None else value
