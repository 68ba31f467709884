"""Changing a dataset's points, and then its indexes. Both run in child processes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nearspan.core import archive
from nearspan.core.control import Control
from nearspan.core.options import PointName
from nearspan.errors import DamagedFile
from nearspan.indexes import structure
from nearspan.library.catalog import Catalog
from nearspan.library.change import change_points
from nearspan.library.index import Index
from nearspan.service.settings import CORES
from nearspan.service.storage.points import PointSet
from nearspan.service.storage.records import IndexRecord, JobRecord, Version
from nearspan.service.storage.store import Store

_CHANGE = "change"  # the file in a build's input that says how its version came from another


def stage(
    control: Control,
    store: Store,
    name: str,
    base: Version,
    add: Mapping[str, Any] | None,
    remove: Sequence[PointName] | None,
    folder: Path,
) -> Version:
    """Write the changed points to `points` in the folder, and the input of their build to `input`."""
    old = PointSet.load(store.directory.points(name, base.id))
    added = ((add or {}).get(field) for field in PointSet._fields)
    changed = change_points(old.points, Catalog(base.n, old.labels, old.groups), old.dimensions, *added, remove)  # type: ignore[call-arg]
    store.settings.check("max_points", len(changed.points), "points", "Add fewer, or remove some.")
    new = old._replace(points=changed.points, labels=changed.labels, groups=changed.groups)
    new.save(folder / "points")
    (folder / "input").mkdir()
    archive.write(folder / "input" / _CHANGE, {"base": base.id}, {"kept": changed.kept})
    return new.version(base.reading).model_copy(update={"file_name": base.file_name, "read_options": base.read_options})


def changed_index(control: Control, store: Store, job: JobRecord, record: IndexRecord) -> Index | None:
    """The index, made from that of the version before. None if it should be built anew."""
    if not structure(record.kind).follows_changes():
        return None
    try:
        header, arrays = archive.read(store.directory.job(job.id).input / _CHANGE)
        before = store.datasets.get(job.dataset).current.indexes.get(record.id)
        if before is None or before.kind != record.kind:
            return None
        old = Index.load(store.directory.index(job.dataset, header["base"], record.id))
    except (DamagedFile, FileNotFoundError):
        return None
    kept, new = arrays["kept"], PointSet.load(store.directory.points(job.dataset, job.version))
    points, labels, groups = (None if part is None or len(part) == len(kept) else part[len(kept) :] for part in new[:3])
    return old.change(
        points,
        labels,
        groups,
        np.setdiff1d(np.arange(len(old)), kept, assume_unique=True),
        memory_limit=store.settings.max_index_bytes,
        threads=store.settings.worker_threads or CORES,
        progress=control.progress,
        cancel=control.cancel,
    )
