"""What a kernel may ask of the interpreter: the time, a pause, and pending signals."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearspan.jit.compiler import primitive

_MONOTONIC = "PyTime_MonotonicRaw" if sys.version_info >= (3, 13) else "_PyTime_GetMonotonicClock"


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
def pause(_: Any) -> Any:
    """Sleep for a moment, by waiting for a lock that is taken. Unlike a sleep call, that exists on every system."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"PyThread_{name}"), values)

        flag, lock = ir.IntType(32), call("allocate_lock", cgutils.voidptr_t)
        for microseconds in (0, 20):
            call("acquire_lock_timed", flag, lock, ir.IntType(64)(microseconds), flag(0))
        call("release_lock", ir.VoidType(), lock)
        call("free_lock", ir.VoidType(), lock)

    return types.void(), emit


@primitive
def handler_raised(_: Any) -> Any:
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
