"""What the library asks of an index kind, and what it gets back."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

from numpy.typing import NDArray

from nearspan.core.arrays import Points
from nearspan.core.control import Control
from nearspan.core.options import Family, IndexOptions, QueryOptions
from nearspan.search.found import Found
from nearspan.search.task import Task


class Structure(Protocol):
    """A search structure over n x d points, which it shares with its `Index` and never changes."""

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions) -> int:
        """The bytes that the built structure would take, points included."""

    @classmethod
    def build(cls, points: Points, options: IndexOptions, control: Control) -> Self: ...

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The structure that `arrays` came from."""

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """What to save beside the points: plain arrays, never objects."""

    @property
    def nbytes(self) -> int:
        """The bytes in use now, points included."""

    def check(self, family: Family, options: QueryOptions, members: bool) -> None:
        """Raise `InvalidOption`, naming the option, for a query that this structure cannot honour."""

    def search(self, task: Task) -> Found:
        """Answer the task. Many threads may call this at once."""
