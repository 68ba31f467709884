"""Why a file was refused."""

from nearspan.errors import InvalidInput


class UnreadableFile(InvalidInput):
    """The file is empty, cut short, damaged or of a kind that nearspan does not read."""

    code = "unreadable_file"


class AmbiguousFile(InvalidInput):
    """The file can be read in more than one way, and the message names the option that settles it."""

    code = "ambiguous_file"


class BadValue(InvalidInput):
    """A coordinate is infinite or no number, or a row has the wrong length."""

    code = "bad_value"


class MissingValue(InvalidInput):
    """A point lacks a coordinate."""

    code = "missing_value"
