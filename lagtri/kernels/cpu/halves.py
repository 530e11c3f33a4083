"""Half precision, which Numba lacks: float16 arrays come as uint16 and bfloat16 arrays as int16.

Sums and weights are float32 for both. The conversions are integer arithmetic, which vectorises on any CPU.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from ..._jit import Pointer, address, kernel

FLOAT16, BFLOAT16 = np.dtype(np.uint16), np.dtype(np.int16)
_FLOAT32 = np.dtype(np.float32)
_REBIAS = (127 - 15) << 23
_SMALLEST_NORMAL = np.float32(2.0**-14)


def sum_dtype(dtype: np.dtype) -> np.dtype:
    return _FLOAT32 if dtype.itemsize == 2 else dtype


def widen(item: Any) -> Any:
    """In kernels: a stored item as a float32 or float64."""


def put(target: Pointer, at: int, value: float) -> None:
    """In kernels: `target[at] = value`, rounded to the nearest, and on a tie to even."""


def _from_bfloat16(item: Any) -> Any:
    return np.uint32(np.uint16(item) << 16).view(np.float32)


def _from_float16(item: Any) -> Any:
    magnitude = np.int32((item & 0x7FFF) << 13)
    bits = np.int32(magnitude + (_REBIAS if magnitude < 0x7C00 << 13 else 2 * _REBIAS))
    subnormal = np.int32(bits + (1 << 23)).view(np.float32) - _SMALLEST_NORMAL
    bits = bits if magnitude >= 1 << 23 else np.float32(subnormal).view(np.int32)
    return np.int32(bits | (item & 0x8000) << 16).view(np.float32)


def _put_bfloat16(target: Any, at: Any, value: Any) -> Any:
    bits = np.float32(value).view(np.int32)
    target[at] = np.int32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16 if value == value else 0x7FC0


def _put_float16(target: Any, at: Any, value: Any) -> Any:
    size = np.float32(abs(value))
    bits = np.float32(size).view(np.int32)
    normal = min(np.int32(np.int32(bits - _REBIAS + 0xFFF + (bits >> 13 & 1)) >> 13), np.int32(0x7C00))
    subnormal = np.float32(size + np.float32(0.5)).view(np.int32)  # floats are 2^-24 apart there
    finite = normal if size >= _SMALLEST_NORMAL else subnormal
    target[at] = (finite if size == size else 0x7E00) | (np.float32(value).view(np.int32) >> 16 & 0x8000)


def _put_float(target: Any, at: Any, value: Any) -> Any:
    target[at] = value


def _from_float(item: Any) -> Any:
    return item


@overload(widen, jit_options={"forceinline": True})
def _choose_widen(item: Any) -> Any:
    return {numba.uint16: _from_float16, numba.int16: _from_bfloat16}.get(item, _from_float)


@overload(put, jit_options={"forceinline": True})
def _choose_put(target: Any, at: Any, value: Any) -> Any:
    return {numba.uint16: _put_float16, numba.int16: _put_bfloat16}.get(target.dtype, _put_float)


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
