"""Users' names for points, groups and dimensions: keeping them writable, and finding one that was mistyped."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

Names = tuple[str, ...]

_LONGEST_COMPARED = 100  # characters: difflib's time grows with their square or more
_MOST_COMPARED = 200_000  # characters in all


def as_names(names: Iterable[Any]) -> Names:
    """Each as text that UTF-8 can hold: a lone surrogate, as from a file name's stray byte, becomes its escape."""
    texts = tuple(map(str, names))
    if all(map(str.isascii, texts)):
        return texts
    return tuple(text.encode(errors="backslashreplace").decode() for text in texts)


def quoted(value: object) -> str:
    """A name, or a value from a file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 62 else f"{text[:58]}...{text[-1]}"


def counted(number: int, noun: str) -> str:
    """Such as "1 point" or "1,200 points"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def closest(name: str, known: Sequence[str]) -> str | None:
    """The known name that `name` may be a slip for, found in a bounded time."""
    if len(name) > _LONGEST_COMPARED:
        return None
    candidates = [each for each in known[: _MOST_COMPARED // max(len(name), 20)] if len(each) <= 2 * len(name) + 4]
    return next(iter(get_close_matches(name, candidates, 1)), None)
