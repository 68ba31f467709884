"""What `fit` shows in the terminal: how files were read, a progress bar, and the table of fits."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from nearspan.core.fits import RIVALS, Fits
from nearspan.core.names import counted
from nearspan.core.selection import Selection
from nearspan.formats import Reading
from nearspan.formats.pieces import listing


class Bar(Protocol):
    def __call__(self, doing: str, done: float, /) -> None: ...


def printable(text: str) -> str:
    """A name from a file, with no control characters for the terminal to obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def describe(name: str, reading: Reading, role: str) -> list[str]:
    facts = [f"{name}: {counted(reading.n, role)} in {counted(reading.d, 'dimension')}"]
    if reading.key is not None:
        facts.append(f"from {reading.key!r}")
    if reading.layout == "columns":
        facts.append("one a column")
    for what, columns in (
        ("labels from", [reading.label_column] if reading.label_column else []),
        ("groups from", [reading.group_column] if reading.group_column else []),
        ("dimensions named by", reading.dimension_columns),
        ("left out", reading.columns_left_out),
    ):
        facts += [f"{what} {listing(columns)}"] if columns else []
    for number, what in ((reading.dropped_points, "point"), (reading.dropped_dimensions, "dimension")):
        facts += [f"dropped {counted(number, what)} with missing values"] if number else []
    if reading.bad_vectors:
        facts.append(f"{counted(reading.bad_vectors, 'vector')} unreadable")
    return ["; ".join(facts) + ".", *(f"  {note}" for note in reading.notes)]


def short(weight: float) -> str:
    """Four figures, or all of a count such as 34140."""
    return f"{weight:.0f}" if 1e3 <= abs(weight) < 1e9 else f"{weight:.4g}"


def selected(selection: Selection, n: int) -> str:
    names = selection.labels or [f"#{point}" for point in selection.indices]
    return f"Selected {len(names)} of {counted(n, 'point')} ({selection.status}): {', '.join(names)}."


def summary(statuses: Counter[str], seconds: float) -> str:
    shares = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    return f"Fitted {counted(statuses.total(), 'vector')} in {seconds:.2f} s: {shares}."


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Bar]:
    """A bar on standard error, if that is a terminal."""
    if not wanted or not sys.stderr.isatty():
        yield lambda doing, done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        bar = bars.add_task("Reading", total=1.0)
        yield lambda doing, done: bars.update(bar, description=doing, completed=done)


def print_table(chunks: Iterable[Fits]) -> None:
    """A line for each fit, as the sum that it is. The first chunk sets the columns' widths."""
    start, widths = 0, list[int]()
    for fits in chunks:
        rows = [] if start else [("vector", "status", "distance", "fit")]
        further = [(f"  alternative {rank}", each) for rank, each in enumerate(fits.alternatives or (), 1)]
        further += [(f"  size {size}", each) for size, each in enumerate(fits.by_size or (), 1)]
        for row in range(len(fits)):
            rows.append(_line(fits.vector_labels[row] if fits.vector_labels else str(start + row), fits, row))
            rows += _doubts(fits, row)
            rows += [_line(name, each, row) for name, each in further if not np.isnan(each.distance[row])]
        widths = widths or [min(40, max(len(row[column]) for row in rows)) for column in range(3)]
        print("\n".join(f"{a:{widths[0]}}  {b:{widths[1]}}  {c:>{widths[2]}}  {d}".rstrip() for a, b, c, d in rows))
        start += len(fits)


def _line(name: str, fits: Fits, row: int) -> tuple[str, str, str, str]:
    status, distance = str(fits.status[row]), float(fits.distance[row])
    if np.isnan(distance):
        return printable(name), status, "", ""
    text = ""
    for place, (label, weight) in enumerate(terms(fits, row)):
        amount = short(abs(weight))
        if fits.probability is not None and fits.weight_error is not None and place < (fits.indices[row] >= 0).sum():
            error, own = fits.weight_error[row, place], fits.weights[row, place]
            if fits.counts is None or own:  # counts are shown with their weight's relative error
                amount += _plus_or_minus(error if fits.counts is None else error * weight / own)
            label += f" ({_percent(fits.probability[row, place])})"
        text += f" {'-' if weight < 0 else '+'} {amount} {label}"
    text = text.removeprefix(" + ") if text.startswith(" +") else text.replace(" - ", "-", 1) or "0"
    if fits.group_names is not None and fits.group_weights is not None:
        totals, errors, shown = fits.group_weights[row], fits.group_weight_error, []
        for group in np.flatnonzero(totals):
            error = "" if errors is None else _plus_or_minus(errors[row, group])
            shown.append(f"{fits.group_names[group]} {short(totals[group])}{error}")
        text += f"  [{', '.join(shown)}]"
    if status != "optimal" and (status != "rejected" or fits.lower_bound[row] < fits.objective[row]):
        text += f"  (lower bound {fits.lower_bound[row]:.6g})"
    return printable(name), status, f"{distance:.6g}", printable(text)


def _doubts(fits: Fits, row: int) -> list[tuple[str, str, str, str]]:
    """A line for the rivals that reach 1%, if there are any or the enumeration is not complete."""
    if fits.enumeration is None or fits.rival_indices is None or fits.rival_probability is None:
        return []
    labels = [None] * RIVALS if fits.rival_labels is None else fits.rival_labels[row]
    rivals = zip(fits.rival_indices[row], labels, fits.rival_probability[row], strict=True)
    text = ", ".join(f"{label or f'#{index}'} ({_percent(share)})" for index, label, share in rivals if share >= 0.01)
    if fits.enumeration[row] in ("capped", "unproven"):
        text += f"  (enumeration {fits.enumeration[row]})"
    return [("  rivals", "", "", printable(text.strip()))] if text else []


def _plus_or_minus(error: float) -> str:
    return f"+/-{error:.0f}" if 10 <= error < 1e9 else f"+/-{error:.2g}"


def _percent(probability: float) -> str:
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def terms(fits: Fits, row: int) -> list[tuple[str, float]]:
    """What one fit is made of, by name, with the weights or, where they exist, the counts."""
    indices = [index for index in fits.indices[row].tolist() if index >= 0]
    labels = [None] * len(indices) if fits.labels is None else fits.labels[row].tolist()
    named = [label or f"#{index}" for index, label in zip(indices, labels, strict=False)]
    pairs = list(zip(named, (fits.weights if fits.counts is None else fits.counts)[row].tolist(), strict=False))
    extras = (("(origin)", fits.origin_weight), ("(intercept)", fits.intercept))
    return pairs + [(name, float(values[row])) for name, values in extras if values is not None]
