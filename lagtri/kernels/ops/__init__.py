"""The differentiable operators, of any order and in both modes. Callers validate."""

from .attend import attend, attend_backward
from .blend import blend, row_dot, scatter
from .hat import hat_backward, hat_blend, hat_encode, hat_pairs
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
