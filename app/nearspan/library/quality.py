"""Each fit's `rmse` and `cosine`, which are unweighted and over the dimensions in use."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints
from nearspan.indexes.protocol import Reduced, Searched
from nearspan.library.plan import with_shared_gaps
from nearspan.search.task import Task

Quality = Callable[[Ints, Floats, Floats, Floats], tuple[Floats, Floats]]
"""From m fits' indices, weights, intercepts and distances."""

_PASSES_FOR_A_FIT = 16  # over d values, beside one for each of its points


@cache
def _passes() -> ModuleType:
    """Imported at the first query, as it brings Numba, which importing nearspan does not load."""
    return import_module("nearspan.search.passes")


def quality_of(structure: Searched, task: Task, missing: Bools | None) -> Quality:
    """It measures in a structure's reduced coordinates, where there are enough fits to pay for those."""
    weights, fits = task.dimension_weights, task.top + task.k * task.lists_sizes
    if fits > 1 and (shared := with_shared_gaps(task, missing)) is not None:
        is_weighted = weights is not None and not np.isin(weights, (0, 1)).all()  # and so needs a basis of its own
        if fits * (task.k + _PASSES_FOR_A_FIT) > (16 if is_weighted else 2) * len(structure.points):
            used = None if shared.dimension_weights is None else np.sign(shared.dimension_weights)
            if (reduced := structure.reduced(replace(shared, dimension_weights=used))) is not None:
                return _in_coordinates(reduced, task.vectors.shape[1] if used is None else used.sum(), is_weighted)
    quality: Quality = _passes().Quality(structure.points, task.vectors, missing, weights)
    return quality


def _in_coordinates(reduced: Reduced, in_use: float, is_weighted: bool) -> Quality:
    """The mean is one more coordinate, and the intercept the weight of one more point."""
    (n, width), root = reduced.points.shape, np.sqrt(in_use)
    points = np.zeros((n + 1, width + 1))
    points[:n, :width], points[:, width] = reduced.points, root * np.append(reduced.point_means, 1.0)
    points.flags.writeable = False
    vectors = np.column_stack([reduced.vectors, root * reduced.vector_means])
    small = _passes().Quality(points, vectors, None, np.ones(width + 1) if is_weighted else None)

    def quality(indices: Ints, weights: Floats, intercept: Floats, distance: Floats) -> tuple[Floats, Floats]:
        indices, weights = np.column_stack([indices, np.full(len(indices), n)]), np.column_stack([weights, intercept])
        rmse, cosine = small(indices, weights, np.zeros(len(indices)), distance)
        return rmse * np.sqrt(width + 1) / root, cosine

    return quality
