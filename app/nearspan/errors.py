"""The one exception tree. Each class has a stable `code`; each message names the cause and the cure."""

from typing import ClassVar


class NearspanError(Exception):
    """Base of every error that nearspan raises on purpose."""

    code: ClassVar[str] = "error"


class InvalidInput(NearspanError, ValueError):
    """Points, vectors or their names cannot be used as given."""

    code = "invalid_input"


class InvalidOption(InvalidInput):
    """An option is unknown, out of range, or cannot be honoured together with the others."""

    code = "invalid_option"


class DimensionMismatch(InvalidInput):
    """The vectors' dimensions cannot be matched with the points'."""

    code = "dimension_mismatch"


class LimitExceeded(NearspanError, ValueError):
    """The work would pass a stated limit, so it was not started."""

    code = "limit_exceeded"


class DamagedFile(NearspanError):
    """A file that nearspan wrote fails its checksums, or is not such a file."""

    code = "damaged_file"


class Cancelled(NearspanError):
    """The caller cancelled the work."""

    code = "cancelled"
