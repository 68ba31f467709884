"""Short vectors ("lanes") as values in kernels, with NumPy's operators.

The search's loops are short, and most end at the first lane that passes a test. Numba's automatic vectoriser handles
neither well. LLVM maps these vectors to whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.extending import models, register_model, type_callable

from nearspan.jit.compiler import has_feature, inline, primitive, tag

LANES = 16  # of floats
SHORT_LANES = 32  # of int16
TILE_LANES = LANES if has_feature("avx512f") else LANES // 2  # of floats: few enough that four sums stay in registers

Lanes: TypeAlias = Any
_WORD = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, count: int) -> None:
        self.item, self.count, self.is_real = item, count, isinstance(item, types.Float)
        super().__init__(f"{item}x{count}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), kind.count))


def _of(item: Any) -> _Lanes:
    return _Lanes(item, SHORT_LANES if item == types.int16 else LANES)


def _widen(context: Any, builder: Any, value: Any, given: Any, kind: _Lanes) -> Any:
    """Lanes as they are, and a number in every lane."""
    if isinstance(given, _Lanes):
        return value
    empty = context.get_value_type(kind)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.item), _WORD(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_WORD, kind.count)(None))


def _call(builder: Any, name: str, result: Any, *args: Any, flags: tuple[str, ...] = ()) -> Any:
    """Call one of LLVM's own functions, named for its last vector argument."""
    vector = next(arg.type for arg in reversed(args) if isinstance(arg.type, ir.VectorType))
    signature = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, fastmath=flags)


def _binary(function: Any, emit: Callable[[Any, bool, Any, Any], Any], compares: bool = False) -> None:
    """Teach Numba `function` on two lanes, or on lanes and a number."""

    def result(left: Any, right: Any) -> _Lanes | None:
        kinds = {side for side in (left, right) if isinstance(side, _Lanes)}
        if len(kinds) != 1:
            return None
        kind = kinds.pop()
        return _Lanes(types.boolean, kind.count) if compares else kind

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = next(side for side in signature.args if isinstance(side, _Lanes))
        left, right = (_widen(context, builder, *side, kind) for side in zip(args, signature.args, strict=True))
        return emit(builder, kind.is_real, left, right)

    type_callable(function)(lambda _: result)
    for sides in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        imputils.lower_builtin(function, *sides)(lower)


def _arithmetic(name: str) -> Callable[[Any, bool, Any, Any], Any]:
    return lambda builder, real, a, b: getattr(builder, f"f{name}" if real else name)(a, b)


def _comparison(sign: str) -> Callable[[Any, bool, Any, Any], Any]:
    return lambda builder, real, a, b: (builder.fcmp_ordered if real else builder.icmp_signed)(sign, a, b)


def _extreme(sign: str) -> Callable[[Any, bool, Any, Any], Any]:
    return lambda builder, real, a, b: builder.select(_comparison(sign)(builder, real, a, b), a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane; `b` where either is NaN."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane; `b` where either is NaN."""


for _name, _instruction in (("add", "add"), ("sub", "sub"), ("mul", "mul"), ("truediv", "div")):
    _binary(getattr(operator, _name), _arithmetic(_instruction))
    _binary(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="), ("ne", "!=")):
    _binary(getattr(operator, _name), _comparison(_sign), compares=True)
for _function in (operator.and_, operator.iand):
    _binary(_function, lambda builder, _, a, b: builder.and_(a, b))
for _function in (operator.or_, operator.ior):
    _binary(_function, lambda builder, _, a, b: builder.or_(a, b))
_binary(operator.xor, lambda builder, _, a, b: builder.xor(a, b))
_binary(operator.lshift, lambda builder, _, a, b: builder.shl(a, b))
_binary(operator.rshift, lambda builder, _, a, b: builder.lshr(a, b))  # zeros come in, whatever the sign
_binary(maximum, _extreme(">"))
_binary(minimum, _extreme("<"))


def _place(builder: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset], inbounds=True), vector.as_pointer())


def _loading(kind: _Lanes, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _place(builder, args[0], args[1], context.get_value_type(kind))
        return tag(builder, builder.load(place, align=2), "lanes")

    return kind(pointer, types.int64), emit


@primitive
def load(_: Any, pointer: Any, offset: Any) -> Any:
    """The lanes that start at `pointer[offset]`."""
    return _loading(_of(pointer.dtype), pointer)


@primitive
def load_tile(_: Any, pointer: Any, offset: Any) -> Any:
    """The first TILE_LANES of those, for loops that work on four rows at once."""
    return _loading(_Lanes(pointer.dtype, TILE_LANES), pointer)


@primitive
def load_first(_: Any, pointer: Any, offset: Any, count: Any) -> Any:
    """The first `count` of those, which must be a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    signature, emit = _loading(_Lanes(pointer.dtype, count.literal_value), pointer)
    return signature.replace(args=(*signature.args, count)), emit


@primitive
def store(_: Any, pointer: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        tag(builder, builder.store(args[2], _place(builder, args[0], args[1], args[2].type), align=2), "lanes")

    return (types.void(pointer, types.int64, lanes), emit) if lanes.item == pointer.dtype else None


@primitive
def gather(_: Any, pointer: Any, positions: Any) -> Any:
    """`pointer[positions[0]]`, `pointer[positions[1]]` and so on."""
    return _gathering(_of(pointer.dtype), pointer, positions)


@primitive
def gather_tile(_: Any, pointer: Any, positions: Any) -> Any:
    return _gathering(_Lanes(pointer.dtype, TILE_LANES), pointer, positions)


def _gathering(kind: _Lanes, pointer: Any, positions: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = context.get_value_type(kind)(ir.Undefined)
        for lane in range(kind.count):
            position = builder.load(builder.gep(args[1], [_WORD(lane)]))
            lanes = builder.insert_element(lanes, builder.load(builder.gep(args[0], [position])), _WORD(lane))
        return lanes

    return kind(pointer, positions), emit


@primitive
def fold(_: Any, lanes: Any) -> Any:
    """The `minimum` of the lanes' two halves."""
    half = lanes.count // 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = (ir.VectorType(_WORD, half)(list(range(first, first + half))) for first in (0, half))
        halves = (builder.shuffle_vector(args[0], args[0], each) for each in places)
        return _extreme("<")(builder, lanes.is_real, *halves)

    return _Lanes(lanes.item, half)(lanes), emit


@primitive
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    kind = _of(number)
    return kind(number), lambda context, builder, signature, args: _widen(context, builder, args[0], number, kind)


@primitive
def splat_tile(_: Any, number: Any) -> Any:
    kind = _Lanes(number, TILE_LANES)
    return kind(number), lambda context, builder, signature, args: _widen(context, builder, args[0], number, kind)


@primitive
def lane_numbers(_: Any, item: Any) -> Any:
    """0, 1, 2 and so on."""
    kind = _of(item.instance_type)
    return kind(item), lambda context, builder, signature, args: context.get_value_type(kind)(list(range(kind.count)))


@primitive
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind = yes if isinstance(yes, _Lanes) else no if isinstance(no, _Lanes) else _of(yes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sides = _widen(context, builder, args[1], yes, kind), _widen(context, builder, args[2], no, kind)
        return builder.select(args[0], *sides)

    return kind(mask, yes, no), emit


@primitive
def absolute(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if lanes.is_real:
            return _call(builder, "fabs", args[0].type, args[0])
        return _call(builder, "abs", args[0].type, args[0], cgutils.false_bit)

    return lanes(lanes), emit


@primitive
def with_sign(_: Any, sizes: Any, signs: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "copysign", args[0].type, *args)

    return sizes(sizes, signs), emit


@primitive
def root(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, signature, args: _call(builder, "sqrt", args[0].type, args[0])


@primitive
def _split(_: Any, lanes: Any) -> Any:
    """Positive, normal floats as a factor within sqrt(2) of 1, and a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, reals = ir.VectorType(ir.IntType(64), lanes.count), args[0].type
        whole, shift = builder.bitcast(args[0], words), words([52] * lanes.count)
        power = builder.ashr(builder.sub(whole, words([0x3FE6A09E667F3BCD] * lanes.count)), shift)  # that is sqrt(1/2)
        factor = builder.bitcast(builder.sub(whole, builder.shl(power, shift)), reals)
        exponent = builder.sitofp(builder.trunc(power, ir.VectorType(_WORD, lanes.count)), reals)
        return context.make_tuple(builder, signature.return_type, (factor, exponent))

    return types.UniTuple(lanes, 2)(lanes), emit


@inline
def logarithm(lanes: Lanes) -> Lanes:
    """Of positive, normal floats, by the series for 2 artanh((x - 1) / (x + 1)). Right to about 1e-15."""
    factor, exponent = _split(lanes)
    odd = (factor - 1.0) / (factor + 1.0)
    even = odd * odd
    tail = 1 / 11 + even * (1 / 13 + even * (1 / 15 + even * (1 / 17 + even * (1 / 19))))
    series = 1.0 + even * (1 / 3 + even * (1 / 5 + even * (1 / 7 + even * (1 / 9 + even * tail))))
    return 2.0 * odd * series + exponent * 0.6931471805599453


@primitive
def convert(_: Any, lanes: Any, item: Any) -> Any:
    """Floats as narrower floats, or as integers rounded toward zero."""
    kind = _Lanes(item.instance_type, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return (builder.fptrunc if kind.is_real else builder.fptosi)(args[0], context.get_value_type(kind))

    return kind(lanes, item), emit


@primitive
def total(_: Any, lanes: Any) -> Any:
    """The sum of float lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = args[0].type.element
        return _call(builder, "vector.reduce.fadd", item, item(-0.0), args[0], flags=("reassoc",))

    return lanes.item(lanes), emit


def _reduction(real: str, whole: str) -> Callable[..., Any]:
    def definition(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            name, flags = (real, ("nnan",)) if lanes.is_real else (whole, ())
            return _call(builder, f"vector.reduce.{name}", args[0].type.element, args[0], flags=flags)

        return lanes.item(lanes), emit

    return primitive(definition)


largest, smallest = _reduction("fmax", "smax"), _reduction("fmin", "smin")  # of lanes with no NaN


@primitive
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@primitive
def count_bits(_: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@primitive
def first_bit(_: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@primitive
def prefetch(context: Any, address: Any) -> Any:
    """Start loading the cache line at an address, or at a pointer."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        whole = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        cast = builder.bitcast if is_pointer else builder.inttoptr
        builder.call(function, [cast(arguments[0], cgutils.voidptr_t), whole(0), whole(3), whole(1)])

    is_pointer = isinstance(address, types.CPointer)
    return types.void(address if is_pointer else types.intp), emit
