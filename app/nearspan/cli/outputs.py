"""Where `fit` writes, checked before any work is done."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nearspan import formats
from nearspan.cli.display import print_table
from nearspan.core.fits import Fits
from nearspan.errors import InvalidOption
from nearspan.formats import ResultFormat
from nearspan.formats.writers.georeference import check_geotiff
from nearspan.formats.writers.maps import MAP_EXTENSIONS, map_paths
from nearspan.formats.writers.results import check_wide

_TABLES: dict[str, ResultFormat] = {".csv": "csv", ".parquet": "parquet", ".npz": "npz"}
_PICTURES = (".png", ".svg", ".pdf", ".jpg")
_STANDARD_OUTPUT = Path("-")


@dataclass(frozen=True)
class Outputs:
    table: Path | None
    maps: Path | None
    plot: Path | None
    index: Path | None
    wide: bool
    shade_normalise: bool

    @classmethod
    def choose(
        cls, paths: Sequence[Path], plot: Path | None, index: Path | None, wide: bool, shade_normalise: bool
    ) -> "Outputs":
        tables = [path for path in paths if path.suffix.lower() in _TABLES or path == _STANDARD_OUTPUT]
        maps = [path for path in paths if path.suffix.lower() in MAP_EXTENSIONS]
        if len(tables) > 1 or len(maps) > 1 or len(tables + maps) < len(paths):
            raise InvalidOption(
                f"-o takes one table ({', '.join(_TABLES)}, or - for CSV on standard output) "
                f"and, for an image cube, one file of maps ({', '.join(MAP_EXTENSIONS)})."
            )
        if plot is not None and plot.suffix.lower() not in _PICTURES:
            raise InvalidOption(f"--plot takes a file that ends in one of {', '.join(_PICTURES)}.")
        if wide and not paths:
            tables = [_STANDARD_OUTPUT]
        check_wide(_TABLES.get(tables[0].suffix.lower(), "csv") if tables else None, wide)
        if maps and MAP_EXTENSIONS[maps[0].suffix.lower()] == "tif":
            check_geotiff()
        return cls(next(iter(tables), None), next(iter(maps), None), plot, index, wide, shade_normalise)

    @property
    def files(self) -> list[Path]:
        paths = [self.table, *(map_paths(self.maps) if self.maps else ()), self.plot, self.index]
        return [path for path in paths if path is not None and path != _STANDARD_OUTPUT]

    def check(self, inputs: Iterable[Path]) -> None:
        """Refuse to write over an input or its sidecars, or where writing would fail after the work."""
        sources = [*map(formats.local_source, inputs)]
        sources += [part for each in sources for part in each.parts]
        kept = [path for each in sources for path in (each.path, each.envi_header, each.groups_file) if path]
        for path in self.files:
            if path.exists() and any(path.samefile(each) for each in kept):
                raise InvalidOption(f"{path} is one of the inputs, and would be overwritten. Choose another name.")
            if [each.resolve() for each in self.files].count(path.resolve()) > 1:
                raise InvalidOption(f"{path} is named for two outputs. Give each its own name.")
            if (path.exists() and not path.is_file()) or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
                raise InvalidOption(f"{path} cannot be written. Name a file in a folder that exists and is writable.")

    def write_table(self, chunks: Iterable[Fits]) -> None:
        """Consume the fits: into the table file or, with no `-o` at all, onto the screen."""
        if self.table is not None and self.table.suffix.lower() != ".npz":
            _start_arrow_without_pandas()
        if self.table == _STANDARD_OUTPUT:
            formats.write_fits_to(sys.stdout.buffer, "csv", chunks, wide=self.wide)
        elif self.table is not None:
            formats.write_fits(self.table, _TABLES[self.table.suffix.lower()], chunks, wide=self.wide)
        elif self.maps is None:
            print_table(chunks)
        else:
            for _ in chunks:
                pass


def _start_arrow_without_pandas() -> None:
    """Arrow looks for pandas once, at its first array. Importing it would take longer than a small fit's own work."""
    import pyarrow as pa

    sys.meta_path.insert(0, _NoPandas)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(_NoPandas)


class _NoPandas:
    @staticmethod
    def find_spec(fullname: str, path: object = None, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(name=fullname)
