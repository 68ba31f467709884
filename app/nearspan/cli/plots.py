"""`fit --plot`: the fits of a few vectors, or a cube's fraction maps."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearspan.cli.display import printable, short, terms
from nearspan.cli.overview import Overview
from nearspan.core.archive import publish
from nearspan.core.arrays import Floats, Points
from nearspan.core.fits import Fits, combine
from nearspan.core.names import Names
from nearspan.formats.axes import is_steady

MOST_VECTORS = 6
MOST_MAPS = 10
_INK, _FIT, _RESIDUAL, _MUTED = "#22262b", "#e8590c", "#1c7ed6", "#adb5bd"
_STYLE: Any = {
    "text.parse_math": False,  # labels are the user's text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "savefig.dpi": 130,
}


@matplotlib.rc_context(_STYLE)
def plot_fits(path: Path, points: Points, vectors: Points, fits: Fits, total: int) -> None:
    """For each of the first vectors, in the dimensions of the fit: its curve, fit and residual, and the weights."""
    count = min(len(vectors), MOST_VECTORS)
    height = max(2.5, 0.8 + 0.19 * fits.indices.shape[1])
    figure = Figure((11, 0.4 + height * count), layout="constrained")
    fitted = combine(points, fits.indices[:count], fits.weights[:count])
    if fits.intercept is not None:
        fitted += fits.intercept[:count, np.newaxis]
    for row, (left, right) in enumerate(figure.subplots(count, 2, squeeze=False, width_ratios=(3, 1))):
        name = _clipped(fits.vector_labels[row], 50) if fits.vector_labels else f"Vector {row}"
        if np.isnan(fits.distance[row]):
            left.set_title(f"{name}: no data")
            left.set_axis_off()
            right.set_axis_off()
            continue
        left.set_title(f"{name}: distance {short(fits.distance[row])}, {fits.status[row].replace('_', ' ')}")
        if _is_unordered(fits.dimensions, vectors[row]):
            _scatter(left, vectors[row], fitted[row])
        else:
            _curves(left, fits.dimensions, vectors[row], fitted[row])
        _bars(right, terms(fits, row))
    drawn = next((axes for axes in figure.axes if axes.get_legend_handles_labels()[0]), None)
    if drawn is not None:
        figure.legend(*drawn.get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    if total > count:
        figure.supxlabel(f"The first {count} of {total:,} vectors", fontsize=9, color="#666")
    _save(figure, path)


def _is_unordered(names: Names | None, vector: Points) -> bool:
    """Many dimensions with no names of their own, and no likeness between neighbours, are a regression's cases."""
    known = vector[~np.isnan(vector)]
    named = names is not None and len(set(names)) == len(names)
    return not named and len(known) > 30 and bool(np.diff(known).var() > 1.4 * known.var())


def _scatter(axes: Axes, vector: Points, fitted: Floats) -> None:
    middle = float(np.nanmean(vector))
    axes.axline((middle, middle), slope=1, color=_MUTED, linewidth=0.8)
    axes.scatter(fitted, vector, s=10, color=_FIT, alpha=0.7, linewidths=0)
    axes.set(xlabel="fit", ylabel="vector")


def _curves(axes: Axes, names: Names | None, vector: Points, fitted: Floats) -> None:
    x, numeric = _positions(names, len(vector))
    order = np.argsort(x, kind="stable")
    steps = np.diff(x[order])
    gaps = np.flatnonzero(steps > 8 * np.median(steps)) + 1 if len(x) > 30 else np.array([], np.int64)
    marker = "o" if len(x) <= 30 else None
    axes.axhline(0, color=_MUTED, linewidth=0.6)
    for values, label, colour, width in (
        (vector, "vector", _INK, 1.6),
        (fitted, "fit", _FIT, 1.1),
        (vector - fitted, "residual", _RESIDUAL, 0.8),
    ):  # a line is broken where bands are absent
        broken = (np.insert(each[order], gaps, np.nan) for each in (x, values))
        axes.plot(*broken, label=label, color=colour, linewidth=width, marker=marker, markersize=3)
    axes.margins(x=0.01)
    if names is not None and not numeric and len(set(names)) == len(names):
        ticks = np.arange(0, len(names), math.ceil(len(names) / 8))
        axes.set_xticks(ticks, [_clipped(names[tick], 12) for tick in ticks])
    elif not numeric:
        axes.locator_params(axis="x", integer=True)


def _positions(names: Names | None, d: int) -> tuple[Floats, bool]:
    """Where to draw each dimension, and whether that is its numeric name."""
    try:
        x = np.array(names or (), np.float64)
    except ValueError:
        x = np.empty(0)
    return (x, True) if is_steady(x) else (np.arange(d, dtype=np.float64), False)


def _bars(axes: Axes, pairs: list[tuple[str, float]]) -> None:
    """The intercept is in the vector's units, so it goes in the title and not among the weights."""
    title = "Weights"
    if pairs and pairs[-1][0] == "(intercept)":
        title += f" (intercept {short(pairs.pop()[1])})"
    weights = [weight for _, weight in pairs]
    colours = [_MUTED if name == "(origin)" else _FIT for name, _ in pairs]
    bars = axes.barh(range(len(pairs)), weights, height=0.6, color=colours)
    axes.bar_label(bars, [*map(short, weights)], padding=3)
    axes.set_yticks(range(len(pairs)), [_clipped(name, 28) for name, _ in pairs])
    low, high = min([0.0, *weights]), max([0.0, *weights])
    room = 0.4 * (high - low) or 1.0
    axes.set(xlim=(low - room * (low < 0), high + room), ylim=(max(len(pairs), 4) - 0.5, -0.5), xticks=[])
    axes.set_title(title)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.tick_params(length=0)


@matplotlib.rc_context(_STYLE)
def plot_maps(path: Path, maps: Overview, fractions: bool) -> None:
    """A map for each of the heaviest groups, on one scale that is 0 to 1 for `fractions`, and the distance."""
    groups = list(maps.heaviest(MOST_MAPS))
    weights = np.concatenate([values[~np.isnan(values)] for _, values in groups] + [np.zeros(1)])
    scale = (0.0, 1.0) if fractions else tuple(np.percentile(weights, (0.5, 99.5)))
    panels: list[tuple[str, Any, Any, str]] = [(name, values, scale, "viridis") for name, values in groups]
    for name, values in maps.others.items():
        own = np.percentile(values[~np.isnan(values)], (0, 99)) if not np.isnan(values).all() else (0, 1)
        shared = name == "origin" and fractions
        panels.append(
            (
                f"({name})" if name != "distance" else name,
                values,
                scale if shared else own,
                "viridis" if shared else "magma",
            )
        )
    columns = len(panels) if len(panels) <= 4 else 3 if len(panels) in (5, 6, 9) else 4
    rows = math.ceil(len(panels) / columns)
    shape = min(2.0, max(0.4, maps.image.lines / maps.image.samples))
    figure = Figure((3.5 * columns, (2.8 * shape + 0.35) * rows + 0.2), layout="constrained")
    extent = (0, maps.image.samples, maps.image.lines, 0)
    for place, (name, values, (low, high), colours) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        palette = matplotlib.colormaps[colours].with_extremes(bad="#dee2e6")
        figure.colorbar(axes.imshow(values, palette, vmin=low, vmax=high, extent=extent), shrink=0.85)
        axes.set_title(_clipped(name, 36))
        axes.set_axis_off()
    if len(maps.names) > len(groups):
        figure.supxlabel(f"The {len(groups)} heaviest of {len(maps.names):,}", fontsize=9, color="#666")
    _save(figure, path)


def _clipped(name: str, most: int) -> str:
    name = printable(name)
    return name if len(name) <= most else name[: most - 1] + "…"


def _save(figure: Figure, path: Path) -> None:
    with publish(path) as file:
        figure.savefig(file, format=path.suffix.lower().removeprefix("."))
