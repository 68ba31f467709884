"""Refusing files whose points and vectors are in different units, where the weights cannot make up for that."""

from collections.abc import Iterable

import numpy as np

from nearspan.core.arrays import Points
from nearspan.core.options import AFFINE
from nearspan.errors import InvalidInput
from nearspan.formats.model import Reading
from nearspan.library.pairing import Pairing

MOST_APART = 50
_SAMPLE = 1000


class ScaleMismatch(InvalidInput):
    """The points and the vectors are so different in size that one file must hold a multiple of its values."""

    code = "scale_mismatch"


def needs_scale_check(family: str | None, readings: Iterable[Reading | None]) -> bool:
    """Weights that sum to 1 cannot rescale a fit. A `scale` of 1 on either file says that the sizes are meant."""
    return family in AFFINE and not any(reading is not None and reading.scale == 1 for reading in readings)


def check_scale(
    points: Points,
    vectors: Points,
    pairing: Pairing,
    weights: list[float] | None,
    readings: tuple[Reading | None, Reading],
    one_file: bool = False,
) -> None:
    """Compare the median lengths of the points and of `vectors`, a sample from all through their file.

    `weights` are those of the points' dimensions. With `one_file`, the vectors are targets among the points.
    """
    own = None if weights is None or len(weights) != points.shape[1] else np.array(weights)
    points = pairing.points(points[:: max(len(points) // _SAMPLE, 1)], own)
    vectors = pairing.vectors(vectors)
    used = ~np.isnan(vectors).all(axis=0)
    if (paired_weights := pairing.weights(own)) is not None:
        used &= paired_weights > 0
    ours, theirs = _median_size(points[:, used]), _median_size(vectors[:, used])
    if not ours or not theirs or (ratio := max(ours / theirs, theirs / ours)) <= MOST_APART:
        return
    larger, smaller, reading = (
        ("points", "vectors", readings[0]) if ours > theirs else ("vectors", "points", readings[1])
    )
    factor = _likely_factor(ratio)
    if one_file:
        cure = "Put the target's column in the unit of the others, or set `points.scale=1` if they are meant so."
    else:
        scale = (reading.scale if reading is not None and reading.scale else 1.0) / factor
        cure = (
            f"Read the {larger} with `{larger}.scale={scale:g}` (times any factor in their file, which it replaces), "
            "or set `vectors.scale=1` to take the values as they are stored."
        )
    raise ScaleMismatch(
        f"The {larger} are about {float(f'{ratio:.2g}'):,.0f} times as large as the {smaller} (a typical value is "
        f"{max(ours, theirs):.3g} against {min(ours, theirs):.3g}), and weights that sum to 1 cannot make up for that. "
        f"They are likely to be stored times {factor:,.0f}. {cure}"
    )


def _median_size(values: Points) -> float:
    """The median root mean square of the rows that are neither zero nor missing, or 0 if there are none."""
    sizes = np.abs(np.nan_to_num(values.astype(np.float64)))
    largest = sizes.max(axis=1, initial=0.0)
    rows = largest > 0
    if not rows.any():
        return 0.0
    squares = ((sizes[rows] / largest[rows, np.newaxis]) ** 2).sum(axis=1)
    return float(np.median(largest[rows] * np.sqrt(squares / (~np.isnan(values[rows])).sum(axis=1))))


def _likely_factor(ratio: float) -> float:
    """Percent and 10,000 are the customary factors, so an odd power of ten must be the nearer by far."""
    exponent = min(np.log10(ratio), 300.0)
    return float(10.0 ** (round(exponent) if abs(exponent - round(exponent)) < 0.15 else 2 * round(exponent / 2)))
