"""The torch modules."""

from .adapter import LagAdapter
from .attach import adapt, remove_adapter
from .encoder import LagEncoder
from .hat import HatEncoder, HatLinear
from .linear import LagLinear
from .spline import LagSpline
from .vcycle import VCycle

__all__ = [
    "HatEncoder",
    "HatLinear",
    "LagAdapter",
    "LagEncoder",
    "LagLinear",
    "LagSpline",
    "VCycle",
    "adapt",
    "remove_adapter",
]
