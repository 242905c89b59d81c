"""Short vectors as numba values, for kernels that work on many rows or repeats in step.

numba vectorises a plain loop only behind run-time checks that cost more than a loop of 8 or 32
steps does. These become LLVM vector instructions directly, on any processor. They can be called
only from kernels, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

_Typed = tuple[Any, Callable[..., Any]]


class Lanes(types.Type):  # type: ignore[misc]
    """`count` values of one scalar type."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _operation(typer: Callable[..., _Typed]) -> Callable[..., Any]:
    """`typer` takes the arguments' types, and gives a signature and the code to emit."""
    return intrinsic(prefer_literal=True)(typer)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, array: Any, args: Any, lanes: Lanes) -> Any:
    start = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(
        builder.gep(start, [args[1]]), context.get_value_type(lanes).as_pointer()
    )


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    """Lanes as they are; a scalar in every lane."""
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes.count)(None))


@_operation
def load(_: Any, array: Any, at: Any, count: Any) -> _Typed:
    """`array.flat[at : at + count]` of a C-ordered array. `count` is a constant."""
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, lanes), align=1)

    return lanes(array, types.intp, count), emit


@_operation
def store(_: Any, array: Any, at: Any, lanes: Any) -> _Typed:
    """Write lanes to `array.flat` from `at` on."""
    assert array.dtype == lanes.dtype

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, lanes), align=1)

    return types.void(array, types.intp, lanes), emit


@_operation
def prefetch(_: Any, array: Any, at: Any) -> _Typed:
    """Start bringing `array.flat[at]` into the cache. It may lie beyond the array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args, Lanes(types.int8, 1))
        number = ir.IntType(32)
        to_read, to_keep, of_data = number(0), number(3), number(1)
        signature = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, to_keep, of_data])

    return types.void(array, types.intp), emit


@_operation
def splat(_: Any, value: Any, count: Any) -> _Typed:
    """One value in every lane."""
    lanes = Lanes(value, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[0], value, lanes)

    return lanes(value, count), emit


@_operation
def where(_: Any, mask: Any, chosen: Any, other: Any) -> _Typed:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _as_lanes(context, builder, args[2], other, chosen))

    return chosen(mask, chosen, other), emit


@_operation
def within(_: Any, codes: Any, low: Any, width: Any) -> _Typed:
    """The mask of `low <= codes < low + width`, in one unsigned comparison."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offsets = builder.sub(args[0], _as_lanes(context, builder, args[1], low, codes))
        return builder.icmp_unsigned(
            "<", offsets, _as_lanes(context, builder, args[2], width, codes)
        )

    return Lanes(types.boolean, codes.count)(codes, low, width), emit


@_operation
def widen(_: Any, lanes: Any) -> _Typed:
    """Float lanes as float64."""
    wide = Lanes(types.float64, lanes.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fpext(args[0], context.get_value_type(wide))

    return wide(lanes), emit


@_operation
def narrow(_: Any, lanes: Any, array: Any) -> _Typed:
    """float64 lanes in an array's float type."""
    result = Lanes(array.dtype, lanes.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fptrunc(args[0], context.get_value_type(result))

    return result(lanes, array), emit


def _call(builder: Any, name: str, lanes: Lanes, *args: Any) -> Any:
    """One of LLVM's own functions from float vectors to a vector."""
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    name = f"llvm.{name}.v{lanes.count}f{lanes.dtype.bitwidth}"
    return builder.call(get_or_insert_function(builder.module, signature, name), args)


@_operation
def multiply_add(_: Any, lanes: Any, factor: Any, term: Any) -> _Typed:
    """`lanes * factor + term`, in one instruction where there is one. Scalars fill every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = zip(args, signature.args, strict=True)
        operands = [_as_lanes(context, builder, *each, lanes) for each in given]
        return _call(builder, "fmuladd", lanes, *operands)

    return lanes(lanes, factor, term), emit


@_operation
def magnitude(_: Any, lanes: Any) -> _Typed:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _call(builder, "fabs", lanes, args[0])

    return lanes(lanes), emit


@_operation
def above(_: Any, lanes: Any, other: Any) -> _Typed:
    """The mask of `lanes > other`, for floats. NaN is above nothing."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fcmp_ordered(
            ">", args[0], _as_lanes(context, builder, args[1], other, lanes)
        )

    return Lanes(types.boolean, lanes.count)(lanes, other), emit


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


@_operation
def larger(_: Any, lanes: Any, other: Any) -> _Typed:
    """`lanes` where they are above `other`, and `other` elsewhere."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _larger(builder, args[0], _as_lanes(context, builder, args[1], other, lanes))

    return lanes(lanes, other), emit


def _by_halves(lanes: Lanes, join: Callable[[Any, Any, Any], Any]) -> _Typed:
    """Join lanes until one is left. Their count is a power of two."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        left, index = args[0], ir.IntType(32)
        while half := left.type.count // 2:
            picks = (ir.VectorType(index, half)(list(range(at, at + half))) for at in (0, half))
            left = join(builder, *(builder.shuffle_vector(left, left, pick) for pick in picks))
        return builder.extract_element(left, index(0))

    return lanes.dtype(lanes), emit


@_operation
def total(_: Any, lanes: Any) -> _Typed:
    return _by_halves(lanes, ir.IRBuilder.fadd)


@_operation
def largest(_: Any, lanes: Any) -> _Typed:
    return _by_halves(lanes, _larger)


@_operation
def zipped(_: Any, one: Any, other: Any) -> _Typed:
    """Both sets of lanes taken in turns: from their first halves, and from their second."""
    pair, half = types.UniTuple(one, 2), one.count // 2

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        turns = [lane + side for lane in range(one.count) for side in (0, one.count)]
        picks = ir.VectorType(ir.IntType(32), one.count)
        halves = picks(turns[: 2 * half]), picks(turns[2 * half :])
        return context.make_tuple(builder, pair, [builder.shuffle_vector(*args, h) for h in halves])

    return pair(one, other), emit


@_operation
def as_exponent(_: Any, lanes: Any) -> _Typed:
    """float32 lanes with their lowest bits moved into the exponent field: a power of two."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = ir.VectorType(ir.IntType(32), lanes.count)
        moved = builder.shl(builder.bitcast(args[0], bits), bits([23] * lanes.count))
        return builder.bitcast(moved, args[0].type)

    return lanes(lanes), emit


@_operation
def to_bits(_: Any, mask: Any) -> _Typed:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@_operation
def from_bits(_: Any, bits: Any, count: Any) -> _Typed:
    """The lowest `count` bits as a mask."""
    mask = Lanes(types.boolean, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lowest = builder.trunc(args[0], ir.IntType(mask.count))
        return builder.bitcast(lowest, context.get_value_type(mask))

    return mask(types.int64, count), emit


def _define_arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    """Give float lanes an operator, whose right side is lanes or a scalar."""

    @_operation
    def compute(_: Any, left: Any, right: Any) -> _Typed:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            other = _as_lanes(context, builder, args[1], right, left)
            return getattr(builder, instruction)(args[0], other)

        return left(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures.
        return (lambda left, right: compute(left, right)) if isinstance(left, Lanes) else None

    overload(symbol)(choose)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")
