"""JSON text to a request's fields. Matrices go straight to NumPy: parsing numbers is most of what a large query costs.

simdjson does all the parsing. Whatever else grows with a body is done in pieces, between which other threads can run.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np
import simdjson

from nearspan.core.arrays import Floats
from nearspan.errors import InvalidInput, InvalidOption, NearspanError
from nearspan.service.api.errors import DATA_FIELDS, BadRequest
from nearspan.service.settings import Settings

Text: TypeAlias = bytes | bytearray

_TINY_BYTES = 32 << 10  # a body that is quick to read, whatever it holds
_SMALL_BYTES = 4 << 20  # one that is quick to read if it holds plain matrices
_FEW = 5000  # rows, or items of a list
_PIECE = 1 << 20  # values or bytes for one call that holds the GIL
_MOST_FIELDS = _LONGEST_NAME = 100
_MATRICES = {
    "points": ("max_points", "Use fewer points."),
    "vectors": ("max_vectors", "Split the request, or send the vectors as a batch."),
}
_OPENING = re.compile(rb'"(points|vectors)"\s*:\s*\[')
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?(\s*+:)?', re.DOTALL)  # with its colon, if it names a field
_HUGE = re.compile(rb"(?<![\d.eE+])(?<![eE]-)(?:\d{19,}+(?![.eE])|\d++(?:\.\d++)?[eE]\+?\d{3,}+)")  # without its sign
_LARGEST = float(np.finfo(float).max)  # stands in for Infinity


class Lengthy(Exception):
    """The body needs work on each of many values, which the event loop cannot afford."""


def read_fields(body: Text, settings: Settings, quick: bool = False) -> dict[str, Any]:
    """The fields of a JSON object, with `points` and `vectors` as arrays. It takes NaN too, as Python writes it.

    With `quick`, it raises `Lengthy` rather than take more than a few milliseconds.
    """
    if len(body) > _SMALL_BYTES:
        if quick:
            raise Lengthy
        with suppress(NearspanError, ValueError):  # only the whole body can say where a fault lies
            return _read_in_pieces(body, settings)
    return _read_whole(body, settings, quick)


def _read_in_pieces(body: Text, settings: Settings) -> dict[str, Any]:
    """Each long matrix as many small bodies. A large one takes fresh memory, which costs more than its parsing."""
    spans = dict(_long_matrices(body))
    cuts = [0, *sorted(chain(*spans.values())), len(body)]
    others = (memoryview(body)[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    fields = _read_whole(b"[null]".join(others) if spans else body, settings)
    for name, span in spans.items():
        if not np.array_equal(fields.get(name, ()), [[np.nan]], equal_nan=True):
            raise ValueError("That matrix is part of another field.")
        fields[name] = _read_rows(name, body, *span, settings)
    return fields


def _long_matrices(body: Text) -> Iterator[tuple[str, tuple[int, int]]]:
    """Where the rows of each start and end. They have no quotes, and one character is far quicker found than a name."""
    probe = _PIECE
    while probe < len(body):
        before, after = body.rfind(b'"', 0, probe), body.find(b'"', probe)
        stop = len(body) if after < 0 else after
        if opening := _OPENING.match(body, body.rfind(b'"', 0, max(before, 0))):
            end = body.rfind(b"]", 0, stop)
            if end - opening.end() > _PIECE:
                yield opening[1].decode(), (opening.end(), end)
        probe = stop + _PIECE


def _read_rows(name: str, body: Text, start: int, end: int, settings: Settings) -> Floats:
    text, (limit, cure) = memoryview(body), _MATRICES[name]
    count, filled, matrix = _count_brackets(text[start:end]), 0, None
    settings.check(limit, count, name, cure)
    for run in _runs_of_rows(body, start, end):
        rows = _read_whole(b"".join([b'{"%b":[' % name.encode(), text[run], b"]}"]), settings)[name]
        if 2 * count * rows.shape[1] > end - start:
            raise ValueError("The text is too short for all the rows to be this long.")
        matrix = np.empty((count, rows.shape[1])) if matrix is None else matrix
        if rows.shape[1] != matrix.shape[1]:
            raise ValueError("The rows are ragged.")
        matrix[filled : filled + len(rows)] = rows
        filled += len(rows)
    assert matrix is not None
    return matrix


def _runs_of_rows(body: Text, start: int, end: int) -> Iterator[slice]:
    """Some text, cut at commas that follow a closing bracket."""
    while (bracket := body.find(b"]", start + _PIECE, end)) >= 0 and (comma := body.find(b",", bracket, end)) >= 0:
        yield slice(start, comma)
        start = comma + 1
    yield slice(start, end)


def _read_whole(body: Text, settings: Settings, quick: bool = False) -> dict[str, Any]:
    reader = _Reader(settings, quick and len(body) > _TINY_BYTES)
    parser = _kept_parser(get_ident()) if len(body) <= _SMALL_BYTES else simdjson.Parser()
    document, body = _parse(parser, body, reader)
    try:
        if not isinstance(document, simdjson.Object):
            raise BadRequest("The body must be a JSON object, with its fields by name.")
        fields = reader.fields(document)
        if reader.brackets != _count_brackets(body):  # as_buffer flattens deeper lists, so look at every value
            reader.careful = True
            fields = reader.fields(document)
        return fields
    except BaseException:
        _kept_parser.cache_clear()  # a parser cannot be used again while the traceback holds parts of its document
        raise


def _parse(parser: simdjson.Parser, body: Text, reader: "_Reader") -> tuple[Any, Text]:
    """The document, and the text that it came from. What simdjson refuses and Python writes is first respelt."""
    numbers = False
    while True:
        try:
            return parser.parse(body), body
        except (ValueError, RuntimeError) as error:
            kind, _, cause = str(error).partition(": ")
        about_numbers = kind in ("BIGINT_ERROR", "NUMBER_ERROR")
        if reader.respelt and (numbers or not about_numbers):
            raise BadRequest(f"The body is not valid JSON ({cause.partition('. ')[0]}). It may be cut short.")
        reader.afford(False)
        reader.respelt, numbers = True, about_numbers
        body = b"".join(_respell(body, numbers))


@cache
def _kept_parser(thread: int) -> simdjson.Parser:
    """A new parser's buffers take longer to fault in than a small body takes to parse."""
    return simdjson.Parser()


class _Reader:
    def __init__(self, settings: Settings, quick: bool) -> None:
        self.respelt = self.careful = False
        self.brackets = 0
        """How many [ the values read so far account for."""
        self._settings, self._quick = settings, quick

    def afford(self, cheap: bool) -> None:
        if self._quick and not cheap:
            raise Lengthy

    def fields(self, document: Any, nested: bool = False) -> dict[str, Any]:
        if len(document) > _MOST_FIELDS:
            raise InvalidOption(f"The body has {len(document):,} fields, and no request has that many.")
        fields: dict[str, Any] = {}
        for name in document:
            if len(name) > _LONGEST_NAME or "\0" in name:
                raise InvalidOption(f"Unknown option {name[:_LONGEST_NAME]!r}.")
            if name in fields:
                raise InvalidOption(f"{name} is given twice. Give it once.")
            value = document[name]
            if isinstance(value, simdjson.Array):
                value = self._matrix(name, value) if name in _MATRICES else self._list(name, value)
            elif isinstance(value, simdjson.Object):
                value = {} if nested else self.fields(value, nested=True)
            elif isinstance(value, str):
                self.brackets += value.count("[")
            fields[name] = value
        return fields

    def _list(self, name: str, items: Any) -> list[Any]:
        """Names, numbers or `columns` of them. It ends with [] for anything else nested, which the model refuses."""
        limit = "max_points" if self._settings.max_points >= self._settings.max_dimensions else "max_dimensions"
        self._settings.check(limit, len(items), f"items in {name}", "Shorten the list.")
        self.afford(len(items) <= _FEW)
        self.brackets += 1
        values: list[Any] = []
        for value in items:
            if type(value) is str:
                self.brackets += value.count("[")
            elif isinstance(value, simdjson.Array) and name == "columns" and len(items) <= _MOST_FIELDS:
                self.afford(False)
                value = self._list("a column", value)
            elif isinstance(value, simdjson.Array | simdjson.Object):
                return [*values, []]
            values.append(value)
        return values

    def _matrix(self, name: str, rows: Any) -> Floats:
        """Rows of numbers and nulls, all of one length."""
        limit, cure = _MATRICES[name]
        self._settings.check(limit, len(rows), name, cure)
        self.afford(len(rows) <= _FEW)
        shape = len(rows), self._width(name, rows)
        self.brackets += 1 + len(rows)
        matrix = None
        if shape[0] * shape[1] <= _PIECE:
            matrix = self._numbers(rows, shape)
        if matrix is None:
            self.afford(False)
            matrix = np.empty(shape)
            for number, row in enumerate(rows):
                values = self._numbers(row, shape[1:])
                matrix[number] = _cells(f"{name}[{number}]", row) if values is None else values
        if self.respelt:
            matrix = np.require(matrix, requirements="W")
            matrix[matrix == _LARGEST], matrix[matrix == -_LARGEST] = np.inf, -np.inf
        return matrix

    def _width(self, name: str, rows: Any) -> int:
        width = 0
        for number, row in enumerate(rows):
            if type(row) is not simdjson.Array or len(row) == 0:
                raise InvalidInput(f"{name}[{number}] must be a list of at least 1 number, as is each row.")
            if number == 0:
                width = len(row)
                self._settings.check(
                    "max_dimensions", width, "dimensions", "Check that each row is one point or vector."
                )
            elif len(row) != width:
                raise InvalidInput(
                    f"The {name} are ragged: row {number} has {len(row)} values and row 0 has {width}. "
                    "Give every row the same length."
                )
        if width == 0:
            raise InvalidInput(f"{name} must have at least 1 row.")
        return width

    def _numbers(self, array: Any, shape: tuple[int, ...]) -> Floats | None:
        """None unless it holds numbers alone."""
        try:
            return None if self.careful else np.frombuffer(array.as_buffer(of_type="d")).reshape(shape)
        except (TypeError, ValueError):
            return None


def _cells(place: str, row: Any) -> list[Any]:
    values, kinds = list(row), {float, int, type(None)}
    if not set(map(type, values)) <= kinds:
        column = next(column for column, value in enumerate(values) if type(value) not in kinds)
        raise InvalidInput(f"{place}[{column}] must be a number.")
    return values


def _count_brackets(body: Text | memoryview) -> int:
    characters = np.frombuffer(body, np.uint8)
    pieces = (characters[start : start + _PIECE] for start in range(0, len(body), _PIECE))
    return sum(int(np.count_nonzero(piece == ord("["))) for piece in pieces)


def _respell(body: Text, numbers: bool) -> Iterator[Text]:
    """The body in pieces, without NaN, Infinity and, with `numbers`, those that 64 bits cannot hold."""
    field, start, kept = "", 0, 0
    while start < len(body):
        quote = body.find(b'"', start)
        end = len(body) if quote < 0 else quote
        while start < end:
            comma = body.find(b",", start + _PIECE, end)
            stop = end if comma < 0 else comma
            piece = body[start:stop]
            if (respelt := _respell_values(field, piece, numbers)) != piece:
                yield from (body[kept:start], respelt)
                kept = stop
            start = stop
        if string := _STRING.match(body, end):
            if string[1]:
                field = body[end + 1 : min(string.start(1) - 1, end + _LONGEST_NAME)].decode(errors="replace")
            start = string.end()
    yield body[kept:]


def _respell_values(field: str, text: Text, numbers: bool) -> Text:
    if field in _MATRICES:
        text = text.replace(b"NaN", b"null").replace(b"Infinity", b"%r" % _LARGEST)
        return _HUGE.sub(lambda huge: b"%r" % min(float(huge[0]), _LARGEST), text) if numbers else text
    if b"NaN" in text or b"Infinity" in text:
        error = InvalidInput if field in DATA_FIELDS else InvalidOption
        raise error(f"{field or 'The body'} must be finite, and not NaN or Infinity.")
    return re.sub(b"-?" + _HUGE.pattern, rb'"\g<0>"', text) if numbers else text  # as text, a label keeps every digit
