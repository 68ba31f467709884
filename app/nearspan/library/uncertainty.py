"""How sure an answer is. The sets that score nearly as well as the best are enumerated, and averaged by their odds."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from math import comb
from time import monotonic
from typing import Any

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.control import Control
from nearspan.core.fits import CAPPED, COMPLETE, CUT_SHORT, ENUMERATIONS, NOT_BEGUN, RIVALS, Fits
from nearspan.core.options import AFFINE
from nearspan.core.threads import for_each
from nearspan.indexes.protocol import Searched
from nearspan.library import plan
from nearspan.library.catalog import Catalog
from nearspan.library.scoring import Scoring
from nearspan.search.averaging import Averages, Sets, average
from nearspan.search.found import FITTED, Found
from nearspan.search.gram.metric import Space
from nearspan.search.task import Task

WINDOW = 2 * np.log(1000.0)  # of score: a set counts if its odds are at least 1 / 1,000 of the best one's
MOST_SETS = 2000
_BLOCK_BYTES = 16 << 20  # of sets, held at a time
_SEARCH_SHARE = 0.5  # of the time left. On long vectors, averaging the sets takes nearly as long as finding them.
_VALUES_FOR_A_THREAD = 2_000_000  # in the sets' points, below which starting a thread costs more than it saves
_NO_GAPS, _NO_GROUPS, _NO_BOUNDS = np.empty((0, 0), np.bool_), np.empty(0, np.int64), np.empty((2, 0))
_NOTES = {
    CAPPED: f"Some vectors have over {MOST_SETS:,} likely sets, and only that many were counted (enumeration: capped). "
    "Their probabilities may be too high.",
    CUT_SHORT: "For some vectors, likely sets may have been missed, as when time runs out (enumeration: unproven). "
    "Their probabilities may be far too high.",
}


@dataclass(frozen=True, slots=True)
class Uncertainty:
    """The uncertainty of one query, whose answer has been searched for already."""

    structure: Searched
    task: Task
    missing: Bools | None
    scoring: Scoring
    catalog: Catalog

    def add_to(self, fits: Fits, answer: Found, deadline: float) -> Fits:
        """`fits`, made from `answer`, with their uncertainty. It takes only the time that its search left."""
        m, each = len(fits), fits.with_nested()
        asked = np.hstack([one.indices for one in each])
        averages = Averages.empty(m, asked.shape[1], len(self.catalog.group_names or ()), RIVALS)
        enumeration = np.empty(m, np.int64)
        seconds = _SEARCH_SHARE * np.maximum(self.task.seconds - answer.seconds, 0.0)
        step = max(_BLOCK_BYTES // (self._top * 16 * (self.task.k + 6)), self.task.control.threads)
        for start in range(0, m, step):
            rows = slice(start, min(start + step, m))
            control = self.task.control.part(start / m, rows.stop / m)
            block = self._block(rows, seconds[rows], control)
            cap = _SEARCH_SHARE * max(deadline - monotonic(), 0.0) * (rows.stop - start) / (m - start)
            found, enumeration[rows] = block._enumerate(answer.rows(rows), cap)
            block._average(found, asked[rows], Averages._make(array[rows] for array in averages))
        return self._reported(fits, averages, enumeration)

    @property
    def _top(self) -> int:
        """How many sets to make room for: the cap, or one more than there are."""
        usable = self.catalog.n if self.task.allowed is None else int(np.count_nonzero(self.task.allowed))
        return min(MOST_SETS, 1 + sum(comb(usable, size) for size in range(self.task.k + 1)))

    def _block(self, rows: slice, seconds: Floats, control: Control) -> "Uncertainty":
        """Some of the vectors, with the task that enumerates their sets."""
        scoring = self.scoring.rows(rows)
        wanted: dict[str, Any] = {"top": self._top, "size_costs": scoring.size_costs, "window": scoring.window(WINDOW)}
        task = replace(self.task.rows(rows), **wanted, seconds=seconds, epsilon=0.0, control=control)
        if len(self.task.vectors) == 1:  # a matrix in a metric of its own must come out of its time too
            task = replace(task, deadline=monotonic() + seconds[0] + 0.01)
        return replace(self, task=task, missing=None if self.missing is None else self.missing[rows], scoring=scoring)

    def _enumerate(self, answer: Found, cap: float) -> tuple[Found, Ints]:
        """Each vector's likely sets, and its position in ENUMERATIONS. All is done within `cap` seconds."""
        task = self.task
        if cap < np.inf:
            (found,) = plan.search_within(self.structure, task, self.missing, (), min(cap, task.deadline - monotonic()))
        else:
            (found,) = plan.search(self.structure, task, self.missing, ())
        is_complete = (found.floor >= self.scoring.merit_within(found, WINDOW)) | (found.floor == np.inf)
        enumeration = np.where(is_complete, COMPLETE, np.where(found.floor >= found.merit[:, -1], CAPPED, CUT_SHORT))
        enumeration[np.isnan(found.floor)] = NOT_BEGUN
        counts = np.count_nonzero(~np.isnan(found.merit), axis=1)
        for row in np.flatnonzero(enumeration == CUT_SHORT).tolist():  # the answer's own search had more time
            if not (np.sort(found.indices[row, : counts[row]]) == np.sort(answer.indices[row, 0])).all(axis=1).any():
                for sets, own in zip(found[:FITTED], answer[:FITTED], strict=True):
                    sets[row, min(counts[row], task.top - 1)] = own[row, 0]
        return found.first(int(counts.max()) + 1), enumeration

    def _average(self, found: Found, asked: Ints, out: Averages) -> None:
        task, m = self.task, len(asked)
        shared = plan.with_shared_gaps(task, self.missing)
        if reduced := shared and self.structure.reduced(shared.rows(slice(0))):
            space, missing = Space.of(reduced.points, None, False), None
        else:
            points, missing = self.structure.points.astype(np.float64, copy=False), self.missing
            space = Space.of(points, task.dimension_weights, task.intercept)
        sets = Sets(
            indices=np.ascontiguousarray(found.indices),
            weights=np.ascontiguousarray(found.weights),
            objective=np.where(found.exact, 0.0, found.objective),
            odds=_odds(self.scoring.scores(found, slice(None)), found.indices),
            missing=_NO_GAPS if missing is None else np.ascontiguousarray(missing),
            freedom=self.scoring.in_use - task.intercept,
            dispersion=found.dispersion[:, 0].copy() if task.counts else np.empty(0),
            sums_to_one=task.family in AFFINE and not task.origin,
            groups=_NO_GROUPS if self.catalog.groups is None else self.catalog.group_numbers,
            ridge=task.ridge,
            bounds=_NO_BOUNDS if task.weight_bounds is None else task.weight_bounds,
        )
        values = np.count_nonzero(sets.odds) * task.k * space.points.shape[1]
        parts = int(np.clip(values // _VALUES_FOR_A_THREAD, 1, m))

        def part(number: int, _: Control) -> None:
            average(space, sets, asked, task.k, out, slice(m * number // parts, m * (number + 1) // parts))

        for_each(parts, part, task.control.silent())

    def _reported(self, fits: Fits, averages: Averages, enumeration: Ints) -> Fits:
        each = fits.with_nested()
        ends = pairwise(accumulate((one.indices.shape[1] for one in each), initial=0))
        best, *nested = (
            _with_errors(one, averages.points[:, start:stop], averages.groups)
            for one, (start, stop) in zip(each, ends, strict=True)
        )
        others = len(fits.alternatives or ())
        notes = (*self.scoring.notes, *(note for kind, note in _NOTES.items() if (enumeration == kind).any()))
        return replace(
            best,
            alternatives=fits.alternatives and nested[:others],
            by_size=fits.by_size and nested[others:],
            enumeration=ENUMERATIONS[enumeration],
            rival_indices=averages.likeliest,
            rival_labels=None if self.catalog.labels is None else self.catalog.padded_labels[averages.likeliest],
            rival_probability=np.where(np.isnan(fits.distance)[:, np.newaxis], np.nan, averages.probability),
            notes=tuple(dict.fromkeys(fits.notes + notes)),
        )


def _odds(scores: Floats, indices: Ints) -> Floats:
    """Each set's odds against its vector's best, and 0 outside the window. The smallest exact fits share all."""
    is_exact = scores == -np.inf
    if is_exact.any():
        by_size = np.where(is_exact, 2 * WINDOW * (indices >= 0).sum(axis=2), np.nan)
        scores = np.where(is_exact.any(axis=1, keepdims=True), by_size, scores)
    behind = scores - np.fmin.reduce(scores, axis=1, keepdims=True)
    return np.where(behind <= WINDOW, np.exp(-behind / 2), 0.0)


def _with_errors(fits: Fits, points: Floats, groups: Floats) -> Fits:
    """`points` and `groups` are tallies, as in `Averages`."""
    unless_absent = np.where(np.isnan(fits.distance), np.nan, 1.0)[:, np.newaxis]
    return replace(
        fits,
        probability=unless_absent * points[..., 0],
        weight_error=unless_absent * _error(points, fits.weights),
        group_weight_error=None if fits.group_weights is None else _error(groups, fits.group_weights),
    )


def _error(tallies: Floats, stated: Floats) -> Floats:
    """The root mean square by which the true weight differs from that stated. It is 0 in a set that lacks the point."""
    probability, mean, variance = tallies[..., 0], tallies[..., 1], tallies[..., 2]
    return np.sqrt(probability * (variance + (mean - stated) ** 2) + (1 - probability) * stated**2)


@cache
def warm() -> None:
    """Compile the averaging or load it, so that no time limit has to."""
    indices, numbers = np.zeros((1, 1, 1), np.int64), np.ones((1, 1))
    sets = Sets(
        indices=indices,
        weights=np.ones((1, 1, 1)),
        objective=numbers,
        odds=numbers,
        missing=_NO_GAPS,
        freedom=indices[0, 0],
        dispersion=np.empty(0),
        sums_to_one=False,
        groups=_NO_GROUPS,
        ridge=0.0,
        bounds=_NO_BOUNDS,
    )
    average(Space.of(numbers, None, False), sets, indices[0], 1, Averages.empty(1, 1, 0, 1), slice(0, 1))
