"""The demo library: 313 reflectance spectra from earthlib. NOTICE.md has its credit and licence."""

import json
import shlex
from pathlib import Path

import numpy as np

from nearspan.service.storage.errors import DatasetExists
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import JobRecord
from nearspan.service.storage.store import Store

NAME = "demo"
_MIXTURE = {"bare": 0.5, "vegetation": 0.3, "built": 0.2}  # of one spectrum from each of these groups


def library() -> PointSet:
    with np.load(Path(__file__).with_name("earthlib.npz")) as arrays:
        return PointSet.checked(*(arrays[name] for name in PointSet._fields))


def install(store: Store) -> JobRecord:
    """Store the library as a dataset, and return the job that builds its index."""
    points = library()
    with store.directory.staging() as folder:
        points.save(folder / "points")
        try:
            return store.datasets.put(NAME, points.version(), folder / "points", replace=False)[1]
        except DatasetExists:
            raise DatasetExists(
                f"The data directory has a dataset of its own named {NAME!r}. "
                "Start without --demo, or set another NEARSPAN_DATA_DIR."
            ) from None


def invitation(url: str, needs_key: bool) -> str:
    """A request to try: a mixture of three spectra, rounded as a sensor would round it."""
    points, labels, groups, _ = library()
    assert labels is not None
    assert groups is not None
    shares = {groups.index(group): share for group, share in _MIXTURE.items()}
    vector = np.array(list(shares.values())) @ points[list(shares)]
    body = json.dumps({"k": 3, "vectors": [vector.round(3).tolist()]}, separators=(",", ":"))
    recipe = " + ".join(f"{share} {labels[place]}" for place, share in shares.items())
    key = ' -H "Authorization: Bearer $NEARSPAN_API_KEY"' if needs_key else ""
    return (
        f"\nThe dataset {NAME!r} holds {len(points)} spectra from earthlib (C. Anderson, MIT licence).\n"
        f"This request unmixes {recipe}:\n\n"
        f"curl {shlex.quote(f'{url}/v1/datasets/{NAME}/query/simplex')}{key} "
        f"-H 'Content-Type: application/json' -d {shlex.quote(body)}\n"
    )
