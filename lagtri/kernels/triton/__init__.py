"""Triton kernels and their launchers. They take tensors and mirror the files of `cpu`.

Each lane works on one query. A vector of d numbers is a tuple of d tensors, which lives in registers.
"""

from .blend import blend, row_dot, scatter
from .locate import interpolate, locate
from .slope import slope

__all__ = ["blend", "interpolate", "locate", "row_dot", "scatter", "slope"]
