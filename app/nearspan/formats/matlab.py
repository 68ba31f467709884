"""MATLAB files up to version 7, by SciPy."""

import math
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.io import matlab

from nearspan.formats import matrix
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.matrix import TEXT_OPTIONS, Matrix
from nearspan.formats.model import Reading, ReadLimits
from nearspan.formats.pieces import Contents, Request

_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque", "unknown")
_HEADER_BYTES = 128
_COMPRESSED = 15


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(TEXT_OPTIONS, "to a MATLAB file")
    with request.source.path.open("rb") as file:
        version = matlab.matfile_version(file)[0]
        if version == 2:
            raise UnreadableFile("This is a MATLAB 7.3 (HDF5) file. Save it again with save(..., '-v7').")
        if version == 1:
            _check_packing(request.source.path, request.limits)
        variables = {name: (shape, kind) for name, shape, kind in matlab.whosmat(file)}
        shapes = {name: shape for name, (shape, kind) in variables.items() if kind not in _NOT_NUMBERS}
        key = matrix.choose_array(request, shapes, list(variables))
        if key not in shapes:
            raise UnreadableFile(
                f"{key!r} is a {variables[key][1]}, not a matrix. Save the matrix as its own variable."
            )
        keys = matrix.name_keys(request, key, list(variables))
        request.limits.check_bytes(sum(8 * math.prod(variables[name][0]) for name in (key, *keys.values())))
        loaded = matlab.loadmat(file, variable_names=[key, *keys.values()])
    array = loaded[key]
    if variables[key][1] == "sparse":
        array.check_format()
        array = array.toarray()
    reading = Reading(format="mat", key=key, label_column=keys.get("labels"), group_column=keys.get("groups"))
    names: dict[str, Any] = {what: _names(loaded[name]) for what, name in keys.items()}
    with ExitStack() as stack:
        yield matrix.contents(Matrix(array, reading, names, described=key == "points"), request, stack)


def _names(array: Any) -> Any:
    """A row of numbers, a char matrix or a cell array, as a list."""
    if array.dtype != object:
        return array.ravel()
    return np.array([cell.item() if cell.size else "" for cell in array.ravel()], object)


def _check_packing(path: Path, limits: ReadLimits) -> None:
    """Unpack each variable without keeping it. SciPy would spend the memory first, and parse before the checksum."""
    unpacked = 0
    with path.open("rb") as file:
        order: Literal["little", "big"] = "little" if file.read(_HEADER_BYTES).endswith(b"IM") else "big"
        while tag := file.read(8):
            end = file.tell() + int.from_bytes(tag[4:], order)
            inflater = zlib.decompressobj()
            while int.from_bytes(tag[:4], order) == _COMPRESSED and (data := file.read(min(4096, end - file.tell()))):
                unpacked += len(inflater.decompress(data))
                limits.check_bytes(unpacked)
            file.seek(end)
