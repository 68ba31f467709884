"""The public `Index`: it validates, and leaves the search to its kind."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearspan.core import archive
from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.control import Cancel, Control, Progress
from nearspan.core.criteria import Criterion
from nearspan.core.dimensions import Dimensions
from nearspan.core.fits import Fits
from nearspan.core.names import Names, as_names
from nearspan.core.options import (
    AFFINE,
    FAMILIES,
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
from nearspan.errors import InvalidInput, InvalidOption, LimitExceeded
from nearspan.indexes import structure
from nearspan.indexes.changing import Changing
from nearspan.indexes.protocol import Structure
from nearspan.library import plan
from nearspan.library.catalog import Catalog
from nearspan.library.change import change_points
from nearspan.library.counts import check_counts
from nearspan.library.derived import DerivedStructures
from nearspan.library.inputs import read_point_set
from nearspan.library.memory import DEFAULT_MEMORY_LIMIT, check_memory
from nearspan.library.pairing import Pairing, pair
from nearspan.library.question import NamedVectors, Question, read_weights
from nearspan.library.report import Report
from nearspan.library.running import controlled
from nearspan.library.scoring import Scoring
from nearspan.library.weight_bounds import align_bounds, idle_bounds, read_bounds
from nearspan.search.task import Task

_LEAST_BUILD_SECONDS = 2.0  # for a structure on resampled points, however little time a call has


class Index:
    """n points in d dimensions, ready for nearest subspace, flat, simplex and cone queries.

    Args:
        points: n x d numbers, or a pandas frame, whose index and columns then give `labels` and `dimensions`.
        labels: n names of the points. They may repeat.
        groups: n names of the points' classes.
        dimensions: d names of the coordinates.
        memory_limit: refuse to build an index that would take more bytes.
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
        own = np.array(values, np.float64 if build.kind == "gram" else values.dtype, order="C")
        self._adopt(own, labels, groups, dimensions, build)
        self._memory_limit = memory_limit
        with controlled(threads, progress, cancel, "Building") as control:
            self._structure = self._build(self.points, control)

    def _build(self, points: Points, control: Control) -> Structure:
        return structure(self.kind).build(points, self.options, self._memory_limit, control)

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
        self._derived = DerivedStructures(points)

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
        if type(k) is int and not options:
            query = _plain_query(k)
        else:
            given_k = {} if k is None else {"k": k}
            query = parse(QueryOptions, align_bounds(given_k | options, self.labels, len(self)))
        family = self._family(family, query)
        self._structure.warm()
        if query.uncertainty:
            from nearspan.library import uncertainty  # and with it Numba, which importing nearspan does not load

            uncertainty.warm()
        deadline = _deadline(total_time_limit)
        self._structure.check(family, query, members is not None)
        if (vectors is None) == (members is None):
            raise InvalidInput("Give either vectors to fit, or `members`: the points to fit by the others.")
        given = None if vectors is None else NamedVectors.read(vectors, dimensions)
        names = self.dimensions or (None if given is None else given.dimensions)
        weights = read_weights(query.dimension_weights, options.get("dimension_weights"), names, self.points.shape[1])
        fitted_points = [] if members is None else parse(Members, {"members": members}).members
        if given is None:
            question = self._of_members(fitted_points, weights)
        else:
            pairing = pair(
                self.dimensions,
                given.dimensions,
                self.points.shape,
                given.values.shape,
                query.match_by,
                query.loss != "counts",
            )
            takes_weights = self.kind != "induced"  # so that leaving dimensions out needs no other structure
            question = Question.of(given, pairing, weights, self.points.shape[1] if takes_weights else None)
        sizes = range(1, query.k + 1) if query.by_size or query.min_gain else () if query.criterion else (query.k,)
        with controlled(threads, progress, cancel, "Fitting") as control:
            task = self._task(question, family, query, control.part(0.0, 0.2) if query.uncertainty else control)
            scoring = query.criterion and Scoring.of(query.criterion, task, question.missing, len(self))
            if scoring:
                task = replace(task, size_costs=scoring.size_costs)
            points, searched = self._searched(question, weights, deadline, task.control)
            unreached = check_counts(points, question, task) if task.counts else ()
            if total_time_limit is None:
                answers = plan.search(searched, task, question.missing, sizes)
            else:
                answers = plan.search_within(searched, task, question.missing, sizes, max(deadline - monotonic(), 0.0))
            notes = (
                *question.pairing.notes,
                *unreached,
                *idle_bounds(task.weight_bounds, family),
                *self._catalog.ambiguities(query, fitted_points),
                *(scoring.notes if scoring else ()),
            )
            fits = Report(points, self._catalog, query, question, notes, scoring).fits(answers)
            if not query.uncertainty:
                return fits
            task = replace(task, control=control.part(0.2, 1.0))
            scoring = scoring or Scoring.of("ebic", task, question.missing, len(self))
            doubt = uncertainty.Uncertainty(searched, task, question.missing, scoring, self._catalog)
            return doubt.add_to(fits, answers, deadline)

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
            old = self._structure
            changed = old.change(index.points, new.kept, control) if isinstance(old, Changing) else None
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
        self._structure = structure(self.kind).restore(self.points, self.options, own)

    def __copy__(self) -> Self:
        """An index never changes, so a shallow copy shares everything."""
        copy = type(self).__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def _family(self, family: Family | None, query: QueryOptions) -> Family:
        family = self.options.family if family is None else family
        if family not in FAMILIES:
            raise InvalidOption(f"`family` must be one of {', '.join(FAMILIES)}, not {family!r}.")
        if query.origin and family not in AFFINE:
            raise InvalidOption(f"`origin` is for flat and simplex: a {family} holds the origin already. Leave it out.")
        if query.loss == "counts" and family != "cone":
            raise InvalidOption(
                f"`loss=counts` needs the family 'cone', whose fits are never negative, not {family!r}."
            )
        return family

    def _of_members(self, members: Sequence[PointName], weights: Floats | None) -> Question:
        own = self._catalog.find_each(members, "members")
        labels = None if self.labels is None else tuple(self._catalog.padded_labels[own])
        values = self.points[own].astype(np.float64, copy=False)
        return Question(values, None, weights, Pairing(self.dimensions), labels, own)

    def _task(self, question: Question, family: Family, query: QueryOptions, control: Control) -> Task:
        allowed, include, groups = self._catalog.constraints(query)
        if question.members is not None and np.isin(question.members, include).any():
            raise InvalidOption("A point in `include` cannot be among `members`, which are fitted by the others.")
        _check_some_point_is_left(family, query, allowed, question.members, len(self))
        return Task(
            vectors=question.vectors,
            family=family,
            k=query.k,
            seconds=np.full(len(question.vectors), np.inf if query.time_limit is None else query.time_limit),
            epsilon=query.epsilon,
            top=query.top,
            allowed=allowed,
            include=include,
            groups=groups,
            members=question.members,
            origin=query.origin,
            intercept=query.intercept,
            dimension_weights=question.weights,
            weight_bounds=read_bounds(query, family, self._catalog),
            ridge=query.ridge,
            counts=query.loss == "counts",
            dispersion=query.dispersion,
            ef=query.ef,
            lists_sizes=query.by_size,
            control=control,
        )

    def _searched(
        self, question: Question, weights: Floats | None, deadline: float, control: Control
    ) -> tuple[Points, Structure]:
        """The points in the question's dimensions, and the structure on them. `weights` are for their own."""
        if question.pairing.of_points is None or question.columns is not None:
            return self.points, self._structure
        latest = max(deadline, monotonic() + _LEAST_BUILD_SECONDS)

        def keep_time(_: float) -> None:
            if monotonic() > latest:
                raise LimitExceeded(
                    "Indexing the points in the vectors' dimensions takes longer than the time for the whole call. "
                    "Allow more time, send a batch, or index points that are resampled already."
                )

        return self._derived.get(question.pairing, weights, self._build, replace(control, progress=keep_time))


@cache
def _plain_query(k: int) -> QueryOptions:
    return parse(QueryOptions, {"k": k})


def _deadline(total_time_limit: float | None) -> float:
    if total_time_limit is not None and not total_time_limit >= 0:
        raise InvalidOption(f"`total_time_limit` must be seconds from 0, not {total_time_limit!r}.")
    return np.inf if total_time_limit is None else monotonic() + total_time_limit


def _check_some_point_is_left(
    family: Family, query: QueryOptions, allowed: Bools | None, members: Ints | None, n: int
) -> None:
    """Weights that sum to 1 need a point to carry them."""
    if family not in AFFINE or query.origin:
        return
    left = n if allowed is None else allowed.sum()
    if members is not None and (allowed is None or allowed[members].any()):
        left -= 1
    if left < 1:
        raise InvalidOption(f"The options leave no point to use, and a {family} needs at least one. Allow more.")
