"""An ENVI header, and what it says of the bands: their names, widths, fill value and factors."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearspan.core.arrays import Floats
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import quoted
from nearspan.formats import axes
from nearspan.formats.errors import UnreadableFile
from nearspan.formats.model import ReadOptions
from nearspan.formats.notation import text_of
from nearspan.formats.pieces import Calibration, Request
from nearspan.formats.text import open_text

_FIELD = re.compile(r"^([^=\n;]+)=(?:\s*(\{[^}]*\}?))?(.*)", re.MULTILINE)
_SEPARATORS = (",", r",[ \t]*\n", r",(?![^()]{0,200}\))", " , ", ", ", r",(?! )")  # a name may hold a comma of its own
_MAP_FIELDS = (
    "map info",
    "coordinate system string",
    "projection info",
    "geo points",
    "pixel size",
    "rpc info",
    "x start",
    "y start",
)
_TABLE_OPTIONS = ("key", "skip_rows", "delimiter", "decimal_mark", "dimension_column", "label_column", "ignore_columns")


def table_options(options: ReadOptions) -> list[str]:
    """The options that do not apply to data that a header describes."""
    return [*_TABLE_OPTIONS, *["has_header"] * bool(options.has_header), *["layout"] * (not options.in_rows)]


@dataclass(frozen=True, slots=True)
class Header:
    fields: dict[str, str]
    """The values that are not empty, as written, by their names in lower case."""

    @classmethod
    def read(cls, request: Request) -> Self:
        path = request.source.envi_header
        if path is None:
            return cls({})
        request.limits.check_bytes(path.stat().st_size)
        with open_text(path, request.options.encoding) as file:
            text = file.read()
        found = {" ".join(name.lower().split()): braced or bare.strip() for name, braced, bare in _FIELD.findall(text)}
        if not text.lstrip().startswith("ENVI") or any(each[:1] == "{" and each[-1] != "}" for each in found.values()):
            raise UnreadableFile(
                "The header does not start with ENVI, or a brace in it is not closed. Give the data's whole .hdr file."
            )
        return cls({name: value for name, value in found.items() if value.strip("{} \t\n")})

    def text(self, name: str, default: str = "") -> str:
        return self.fields.get(name, default).removeprefix("{").removesuffix("}").strip()

    def whole(self, name: str, default: str = "") -> int:
        value = self.text(name, default)
        if not value.isdecimal():
            raise UnreadableFile(f"The ENVI header needs a whole number for {name!r}, and has {quoted(value or None)}.")
        return int(value)

    def items(self, name: str, count: int) -> list[str] | None:
        """A list's items, if there is a way to make them `count`."""
        for separator in _SEPARATORS if name in self.fields else ():
            for text in (self.text(name), self.text(name).removesuffix(",")):
                if len(items := re.split(separator, text)) == count:
                    return [text_of(re.sub(r"\s*\n\s*", " ", item)) for item in items]
        return None

    def required_items(self, name: str, count: int) -> list[str]:
        items = self.items(name, count)
        if items is None:
            listed = self.text(name).count(",") + 1
            raise UnreadableFile(f"The ENVI header lists {listed} {name!r} where it needs {count}. Correct the list.")
        return items

    def numbers(self, name: str, count: int, default: float = np.nan) -> Floats:
        if name not in self.fields:
            return np.full(count, default)
        try:
            return np.array(self.required_items(name, count), np.float64)
        except UnreadableFile:
            raise
        except ValueError as error:
            raise UnreadableFile(f"The ENVI header needs numbers for {name!r} ({error}). Correct it.") from None

    def dimensions(self, d: int, notes: list[str], by_band_names: bool = True) -> Dimensions | None:
        if "wavelength" in self.fields:
            widths = self.items("fwhm", d)
            return spectral_axis(self.numbers("wavelength", d), self.text("wavelength units"), widths)
        if not by_band_names or "band names" not in self.fields:
            return None
        names = self.items("band names", d)
        if names is None:
            notes.append(f"Passed over the header's band names, which do not part into {d}.")
        return axes.named(names or ())

    def calibration(self, d: int) -> Calibration:
        """The gains to reflectance come before those to radiance, which come before the scale factor."""
        has_reflectance = {"data reflectance gain values", "data reflectance offset values"} & set(self.fields)
        kind = "data reflectance" if has_reflectance else "data"
        fill = float(self.numbers("data ignore value", 1)[0])
        return Calibration(
            fills=[] if np.isnan(fill) else [fill],
            bad_bands=self.numbers("bbl", d, 1) == 0,
            gains=self.numbers(f"{kind} gain values", d, 1),
            offsets=self.numbers(f"{kind} offset values", d, 0),
            gains_name=f"header's {kind} gain and offset values",
            divisor=float(self.numbers("reflectance scale factor", 1, 1)[0]) or 1.0,
        )

    def map_fields(self) -> dict[str, str]:
        return {name: " ".join(self.fields[name].split()) for name in _MAP_FIELDS if name in self.fields}


def spectral_axis(centres: Floats, unit: str, widths: list[str] | None) -> Dimensions | None:
    names = [np.format_float_positional(centre, trim="-") for centre in centres]
    if unit.lower() == "index":
        return axes.named(names)
    return axes.named(names, "wavelength", None if unit.lower() == "unknown" else unit, axes.read_widths(widths))
