"""The structures that an index builds on its points when pairing has moved them to other dimensions."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import NoReturn

import numpy as np

from nearspan.core.arrays import Floats, Points
from nearspan.core.control import Control
from nearspan.core.options import IndexOptions
from nearspan.errors import LimitExceeded
from nearspan.indexes.protocol import Structure
from nearspan.library.memory import estimate
from nearspan.library.pairing import Pairing
from nearspan.search.gram.budget import Budget

KEPT_BYTES = 256 << 20  # the one used last stays, whatever its size
_MOST_KEPT = 8
_LEAST_SECONDS = 2.0  # for a build, however little time a call has

Build = Callable[[Points, Control], Structure]


class DerivedStructures:
    """Each is built once, however many chunks of a scene or threads ask for it."""

    def __init__(self, points: Points, options: IndexOptions) -> None:
        self._points, self._options = points, options
        self._budget: Budget[Structure] = Budget(KEPT_BYTES)

    @property
    def nbytes(self) -> int:
        return sum(structure.nbytes for structure in self._budget.values())

    def get(
        self, pairing: Pairing, weights: Floats | None, build: Build, deadline: float, control: Control
    ) -> Structure:
        """A structure on the points as `pairing` carries them under their dimensions' `weights`."""
        way = pairing.of_points
        assert way is not None
        dropped = b"" if weights is None or weights.all() else (weights == 0).tobytes()
        key = (dropped, *(array.tobytes() for array in (way if isinstance(way, tuple) else [way])))
        latest = max(deadline, monotonic() + _LEAST_SECONDS)

        def keep_time(_: float) -> None:
            if monotonic() > latest:
                _too_slow()

        def make() -> Structure:
            points = pairing.points(self._points, weights)
            points.flags.writeable = False
            return build(points, replace(control, progress=keep_time))

        size = estimate(len(self._points), pairing.points(self._points[:1]).shape[1], self._options)[1]
        share = int(np.clip(size, KEPT_BYTES // _MOST_KEPT, KEPT_BYTES))
        with self._budget.shared(key, share, make, latest, control) as structure:
            return structure or _too_slow()


def _too_slow() -> NoReturn:
    raise LimitExceeded(
        "Indexing the points in the vectors' dimensions takes longer than the time for the whole call. "
        "Allow more time, send a batch, or index points that are resampled already."
    )
