"""The differentiable operators, of any order and in both modes. Callers validate."""

from .blend import blend, row_dot, scatter
from .locate import interpolate, locate
from .slope import slope

__all__ = ["blend", "interpolate", "locate", "row_dot", "scatter", "slope"]
