"""Numba kernels and their launchers. They take NumPy arrays and do not import torch.

Arrays with a row of queries or of channels for each query may have any strides. The rest are C-contiguous.
"""

from .blend import blend, row_dot, scatter
from .locate import interpolate, locate
from .slope import slope

__all__ = ["blend", "interpolate", "locate", "row_dot", "scatter", "slope"]
