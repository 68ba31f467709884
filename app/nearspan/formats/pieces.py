"""What each format hands to the reader: a file's numbers in pieces, one point or vector a row."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from nearspan.core.arrays import Bools, Floats, Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import closest, quoted
from nearspan.errors import InvalidOption, LimitExceeded
from nearspan.formats.model import ColumnName, Image, Reading, ReadLimits, ReadOptions, Role, Source

PIECE_BYTES = 2 << 20
_NAMES_BYTES, _NAME_BYTES, _PACKING = 32 << 20, 64, 20


@dataclass(frozen=True, slots=True)
class Request:
    source: Source
    options: ReadOptions
    limits: ReadLimits
    role: Role
    targets: tuple[str, ...] = ()
    """Labels to be taken out of the points as vectors. A file without labels then has positions for them."""
    spread: int | None = None
    """If given, about this many pieces will do, evenly spread through the file."""
    is_regression: bool = False
    """Whether the `targets` are to be fitted with free weights, so that categories are points too."""
    is_one_spectrum: bool = False
    """Whether the file is one of a folder's, which settles its layout."""

    @property
    def codes_categories(self) -> bool:
        return self.is_regression if self.options.categories is None else self.options.categories

    def check_names(self, characters: int, rows: int) -> None:
        """Refuse names out of all proportion to the file, as one long label on every row is once it is unpacked."""
        if characters > _NAMES_BYTES and self.limits.max_unpacked_bytes is not None:
            most = _NAMES_BYTES + _NAME_BYTES * rows + _PACKING * self.source.path.stat().st_size
            if characters > most:
                raise LimitExceeded(
                    f"The first {rows:,} rows have {characters:,} characters of names, above the limit of {most:,} "
                    "for a file of this size. Shorten them, or leave them out with `ignore_columns`."
                )

    def wants(self, start: float, stop: float) -> bool:
        """Whether to read the piece between two shares of the file."""
        return self.spread is None or math.floor(start * self.spread + 0.5) < math.floor(stop * self.spread + 0.5)

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Refuse the options among `names` that were given: none is ever ignored."""
        for name in names:
            if getattr(self.options, name) not in (None, []):
                raise InvalidOption(f"`{name}` does not apply {reason}. Leave it out.")


@dataclass(slots=True)
class Piece:
    values: Points
    """Writable, with NaN for what is missing or unreadable."""
    place: Callable[[int, int], str]
    """Words for where `values[row, column]` stands in the file."""
    labels: list[str] | None = None
    groups: list[str] | None = None
    faults: dict[int, str] = field(default_factory=dict)
    """For each row that could not be read, a sentence that says why."""
    done: float = 1.0


@dataclass(slots=True)
class Calibration:
    """What a file declares about its stored numbers."""

    fills: list[float] = field(default_factory=list)
    bad_bands: Bools | None = None
    gains: Floats | float = 1.0
    offsets: Floats | float = 0.0
    gains_name: str = ""
    divisor: float = 1.0
    """It applies only where there are no gains or offsets."""


@dataclass(slots=True)
class Contents:
    reading: Reading
    dimensions: Dimensions | None
    pieces: Iterator[Piece]
    image: Image | None = None
    calibration: Calibration = field(default_factory=Calibration)


def find_column(name: ColumnName, header: Sequence[str] | None, width: int, option: str) -> int:
    """The position that `name` means. A name in the header comes before a position spelt the same."""
    name = name.strip() if isinstance(name, str) else name
    if isinstance(name, str) and header is not None:
        for spell in (str.strip, lambda text: text.strip().casefold()):
            found = [place for place, title in enumerate(header) if spell(title) == spell(name)]
            if len(found) > 1:
                raise InvalidOption(
                    f"`{option}`: columns {found[0]} and {found[1]} are both named {name!r}. Give the position."
                )
            if found:
                return found[0]
    if str(name).isdecimal() and len(str(name)) < 10 and int(name) < width:
        return int(name)
    close = closest(str(name), header or ())
    names = f"a name ({listing(header)}) or " if header else ""
    cure = f"Did you mean {close!r}?" if close else f"Give {names}a position from 0 to {width - 1}."
    raise InvalidOption(f"`{option}`: there is no column {name!r}. {cure}")


def find_ignored(options: ReadOptions, header: Sequence[str] | None, width: int) -> set[int]:
    """The positions in `ignore_columns`, of which one entry may hold several between commas."""
    names: list[ColumnName] = []
    for name in options.ignore_columns or ():
        names += name.split(",") if isinstance(name, str) and name not in (header or ()) else [name]
    return {find_column(name, header, width, "ignore_columns") for name in names}


def listing(names: Sequence[object], most: int = 8) -> str:
    """The first few names, for a message."""
    return ", ".join(quoted(name) for name in names[:most]) + (", ..." if len(names) > most else "")
