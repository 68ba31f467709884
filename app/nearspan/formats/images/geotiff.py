"""GeoTIFF cubes, by rasterio, a row of tiles or strips at a time."""

import math
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearspan.core.dimensions import Dimensions
from nearspan.errors import LimitExceeded
from nearspan.formats import axes
from nearspan.formats.arrays import matrix
from nearspan.formats.arrays.matrix import Matrix
from nearspan.formats.arrays.stored import Stored
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.images.header import Header, spectral_axis, table_options
from nearspan.formats.model import Image, Reading
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import PIECE_BYTES, Calibration, Contents, Request

_CACHE_BYTES = 16 << 20  # GDAL would otherwise keep every block, up to a twentieth of the memory
_MOST_BLOCK_BYTES = 1 << 28  # for a file from elsewhere, unless the file itself is of that order
_THIS_FILE_ALONE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO"}


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    try:
        import rasterio
    except ImportError:
        raise UnreadableFile("Reading a GeoTIFF needs rasterio. Install the extra nearspan[images].") from None
    request.refuse([*table_options(request.options), "group_column"], "to a GeoTIFF")
    header, reading = Header.read(request), Reading(format="geotiff")
    settings = {"GDAL_CACHEMAX": _CACHE_BYTES} | ({} if request.source.is_local else _THIS_FILE_ALONE)
    with ExitStack() as stack:
        with rasterio.Env(**settings), warnings.catch_warnings(action="ignore"):
            # Naming the driver keeps out formats, such as VRT, that refer to other files and addresses.
            file = rasterio.open(request.source.path.resolve(), driver="GTiff")
            stack.callback(file.close)
            cube = _Cube(file, settings, stack)
            _check(cube, header, request)
            tags = [{name.lower(): text for name, text in file.tags(band).items()} for band in cube.bands]
            dimensions = _dimensions(file, cube.bands, tags, header, reading.notes)
            calibration = _calibration(file, cube.bands, tags, header)
            crs = file.crs.to_wkt() if file.crs else None
            transform = None if file.transform.is_identity else tuple(file.transform)[:6]
        contents = matrix.contents(Matrix(cube, reading, described=True), request, stack)
        image = Image(file.height, file.width, header.map_fields(), crs, transform)
        yield replace(contents, dimensions=dimensions, calibration=calibration, image=image)


class _Cube:
    """Lines x samples x bands, read in slices of lines.

    A block is decoded once, whole. A row of tiles grows with the image's width, so it waits in a temporary file.
    """

    def __init__(self, file: Any, settings: dict[str, Any], stack: ExitStack) -> None:
        self._file, self._settings = file, settings
        self.bands = [band for band, use in zip(file.indexes, file.colorinterp, strict=True) if use.name != "alpha"]
        flags = {flag.name for flag in file.mask_flag_enums[0]}
        self._masked = "per_dataset" in flags
        self.shape = (file.height, file.width, len(self.bands))
        self.dtype = np.result_type(file.dtypes[0], *[np.float32] * self._masked)
        self.holds_fractions = np.dtype(file.dtypes[0]).kind == "f"
        height, self._width = file.block_shapes[0]
        self.block_bytes = height * self._width * file.count * self.dtype.itemsize
        self._height = height * (max(1, PIECE_BYTES // self.block_bytes) if self._width >= file.width else 1)
        self._spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._top, self._blocks = -1, list[Stored | NDArray[Any]]()

    def __getitem__(self, lines: slice) -> NDArray[Any]:
        start, stop, _ = lines.indices(self.shape[0])
        slabs = []
        for top in range(start - start % self._height, stop, self._height):
            if top != self._top:
                self._load(top)
            slabs.append(np.hstack([block[max(start - top, 0) : stop - top] for block in self._blocks]))
        return np.vstack(slabs) if slabs[1:] else slabs[0]

    def _load(self, top: int) -> None:
        import rasterio

        lines, samples, _ = self.shape
        self._top, self._blocks = top, []
        self._spool.seek(0)
        for left in range(0, samples, self._width):
            window = ((top, min(top + self._height, lines)), (left, min(left + self._width, samples)))
            with rasterio.Env(**self._settings):  # never held across a yield, since others may enter theirs meanwhile
                block = self._file.read(self.bands, window=window, out_dtype=self.dtype).transpose(1, 2, 0)
                if self._masked:
                    block[self._file.read_masks(1, window=window) == 0] = np.nan
            if self._width >= samples:
                self._blocks.append(block)
            else:
                self._blocks.append(Stored(self._spool, self._spool.tell(), self.dtype, block.shape, (0, 1, 2)))
                self._spool.writelines(line.tobytes() for line in block)


def _check(cube: _Cube, header: Header, request: Request) -> None:
    sizes = zip(("lines", "samples", "bands"), cube.shape, strict=True)
    if any(header.whole(name, str(size)) != size for name, size in sizes):
        raise UnreadableFile(
            f"The ENVI header does not describe the image's {' x '.join(map(str, cube.shape))} lines, samples and "
            "bands. Give the image's own header, or none."
        )
    factors = header.calibration(cube.shape[2])
    was_converted = cube.holds_fractions and header.text("data type", "4") not in ("4", "5")
    if was_converted and (factors.divisor != 1 or np.any(factors.gains != 1)) and not request.options.scale:
        raise UnreadableFile(
            "The ENVI header has factors for whole numbers, and the image holds fractions, so they may have been "
            "applied already. Set `scale` to 1 if so, or else to the factor."
        )
    most = max(_MOST_BLOCK_BYTES, 4 * request.source.path.stat().st_size)
    if not request.source.is_local and cube.block_bytes > most:
        raise LimitExceeded(
            f"One of the image's blocks takes {cube.block_bytes:,} bytes, above the limit of {most:,}. "
            "Save it with smaller tiles or strips."
        )


def _dimensions(
    file: Any, bands: list[int], tags: list[dict[str, str]], header: Header, notes: list[str]
) -> Dimensions | None:
    """By the bands' own metadata, else by the header, else by their descriptions."""
    if all("wavelength" in each for each in tags):
        unit = tags[0].get("wavelength_units") or tags[0].get("wavelength_unit") or file.tags().get("wavelength_units")
        return _axis(tags, "wavelength", "fwhm", unit or "")
    imagery = [file.tags(band, ns="IMAGERY") for band in bands]
    if all("CENTRAL_WAVELENGTH_UM" in each for each in imagery):
        return _axis(imagery, "CENTRAL_WAVELENGTH_UM", "FWHM_UM", "Micrometers")
    if not header.fields:  # some programs copy an ENVI header's lists into the image's own metadata
        own = Header({name.lower().replace("_", " "): text.strip("[]") for name, text in file.tags().items()})
        header = own if own.items("wavelength", len(bands)) else header
    descriptions = [text_of(each) for band, each in enumerate(file.descriptions, 1) if band in bands]
    return header.dimensions(len(bands), notes) or axes.named(descriptions if all(descriptions) else ())


def _axis(tags: list[dict[str, str]], centre: str, width: str, unit: str) -> Dimensions | None:
    centres = np.array([each[centre].split()[0] for each in tags], np.float64)
    return spectral_axis(centres, unit, [each.get(width, "") for each in tags])


def _calibration(file: Any, bands: list[int], tags: list[dict[str, str]], header: Header) -> Calibration:
    """The header's, with what the image itself declares before it."""
    declared = header.calibration(len(bands))
    bad_bands = np.array([float(each.get("bbl", 1)) == 0 for each in tags])
    declared.bad_bands = bad_bands if bad_bands.any() else declared.bad_bands
    if file.nodata is not None and not math.isnan(file.nodata):
        declared.fills.append(float(file.nodata))
    gains, offsets = (np.array(each)[np.array(bands) - 1] for each in (file.scales, file.offsets))
    if (gains != 1).any() or offsets.any():
        declared.gains, declared.offsets, declared.gains_name = gains, offsets, "bands' scales and offsets"
    return declared
