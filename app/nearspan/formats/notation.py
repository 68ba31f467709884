"""Cells as people write them: which are numbers, and with which decimal mark."""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from nearspan.core.names import as_names, quoted
from nearspan.formats.errors import AmbiguousFile

MISSING_WORDS = frozenset(
    spelling
    for word in ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "Null", "None", "-", "--", "?", ".")
    for spelling in (word, word.lower(), word.upper())
)


def _grammar(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}' ]\d{{3}})+)"
    fraction = r"\.\d*" if mark == "." else r",\d+"
    return re.compile(rf"[+-]?({whole}({fraction})?|[{mark}]\d+)([eE][+-]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}|\d{4}\.\d{1,2}\.\d{1,2}")
_POINT = re.compile(r" *[+-]?\d*\.\d+ *")
_THOUSANDS = re.compile(r" *[+-]?[1-9]\d{0,2}\.\d{3} *")
_ALMOST = re.compile(r"[ ($€£¥<>~≈+-]{0,4}[.,]?\d+([.,' ]\d+)*([dD][+-]\d+)?[)%$€£-]? ?[%€]?|#[A-Z/0]+[!?]")
_DASHES = str.maketrans("\u2212\u2013\u2019", "--'")


class Kind(IntEnum):
    EMPTY = 0
    MISSING = 1
    NUMBER = 2
    ALMOST = 3  # meant as a number, like (12) or 5%, so that its column must not pass for text
    TEXT = 4


_NUMBER = Kind.NUMBER  # looking a member up takes as long as the test for it


def kind_of(cell: Any) -> Kind:
    """What a cell holds, under either decimal mark."""
    if not isinstance(cell, str):
        if cell is None:
            return Kind.EMPTY
        return _NUMBER if type(cell) in (int, float) else Kind.TEXT
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():  # most cells, quickly
        return _NUMBER
    text = _plain(cell)
    if text in MISSING_WORDS:
        return Kind.MISSING if text else Kind.EMPTY
    if _GRAMMARS["."].fullmatch(text) or _GRAMMARS[","].fullmatch(text) or _INFINITY.fullmatch(text):
        return Kind.NUMBER
    return Kind.ALMOST if _ALMOST.fullmatch(text) and not _DATE.fullmatch(text) else Kind.TEXT


def text_of(cell: Any) -> str:
    """A cell as a name."""
    if isinstance(cell, str):
        text = cell.strip().strip("\0")
        return text if text.isascii() else unicodedata.normalize("NFC", *as_names([text]))
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return "" if cell is None else str(cell)


def _plain(cell: str) -> str:
    return (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_DASHES)).strip()


@dataclass(frozen=True, slots=True)
class Notation:
    mark: str = "."
    grouped: bool = False
    """Whether the other mark is known to separate thousands."""

    def number(self, cell: Any) -> float | None:
        """A cell's value: NaN if it is missing, and None if it is no number."""
        if not isinstance(cell, str):
            if type(cell) not in (int, float):
                return math.nan if cell is None else None
            return float(cell) if abs(cell) < 2**1023 else float(str(cell))
        text = _plain(cell)
        if text in MISSING_WORDS:
            return math.nan
        other = "," if self.mark == "." else "."
        if _GRAMMARS[self.mark].fullmatch(text) and (self.grouped or other not in text):
            return float(self._ungrouped(text))
        return float(text) if _INFINITY.fullmatch(text) else None

    def names(self, names: list[str]) -> list[str]:
        """Names such as `450,5` and `1 050` as `450.5` and `1050`, so that they match other files' wavelengths."""
        marked = [name for name in names if not name.isascii() or "," in name or " " in name or self.mark == ","]
        numbers = {name: _plain(name) for name in marked if kind_of(name) == Kind.NUMBER}
        if not all(_GRAMMARS[self.mark].fullmatch(text) for text in numbers.values()):
            return (
                names if self.mark == "." else [name.replace(",", ".") if name in numbers else name for name in names]
            )
        return [self._ungrouped(numbers[name]) if name in numbers else name for name in names]

    def _ungrouped(self, text: str) -> str:
        return text.replace("," if self.mark == "." else ".", "").replace(" ", "").replace("'", "").replace(",", ".")

    def plain_numbers(self, cells: Sequence[Any]) -> list[float] | None:
        """The values of a row that needs no care, at the speed of `float`; otherwise None."""
        try:
            if not cells or not isinstance(cells[0], str):
                return list(map(float, cells)) if set(map(type, cells)) <= {int, float} else None
            joined = "\0".join(cells)
            if "_" in joined or (self.mark == "," and "." in joined):
                return None
            return list(map(float, cells if self.mark == "." else [cell.replace(",", ".") for cell in cells]))
        except (TypeError, ValueError, OverflowError):
            return None


def without_percent(cell: Any) -> Any:
    """A percentage's number. Any other cell is given back itself."""
    if isinstance(cell, str) and "%" in cell and (text := _plain(cell)).endswith("%"):
        return text[:-1].rstrip()
    return cell


def settle(rows: Sequence[Sequence[Any]], decimal_mark: str | None, delimiter: str | None) -> Notation:
    """The notation that a sample of rows shows.

    `1,234` alone could be either. So could `1.234` between semicolons, or in a column with `560`.
    """
    if decimal_mark is not None:
        return Notation("." if decimal_mark == "point" else ",", grouped=True)
    only: dict[str, list[str]] = {".": [], ",": []}
    either = []
    texts = [cell for row in rows for cell in row if isinstance(cell, str) and ("," in cell or "." in cell)]
    has_commas = "," in "".join(texts)
    if not has_commas and any(_POINT.fullmatch(text) and not _THOUSANDS.fullmatch(text) for text in texts):
        return Notation()
    doubt_points = delimiter == ";" or (delimiter in ("\t", "|", " ") and _could_be_counts(rows))
    for text in map(_plain, map(without_percent, texts)):
        marks = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(text)]
        if len(marks) == 1:
            only[marks[0]].append(text)
        elif marks and ("," in text or doubt_points):
            either.append(text)
    if either and not only["."] and not only[","]:
        raise AmbiguousFile(
            f"The mark in {quoted(either[0])} could be a decimal mark or separate thousands. "
            "Set `decimal_mark` to 'point' or 'comma'."
        )
    mark, other = (",", ".") if len(only[","]) > len(only["."]) else (".", ",")
    return Notation(mark, grouped=not only[other] and any(other in text for text in only[mark]))


def _could_be_counts(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether a column, or the only row or two, has both `1.234` and `56`, as counts in thousands do."""
    rows = rows[1:] if len(rows) > 2 else rows  # the first may be a header of wavelengths
    for cells in [*zip(*rows, strict=False), *(row[1:] for row in rows if len(rows) < 3)]:
        grouped = [cell.strip() for cell in cells if _THOUSANDS.fullmatch(cell)]
        whole = [int(cell) for cell in cells if len(cell) < 10 and cell.strip().isdecimal()] if grouped else []
        if 0 < max(whole, default=0) < 1000 and (max(whole) >= 10 or any(cell.endswith("0") for cell in grouped)):
            return True
    return False
