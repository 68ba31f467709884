"""The structures that an index builds on its points when pairing has moved them to other dimensions."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

from nearspan.core.arrays import Floats, Points
from nearspan.core.control import Control
from nearspan.indexes.protocol import Structure
from nearspan.library.pairing import Pairing

KEPT_BYTES = 256 << 20  # the one used last stays, whatever its size
_MOST_KEPT = 8
_POLL_SECONDS = 0.05

Build = Callable[[Points, Control], Structure]


class DerivedStructures:
    """Each is built once, however many chunks of a scene or threads ask for it."""

    def __init__(self, points: Points) -> None:
        self._points = points
        self._kept: OrderedDict[Hashable, tuple[Points, Structure]] = OrderedDict()
        self._lock, self._building = threading.Lock(), threading.Lock()

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(structure.nbytes for _, structure in self._kept.values())

    def get(self, pairing: Pairing, weights: Floats | None, build: Build, control: Control) -> tuple[Points, Structure]:
        """The points as `pairing` carries them under their dimensions' `weights`, and a structure on those."""
        way = pairing.of_points
        assert way is not None
        dropped = b"" if weights is None or weights.all() else (weights == 0).tobytes()
        key = (dropped, *(array.tobytes() for array in (way if isinstance(way, tuple) else [way])))
        if (found := self._find(key)) is not None:
            return found
        while not self._building.acquire(timeout=_POLL_SECONDS):
            control.report(0.0)
        try:
            if (found := self._find(key)) is None:
                self._make_room()
                points = pairing.points(self._points, weights)
                points.flags.writeable = False
                found = points, build(points, control)
                with self._lock:
                    self._kept[key] = found
            return found
        finally:
            self._building.release()

    def _find(self, key: Hashable) -> tuple[Points, Structure] | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def _make_room(self) -> None:
        with self._lock:
            sizes = [structure.nbytes for _, structure in self._kept.values()]
            while sizes and (len(sizes) >= _MOST_KEPT or sum(sizes) + sizes[-1] > KEPT_BYTES):
                self._kept.popitem(last=False)
                del sizes[0]
