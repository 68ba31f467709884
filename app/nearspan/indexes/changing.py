"""The index kinds that can follow a change of their points."""

from typing import Protocol, runtime_checkable

from nearspan.core.arrays import Ints, Points
from nearspan.core.control import Control
from nearspan.indexes.protocol import Structure


@runtime_checkable
class Changing(Protocol):
    """A `Structure` for which that costs far less than a build. The others are built anew."""

    def change(self, points: Points, kept: Ints, control: Control) -> Structure | None:
        """The structure of `points`, which are this one's at the positions `kept`, and then new ones.

        None if it is better built anew.
        """
