"""Triton kernels and their launchers. They take tensors and mirror the files of `cpu`.

Each lane works on one query. A vector of d numbers is a tuple of d tensors, which lives in registers.
"""

from .attend import attend, attend_backward
from .blend import blend, row_dot, scatter
from .hat_blend import hat_backward, hat_blend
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
