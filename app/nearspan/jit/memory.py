"""Pointers and mutable structs for kernels.

Numba passes a tuple of arrays by value, seven words an array, which would cost more than most of these kernels do.
A struct is passed as one pointer. Nothing checks bounds: `arena.py` hands out the memory, and can guard it.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeAlias, TypeVar, cast, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import models, overload, register_model, typeof_impl
from numpy.typing import NDArray

from nearspan.jit.compiler import kernel, primitive, tag

Reals: TypeAlias = Annotated[Any, types.CPointer(types.float64)]
Integers: TypeAlias = Annotated[Any, types.CPointer(types.int64)]
RealRows: TypeAlias = Annotated[Any, types.CPointer(types.CPointer(types.float64))]
Singles: TypeAlias = Annotated[Any, types.CPointer(types.float32)]
Shorts: TypeAlias = Annotated[Any, types.CPointer(types.int16)]

CACHE_LINE = 64


class StructPointer(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(name)

    def field(self, context: Any, builder: Any, struct: Any, name: str) -> Any:
        """Every field takes one 8-byte word."""
        word = builder.gep(struct, [ir.IntType(64)(list(self.fields).index(name))], inbounds=True)
        return builder.bitcast(word, context.get_data_type(self.fields[name]).as_pointer())


class _StructClass(type):
    pointer: StructPointer
    nbytes: int


def type_of(annotation: Any) -> Any:
    """Numba's type for a number, a struct, a pointer, a tuple of those or None."""
    if isinstance(annotation, _StructClass):
        return annotation.pointer
    if get_origin(annotation) is tuple:
        return types.Tuple([type_of(item) for item in get_args(annotation)])
    simple = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}
    return simple.get(annotation) or get_args(annotation)[1]


class Struct(metaclass=_StructClass):
    """Subclasses declare fields by annotation. In a kernel, `struct[i]` is the i-th struct after this one."""

    def __init_subclass__(cls) -> None:
        fields = {name: type_of(kind) for name, kind in cls.__annotations__.items()}
        cls.pointer = StructPointer(cls.__name__, fields)
        cls.nbytes = 8 * len(fields)

    def __getitem__(self, offset: int) -> Self:
        raise TypeError("Structs exist only in compiled code.")


@register_model(StructPointer)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: StructPointer) -> None:
        super().__init__(manager, kind, ir.IntType(64).as_pointer())


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructPointer

    def generic_resolve(self, kind: StructPointer, name: str) -> Any:
        return kind.fields.get(name)


def _get_field(context: Any, builder: Any, kind: StructPointer, struct: Any, name: str) -> Any:
    value = tag(builder, builder.load(kind.field(context, builder, struct, name)), f"{kind}.{name}")
    return context.data_model_manager[kind.fields[name]].from_data(builder, value)


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, args[1], given, kind.fields[name])
    value = context.data_model_manager[kind.fields[name]].as_data(builder, value)
    tag(builder, builder.store(value, kind.field(context, builder, args[0], name)), f"{kind}.{name}")


imputils.lower_getattr_generic(StructPointer)(_get_field)
imputils.lower_setattr_generic(StructPointer)(_set_field)
typeof_impl.register(_StructClass)(lambda struct, _: types.TypeRef(struct.pointer))


@primitive
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The pointer `offset` items further on."""
    words = len(pointer.fields) if isinstance(pointer, StructPointer) else 1

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [builder.mul(args[1], args[1].type(words))], inbounds=True)

    return pointer(pointer, types.int64), emit


overload(operator.getitem, jit_options={"forceinline": True})(
    lambda struct, offset: (lambda struct, offset: at(struct, offset)) if isinstance(struct, StructPointer) else None
)


@primitive
def start_of(_: Any, array: Any) -> Any:
    """A pointer to a C-contiguous array's items."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return (types.CPointer(array.dtype)(array), emit) if array.layout == "C" else None


Item = TypeVar("Item")


@primitive
def _local(_: Any, struct: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, ir.IntType(64), len(struct.instance_type.fields))

    return struct.instance_type(struct), emit


local = cast(Callable[[type[Item]], Item], _local)
"""An unfilled struct that lives until the calling kernel returns."""


@kernel
def copy(target: Any, source: Any, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@kernel
def fill(target: Any, value: Any, count: int) -> None:
    for i in range(count):
        target[i] = value


def aligned(*shape: int, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    """An unfilled array that starts on a cache line, where whole vectors load fastest."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    block = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % CACHE_LINE)
