"""Where an operand lies and what it holds. An operand is a NumPy array or a CPU tensor.

Kernels take operands as addresses. Numba would compile anew for read-only and for strided arrays, and making
an array of a tensor takes longer than 50 queries do.
"""

from functools import cache
from typing import Any

import numpy as np

from ..._jit import cpu_features
from .halves import BFLOAT16, FLOAT16

type Operand = Any
Strided = tuple[int, int, int]


def location(operand: Operand) -> int:
    return operand.ctypes.data if isinstance(operand, np.ndarray) else operand.data_ptr()


def strided(matrix: Operand) -> Strided:
    """The address of a matrix, and its steps in items."""
    if isinstance(matrix, np.ndarray):
        row, column = matrix.strides
        return matrix.ctypes.data, row // matrix.itemsize, column // matrix.itemsize
    return matrix.data_ptr(), *matrix.stride()


@cache
def stored_as(dtype: Any) -> np.dtype:
    """The dtype that kernels know one of NumPy or torch by."""
    name = str(dtype).removeprefix("torch.")
    if name == "float16" and "-f16c" in cpu_features():  # LLVM would call routines that Numba lacks
        raise TypeError("float16 needs F16C, which x86 processors have had since 2012: use bfloat16")
    return FLOAT16 if name == "float16" else BFLOAT16 if name == "bfloat16" else np.dtype(name)
