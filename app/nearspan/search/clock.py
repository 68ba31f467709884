"""Counting work, and stopping for a deadline, a cancel or Ctrl-C.

Every choice in the search rests on counted work and never on the clock, so a search that ends by itself is repeatable.
Work is in rough nanoseconds, as `costs.py` estimates it.
"""

from nearspan.jit.arena import Arena, integers, new, reals
from nearspan.jit.compiler import inline, kernel
from nearspan.jit.interpreter import handler_raised, now
from nearspan.jit.memory import Integers, Reals, Struct
from nearspan.search.rules import ACTIVITIES, EVENTS, Activity, Event

RUNNING, OUT_OF_TIME, OUT_OF_WORK, OUT_OF_BOUNDS, TOO_COARSE, CANCELLED, SIGNALLED = range(7)

GRACE = 60_000.0  # the work that even a limit of 0 allows: enough for a fair answer
SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05
_BETWEEN_LOOKS = 20_000.0


class Clock(Struct):
    work: float
    next_look: float  # the work at which to read the clock again
    work_limit: float
    patience: float  # a limit on work that holds while the best fit breaks a bound
    deadline: float
    next_signal_check: float  # infinite off the main thread
    cancel: Integers  # the caller's flag
    enough: Reals  # the work after which this thread's result can no longer matter to its call
    stopped: int
    # Tallies over all of a call's vectors, for an audit.
    work_on: Reals  # each activity
    events: Integers
    last_event: int


@kernel
def new_clock(arena: Arena) -> Clock:
    clock = new(arena, Clock, 1)
    clock.work_on, clock.events = reals(arena, ACTIVITIES), integers(arena, EVENTS)
    return clock


@kernel
def look(clock: Clock) -> None:
    """Set `clock.stopped` if there is a reason to stop."""
    clock.next_look = clock.work + _BETWEEN_LOOKS
    if clock.stopped >= CANCELLED:
        return
    time = now()
    if time >= clock.next_signal_check:
        clock.next_signal_check = time + SECONDS_BETWEEN_SIGNAL_CHECKS
        if handler_raised():
            clock.stopped = SIGNALLED
            return
    if clock.cancel[0] or clock.work > clock.enough[0]:
        clock.stopped = CANCELLED
    elif clock.stopped == RUNNING and time >= clock.deadline:
        clock.stopped = OUT_OF_TIME
    elif clock.stopped == RUNNING and clock.work >= clock.work_limit:
        clock.stopped = OUT_OF_WORK
    elif clock.stopped == RUNNING and clock.work >= clock.patience:
        clock.stopped = OUT_OF_BOUNDS


@inline
def spend(clock: Clock, activity: Activity, work: float) -> None:
    clock.work += work
    clock.work_on[activity.value] += work
    if clock.work >= clock.next_look:
        look(clock)


@inline
def record(clock: Clock, event: Event) -> None:
    clock.events[event.value] += 1
    clock.last_event = event.value
