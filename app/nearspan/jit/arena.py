"""Carving structs and buffers from one block of memory that the caller owns.

Structs come first in the block, and buffers after them. Laying out writes only to the structs, so a dry run in a block
with room for just those tells how large the whole must be.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types

from nearspan.jit.compiler import kernel, primitive
from nearspan.jit.memory import CACHE_LINE, Integers, RealRows, Reals, Shorts, Singles, Struct, StructPointer

Item = TypeVar("Item")
_ROW = types.CPointer(types.float64)


class Arena(Struct):
    next_struct: int  # an address
    next_buffer: int
    guard: int  # bytes left unused after each buffer, so that a test can see an overrun
    buffer_count: int
    ends: Integers  # for the first `end_room` buffers, the address just past each
    end_room: int


def struct_room(most_of_a_kind: int) -> int:
    """Bytes that hold this many of every kind of struct."""
    return most_of_a_kind * sum(kind.nbytes for kind in Struct.__subclasses__())


@primitive
def _new(_: Any, arena: Any, struct: Any, count: Any) -> Any:
    kind: StructPointer = struct.instance_type

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.get_getattr(arena, "next_struct")(context, builder, arena, args[0], "next_struct")
        end = builder.add(start, builder.mul(args[2], ir.IntType(64)(8 * len(kind.fields))))
        context.get_setattr("next_struct", types.void(arena, types.int64))(builder, (args[0], end))
        return builder.inttoptr(start, context.get_value_type(kind))

    return kind(arena, struct, types.int64), emit


new = cast(Callable[[Arena, type[Item], int], Item], _new)
"""Room for `count` unfilled structs."""


@primitive
def _pointer(_: Any, address: Any, item: Any) -> Any:
    kind = types.CPointer(item.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return kind(types.int64, item), emit


@kernel
def _take(arena: Arena, size: int) -> int:
    """The address of `size` bytes that start a cache line."""
    start = (arena.next_buffer + CACHE_LINE - 1) & -CACHE_LINE
    if arena.buffer_count < arena.end_room:
        arena.ends[arena.buffer_count] = start + size
    arena.next_buffer, arena.buffer_count = start + size + arena.guard, arena.buffer_count + 1
    return start


@kernel
def reals(arena: Arena, count: int) -> Reals:
    return _pointer(_take(arena, 8 * count), np.float64)


@kernel
def real_rows(arena: Arena, count: int) -> RealRows:
    return _pointer(_take(arena, 8 * count), _ROW)


@kernel
def singles(arena: Arena, count: int) -> Singles:
    return _pointer(_take(arena, 4 * count), np.float32)


@kernel
def integers(arena: Arena, count: int) -> Integers:
    return _pointer(_take(arena, 8 * count), np.int64)


@kernel
def shorts(arena: Arena, count: int) -> Shorts:
    return _pointer(_take(arena, 2 * count), np.int16)
