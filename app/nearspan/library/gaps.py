"""What to leave out of a set of vectors with missing values, so that all the rest have all the remaining dimensions."""

import numpy as np

from nearspan.core.arrays import Bools

_SAMPLE = 4096  # incomplete vectors whose gaps are remembered
_MANY = 1 / 3  # a dimension that this share of the vectors lacks always goes


class Gaps:
    """A tally of the missing values in the dimensions that are `wanted`, whose size does not grow with the vectors."""

    def __init__(self, wanted: Bools) -> None:
        self.wanted = wanted
        self.empty = self.complete = self.incomplete = 0
        self._lacking = np.zeros(len(wanted), np.int64)  # for each dimension, the incomplete vectors that lack it
        self._sample = np.empty((0, len(wanted)), np.bool_)  # the gaps of every `_stride`-th incomplete vector
        self._stride = 1

    @property
    def values(self) -> int:
        """How many are present."""
        return int((self.complete + self.incomplete) * self.wanted.sum() - self._lacking.sum())

    def add(self, missing: Bools) -> None:
        """Count m x d flags."""
        missing = missing & self.wanted
        counts = np.count_nonzero(missing, axis=1) if missing.any() else np.zeros(len(missing), np.int64)
        is_empty = counts == self.wanted.sum()
        gaps = missing[(counts > 0) & ~is_empty]
        self._lacking += gaps.sum(axis=0)
        self._sample = np.vstack([self._sample, gaps[-self.incomplete % self._stride :: self._stride]])
        while len(self._sample) > _SAMPLE:
            self._sample, self._stride = self._sample[::2], 2 * self._stride
        self.empty += int(is_empty.sum())
        self.complete += int((counts == 0).sum())
        self.incomplete += len(gaps)

    def kept(self) -> Bools:
        """The dimensions to use. The most often missing go, as far as leaves the most values in complete vectors."""
        kept = self.wanted.copy()
        if self.incomplete:
            order = np.argsort(-self._lacking, kind="stable")[: np.count_nonzero(self._lacking)]
            cuts = np.arange(len(order) + 1)
            cut_needed = np.sort(len(order) - self._sample[:, order[::-1]].argmax(axis=1))
            completed = self.incomplete * np.searchsorted(cut_needed, cuts, side="right") / len(cut_needed)
            values = (self.complete + completed) * (self.wanted.sum() - cuts)
            values[: np.count_nonzero(self._lacking >= _MANY * (self.complete + self.incomplete))] = -1
            kept[order[: len(order) - values[::-1].argmax()]] = False
        return kept
