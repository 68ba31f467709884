"""A test mode for the search. It counts each rule's firings, guards every buffer, and can carry a known best set."""

from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from nearspan.core.arrays import Floats, Ints
from nearspan.search.rules import ACTIVITIES, EVENTS, Event

GUARD_BYTES = 128
POISON = 0xFF  # in every byte: NaN as a float and -1 as an integer, so that reading unset memory shows too


@dataclass
class Audit:
    known: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """A set's points, with n for the origin. Only for one vector on one thread."""
    known_distance: float = 0.0
    """Once the search has a fit this near, it may rule that set out."""
    guard: int = GUARD_BYTES
    events: Ints = field(default_factory=lambda: np.zeros(EVENTS, np.int64))
    work_on: Floats = field(default_factory=lambda: np.zeros(ACTIVITIES))
    lock: Lock = field(default_factory=Lock)

    def fired(self, event: Event) -> int:
        return int(self.events[event])


class AuditFailure(AssertionError):
    """The search has overrun a buffer, or ruled out the known set."""


def new_report(k: int) -> Ints:
    """The last event or -1 if nothing is wrong, then the node's base, padded with -1."""
    return np.full(k + 2, -1)


def read_report(report: Ints) -> None:
    if report[0] >= 0:
        base = report[1:][report[1:] >= 0].tolist()
        raise AuditFailure(f"The node with base {base} lost the known set. Its last event: {Event(report[0]).name}.")
