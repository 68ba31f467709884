"""Dataset records cached in Redis, for listing and describing without reading each from the volume."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from nearspan.errors import DamagedFile
from nearspan.service.storage.datasets import Datasets, parse_dataset
from nearspan.service.storage.directory import DATASET_RECORD, stamp
from nearspan.service.storage.errors import DatasetNotFound
from nearspan.service.storage.records import DatasetRecord


class Cache(Protocol):
    """A cache that may forget anything, and never fails."""

    async def recall(self, keys: Sequence[str]) -> list[bytes | None]: ...

    async def remember(self, values: Mapping[str, bytes]) -> None: ...


async def cached_records(datasets: Datasets, cache: Cache, names: Sequence[str]) -> list[DatasetRecord]:
    """The readable records among `names`. A key holds its file's stamp, so a changed record is a miss at once."""
    keys = {}
    for name in names:
        with suppress(FileNotFoundError):
            keys[name] = f"dataset:{name}:{stamp(datasets.directory.dataset(name) / DATASET_RECORD)}"
    records, missed = [], {}
    for (name, key), cached in zip(keys.items(), await cache.recall(list(keys.values())), strict=True):
        with suppress(DamagedFile):
            if cached is not None:
                records.append(parse_dataset(cached, name))
                continue
        with suppress(DatasetNotFound, DamagedFile):
            content = datasets.content(name)
            records.append(parse_dataset(content, name))
            missed[key] = content
    await cache.remember(missed)
    return records
