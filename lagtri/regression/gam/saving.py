"""A `Gam` as the description and the arrays of a `.lagtri` file, and back. docs/format.md lists them."""

from typing import Any, get_args

import numpy as np

from ..._inputs import Floats
from ..saving import Content, mesh_arrays
from .likelihoods import Link
from .model import Effect, Gam


def gam_description(model: Gam) -> dict[str, Any]:
    columns = [effect.columns for effect in model.effects]
    return {"link": model.link, "columns": columns, "levels": model.levels and gam_description(model.levels)}


def gam_arrays(model: Gam, prefix: str) -> dict[str, Any]:
    names = (
        "intercept",
        "intercept_deviations",
        "bounds",
        "blanks",
        "is_categorical",
        "unit",
        "noise",
        "floor",
    )
    content = {name: getattr(model, name) for name in names} | {
        "residual_dof": np.array([model.residual_dof], float)
    }
    for i, effect in enumerate(model.effects):
        parts = mesh_arrays(effect.mesh) | {
            "values": effect.values,
            "spread": effect.spread,
            "shares": effect.shares,
            "sizes": effect.sizes,
        }
        parts["deviations"] = effect.deviations.astype(np.float32)
        content |= {f"{i}.{name}": array for name, array in parts.items()}
    content |= gam_arrays(model.levels, "levels.") if model.levels else {}
    return {prefix + name: array for name, array in content.items() if array is not None}


def gam_from(description: dict[str, Any], content: Content) -> Gam:
    outputs, draws, dim = (
        len(content.array(name, -1)) for name in ("intercept", "intercept_deviations", "blanks")
    )
    if description["link"] not in get_args(Link):
        raise ValueError(f"there is no link {description['link']!r}")
    effects = []
    for i, columns in enumerate(description["columns"]):
        own = content.within(f"{i}.")
        mesh = own.mesh()
        if len(columns) != mesh.dim or not set(columns) <= set(range(dim)):
            raise ValueError(f"term {i} has the wrong columns")
        shapes = {
            "values": (mesh.n_nodes, outputs),
            "deviations": (mesh.n_nodes, draws),
            "spread": (mesh.n_nodes,),
            "shares": (mesh.n_nodes,),
            "sizes": (outputs,),
        }
        effects.append(
            Effect(tuple(columns), mesh, *(own.array(name, *shape) for name, shape in shapes.items()))
        )
    return Gam(
        effects,
        content.array("intercept", outputs),
        content.array("intercept_deviations", draws),
        description["link"],
        content.array("bounds", 2, dim),
        content.array("blanks", dim),
        content.array("is_categorical", dim) > 0,
        content.array("unit", outputs),
        content.array("noise", outputs),
        float(content.array("residual_dof")),
        content.optional("floor", outputs),
        description["levels"] and gam_from(description["levels"], content.within("levels.")),
    )


def gam_from_format_1(content: Content, n_columns: int) -> Gam:
    """It has a curve for each column, whose errors are independent, and which share the intercept."""
    noise, parts = content.array("noise", -1), [content.within(f"{i}.") for i in range(n_columns)]
    tables: list[Floats] = [part.array("values", -1, len(noise)) for part in parts]
    share, effects = np.mean([table.mean(axis=0) for table in tables], axis=0), []
    for i, (part, table) in enumerate(zip(parts, tables, strict=True)):
        mesh = part.mesh()
        values, spread = (table - share).reshape(mesh.n_nodes, len(noise)), part.array("spread", mesh.n_nodes)
        effects.append(
            Effect(
                (i,),
                mesh,
                values,
                np.zeros((mesh.n_nodes, 1)),
                spread,
                np.full(mesh.n_nodes, 1 / mesh.n_nodes),
                table.std(axis=0),
            )
        )
    bounds = np.hstack([effect.mesh.bounds for effect in effects]).reshape(2, n_columns)
    return Gam(
        effects,
        n_columns * share,
        np.zeros(1),
        "identity",
        bounds,
        np.full(n_columns, np.nan),
        np.zeros(n_columns, bool),
        noise,
        noise,
    )
