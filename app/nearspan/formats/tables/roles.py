"""Which of a table's columns hold coordinates, and which name, number or group them. What could be either is asked."""

import re
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from nearspan.core.names import quoted
from nearspan.formats import axes
from nearspan.formats.errors import AmbiguousFile, UnreadableFile
from nearspan.formats.model import NO_COLUMN
from nearspan.formats.pieces import Request, find_ignored, listing
from nearspan.formats.tables import categories
from nearspan.formats.tables.grid import Grid

_MOST_KEYS = 5
_MANY_ROWS = 100  # so many first rows may be only the start of a table
_SHORT_BAND = re.compile(r"(sr_)?b\d\d?a?", re.IGNORECASE)
_QUANTITY = re.compile(r"-?\d+([.,]\d+ ?| )[^\W\d]{1,3}(/\w{1,3})?")  # 2.5 kg or 1.2M


@dataclass(slots=True)
class Roles:
    numbers: list[int]
    labels: list[int] = field(default_factory=list)
    dimensions: list[int] = field(default_factory=list)
    """The columns that together name the dimensions."""
    group: int | None = None
    widths: int | None = None
    categories: list[int] = field(default_factory=list)
    """Text columns that become points if the whole file shows them to be categories."""


def in_rows(grid: Grid, request: Request) -> Roles:
    options = request.options
    request.refuse(["dimension_column"], "unless `layout` is 'columns' or 'long'")
    given = options.label_column
    label, group = grid.find(given, "label_column"), grid.find(options.group_column, "group_column")
    texts, numbers = _free(grid, request, {label, group}, "label_column")
    if options.layout is None:
        _ask_about_long(grid, [*texts, *([] if label is None else [label])], numbers, request)
    ids = [column for column in numbers if _is_id(grid, column, in_rows=True)]
    if given != NO_COLUMN:
        ids = sorted(ids + _beside_bands(grid, _without(numbers, ids), request))
    numbers = _some(_without(numbers, ids), grid)
    if options.layout is None:
        _ask_about_layout(grid, numbers, request, named=bool(texts or ids) or given is not None)
    if given is not None:
        return Roles(numbers, [] if label is None else [label], group=group)
    if not texts and not ids:
        _ask_about_row_numbers(grid, numbers, request)
    return Roles(numbers, (texts or _naming(grid, ids) or ([] if group is None else [group]))[:1], group=group)


def in_columns(grid: Grid, request: Request) -> Roles:
    request.refuse(["label_column", "group_column"], "in the layout 'columns', where the header gives the labels")
    given = request.options.dimension_column
    chosen = grid.find(given, "dimension_column")
    texts, numbers = _free(grid, request, {chosen}, "dimension_column")
    unsure = [column for column in numbers if grid.title(column) not in request.targets]
    if given is None:
        _ask_about_long(grid, texts, numbers, request)
    if request.targets and given is None:
        _ask_about_quantities(grid, texts)
    coded = texts if request.codes_categories else []
    texts = [column for column in texts if column not in coded or not categories.is_category(grid.cells(column))]
    if given is None:
        chosen = _find_axis(grid, unsure, request, named=bool(texts))
        unsure = _without(unsure, [chosen])
    is_physical = chosen is not None and axes.is_physical(grid.name(chosen))
    is_width = axes.is_width_name if is_physical else axes.is_fwhm_name
    has_widths = is_physical or (chosen is not None and not request.targets)
    widths = [column for column in unsure if has_widths and is_width(grid.name(column))]
    ids = [column for column in unsure if _numbers_dimensions(grid, column, chosen, request)]
    numbers = _without(numbers, [chosen, *ids, *widths])
    if given is not None or chosen is not None:
        naming = [] if chosen is None else [chosen]
        if given is None and chosen is not None and axes.is_counted(grid.name(chosen)):
            _ask_about_centres(grid, [column for column in unsure if column in numbers])
    else:
        naming = texts or _naming(grid, ids)
        unsure = [column for column in unsure if column in numbers]
        _ask_about_axis(grid, unsure, numbers[:1], named=bool(texts or ids))
        _ask_about_unknown_axis(grid, unsure, request)
    return Roles(_some(numbers, grid), [], naming, widths=next(iter(widths), None), categories=coded)


def in_long(grid: Grid, request: Request) -> Roles:
    """The item, the dimension and the value: by the options, else by the columns' names, else in that order."""
    options = request.options
    item, group = grid.find(options.label_column, "label_column"), grid.find(options.group_column, "group_column")
    dimension = grid.find(options.dimension_column, "dimension_column")
    texts, numbers = _free(grid, request, {item, dimension, group}, "label_column")
    free = sorted(texts + numbers)
    if dimension is None:
        physical = [column for column in free if axes.is_physical(grid.name(column))]
        keys = physical or [column for column in free if _is_dimension_key(grid, column)]
        dimension = next((column for column in keys if [column] != numbers), None)
    free = _without(free, [dimension])
    if item is None:
        ids = [column for column in free if axes.is_item_name(grid.name(column))]
        others = [column for column in free if not _numbers_rows(grid, column)]
        words = [column for column in free if column in texts and dimension is not None]
        item = next(iter(ids or words or others), None)
    texts, numbers = _without(texts, [item, dimension]), _without(numbers, [item, dimension])
    numbers = [column for column in numbers if numbers[1:] == [] or not _is_id(grid, column, in_rows=True)]
    naming = [dimension] if dimension is not None else texts or numbers[:1]
    numbers = _without(numbers, naming)
    if item is None or len(numbers) != 1:
        raise AmbiguousFile(
            f"The layout 'long' takes three columns: item, dimension and value. The table has {_titles(grid)}. "
            "Name the first two in `label_column` and `dimension_column`, and any other numbers in `ignore_columns`."
        )
    return Roles(numbers, [item], naming, group)


def _free(grid: Grid, request: Request, taken: set[int | None], option: str) -> tuple[list[int], list[int]]:
    """The columns of text, and those of numbers, that no option has settled."""
    taken = taken | find_ignored(request.options, grid.header, grid.width) | grid.blanks
    free = [column for column in range(grid.width) if column not in taken]
    for column in free:
        if column in grid.doubtful:
            raise AmbiguousFile(
                f"Column {quoted(grid.title(column))} {grid.doubtful[column]}. If it holds coordinates, make each a "
                f"number or leave it empty. If not, name it in `{option}` or `ignore_columns`."
            )
    return [column for column in free if column in grid.texts], [column for column in free if column not in grid.texts]


def _without(columns: list[int], others: list[int] | list[int | None]) -> list[int]:
    unwanted = set(others)
    return [column for column in columns if column not in unwanted]


def _some(numbers: list[int], grid: Grid) -> list[int]:
    if not numbers:
        raise UnreadableFile(f"No column of numbers is left among {_titles(grid)}.")
    return numbers


def _titles(grid: Grid) -> str:
    return listing([*map(grid.title, range(grid.width))])


def _shown(grid: Grid, column: int) -> str:
    return f"Column {quoted(grid.title(column))} ({', '.join(f'{value:g}' for value in grid.sample[:3, column])}, ...)"


def _is_id(grid: Grid, column: int, in_rows: bool) -> bool:
    """Whether a column of numbers is, by its name and its whole numbers, no coordinate."""
    if grid.header is None:
        return False
    name, values = grid.header[column], grid.sample[:, column]
    if axes.is_unnamed(name):
        return name.startswith("__") or grid.blanks >= set(range(column)) or axes.is_numbering(values)
    return axes.is_id(name, values, in_rows) or (column == 0 and name.casefold() == "name")


def _numbers_rows(grid: Grid, column: int) -> bool:
    return (
        grid.header is not None and axes.is_unnamed(grid.header[column]) and axes.is_numbering(grid.sample[:, column])
    )


def _naming(grid: Grid, ids: list[int]) -> list[int]:
    return [column for column in ids if not _numbers_rows(grid, column)][:1]


def _beside_bands(grid: Grid, numbers: list[int], request: Request) -> list[int]:
    """Ids among wavelengths, as in `plot,450,550,650`. Vectors may keep real numbers there, as pairing goes by name."""
    others = [column for column in numbers if not axes.is_band_name(grid.name(column))]
    places = [column for column in others if not _SHORT_BAND.fullmatch(grid.name(column))]
    if len(numbers) - len(places) >= 3 and all(axes.is_location_name(grid.name(column)) for column in places):
        others = places
    elif len(numbers) - len(others) < max(3, len(others) + 1):
        return []
    others = [column for column in others if not any(map(str.isdecimal, grid.name(column)[:1]))]
    ids = [column for column in others if axes.is_whole(grid.sample[:, column])]
    for column in _without(others, ids) if request.role == "points" else ():
        raise AmbiguousFile(
            f"{_shown(grid, column)} stands among bands, and is not named as one. Name it in `ignore_columns` or "
            "`label_column`, or set `label_column` to 'none' if it is a coordinate."
        )
    return ids


def _ask_about_layout(grid: Grid, numbers: list[int], request: Request, named: bool) -> None:
    for column in numbers if len(grid.sample) > 2 else ():
        name = grid.name(column)
        leads = column == numbers[0] and not named and axes.is_axis_name(name)
        is_named_so = leads or axes.is_sure_axis(name) or (len(grid.sample) >= axes.LONG and axes.is_plain_axis(name))
        if is_named_so and axes.is_steady(grid.sample[:, column]):
            raise AmbiguousFile(
                f"{_shown(grid, column)} looks like an axis, with the {request.role} in the columns beside it. "
                "Set `layout` to 'columns' if so, or to 'rows' if it is a coordinate."
            )


def _ask_about_row_numbers(grid: Grid, numbers: list[int], request: Request) -> None:
    column, values = numbers[0], grid.sample[:, numbers[0]]
    is_long = len(values) >= axes.LONG
    if grid.header is None:
        doubtful = (is_long and axes.could_be_axis(values)) or (len(values) > 3 and axes.is_numbering(values))
    else:
        counts_up = (is_long or (len(values) > 2 and values[0] > 100)) and axes.is_consecutive(values)
        is_odd = len(numbers) > 3 and [each for each in numbers if not grid.name(each)[-1:].isdecimal()] == [column]
        is_key = is_odd and axes.is_whole(values) and len(np.unique(values)) == len(values) > 2  # as in `tree,b1,b2,b3`
        is_alone = (counts_up or is_key) and not axes.is_whole(grid.sample[:, numbers[1:]])
        doubtful = is_alone and not axes.is_axis_name(grid.name(column))
    if doubtful and grid.width > 1:
        raise AmbiguousFile(
            f"{_shown(grid, column)} could number the rows, be an axis or be data. Set `label_column` to {column} if "
            f"it names the rows, or to 'none' if it is a coordinate. For {request.role} in columns, set `layout` to "
            f"'columns' and `dimension_column` to {column}."
        )


def _find_axis(grid: Grid, unsure: list[int], request: Request, named: bool) -> int | None:
    """The column that rises or falls steadily under an axis's name. A wavelength comes before a band number."""

    def is_axis(column: int) -> bool:
        name, values = grid.name(column), grid.sample[:, column]
        if column == unsure[0] and request.is_one_spectrum and unsure[1:]:
            return axes.is_steady(values)
        if axes.is_sure_axis(name) or (column == unsure[0] and axes.is_axis_name(name)):
            return axes.is_steady(values)
        is_open = not named and not request.targets and len(values) > 2  # else `energy` may well be a predictor
        return is_open and axes.is_plain_axis(name) and axes.is_steady(values)

    found = [column for column in unsure if is_axis(column)]
    ranks = {column: (axes.is_sure_axis(grid.name(column)), axes.is_physical(grid.name(column))) for column in found}
    return max(found, key=ranks.__getitem__, default=None)


def _numbers_dimensions(grid: Grid, column: int, axis: int | None, request: Request) -> bool:
    """In columns: whether numbers are ids, band numbers or the axis again, rather than a point."""
    name, values, given = grid.name(column), grid.sample[:, column], request.options.dimension_column
    if axis is not None and axes.is_sure_axis(name):
        if given is None and not axes.is_physical(grid.name(axis)):
            raise _either(grid, column, "an axis, though it does not rise or fall throughout,")
        is_repeat = name.split(".")[0] == grid.name(axis).split(".")[0]
        if is_repeat and not np.array_equal(values, grid.sample[:, axis], equal_nan=True):
            raise AmbiguousFile(
                f"Columns {axis} and {column} are different axes, both named {quoted(grid.name(axis))}. Save each "
                "spectrum as a file in one folder, or name the columns of the other axes in `ignore_columns`."
            )
        return True
    if axis is not None and name.casefold() == "bbl" and np.isin(values, (0, 1)).all():
        raise AmbiguousFile(
            f"Column {quoted(name)} marks the bad bands. Empty or remove their rows, and name it in `ignore_columns`."
        )
    if axis is not None and axes.is_plain_axis(name) and axes.is_steady(values) and not request.targets:
        return len(values) > 2 or axes.is_counted(name)
    if axis is not None and axes.is_counted(name) and axes.is_whole(values) and axes.is_steady(values):
        return True
    if axis is not None and axes.is_item_name(name) and axes.is_consecutive(values):
        return True  # such as a spectrometer's pixel numbers
    if not _is_id(grid, column, in_rows=False):
        return False
    if axes.is_unnamed(name) or len(np.unique(values)) == len(values):
        return True
    if given == NO_COLUMN or (request.targets and axes.is_class_name(name)):
        return False  # values that repeat name no row, and a group coded as 0 and 1 is a predictor
    if axis is None:
        raise _either(grid, column, "ids")
    return True


def _ask_about_axis(grid: Grid, unsure: list[int], first: list[int], named: bool) -> None:
    for column in unsure:
        name, values = grid.name(column), grid.sample[:, column]
        leads = [column] == first and not named and (axes.is_axis_name(name) or axes.could_be_axis(values))
        is_sorted = (axes.is_plain_axis(name) or axes.is_time_name(name)) and len(values) > 2 and axes.is_steady(values)
        if leads or is_sorted or axes.is_sure_axis(name):
            raise _either(grid, column, "an axis, such as wavelengths or years,")


def _ask_about_unknown_axis(grid: Grid, unsure: list[int], request: Request) -> None:
    """Whatever its name and place, a column may count the rows, or rise steadily far above all the others."""
    sizes = np.abs(np.nan_to_num(grid.sample[:, unsure])).max(axis=0, initial=0.0)
    for place, column in enumerate(unsure if len(grid.sample) >= axes.LONG and len(unsure) > 1 else ()):
        values = grid.sample[:, column]
        is_apart = place == sizes.argmax() and values.min() >= max(100, 10 * np.delete(sizes, place).max())
        counts = axes.is_numbering(values) and not axes.is_whole(grid.sample[:, _without(unsure, [column])])
        if counts or (is_apart and not request.targets and axes.is_steady(values)):
            raise _either(grid, column, "an axis, or number the rows,")


def _ask_about_quantities(grid: Grid, texts: list[int]) -> None:
    """In a regression, numbers with a unit after each would be lost as text. In the first column they may be names."""
    for column in filter(None, texts):
        cells = set(filter(None, grid.cells(column)))
        if len(cells) > categories.MOST_LEVELS // 4 and all(map(_QUANTITY.fullmatch, cells)):
            raise AmbiguousFile(
                f"Column {quoted(grid.title(column))} holds numbers with units, such as {quoted(min(cells))}. Take the "
                "units out if it is a predictor. If not, name it in `dimension_column` or `ignore_columns`."
            )


def _ask_about_centres(grid: Grid, unsure: list[int]) -> None:
    """Beside band numbers, the one column that rises throughout may be their wavelengths, whatever its name."""
    rising = [column for column in unsure[:3] if axes.could_be_axis(grid.sample[:, column])]
    if len(grid.sample) >= axes.LONG and unsure[1:] and rising == unsure[:1]:
        raise AmbiguousFile(
            f"{_shown(grid, rising[0])} could be the bands' wavelengths or data. Set `dimension_column` to it if it is "
            "an axis, or to the band numbers' column if it is data."
        )


def _either(grid: Grid, column: int, what: str) -> AmbiguousFile:
    return AmbiguousFile(
        f"{_shown(grid, column)} could be {what} or data. Set `dimension_column` to {quoted(grid.title(column))} if it "
        "names the rows, or to 'none' if it is data."
    )


def _is_dimension_key(grid: Grid, column: int) -> bool:
    name = grid.name(column)
    return axes.is_plain_axis(name) or axes.is_time_name(name) or axes.is_date(grid.cells(column)[0])


def _ask_about_long(grid: Grid, texts: list[int], numbers: list[int], request: Request) -> None:
    """Ask where two columns between them tell the rows apart, and leave one value, or two along an axis.

    Two text columns may also name a dimension together, so in columns they must show more than that.
    """
    if len(numbers) > _MOST_KEYS:
        return
    keys = [column for column in numbers if _is_id(grid, column, True) or _is_dimension_key(grid, column)]
    keys = texts + (numbers[:-1] if len(texts) + len(numbers) == 3 and not keys else keys)
    cells, n = {column: grid.cells(column) for column in keys[:_MOST_KEYS]}, len(grid.sample)
    for item, dimension in permutations(cells, 2):
        items, names = len(set(cells[item])), len(set(cells[dimension]))
        values = [column for column in _without(numbers, [item, dimension]) if not _is_id(grid, column, True)]
        is_axis = axes.is_plain_axis(grid.name(dimension))
        if not 1 <= len(values) <= 1 + is_axis or len({*zip(cells[item], cells[dimension], strict=True)}) < n:
            continue
        is_filled = 1 < items < n and 1 < names < n and 3 * n >= 2 * items * names and n >= (4 if texts else 6)
        is_begun = n >= _MANY_ROWS and 3 * items <= n and n > (items - 1) * names and item in texts
        is_series = _is_dimension_key(grid, dimension) and 3 * items <= n and (is_axis or is_filled or items == 1)
        if request.options.in_rows:
            is_long = is_filled or is_series or is_begun
        else:
            is_measured = dimension in numbers and item in texts and not request.targets
            is_named_so = axes.is_value_name(grid.name(values[0])) or axes.is_item_name(grid.name(item))
            is_long = (is_filled and (is_series or is_measured)) or ((is_filled or is_begun) and is_named_so)
        if is_long:
            other = "`layout` to 'rows'" if request.options.in_rows else "`dimension_column`"
            raise AmbiguousFile(
                f"The table looks long, with a row for each {quoted(grid.title(item))} and "
                f"{quoted(grid.title(dimension))}. Set `layout` to 'long' if so. If not, set {other}."
            )
