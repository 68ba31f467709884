"""What a caller gives the readers, and what it gets back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr, field_serializer

from nearspan.core.arrays import Ints, Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import Names
from nearspan.core.options import IndexOptions, Options
from nearspan.errors import LimitExceeded, spell
from nearspan.library.memory import check_memory

Format = Literal["delimited", "xlsx", "parquet", "json", "npy", "npz", "mat", "envi", "envi_plot", "geotiff", "folder"]
Layout = Literal["rows", "columns", "long"]
Role = Literal["points", "vectors"]
ColumnName = StrictStr | Annotated[StrictInt, Field(ge=0)]  # a name in the header, or a position from 0

NO_COLUMN = "none"


class ReadOptions(Options):
    """How to read a file. A column is given by its name in the header, or by its position from 0."""

    layout: Layout | None = None
    """Whether each point or vector is a row (the default) or a column, or the rows are long: item, dimension, value."""
    has_header: bool | None = None
    """Whether the first row holds names. By default the file settles it."""
    label_column: ColumnName | None = None
    """In rows and long: the column of labels, or none. By default the first text column."""
    group_column: ColumnName | None = None
    """The column of groups: in the table, or in the CSV beside an ENVI library."""
    dimension_column: ColumnName | None = None
    """In columns and long: the column that names the dimensions, or none. By default an axis, or the text columns."""
    ignore_columns: list[ColumnName] | None = None
    """Columns to leave out."""
    key: str | None = None
    """The sheet or array to read, in a file that has several."""
    drop_missing: Literal["points", "dimensions"] | None = None
    """Drop the points, or the dimensions, that have missing values."""
    skip_rows: int | None = Field(default=None, ge=0, le=1_000_000)
    """The number of lines above the table. By default titles and notes are recognised."""
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    """What separates the fields of a text file. By default the file settles it."""
    decimal_mark: Literal["point", "comma"] | None = None
    """The decimal mark of numbers written as text. The other mark may then separate thousands."""
    encoding: str | None = Field(default=None, max_length=40)
    """The encoding of a text file, such as cp1252 or shift_jis. By default UTF-8 or UTF-16."""
    scale: float | None = Field(default=None, gt=0)
    """Multiply the values by this, in place of any factor in the file."""
    no_data: Literal["none"] | float | None = None
    """The value that means missing, or none. By default the file's own, and one such as -9999 that stands apart."""
    categories: bool | None = None
    """In columns: true/false and category columns are points, coded as 0 and 1, rather than names."""

    @property
    def in_rows(self) -> bool:
        return self.layout in (None, "rows")


@dataclass(frozen=True, slots=True)
class Source:
    """A file on disk. The readers open these paths and no other, whatever the files say."""

    path: Path
    name: str
    """The name that its owner gave it, for messages and for its extension."""
    envi_header: Path | None = None
    groups_file: Path | None = None
    is_local: bool = False
    """Whether it is the caller's own file. Only then may GDAL open a GeoTIFF's sidecars, such as its .aux.xml."""
    parts: tuple["Source", ...] = ()
    """For a folder, or an upload of several files: the files, of one spectrum each."""


@dataclass(frozen=True, slots=True)
class ReadLimits:
    """Sizes past which a file is refused with `LimitExceeded`, before the memory is spent."""

    max_unpacked_bytes: int | None = None
    max_rows: int | None = None
    """The most points or vectors, in either layout."""
    max_columns: int | None = None
    """The most dimensions, in either layout."""
    max_index_bytes: int | None = None
    """For points: the most that their default index may take."""

    def check_bytes(self, size: int) -> None:
        _check(size, self.max_unpacked_bytes, "bytes when unpacked", "Split it")

    def check_shape(self, n: int, d: int) -> None:
        _check(n, self.max_rows, "points or vectors", "Split it")
        _check(d, self.max_columns, "dimensions", "Check its layout")

    def check_index(self, n: int, d: int) -> None:
        """For the whole file's shape: a part of it may get another kind of index, and a larger one."""
        if self.max_index_bytes is not None:
            check_memory(n, d, IndexOptions(), self.max_index_bytes)


def _check(size: int, limit: int | None, what: str, cure: str) -> None:
    if limit is not None and size > limit:
        raise LimitExceeded(
            f"The file has at least {size:,} {what}, above the limit of {limit:,}. {cure}, or raise the limit."
        )


class Reading(BaseModel):
    """How a file was read."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    format: Format
    layout: Layout = "rows"
    n: int = 0
    """The number of points or vectors."""
    d: int = 0
    """The number of dimensions."""
    key: str | None = None
    """The sheet or array that was read."""
    has_header: bool = False
    label_column: str | None = None
    group_column: str | None = None
    dimension_columns: list[str] = []
    """In columns and long: the columns that name the dimensions."""
    columns_left_out: list[str] = []
    """Columns that gave neither coordinates nor names."""
    dropped_points: int = 0
    """How many points drop_missing took out."""
    dropped_dimensions: int = 0
    """How many dimensions drop_missing took out."""
    bad_vectors: int = 0
    """How many vectors held a value that is no number, or too large. Each is answered with no_data."""
    scale: float | None = None
    """The scale option, if it was given."""
    notes: list[str] = []
    """What else was passed over or decided, in sentences."""

    @field_serializer("notes")
    def _spell_options(self, notes: list[str]) -> list[str]:
        """Notes mark their options as errors do, for the command line to spell."""
        return [*map(spell, notes)]


@dataclass(frozen=True, slots=True)
class Image:
    """The geometry of a cube, whose vectors are its pixels, line by line."""

    lines: int
    samples: int
    map_fields: dict[str, str] = field(default_factory=dict)
    """The ENVI header's fields that place the image on a map."""
    crs: str | None = None
    """A GeoTIFF's coordinate reference system, as WKT."""
    transform: tuple[float, ...] | None = None
    """A GeoTIFF's a, b, c, d, e, f: a pixel's corner is at x = a sample + b line + c, y = d sample + e line + f."""


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Points or vectors with their names. In vectors, NaN marks a missing value; no value is infinite."""

    values: Points
    labels: Names | None
    groups: Names | None
    dimensions: Dimensions | None
    reading: Reading
    """In a stream, the reading so far: the last chunk's covers the file."""
    image: Image | None = None
    kept: Ints | None = None
    """After dropping dimensions, the positions that those left had in the file."""
    done: float = 1.0
    """In a stream, about what share of the file ends with this chunk."""
