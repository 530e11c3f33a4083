"""Numba kernels and their launchers. They take arrays or tensors, give arrays, and do not import torch.

Queries and `rows` may have any strides. All other operands are C-contiguous.
"""

from .attend import attend, attend_backward
from .blend import blend, row_dot, scatter
from .hat_backward import hat_backward
from .hat_blend import hat_blend
from .hat_search import hat_encode, hat_pairs
from .locate import interpolate, locate
from .shapes import shapes
from .slope import slope

__all__ = [
    "attend",
    "attend_backward",
    "blend",
    "hat_backward",
    "hat_blend",
    "hat_encode",
    "hat_pairs",
    "interpolate",
    "locate",
    "row_dot",
    "scatter",
    "shapes",
    "slope",
]
