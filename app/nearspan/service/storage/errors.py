"""Why the store refused."""

import errno

from nearspan.errors import NearspanError


class NotFound(NearspanError):
    code = "not_found"


class DatasetNotFound(NotFound):
    code = "dataset_not_found"


class IndexNotFound(NotFound):
    code = "index_not_found"


class JobNotFound(NotFound):
    code = "job_not_found"


class Conflict(NearspanError):
    """The request is sound, but not in the present state."""

    code = "conflict"


class DatasetExists(Conflict):
    code = "dataset_exists"


class IndexNotReady(Conflict):
    code = "index_not_ready"


class JobNotFinished(Conflict):
    code = "job_not_finished"


class VersionMismatch(NearspanError):
    code = "version_mismatch"


class DiskFull(NearspanError):
    code = "disk_full"


class UnusableDirectory(NearspanError):
    code = "unusable_directory"


def disk_full(error: BaseException | None) -> DiskFull | None:
    """`DiskFull`, if a lack of space is `error` or among its causes."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return DiskFull("The data directory's disk is full. Delete datasets or jobs, or add space, and try again.")
        error = error.__cause__
    return None
