"""The work on users' files that a request waits for. It runs in the API's child processes."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from nearspan.core.archive import publish
from nearspan.core.arrays import Points
from nearspan.core.control import Control
from nearspan.core.dimensions import Dimensions
from nearspan.core.fits import Fits
from nearspan.errors import DamagedFile, InvalidOption
from nearspan.formats import (
    ReadLimits,
    ReadOptions,
    ResultFormat,
    Source,
    Table,
    load_fits,
    read_points,
    sample_vectors,
    stream_vectors,
    write_fits_to,
)
from nearspan.formats.excerpts import Excerpt, excerpts
from nearspan.formats.model import Role
from nearspan.formats.writers.georeference import check_geotiff
from nearspan.formats.writers.maps import MapFormat, Maps, too_many_bands
from nearspan.formats.writers.npz import write_arrays
from nearspan.formats.writers.results import check_wide
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import Batch, Version

_MAP_SIDE, _MAP_VALUES = 320, 500_000  # the most pixels along a thinned map's side, and in all the maps


def warm_up(control: Control) -> None:
    import_module("nearspan.formats.tables.delimited")


def stage_points(control: Control, source: Source, options: ReadOptions, limits: ReadLimits, target: Path) -> Version:
    table = read_points(source, options, limits)
    points = PointSet(table.values, table.labels, table.groups, table.dimensions)
    points.save(target)
    return points.version(table.reading).model_copy(update={"file_name": source.name, "read_options": options})


def first_vectors(control: Control, source: Source, options: ReadOptions, limits: ReadLimits, rows: int) -> Table:
    with closing(stream_vectors(source, options, limits, rows)) as chunks:  # type: ignore[type-var]
        return next(chunks)


def spread_vectors(control: Control, source: Source, options: ReadOptions, limits: ReadLimits) -> Table:
    return sample_vectors(source, options, limits)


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


def first_rows(control: Control, source: Source, options: ReadOptions, limits: ReadLimits) -> list[Excerpt]:
    return excerpts(source, options, limits)


def write_points(control: Control, stored: Path, target: Path) -> None:
    """An npz that can be uploaded again."""
    points = PointSet.load(stored)
    with publish(target) as file:
        names = {name: np.array(part, object) for name, part in points._asdict().items() if isinstance(part, tuple)}
        declared = points.dimensions.declared() if isinstance(points.dimensions, Dimensions) else {}
        about = {f"dimension_{name}": np.atleast_1d(value) for name, value in declared.items()}
        write_arrays(file, [{"points": points.points, **names, **about}])


class ResultOptions(NamedTuple):
    """The form in which a batch's result is wanted."""

    format: ResultFormat | MapFormat
    wide: bool
    shade_normalise: bool

    def check(self, batch: Batch) -> None:
        check_wide(self.format, self.wide)
        if self.format not in get_args(MapFormat):
            if self.shade_normalise:
                raise InvalidOption("`shade_normalise` rescales maps. Set `format` to tif or envi, or leave it out.")
        elif batch.image is None:
            raise InvalidOption("Maps need a batch that was submitted as an image cube. Set `format` to a table's.")
        elif batch.bands is None:
            raise too_many_bands()
        elif self.format == "tif":
            check_geotiff()


def write_result(control: Control, shards: list[Path], batch: Batch, options: ResultOptions, target: Path) -> None:
    with target.open("wb") as file:
        if options.format != "tif" and options.format != "envi":
            write_fits_to(file, options.format, _chunks(control, shards), batch.fitted_names, options.wide)
            return
        with _maps(control, shards, batch, options, target.parent) as maps:
            (maps.write_geotiff if options.format == "tif" else maps.write_zipped_envi)(file)


def thinned_maps(
    control: Control, shards: list[Path], batch: Batch, options: ResultOptions, folder: Path
) -> tuple[int, list[tuple[str, Points]]]:
    """A cube's maps by name, small enough to look at, after the step between the pixels that they keep."""
    assert batch.image is not None
    lines, samples, count = batch.image.lines, batch.image.samples, len(batch.bands or ())
    step = math.ceil(max(lines / _MAP_SIDE, samples / _MAP_SIDE, math.sqrt(count * lines * samples / _MAP_VALUES)))
    with _maps(control, shards, batch, options, folder) as maps:
        return step, list(maps.thinned(step))


@contextmanager
def _maps(control: Control, shards: list[Path], batch: Batch, options: ResultOptions, folder: Path) -> Iterator[Maps]:
    assert batch.image is not None
    with closing(Maps(batch.image, batch.bands or (), options.shade_normalise, folder)) as maps:
        for fits in _chunks(control, shards):
            maps.add(fits)
        yield maps


def _chunks(control: Control, shards: list[Path]) -> Iterator[Fits]:
    for number, path in enumerate(shards):
        control.report(number / len(shards))
        try:
            fits = load_fits(path)
        except (DamagedFile, FileNotFoundError) as error:
            raise DamagedFile(f"Shard {number} of the result is damaged or missing. Submit the batch again.") from error
        yield fits
