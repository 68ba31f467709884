"""Arrays that stay in their files and are read a slab at a time, so that memory does not grow with their length."""

import io
import math
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.formats.errors import UnreadableFile

_MOST_READS = 20_000  # for one slab; an array stored against the grain, or in frames, is mapped instead


@dataclass(frozen=True, slots=True)
class Stored:
    """Like an array, as far as `shape`, `dtype`, `transpose` and slices of the first axis go."""

    file: IO[bytes]
    offset: int
    dtype: np.dtype[Any]
    stored_shape: tuple[int, ...]
    """The shape in the file's own order, whose last axis runs fastest."""
    axes: tuple[int, ...]
    """For each axis of the array, its place in `stored_shape`."""
    frames: tuple[tuple[int, int], ...] = ()
    """For each stored axis but the last, the bytes to pass over before and after each of its items."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[axis] for axis in self.axes)

    @property
    def nbytes(self) -> int:
        return self._strides[0] * self.stored_shape[0] if self.stored_shape else self.dtype.itemsize

    @property
    def _strides(self) -> list[int]:
        strides = [self.dtype.itemsize]
        for axis in range(len(self.stored_shape) - 1, 0, -1):
            strides.insert(0, strides[0] * self.stored_shape[axis] + (sum(self.frames[axis - 1]) if self.frames else 0))
        return strides

    def transpose(self) -> Self:
        return replace(self, axes=self.axes[::-1])

    def check_length(self, available: int) -> None:
        if self.offset + self.nbytes > available:
            raise UnreadableFile(
                f"The file is cut short: its header promises {self.offset + self.nbytes:,} bytes, and it has "
                f"{available:,}. Copy or save it again."
            )

    def seekable(self, stack: ExitStack) -> Self:
        """The same array, unpacked to a temporary file if its slabs are scattered through an archive's member."""
        if self.axes[0] == 0 or isinstance(self.file, io.BufferedReader):
            return self
        spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.file.seek(0)
        shutil.copyfileobj(self.file, spool)
        spool.flush()
        return replace(self, file=spool)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        axis = self.axes[0]
        length = self.stored_shape[axis]
        start, stop, _ = rows.indices(length)
        before, after = self.stored_shape[:axis], self.stored_shape[axis + 1 :]
        if math.prod(before) > _MOST_READS or any(map(any, self.frames)):
            stored = np.memmap(self.file, np.uint8, "r", self.offset, self.nbytes)
            first = sum(leading for leading, _ in self.frames)
            mapped = np.ndarray(self.stored_shape, self.dtype, stored, first, self._strides)
            return np.array(mapped.transpose(self.axes)[rows])
        step = math.prod(after) * self.dtype.itemsize
        runs = np.empty((math.prod(before), (stop - start) * step), np.uint8)
        for number, run in enumerate(runs):
            self.file.seek(self.offset + (number * length + start) * step)
            if self.file.readinto(run) != len(run):  # type: ignore[attr-defined]
                raise UnreadableFile("The file is cut short. Copy or save it again.")
        return runs.view(self.dtype).reshape(*before, stop - start, *after).transpose(self.axes)


def open_npy(file: IO[bytes], available: int) -> Stored:
    """The array in an npy stream of `available` bytes."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {shape} is negative")
    stored = Stored(file, file.tell(), dtype, shape[::-1] if fortran else shape, tuple(range(len(shape))))
    if not dtype.hasobject:
        stored.check_length(available)
    return stored.transpose() if fortran else stored
