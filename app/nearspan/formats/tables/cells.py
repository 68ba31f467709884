"""Rows of cells, from text, a workbook or JSON: the kind of each column, and the careful reading of rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearspan.core.names import quoted
from nearspan.formats import axes
from nearspan.formats.errors import AmbiguousFile, BadValue, UnreadableFile
from nearspan.formats.model import Reading
from nearspan.formats.notation import Kind, kind_of, settle, text_of, without_percent
from nearspan.formats.pieces import Request, listing
from nearspan.formats.tables import heading, totals
from nearspan.formats.tables.grid import Block, Grid, Wanted
from nearspan.formats.tables.heading import Seen

HEAD_ROWS = 500  # the rows that settle how a table is read, or fewer where they are long
HEAD_CELLS = 20_000


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]


def head_size(width: int) -> int:
    return max(axes.LONG + 4, min(HEAD_ROWS, HEAD_CELLS // max(width, 1)))


def is_empty(cells: Sequence[Any]) -> bool:
    return not any(cell.strip() if isinstance(cell, str) else cell is not None for cell in cells)


def held_grid(rows: Sequence[Row], request: Request, reading: Reading) -> Grid:
    """The grid of rows that are all in memory."""
    filled = [row for row in rows if not is_empty(row.cells)]
    size = HEAD_ROWS // 10 + head_size(len(filled[-1].cells) if filled else 0)
    sheet = Sheet(filled[:size], request, reading, "row")
    body = [row for row in rows if row.line >= sheet.first_line]
    return sheet.grid(lambda wanted: iter([sheet.block(body, wanted)]))


def _usual_length(rows: list[Seen]) -> int:
    numeric = [row for row in rows if row.numeric]
    if not numeric:
        cause = "holds no numbers" if rows else "is empty"
        raise UnreadableFile(f"The table {cause}. Give a file with a row or column of numbers for each point.")
    lengths = Counter[int]()
    for row in numeric:
        lengths[len(row.cells)] += row.numeric if len(numeric) > 2 else 1
    return max(lengths, key=lambda length: (lengths[length], length if len(numeric) == 2 else 0))


def _sums_up(row: Seen) -> bool:
    return bool(row.corner) and totals.is_summary_name(row.corner)


class Sheet:
    """How a table is laid out, as its first rows show."""

    def __init__(
        self, head: Sequence[Row], request: Request, reading: Reading, row_word: str, delimiter: str | None = None
    ) -> None:
        options, self._limits = request.options, request.limits
        self.reading, self.row_word, self._is_spaced = reading, row_word, delimiter == " "
        rows = [Seen.of(*row) for row in head if not is_empty(row.cells)]
        plain = heading.without_numeric_comments(rows, self._is_spaced)
        self.width = _usual_length(plain)
        header: Seen | None
        if options.skip_rows is not None and options.has_header is not None:
            header, body = (rows[0], rows[1:]) if options.has_header else (None, rows)
        else:
            found = None if options.has_header is False else heading.find_special_header(rows, self.width)
            header, body = found or heading.find_text_header(plain, self.width, options.has_header)
        self.notation = settle([row.cells for row in body], options.decimal_mark, delimiter)
        is_pair = request.is_one_spectrum and body[2:] and body[0].numeric == self.width == 2  # a place and its value
        undecided = header is None and (options.has_header or (options.has_header is None and not is_pair))
        if undecided and (options.has_header or heading.starts_with_header(body, self.width, self.notation, row_word)):
            header, body = body[0], body[1:]
        elif header is not None and options.has_header is None and body:
            heading.ask_about_second_header(header, body, self.width, self.notation, row_word)
        if header is not None and body[1:] and options.in_rows and axes.is_fwhm_name(body[0].corner):
            body = body[1:]
        if not body:
            raise UnreadableFile("The table has a header and no rows. Add rows, or give `has_header=false`.")
        self.header = None if header is None else self._names(header)
        self.repeated = header.cells if header is not None and Kind.TEXT in header.kinds else None
        """The header as it would come again in files that were joined."""
        self._words = {header.cells[place] for place in header.places(Kind.TEXT)} | {""} if header else set()
        self._is_axis = header is not None and header.numeric > 2 and bool(header.corner)
        passed = [row for row in rows if row.line < body[0].line and (header is None or row.line != header.line)]
        self._fills = heading.declared_fills(passed)
        self.first_line = body[0].line if passed else -1 if header is None else header.line + 1
        if passed:
            first = quoted(next(filter(None, map(text_of, passed[0].cells)), ""))
            span = f"{len(passed)} {row_word}s above the data, from" if passed[1:] else f"{row_word} {passed[0].line},"
            reading.notes.append(f"Passed over {span} {first}.")
        if self.notation.mark == ",":
            reading.notes.append("Read commas as decimal marks.")
        self._body = [row for row in body if len(row.cells) == self.width and row.cells != self.repeated]
        if not self._body:
            raise AmbiguousFile(
                f"The header ({listing(self.header or (), 4)}) has {self.width} names, and {row_word} {body[0].line} "
                f"has {len(body[0].cells)} fields. Give every row the same length, or set `delimiter`."
            )
        while self._body[2:] and self._body[0].kinds[0] == Kind.NUMBER and _sums_up(self._body[-1]):
            self._body.pop()  # `Total` below an axis must not hide its steady rise
        suspects = {place for row in self._body if Kind.ALMOST in row.kinds for place in row.places(Kind.ALMOST)}
        self.percentages = {column for column in suspects if self._holds_percentages(column)}

    def _holds_percentages(self, column: int) -> bool:
        cells = [row.cells[column] for row in self._body if row.kinds[column] in (Kind.NUMBER, Kind.ALMOST)]
        return all(without_percent(cell) is not cell or self.notation.number(cell) == 0 for cell in cells)

    def _names(self, header: Seen) -> list[str]:
        names = self.notation.names([text_of(cell) for cell in header.cells])
        while len(names) > self.width and not names[-1]:
            names.pop()
        self.width = max(self.width, len(names))  # the header says what the rows should hold
        return names

    def grid(self, blocks: Callable[[Wanted], Iterator[Block]]) -> Grid:
        kinds = np.array([row.kinds for row in self._body], np.int8)
        is_number, is_text = np.isin(kinds, (Kind.NUMBER, Kind.ALMOST)), kinds == Kind.TEXT
        numbers, words, empty = is_number.sum(axis=0), is_text.sum(axis=0), (kinds == Kind.EMPTY).all(axis=0)
        has_number = np.count_nonzero(kinds == Kind.NUMBER, axis=0) > 0
        sample = heading.numbers(self._body, self.width, self.notation)
        header = self._full_header(empty, labelled=bool(words[0]) or axes.is_steady(sample[:, 0]))
        if header is None:  # an empty column between others is a missing value
            blank = np.logical_and.accumulate(empty) | np.logical_and.accumulate(empty[::-1])[::-1]
        else:
            blank = empty & np.array([not name for name in header])
        grid = Grid(self.reading, header, sample, self._cells, blocks, set(), row_word=self.row_word)
        grid.percentages, grid.fills = self.percentages, self._fills
        grid.blanks, grid.notation = set(np.flatnonzero(blank).tolist()), self.notation
        for column in np.flatnonzero((words > 0) | ((numbers == 0) & ~blank)).tolist():
            named = header is not None and axes.is_naming(header[column])  # whatever its cells: NA, 101 or A7
            wordy = not has_number[column] and 4 * words[column] > numbers[column]
            if named or wordy or (words[column] > numbers[column] and blank[:column].all()):
                grid.texts.add(column)
            elif words[column] > numbers[column]:
                examples = [self._body[found[:, column].argmax()].cells[column] for found in (is_number, is_text)]
                grid.doubtful[column] = f"holds both numbers and text ({listing(examples)})"
        return grid

    def _cells(self, column: int) -> list[str]:
        return [text_of(row.cells[column]) for row in self._body]

    def _full_header(self, empty: Any, labelled: bool) -> list[str] | None:
        header = self.header
        if header is None or empty[len(header) :].all():
            return header and header + [""] * (self.width - len(header))
        if len(header) == self.width - 1 and labelled:
            return ["", *header]  # R leaves out the name of the labels' column
        raise AmbiguousFile(
            f"The header ({listing(header, 4)}) has {len(header)} names, and the rows have {self.width} fields. "
            "Name every column, set `delimiter`, or set `skip_rows` to pass over the header."
        )

    def block(self, rows: Sequence[Row], wanted: Wanted, last: bool = True) -> Block:
        """Read rows cell by cell. In the `last` block, short lines of text at the end are a footer."""
        rows = [row for row in rows if not is_empty(row.cells) or self._is_empty_vector(row, wanted)]
        rows = [row for row in rows if row.cells != self.repeated]
        for row in filter(self._is_other_header, rows) if self.repeated else ():
            raise BadValue(
                f"{self.row_word.title()} {row.line} starts another table, with a header of its own. "
                "Save each table as a file, or give them the same columns in the same order."
            )
        end = len(rows)
        while last and end and self._is_note(rows[end - 1].cells):
            end -= 1
        if end < len(rows):
            self.reading.notes.append(f"Passed over the text below the data, from {self.row_word} {rows[end].line}.")
        self._limits.check_bytes(8 * end * len(wanted.numbers))
        block = Block(np.empty((end, len(wanted.numbers))), [[] for _ in wanted.texts], [row.line for row in rows])
        percentages = [place for place, column in enumerate(wanted.numbers) if column in self.percentages]
        for number, (_, cells) in enumerate(rows[:end]):
            if len(cells) != self.width or wanted.blanks:
                cells = self._fitted(cells, wanted, block, number)
            chosen = [cells[column] for column in wanted.numbers]
            for place in percentages:
                chosen[place] = self._percentage(chosen[place])
            block.values[number] = self.notation.plain_numbers(chosen) or [*self._careful(chosen, block, number)]
            for texts, column in zip(block.texts, wanted.texts, strict=True):
                texts.append(text_of(cells[column]))
        block.values[:, percentages] /= 100
        return block

    def _percentage(self, cell: Any) -> Any:
        """A cell among percentages, without its sign. A number that lacks one could mean either, so it is a fault."""
        bare = without_percent(cell)
        return f"{cell} (among percentages)" if bare is cell and abs(self.notation.number(cell) or 0) > 0 else bare

    def _is_other_header(self, row: Row) -> bool:
        """Whether a row starts with one of the header's words, and goes on as the header does: in words or rising."""
        if row.cells[0] not in self._words or len(row.cells) != self.width:
            return False
        seen = Seen.of(*row)
        return seen.is_steady() if self._is_axis else not seen.numeric and seen.kinds.count(Kind.TEXT) > 1

    def _is_note(self, cells: Sequence[Any]) -> bool:
        is_sentence = self.width == 1 and " " in text_of(cells[0])
        kinds = [*map(kind_of, cells)] if 2 * len(cells) <= self.width or self._is_spaced or is_sentence else []
        is_empty_row = len(cells) == self.width and Kind.MISSING in kinds
        return Kind.TEXT in kinds and Kind.NUMBER not in kinds and not is_empty_row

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
