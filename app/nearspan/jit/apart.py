"""Kernels that few calls need, and that are therefore compiled apart from their callers.

A caller holds only the place where such a kernel's address will be. `link` compiles a named group and fills its places,
and must have run before any of the group is called.
"""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.extending import intrinsic

from nearspan.jit.compiler import Function, build, declare, link_callees
from nearspan.jit.memory import type_of


class _Member(NamedTuple):
    function: Callable[..., Any]
    signature: Any
    symbol: str
    place: ctypes.c_void_p


_GROUPS: defaultdict[str, list[_Member]] = defaultdict(list)


def apart(group: str) -> Callable[[Function], Function]:
    """As `kernel`, but for the types in its annotations only."""

    def decorate(function: Function) -> Function:
        *args, result = (type_of(kind) for kind in function.__annotations__.values())
        symbol = f"{function.__module__}.{function.__name__}.place"
        member = _Member(function, signature(result, *args), symbol, ctypes.c_void_p())
        binding.add_symbol(symbol, ctypes.addressof(member.place))
        _GROUPS[group].append(member)

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            address = builder.load(_place(context, builder, member))
            return context.call_conv.call_function(builder, address, result, args, values)[1]

        return declare(function, lambda _: member.signature, lower)

    return decorate


def _place(context: Any, builder: Any, member: _Member) -> Any:
    kind = context.call_conv.get_function_type(member.signature.return_type, member.signature.args).as_pointer()
    return builder.module.globals.get(member.symbol) or ir.GlobalVariable(builder.module, kind, member.symbol)


def _link(_: Any, group: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> None:
        for member in _GROUPS[group.literal_value]:
            result, place = build(member.function, member.signature.args), _place(context, builder, member)
            assert result.signature == member.signature, f"{member.symbol} does not return what it says."
            link_callees(context, result)
            kind = place.type.pointee.pointee
            builder.store(cgutils.get_or_insert_function(builder.module, kind, result.fndesc.mangled_name), place)

    return types.void(group), emit


link: Callable[[str], None] = intrinsic(prefer_literal=True)(_link)
"""In an entry: make a group's kernels callable."""
