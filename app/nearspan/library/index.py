"""The public `Index`: it validates, and leaves the search to its kind."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from nearspan.core import archive
from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.control import Cancel, Control, Progress
from nearspan.core.dimensions import Dimensions
from nearspan.core.fits import Fits
from nearspan.core.options import AFFINE, FAMILIES, Family, IndexOptions, Kind, Members, PointName, QueryOptions, parse
from nearspan.errors import InvalidInput, InvalidOption, LimitExceeded
from nearspan.indexes import structure
from nearspan.indexes.changing import Changing
from nearspan.library import plan
from nearspan.library.catalog import Catalog
from nearspan.library.change import change_points
from nearspan.library.inputs import Names, is_plain, read_dimensions, read_names, read_points, read_vectors, refuse_huge
from nearspan.library.pairing import check_size, match
from nearspan.library.report import Report
from nearspan.search.task import Task

AUTO_GRAM_POINTS = 12_000  # about 1.5 GB
DEFAULT_MEMORY_LIMIT = 8 << 30


def estimate(n: int, d: int, options: IndexOptions) -> tuple[Kind, int]:
    """The kind that `options` mean for n x d points, and the bytes it would take."""
    kind = options.kind if options.kind != "auto" else "gram" if n <= AUTO_GRAM_POINTS else "graph"
    return kind, structure(kind).estimate(n, d, options)


def check_memory(n: int, d: int, options: IndexOptions, limit: int) -> Kind:
    """The kind that `options` mean, or `LimitExceeded` naming its size and a kind that would serve."""
    kind, size = estimate(n, d, options)
    if size <= limit:
        return kind
    cure = "Raise the limit, or use fewer points."
    for other in ("graph", "gram"):
        other_size = estimate(n, d, IndexOptions(kind=other))[1]
        if other_size <= limit:
            cure = f"The kind {other!r} would serve, in {_bytes(other_size)}."
    raise LimitExceeded(
        f"An index of kind {kind!r} on {n:,} x {d:,} points would take {_bytes(size)}, "
        f"above the index memory limit of {_bytes(limit)}. {cure}"
    )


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
        values, row_names, column_names = read_points(points)
        n, d = values.shape
        build = build.model_copy(update={"kind": check_memory(n, d, build, memory_limit)})
        self._adopt(
            np.array(values, np.float64 if build.kind == "gram" else values.dtype, order="C"),
            read_names(labels, n, "labels", "points") or row_names,
            read_names(groups, n, "groups", "points"),
            read_dimensions(column_names if dimensions is None else dimensions, d),
            build,
        )
        self._memory_limit = memory_limit
        with _control(threads, progress, cancel, "Building") as control:
            self._structure = structure(self.kind).build(self.points, self.options, control)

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

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"<nearspan.Index of kind {self.kind!r}: {len(self)} points in {self.points.shape[1]} dimensions>"

    @property
    def nbytes(self) -> int:
        """The memory in use, points included."""
        return self._structure.nbytes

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
            k: the most points in a fit, 1 to 32.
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
        query = parse(QueryOptions, options if k is None else {"k": k, **options})
        family = self._family(family, query)
        if total_time_limit is not None and not total_time_limit >= 0:
            raise InvalidOption(f"total_time_limit must be seconds from 0, not {total_time_limit!r}.")
        self._structure.check(family, query, members is not None)
        allowed, include, groups = self._catalog.constraints(query)
        if (vectors is None) == (members is None):
            raise InvalidInput("Give either vectors to fit, or members: the points to fit by the others.")
        if members is None:
            own, (values, names) = None, self._vectors(vectors, dimensions, query)
        else:
            own = self._catalog.find_each(parse(Members, {"members": members}).members, "members")
            if np.isin(own, include).any():
                raise InvalidOption("A point in include cannot be among members, which are fitted by the others.")
            values = self.points[own].astype(np.float64, copy=False)
            names = None if self.labels is None else tuple(self._catalog.padded_labels[own])
        _check_some_point_is_left(family, query, allowed, own, len(self))
        values, missing = _take_out_missing(values)
        sizes = range(1 if query.by_size or query.min_gain else query.k, query.k + 1)
        with _control(threads, progress, cancel, "Fitting") as control:
            task = Task(
                vectors=values,
                family=family,
                k=query.k,
                seconds=np.full(len(values), np.inf if query.time_limit is None else query.time_limit),
                epsilon=query.epsilon,
                top=query.top,
                allowed=allowed,
                include=include,
                groups=groups,
                members=own,
                origin=query.origin,
                intercept=query.intercept,
                dimension_weights=self._dimension_weights(query),
                ef=query.ef,
                control=control,
            )
            if total_time_limit is None:
                answers = plan.search(self._structure, task, missing, sizes)
            else:
                answers = plan.search_within(self._structure, task, missing, sizes, total_time_limit)
        return Report(self.points, self._catalog, query, names).fits(answers)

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
        with _control(threads, progress, cancel, "Changing") as control:
            old = self._structure
            changed = old.change(index.points, new.kept, control) if isinstance(old, Changing) else None
            index._structure = changed or structure(self.kind).build(index.points, self.options, control)
        index._memory_limit = limit
        return index

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the points, their names and the built structure to one file, which appears whole or not at all."""
        names = {"labels": self.labels, "groups": self.groups, "dimensions": self.dimensions}
        header = {
            "options": self.options.model_dump(),
            "declared": self.dimensions and self.dimensions.declared(),
        }
        limit = {"memory_limit": float(self._memory_limit)}
        arrays = {f"{self.kind}/{name}": array for name, array in self._structure.arrays().items()}
        archive.write(Path(path), header | names | limit, {"points": self.points, **arrays})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. Raises `DamagedFile` if a checksum fails."""
        header, arrays = archive.read(Path(path))
        points = arrays.pop("points")
        labels, groups = (tuple(header[key] or ()) or None for key in ("labels", "groups"))
        dimensions = Dimensions.restore(header["dimensions"], header.get("declared"))
        index = cls.__new__(cls)
        index._adopt(points, labels, groups, dimensions, IndexOptions(**header["options"]))
        index._memory_limit = header.get("memory_limit", DEFAULT_MEMORY_LIMIT)
        own = {name.partition("/")[2]: array for name, array in arrays.items()}
        index._structure = structure(index.kind).restore(points, index.options, own)
        return index

    def _family(self, family: Family | None, query: QueryOptions) -> Family:
        family = self.options.family if family is None else family
        if family not in FAMILIES:
            raise InvalidOption(f"family must be one of {', '.join(FAMILIES)}, not {family!r}.")
        if query.origin and family not in AFFINE:
            raise InvalidOption(f"origin is for flat and simplex: a {family} holds the origin already. Leave it out.")
        return family

    def _vectors(
        self, vectors: Any, dimensions: Iterable[Any] | None, query: QueryOptions
    ) -> tuple[Floats, Names | None]:
        values, names, given = read_vectors(vectors)
        n, d = self.points.shape
        given = read_names(dimensions, values.shape[1], "dimension names", "values in a vector") or given
        if given is None or self.dimensions is None or query.match_by == "position":
            check_size(d, values.shape, n)
        elif given != self.dimensions:
            if values.shape[1] < d and (len(values) in (n, d) or values.shape[1] == n):
                check_size(d, values.shape, n)
            values = values[:, match(self.dimensions, given)]
        return np.ascontiguousarray(values, np.float64), names

    def _dimension_weights(self, query: QueryOptions) -> Floats | None:
        if query.dimension_weights is None:
            return None
        weights, d = np.array(query.dimension_weights), self.points.shape[1]
        if len(weights) != d:
            raise InvalidOption(f"dimension_weights has {len(weights)} values for {d} dimensions. Give one for each.")
        if not weights.any():
            raise InvalidOption("dimension_weights are all zero, which leaves nothing to fit. Make one positive.")
        return weights


def _take_out_missing(vectors: Floats) -> tuple[Floats, Bools | None]:
    """The vectors with zeros for their missing values, and where those were."""
    if is_plain(vectors):
        return vectors, None
    refuse_huge(vectors, "vectors")
    missing = np.isnan(vectors)
    return np.where(missing, 0.0, vectors), missing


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


@contextmanager
def _control(
    threads: int | None, progress: Progress | bool | None, cancel: Cancel | None, doing: str
) -> Iterator[Control]:
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    elif not isinstance(threads, int | np.integer) or threads < 1:
        raise InvalidOption(f"threads must be a whole number from 1, not {threads!r}.")
    if progress is True:
        from rich.console import Console
        from rich.progress import Progress as Bars

        with Bars(console=Console(stderr=True), transient=True) as bars:
            bar = bars.add_task(doing, total=1.0)
            yield Control(int(threads), cancel or Cancel(), lambda done: bars.update(bar, completed=done))
    else:
        control = Control(int(threads), cancel or Cancel(), progress or None)
        control.report(0.0)
        yield control
        control.report(1.0)


def _bytes(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size) if size < 10**24 else f"10^{len(str(size)) - 1} bytes"
