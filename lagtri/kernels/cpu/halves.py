"""Half precision, which Numba lacks: float16 arrays come as uint16 and bfloat16 arrays as int16.

Sums and weights are float32 for both.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..._jit import address, kernel

FLOAT16, BFLOAT16 = np.dtype(np.uint16), np.dtype(np.int16)
_FLOAT32 = np.dtype(np.float32)
_BITS16, _BITS32 = ir.IntType(16), ir.IntType(32)


def sum_dtype(dtype: np.dtype) -> np.dtype:
    return _FLOAT32 if dtype.itemsize == 2 else dtype


def summed_in(item: Any) -> Any:
    """`sum_dtype`, for Numba's types."""
    return numba.float32 if item.bitwidth == 16 else item


def widened(builder: Any, value: Any, item: Any) -> Any:
    """The code of `widen`, for an item or a vector of them."""

    def like(kind: Any) -> Any:
        return ir.VectorType(kind, value.type.count) if isinstance(value.type, ir.VectorType) else kind

    if item == numba.uint16:
        return builder.fpext(builder.bitcast(value, like(ir.HalfType())), like(ir.FloatType()))
    if item == numba.int16:
        bits = builder.shl(builder.zext(value, like(_BITS32)), like(_BITS32)(16))
        return builder.bitcast(bits, like(ir.FloatType()))
    return value


@intrinsic
def widen(_: Any, item: Any) -> Any:
    """A stored item as a float32 or float64."""
    return summed_in(item)(item), lambda context, builder, signature, args: widened(builder, args[0], item)


@intrinsic
def put(_: Any, target: Any, at: Any, value: Any) -> Any:
    """`target[at] = value`, rounded to the nearest, and on a tie to even."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = args[2]
        if target.dtype == numba.uint16:
            item = builder.bitcast(builder.fptrunc(item, ir.HalfType()), _BITS16)
        elif target.dtype == numba.int16:
            bits = builder.bitcast(item, _BITS32)
            odd = builder.and_(builder.lshr(bits, _BITS32(16)), _BITS32(1))
            upper = builder.lshr(builder.add(builder.add(bits, _BITS32(0x7FFF)), odd), _BITS32(16))
            is_nan = builder.fcmp_unordered("uno", item, item)
            item = builder.trunc(builder.select(is_nan, _BITS32(0x7FC0), upper), _BITS16)
        builder.store(item, builder.gep(args[0], [args[1]]))

    return numba.void(target, numba.intp, summed_in(target.dtype)), generate


@kernel
def _round_all(sums: NDArray, out: NDArray) -> None:
    for at in range(sums.size):
        put(address(out), at, address(sums)[at])


def rounded(sums: NDArray, dtype: np.dtype) -> NDArray:
    """Contiguous sums in the dtype that they are stored in."""
    if sums.dtype == dtype:
        return sums
    out = np.empty(sums.shape, dtype)
    _round_all(sums, out)
    return out
