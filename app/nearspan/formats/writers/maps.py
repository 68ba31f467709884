"""A cube's fits as images: the fraction of each group, and the distance."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nearspan.core.archive import publish
from nearspan.core.fits import Fits
from nearspan.formats.model import Image
from nearspan.library.index import Index

ENVI_EXTENSIONS = (".hdr", ".img", ".bsq")
Map = NDArray[np.float32]


def envi_paths(path: Path) -> tuple[Path, Path]:
    """The data file and the header that `path`, which is either, stands for."""
    return (path.with_suffix(".img"), path) if path.suffix.lower() == ".hdr" else (path, path.with_suffix(".hdr"))


class Maps:
    """Collects fits chunk by chunk. Points without groups are grouped by label, or stand each for itself."""

    def __init__(self, index: Index, image: Image, k: int) -> None:
        self.image = image
        names = index.groups or index.labels or [f"point {place}" for place in range(len(index))]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self.names = list(numbers)
        self._numbers = np.array([numbers[name] for name in names], np.int32)
        pixels = image.lines * image.samples
        self._groups, self._weights = np.empty((k, pixels), np.int32), np.empty((k, pixels), np.float32)
        self._others: dict[str, Map] = {}
        self._filled = 0

    def add(self, fits: Fits) -> None:
        pixels = slice(self._filled, self._filled + len(fits))
        self._filled = pixels.stop
        self._groups[:, pixels] = self._numbers[fits.indices].T
        self._weights[:, pixels] = np.where(np.isnan(fits.distance), np.nan, fits.weights.T)
        for name, values in (
            ("origin", fits.origin_weight),
            ("intercept", fits.intercept),
            ("distance", fits.distance),
        ):
            if values is not None:
                self._others.setdefault(name, np.empty(self._groups.shape[1], np.float32))[pixels] = values

    def heaviest(self, count: int) -> list[int]:
        """The `count` groups with the most weight in the image, in their own order."""
        totals = np.bincount(self._groups.ravel(), np.nan_to_num(np.abs(self._weights)).ravel(), len(self.names))
        return sorted(np.argsort(-totals, kind="stable")[:count].tolist())

    def fractions(self, groups: list[int]) -> Iterator[tuple[str, Map]]:
        for group in groups:
            yield self.names[group], self._shaped((self._weights * (self._groups == group)).sum(axis=0))

    def others(self) -> list[tuple[str, Map]]:
        """The origin's weight and the intercept, where fitted, and the distance."""
        return [(name, self._shaped(values)) for name, values in self._others.items()]

    def _shaped(self, values: Map) -> Map:
        return values.reshape(self.image.lines, self.image.samples)

    def write_envi(self, path: Path) -> None:
        """One float32 band a map, NaN where a pixel has no data, placed on the cube's own map."""
        from spectral.io import envi

        data_path, header_path = envi_paths(path)
        names = []
        with publish(data_path) as file:
            for bands in (self.fractions(list(range(len(self.names)))), self.others()):
                for name, values in bands:
                    names.append(re.sub(r"[{},\s]+", " ", name))
                    file.write(values.astype("<f4").tobytes())
        header = {
            "description": "Fractions and distances by nearspan",
            "samples": self.image.samples,
            "lines": self.image.lines,
            "bands": len(names),
            "header offset": 0,
            "data type": 4,
            "interleave": "bsq",
            "byte order": 0,
            "data ignore value": "nan",
            "band names": names,
            **self.image.map_fields,
        }
        with tempfile.TemporaryDirectory() as folder, publish(header_path) as file:
            envi.write_envi_header(Path(folder, "header"), header)
            file.write(Path(folder, "header").read_bytes())
