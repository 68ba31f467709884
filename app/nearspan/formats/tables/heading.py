"""The top of a table as people lay it out: titles, the header, a row of units, and then the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.formats import axes
from nearspan.formats.calibration import CUSTOMARY
from nearspan.formats.errors import AmbiguousFile
from nearspan.formats.notation import Kind, Notation, kind_of, text_of
from nearspan.formats.pieces import listing

_UNIT = re.compile(
    r"[\[(].*[\])]|units?|[%°].?|a\.? ?u\.?|counts?|[nuµμmck]?(m|g|s|l|ev|hz|v|w)(/.*|-1)?|usd|eur", re.I
)
_COMMENT = re.compile(r"#[LS] +|#+ *|([%;!*]+|//) +")
_MISSING = re.compile(r"missing|no[ _-]?data|fill[ _]?value", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Seen:
    """One of a table's first rows, with the kind of each cell."""

    line: int
    cells: Sequence[Any]
    kinds: list[Kind]
    filled: int
    numeric: int

    @classmethod
    def of(cls, line: int, cells: Sequence[Any]) -> "Seen":
        kinds = [*map(kind_of, cells)]
        return cls(
            line,
            cells,
            kinds,
            len(kinds) - kinds.count(Kind.EMPTY),
            kinds.count(Kind.NUMBER) + kinds.count(Kind.ALMOST),
        )

    @property
    def corner(self) -> str:
        return text_of(self.cells[0])

    def places(self, wanted: Kind) -> list[int]:
        return [place for place, kind in enumerate(self.kinds) if kind == wanted]

    def words_above(self, other: "Seen") -> int:
        """How many cells hold text where the other row does not."""
        pairs = zip(self.kinds, other.kinds, strict=False)
        return sum(kind == Kind.TEXT and below != Kind.TEXT for kind, below in pairs)

    def is_steady(self) -> bool:
        texts = [text_of(cell) for cell, kind in zip(self.cells, self.kinds, strict=True) if kind == Kind.NUMBER]
        readings = ([Notation(mark, grouped=True).number(text) for text in texts] for mark in ".,")
        return any(axes.is_steady(np.array(values, np.float64)) for values in readings)


def numbers(rows: Sequence[Seen], width: int, notation: Notation) -> Floats:
    """The rows' numbers, with NaN for every other cell."""
    values = np.full((len(rows), width), np.nan)
    for target, row in zip(values, rows, strict=True):
        places = [place for place in row.places(Kind.NUMBER) if place < width]
        cells = [row.cells[place] for place in places]
        plain = notation.plain_numbers(cells)
        target[places] = [notation.number(cell) for cell in cells] if plain is None else plain
    return values


def declared_fills(rows: Sequence[Seen]) -> list[float]:
    """The customary fill values that a title names, as `Missing data are indicated by -99.99` does."""
    lines = (" ".join(map(text_of, row.cells)) for row in rows)
    named = {float(number) for line in lines if _MISSING.search(line) for number in re.findall(r"-?\d+\.?\d*", line)}
    return [fill for fill in CUSTOMARY if fill in named]


def without_numeric_comments(rows: list[Seen], is_spaced: bool) -> list[Seen]:
    """A comment or a setting above the table, such as `# scan 12` or `Scans: 12`, is no data.

    Without spaces, `#` alone may name a column.
    """

    def is_setting(row: Seen) -> bool:
        return any(text_of(cell).endswith((":", "=")) for cell in row.cells[: 6 if is_spaced else 1])

    def is_comment(row: Seen) -> bool:
        return row.corner.startswith("# ") or (is_spaced and _COMMENT.fullmatch(row.corner + " ") is not None)

    data = (place for place, row in enumerate(rows) if row.numeric and not is_comment(row) and not is_setting(row))
    start = next(data, 0) if 2 * sum(map(is_setting, rows[-3:])) < 3 or not is_setting(rows[-1]) else 0
    return [row for row in rows[:start] if not row.numeric] + rows[start:]


def find_special_header(rows: list[Seen], width: int) -> tuple[Seen, list[Seen]] | None:
    """A header in a comment or in several levels, with the rows below it."""
    start = next((place for place, row in enumerate(rows) if row.numeric and not _COMMENT.match(row.corner + " ")), 0)
    if start == 0 or (rows[start].corner and axes.is_corner_name(rows[start].corner)):
        return None
    header = _commented_header(rows[:start], width) or _levelled_header(rows[:start], width)
    return None if header is None else (header, rows[start:])


def _commented_header(above: list[Seen], width: int) -> Seen | None:
    """The last comment above the table, rules and units aside, if it has a name for each column."""
    for row in reversed(above):
        mark = _COMMENT.match(row.corner + " ")
        if mark is None:
            return None
        names = [(row.corner + " ")[mark.end() :].strip(), *map(text_of, row.cells[1:])]
        if len(names) == width + 1 and not names[0]:
            del names[0]
        elif len(names) != width:  # spaces may part them, and a unit in brackets goes with the name before it
            names = re.findall(r"\S+(?: [(\[]\S+[)\]])?", " ".join(names)) or [""]
        header = Seen.of(row.line, names)
        if not _is_units(header):
            is_prose = len(row.cells) < width and not axes.is_axis_name(names[0])
            is_named = not header.numeric or (header.numeric > 2 and header.is_steady())
            return header if len(names) == width and is_named and not is_prose else None
    return None


def _levelled_header(above: list[Seen], width: int) -> Seen | None:
    """pandas writes a row for each level of the columns' names, and then one with only the name of the rows."""
    *levels, last = above
    if (
        min(len(levels), width) < 2
        or last.filled != 1
        or not last.corner
        or any(len(row.cells) != width for row in above)
    ):
        return None
    if any(row.filled < width - 1 for row in levels):
        return None
    varied = [row for row in levels if len(set(row.cells[1:])) > 1] or levels[-1:]
    names = [" ".join(map(text_of, cells)) for cells in zip(*(row.cells[1:] for row in varied), strict=True)]
    return Seen.of(levels[-1].line, [last.corner, *names])


def find_text_header(rows: list[Seen], width: int, has_header: bool | None) -> tuple[Seen | None, list[Seen]]:
    """The header, if it is one of words, and the rows from the first that may be data or a header of numbers."""
    full = [row for row in rows if len(row.cells) == width]
    typical = max(full, key=lambda row: row.numeric)
    start = next(row for row in full if 2 * row.numeric > typical.numeric and 2 * row.filled > typical.filled)
    above = [row for row in rows if row.line < start.line]
    wide = [
        row for row in above if len(row.cells) >= width - 1 and 2 * (row.filled + (not row.corner)) > typical.filled
    ]
    wide = [row for row in wide if not _is_prose(row, width, last=row is above[-1])]
    wordy = [row for row in wide if not row.numeric and (row.words_above(start) or _is_short_header(row, width))]
    if axes.is_corner_name(start.corner) and start.is_steady():
        wordy = [row for row in wordy if not row.corner.startswith("# ")]
    numeric_header = bool(start.corner) and axes.is_corner_name(start.corner) and start.is_steady()

    def since(data: list[Seen]) -> list[Seen]:
        return [row for row in rows if row.line >= (data or [start])[0].line]

    if wordy and has_header is not False:
        header = _choose_header(wordy)
        if not numeric_header or _header_rank(header)[0] >= typical.filled - 1:
            below = [row for row in above if row.line > header.line and not _is_units(row)]
            body = since([row for row in below if row.numeric or len(row.cells) == width])
            return header, body[1:] if body[0] is start and numeric_header and axes.is_axis_name(start.corner) else body
    mixed = [row for row in wide if len(row.cells) == width and row.numeric and row.words_above(start)]
    if has_header or (numeric_header and has_header is None):
        return None, since([] if numeric_header else mixed)
    # No header parts the titles from the table, so a row that may be data is kept.
    sparse = [row for row in above if not row.words_above(start) and (row.numeric or Kind.MISSING in row.kinds)]
    return None, since([row for row in above if row in wordy or row in mixed or row in sparse])


def _is_prose(row: Seen, width: int, last: bool) -> bool:
    """Of lines that start as comments do, or have too many fields, only the last above the data may be the header."""
    if row.corner.startswith("#"):
        return not (last and row.filled <= width) and (not row.numeric or row.corner == "#")
    return (row.filled > width or ": " in row.corner) and not last


def _is_short_header(row: Seen, width: int) -> bool:
    """R leaves out the name of the labels' column."""
    return len(row.cells) == width - 1 > 1 and row.kinds.count(Kind.TEXT) == len(row.cells)


def _choose_header(rows: list[Seen]) -> Seen:
    best = max(map(_header_rank, rows))
    *others, header = (row for row in rows if _header_rank(row) == best)
    if others and others[-1].line == header.line - 1:
        raise AmbiguousFile(
            f"The header could be {listing([*map(text_of, others[-1].cells)], 3)} or, below it, "
            f"{listing([*map(text_of, header.cells)], 3)}. Give `has_header=true`, and set `skip_rows` to "
            f"{header.line - 2} for the first or {header.line - 1} for the second."
        )
    return header


def _header_rank(row: Seen) -> tuple[int, bool]:
    """Rows of units, or of names for groups of columns, have fewer names of their own than the header."""
    names = {name for name in map(text_of, row.cells) if name and not _UNIT.fullmatch(name)}
    return 0 if _is_units(row) and row.corner else len(names), axes.is_corner_name(row.corner)


def _is_units(row: Seen) -> bool:
    units = sum(_UNIT.fullmatch(text_of(cell)) is not None for cell in row.cells)
    is_rule = all(set(text_of(cell)) <= set("-=:") for cell in row.cells)
    return is_rule or (not row.numeric and (2 * units > row.filled or (not row.corner and Kind.TEXT in row.kinds)))


def _is_axis_pair(values: Floats, others: Floats) -> bool:
    """Any two values rise or fall, so they must also look like wavelengths, or like pandas' names 0 and 1."""
    if len(values) != 2 or not values[0] < values[1]:
        return False
    others = np.nan_to_num(others)
    if values.tolist() == [0, 1]:
        return bool((others != np.round(others)).any())
    return bool(values[0] / 20 > np.abs(others).max() or (values[0] >= 100 and (values == np.round(values)).all()))


def _stands_out(first: Seen, rest: list[Seen], width: int, notation: Notation) -> bool:
    """Whether a row has large whole numbers, as wavelengths and ids are, above rows of smaller or longer fractions."""
    cells = [text_of(first.cells[place]) for place in first.places(Kind.NUMBER)]
    if not cells or not all(map(str.isdecimal, cells)) or len(set(cells)) < len(cells):
        return False
    least, others = min(map(float, cells)), np.abs(numbers(rest[: 4 * axes.LONG], width, notation))
    others = others[np.isfinite(others)]
    if axes.is_whole(others):
        return False
    are_long = (np.abs(others - np.round(others, 1)) > 1e-6).mean() > 0.5
    return bool((least >= 100 and are_long) or least >= max(10 * others.max(), 10 if len(others) >= axes.LONG else 100))


def ask_about_second_header(header: Seen, body: list[Seen], width: int, notation: Notation, row_word: str) -> None:
    """Below a header of words, or a title that passes for one, the wavelengths may have a row of their own."""
    first, rest = body[0], [row for row in body[1:] if len(row.cells) == width]
    is_title = first.numeric == 1 and " " in header.corner and header.filled == 1
    if _stands_out(first, rest, width, notation) and (
        is_title or first.is_steady() or axes.is_corner_name(first.corner)
    ):
        raise AmbiguousFile(
            f"{row_word.title()} {first.line} ({listing([*map(text_of, first.cells[:5])], 4)}) could be the header, "
            f"or data. Give `has_header=true`, and if it is the header also set `skip_rows` to {first.line - 1}."
        )


def starts_with_header(body: list[Seen], width: int, notation: Notation, row_word: str) -> bool:
    """Whether a first row with numbers in it is the header. Asks where the file does not settle it."""
    first, rest = body[0], [row for row in body[1:] if len(row.cells) == width]
    corner = first.corner
    # A label that comes again is no header's first word, but files that were joined repeat the whole header.
    again = [row for row in rest if row.corner == corner and row.cells != first.cells]
    own = not again or (axes.is_corner_name(corner) and 2 * len(again) < len(rest) and all(map(Seen.is_steady, again)))
    named = bool(corner) and own and axes.is_corner_name(corner)
    if not rest:
        return len(body) == 1 and named and first.is_steady()
    values, others = numbers([first], width, notation)[0], numbers(rest, width, notation)
    values, numeric = values[~np.isnan(values)], np.isfinite(others).sum(axis=0) > 0
    labelled = all(row.kinds[0] == Kind.TEXT for row in rest)
    words = [place for place, kind in enumerate(first.kinds[:width]) if kind == Kind.TEXT and numeric[place]]
    if len(first.cells) == width - 1 and labelled and first.kinds[0] != Kind.TEXT:
        return True  # R's, again
    if words and (
        named or axes.is_corner_name(text_of(first.cells[words[0]])) or (words == [0] and axes.could_be_axis(values))
    ):
        return True
    indexed = labelled or axes.is_numbering(others[:, 0]) or (len(rest) >= axes.LONG and axes.is_steady(others[:, 0]))
    if first.is_steady() and (named or (not corner and indexed and values.min() >= 0)):
        return True
    could_be_axis = (axes.could_be_axis(values) or _is_axis_pair(values, others)) and (own or not labelled)
    if axes.is_time_name(corner) and all(axes.is_date(row.corner) for row in rest):
        return True
    could_be_axis = could_be_axis or _stands_out(first, rest, width, notation)
    if words or named or could_be_axis or (indexed and len(rest) > 1 and not corner):
        raise AmbiguousFile(
            f"{row_word.title()} {first.line} ({listing([*map(text_of, first.cells[:5])], 4)}) could be a header, "
            "such as wavelengths, or data. Give `has_header=true` or `has_header=false`."
        )
    return False
