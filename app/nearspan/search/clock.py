"""Counting work, and stopping for a deadline, a cancel or Ctrl-C.

Every choice in the search rests on counted work and never on the clock, so a search that ends by itself is repeatable.
Work is in rough nanoseconds.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearspan.search.compiler import inline, kernel, primitive
from nearspan.search.memory import Integers, Reals, Struct

RUNNING, OUT_OF_TIME, OUT_OF_WORK, OFF_CENTRE, CANCELLED, SIGNALLED = range(6)

GRACE = 60_000.0  # the work that even a limit of 0 allows: enough for a fair answer
_BETWEEN_LOOKS = 20_000.0
_SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05
_MONOTONIC = "PyTime_MonotonicRaw" if sys.version_info >= (3, 13) else "_PyTime_GetMonotonicClock"


class Clock(Struct):
    work: float
    next_look: float  # the work at which to read the clock again
    work_limit: float
    deadline: float
    next_signal_check: float  # infinite off the main thread
    cancel: Integers  # the caller's flag
    enough: Reals  # the work after which this thread's result can no longer matter to its call
    stopped: int


@primitive
def now(_: Any) -> Any:
    """Seconds on the interpreter's monotonic clock, which needs no GIL."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        if _MONOTONIC.endswith("Raw"):
            result = cgutils.alloca_once(builder, word)
            kind = ir.FunctionType(ir.IntType(32), [result.type])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, _MONOTONIC), [result])
            nanoseconds = builder.load(result)
        else:
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, []), _MONOTONIC)
            nanoseconds = builder.call(function, [])
        return builder.fmul(builder.sitofp(nanoseconds, ir.DoubleType()), ir.DoubleType()(1e-9))

    return types.float64(), emit


@primitive
def rest(_: Any) -> Any:
    """Sleep for a moment."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(32)
        builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [word]), "usleep"), [word(20)]
        )

    return types.void(), emit


@primitive
def _handler_raised(_: Any) -> Any:
    """Run Python's pending signal handlers. An exception that one raises stays set until `reraise`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        check = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.IntType(32), []), "PyErr_CheckSignals"
        )
        held = python.gil_ensure()
        failed = builder.call(check, [])
        python.gil_release(held)
        return cgutils.is_not_null(builder, failed)

    return types.boolean(), emit


@primitive
def reraise(_: Any, raised: Any) -> Any:
    """If `raised`, leave the entry with the exception that a signal handler set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        with builder.if_then(args[0]):
            context.call_conv.return_exc(builder)

    return types.void(types.boolean), emit


@kernel
def look(clock: Clock) -> None:
    clock.next_look = clock.work + _BETWEEN_LOOKS
    if clock.stopped >= CANCELLED:
        return
    time = now()
    if time >= clock.next_signal_check:
        clock.next_signal_check = time + _SECONDS_BETWEEN_SIGNAL_CHECKS
        if _handler_raised():
            clock.stopped = SIGNALLED
            return
    if clock.cancel[0] or clock.work > clock.enough[0]:
        clock.stopped = CANCELLED
    elif clock.stopped == RUNNING and time >= clock.deadline:
        clock.stopped = OUT_OF_TIME
    elif clock.stopped == RUNNING and clock.work >= clock.work_limit:
        clock.stopped = OUT_OF_WORK


@inline
def spend(clock: Clock, work: float) -> None:
    clock.work += work
    if clock.work >= clock.next_look:
        look(clock)
