"""Writing an npz from arrays that come in chunks of rows."""

import io
import json
import math
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearspan.errors import LimitExceeded

_BLOCK_BYTES = 4 << 20
_LONG_NAME = 256  # characters. NumPy pads each name to the longest, so an array with a longer one is compressed.
_SHORT_NAME = 64  # characters. Longer names wait in the spool as JSON, each once and without padding.
_MOST_PADDED_BYTES = 2 << 30


class _Chunk(NamedTuple):
    size: int
    """Its bytes in the spool."""
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def write_arrays(file: IO[bytes], chunks: Iterable[Mapping[str, NDArray[Any]]]) -> None:
    """Join each name's arrays by rows. Arrays of objects hold text, and are written as NumPy's strings.

    A zip holds one array after another, so the chunks wait in a temporary file until the last has come.
    """
    spooled: dict[str, list[_Chunk]] = defaultdict(list)
    with tempfile.TemporaryFile() as spool, zipfile.ZipFile(file, "w", compresslevel=1) as result:
        for arrays in chunks:
            for name, array in arrays.items():
                spooled[name].append(_spool(spool, array))
        for name, parts in spooled.items():
            dtype = np.result_type(*{part.dtype for part in parts})
            shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
            padded = dtype.kind == "U" and dtype.itemsize > 4 * _LONG_NAME
            if padded and (size := math.prod(shape) * dtype.itemsize) > _MOST_PADDED_BYTES:
                raise LimitExceeded(
                    f"An npz pads each of the {name} to the longest, which has {dtype.itemsize // 4:,} characters. "
                    f"That makes {size:,} bytes, above the limit of {_MOST_PADDED_BYTES:,}. Choose another format."
                )
            result.compression = zipfile.ZIP_DEFLATED if padded else zipfile.ZIP_STORED
            with result.open(f"{name}.npy", "w", force_zip64=True) as member:
                description = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, description)
                step = max(_BLOCK_BYTES // dtype.itemsize, 1)
                for part in parts:
                    values = _unspool(spool, part)
                    for start in range(0, len(values), step):
                        member.write(values[start : start + step].astype(dtype, copy=False).view(np.uint8).data)


def _is_long(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "U" and dtype.itemsize > 4 * _SHORT_NAME


def _spool(spool: IO[bytes], array: NDArray[Any]) -> _Chunk:
    offset, dtype = spool.seek(0, io.SEEK_END), array.dtype
    if dtype.kind == "O":
        dtype = np.dtype((str, max(1, max(map(len, array.ravel().tolist()), default=0))))
    if _is_long(dtype):
        places: dict[str, int] = {}
        numbers = [places.setdefault(name, len(places)) for name in array.ravel().tolist()]
        size = spool.write(json.dumps([[*places], numbers]).encode())
    else:
        size = spool.write(np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8).data)
    return _Chunk(size, offset, array.shape, dtype)


def _unspool(spool: IO[bytes], chunk: _Chunk) -> NDArray[Any]:
    spool.seek(chunk.offset)
    content = spool.read(chunk.size)
    if not _is_long(chunk.dtype):
        return np.frombuffer(content, chunk.dtype)
    names, places = json.loads(content)
    values: NDArray[Any] = np.array(names, object)[places]
    return values
