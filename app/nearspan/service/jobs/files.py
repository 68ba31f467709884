"""The work on users' files that a request waits for. It runs in the API's child processes."""

from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from nearspan.core.archive import publish
from nearspan.core.control import Control
from nearspan.core.fits import Fits
from nearspan.errors import DamagedFile
from nearspan.formats import (
    ReadLimits,
    ReadOptions,
    ResultFormat,
    Source,
    Table,
    load_fits,
    read_points,
    stream_vectors,
    write_fits_to,
)
from nearspan.formats.model import Role
from nearspan.formats.writers.npz import write_arrays
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import Version


def warm_up(control: Control) -> None:
    import_module("nearspan.formats.tables.delimited")


def stage_points(control: Control, source: Source, options: ReadOptions, limits: ReadLimits, target: Path) -> Version:
    table = read_points(source, options, limits)
    points = PointSet(table.values, table.labels, table.groups, table.dimensions)
    points.save(target)
    return points.version(table.reading)


def first_vectors(control: Control, source: Source, options: ReadOptions, limits: ReadLimits, rows: int) -> Table:
    with closing(stream_vectors(source, options, limits, rows)) as chunks:  # type: ignore[type-var]
        return next(chunks)


def sample(
    control: Control, source: Source, options: ReadOptions, limits: ReadLimits, role: Role, most: int
) -> tuple[list[int], Table]:
    """How the whole file reads, with some of its rows and their places: points spread evenly, or the first vectors."""
    if role == "points":
        table = read_points(source, options, limits)
        rows = np.linspace(0, len(table.values) - 1, min(most, len(table.values))).round().astype(int).tolist()
    else:
        chunks = stream_vectors(source, options, limits, max(most, 1000))
        table = next(chunks)
        for chunk in chunks:
            control.report(chunk.done)
            table = replace(table, reading=chunk.reading)
        rows = list(range(min(most, len(table.values))))
    labels, groups = (names and tuple(names[row] for row in rows) for names in (table.labels, table.groups))
    return rows, replace(table, values=table.values[rows], labels=labels, groups=groups)


def write_points(control: Control, stored: Path, target: Path) -> None:
    """An npz that can be uploaded again."""
    points = PointSet.load(stored)
    with publish(target) as file:
        names = {name: np.array(part, object) for name, part in points._asdict().items() if isinstance(part, tuple)}
        write_arrays(file, [{"points": points.points, **names}])


def write_result(
    control: Control, shards: list[Path], format: ResultFormat, dimensions: list[str] | None, target: Path
) -> None:
    def read(number: int, path: Path) -> Fits:
        control.report(number / len(shards))
        try:
            return load_fits(path)
        except (DamagedFile, FileNotFoundError) as error:
            raise DamagedFile(f"Shard {number} of the result is damaged or missing. Submit the batch again.") from error

    with target.open("wb") as file:
        write_fits_to(file, format, (read(number, path) for number, path in enumerate(shards)), dimensions)
