"""The JSON records that say what the data directory holds. A change to their fields is a change of format."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from nearspan.core.fits import Status
from nearspan.core.options import Family, IndexOptions, Kind, QueryOptions
from nearspan.errors import NearspanError
from nearspan.formats import Image, Reading, ReadOptions
from nearspan.service.storage.errors import Conflict, IndexNotFound
from nearspan.service.storage.selected import SelectedPoints

AUTO = "auto"  # the id of the index that every dataset has

IndexStatus = Literal["building", "ready", "failed"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


def now() -> datetime:
    return datetime.now(UTC)


class Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Problem(Record):
    """Why a request or a job failed."""

    code: str
    """A stable name for the kind of failure, such as invalid_option or dataset_not_found."""
    message: str
    """The cause and the cure."""

    @classmethod
    def of(cls, error: NearspanError) -> "Problem":
        return cls(code=error.code, message=str(error).encode(errors="replace").decode())


class IndexRecord(Record):
    id: str
    kind: Kind
    options: IndexOptions
    status: IndexStatus = "building"
    job: str = ""
    """The job that last built it, or builds it now."""
    bytes: int | None = None
    """Its size in memory, once it has been built."""
    error: Problem | None = None

    @property
    def is_given_up(self) -> bool:
        """Whether it is a further index whose first build failed. It is listed only to say why."""
        return self.id != AUTO and self.status == "failed" and self.bytes is None


class Version(Record):
    """One content of a dataset."""

    id: str
    """A digest of the points and their names."""
    n: int
    d: int
    group_count: int
    has_labels: bool
    has_dimensions: bool
    reading: Reading | None = None
    file_name: str | None = None
    read_options: ReadOptions | None = None
    created_at: datetime = Field(default_factory=now)
    indexes: dict[str, IndexRecord] = {}

    def index(self, id: str) -> IndexRecord:
        if id not in self.indexes:
            raise IndexNotFound(f"The dataset has no index {id!r}. Its indexes are {', '.join(self.indexes)}.")
        return self.indexes[id]


class DatasetRecord(Record):
    name: str
    current: Version
    pending: Version | None = None
    """A replacement, which becomes `current` when its indexes are built."""
    first_created_at: datetime | None = None
    """Older jobs of this name belong to a dataset that was deleted. The first release did not record it."""

    @property
    def versions(self) -> list[Version]:
        return [self.current] if self.pending is None else [self.current, self.pending]

    def being_replaced(self) -> Conflict:
        return Conflict(
            f"{self.name!r} is being changed or replaced. Wait for job {self.versions[-1].index(AUTO).job}."
        )


class Build(Record):
    """Build the indexes of a version that name this job."""

    kind: Literal["build"] = "build"


class Batch(Record):
    """Fit a file of vectors."""

    kind: Literal["batch"] = "batch"
    index_options: IndexOptions
    family: Family
    options: QueryOptions
    fitted_names: list[str] | None = None
    """The names of the columns of `fitted`, in a batch of the first release, whose shards lack them."""
    notes: list[str] = []
    image: Image | None = None
    """For a cube."""
    bands: list[str] | None = None
    """For a cube, unless they are too many: its maps' names, which the result needs even after the dataset has gone."""
    file_name: str
    read_options: ReadOptions
    select: int | None = None
    selection: SelectedPoints | None = None
    """With `select`. It is stored once, before the first shard, so that every shard is fitted by the same points."""
    rows: int | None = None
    """Vectors a shard. It is chosen once, so that a second attempt cuts the same shards."""
    shards: int | None = None
    """Known when the whole file has been cut into shards, like `reading`."""
    reading: Reading | None = None
    statuses: dict[Status, int] | None = None
    """How many vectors have each status, in the first `counted_shards`."""
    counted_shards: int = 0


class JobRecord(Record):
    id: str
    dataset: str
    version: str
    index: str
    work: Annotated[Build | Batch, Field(discriminator="kind")]
    status: JobStatus = "queued"
    error: Problem | None = None
    final_progress: float = 0.0
    """How far it had come when it ended."""
    attempts: dict[str, int] = {}
    """How often each unfinished task has been started."""
    created_at: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")
