"""ENVI spectral libraries and image cubes. The spectral package reads the header."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from spectral.io import envi

from nearspan.errors import LimitExceeded
from nearspan.formats.arrays import matrix
from nearspan.formats.arrays.matrix import Matrix
from nearspan.formats.arrays.stored import Stored
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import NO_COLUMN, Reading
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import Contents, Piece, Request, mark_usgs_no_data, quoted
from nearspan.formats.tables.delimited import open_text

_MAP_FIELDS = (
    "map info",
    "coordinate system string",
    "projection info",
    "geo points",
    "pixel size",
    "rpc info",
    "x start",
    "y start",
)
_AXES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (1, 2, 0)}  # where lines, samples and bands are in the file
_NOT_SPECTRA = ("error bars", "errors to", "wavelengths", "resolution", "bandpass")  # records that USGS files mix in
_MOST_HEADER_LINES = 100_000  # spectral's time grows with their square


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    unused = ["key", "skip_rows", "delimiter", "decimal_mark", "dimension_column", "label_column", "ignore_columns"]
    unused += ["has_header"] * bool(request.options.has_header) + ["layout"] * (request.options.layout == "columns")
    request.refuse(unused, "to ENVI data, which its header describes")
    if request.options.group_column not in (None, NO_COLUMN):
        request.refuse(["group_column"], "without a CSV of groups beside the ENVI library, or as groups_file")
    header, reading = _header(request), Reading(format="envi")
    is_library = "spectral library" in str(header.get("file type", "")).lower()
    with request.source.path.open("rb") as file, ExitStack() as stack:
        array = _array(header, file, is_library)
        request.limits.check_bytes(array.nbytes)
        size = request.source.path.stat().st_size
        array.check_length(size)
        if size - array.offset >= 2 * array.nbytes:
            raise UnreadableFile(
                f"The header describes {array.nbytes:,} bytes, and the file has {size:,}. Give the file's own header."
            )
        d = array.shape[-1]
        names: dict[str, Any] = {}
        if is_library and "spectra names" in header:
            names["labels"] = np.array([*map(text_of, _list(header, "spectra names", array.shape[0]))], object)
            reading.label_column = "spectra names"
            others = [name for name in names["labels"] if name.lower().startswith(_NOT_SPECTRA)]
            if others:
                reading.notes.append(
                    f"By their names, {len(others)} records are not spectra, such as {quoted(others[-1])}. "
                    "Any that remain are points unless exclude names them."
                )
        if "wavelength" in header:
            names["dimensions"] = np.array(_list(header, "wavelength", d), np.float64)
        elif not is_library and "band names" in header:
            names["dimensions"] = np.array(_list(header, "band names", d), object)
        contents = matrix.contents(Matrix(array, reading, names, described=True), request, stack)
        if contents.image is not None:
            fields = {name: header[name] for name in _MAP_FIELDS if name in header}
            joined = {
                name: value if isinstance(value, str) else f"{{{', '.join(value)}}}" for name, value in fields.items()
            }
            contents.image = replace(contents.image, map_fields=joined)
        yield _calibrated(contents, header, array)


def _header(request: Request) -> dict[str, Any]:
    path = request.source.envi_header
    assert path is not None
    request.limits.check_bytes(path.stat().st_size)
    with open_text(path, request.options.encoding) as file:
        text = file.read()
    if text.count("\n") > _MOST_HEADER_LINES:
        raise LimitExceeded(f"The ENVI header has more than {_MOST_HEADER_LINES:,} lines. Save the library as npz.")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, "header")
        copy.write_text(text, errors="backslashreplace")  # spectral reads only a path, in the locale's encoding
        try:
            return dict(envi.read_envi_header(copy))
        except envi.EnviException:
            raise UnreadableFile(
                "The header does not start with ENVI, or a brace in it is not closed. Give the data's whole .hdr file."
            ) from None


def _array(header: dict[str, Any], file: Any, is_library: bool) -> Stored:
    def whole(name: str, default: str | None = None) -> int:
        value = header.get(name, default)
        if not isinstance(value, str) or not value.isdecimal():
            raise UnreadableFile(f"The ENVI header needs a whole number for {name!r}, and has {quoted(value)}.")
        return int(value)

    shape = (whole("lines"), whole("samples"), whole("bands"))
    code, order = str(whole("data type")), str(header.get("interleave", "bsq" if shape[2] == 1 else "")).lower()
    if code not in envi.envi_to_dtype or order not in _AXES:
        raise UnreadableFile(f"The ENVI header has an unknown data type ({code}) or interleave ({quoted(order)}).")
    if whole("file compression", "0") or {*header.get("major frame offsets", ())} - {"0"}:
        raise UnreadableFile("The ENVI data is compressed or has frame offsets. Save it as plain BSQ, BIL or BIP.")
    dtype = np.dtype(envi.envi_to_dtype[code]).newbyteorder(">" if whole("byte order", "0") else "<")
    offset = whole("header offset", "0")
    if is_library:
        return Stored(file, offset, dtype, shape[:2], (0, 1))
    return Stored(file, offset, dtype, tuple(shape[_AXES[order].index(axis)] for axis in range(3)), _AXES[order])


def _list(header: dict[str, Any], name: str, count: int) -> list[str]:
    values = [header[name]] if isinstance(header[name], str) else header[name]
    values = values[:-1] if len(values) == count + 1 and not values[-1] else values
    if len(values) != count:
        raise UnreadableFile(f"The ENVI header lists {len(values)} {name!r} where it needs {count}. Correct the list.")
    return list(values)


def _calibrated(contents: Contents, header: dict[str, Any], array: Stored) -> Contents:
    """No-data values and bad bands become missing, and the header's scales are applied."""
    d, notes = array.shape[-1], contents.reading.notes
    bad, gains, offsets = (
        np.array(_list(header, name, d), np.float64) if name in header else np.full(d, default)
        for name, default in (("bbl", 1.0), ("data gain values", 1.0), ("data offset values", 0.0))
    )
    scale = float(header.get("reflectance scale factor", 1)) or 1.0
    no_data = float(header.get("data ignore value", "nan"))
    bad = bad == 0
    if bad.any():
        notes.append(f"The header marks {bad.sum()} bands as bad, so their values are missing.")
    has_gains = bool((gains != 1).any() or offsets.any())
    if has_gains:
        notes.append("Applied the header's data gain and offset values.")
    elif scale != 1:
        notes.append(f"Divided the values by the header's reflectance scale factor, {scale:g}.")

    def calibrate(piece: Piece) -> Piece:
        with np.errstate(over="ignore"):
            piece.values[piece.values == piece.values.dtype.type(no_data)] = np.nan
        piece.values[:, bad] = np.nan
        if has_gains or scale != 1:
            mark_usgs_no_data(piece.values)
            piece.values = piece.values * gains + offsets if has_gains else piece.values / scale
        return piece

    return replace(contents, pieces=map(calibrate, contents.pieces))
