"""Learning on simplex meshes: adaptive meshes, their finite-element bases, and fits on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, meshing, scattered, viz
    from ._griddata import griddata
    from ._load import load
    from .interpolation import interpolate
    from .meshing import Mesh
    from .nn import HatEncoder, HatLinear, LagAdapter, LagEncoder, LagLinear, VCycle, adapt, remove_adapter
    from .regression import LagRegressor

__version__ = "0.1.0"
__all__ = [
    "HatEncoder",
    "HatLinear",
    "LagAdapter",
    "LagEncoder",
    "LagLinear",
    "LagRegressor",
    "Mesh",
    "VCycle",
    "adapt",
    "datasets",
    "griddata",
    "interpolate",
    "load",
    "meshing",
    "remove_adapter",
    "scattered",
    "viz",
]

# Names load on first use, so that nobody waits for a library that their job does not need.
_HOMES = {
    **dict.fromkeys(["HatEncoder", "HatLinear", "LagAdapter", "LagEncoder", "LagLinear"], "nn"),
    **dict.fromkeys(["VCycle", "adapt", "remove_adapter"], "nn"),
    "LagRegressor": "regression",
    "Mesh": "meshing",
    "griddata": "_griddata",
    "interpolate": "interpolation",
    "load": "_load",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'lagtri' has no attribute {name!r}")
    module = import_module(f"lagtri.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
