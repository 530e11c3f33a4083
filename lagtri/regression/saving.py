"""A model as the arrays of a `.lagtri` file, and back. docs/format.md lists them."""

from functools import partial
from typing import Any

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


def model_arrays(model: Model) -> dict[str, Any]:
    content: dict[str, Any] = {
        "noise": model.noise,
        "unit": model.unit,
        "levels": model.levels,
        "floor": model.floor,
    }
    content["residual_dof"] = np.array([model.residual_dof], np.float64)
    for i, term in enumerate(model.terms):
        parts: dict[str, Any] = {
            "points": term.mesh.points,
            "simplices": term.mesh.simplices.astype(np.int32),
        }
        content |= {
            f"{i}.{name}": array
            for name, array in (parts | {"values": term.values, "spread": term.spread}).items()
        }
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


def model_from(content: dict[str, Any], n_terms: int, degree: int) -> Model:
    """Format 1 has `noise` and the terms alone."""

    def array(name: str, *shape: int) -> Floats:
        """Kernels trust shapes, so each is checked."""
        return as_floats(content[name], name).reshape(shape)

    def optional(name: str, *shape: int) -> Floats | None:
        return array(name, *shape) if name in content else None

    outputs, terms = len(noise := array("noise", -1)), []
    for i in range(n_terms):
        basis = Basis(Mesh(content[f"{i}.points"], content[f"{i}.simplices"]), degree)
        spread = optional(f"{i}.spread", basis.n_nodes)
        terms.append(
            Term(
                basis,
                array(f"{i}.values", basis.n_nodes, outputs),
                None if spread is None else partial(np.copy, spread),
            )
        )
    if "unit" not in content:
        return Model(terms, noise, noise)
    beyond, dim = None, terms[0].mesh.dim
    if "beyond.knots" in content:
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
    levels, floor = optional("levels", terms[0].basis.n_nodes), optional("floor", outputs)
    return Model(terms, noise, array("unit", outputs), float(array("residual_dof")), levels, beyond, floor)
