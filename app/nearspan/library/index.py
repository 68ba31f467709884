"""The public `Index`: it validates, and leaves the search to its kind."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core import archive
from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.control import Cancel, Control, Progress
from nearspan.core.criteria import Criterion
from nearspan.core.dimensions import Dimensions
from nearspan.core.fits import Fits
from nearspan.core.names import Names, as_names
from nearspan.core.options import (
    Family,
    IndexOptions,
    Kind,
    Members,
    PointName,
    QueryOptions,
    SelectOptions,
    parse,
)
from nearspan.core.selection import Selection
from nearspan.errors import InvalidInput, InvalidOption
from nearspan.indexes import structure
from nearspan.indexes.protocol import Structure
from nearspan.library.answering import answer, warm
from nearspan.library.catalog import Catalog
from nearspan.library.change import change_points
from nearspan.library.counts import CountCheck
from nearspan.library.derived import DerivedStructures
from nearspan.library.inputs import own_copy, read_point_set
from nearspan.library.memory import DEFAULT_MEMORY_LIMIT, check_memory
from nearspan.library.pairing import pair
from nearspan.library.question import NamedVectors, Question, read_weights
from nearspan.library.running import controlled
from nearspan.library.tasks import check_family, make_task
from nearspan.library.weight_bounds import align_bounds, idle_bounds


class Index:
    """n points in d dimensions, ready for nearest subspace, flat, simplex and cone queries.

    Args:
        points: n x d numbers, or a pandas frame, whose index and columns then give `labels` and `dimensions`.
        labels: n names of the points. They may repeat.
        groups: n names of the points' classes.
        dimensions: d names of the coordinates.
        memory_limit: the most bytes that the index may take. Past it, `kind="gram"` computes its rows as it needs
            them, and any other build is refused.
        threads, progress, cancel: as in `query`.
        **options: the fields of `IndexOptions`: `kind`, and for "induced" `family`, `k` and `segment_epsilon`.
    """

    def __init__(
        self,
        points: Any,
        labels: Iterable[Any] | None = None,
        groups: Iterable[Any] | None = None,
        dimensions: Iterable[Any] | None = None,
        *,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        threads: int | None = None,
        progress: Progress | bool | None = None,
        cancel: Cancel | None = None,
        **options: Any,
    ) -> None:
        build = parse(IndexOptions, options)
        values, labels, groups, dimensions = read_point_set(points, labels, groups, dimensions)
        n, d = values.shape
        build = build.model_copy(update={"kind": check_memory(n, d, build, memory_limit)})
        own = own_copy(values, np.float64 if build.kind == "gram" else values.dtype)
        self._adopt(own, labels, groups, dimensions, build)
        self._memory_limit = memory_limit
        with controlled(threads, progress, cancel, "Building") as control:
            self._structure = self._build(self.points, control)

    def _build(self, points: Points, control: Control) -> Structure:
        return structure(self.kind, points.shape).build(points, self.options, self._memory_limit, control)

    def _adopt(
        self,
        points: Points,
        labels: Names | None,
        groups: Names | None,
        dimensions: Dimensions | None,
        build: IndexOptions,
    ) -> None:
        assert build.kind != "auto"
        points.flags.writeable = False
        self.points, self.labels, self.groups, self.dimensions = points, labels, groups, dimensions
        self.options = build
        self.kind: Kind = build.kind
        self._catalog = Catalog(len(points), labels, groups)
        self._check_counts = CountCheck(points)
        self._derived = DerivedStructures(points, build)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"<nearspan.Index of kind {self.kind!r}: {len(self)} points in {self.points.shape[1]} dimensions>"

    @property
    def nbytes(self) -> int:
        """The memory in use, points included."""
        return self._structure.nbytes + self._derived.nbytes

    def query(
        self,
        vectors: Any = None,
        k: int | None = None,
        family: Family | None = None,
        *,
        members: Sequence[PointName] | Ints | None = None,
        dimensions: Iterable[Any] | None = None,
        total_time_limit: float | None = None,
        threads: int | None = None,
        progress: Progress | bool | None = None,
        cancel: Cancel | None = None,
        **options: Any,
    ) -> Fits:
        """For each vector, find the at most k points whose combination is nearest to it.

        Args:
            vectors: m x d numbers, one vector, or a pandas frame or series. NaN marks a missing value.
            k: the most points in a fit, 1 to 256.
            family: "subspace" (free weights), "flat" (they sum to 1), "simplex" (and none is negative) or "cone"
                (none is negative). An `induced` index defaults to the family and k that it was built for.
            members: in place of vectors, points by index or label. Each is fitted by the others.
            dimensions: the names of the vectors' coordinates, to match with the points'.
            total_time_limit: seconds for the whole call, shared among the vectors. Every one is still answered.
            threads: by default, the cores that this process may use.
            progress: True for a bar, or a function to call with the share done.
            cancel: a switch that stops the call from another thread.
            **options: the other fields of `QueryOptions`.
        """
        k = self.options.k if k is None else k
        query = parse(QueryOptions, align_bounds(options if k is None else {"k": k, **options}, self.labels, len(self)))
        family = check_family(self.options.family if family is None else family, query)
        warm(self._structure, query)
        deadline = _deadline(total_time_limit)
        self._structure.check(family, query, members is not None)
        question, weights = self._ask(vectors, members, dimensions, query, options.get("dimension_weights"))
        with controlled(threads, progress, cancel, "Fitting") as control:
            task, searched = make_task(question, family, query, self._catalog, control), self._structure
            if question.moves_points:
                searched = self._derived.get(question.pairing, weights, self._build, deadline, control)
            notes = (
                *question.pairing.notes,
                *(self._check_counts(question, task) if task.counts else ()),
                *idle_bounds(task.weight_bounds, family),
                *self._catalog.ambiguities(query, question.member_names),
            )
            return answer(searched, self._catalog, query, question, task, notes, deadline)

    def _ask(
        self, vectors: Any, members: Any, dimensions: Iterable[Any] | None, query: QueryOptions, given_weights: Any
    ) -> tuple[Question, Floats | None]:
        """The vectors or members as a question, and the weights of the points' own dimensions."""
        if (vectors is None) == (members is None):
            raise InvalidInput("Give either vectors to fit, or `members`: the points to fit by the others.")
        shape, given = self.points.shape, None if vectors is None else NamedVectors.read(vectors, dimensions)
        names = self.dimensions or (None if given is None else given.dimensions)
        weights = read_weights(query.dimension_weights, given_weights, names, shape[1])
        if given is None:
            named = parse(Members, {"members": members}).members
            return Question.of_members(named, self.points, self._catalog, self.dimensions, weights), weights
        may_resample = query.loss != "counts"
        pairing = pair(self.dimensions, given.dimensions, shape, given.values.shape, query.match_by, may_resample)
        takes_weights = self.kind != "induced"  # so that leaving dimensions out needs no other structure
        return Question.of(given, pairing, weights, shape[1] if takes_weights else None), weights

    def select(
        self,
        vectors: Any,
        k: int,
        criterion: Criterion | None = None,
        *,
        dimensions: Iterable[Any] | None = None,
        total_time_limit: float | None = None,
        threads: int | None = None,
        progress: Progress | bool | None = None,
        cancel: Cancel | None = None,
        **options: Any,
    ) -> Selection:
        """Find the at most k points whose span is nearest to all the vectors together.

        Args:
            vectors: as in `query`, or a function that returns them in chunks each time it is called.
            k: the most points in the set.
            criterion: "aic", "bic" or "ebic", to choose the size too.
            total_time_limit: seconds for the whole call, where `time_limit` leaves out reading the vectors.
            threads: for the linear algebra, by default 1.
            dimensions, progress, cancel: as in `query`.
            **options: the other fields of `SelectOptions`.
        """
        from nearspan.library.selection import PairedVectors, select
        from nearspan.search.selection import compile_kernels

        asked = parse(SelectOptions, {"k": k, "criterion": criterion, **options})
        compile_kernels()
        deadline, weights = _deadline(total_time_limit), options.get("dimension_weights")
        paired = PairedVectors.of(self.points, self.dimensions, vectors, dimensions, asked, weights)
        with controlled(1 if threads is None else threads, progress, cancel, "Selecting") as control:
            return select(paired, self._catalog, asked, deadline, control)

    def change(
        self,
        add: Any = None,
        labels: Iterable[Any] | None = None,
        groups: Iterable[Any] | None = None,
        remove: Sequence[PointName] | Ints | None = None,
        *,
        dimensions: Iterable[Any] | None = None,
        memory_limit: int | None = None,
        threads: int | None = None,
        progress: Progress | bool | None = None,
        cancel: Cancel | None = None,
    ) -> Self:
        """A new index of the same kind. The points that remain keep their order, and the added ones follow.

        Args:
            add: points to add: rows of d numbers, one point, or a pandas frame or series.
            labels, groups: the added points', which have them if, and only if, the others do.
            remove: points by index or label. A repeated label removes all its points.
            dimensions: the names of the added points' coordinates, to match with the others'.
            memory_limit: by default, the one that this index was built under.
            threads, progress, cancel: as in `query`.
        """
        new = change_points(self.points, self._catalog, self.dimensions, add, labels, groups, dimensions, remove)
        limit = self._memory_limit if memory_limit is None else memory_limit
        check_memory(len(new.points), new.points.shape[1], self.options, limit)
        index = type(self).__new__(type(self))
        index._adopt(new.points, new.labels, new.groups, self.dimensions, self.options)
        index._memory_limit = limit
        with controlled(threads, progress, cancel, "Changing") as control:
            changed = self._structure.change(index.points, new.kept, control)
            index._structure = changed or index._build(index.points, control)
        return index

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the points, their names and the built structure to one file, which appears whole or not at all."""
        archive.write(Path(path), *self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. Raises `DamagedFile` if a checksum fails."""
        index = cls.__new__(cls)
        index.__setstate__(archive.read(Path(path)))
        return index

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The header and arrays of a saved index, which also serve `pickle` and `copy.deepcopy`."""
        header: dict[str, Any] = {"options": self.options.model_dump(), "labels": self.labels, "groups": self.groups}
        header |= {"dimensions": self.dimensions, "declared": self.dimensions and self.dimensions.declared()}
        header["memory_limit"] = float(self._memory_limit)
        arrays = {f"{self.kind}/{name}": array for name, array in self._structure.arrays().items()}
        return header, {"points": self.points, **arrays}

    def __setstate__(self, state: tuple[Mapping[str, Any], Mapping[str, NDArray[Any]]]) -> None:
        header, arrays = state
        labels, groups = (as_names(header[key] or ()) or None for key in ("labels", "groups"))
        dimensions = Dimensions.restore(header["dimensions"], header.get("declared"))
        self._adopt(arrays["points"], labels, groups, dimensions, IndexOptions(**header["options"]))
        self._memory_limit = header.get("memory_limit", DEFAULT_MEMORY_LIMIT)
        own = {name.partition("/")[2]: array for name, array in arrays.items() if name != "points"}
        self._structure = structure(self.kind, self.points.shape).restore(self.points, self.options, own)

    def __copy__(self) -> Self:
        """An index never changes, so a shallow copy shares everything."""
        copy = type(self).__new__(type(self))
        vars(copy).update(vars(self))
        return copy


def _deadline(total_time_limit: float | None) -> float:
    if total_time_limit is not None and not total_time_limit >= 0:
        raise InvalidOption(f"`total_time_limit` must be seconds from 0, not {total_time_limit!r}.")
    return np.inf if total_time_limit is None else monotonic() + total_time_limit
