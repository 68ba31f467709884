"""ENVI spectral libraries and image cubes: a flat array of numbers, which a header describes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO

import numpy as np

from nearspan.core.names import quoted
from nearspan.formats.arrays import matrix
from nearspan.formats.arrays.matrix import Array, Matrix
from nearspan.formats.arrays.stored import Stored
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.images.header import Header, table_options
from nearspan.formats.model import NO_COLUMN, Reading
from nearspan.formats.pieces import Contents, Request

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (1, 2, 0)}  # where lines, samples and bands are in the file
_NOT_SPECTRA = ("error bars", "errors to", "wavelengths", "resolution", "bandpass")  # records that USGS files mix in


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(table_options(request.options), "to ENVI data, which its header describes")
    if request.options.group_column not in (None, NO_COLUMN):
        request.refuse(["group_column"], "without a CSV of groups beside the ENVI library, or as groups_file")
    header, reading = Header.read(request), Reading(format="envi")
    is_library = "spectral library" in header.text("file type").lower()
    with request.source.path.open("rb") as file, ExitStack() as stack:
        array = _array(header, file, is_library)
        request.limits.check_bytes(array.nbytes)
        size = request.source.path.stat().st_size
        array.check_length(size)
        if size > array.offset + array.nbytes:
            raise UnreadableFile(
                f"The header describes {array.offset + array.nbytes:,} bytes, and the file has {size:,}. "
                "Give the file's own header, or correct its size, data type or header offset."
            )
        names = _labels(header, array.shape[0], reading) if is_library else {}
        contents = matrix.contents(Matrix(array, reading, names, described=True), request, stack)
        yield replace(
            contents,
            dimensions=header.dimensions(array.shape[-1], reading.notes, by_band_names=not is_library),
            calibration=header.calibration(array.shape[-1]),
            image=contents.image and replace(contents.image, map_fields=header.map_fields()),
        )


def _array(header: Header, file: IO[bytes], is_library: bool) -> Stored:
    shape = (header.whole("lines"), header.whole("samples"), header.whole("bands"))
    code, order = header.whole("data type"), header.text("interleave", "bsq" if shape[2] == 1 else "").lower()
    if code not in _TYPES or order not in _AXES:
        raise UnreadableFile(f"The ENVI header has an unknown data type ({code}) or interleave ({quoted(order)}).")
    if header.whole("file compression", "0"):
        raise UnreadableFile("The ENVI data is compressed. Unpack it with gunzip, and set 'file compression' to 0.")
    if code != 1 and header.text("byte order") not in ("0", "1"):
        raise UnreadableFile(
            "The ENVI header gives no byte order, without which its numbers cannot be read. "
            "Add the line 'byte order = 0' if the least significant byte is first, as is usual, or else 1."
        )
    dtype = np.dtype(_TYPES[code]).newbyteorder(">" if header.text("byte order") == "1" else "<")
    offset, major, minor = header.whole("header offset", "0"), _frame(header, "major"), _frame(header, "minor")
    if is_library:
        return Stored(file, offset, dtype, shape[:2], (0, 1), (minor,))
    stored_shape = tuple(shape[_AXES[order].index(axis)] for axis in range(3))
    return Stored(file, offset, dtype, stored_shape, _AXES[order], (major, minor))


def _frame(header: Header, kind: str) -> tuple[int, int]:
    """The bytes before and after each frame. A minor frame spans the file's last axis, a major one the last two."""
    name = f"{kind} frame offsets"
    items = ["0", "0"] if header.text(name, "0") == "0" else header.required_items(name, 2)
    if not all(item.isdecimal() for item in items):
        raise UnreadableFile(f"The ENVI header needs two whole numbers for {name!r}. Correct it.")
    return int(items[0]), int(items[1])


def _labels(header: Header, n: int, reading: Reading) -> dict[str, Array]:
    if "spectra names" not in header.fields:
        return {}
    labels, reading.label_column = header.required_items("spectra names", n), "spectra names"
    others = [label for label in labels if label.lower().startswith(_NOT_SPECTRA)]
    if others:
        reading.notes.append(
            f"By their names, {len(others)} records are not spectra, such as {quoted(others[-1])}. "
            "Any that remain are points unless exclude names them."
        )
    return {"labels": np.array(labels, object)}
