"""What `fit` reads: its points or saved index, its vectors, and the options that name things in them."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nearspan import formats
from nearspan.cli.flags import Flags, as_flags
from nearspan.core.arrays import Points
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.formats import ReadOptions, Table
from nearspan.library.index import Index
from nearspan.library.inputs import Names
from nearspan.library.pairing import match

_CHUNK_CELLS = 1 << 21


@contextmanager
def worded_for(flags: Flags[Any]) -> Iterator[None]:
    """Errors within name the flags of one file, and not the bare options."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(as_flags(error.template, flags)) from None


def is_saved_index(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "nearspan.json" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def chunk_rows(d: int) -> int:
    return max(64, min(16_384, _CHUNK_CELLS // d))


def stream(path: Path, options: ReadOptions, flags: Flags[Any], d: int) -> Iterator[Table]:
    with worded_for(flags):
        yield from formats.stream_vectors(formats.local_source(path), options, rows=chunk_rows(d))


def split_names(words: Sequence[str], known: set[str]) -> list[str]:
    """A word that is no known name may list several between commas."""
    return [part for word in words for part in ([word] if word in known else map(str.strip, word.split(",")))]


def point_names(words: Sequence[str], index: Index) -> list[int | str]:
    """A word is a label if a point has it; otherwise it may list several between commas, or be an index."""
    labels = set(index.labels or ())
    return [int(part) if part.isdecimal() and part not in labels else part for part in split_names(words, labels)]


def dimension_weights(words: Sequence[str], index: Index, by_name: bool) -> list[float]:
    """Numbers between commas, or a file with one row or column of them."""
    try:
        return [float(part) for word in words for part in word.split(",")]
    except ValueError:
        if len(words) > 1 or not Path(words[0]).is_file():
            raise InvalidOption("--dimension-weights takes numbers between commas, or the path of a file.") from None
    table = formats.read_points(formats.local_source(Path(words[0])), ReadOptions(layout="rows"))
    if 1 not in table.values.shape:
        raise InvalidOption(f"--dimension-weights: {words[0]} must have one row or one column of numbers.")
    names = table.dimensions if len(table.values) == 1 else table.labels
    weights: list[float] = aligned(table.values.reshape(1, -1), names if by_name else None, index)[0].tolist()
    return weights


def aligned(values: Points, names: Names | None, index: Index) -> Points:
    """Vectors in the order of the points' dimensions, where both sides name them."""
    return values if names is None or index.dimensions is None else values[:, match(index.dimensions, names)]


def without_dropped(vectors: Table, points: Table | None, by_name: bool) -> tuple[Points, Names | None]:
    """Vectors that are matched by position lose the dimensions that the points lost."""
    if points is None or points.kept is None or (by_name and vectors.dimensions and points.dimensions):
        return vectors.values, vectors.dimensions
    if vectors.values.shape[1] != points.reading.d + points.reading.dropped_dimensions:
        return vectors.values, vectors.dimensions
    return np.take(vectors.values, points.kept, axis=1), None
