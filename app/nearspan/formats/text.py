"""Text files: their bytes as characters."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nearspan.core.names import quoted
from nearspan.errors import InvalidOption
from nearspan.formats.errors import UnreadableFile


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """UTF-8, UTF-16 or UTF-32, unless `encoding` names another: a table of numbers has too few letters to tell."""
    with path.open("rb") as start:
        encoding = encoding or json.detect_encoding(start.read(4))
    try:
        file = path.open(encoding=encoding)
    except (LookupError, ValueError):
        raise InvalidOption(f"`encoding`: {quoted(encoding)} is unknown. Give one such as cp1252.") from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise UnreadableFile(
            f"This is not {encoding} text. Either set `encoding` (Excel on Windows writes cp1252 in western Europe "
            "and America) or save it as UTF-8."
        ) from None
