"""Numba kernels and their launchers. They take arrays or tensors, give arrays, and do not import torch.

Queries and `rows` may have any strides. All other operands are C-contiguous.
"""

from .blend import blend, row_dot, scatter
from .locate import interpolate, locate
from .slope import slope

__all__ = ["blend", "interpolate", "locate", "row_dot", "scatter", "slope"]
