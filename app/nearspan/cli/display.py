"""What `fit` shows in the terminal: how files were read, a progress bar, and the table of fits."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from nearspan.core.fits import Fits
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
    facts = [f"{name}: {count(reading.n, role)} in {count(reading.d, 'dimension')}"]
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
        facts += [f"dropped {count(number, what)} with missing values"] if number else []
    if reading.bad_vectors:
        facts.append(f"{count(reading.bad_vectors, 'vector')} unreadable")
    return ["; ".join(facts) + ".", *(f"  {note}" for note in reading.notes)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short(weight: float) -> str:
    """Four figures, or all of a count such as 34140."""
    return f"{weight:.0f}" if 1e3 <= abs(weight) < 1e9 else f"{weight:.4g}"


def selected(selection: Selection, n: int) -> str:
    names = selection.labels or [f"#{point}" for point in selection.indices]
    return f"Selected {len(names)} of {count(n, 'point')} ({selection.status}): {', '.join(names)}."


def summary(statuses: Counter[str], seconds: float) -> str:
    shares = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    return f"Fitted {count(statuses.total(), 'vector')} in {seconds:.2f} s: {shares}."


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
            rows += [_line(name, each, row) for name, each in further if not np.isnan(each.distance[row])]
        widths = widths or [min(40, max(len(row[column]) for row in rows)) for column in range(3)]
        print("\n".join(f"{a:{widths[0]}}  {b:{widths[1]}}  {c:>{widths[2]}}  {d}".rstrip() for a, b, c, d in rows))
        start += len(fits)


def _line(name: str, fits: Fits, row: int) -> tuple[str, str, str, str]:
    status, distance = str(fits.status[row]), float(fits.distance[row])
    if status in ("no_data", "infeasible"):
        return printable(name), status, "", ""
    text = "".join(f" {'-' if weight < 0 else '+'} {short(abs(weight))} {label}" for label, weight in terms(fits, row))
    text = text.removeprefix(" + ") if text.startswith(" +") else text.replace(" - ", "-", 1) or "0"
    if fits.group_names is not None and fits.group_weights is not None:
        totals = zip(fits.group_names, fits.group_weights[row].tolist(), strict=True)
        text += f"  [{', '.join(f'{group} {short(weight)}' for group, weight in totals if weight)}]"
    if status != "optimal" and (status != "rejected" or fits.lower_bound[row] < fits.objective[row]):
        text += f"  (lower bound {fits.lower_bound[row]:.6g})"
    return printable(name), status, f"{distance:.6g}", printable(text)


def terms(fits: Fits, row: int) -> list[tuple[str, float]]:
    """What one fit is made of, by name, with the weights or, where they exist, the counts."""
    indices = [index for index in fits.indices[row].tolist() if index >= 0]
    labels = [None] * len(indices) if fits.labels is None else fits.labels[row].tolist()
    named = [label or f"#{index}" for index, label in zip(indices, labels, strict=False)]
    pairs = list(zip(named, (fits.weights if fits.counts is None else fits.counts)[row].tolist(), strict=False))
    extras = (("(origin)", fits.origin_weight), ("(intercept)", fits.intercept))
    return pairs + [(name, float(values[row])) for name, values in extras if values is not None]
