"""The one exception tree. Each class has a stable `code`; each message names the cause and the cure."""

import re
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

_MENTION = re.compile(r"`(?:(points|vectors)\.)?([a-z][a-z_]*)(?:=([^`\s]+))?`")


class Mention(NamedTuple):
    """An option in a message, written there as `name` or `name=value`, or as `vectors.name` for one side's file."""

    side: str | None
    name: str
    value: str | None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


def spell(message: str, spelling: Callable[[Mention], str] = str) -> str:
    """A message with its options as an interface spells them."""
    return _MENTION.sub(lambda found: spelling(Mention(*found.groups())), message)


class NearspanError(Exception):
    """Base of every error that nearspan raises on purpose. Its message names options between backticks."""

    code: ClassVar[str] = "error"

    @property
    def template(self) -> str:
        """The message, with its options still marked for `spell`."""
        return super().__str__()

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that are at fault or would cure it, in the message's order."""
        return tuple(dict.fromkeys(name for _, name, _ in _MENTION.findall(self.template)))

    def within(self, place: str) -> Self:
        """The same error, said of a place such as a file."""
        return type(self)(f"{place}: {self.template}")

    def __str__(self) -> str:
        return spell(self.template)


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
