"""A call's threads, progress and cancelling, from the keywords that set them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from nearspan.core.control import Cancel, Control, Progress
from nearspan.core.cores import usable_cores
from nearspan.errors import InvalidOption

_NEVER = Cancel()


def controlled(
    threads: int | None, progress: Progress | bool | None, cancel: Cancel | None, doing: str
) -> AbstractContextManager[Control]:
    """`doing` is the title of the bar, if `progress` asks for one."""
    if threads is None:
        threads = usable_cores()
    elif not isinstance(threads, int | np.integer) or threads < 1:
        raise InvalidOption(f"`threads` must be a whole number from 1, not {threads!r}.")
    if not progress and cancel is None:
        return nullcontext(Control(int(threads), _NEVER))
    return _watched(int(threads), progress, cancel or Cancel(), doing)


@contextmanager
def _watched(threads: int, progress: Progress | bool | None, cancel: Cancel, doing: str) -> Iterator[Control]:
    if progress is True:
        from rich.console import Console
        from rich.progress import Progress as Bars

        with Bars(console=Console(stderr=True), transient=True) as bars:
            bar = bars.add_task(doing, total=1.0)
            yield Control(threads, cancel, lambda done: bars.update(bar, completed=done))
    else:
        control = Control(threads, cancel, progress or None)
        control.report(0.0)
        yield control
        control.report(1.0)
