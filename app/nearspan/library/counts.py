"""What the library checks before it fits counts, and how it shares the counts out afterwards."""

from functools import cached_property

import numpy as np

from nearspan.core.arrays import Bools, Floats, Ints, Points
from nearspan.core.fits import row_blocks
from nearspan.core.names import Names
from nearspan.errors import InvalidInput
from nearspan.library.question import Question
from nearspan.search.task import Task

_SMALLEST = 1e-200


class CountCheck:
    """What the checks need to know of an index's points, found once."""

    def __init__(self, points: Points) -> None:
        self._points = points

    @cached_property
    def _with_negatives(self) -> Ints:
        return np.flatnonzero(self._points.min(axis=1) < 0)

    @cached_property
    def _reach(self) -> Ints:
        return _positives(self._points)

    def __call__(self, question: Question, task: Task) -> Names:
        """Refuse negative values in the dimensions in use. Returns a note if some counts cannot be fitted."""
        from nearspan.search.driver.options import usable_points  # `import nearspan` does not load Numba

        points, vectors = self._points, question.vectors
        in_use = np.ones(points.shape[1], np.bool_) if question.weights is None else question.weights > 0
        usable = usable_points(task, len(points))[:-1]
        _refuse_negatives("points", points, self._with_negatives[usable[self._with_negatives]], in_use)
        _refuse_negatives("vectors", vectors, np.flatnonzero(vectors.min(axis=1) < 0), in_use)
        _refuse_underflow(question, in_use)
        are_few = 2 * np.count_nonzero(usable) < len(points)
        reaching = _positives(points[usable]) if are_few else self._reach - _positives(points[~usable])
        lost = (vectors[:, in_use & (reaching == 0)] > 0).any()
        if task.members is not None:  # a member does not reach its own counts
            lost |= (vectors[usable[task.members]][:, in_use & (reaching == 1)] > 0).any()
        return ("Counts in dimensions where every usable point is 0 were left out.",) if lost else ()


def _positives(points: Points) -> Ints:
    """For each dimension, how many of the points are positive there."""
    return np.asarray(np.count_nonzero(points > 0, axis=0))


def _refuse_negatives(what: str, values: Points, suspects: Ints, in_use: Bools) -> None:
    if len(suspects) and (negative := (values[suspects] < 0) & in_use).any():
        row, column = np.argwhere(negative)[0]
        raise InvalidInput(
            f"`loss=counts` needs values from 0, but row {suspects[row]}, column {column} of the {what} is negative. "
            "Correct it, or fit by squares."
        )


def _refuse_underflow(question: Question, in_use: Bools) -> None:
    largest = (question.vectors if question.weights is None else question.vectors * question.weights).max(axis=1)
    underflows = (largest < _SMALLEST) & (question.vectors[:, in_use] > 0).any(axis=1)
    if underflows.any():
        raise InvalidInput(
            f"The counts in row {underflows.argmax()} of the vectors, times any `dimension_weights`, are all below "
            f"{_SMALLEST:g}, where their deviance cannot be computed. Scale them up."
        )


def share_out(points: Points, question: Question, indices: Ints, weights: Floats) -> Floats:
    """m x k: each count in use, divided among a fit's points in proportion to their fitted means."""
    shares = np.empty(weights.shape)
    for rows in row_blocks(len(indices), indices.shape[1] * points.shape[1]):
        parts = weights[rows, :, np.newaxis] * points[indices[rows]]
        means = parts.sum(axis=1, keepdims=True)
        counts = question.vectors[rows] if question.weights is None else question.vectors[rows] * (question.weights > 0)
        np.einsum("mkd,md->mk", parts / np.where(means > 0, means, np.inf), counts, out=shares[rows])
    return shares
