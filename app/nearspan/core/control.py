"""Cancelling long work, and reporting how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nearspan.errors import Cancelled

Progress = Callable[[float], object]


class Cancel:
    """A switch that any thread may set to stop a build or a query, which then raises `Cancelled`."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)  # an array, so that compiled code can watch it

    def set(self) -> None:
        self.flag[0] = 1

    def is_set(self) -> bool:
        return bool(self.flag[0])


@dataclass(frozen=True, slots=True)
class Control:
    """What running work needs from its caller."""

    threads: int = 1
    cancel: Cancel = field(default_factory=Cancel)
    progress: Progress | None = None

    def report(self, done: float) -> None:
        """Tell the caller that the share `done` (0 to 1) is finished. Raises `Cancelled` if it asked to stop."""
        if self.cancel.is_set():
            raise Cancelled("The work was cancelled.")
        if self.progress is not None:
            self.progress(done)

    def part(self, start: float, end: float) -> "Control":
        """The control for a step that covers `start` to `end` of the whole."""
        whole = self.progress
        if whole is None:
            return self
        return Control(self.threads, self.cancel, lambda done: whole(start + done * (end - start)))

    def silent(self) -> "Control":
        """The control for an inner step whose progress is not worth reporting."""
        return Control(self.threads, self.cancel)
