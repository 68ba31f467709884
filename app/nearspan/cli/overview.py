"""A cube's maps at the size of a picture, for `fit --plot`."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nearspan.core.fits import Fits
from nearspan.core.names import Names
from nearspan.formats import Image
from nearspan.formats.writers.maps import layers

Map = NDArray[np.float32]

_LONGEST_SIDE = 600  # pixels, which is more than a panel shows


class Overview:
    """Keeps the fits of evenly spaced pixels. `bands` names the band that each point adds to."""

    def __init__(self, image: Image, bands: Names, k: int, shade_normalise: bool) -> None:
        self.image, self._shade_normalise = image, shade_normalise
        numbers = {name: number for number, name in enumerate(dict.fromkeys(bands))}
        self.names = list(numbers)
        self._numbers = np.array([numbers[name] for name in bands], np.int32)
        self._steps = [math.ceil(side / _LONGEST_SIDE) for side in (image.lines, image.samples)]
        self._shape = math.ceil(image.lines / self._steps[0]), math.ceil(image.samples / self._steps[1])
        self._groups, self._weights = (np.empty((*self._shape, k), kind) for kind in (np.int32, np.float32))
        self.others: dict[str, Map] = {}
        """The origin's weight and the intercept, where fitted, and the distance."""
        self._seen = 0

    def add(self, fits: Fits) -> None:
        lines, samples = np.divmod(self._seen + np.arange(len(fits)), self.image.samples)
        self._seen += len(fits)
        kept = (lines % self._steps[0] == 0) & (samples % self._steps[1] == 0)
        places = lines[kept] // self._steps[0], samples[kept] // self._steps[1]
        weights, others = layers(fits, fits.weights, self._shade_normalise)
        self._groups[places], self._weights[places] = self._numbers[fits.indices[kept]], weights[kept]
        for name, values in others.items():
            self.others.setdefault(name, np.empty(self._shape, np.float32))[places] = values[kept]

    def heaviest(self, count: int) -> Iterator[tuple[str, Map]]:
        """The maps of the `count` groups with the most weight in the image, in their own order."""
        totals = np.bincount(self._groups.ravel(), np.nan_to_num(np.abs(self._weights)).ravel(), len(self.names))
        for group in sorted(np.argsort(-totals, kind="stable")[:count].tolist()):
            yield self.names[group], (self._weights * (self._groups == group)).sum(axis=2)
