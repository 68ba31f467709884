"""Turning what the searches found into the `Fits` that the options asked for."""

from dataclasses import dataclass, replace

import numpy as np

from nearspan.core.arrays import Points
from nearspan.core.fits import STATUSES, Fits, combine
from nearspan.core.options import QueryOptions
from nearspan.library import plan
from nearspan.library.catalog import Catalog
from nearspan.library.inputs import Names
from nearspan.search.found import Found


@dataclass(frozen=True, slots=True)
class Report:
    points: Points
    catalog: Catalog
    options: QueryOptions
    vector_labels: Names | None

    def fits(self, answers: list[Found]) -> Fits:
        """The public answer, from the fits of each size searched."""
        options = self.options
        chosen = plan.smallest_adequate(answers, options.min_gain) if options.min_gain else answers[-1]
        best = self._ranked(chosen, 0)
        if options.top > 1:
            best = replace(best, alternatives=[self._ranked(chosen, rank) for rank in range(1, options.top)])
        if options.by_size:
            best = replace(best, by_size=[self._ranked(found, 0) for found in answers])
        return best

    def _ranked(self, found: Found, rank: int) -> Fits:
        options, catalog = self.options, self.catalog
        indices, weights, distance = found.indices[:, rank], found.weights[:, rank], found.distance[:, rank]
        lower_bound = found.lower_bound[:, rank]
        origin_weight = found.origin_weight[:, rank] if options.origin else None
        intercept = found.intercept[:, rank] if options.intercept else None
        group_weights = fitted = None
        if catalog.group_names is not None:
            m, width = len(indices), len(catalog.group_names)
            cells = catalog.group_numbers[indices] + width * np.arange(m)[:, np.newaxis]
            group_weights = np.bincount(cells.ravel(), weights.ravel(), m * width).reshape(m, width).astype(np.float64)
        if options.reconstruct:
            fitted = combine(self.points, indices, weights)
            if intercept is not None:
                fitted += intercept[:, np.newaxis]
        absent = np.isnan(distance)
        if absent.any():
            for numbers in (lower_bound, origin_weight, intercept, group_weights, fitted):
                if numbers is not None:
                    numbers[absent] = np.nan
        return Fits(
            indices=indices,
            weights=weights,
            distance=distance,
            lower_bound=lower_bound,
            status=STATUSES[found.status[:, rank]],
            labels=None if catalog.labels is None else catalog.padded_labels[indices],
            origin_weight=origin_weight,
            intercept=intercept,
            group_weights=group_weights,
            group_names=catalog.group_names,
            fitted=fitted,
            vector_labels=self.vector_labels,
        )
