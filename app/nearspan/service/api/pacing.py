"""Answering a query's vectors within its request's time and a bounded memory."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic, thread_time

from starlette.requests import Request

from nearspan.core.control import Cancel, Control
from nearspan.core.fits import Fits
from nearspan.errors import Cancelled, LimitExceeded, NearspanError
from nearspan.service.api.errors import TooManyQueries
from nearspan.service.api.service import service_of
from nearspan.service.settings import GRACE_SECONDS

Fit = Callable[[slice, Control, float], Fits]
"""Fits some of the vectors within so many seconds in all."""

_PART_VALUES = 4_000_000  # that the search holds at a time
_VALUE_SECONDS = 1.5e-7  # to write one value of the reply
_QUICK_COUNT = 1000  # fewer vectors than this, needing fewer multiplications than below, are not timed first
_QUICK_WORK = 1e9
_SAMPLE_SECONDS = 0.05
_PARTS = 64  # for a query that may overrun: the first ones show whether it will
_PART_SECONDS = 0.1  # at least, so that starting a part costs little beside it
_OBSERVED_SECONDS = 1.0
_MARGIN = 1.5  # on a time that a sample foretold

LARGE_BYTES = 64 << 20
_large = threading.Lock()


@dataclass(frozen=True, slots=True)
class Load:
    """The size of a query."""

    count: int
    """Its vectors. The other figures are for each of them."""
    work: float
    """About the multiplications of forward selection."""
    held: int
    """The values that the search holds."""
    written: int
    """The values in the reply."""


def deadline_of(request: Request) -> float:
    """The limit runs from a request's arrival, so it covers the wait for a turn too."""
    arrived: float = request.scope["arrived"]
    return arrived + service_of(request).settings.max_request_seconds


def time_left(request: Request) -> float:
    return max(deadline_of(request) - monotonic(), 0.0)


def took_ms(request: Request) -> float:
    arrived: float = request.scope["arrived"]
    return round((monotonic() - arrived) * 1e3, 3)


def paced(fit: Fit, load: Load, control: Control, deadline: float, limit: float) -> Iterator[Fits]:
    """The fits of all the vectors, in parts. `deadline` is `limit` seconds after the request's arrival.

    Every vector gets forward selection at least. A query for which that would overrun is refused at once.
    """
    m = load.count
    step = max(_PART_VALUES // load.held, 1)
    if m <= step and m < _QUICK_COUNT and (m < 16 or m * load.work < _QUICK_WORK):
        yield fit(slice(None), control, max(deadline - monotonic(), 0.0))
        return
    fit(slice(1), control, 0.0)  # which may load or compile what the options need
    each = _least_seconds(fit, m, control.cancel, limit) / control.threads + load.written * _VALUE_SECONDS
    if m * each > limit / _PARTS:
        step = min(step, math.ceil(max(m / _PARTS, _PART_SECONDS / each)))
    watchdog = threading.Timer(deadline + GRACE_SECONDS - monotonic(), control.cancel.set)
    watchdog.start()
    overruns = 0.0
    try:
        for start in range(0, m, step):
            began, left = monotonic(), m - start
            if began + left * each > deadline + GRACE_SECONDS:
                raise _refusal(m, m * each, limit)
            seconds = max(deadline - began - _MARGIN * left * each, 0.0) * min(step / left, 1.0)
            yield fit(slice(start, start + step), control, seconds)
            overruns += max(monotonic() - began - seconds, 0.0)
            if overruns > _OBSERVED_SECONDS:  # the sample knew nothing of other work on the same cores
                each = overruns / (start + step)
    except Cancelled:
        if monotonic() < deadline:  # the client hung up
            raise
        raise _refusal(m, math.inf, limit) from None
    finally:
        watchdog.cancel()


@contextmanager
def large_turn(seconds: float) -> Iterator[None]:
    """Requests that may hold more than `LARGE_BYTES` of their own take turns, so that their memory does not add up."""
    if not _large.acquire(timeout=seconds):
        raise TooManyQueries(
            "Solves and selections on many points take turns, and this one's did not come within "
            "NEARSPAN_MAX_REQUEST_SECONDS. Try again shortly, or use a batch on a stored dataset."
        )
    try:
        yield
    finally:
        _large.release()


def _least_seconds(fit: Fit, m: int, cancel: Cancel, limit: float) -> float:
    """One thread's time for a vector that gets no time to spare, from ever larger samples."""
    count, before = 2, (0, 0.0)
    while True:
        start = thread_time()
        fit(slice(None, m // count * count, m // count), Control(1, cancel), 0.0)
        seconds = thread_time() - start
        if seconds / count * m < limit / 20:
            return seconds / count
        if 4 * count > m or (seconds > _SAMPLE_SECONDS and before[0]):  # the difference leaves out a call's overhead
            return max(seconds - before[1], 0.0) / (count - before[0])
        count, before = 4 * count, (count, seconds)


def _refusal(m: int, seconds: float, limit: float) -> NearspanError:
    if seconds <= limit:
        return TooManyQueries(
            f"The query waited so long for its turn that its {m:,} vectors cannot be answered within "
            "NEARSPAN_MAX_REQUEST_SECONDS. Try again shortly, or send the vectors as a batch."
        )
    need = f"would take about {seconds:,.0f} s, which is more" if math.isfinite(seconds) else "took more"
    return LimitExceeded(
        f"Even forward selection for these {m:,} vectors {need} than the {limit:g} s that a request has "
        "(NEARSPAN_MAX_REQUEST_SECONDS). Send the vectors as a batch, or split the request."
    )
