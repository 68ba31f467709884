"""`Fits` as named arrays: the npz result, and the lossless file that holds one chunk of a batch."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nearspan.core import archive
from nearspan.core.fits import MEASURES, NESTED, RIVALS, Fits
from nearspan.core.names import as_names
from nearspan.core.options import QueryOptions
from nearspan.core.tables import used_labels
from nearspan.formats.writers.npz import write_arrays

_NAMES = ("group_names", "vector_labels", "dimensions", "notes")
_MEASURES = tuple(measure.name for measure in MEASURES if measure.holds is not str)
_NUMBERS = ("indices", "weights", "distance", "lower_bound", "status", *_MEASURES)
_LABELS = {"labels": "indices", "rival_labels": "rival_indices"}


def _each(fits: Fits) -> Iterator[tuple[str, Fits]]:
    """The fits and those nested in them, each with the prefix of its arrays' names."""
    yield "", fits
    for name in NESTED:
        for place, inner in enumerate(getattr(fits, name) or ()):
            yield f"{name}/{place}/", inner


def _arrays(fits: Fits) -> dict[str, NDArray[Any]]:
    pairs = ((prefix + name, getattr(each, name)) for prefix, each in _each(fits) for name in _NUMBERS)
    return {name: array for name, array in pairs if array is not None}


def values_per_vector(options: QueryOptions, d: int, groups: int, label_length: int = 0) -> int:
    """About how many values one vector's answer holds. A long label counts as several."""
    fits = options.top + (options.k if options.by_size else 0)
    place = 3 + label_length // 32
    doubts = fits * (2 * options.k + groups) + RIVALS * place + 1 if options.uncertainty else 0
    return fits * (place * options.k + 8 + groups + (d if options.reconstruct else 0)) + doubts


def save_fits(path: Path, fits: Fits) -> None:
    """Write an npz that appears whole or not at all. Names go in its JSON header, each once."""
    points = (pair for each in fits.with_nested() for pair in each.named_points())
    header = {
        "labels": None if fits.labels is None else sorted(used_labels(points).items()),
        "point_count": fits.point_count,
        **{name: getattr(fits, name) for name in _NAMES},
        **{name: None if getattr(fits, name) is None else len(getattr(fits, name)) for name in NESTED},
    }
    archive.write(path, header, _arrays(fits))


def load_fits(path: Path) -> Fits:
    """Read what `save_fits` wrote. Raises `DamagedFile` if a checksum fails."""
    header, arrays = archive.read(path)
    names: dict[str, Any] = {name: as_names(header[name]) for name in _NAMES if header.get(name) is not None}
    used = np.array([index for index, _ in header["labels"] or ()], np.int64)
    labels = np.array([label and as_names([label])[0] for _, label in header["labels"] or ()], object)

    def restore(prefix: str, lists: Mapping[str, Any]) -> Fits:
        own: dict[str, Any] = {name: arrays.get(prefix + name) for name in _NUMBERS}
        if own["objective"] is None:  # the first release stored neither this, nor what rmse and cosine need
            unknown = np.full(len(own["distance"]), np.nan)
            own |= {"objective": own["distance"], "rmse": unknown, "cosine": unknown}
        for name, indices in _LABELS.items():
            if header["labels"] is not None and own[indices] is not None:
                own[name] = labels[np.searchsorted(used, own[indices])]
        return Fits(**own, **names, **lists, point_count=header.get("point_count", 0))

    counts = {name: header[name] for name in NESTED if header[name] is not None}
    return restore("", {name: [restore(f"{name}/{i}/", {}) for i in range(count)] for name, count in counts.items()})


def write_npz(file: IO[bytes], chunks: Iterable[Fits]) -> None:
    write_arrays(file, (_arrays_and_names(fits, first=number == 0) for number, fits in enumerate(chunks)))


def _arrays_and_names(fits: Fits, first: bool) -> dict[str, NDArray[Any]]:
    arrays = _arrays(fits)
    for prefix, each in _each(fits):
        for name, indices in _LABELS.items():
            if getattr(each, name) is not None:
                arrays[prefix + name] = np.where(getattr(each, indices) < 0, "", getattr(each, name))
    if fits.vector_labels is not None:
        arrays["vector_labels"] = np.array(fits.vector_labels, object)
    if fits.group_names is not None and first:
        arrays["group_names"] = np.array(fits.group_names, object)
    if fits.fitted is not None and fits.dimensions is not None and first:
        arrays["dimensions"] = np.array(fits.dimensions, object)
    return arrays
