"""The names of the vectors' dimensions in a request, with all that a file can declare about them."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from nearspan.core.dimensions import Dimensions
from nearspan.core.options import Options
from nearspan.library.pairing.sides import MOST_COLUMNS
from nearspan.service.api.datasets import NameList


class Declared(Options):
    """What the dimensions' names measure. Pairing converts and resamples by it."""

    axis: str | None = None
    """The heading that makes the names places on a physical axis, such as wavelength or Energy (keV)."""
    unit: str | None = None
    """The unit of the names and of the widths, such as nm."""
    widths: list[Annotated[float, Field(ge=0, le=1e100)]] | None = Field(default=None, fail_fast=True)
    """Each band's full width at half maximum."""
    columns: list[NameList] | None = Field(default=None, max_length=MOST_COLUMNS, fail_fast=True)
    """Where a table has several text columns that could name the dimensions, the cells of each."""


class VectorDimensions(Options):
    dimensions: NameList | None = None
    """The names of the vectors' coordinates, to match with the points'."""
    declared: Declared | None = None
    """With `dimensions`: what they measure, as a preview gives it."""

    @model_validator(mode="after")
    def _need_names(self) -> Self:
        if self.declared is not None and self.dimensions is None:
            raise ValueError("`declared` describes `dimensions`. Give those too, or leave it out")
        return self

    def described(self) -> Dimensions | NameList | None:
        """The library's `dimensions`."""
        if self.declared is None:
            return self.dimensions
        return Dimensions(self.dimensions or (), **self.declared.model_dump(exclude_none=True))


def declared_by(dimensions: Dimensions | None) -> dict[str, Any] | None:
    """The fields of `Declared`, or None if the names are all that there is."""
    declared = {} if dimensions is None else dimensions.declared()
    return {name: value[:MOST_COLUMNS] if name == "columns" else value for name, value in declared.items()} or None
