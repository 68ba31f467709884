"""The totals and means that spreadsheets put at a table's edges, which are known by their names and their values."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearspan.core.arrays import Bools, Ints, Points
from nearspan.core.names import quoted
from nearspan.formats.errors import AmbiguousFile
from nearspan.formats.tables.grid import Block, Grid

_TOTAL = re.compile(r"((grand |row |column )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"{_TOTAL.pattern}|(all|overall|mean|average|avg|median|sd|st(d|d?[ .]?dev)\.?|min|max|count|n|):?", re.IGNORECASE
)


def is_summary_name(name: str) -> bool:
    return _SUMMARY.fullmatch(name) is not None


def without_total_column(grid: Grid, numbers: list[int]) -> list[int]:
    for column in numbers if len(numbers) > 2 else ():
        if _TOTAL.fullmatch(grid.name(column)):
            others = [each for each in numbers if each != column]
            if _agree(grid.sample[:, column], np.nansum(grid.sample[:, others], axis=1)).all():
                grid.reading.notes.append(f"Passed over the totals in column {quoted(grid.name(column))}.")
                return others
    return numbers


def without_total_rows(blocks: Iterator[Block], grid: Grid, is_harmless: bool) -> Iterator[Block]:
    """Leave out the rows that sum up the others: the last ones, or the first of a short table.

    With `is_harmless`, a row is a vector, whose fit changes no other. Then one that is not called a total stays.
    """
    last, sums, counts, is_short = None, np.zeros(1), np.zeros(1), True
    for block in blocks:
        if len(block.values) and not block.texts:
            yield block
        elif len(block.values):
            if last is not None:
                is_short = False
                yield last
            with np.errstate(invalid="ignore", over="ignore"):
                own_sums, own_counts = _tallies(block.values)
                last, sums, counts = block, sums + own_sums, counts + own_counts
    if last is None:
        return
    start, stop = 0, len(last.values)
    while stop > 2 * is_short and is_summary_name(_name(last, stop - 1)) and len(last.values) - stop < 8:
        stop -= 1
    while stop < len(last.values) and not _sum_up(last, slice(stop, None), sums, counts, grid, is_harmless):
        stop += 1
    if is_short and stop == len(last.values) > 2 and _TOTAL.fullmatch(_name(last, 0)):
        start = int(_sum_up(last, slice(1), sums, counts, grid, is_harmless))
    yield replace(
        last,
        values=last.values[start:stop],
        texts=[column[start:stop] for column in last.texts],
        lines=last.lines[start:stop],
        bad_cells=[(row - start, column, cell) for row, column, cell in last.bad_cells if start <= row < stop],
        bad_rows={row - start: reason for row, reason in last.bad_rows.items() if start <= row < stop},
    )


def _tallies(values: Points) -> tuple[Points, Ints | int]:
    """The sum and the number of the values that each column has."""
    if not np.isnan(sums := values.sum(axis=0)).any():
        return sums, len(values)
    present = ~np.isnan(values)
    return values.sum(axis=0, where=present), present.sum(axis=0)


def _name(block: Block, row: int) -> str:
    return next(filter(None, (column[row] for column in block.texts)), "")


def _sum_up(block: Block, rows: slice, sums: Points, counts: Points, grid: Grid, is_harmless: bool) -> bool:
    """Whether the first of `rows` holds the sums or the means of those outside them. The tallies are of all."""
    values, name = block.values[rows], _name(block, rows.start or 0)
    place, filled = f"{grid.row_word} {block.lines[rows.start or 0]}", ~np.isnan(values[0])
    with np.errstate(all="ignore"):
        own_sums, own_counts = _tallies(values)
        sums = sums - own_sums
        means = sums / (counts - own_counts)
    is_sum, is_mean = _agree(values[0], sums)[filled], _agree(values[0], means)[filled]
    if _TOTAL.fullmatch(name):
        is_sure = is_sum.all() or (is_sum.any() and (is_sum | is_mean).mean() >= 0.5)
    else:
        is_mean &= name.casefold().startswith(("mean", "av", "overall"))
        is_sure = not is_harmless and values[0, filled].any() and (is_sum | is_mean).all()
    if is_sure:
        grid.reading.notes.append(f"Passed over the totals in {place}{' and below' if values[1:].size else ''}.")
    elif _TOTAL.fullmatch(name):
        if is_sum.any() or (np.abs(values[0]) > 1.5 * np.abs(means))[filled].mean() > 0.9:
            raise AmbiguousFile(
                f"{quoted(name)} in {place} is not the sum of the others. Remove it, or rename it if it is data."
            )
        grid.reading.notes.append(f"Kept {place}: it is called a total, but is not the sum of the others.")
    return bool(is_sure)


def _agree(stated: Points, found: Points) -> Bools:
    """Both come from rounded numbers."""
    return np.isclose(stated, found, 0.02, 0)
