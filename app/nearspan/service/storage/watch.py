"""Noticing which datasets have changed, without reading those that have not."""

import os
import time
from contextlib import suppress

from nearspan.service.storage.directory import DataDirectory, dataset_name, folder_name

_SETTLED_NS = 3_000_000_000  # a file system's clock may be too coarse to tell apart two changes within this time


class DatasetWatch:
    """Every change to a dataset renames or deletes a file in its folder, and so moves the folder's time."""

    def __init__(self, directory: DataDirectory) -> None:
        self._folder = directory.root / "datasets"
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def changed(self) -> list[str]:
        """The datasets that may have been made, changed or deleted since the last call. At first, all of them."""
        stamps: dict[str, tuple[int, int] | None] = {}
        settled = time.time_ns() - _SETTLED_NS
        with os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    status = entry.stat()
                    stamps[entry.name] = (status.st_ino, status.st_mtime_ns) if status.st_mtime_ns < settled else None
        folders = [name for name, stamp in stamps.items() if stamp is None or stamp != self._stamps.get(name)]
        folders += self._stamps.keys() - stamps.keys()
        self._stamps = stamps
        return sorted(filter(None, map(dataset_name, folders)))

    def again(self, name: str) -> None:
        """Report a dataset at the next call too."""
        self._stamps[folder_name(name)] = None
