"""The torch modules, and `interpolate`."""

from .encoder import LagEncoder
from .functional import interpolate
from .linear import LagLinear

__all__ = ["LagEncoder", "LagLinear", "interpolate"]
