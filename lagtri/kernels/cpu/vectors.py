"""Vectors of floats that stay in registers across a loop, which Numba's arrays cannot.

A function that takes `size`, a tuple of k items, is compiled for vectors of 2^(k - 1) lanes. LLVM splits
those into as many registers as the processor needs. Arithmetic and comparisons take a vector on the left, and
a vector or a number on the right. Unlike loops that are left to LLVM, they never turn into branches.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .halves import summed_in, widened

type Vector = Any
type Size = tuple[int, ...]


class _Vector(types.Type):
    def __init__(self, item: Any, lanes: int) -> None:
        self.item, self.lanes = item, lanes
        super().__init__(f"{item}x{lanes}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.item].get_value_type(), kind.lanes))


def _repeated(builder: Any, item: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(item.type, lanes)(ir.Undefined), item, cgutils.int32_t(0))
    return builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, lanes)(None))


@intrinsic
def load(_: Any, size: Any, pointer: Any) -> Any:
    """The items from an address on, in the dtype that they are summed in."""
    lanes = 1 << len(size) - 1

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(pointer.dtype), lanes)
        items = builder.load(builder.bitcast(args[1], kind.as_pointer()), align=pointer.dtype.bitwidth // 8)
        return widened(builder, items, pointer.dtype)

    return _Vector(summed_in(pointer.dtype), lanes)(size, pointer), generate


@intrinsic
def store(_: Any, pointer: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = builder.bitcast(args[0], args[1].type.as_pointer())
        builder.store(args[1], target, align=vector.item.bitwidth // 8)

    return (numba.void(pointer, vector), generate) if pointer.dtype == vector.item else None


@intrinsic
def plus_scaled(_: Any, base: Any, factor: Any, vector: Any) -> Any:
    """`base + factor * vector`, fused where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(_repeated(builder, args[1], base.lanes), args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return base(base, base.item, base), generate


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: _Vector) -> Any:
    """A vector as it is, or a number in each lane."""
    return (
        value
        if given == wanted
        else _repeated(builder, context.cast(builder, value, given, wanted.item), wanted.lanes)
    )


def _define(function: Callable[..., Any], on_floats: str, on_integers: str) -> None:
    """Give an operator the names of LLVM's instructions, or the symbol of its comparison."""
    compares = not on_floats.isalpha()

    @type_callable(function)
    def _type(_: Any) -> Callable[..., Any]:
        def result(left: Any, right: Any) -> Any:
            if not isinstance(left, _Vector) or (isinstance(right, _Vector) and right != left):
                return None
            return _Vector(numba.boolean, left.lanes) if compares else left

        return result

    @lower_builtin(function, _Vector, types.Any)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        operands = (args[0], _spread(context, builder, args[1], right, left))
        is_float = left.item in types.real_domain
        if compares:
            return (builder.fcmp_ordered if is_float else builder.icmp_signed)(on_floats, *operands)
        return getattr(builder, on_floats if is_float else on_integers)(*operands)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", "sdiv")
_define(operator.ge, ">=", ">=")
_define(operator.eq, "==", "==")


@intrinsic
def where(_: Any, mask: Any, first: Any, second: Any) -> Any:
    """The lanes of `first` where a comparison holds, and else of `second`. One of them may be a number."""
    kind = first if isinstance(first, _Vector) else second

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args[1:], signature.args[1:], strict=True)
        return builder.select(args[0], *(_spread(context, builder, *pair, kind) for pair in pairs))

    return kind(mask, first, second), generate


@intrinsic
def filled(_: Any, size: Any, item: Any) -> Any:
    kind = _Vector(item, 1 << len(size) - 1)
    return kind(size, item), lambda context, builder, signature, args: _repeated(builder, args[1], kind.lanes)


@intrinsic
def lane_numbers(_: Any, size: Any) -> Any:
    """0, 1, ... in int32."""
    kind = _Vector(numba.int32, 1 << len(size) - 1)
    return kind(size), lambda context, *_: context.get_value_type(kind)(list(range(kind.lanes)))


@intrinsic
def gather(_: Any, pointer: Any, index: Any, step: Any) -> Any:
    """`pointer[index * step]` for each lane of the index."""
    kind = _Vector(pointer.dtype, index.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = context.get_value_type(kind)(ir.Undefined)
        for lane in map(cgutils.int32_t, range(kind.lanes)):
            at = builder.mul(builder.zext(builder.extract_element(args[1], lane), cgutils.intp_t), args[2])
            result = builder.insert_element(result, builder.load(builder.gep(args[0], [at])), lane)
        return result

    return kind(pointer, index, numba.intp), generate


@intrinsic
def dot(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = builder.fmul(*args, flags=["contract"])
        while count := terms.type.count // 2:
            halves = (ir.VectorType(cgutils.int32_t, count)(list(range(at, at + count))) for at in (0, count))
            terms = builder.fadd(
                *(builder.shuffle_vector(terms, terms, h) for h in halves), flags=["contract"]
            )
        return builder.extract_element(terms, cgutils.int32_t(0))

    return first.item(first, first), generate
