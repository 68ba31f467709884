"""The one parser of delimited text, which is Arrow's, behind the standard library's sniffer."""

import csv
import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from nearspan.formats import axes
from nearspan.formats.errors import AmbiguousFile, BadValue
from nearspan.formats.notation import MISSING_WORDS, Kind, kind_of, without_percent
from nearspan.formats.tables.cells import Row

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}  # the least accidental first
_QUOTED = r'"(?:[^"]++|"")*+"'
_SPACED_COMMAS = re.compile(r"(^| )-?\d+,\d+ +-?\d+,\d+( |$)|^-?\d+ +-?\d+,\d+$")  # 450,5 0,25 or 450 0,25
_AFTER_A_SPACE = re.compile(r".* (-?\d+),\d+")
_SETTING = re.compile(r"[^\W\d][\w ()/.]*[:=][\s,;|]")
_ROW_END = "\x1e"  # ASCII's record separator


def sniff(lines: list[str]) -> str:
    """The delimiter of a table's first lines.

    The sniffer goes by regularity alone, which decimal commas and the spaces in names have too. So it is offered only
    the delimiters that set free about as many numbers as any does.
    """
    lines = [line.strip("\n ") for line in lines if line.strip() and not re.match(r"#[\s#=-]", line)]
    if lines and not _SETTING.match(lines[-1]):
        lines = [line for line in lines if not _SETTING.match(line)]
    while lines[1:] and re.fullmatch(r"[^\W\d]+( [^\W\d]+)+", lines[-1]):  # a footer
        lines.pop()
    if unused := _one_column(lines):
        return unused
    lines = [re.sub(_QUOTED, _placeholder, line[:2000]) for line in lines[-30:]]
    present = [delimiter for delimiter in DELIMITERS.values() if any(delimiter in line for line in lines)]
    if "," in present and 2 * sum(map(bool, map(_SPACED_COMMAS.search, lines))) >= sum("," in line for line in lines):
        present.remove(",")
    if present[1:] or present == [" "]:
        freed = {delimiter: [_numbers_freed(line, delimiter) for line in lines] for delimiter in present}
        rows = {delimiter: len(lines) - counts.count(0) for delimiter, counts in freed.items()}
        if 2 * max(rows.get(delimiter, 0) for delimiter in "\t;|,") >= rows.get(" ", 0):
            freed.pop(" ", None)
        present = [each for each in freed if 2 * sum(freed[each]) >= max(map(sum, freed.values()))]
    if present == [","]:
        _ask_about_spaces(lines)
    if not present[1:]:
        return next(iter(present), ",")
    sniffer = csv.Sniffer()
    sniffer.preferred = present
    try:
        return sniffer.sniff("\n".join(lines).replace('"', "").replace("'", ""), "".join(present)).delimiter
    except csv.Error:  # titles and notes among the rows
        return present[0]


def _placeholder(quoted: re.Match[str]) -> str:
    return "0" if kind_of(without_percent(quoted[0][1:-1])) == Kind.NUMBER else "a"


def _numbers_freed(line: str, delimiter: str) -> int:
    cells = line.split() if delimiter == " " else line.split(delimiter)
    numbers = [*map(kind_of, map(without_percent, cells))].count(Kind.NUMBER) if cells[1:] else 0
    return 0 if delimiter == " " and 3 * numbers < len(cells) else numbers


def _one_column(lines: list[str]) -> str | None:
    """A delimiter that leaves the lines whole, if below any titles each is a single number.

    `0,5` is one if the header is one word, or other lines have no comma, or a fraction starts with 0.
    """
    cells = [*takewhile(lambda line: kind_of(line.strip('"')) in (Kind.NUMBER, Kind.MISSING), reversed(lines))]
    above = lines[: len(lines) - len(cells)]
    if not cells or any(" " in cell or "\t" in cell for cell in cells):
        return None
    for line in above:
        if kind_of(line.split()[0]) == Kind.NUMBER or any(_numbers_freed(line, each) for each in "\t;|,"):
            return None
    commas = [cell for cell in cells if "," in cell and '"' not in cell]
    if not commas:
        return "," if sum(_numbers_freed(line, " ") > 0 for line in above) <= len(cells) else None
    if not lines[1:] or "." in "".join(commas) or any(cell.count(",") > 1 for cell in commas):
        return None
    header = above[-1] if above else ","
    is_named = re.fullmatch(r'[^\W\d]\w*|"[^"]*"|\w+ \d+', header)
    bare = len(cells) - len(commas)
    is_mixed = bare > max(1, len(cells) // 10) or (bare == 1 and "," not in cells[-1] and cells[-1] != str(len(commas)))
    return ";" if is_named or is_mixed or any(re.search(r",0\d", cell) for cell in commas) else None


def _ask_about_spaces(lines: list[str]) -> None:
    """`sand 1,5` has a decimal comma or a numbered label. Labels count up, or have a header with a comma."""
    found = [*filter(None, map(_AFTER_A_SPACE.fullmatch, lines))]
    others = [line for line in lines if "," in line and not _AFTER_A_SPACE.fullmatch(line)]
    numbers = np.array([float(each[1]) for each in found])
    if found and not others and not (axes.is_consecutive(numbers) and (found[1:] or not lines[1:])):
        raise AmbiguousFile(
            "The commas could part the fields, or be decimal marks in fields between spaces. "
            "Set `delimiter` to 'comma' or 'space'."
        )


def unpadded(text: str, delimiter: str) -> str:
    """Whole lines without the spaces that line their columns up, which Arrow would take as part of the fields."""
    text = text if text.endswith("\n") else text + "\n"
    if delimiter != " ":
        is_padded = " " in text and re.search('"(?<= ")', text)  # written so, the search skips from quote to quote
        return re.sub(rf"(?<![^{delimiter}\n]) *({_QUOTED})", r"\1", text) if is_padded else text
    text = text.replace("\t", " ")
    if '"' in text:
        return re.sub(rf"((?<![^ \n]){_QUOTED})|(?<![^ \n]) ++| ++(?=\n)", r"\1", text)
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n").removeprefix(" ")


def columns(text: str, delimiter: str, width: int, types: Mapping[int, Any], decimal_mark: str = ".") -> Any:
    """The columns in `types` as an Arrow table. Raises `ArrowInvalid` unless every row has `width` such fields."""
    data, names = text.encode(), {str(column): kind for column, kind in types.items()}
    return arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=[*map(str, range(width))]),
        arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=width > 1 or types[0] != pa.string()),
        arrow_csv.ConvertOptions(
            column_types=names, include_columns=list(names), null_values=list(MISSING_WORDS), decimal_point=decimal_mark
        ),
    )


def rows(text: str, delimiter: str, line: int) -> list[Row]:
    """The rows of unpadded `text`, which follows line number `line`.

    Arrow wants rows of one length, and is slow on very long ones. So it gets a field a line, and a mark after each row.
    """
    row_end = f"\n{_ROW_END}\n"
    one_a_line = text.replace("\n", row_end).replace(delimiter, "\n")
    fields = columns(one_a_line, delimiter, 1, {0: pa.string()})[0].to_pylist()
    found, start, has_quotes = [], 0, '"' in text
    while start < len(fields):
        line += 1
        try:
            stop = fields.index(_ROW_END, start)
        except ValueError:
            raise _open_quote(line) from None
        cells, start = fields[start:stop], stop + 1
        found.append(Row(line, cells))
        if has_quotes and "\n" in "".join(cells):
            for place, cell in enumerate(cells):
                lines = [part.replace("\n", delimiter) for part in cell.split(row_end)]
                holds_rows = "".join(lines).count(delimiter) >= (len(cells) - 1) * (len(lines) - 1)
                if lines[1:] and holds_rows and any(_numbers_freed(each, delimiter) for each in lines):
                    raise _open_quote(line)  # it ran on to the next quote
                cells[place], line = "\n".join(lines), line + len(lines) - 1
    return found


def _open_quote(line: int) -> BadValue:
    return BadValue(f"Line {line} opens a quote and does not close it. Close it, or take it out.")
