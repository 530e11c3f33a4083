"""A joint model as the arrays of a `.lagtri` file, and back. docs/format.md lists them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs import Floats, as_floats
from ..elements import Basis
from ..meshing import Mesh
from . import constants
from .axes import Axes
from .broad import Features
from .covariance import Covariance
from .model import Beyond, Model, Term
from .process import Process
from .scale import Scale


class Content(NamedTuple):
    """A file's arrays whose names have a prefix."""

    arrays: dict[str, Any]
    prefix: str = ""

    def within(self, prefix: str) -> Content:
        return Content(self.arrays, self.prefix + prefix)

    def array(self, name: str, *shape: int) -> Floats:
        """Kernels trust shapes, so each is checked."""
        return as_floats(self.arrays[self.prefix + name], name).reshape(shape)

    def optional(self, name: str, *shape: int) -> Floats | None:
        return self.array(name, *shape) if self.prefix + name in self.arrays else None

    def mesh(self) -> Mesh:
        return Mesh(self.arrays[self.prefix + "points"], self.arrays[self.prefix + "simplices"])


def mesh_arrays(mesh: Mesh) -> dict[str, Any]:
    return {"points": mesh.points, "simplices": mesh.simplices.astype(np.int32)}


def model_arrays(model: Model) -> dict[str, Any]:
    content: dict[str, Any] = {
        "noise": model.noise,
        "unit": model.unit,
        "levels": model.levels,
        "floor": model.floor,
    }
    content["residual_dof"] = np.array([model.residual_dof], np.float64)
    parts = mesh_arrays(model.term.mesh) | {"values": model.term.values, "spread": model.term.spread}
    content |= {f"0.{name}": array for name, array in parts.items()}
    if beyond := model.beyond:
        features = beyond.broad.features
        parts = {f"axes.{name}": array for name, array in features.covariance.axes._asdict().items()}
        parts |= {
            "parameters": features.covariance.parameters,
            "knots": features.knots,
            "weights": beyond.broad.weights,
            "root": beyond.broad.root,
        }
        parts |= {
            "mean": beyond.scale.mean,
            "outputs": beyond.scale.axes,
            "fading": beyond.fading,
            "box": beyond.box,
            "fine_variance": np.array([beyond.fine_variance]),
        }
        content |= {f"beyond.{name}": array for name, array in parts.items()}
    return {name: array for name, array in content.items() if array is not None}


def model_from(content: Content, degree: int) -> Model:
    """Format 1 has `noise` and the term alone."""
    array, optional, basis = content.array, content.optional, Basis(content.within("0.").mesh(), degree)
    outputs, spread = len(noise := array("noise", -1)), optional("0.spread", basis.n_nodes)
    term = Term(
        basis, array("0.values", basis.n_nodes, outputs), None if spread is None else partial(np.copy, spread)
    )
    if "unit" not in content.arrays:
        return Model(term, noise, noise)
    beyond, dim = None, basis.dim
    if "beyond.knots" in content.arrays:
        axes = Axes(*(array(f"beyond.axes.{name}", *[2] * (name == "ends"), dim) for name in Axes._fields))
        covariance = Covariance(axes, array("beyond.parameters", -1), True)
        knots, scale = (
            array("beyond.knots", -1, dim),
            Scale(array("beyond.mean", outputs), array("beyond.outputs", -1, outputs)),
        )
        if len(covariance.parameters) != covariance.at.curve_rates.stop or len(knots) > constants.MOST_KNOTS:
            raise ValueError("the broad field has the wrong size")
        weights, root = (
            array("beyond.weights", len(knots), len(scale.axes)),
            array("beyond.root", len(knots), len(knots)),
        )
        broad = Process(Features(covariance, knots), weights, root)
        beyond = Beyond(
            broad,
            scale,
            array("beyond.fading", dim, dim),
            float(array("beyond.fine_variance")),
            array("beyond.box", 2, dim),
        )
    levels, floor = optional("levels", basis.n_nodes), optional("floor", outputs)
    return Model(term, noise, array("unit", outputs), float(array("residual_dof")), levels, beyond, floor)
