"""Learning on simplex meshes: adaptive meshes, their finite-element bases, and fits on them."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._display import DRAWERS
from ._exports import on_first_use

if TYPE_CHECKING:
    from . import datasets, meshing, scattered, viz
    from ._griddata import griddata
    from ._load import load
    from .elements import Basis
    from .interpolation import interpolate
    from .meshing import Mesh
    from .nn import (
        HatEncoder,
        HatLinear,
        LagAdapter,
        LagEncoder,
        LagLinear,
        LagSpline,
        VCycle,
        adapt,
        remove_adapter,
    )
    from .regression import LagClassifier, LagRegressor

__version__ = "0.1.0"
__all__ = [
    "Basis",
    "HatEncoder",
    "HatLinear",
    "LagAdapter",
    "LagClassifier",
    "LagEncoder",
    "LagLinear",
    "LagRegressor",
    "LagSpline",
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
__getattr__ = on_first_use(
    __name__,
    {
        "": ["datasets", "meshing", "scattered", "viz"],
        "_griddata": ["griddata"],
        "_load": ["load"],
        "elements": ["Basis"],
        "interpolation": ["interpolate"],
        "meshing": ["Mesh"],
        "nn": [
            "HatEncoder",
            "HatLinear",
            "LagAdapter",
            "LagEncoder",
            "LagLinear",
            "LagSpline",
            "VCycle",
            "adapt",
            "remove_adapter",
        ],
        "regression": ["LagClassifier", "LagRegressor"],
    },
)
DRAWERS["mesh"] = lambda mesh: import_module("lagtri.viz.report").thumbnail(mesh)


def __dir__() -> list[str]:
    return __all__
