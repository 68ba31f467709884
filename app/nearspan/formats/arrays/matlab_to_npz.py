"""A script: `matlab_to_npz.py MAT NPZ [LIMIT]` copies a MATLAB file's matrices and lists of names, by SciPy.

It prints the bytes needed if they pass LIMIT. It imports nothing of nearspan, so that it starts quickly.
"""

import io
import math
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from scipy.io import matlab

_INTERPRETER_BYTES = 1 << 29
_HEADER_BYTES = 128
_OBJECTS = "__function_workspace__"  # SciPy's name for the nameless variable that holds every object's contents
_MISSING_STRING = 2**64 - 1


def variables(file: BinaryIO) -> list[BinaryIO]:
    """A file for each variable: SciPy calls every object None, so of several in one file it keeps only the last."""
    return [part for _, part in matlab.varmats_from_mat(file)]


def stated_bytes(file: BinaryIO) -> int | None:
    """None if the file holds an object, which has no shape."""
    try:
        return sum(math.prod(shape) * (4 if kind == "single" else 8) for _, shape, kind in matlab.whosmat(file))
    except TypeError:
        return None


def arrays(name: str, value: Any, objects: bytes) -> Iterator[tuple[str, Any]]:
    """A variable as plain arrays of the same shapes. A struct's fields are named `struct.field`."""
    if isinstance(value, matlab.MatlabOpaque):
        first, *_, kind, reference = value[0]
        name = first.decode() if name == "None" else name
        is_string = kind in (b"string", "string")
        yield name, strings(int(reference.ravel()[4]), objects) if is_string else np.zeros((), "V1")
    elif hasattr(value, "toarray"):
        yield name, value.toarray()
    elif not isinstance(value, np.ndarray):
        return
    elif value.dtype.names:
        for field in value.dtype.names if value.size == 1 else ():
            yield from arrays(f"{name}.{field}", value[field].item(), objects)
    elif not value.dtype.hasobject:
        yield name, np.ascontiguousarray(value)
    elif value.size == 1:
        yield from arrays(name, value.item(), objects)
    elif all(np.size(cell) <= 1 for cell in value.flat):
        yield name, np.array([str(np.asarray(cell).item()) if np.size(cell) else "" for cell in value.flat])


def strings(number: int, objects: bytes) -> Any:
    """The texts of the string array that is object `number`.

    The objects are a MAT file of their own, with a list of cells. The first cell is a directory: offsets, a table of
    objects, and their lists of properties. A string array has one property, in a cell of 64-bit words: a version, the
    number of axes, the shape, each text's length, and then the texts in UTF-16.
    """
    cells = matlab.loadmat(variables(io.BytesIO(objects))[0])[_OBJECTS]["MCOS"].item()[0][-1].ravel()
    directory = cells[0].ravel().view(np.uint32).tolist()
    place = directory[3] // 4 + 2
    for _ in range(directory[directory[4] // 4 + 6 * number + 3] - 1):
        place += (3 * directory[place] + 2) // 2 * 2
    words = cells[directory[place + 3] + 2].ravel()
    start = 2 + int(words[1])
    stop = start + math.prod(words[2:start].tolist())
    lengths = [0 if length == _MISSING_STRING else 2 * length for length in words[start:stop].tolist()]
    text = io.BytesIO(words[stop:].astype("<u8").tobytes())
    return np.array([text.read(length).decode("utf-16-le", "replace") for length in lengths])


def limit_memory(limit: int) -> None:
    """A file may understate its sizes, so the system holds it to them too. Windows and macOS cannot."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (3 * limit + _INTERPRETER_BYTES, hard))


def convert(source: str, target: str, limit: int | None) -> int | None:
    with open(source, "rb") as file:  # noqa: PTH123
        if matlab.matfile_version(file)[0] == 2:
            sys.exit("it is of version 7.3, which is HDF5: use save(..., '-v7')")
        header = file.read(_HEADER_BYTES)
        if limit is not None:
            limit_memory(limit)
        parts = variables(file) if stated_bytes(file) is None else [file]
        if limit is not None and (size := sum(stated_bytes(part) or 0 for part in parts)) > limit:
            return size
        loaded = [item for part in parts for item in matlab.loadmat(part).items()]
    objects = header + b"".join(value.tobytes()[8:] for name, value in loaded if name == _OBJECTS)
    with zipfile.ZipFile(target, "w") as archive:
        for variable, value in loaded:
            for name, array in () if variable.startswith("__") else arrays(variable, value, objects):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    return None


if __name__ == "__main__":
    most = int(sys.argv[3]) if sys.argv[3:] else None
    try:
        print(convert(sys.argv[1], sys.argv[2], most) or "")
    except MemoryError:
        if most is None:
            raise
        print(most + 1)
