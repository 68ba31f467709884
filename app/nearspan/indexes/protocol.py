"""What the library asks of an index kind, and what it gets back."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.control import Control
from nearspan.core.options import Family, IndexOptions, QueryOptions
from nearspan.search.found import Found
from nearspan.search.task import Task

Searcher: TypeAlias = tuple[Callable[[Task], Found], Task]


class Reduced(NamedTuple):
    """Points and vectors in a few coordinates, whose plain lengths and products are theirs in a task's metric."""

    points: Floats
    vectors: Floats
    point_means: Floats
    """What an intercept took off each point. Zeros without one."""
    vector_means: Floats


class Searched(Protocol):
    """What answers tasks on n x d points."""

    __slots__ = ()

    points: Points

    def search(self, task: Task) -> Found:
        """Answer the task. Many threads may call this at once. A structure defines either this or `searcher`."""
        with self.searcher(task) as (search, task):
            return search(task)

    def searcher(self, task: Task) -> AbstractContextManager[Searcher]:
        """Hold what searches of the task at several sizes share. Gives the search, and the task in the time left."""
        return nullcontext((self.search, task))

    def corrects(self, task: Task, patterns: Bools, counts: Ints) -> Bools:
        """Which patterns of missing dimensions, each with its count of vectors, it takes as `Task.missing`.

        The others come one at a time, as dimension weights.
        """
        return np.zeros(len(patterns), np.bool_)

    def reduced(self, task: Task) -> Reduced | None:
        """The task in far fewer dimensions, if the structure can give that."""
        return None


class Structure(Searched, Protocol):
    """A search structure over n x d points, which it shares with its `Index` and never changes."""

    __slots__ = ()

    @classmethod
    def estimate(cls, n: int, d: int, options: IndexOptions, limit: float) -> int:
        """The bytes that the built structure would take, points included. A kind may adapt to the memory limit."""

    @classmethod
    def build(cls, points: Points, options: IndexOptions, limit: float, control: Control) -> Self: ...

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

    def change(self, points: Points, kept: Ints, control: Control) -> "Structure | None":
        """The structure of `points`, which are this one's at the positions `kept`, and then new ones.

        None if it is better built anew.
        """
        return None

    @classmethod
    def follows_changes(cls) -> bool:
        """Whether `change` can cost less than a build."""
        return cls.change is not Structure.change

    @classmethod
    def rehearse(cls, points: Points) -> None:
        """Run every kernel that a search may need, on some made-up points."""

    def warm(self) -> None:
        """Compile the kernels or load them, so that no time limit has to."""
        warm(type(self), self.points.dtype)


class PointsOnly(Structure):
    """A structure that builds nothing ahead of a query, and so saves nothing beside its points."""

    def __init__(self, points: Points) -> None:
        self.points = points

    @classmethod
    def build(cls, points: Points, options: IndexOptions, limit: float, control: Control) -> Self:
        return cls(points)

    @classmethod
    def restore(cls, points: Points, options: IndexOptions, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(points)

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        return {}


@cache
def warm(kind: type[Structure], dtype: np.dtype[np.floating]) -> None:
    """`Structure.warm` for every structure of a kind on points of one type."""
    points = np.sin(np.arange(300.0 * 32) ** 2).reshape(300, 32).astype(dtype)
    points.flags.writeable = False
    kind.rehearse(points)


def rehearsal(points: Points, k: int) -> Task:
    return Task(points[:3].mean(axis=0, keepdims=True, dtype=np.float64) + 0.1, "simplex", k, np.zeros(1))
