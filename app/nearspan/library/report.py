"""Turning what the searches found into the `Fits` that the options asked for."""

from dataclasses import replace

import numpy as np

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.fits import STATUSES, Fits, combine
from nearspan.core.names import Names
from nearspan.core.options import QueryOptions
from nearspan.library.catalog import Catalog
from nearspan.library.counts import share_out
from nearspan.library.quality import Quality
from nearspan.library.question import Question
from nearspan.library.scoring import Scoring
from nearspan.search.found import Found


class Report:
    """`points` are those that were searched, in the dimensions of `question`."""

    def __init__(
        self,
        points: Points,
        catalog: Catalog,
        options: QueryOptions,
        question: Question,
        notes: Names,
        scoring: Scoring | None,
        quality: Quality,
    ):
        self.points, self.catalog, self.options, self.question, self.notes = points, catalog, options, question, notes
        self._scoring, self._quality = scoring, quality

    def fits(self, found: Found, by_size: list[Found]) -> Fits:
        best, top = self._ranked(found, 0), self.options.top
        if top > 1:
            best = replace(best, alternatives=[self._ranked(found, rank) for rank in range(1, top)])
        if by_size:
            best = replace(best, by_size=[self._ranked(size, 0) for size in by_size])
        return best

    def _ranked(self, found: Found, rank: int) -> Fits:
        options, catalog = self.options, self.catalog
        indices, weights, distance = found.indices[:, rank], found.weights[:, rank], found.distance[:, rank]
        intercept, status = found.intercept[:, rank], STATUSES[found.status[:, rank]]
        rmse, cosine = self._quality(indices, weights, intercept, distance)
        if options.max_rmse is not None:
            status[rmse > options.max_rmse] = "rejected"
        lacks_some = np.count_nonzero(absent := np.isnan(distance))
        if lacks_some and rank == 0 and indices.shape[1] >= len(options.include or ()):
            status[absent & (status == "optimal")] = "infeasible"  # it is proven that there is no fit
        fits = Fits(
            indices=indices,
            weights=weights,
            distance=distance,
            lower_bound=found.lower_bound[:, rank],
            status=status,
            labels=None if catalog.labels is None else catalog.padded_labels[indices],
            origin_weight=found.origin_weight[:, rank] if options.origin else None,
            intercept=intercept if options.intercept else None,
            group_weights=self._group_totals(indices, weights),
            fitted=self._fitted(indices, weights, intercept) if options.reconstruct else None,
            rmse=rmse,
            cosine=cosine,
            objective=found.objective[:, rank],
            score=None if self._scoring is None else self._scoring.scores(found, rank),
            counts=share_out(self.points, self.question, indices, weights) if options.loss == "counts" else None,
            dispersion=found.dispersion[:, rank] if options.loss == "counts" else None,
            group_names=catalog.group_names,
            vector_labels=self.question.labels,
            dimensions=self.question.pairing.dimensions,
            notes=self.notes,
            point_count=catalog.n,
        )
        if lacks_some:
            for numbers in (fits.lower_bound, *(values for _, values in fits.measures())):
                numbers[absent] = np.nan
        return fits

    def _group_totals(self, indices: Ints, weights: Floats) -> Floats | None:
        if self.catalog.group_names is None:
            return None
        m, width = len(indices), len(self.catalog.group_names)
        cells = self.catalog.group_numbers[indices] + width * np.arange(m)[:, np.newaxis]
        return np.bincount(cells.ravel(), weights.ravel(), m * width).reshape(m, width).astype(np.float64)

    def _fitted(self, indices: Ints, weights: Floats, intercept: Floats) -> Floats:
        fitted = combine(self.points, indices, weights)
        if self.options.intercept:
            fitted += intercept[:, np.newaxis]
        return fitted if self.question.columns is None else fitted.take(self.question.columns, axis=1)
