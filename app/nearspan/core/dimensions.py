"""The names of a set of dimensions, with what their owner declares about them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from nearspan.core.names import as_names
from nearspan.errors import InvalidInput


class Dimensions(tuple[str, ...]):
    """A tuple of d names that also says what they measure. It serves wherever a list of dimension names does.

    It compares as the tuple of its names, so compare `declared()` too where that matters.

    Args:
        names: the d names.
        axis: the heading that declares the names to be places on a physical axis, such as "wavelength" or
            "Energy (keV)". Years, ids and bare numbers have none.
        unit: the unit of the names and of `widths`, such as "nm" or "Micrometers". It too declares an axis.
        widths: each band's full width at half maximum.
        columns: where a table has several text columns that could name the dimensions, the d cells of each.
    """

    axis: str | None
    unit: str | None
    widths: tuple[float, ...] | None
    columns: tuple[tuple[str, ...], ...]

    def __new__(
        cls,
        names: Iterable[Any],
        axis: str | None = None,
        unit: str | None = None,
        widths: Iterable[float] | None = None,
        columns: Iterable[Iterable[Any]] = (),
    ) -> Self:
        self = super().__new__(cls, as_names(names))
        self.axis, self.unit = axis or None, unit or None
        self.widths = None if widths is None else tuple(map(float, widths))
        self.columns = tuple(map(as_names, columns))
        if any(len(each) != len(self) for each in (self.widths, *self.columns) if each is not None):
            raise InvalidInput(f"There are {len(self)} dimensions. Give one width, and one cell a column, for each.")
        return self

    @classmethod
    def restore(cls, names: Iterable[str] | None, declared: Mapping[str, Any] | None) -> Self | None:
        """The dimensions from their stored names and `declared()`, which format 1 may lack."""
        return None if names is None else cls(names, **(declared or {}))

    def declared(self) -> dict[str, Any]:
        """All but the names, as the keywords that were given, fit for JSON."""
        return {name: value for name, value in vars(self).items() if value}

    def take(self, positions: Sequence[int]) -> "Dimensions":
        """The dimensions at some positions."""
        widths = self.widths and [self.widths[place] for place in positions]
        columns = [[column[place] for place in positions] for column in self.columns]
        return Dimensions([self[place] for place in positions], self.axis, self.unit, widths, columns)
