"""A criterion for each vector of a query: what each size costs the search, and the scores of its fits."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearspan.core import criteria
from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.core.names import Names
from nearspan.core.options import AFFINE
from nearspan.indexes.capacity import fewest_points
from nearspan.search.found import Found
from nearspan.search.task import Task


@dataclass(frozen=True, slots=True)
class Scoring:
    penalties: Floats
    """m x (k + 1), for each size. Infinite for one that is not tried."""
    in_use: Ints
    """m numbers of dimensions."""
    counts: bool

    @classmethod
    def of(cls, criterion: criteria.Criterion, task: Task, missing: Bools | None, n: int) -> Self:
        (m, d), weights = task.vectors.shape, task.dimension_weights
        used = np.ones(d, np.bool_) if weights is None else weights > 0
        in_use = np.full(m, used.sum()) if missing is None else (used & ~missing).sum(axis=1)
        in_use[in_use == 0] = 2 * task.k  # such a vector is not fitted, and must cause no note about its sizes
        usable = np.full(m, n if task.allowed is None else np.count_nonzero(task.allowed))
        if task.members is not None:
            usable -= 1 if task.allowed is None else task.allowed[task.members]
        penalties = criteria.penalties(criterion, task.k, in_use, usable)
        if not task.counts:
            fewest = max(fewest_points(task), task.family in AFFINE and not task.origin)
            largest = np.maximum(criteria.largest_size(task.k, in_use), fewest)
            penalties[np.arange(task.k + 1) > largest[:, np.newaxis]] = np.inf
        return cls(penalties, in_use, task.counts)

    @property
    def size_costs(self) -> Floats:
        """As in `Task`."""
        return self.penalties if self.counts else criteria.squares_factors(self.in_use, self.penalties)

    def rows(self, rows: slice) -> Self:
        return replace(self, penalties=self.penalties[rows], in_use=self.in_use[rows])

    def window(self, width: float) -> Floats:
        """As in `Task`, for the sets whose scores are within `width` of the best."""
        return np.full(len(self.in_use), width) if self.counts else np.exp(width / self.in_use)

    def merit_within(self, found: Found, width: float) -> Floats:
        """The merit that those sets do not exceed, less rounding. Beside an exact fit, only its equals count."""
        best = found.merit[:, 0]
        if self.counts:
            return np.asarray(np.sqrt(best**2 + width) * (1 - 1e-9))
        return np.asarray(best * np.where(found.exact[:, 0], 1 + 1e-9, np.sqrt(self.window(width)) * (1 - 1e-9)))

    @property
    def notes(self) -> Names:
        if np.isfinite(self.penalties).all():
            return ()
        return ("The criterion tried sizes only up to half the dimensions in use, since near that many any set fits.",)

    def scores(self, found: Found, rank: int | slice) -> Floats:
        """Those of the fits of some ranks. A size that the criterion does not try has no score."""
        sizes, objective = (found.indices[:, rank] >= 0).sum(axis=-1), found.objective[:, rank]
        rows = np.arange(len(sizes)).reshape(-1, *[1] * (sizes.ndim - 1))
        penalty = np.where(np.isinf(self.penalties), np.nan, self.penalties)[rows, sizes]
        if self.counts:
            return np.asarray(objective**2 + penalty)
        return criteria.squares_score(np.where(found.exact[:, rank], 0.0, objective), self.in_use[rows], penalty)
