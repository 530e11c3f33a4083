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


@intrinsic
def widen(_: Any, item: Any) -> Any:
    """A stored item as a float32 or float64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if item == numba.uint16:
            return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())
        if item == numba.int16:
            return builder.bitcast(builder.shl(builder.zext(args[0], _BITS32), _BITS32(16)), ir.FloatType())
        return args[0]

    return (numba.float32 if item.bitwidth == 16 else item)(item), generate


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

    summed = numba.float32 if target.dtype.bitwidth == 16 else target.dtype
    return numba.void(target, numba.intp, summed), generate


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
