"""Files that appear whole or not at all, and the checksummed archive that holds a saved index."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from nearspan.errors import DamagedFile

FORMAT_VERSION = 1
_HEADER = "nearspan.json"


@contextmanager
def publish(path: Path) -> Iterator[BinaryIO]:
    """Write `path` under a temporary name (`.*.tmp`), then fsync and rename it. A failure leaves the old file."""
    temporary = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    """Make the renames and deletions in a directory durable. Windows cannot open a directory to do so."""
    if os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write(path: Path, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    """An uncompressed zip of a JSON header and npy arrays, each under zip's own CRC-32."""
    with publish(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, json.dumps({**header, "format": FORMAT_VERSION, "arrays": list(arrays)}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and arrays that `write` stored, or `DamagedFile`."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read(_HEADER))
                if header["format"] > FORMAT_VERSION:
                    raise DamagedFile(f"{path.name} has format {header['format']}, from a later nearspan. Upgrade.")
                return header, {name: _read_array(archive, name) for name in header["arrays"]}
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
            raise DamagedFile(
                f"{path.name} is damaged, or nearspan did not write it ({error}). Build the index again."
            ) from error


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        try:
            array = np.lib.format.read_array(member, allow_pickle=False)
        except Exception as error:  # a damaged npy header fails in many ways before the CRC is reached
            raise ValueError(f"{name}: {error}") from error
        if member.read(1):  # the CRC is checked at the member's end
            raise ValueError(f"{name} is longer than its header says")
    return array
