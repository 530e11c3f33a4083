"""The torch modules."""

from .encoder import LagEncoder
from .linear import LagLinear

__all__ = ["LagEncoder", "LagLinear"]
