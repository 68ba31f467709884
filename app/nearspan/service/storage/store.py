"""The data directory with its datasets and jobs."""

from dataclasses import dataclass
from typing import Self

from nearspan.errors import NearspanError
from nearspan.service.settings import Settings
from nearspan.service.storage.datasets import Datasets
from nearspan.service.storage.directory import DataDirectory
from nearspan.service.storage.jobs import Jobs
from nearspan.service.storage.watch import DatasetWatch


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

    def sweep(self, watch: DatasetWatch | None = None) -> None:
        """Clear away what crashes left, and rebuild the indexes whose files have gone.

        A `watch` that is kept from one sweep to the next spares the datasets that have not changed.
        """
        watch = watch or DatasetWatch(self.directory)
        self.directory.sweep()
        self.jobs.tidy()
        for record in self.datasets.each(watch.changed()):
            name, version = record.name, record.current
            try:
                if self.datasets.has_spare_files(record):
                    watch.again(name)
                    self.datasets.prune(name)
                for index in version.indexes.values():
                    if index.status == "ready" and not self.directory.index(name, version.id, index.id).exists():
                        self.datasets.rebuild(name, version.id, index)
            except (NearspanError, OSError):  # deleted meanwhile, or the disk is full
                watch.again(name)
