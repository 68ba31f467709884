"""What `fit` reads: its points or saved index, its vectors, and the options that name things in them."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nearspan import formats
from nearspan.cli.flags import Flags
from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import Names
from nearspan.errors import InvalidOption
from nearspan.formats import ReadOptions, Table
from nearspan.formats.scale import check_scale
from nearspan.library.index import Index
from nearspan.library.pairing import match, pair
from nearspan.library.weight_bounds import align_bounds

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
    values, names = _read_numbers(Path(words[0]), "--dimension-weights")
    named = by_name and names is not None and index.dimensions is not None
    order = match(index.dimensions or (), names or ()) if named else slice(None)
    weights: list[float] = values[order].tolist()
    return weights


def weight_bounds(word: str, index: Index, option: str) -> Any:
    """One number, or one for each point: between commas, where `none` is no bound, or in a file."""
    try:
        bounds = [None if part.strip() == "none" else float(part) for part in word.split(",")]
    except ValueError:
        if not os.path.isfile(word):  # noqa: PTH113
            raise InvalidOption(
                f"`{option}` takes a number, numbers between commas with none for no bound, or the path of a file."
            ) from None
    else:
        return bounds if len(bounds) > 1 else bounds[0]
    values, names = _read_numbers(Path(word), f"`{option}`")
    if names is None or names == index.labels:
        return values.tolist()
    if len(set(names)) < len(names):
        raise InvalidOption(f"`{option}`: {word} repeats a label. Name each once, or list all the points in order.")
    return align_bounds({option: dict(zip(names, values.tolist(), strict=True))}, index.labels, len(index))[option]


def _read_numbers(path: Path, flag: str) -> tuple[Points, Names | None]:
    """A file's one row or column of numbers, with any names."""
    source = formats.local_source(path)
    table = formats.read_points(source, ReadOptions(layout="rows"))
    if table.values.shape[1] == 2 and len(table.values) > 1:  # wavelengths or the like, and a weight beside each
        table = formats.read_points(source, ReadOptions(layout="columns", dimension_column=0))
    if 1 not in table.values.shape:
        raise InvalidOption(f"{flag}: {path} must have one row or one column of numbers.")
    return table.values.ravel(), table.dimensions if len(table.values) == 1 else table.labels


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
