"""A script: `matlab_to_npz.py MAT NPZ [LIMIT]` copies a MATLAB file's matrices and lists of names, by SciPy.

It prints the bytes needed if they pass LIMIT. It imports nothing of nearspan, so that it starts quickly.
"""

import math
import resource
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.io import matlab

_INTERPRETER_BYTES = 1 << 29


def arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A variable as plain arrays. A struct's fields are named `struct.field`."""
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from arrays(f"{name}.{field}", inner)
    elif hasattr(value, "toarray"):
        yield name, value.toarray()
    elif isinstance(value, str):
        yield name, np.array([value])
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield name, np.ascontiguousarray(value)
    elif isinstance(value, np.ndarray) and all(np.size(cell) <= 1 for cell in value.flat):
        yield name, np.array([str(cell) if np.size(cell) else "" for cell in value.flat])


def convert(source: str, target: str, limit: int | None) -> int | None:
    with open(source, "rb") as file:  # noqa: PTH123
        if matlab.matfile_version(file)[0] == 2:
            sys.exit("it is of version 7.3, which is HDF5: use save(..., '-v7')")
        if limit is not None:  # a file may understate its sizes, so the system holds it to them too
            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            if hard == resource.RLIM_INFINITY:
                resource.setrlimit(resource.RLIMIT_DATA, (3 * limit + _INTERPRETER_BYTES, hard))
            size = sum(math.prod(shape) * (4 if kind == "single" else 8) for _, shape, kind in matlab.whosmat(file))
            if size > limit:
                return size
        variables = matlab.loadmat(file, simplify_cells=True)
    with zipfile.ZipFile(target, "w") as archive:
        for variable in (name for name in variables if not name.startswith("__")):
            for name, array in arrays(variable, variables[variable]):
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
