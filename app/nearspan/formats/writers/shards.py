"""`Fits` as named arrays: the npz result, and the lossless file that holds one chunk of a batch."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nearspan.core import archive
from nearspan.core.fits import Fits
from nearspan.formats.writers.npz import write_arrays

_LISTS = ("alternatives", "by_size")
_TEXTS = ("labels", "group_names", "vector_labels")
_NUMBERS = tuple(field.name for field in fields(Fits) if field.name not in _LISTS + _TEXTS)


def _each(fits: Fits) -> Iterator[tuple[str, Fits]]:
    """The fits and those nested in them, each with the prefix of its arrays' names."""
    yield "", fits
    for name in _LISTS:
        for place, inner in enumerate(getattr(fits, name) or ()):
            yield f"{name}/{place}/", inner


def _arrays(fits: Fits) -> dict[str, NDArray[Any]]:
    pairs = ((prefix + name, getattr(each, name)) for prefix, each in _each(fits) for name in _NUMBERS)
    return {name: array for name, array in pairs if array is not None}


def save_fits(path: Path, fits: Fits) -> None:
    """Write an npz that appears whole or not at all. Names go in its JSON header, each once."""
    labels: dict[int, str] = {}
    for _, each in _each(fits):
        if each.labels is not None:
            used, first = np.unique(each.indices, return_index=True)
            labels.update(zip(used.tolist(), each.labels.ravel()[first], strict=True))
    header = {
        "labels": None if fits.labels is None else sorted(labels.items()),
        "group_names": fits.group_names,
        "vector_labels": fits.vector_labels,
        **{name: None if getattr(fits, name) is None else len(getattr(fits, name)) for name in _LISTS},
    }
    archive.write(path, header, _arrays(fits))


def load_fits(path: Path) -> Fits:
    """Read what `save_fits` wrote. Raises `DamagedFile` if a checksum fails."""
    header, arrays = archive.read(path)
    names: dict[str, Any] = {
        name: None if header[name] is None else tuple(header[name]) for name in ("group_names", "vector_labels")
    }
    used = np.array([index for index, _ in header["labels"] or ()], np.int64)
    labels = np.array([label for _, label in header["labels"] or ()], object)

    def restore(prefix: str, lists: Mapping[str, Any]) -> Fits:
        own: dict[str, Any] = {name: arrays.get(prefix + name) for name in _NUMBERS}
        if header["labels"] is not None:
            own["labels"] = labels[np.searchsorted(used, own["indices"])]
        return Fits(**own, **names, **lists)

    counts = {name: header[name] for name in _LISTS if header[name] is not None}
    return restore("", {name: [restore(f"{name}/{i}/", {}) for i in range(count)] for name, count in counts.items()})


def write_npz(file: IO[bytes], chunks: Iterable[Fits]) -> None:
    write_arrays(file, (_arrays_and_names(fits, first=number == 0) for number, fits in enumerate(chunks)))


def _arrays_and_names(fits: Fits, first: bool) -> dict[str, NDArray[Any]]:
    arrays = _arrays(fits)
    for prefix, each in _each(fits):
        if each.labels is not None:
            arrays[f"{prefix}labels"] = np.where(each.indices < 0, "", each.labels)
    if fits.vector_labels is not None:
        arrays["vector_labels"] = np.array(fits.vector_labels, object)
    if fits.group_names is not None and first:
        arrays["group_names"] = np.array(fits.group_names, object)
    return arrays
