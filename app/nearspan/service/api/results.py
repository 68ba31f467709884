"""`Fits` as the JSON of a query's reply."""

from math import isnan
from types import GenericAlias
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ConfigDict, Field, create_model

from nearspan.core.fits import MEASURES, Fits, Measure, Status
from nearspan.service.api.common import encode, text_bytes
from nearspan.service.storage.records import Record

_CHUNK_FITS = 2_000  # converted at a time, which bounds the Python objects and the hold on the GIL
_CHUNK_NAME_BYTES = 4 << 20


class _Chosen(Record):
    """The points of a fit, by falling absolute weight. A field that no option asked for is absent."""

    indices: list[int]
    labels: list[str] | None
    """Null if the points have no labels."""
    weights: list[float]
    distance: float | None
    """From the vector to the fit. Null where there is no fit."""
    lower_bound: float | None
    """A value of `objective` that no fit can beat."""
    status: Status


def _field(measure: Measure) -> Any:
    kinds: dict[str, Any] = {"vector": measure.holds, "group": dict[str, float | None]}
    kind = kinds.get(measure.per, GenericAlias(list, float | None if measure.holds is float else measure.holds))
    return kind | None, Field(... if measure.always else None, description=measure.meaning)


if TYPE_CHECKING:
    Fit = _Chosen
else:
    Fit = create_model("Fit", __base__=_Chosen, __doc__=_Chosen.__doc__, **{m.name: _field(m) for m in MEASURES})


class Result(Fit):
    """One vector's answer."""

    alternatives: list[Fit] | None = None
    """With `top`: the next best fits, as many as exist."""
    by_size: list[Fit] | None = None
    """With `by_size`: the best fit with at most 1, 2, ... k points."""


class QueryReply(Record):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "results": [
                        {
                            "indices": [0, 1],
                            "labels": ["grass", "loam"],
                            "weights": [0.5, 0.5],
                            "distance": 0.0,
                            "lower_bound": 0.0,
                            "status": "optimal",
                            "rmse": 0.0,
                            "cosine": 1.0,
                            "objective": 0.0,
                        }
                    ],
                    "notes": [],
                    "dataset_version": "3f1c9a7e5b2d8c4a6e01",
                    "index": "auto",
                    "took_ms": 0.2,
                }
            ]
        }
    )

    results: list[Result]
    """One for each vector, in order."""
    notes: list[str]
    """What was converted, resampled, left out or paired by position, a sentence each."""
    dimensions: list[str] | None = None
    """With `reconstruct`: the names of the coordinates of `fitted`, if they have any."""
    dataset_version: str | None
    """The version that answered. Null from solve."""
    index: str | None
    """The id of the index that answered. Null from solve."""
    took_ms: float
    """The time in the server, from the request's arrival."""


def encode_results(fits: Fits, names: int) -> list[bytes]:
    """The JSON of each `Result`, in runs that lack the list's brackets and the commas between the runs.

    `names` is their `name_bytes`.
    """
    step = max(_CHUNK_FITS // (1 + len(fits.alternatives or ()) + len(fits.by_size or ())), 1)
    step = max(min(step, len(fits) * _CHUNK_NAME_BYTES // max(names, 1)), 1)
    return [encode(_results(fits, slice(start, start + step)))[1:-1] for start in range(0, len(fits), step)]


def describe(fits: Fits) -> dict[str, Any]:
    """The fields of a `QueryReply` that all its results share."""
    named = fits.fitted is not None and fits.dimensions is not None
    return {"notes": fits.notes} | ({"dimensions": list(fits.dimensions or ())} if named else {})


def name_bytes(fits: Fits) -> int:
    """What the labels and the groups' names take in the JSON of the results."""
    size = 0
    for each in fits.with_nested():
        for indices, labels in each.named_points():
            size += 0 if labels is None else text_bytes(labels[indices >= 0].tolist())
        if each.group_names is not None:
            size += len(each) * text_bytes(each.group_names) * (1 if each.group_weight_error is None else 2)
    return size


def _results(fits: Fits, rows: slice) -> list[dict[str, Any]]:
    results = _fits(fits, rows)
    if fits.alternatives is not None:
        for result, *others in zip(results, *(_fits(each, rows) for each in fits.alternatives), strict=True):
            result["alternatives"] = [other for other in others if not isnan(other["distance"])]
    if fits.by_size is not None:
        for result, *sizes in zip(results, *(_fits(each, rows) for each in fits.by_size), strict=True):
            result["by_size"] = sizes
    return results


def _fits(fits: Fits, rows: slice) -> list[dict[str, Any]]:
    indices = fits.indices[rows].tolist()
    labels = [None] * len(indices) if fits.labels is None else fits.labels[rows].tolist()
    numbers = (array[rows].tolist() for array in (fits.weights, fits.distance, fits.lower_bound, fits.status))
    results = []
    for places, names, weights, distance, bound, status in zip(indices, labels, *numbers, strict=True):
        if places[-1] < 0:
            size = places.index(-1)
            places, names, weights = places[:size], names and names[:size], weights[:size]
        results.append(
            {
                "indices": places,
                "labels": names,
                "weights": weights,
                "distance": distance,
                "lower_bound": bound,
                "status": status,
            }
        )
    for measure, array in fits.measures():
        values: Any = np.ascontiguousarray(array[rows]) if measure.per == "dimension" else array[rows].tolist()
        if measure.per == "group":
            values = [dict(zip(fits.group_names or (), row, strict=True)) for row in values]
        elif measure.per == "place":
            values = [row[: len(result["indices"])] for row, result in zip(values, results, strict=True)]
        elif measure.per == "rival" and fits.rival_indices is not None:
            counts = np.count_nonzero(fits.rival_indices[rows] >= 0, axis=1).tolist()
            values = [row[:count] for row, count in zip(values, counts, strict=True)]
        name = measure.name
        for result, value in zip(results, values, strict=True):
            result[name] = value
    return results
