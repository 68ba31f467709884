"""Pydantic's findings, in the words of the other errors."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from nearspan.core.names import closest, counted, quoted

_MOST_SENTENCES = 3
_SIDE_OF_A_UNION = re.compile(r"\.(int|float|str|constrained-\w+|literal\[.*\])$")

# What a value must be, by the type of the finding or, failing that, by the type's first word.
_NEEDS = {
    "greater_than": "above {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "below {lt}",
    "less_than_equal": "at most {le}",
    "finite_number": "finite",
    "literal_error": "{expected}",
    "string_too_short": "text of at least {min_length}",
    "string_too_long": "text of at most {max_length}",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
    "timezone_aware": "a time with its zone, such as 2030-01-31T12:00:00Z",
    "datetime": "a time, such as 2030-01-31T12:00:00Z",
    "byte": "a number of bytes, or such as 500MB or 2GiB",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "string": "text",
    "list": "a list",
    "model": "an object, with its fields by name",
    "json": "JSON ({error})",
}


def explain(findings: Iterable[Mapping[str, Any]], known: Iterable[str]) -> str:
    """Word the first few for a user. `known` are the names to suggest for a misspelt one."""
    by_place: dict[str, list[Mapping[str, Any]]] = {}
    for finding in findings:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in finding["loc"]).lstrip(".")
        place = _SIDE_OF_A_UNION.sub("", place)
        if place not in by_place and len(by_place) == _MOST_SENTENCES:
            break
        by_place.setdefault(place, []).append(finding)
    return " ".join(_sentence(place, own, list(known)) for place, own in by_place.items())


def _sentence(place: str, findings: list[Mapping[str, Any]], known: list[str]) -> str:
    """A place has one finding for each side of its union."""
    first, marked = findings[0], re.sub(r"^[a-z][a-z_]*\b", r"`\g<0>`", place)
    if first["type"] == "extra_forbidden":
        close = closest(place, known)
        cure = f"Did you mean {close!r}?" if close else f"The options are {', '.join(known)}."
        return f"Unknown option {quoted(place)}. {cure}"
    if first["type"] == "missing":
        return f"{marked} is required."
    if needs := dict.fromkeys(filter(None, map(_need, findings))):
        if "a number" in needs:
            needs.pop("a whole number", None)
        return f"{marked or 'The value'} must be {' or '.join(needs)}."
    reason = first["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{marked}: {reason}." if place else f"{reason}."


def _need(finding: Mapping[str, Any]) -> str | None:
    kind = finding["type"]
    if kind == "value_error":
        return "a file" if "Expected UploadFile" in finding["msg"] else None
    if kind == "string_pattern_mismatch" or (need := _NEEDS.get(kind) or _NEEDS.get(kind.partition("_")[0])) is None:
        return None
    limits = dict(finding.get("ctx", {}))
    for name, limit in limits.items():
        if name.endswith("_length") and limit is not None:
            limits[name] = counted(limit, "character" if kind.startswith("string") else "item")
        elif isinstance(limit, int | float):
            limits[name] = f"{limit:,.15g}"
    return need.format(**limits)
