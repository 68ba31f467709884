"""The one way that work is spread over threads. A failure, a cancel or Ctrl-C stops them all before it is raised."""

import threading
from collections.abc import Callable
from functools import partial

from nearspan.core.control import Cancel, Control

_POLL_SECONDS = 0.05


def in_threads(
    count: int, work: Callable[[int, Control], object], control: Control, done: Callable[[], float] | None = None
) -> None:
    """Run work(0, ...) here and work(1, ...) and so on in new threads, each with a control that it must obey.

    `done` gives the share of the whole that is finished. It is reported whenever this thread's work reports.
    """
    stop, threads = Cancel(), max(control.threads // count, 1)
    failures: list[BaseException] = []

    def look(_: float = 0.0) -> None:
        if failures:
            raise failures[0]
        (control if done else control.silent()).report(done() if done else 0.0)

    def assist(thread: int) -> None:
        try:
            work(thread, Control(threads, stop))
        except BaseException as error:
            failures.append(error)

    started = []
    try:
        for thread in range(1, count):
            started.append(threading.Thread(target=assist, args=(thread,), daemon=True))
            started[-1].start()
        work(0, Control(threads, control.cancel, look))
        for assistant in started:
            while assistant.is_alive():
                assistant.join(_POLL_SECONDS)
                look()
        look()
    finally:
        stop.set()
        for assistant in started:
            if assistant.is_alive():
                assistant.join()


def for_each(count: int, work: Callable[[int, Control], object], control: Control) -> None:
    """Run work(0, ...) to work(count - 1, ...) on the control's threads. Spare threads go to the items' controls."""
    threads = max(min(control.threads, count), 1)
    waiting, finished, under_way = iter(range(count)), [0] * threads, [0.0] * threads

    def note(thread: int, own: Control, share: float) -> None:
        under_way[thread] = finished[thread] + share
        own.report(share)

    def take_turns(thread: int, own: Control) -> None:
        for item in waiting:
            note(thread, own, 0.0)
            work(item, Control(own.threads, own.cancel, partial(note, thread, own)))
            note(thread, own, 1.0)
            finished[thread] += 1

    in_threads(threads, take_turns, control, lambda: sum(under_way) / max(count, 1))
