"""The data directory: its paths, its lock, and the steps by which things appear in it and leave it whole."""

import fcntl
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeVar
from uuid import uuid4

from pydantic import ValidationError

from nearspan.core.archive import publish, sync_directory
from nearspan.errors import DamagedFile
from nearspan.service.storage.errors import UnusableDirectory, disk_full
from nearspan.service.storage.records import Record

FORMAT = 1
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"  # of a dataset, an index or a job: never a path
DATASET_RECORD = "dataset.json"

_FOLDERS = ("datasets", "jobs", "unfinished", "tmp")
_RESERVE_BYTES = 256 << 10
_held = threading.local()

R = TypeVar("R", bound=Record)


class _Marker(Record):
    format: int
    id: str


class JobPaths(NamedTuple):
    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "job.json"

    @property
    def input(self) -> Path:
        """A batch's file as it came, until it has been cut into shards. For a build, the change that it follows."""
        return self.folder / "input"

    @property
    def vectors(self) -> Path:
        """The shards that wait to be fitted."""
        return self.folder / "vectors"

    @property
    def fits(self) -> Path:
        return self.folder / "fits"

    @property
    def running(self) -> Path:
        """A file for each running task, which holds its progress and is touched while its worker lives."""
        return self.folder / "running"


@dataclass(frozen=True)
class DataDirectory:
    root: Path
    id: str
    """Tells this directory's queue from another's on the same Redis."""

    @classmethod
    def open(cls, root: Path) -> Self:
        """Open the directory, or create it. Refuses one that holds someone else's files under our names."""
        root = root.absolute()
        path = root / "nearspan.json"
        try:
            root.mkdir(parents=True, exist_ok=True)
            with cls(root, "").lock():
                if not path.exists():
                    if taken := [name for name in (*_FOLDERS, "reserve") if (root / name).exists()]:
                        raise UnusableDirectory(
                            f"{root} holds {taken[0]!r} but no nearspan.json, so it is not a data directory. "
                            "Set NEARSPAN_DATA_DIR to a new or empty one."
                        )
                    write_record(path, _Marker(format=FORMAT, id=uuid4().hex[:12]))
                marker = parse_record(_Marker, path.read_bytes(), path.name)
                if marker.format > FORMAT:
                    raise UnusableDirectory(f"{root} has format {marker.format}, from a later nearspan. Upgrade.")
                for name in _FOLDERS:
                    (root / name).mkdir(exist_ok=True)
                sync_directory(root)
        except OSError as error:
            raise UnusableDirectory(
                f"{root} cannot be the data directory ({error.strerror}). Set NEARSPAN_DATA_DIR to a writable one."
            ) from error
        return cls(root, marker.id)

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    def dataset(self, name: str) -> Path:
        return self.root.joinpath("datasets", folder_name(name))

    def points(self, name: str, version: str) -> Path:
        return self.dataset(name) / f"{version}.points"

    def index(self, name: str, version: str, index: str) -> Path:
        return self.dataset(name) / f"{version}.{_safe(index)}.index"

    def job(self, id: str) -> JobPaths:
        return JobPaths(self.root.joinpath("jobs", _safe(id)))

    def unfinished(self, id: str) -> Path:
        """An empty file that exists from before a job's record until after its end has been tidied."""
        return self.root.joinpath("unfinished", _safe(id))

    def dataset_names(self) -> list[str]:
        return sorted(filter(None, map(dataset_name, listing(self.root / "datasets"))))

    def job_ids(self, unfinished: bool = False) -> list[str]:
        """Oldest first."""
        names = listing(self.root / ("unfinished" if unfinished else "jobs"))
        return sorted(name for name in names if re.fullmatch(NAME, name))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Shut out every other thread and process that changes records. It may be nested, and dies with its holder."""
        if getattr(_held, "root", None) == self.root:
            yield
            return
        with (self.root / ".lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            _held.root = self.root
            try:
                yield
            finally:
                _held.root = None

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A private folder in which to prepare files. It goes when the block ends, or in `sweep` after a crash."""
        folder = self.tmp / uuid4().hex
        folder.mkdir()
        try:
            with (folder / ".lock").open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def withdraw(self, folder: Path) -> Path:
        """Take a folder out of sight in one step. Returns where it went, for the caller to delete outside the lock."""
        hidden = self.tmp / uuid4().hex
        move(folder, hidden)
        sync_directory(folder.parent)
        return hidden

    def sweep(self, age: float = 5.0) -> None:
        """Delete the staging folders that no living process holds, and restore the reserve."""
        for name in listing(self.tmp):
            folder = self.tmp / name
            with suppress(OSError):  # in use, or just deleted by its owner
                if time.time() - folder.stat().st_mtime >= age:
                    with suppress(FileNotFoundError), (folder / ".lock").open("r+") as file:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
        reserve = self.root / "reserve"
        if not reserve.exists() and shutil.disk_usage(self.root).free > 2 * _RESERVE_BYTES:
            with suppress(OSError):
                reserve.write_bytes(os.urandom(_RESERVE_BYTES))

    def update(self, path: Path, record: Record) -> None:
        """Rewrite a record. On a full disk it takes the reserve's space, so that a job can still say why it failed."""
        try:
            write_record(path, record)
        except OSError as error:
            if disk_full(error) is None:
                raise
            (self.root / "reserve").unlink(missing_ok=True)
            write_record(path, record)


def folder_name(dataset: str) -> str:
    """A capital is spelt as ^ and its small letter, because some file systems do not tell the two apart."""
    return re.sub("[A-Z]", lambda letter: f"^{letter[0].lower()}", _safe(dataset))


def dataset_name(folder: str) -> str | None:
    """None for a folder that is no dataset's."""
    name = re.sub(r"\^(.)", lambda letter: letter[1].upper(), folder)
    return name if re.fullmatch(NAME, name) else None


def write_record(path: Path, record: Record) -> None:
    with publish(path) as file:
        file.write(record.model_dump_json().encode())
        file.flush()
        os.utime(file.fileno(), ns=(time.time_ns(),) * 2)  # finer than the kernel's own clock: see `stamp`


def parse_record(model: type[R], content: bytes, what: str) -> R:
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        raise DamagedFile(f"The record of {what} is damaged. Restore it from a backup, or delete it.") from error


def stamp(path: Path) -> str:
    """Differs between any two writings of a record."""
    status = path.stat()
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"


def move(source: Path, target: Path) -> None:
    """Rename durably. The source's contents must have been synced."""
    source.replace(target)
    sync_directory(target.parent)


def listing(folder: Path) -> list[str]:
    """The finished entries of a folder, which may have just been deleted."""
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
    except FileNotFoundError:
        return []


def _safe(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} cannot name a file")
    return name
