"""The data directory with its datasets and jobs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from nearspan.errors import NearspanError
from nearspan.service.settings import Settings
from nearspan.service.storage.datasets import Datasets
from nearspan.service.storage.directory import DataDirectory
from nearspan.service.storage.jobs import Jobs


@dataclass(frozen=True)
class Store:
    settings: Settings
    directory: DataDirectory
    jobs: Jobs
    datasets: Datasets

    @classmethod
    def open(cls, settings: Settings) -> Self:
        directory = DataDirectory.open(settings.data_dir)
        directory.sweep()
        jobs = Jobs(directory)
        return cls(settings, directory, jobs, Datasets(directory, jobs, settings.max_index_bytes))

    def sweep(self) -> None:
        """Clear away what crashes left, and rebuild the indexes whose files have gone."""
        self.directory.sweep()
        self.jobs.tidy()
        for record in self.datasets.each():
            name, version = record.name, record.current
            with suppress(NearspanError):  # deleted meanwhile
                self.datasets.prune(name)
                for index in version.indexes.values():
                    if index.status == "ready" and not self.directory.index(name, version.id, index.id).exists():
                        self.datasets.rebuild(name, version.id, index)
