"""Groups from the CSV that sits beside an ENVI library, one row for each spectrum."""

from collections.abc import Iterator
from dataclasses import replace

from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import NO_COLUMN
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import Contents, Piece, Request, find_column, listing
from nearspan.formats.tables import parser
from nearspan.formats.text import open_text


def join_groups(contents: Contents, request: Request) -> Contents:
    """The contents with the groups in `group_column`, or in the only column besides the names."""
    path, chosen, reading = request.source.groups_file, request.options.group_column, contents.reading
    assert path is not None
    if chosen == NO_COLUMN:
        return contents
    request.limits.check_bytes(path.stat().st_size)
    with open_text(path, request.options.encoding) as file:
        lines = file.readlines()
    delimiter = parser.sniff(lines[:1])
    rows = [[*map(text_of, row.cells)] for row in parser.rows(parser.unpadded("".join(lines), delimiter), delimiter, 0)]
    header, *rows = [row for row in rows if any(row)] or [[]]
    if chosen is None and not 1 <= len(header) <= 2:
        reading.notes.append(f"For groups, set `group_column` to one of {listing(header[1:], 20)}.")
        return contents
    column = len(header) - 1 if chosen is None else find_column(chosen, header, len(header), "group_column")
    if any(len(row) <= column for row in rows):
        raise UnreadableFile(f"A row of the groups file has no {header[column]!r}. Give every row each column.")
    reading.group_column = header[column]

    def pieces() -> Iterator[Piece]:
        held = list(contents.pieces)
        n = sum(len(piece.values) for piece in held)
        if n != len(rows):
            raise UnreadableFile(
                f"The groups file has {len(rows)} rows below its header for {n} {request.role}. "
                "Give one for each, or set `group_column` to 'none'."
            )
        labels = [label for piece in held for label in piece.labels or ()]
        groups = _in_order(labels, rows, column)
        for piece in held:
            yield replace(piece, groups=groups[: len(piece.values)])
            del groups[: len(piece.values)]

    return replace(contents, pieces=pieces())


def _in_order(labels: list[str], rows: list[list[str]], column: int) -> list[str]:
    """Rows join by position, as names may repeat or be misspelt. A CSV that was sorted since is joined by name."""
    known = set(labels)
    names = max(zip(*rows, strict=False), key=lambda cells: sum(cell in known for cell in cells))
    groups = [row[column] for row in rows]
    if not any(name in known and name != label for name, label in zip(names, labels, strict=False)):
        return groups
    by_name = dict(zip(names, groups, strict=True))
    if known <= set(by_name) and all(by_name[name] == group for name, group in zip(names, groups, strict=True)):
        return [by_name[label] for label in labels]
    raise UnreadableFile("The groups file lists the spectra in another order. Put its rows in the library's order.")
