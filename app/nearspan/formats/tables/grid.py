"""A table with columns of text and of numbers, whichever file it came in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from nearspan.core.arrays import Points
from nearspan.core.names import quoted
from nearspan.formats.model import NO_COLUMN, ColumnName, Reading
from nearspan.formats.notation import Notation
from nearspan.formats.pieces import find_column


@dataclass(frozen=True, slots=True)
class Wanted:
    """The columns to read."""

    numbers: list[int]
    """In rising order."""
    texts: list[int]
    blanks: list[int]
    """Columns taken for padding, in which a value is a fault."""
    keep_empty_rows: bool
    covers: Callable[[float, float], bool]
    """Whether the rows between two shares of the file are wanted."""


@dataclass(slots=True)
class Block:
    """Some rows of the wanted columns."""

    values: Points
    texts: list[list[str]]
    lines: Sequence[int]
    """Each row's number in the file."""
    bad_cells: list[tuple[int, int, object]] = field(default_factory=list)
    """The row, the column of `values` and the content of each cell that is no number."""
    bad_rows: dict[int, str] = field(default_factory=dict)
    """Rows of the wrong length, each with the end of a sentence."""
    done: float = 1.0


@dataclass(slots=True)
class Grid:
    reading: Reading
    header: list[str] | None
    sample: Points
    """The first rows of every column, with NaN for what is no number."""
    cells: Callable[[int], list[str]]
    """The same rows of one column, as text."""
    blocks: Callable[[Wanted], Iterator[Block]]
    texts: set[int]
    doubtful: dict[int, str] = field(default_factory=dict)
    """Columns that could be text or numbers, each with the words that say why."""
    blanks: set[int] = field(default_factory=set)
    row_word: str = "row"
    notation: Notation = field(default_factory=Notation)
    percentages: set[int] = field(default_factory=set)
    fills: list[float] = field(default_factory=list)
    length: int | None = None
    """The number of rows, where the file states it."""

    @property
    def width(self) -> int:
        return int(self.sample.shape[1])

    def name(self, column: int) -> str:
        return self.header[column] if self.header else ""

    def title(self, column: int) -> str:
        """A column's name, or its position if it has none."""
        return self.name(column) or str(column)

    def place(self, line: int, column: int) -> str:
        name = quoted(self.name(column)) if self.name(column) else column
        return f"{self.row_word} {line}, column {name}"

    def find(self, name: ColumnName | None, option: str) -> int | None:
        if name is None or (name == NO_COLUMN and name not in (self.header or ())):
            return None
        return find_column(name, self.header, self.width, option)
