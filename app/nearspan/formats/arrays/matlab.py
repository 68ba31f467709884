"""MATLAB files up to version 7. SciPy reads them in a child process, as a damaged one can crash it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from nearspan.formats.arrays.matrix import TEXT_OPTIONS
from nearspan.formats.arrays.numpy_files import read_npz
from nearspan.formats.pieces import Contents, Request


@contextmanager
def read(request: Request) -> Iterator[Contents]:
    request.refuse(TEXT_OPTIONS, "to a MATLAB file")
    with as_npz(request) as converted, read_npz(converted) as contents:
        contents.reading.format = "mat"
        yield contents


@contextmanager
def as_npz(request: Request) -> Iterator[Request]:
    """The same request, of a temporary npz file with the same arrays."""
    limit = request.limits.max_unpacked_bytes
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder, "arrays.npz")
        script = Path(__file__).with_name("matlab_to_npz.py")
        child = subprocess.run(
            [sys.executable, "-P", script, request.source.path, converted, *([] if limit is None else [str(limit)])],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            errors="replace",
        )
        if child.returncode != 0:
            raise ValueError(child.stderr.strip().rpartition("\n")[2] if child.returncode > 0 else "it is malformed")
        request.limits.check_bytes(int(child.stdout.strip() or 0))
        yield replace(request, source=replace(request.source, path=converted))
