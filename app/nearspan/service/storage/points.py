"""Point sets and shards of vectors as checksummed files."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from nearspan.core import archive
from nearspan.core.arrays import Points
from nearspan.core.dimensions import Dimensions
from nearspan.core.names import Names, as_names
from nearspan.errors import DamagedFile
from nearspan.formats import Reading
from nearspan.library.inputs import read_dimensions, read_names, read_points
from nearspan.service.storage.records import Version


class PointSet(NamedTuple):
    """The first four arguments of `Index`."""

    points: Points
    labels: Names | None
    groups: Names | None
    dimensions: Names | None

    @classmethod
    def checked(cls, points: Any, labels: Any, groups: Any, dimensions: Any) -> Self:
        values = read_points(points).values
        n, d = values.shape
        return cls(
            values,
            read_names(labels, n, "labels", "points"),
            read_names(groups, n, "groups", "points"),
            read_dimensions(dimensions, d),
        )

    def version(self, reading: Reading | None = None) -> Version:
        """The same numbers and names give the same id, whatever file or precision they came in."""
        n, d = self.points.shape
        digest = hashlib.sha256(json.dumps([n, d, *self[1:]]).encode())
        if declared := self._declared():
            digest.update(json.dumps(declared, sort_keys=True).encode())
        for start in range(0, n, 4096):
            digest.update(np.ascontiguousarray(self.points[start : start + 4096], "<f8").data)
        return Version(
            id=digest.hexdigest()[:20],
            n=n,
            d=d,
            has_labels=self.labels is not None,
            group_count=len(set(self.groups or ())),
            has_dimensions=self.dimensions is not None,
            reading=reading,
        )

    def _declared(self) -> dict[str, Any]:
        return self.dimensions.declared() if isinstance(self.dimensions, Dimensions) else {}

    def save(self, path: Path) -> None:
        archive.write(path, {"names": self[1:], "declared": self._declared()}, {"points": self.points})

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            header, arrays = archive.read(path)
        except (DamagedFile, FileNotFoundError) as error:
            raise DamagedFile(f"The stored file {path.name} is damaged or missing. Upload its data again.") from error
        labels, groups, dimensions = (None if names is None else as_names(names) for names in header["names"])
        return cls(arrays["points"], labels, groups, Dimensions.restore(dimensions, header.get("declared")))
