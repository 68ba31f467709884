"""One set of points for many vectors: from a caller's vectors, a chunk at a time, to a `Selection`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from time import monotonic
from typing import Any, Self

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.blas import BLAS
from nearspan.core.control import Control
from nearspan.core.dimensions import Dimensions
from nearspan.core.fits import STATUSES
from nearspan.core.names import Names, counted
from nearspan.core.options import SelectOptions
from nearspan.core.selection import Selection
from nearspan.errors import DimensionMismatch, InvalidInput
from nearspan.library.catalog import Catalog
from nearspan.library.gaps import Gaps
from nearspan.library.inputs import refuse_huge
from nearspan.library.pairing import pair
from nearspan.library.pairing.resampling import Resampling
from nearspan.library.question import NamedVectors, read_weights
from nearspan.search import selection
from nearspan.search.selection.summary import Summary, blocks

Chunks = Callable[[], Iterable[Points]]
"""Gives all the vectors, some at a time, in the points' dimensions and with NaN for what is missing."""

_LEAST_KEPT = 0.25  # of the values present. With less, the answer would be to another question.
_NAMED = 5  # dimensions that a note lists


@dataclass(frozen=True, slots=True)
class PairedVectors:
    """Points and vectors in the same dimensions."""

    points: Points
    chunks: Chunks
    weights: Floats | None
    dimensions: Names | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        points: Points,
        own_dimensions: Dimensions | None,
        vectors: Any,
        dimensions: Iterable[Any] | None,
        options: SelectOptions,
        given_weights: Any,
    ) -> Self:
        """The first chunk decides the pairing. Every chunk is checked as it is read."""
        read = vectors if callable(vectors) else lambda: _in_chunks(vectors, len(points))
        passes = [iter(read())]
        first = NamedVectors.read(next(passes[0], np.empty((0, points.shape[1]))), dimensions)
        shape = vectors.shape if _is_table(vectors) else first.values.shape
        pairing = pair(own_dimensions, first.dimensions, points.shape, shape, options.match_by)
        names = own_dimensions or first.dimensions
        weights = read_weights(options.dimension_weights, given_weights, names, points.shape[1])
        given_names = None if dimensions is None else first.dimensions

        def chunks() -> Iterator[Points]:
            begun, rest = ([first], passes.pop()) if passes else ([], read())
            row = 0
            for chunk in chain(begun, (NamedVectors.read(each, given_names) for each in rest)):
                if (chunk.dimensions, chunk.values.shape[1]) != (first.dimensions, shape[1]):
                    raise DimensionMismatch(f"The vectors' dimensions change at row {row}. Give every chunk the same.")
                values = pairing.vectors(chunk.values)
                if chunk.has_gaps:
                    refuse_huge(chunk.values if isinstance(pairing.of_vectors, Resampling) else values, "vectors", row)
                yield values
                row += len(values)

        return cls(pairing.points(points, weights), chunks, pairing.weights(weights), pairing.dimensions, pairing.notes)


def _is_table(vectors: Any) -> bool:
    return (isinstance(vectors, np.ndarray) or hasattr(vectors, "iloc")) and vectors.ndim == 2


def _in_chunks(vectors: Any, n: int) -> list[Any]:
    """Views of an array or a frame, so that it is never converted whole."""
    if not _is_table(vectors) or not len(vectors):
        return [vectors]
    m, d = vectors.shape
    return [getattr(vectors, "iloc", vectors)[rows] for rows in blocks(m, d, least=min(n, d))]


def select(
    paired: PairedVectors, catalog: Catalog, options: SelectOptions, deadline: float, control: Control
) -> Selection:
    """`deadline`, by `time.monotonic`, cuts the search short as `time_limit` does."""
    allowed, include, groups = catalog.constraints(options)
    free = np.ones(catalog.n, np.bool_) if allowed is None else allowed.copy()
    free[include] = False
    usable = np.concatenate([include, np.flatnonzero(free)])
    with BLAS.limited(control.threads):
        summary, notes = _summarise(paired, usable, options.intercept, control.silent())
        summary.finish()
        found = selection.select(
            summary,
            options.k,
            included=len(include),
            groups=None if groups is None else groups[usable],
            criterion=options.criterion,
            epsilon=options.epsilon,
            seconds=max(min(np.inf if options.time_limit is None else options.time_limit, deadline - monotonic()), 0.0),
            control=control,
        )
    if options.criterion and options.k > summary.d // 2:
        notes.append(f"A criterion tries only sizes up to {summary.d // 2}, half of the {summary.d} dimensions in use.")
    indices = np.sort(usable[found.chosen])
    return Selection(
        indices=indices,
        labels=None if catalog.labels is None else tuple(catalog.labels[point] for point in indices),
        distance=found.distance,
        lower_bound=found.lower_bound,
        status=STATUSES[found.status].item(),
        score=found.score,
        notes=(*paired.notes, *catalog.ambiguities(options), *notes),
    )


def _summarise(paired: PairedVectors, usable: Ints, intercept: bool, control: Control) -> tuple[Summary, list[str]]:
    """The first vectors decide which dimensions to leave out. If the rest decide otherwise, all are read again."""
    weights = np.ones(paired.points.shape[1]) if paired.weights is None else paired.weights
    gaps, summary, kept = Gaps(weights > 0), None, weights > 0

    def start() -> Summary | None:
        return Summary(paired.points, usable, weights * kept, intercept, control) if kept.any() else None

    def add(chunk: Points, missing: Bools) -> None:
        control.report(0.0)
        if summary is not None:
            summary.add(chunk[~missing[:, kept].any(axis=1)] if missing.any() else chunk)

    for chunk in paired.chunks():
        is_first = not gaps.values
        gaps.add(missing := np.isnan(chunk))
        if is_first and gaps.values:
            kept = gaps.kept()
            summary = start()
        add(chunk, missing)
    if not gaps.values:
        raise InvalidInput("The vectors hold no values to select by. Give at least one that is not all missing.")
    if (kept != gaps.kept()).any():
        kept = gaps.kept()
        summary, unread = start(), gaps.empty + gaps.complete + gaps.incomplete
        for chunk in paired.chunks():
            add(chunk, np.isnan(chunk))
            unread -= len(chunk)
        if unread:
            raise InvalidInput("The function gave other vectors when it was called again. Make it start afresh.")
    if summary is None or summary.m * summary.d < _LEAST_KEPT * gaps.values:
        raise InvalidInput(
            "A selection needs vectors that have the same dimensions, and these gaps are so scattered that it could "
            f"use under {_LEAST_KEPT:.0%} of the values. Fill them in, or select on the more complete vectors."
        )
    return summary, list(_describe(gaps, kept, summary.m, paired.dimensions))


def _describe(gaps: Gaps, kept: Bools, m: int, dimensions: Names | None) -> Iterator[str]:
    if gaps.empty:
        yield f"The selection left out {counted(gaps.empty, 'empty vector')}."
    if len(lost := np.flatnonzero(gaps.wanted & ~kept)):
        names = [f"#{place}" if dimensions is None else dimensions[place] for place in lost[:_NAMED]]
        listed = ", ".join(names) + (" and more" if len(lost) > _NAMED else "")
        yield f"The selection left out {counted(len(lost), 'dimension')} that vectors lack: {listed}."
    if dropped := gaps.complete + gaps.incomplete - m:
        yield f"The selection left out {counted(dropped, 'vector')} with missing values, and used {m:,}."
