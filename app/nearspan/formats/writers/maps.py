"""A cube's fits as images: the fraction of each group, and the distance."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Literal

import numpy as np

from nearspan.core.archive import publish
from nearspan.core.arrays import Floats, Points
from nearspan.core.fits import Fits
from nearspan.core.names import Names
from nearspan.core.tables import used_labels
from nearspan.errors import InvalidOption
from nearspan.formats.model import Image
from nearspan.formats.writers.georeference import envi_fields, envi_header, gdal, geotiff_keywords, one_line
from nearspan.library.index import Index

MapFormat = Literal["tif", "envi"]
MAP_EXTENSIONS: dict[str, MapFormat] = {".tif": "tif", ".tiff": "tif", ".hdr": "envi", ".img": "envi", ".bsq": "envi"}
MOST_BANDS = 256

_BLOCK_BYTES = 4 << 20
_LONGEST_NAME = 200


def map_paths(path: Path) -> tuple[Path, ...]:
    """The files that `path` stands for: a GeoTIFF, or ENVI's data file and header, of which it is either."""
    if MAP_EXTENSIONS[path.suffix.lower()] == "tif":
        return (path,)
    return (path.with_suffix(".img"), path) if path.suffix.lower() == ".hdr" else (path, path.with_suffix(".hdr"))


def point_bands(index: Index) -> Names:
    """The name of the band that each point adds to: its group, or else its label, or else its own."""
    return index.groups or index.labels or tuple(map(_unlabelled, range(len(index))))


def _unlabelled(point: int) -> str:
    return f"point {point}"


def band_names(index: Index, selected: Iterable[int] | None = None) -> list[str] | None:
    """The distinct `point_bands`, or None if they are too many. Without groups, only `selected` points have one."""
    bands = point_bands(index)
    names = list(dict.fromkeys(bands if selected is None or index.groups else (bands[point] for point in selected)))
    return names if len(names) <= MOST_BANDS else None


def too_many_bands() -> InvalidOption:
    return InvalidOption(
        f"Maps have a band for each group, or else each label, and these points have more than {MOST_BANDS}. "
        "Group them by `points.group_column`, or write a table."
    )


def layers(fits: Fits, weights: Floats, shade_normalise: bool) -> tuple[Floats, dict[str, Floats]]:
    """A row of `weights` for each fit, and the other maps by name, all NaN where there is no fit or it is rejected.

    `shade_normalise` divides each row by its sum, which leaves the origin out.
    """
    empty = np.isnan(fits.distance) | (fits.status == "rejected")
    totals = fits.weights.sum(axis=1) if shade_normalise else np.ones(len(fits))
    others = {"origin": fits.origin_weight, "intercept": fits.intercept, "distance": fits.distance}
    return (
        weights / np.where(empty | (totals == 0), np.nan, totals)[:, np.newaxis],
        {name: np.where(empty, np.nan, values) for name, values in others.items() if values is not None},
    )


class Maps:
    """Collects a cube's fits, chunk by chunk, as float32 bands in a temporary file in `folder`.

    `names` are the `band_names`. The maps of `layers` follow them.
    """

    def __init__(self, image: Image, names: Sequence[str], shade_normalise: bool, folder: Path) -> None:
        self._image, self._shade_normalise, self._folder = image, shade_normalise, folder
        self._bands = {name: band for band, name in enumerate(names)}
        self._names: list[str] = []
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._filled = 0

    def close(self) -> None:
        self._spool.close()

    def add(self, fits: Fits) -> None:
        fractions, others = layers(fits, self._totals(fits), self._shade_normalise)
        self._names = [*self._bands, *others]
        for band, values in enumerate([*fractions.T, *others.values()]):
            self._seek(band, self._filled)
            with np.errstate(over="ignore"):
                self._spool.write(values.astype("<f4").tobytes())
        self._filled += len(fits)

    def write(self, path: Path) -> None:
        """In the format that the extension names, placed where the cube is."""
        data, *header = map_paths(path)
        with publish(data) as file:
            (self._write_bands if header else self.write_geotiff)(file)
            for each in header:
                with publish(each) as header_file:
                    header_file.write(self._header())

    def write_zipped_envi(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("maps.hdr", self._header())
            with archive.open("maps.img", "w", force_zip64=True) as member:
                self._write_bands(member)

    def write_geotiff(self, file: IO[bytes]) -> None:
        lines, samples, count = self._image.lines, self._image.samples, len(self._names)
        step = max(_BLOCK_BYTES // (4 * samples), 1)
        layout = {"dtype": "float32", "nodata": np.nan, "interleave": "band", "bigtiff": "if_safer"}
        layout |= geotiff_keywords(self._image)
        with gdal() as rasterio, tempfile.TemporaryDirectory(dir=self._folder) as folder:
            path = Path(folder, "maps.tif").absolute()
            with rasterio.open(path, "w", "GTiff", samples, lines, count, photometric="minisblack", **layout) as maps:
                maps.descriptions = [one_line(name[:_LONGEST_NAME]) for name in self._names]
                for band in range(count):
                    self._seek(band, 0)
                    for start in range(0, lines, step):
                        stop = min(start + step, lines)
                        values = np.frombuffer(self._spool.read(4 * samples * (stop - start)), "<f4")
                        maps.write(values.reshape(-1, samples), band + 1, window=((start, stop), (0, samples)))
            with path.open("rb") as written:
                shutil.copyfileobj(written, file, _BLOCK_BYTES)

    def thinned(self, step: int) -> Iterator[tuple[str, Points]]:
        """Each map's name, with every `step`th sample of every `step`th line."""
        shape = len(self._names), self._image.lines, self._image.samples
        self._spool.flush()
        bands = np.memmap(self._spool, "<f4", "r", shape=shape)
        return zip(self._names, np.array(bands[:, ::step, ::step], np.float32), strict=True)

    def _totals(self, fits: Fits) -> Floats:
        """m x bands total weights."""
        if fits.group_weights is not None:
            return fits.group_weights
        used, names = np.unique(fits.indices).tolist(), used_labels([(fits.indices, fits.labels)])
        if fits.labels is None:
            names = {point: _unlabelled(point) for point in used}
        of_used = np.array([self._bands.get(names[point] or "", 0) for point in used], np.int64)
        bands = of_used[np.searchsorted(used, fits.indices)]
        m, width = len(fits), len(self._bands)
        cells = bands + width * np.arange(m)[:, np.newaxis]
        return np.bincount(cells.ravel(), fits.weights.ravel(), m * width).reshape(m, width).astype(np.float64)

    def _seek(self, band: int, pixel: int) -> None:
        self._spool.seek(4 * (band * self._image.lines * self._image.samples + pixel))

    def _write_bands(self, file: IO[bytes]) -> None:
        self._seek(0, 0)
        shutil.copyfileobj(self._spool, file, _BLOCK_BYTES)

    def _header(self) -> bytes:
        names = (one_line(re.sub("[{},]", " ", name[:_LONGEST_NAME])) or "unnamed" for name in self._names)
        fields = {
            "description": "{Fractions and distances by nearspan}",
            "samples": self._image.samples,
            "lines": self._image.lines,
            "bands": len(self._names),
            "header offset": 0,
            "file type": "ENVI Standard",
            "data type": 4,
            "interleave": "bsq",
            "byte order": 0,
            "data ignore value": "nan",
            **envi_fields(self._image),
        }
        listed = ",\n ".join(names)  # a line each, as GDAL limits a line's length
        return envi_header(fields) + f"band names = {{\n {listed}}}\n".encode()
