"""What `fit` reads: its points or saved index, its vectors, and the options that name things in them."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nearspan import formats
from nearspan.cli.flags import Flags
from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions
from nearspan.errors import InvalidOption
from nearspan.formats import ReadOptions, Table
from nearspan.formats.scale import check_scale
from nearspan.library.index import Index
from nearspan.library.pairing import match, pair

_CHUNK_CELLS = 1 << 21


def is_saved_index(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "nearspan.json" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def chunk_rows(d: int) -> int:
    return max(64, min(16_384, _CHUNK_CELLS // d))


def stream(path: Path, options: ReadOptions, flags: Flags[Any], d: int) -> Iterator[Table]:
    with flags.wording():
        yield from formats.stream_vectors(formats.local_source(path), options, rows=chunk_rows(d))


def split_names(words: Sequence[str], known: set[str]) -> list[str]:
    """A word that is no known name may list several between commas."""
    lists = ([word] if word in known else filter(None, map(str.strip, word.split(","))) for word in words)
    return [part for parts in lists for part in parts]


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
    source = formats.local_source(Path(words[0]))
    table = formats.read_points(source, ReadOptions(layout="rows"))
    if table.values.shape[1] == 2 and len(table.values) > 1:  # wavelengths or the like, and a weight beside each
        table = formats.read_points(source, ReadOptions(layout="columns", dimension_column=0))
    if 1 not in table.values.shape:
        raise InvalidOption(f"--dimension-weights: {words[0]} must have one row or one column of numbers.")
    names = table.dimensions if len(table.values) == 1 else table.labels
    named = by_name and names is not None and index.dimensions is not None
    order = match(index.dimensions or (), names or ()) if named else slice(None)
    weights: list[float] = table.values.ravel()[order].tolist()
    return weights


def check_sizes(index: Index, points: Table | None, sample: Table, options: dict[str, Any], one_file: bool) -> None:
    """The scale check, on a sample of the vectors."""
    match_by = options.get("match_by", "name")
    values, names = without_dropped(sample, points, match_by != "position")
    pairing = pair(index.dimensions, names, index.points.shape, values.shape, match_by)
    readings = points.reading if points else None, sample.reading
    check_scale(index.points, values, pairing, options.get("dimension_weights"), readings, one_file)


def without_dropped(vectors: Table, points: Table | None, by_name: bool) -> tuple[Points, Dimensions | None]:
    """Vectors that are matched by position, or named as the points were, lose the dimensions that those lost."""
    values, names = vectors.values, vectors.dimensions
    if points is None or points.kept is None or values.shape[1] != points.reading.d + points.reading.dropped_dimensions:
        return values, names
    kept_names = names.take(points.kept.tolist()) if by_name and names and points.dimensions else None
    if kept_names is not None and kept_names != points.dimensions:
        return values, names
    return values.take(points.kept, axis=1), kept_names
