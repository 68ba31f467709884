"""Carrying values from a finer axis onto a coarser one."""

from typing import NamedTuple

import numpy as np

from nearspan.core.arrays import Floats, Ints, Points
from nearspan.errors import LimitExceeded
from nearspan.library.pairing.spelling import ROUNDING, usual_step

_WIDEST_GAP = 5  # usual steps
_SIGMA = 1 / np.sqrt(8 * np.log(2))  # of a Gaussian whose full width at half maximum is 1
_REACH = 4.5  # sigmas
_NARROWEST = 0.6  # the least sigma, in steps, that samples can resolve. A narrower band is interpolated.
_LEAST_OF_A_BAND, _LEAST_OF_A_PAIR = 0.85, 1 - ROUNDING  # of a target's shares, whose values must be present
_MOST_SHARES = 1 << 22


class Resampling(NamedTuple):
    """Target t is the mean of the source dimensions `sources[starts[t]:starts[t + 1]]`, weighted by their `shares`."""

    targets: Ints
    """The positions on the coarser axis that the finer one covers, rising."""
    starts: Ints
    sources: Ints
    shares: Floats
    least: Floats
    """For each target, the total share of present values below which it is missing."""

    @property
    def only_picks(self) -> bool:
        """Whether each target is one source dimension of its own."""
        return len(self.sources) == len(self.targets) == len(np.unique(self.sources))

    @property
    def uses_widths(self) -> bool:
        return bool((self.least == _LEAST_OF_A_BAND).any())

    def __call__(self, values: Points) -> Floats:
        """m x targets from m x sources values, in both of which NaN is missing."""
        from nearspan.search.passes import weighted_means  # and with it Numba

        return weighted_means(values, self.starts, self.sources, self.shares, self.least)


def resampling(source: Floats, source_widths: Floats | None, target: Floats, widths: Floats | None) -> Resampling:
    """From places on one axis to places on another, in one unit and any order. NaN is no place.

    A target with a width gets a Gaussian response, less the width that the source has already. The others are
    interpolated linearly. A target is left out unless its width lies within the source's range and clear of its gaps.
    """
    order = np.argsort(source, kind="stable")[: np.isfinite(source).sum()]
    places, first, repeats = np.unique(source[order], return_index=True, return_counts=True)
    steps, step = np.diff(places), usual_step(places)
    is_gap = steps > _WIDEST_GAP * step
    ends = np.flatnonzero(np.append(is_gap, True))  # of the runs between gaps
    bridged = np.where(is_gap, 0.0, steps)
    cells = (np.append(bridged, 0.0) + np.insert(bridged, 0, 0.0)) / 2
    slack = 1e-6 * step if len(steps) else 0.0
    sigmas = np.zeros(len(target))
    if widths is not None:
        own = 0.0 if source_widths is None else np.interp(target, places, source_widths[order[first]])
        sigmas = _SIGMA * np.sqrt(np.fmax(np.fmax(widths, 0.0) ** 2 - own**2, 0.0))

    def response(centre: float, sigma: float) -> tuple[int, Floats, float] | None:
        """The first of the places that make up a target, their shares, and the least that must be present."""
        near = int(np.searchsorted(places, centre + slack, "right")) - 1
        run = int(np.searchsorted(ends, near))
        start, end = ends[run - 1] + 1 if run else 0, ends[run]
        if near < 0 or not centre <= places[end] + slack:
            return None
        if end > start and sigma >= _NARROWEST * steps[min(near, end - 1)]:
            half_width = sigma / _SIGMA / 2
            if centre - half_width < places[start] - slack or centre + half_width > places[end] + slack:
                return None
            low, high = np.clip(np.searchsorted(places, centre + _REACH * sigma * np.array([-1, 1])), start, end + 1)
            shares = np.exp(-0.5 * ((places[low:high] - centre) / sigma) ** 2) * cells[low:high]
            return low, shares / shares.sum(), _LEAST_OF_A_BAND
        if centre - places[near] <= slack:
            return near, np.ones(1), _LEAST_OF_A_PAIR
        share = (centre - places[near]) / steps[near]
        return near, np.array([1 - share, share]), _LEAST_OF_A_PAIR

    targets, starts, sources, all_shares, least = [], [0], [np.empty(0, np.int64)], [np.empty(0)], []
    for position, (centre, sigma) in enumerate(zip(target.tolist(), sigmas.tolist(), strict=True)):
        if (found := response(centre, sigma)) is None:
            continue
        low, shares, needed = found
        alike = repeats[low : low + len(shares)]  # values at one place, as where detectors overlap, are averaged
        all_shares.append(np.repeat(shares / alike, alike))
        sources.append(order[first[low] : first[low] + len(all_shares[-1])])
        targets.append(position)
        starts.append(starts[-1] + len(sources[-1]))
        least.append(needed)
        if starts[-1] > _MOST_SHARES:
            raise LimitExceeded(
                f"The bands are so wide that resampling would take over {_MOST_SHARES:,} terms for each vector. "
                "Check that their widths are in the unit of their centres."
            )
    return Resampling(
        np.array(targets, np.int64),
        np.array(starts),
        np.concatenate(sources),
        np.concatenate(all_shares),
        np.array(least),
    )
