"""The `gram` kind: the exact search on a stored Gram matrix."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.arrays import Points
from nearspan.control import Control
from nearspan.errors import InvalidOption
from nearspan.indexes import exact
from nearspan.indexes.protocol import Found, Task
from nearspan.options import AFFINE, Family, IndexOptions, QueryOptions
from nearspan.search.frame import Frame, Space, affine_frame, linear_frame, shared_centre

CACHE_BYTES = 256 << 20  # of matrices for other metrics. The one used last stays, whatever its size.


class Gram:
    def __init__(self, frame: Frame, serves_linear: bool) -> None:
        self._frame, self._serves_linear = frame, serves_linear
        self._others: OrderedDict[tuple[bytes, bool, bool], Frame] = OrderedDict()
        self._lock = threading.Lock()

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions) -> int:
        return 8 * (n + 16) * (n + 16 + 2 * d + 8)

    @classmethod
    def build(cls, points: Points, options: IndexOptions, control: Control) -> Self:
        space = Space.of(points.astype(np.float64, copy=False), None, False)
        centre, serves_linear = shared_centre(space)
        return cls(affine_frame(space, centre, control), serves_linear)

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        space = Space.of(points.astype(np.float64, copy=False), None, False)
        return cls(Frame.restore(space, arrays), bool(arrays["serves_linear"]))

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        return {**self._frame.arrays(), "serves_linear": np.array(self._serves_linear)}

    @property
    def nbytes(self) -> int:
        with self._lock:
            frames = [self._frame, *self._others.values()]
        return self._frame.space.points.nbytes + sum(frame.nbytes for frame in frames)

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        if options.ef is not None:
            raise InvalidOption(
                "ef tunes hnswlib indexes, and this one is of kind 'gram', which is exact. Leave it out."
            )

    def search(self, task: Task) -> Found:
        return exact.search(self.frame(task), task)

    def frame(self, task: Task) -> Frame:
        """The Gram matrix in the task's metric, from the cache if it is not the stored one."""
        weights, affine = task.dimension_weights, task.family in AFFINE
        if weights is None and not task.intercept and (affine or self._serves_linear):
            return self._frame
        key = (b"" if weights is None else weights.tobytes(), task.intercept, affine)
        with self._lock:
            if key in self._others:
                self._others.move_to_end(key)
                return self._others[key]
            while self._others and (len(self._others) + 1) * self._frame.nbytes > CACHE_BYTES:
                self._others.popitem(last=False)
        space, control = Space.of(self._frame.space.points, weights, task.intercept), task.control.silent()
        frame = affine_frame(space, shared_centre(space)[0], control) if affine else linear_frame(space, control)
        with self._lock:
            return self._others.setdefault(key, frame)
