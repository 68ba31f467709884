"""What the library checks before it fits counts, and how it shares the counts out afterwards."""

import numpy as np

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.core.fits import row_blocks
from nearspan.core.names import Names
from nearspan.errors import InvalidInput
from nearspan.library.question import Question
from nearspan.search.task import Task

_SMALLEST = 1e-200


def check_counts(points: Points, question: Question, task: Task) -> Names:
    """Refuse negative values in the dimensions in use. Returns a note if some counts cannot be fitted."""
    from nearspan.search.driver.options import usable_points  # `import nearspan` does not load Numba

    in_use = np.ones(points.shape[1], np.bool_) if question.weights is None else question.weights > 0
    usable = usable_points(task, len(points))[:-1]
    for what, values, rows in (("points", points, usable), ("vectors", question.vectors, True)):
        negative = values.min(axis=1, where=in_use, initial=0.0) < 0
        if (negative & rows).any():
            row = int((negative & rows).argmax())
            raise InvalidInput(
                f"`loss=counts` needs values from 0, but row {row}, column {((values[row] < 0) & in_use).argmax()} of "
                f"the {what} is negative. Correct it, or fit by squares."
            )
    largest = (question.vectors if question.weights is None else question.vectors * question.weights).max(axis=1)
    underflows = (largest < _SMALLEST) & (question.vectors[:, in_use] > 0).any(axis=1)
    if underflows.any():
        raise InvalidInput(
            f"The counts in row {underflows.argmax()} of the vectors, times any `dimension_weights`, are all below "
            f"{_SMALLEST:g}, where their deviance cannot be computed. Scale them up."
        )
    reaching = np.count_nonzero((points > 0) & usable[:, np.newaxis], axis=0)
    lost = (question.vectors[:, in_use & (reaching == 0)] > 0).any()
    if task.members is not None:  # a member does not reach its own counts
        lost |= (question.vectors[usable[task.members]][:, in_use & (reaching == 1)] > 0).any()
    return ("Counts in dimensions where every usable point is 0 were left out.",) if lost else ()


def share_out(points: Points, question: Question, indices: Ints, weights: Floats) -> Floats:
    """m x k: each count in use, divided among a fit's points in proportion to their fitted means."""
    shares = np.empty(weights.shape)
    for rows in row_blocks(len(indices), indices.shape[1] * points.shape[1]):
        parts = weights[rows, :, np.newaxis] * points[indices[rows]]
        means = parts.sum(axis=1, keepdims=True)
        counts = question.vectors[rows] if question.weights is None else question.vectors[rows] * (question.weights > 0)
        np.einsum("mkd,md->mk", parts / np.where(means > 0, means, np.inf), counts, out=shares[rows])
    return shares
