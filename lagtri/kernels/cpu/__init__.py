"""Numba kernels and their launchers. They take C-contiguous NumPy arrays and do not import torch."""

from .blend import blend, row_dot, scatter
from .locate import interpolate, locate
from .slope import slope

__all__ = ["blend", "interpolate", "locate", "row_dot", "scatter", "slope"]
