"""Check the estimator's parameters, and turn them into a plan."""

import numbers
from typing import Any

import numpy as np

from .._inputs import MAX_DIM, Floats, as_count, as_size, check_choice
from .._warn import warn
from ..meshing import Mesh, from_polygon
from . import constants
from .additive import MAX_COLUMNS
from .descent import Schedule
from .fitting import Plan
from .task import Settings

# By dimension. The factors fill in quickly as it grows: at these sizes one solve takes up to a minute.
MAX_NODES = 1_000_000, 500_000, 30_000, 12_000, 8000, 5000


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _start_mesh(start: Any, dim: int) -> Mesh:
    """A mesh, or that of a shapely domain, less flat cells and the nodes that no cell has."""
    if not (isinstance(start, Mesh) or hasattr(start, "geom_type")):
        raise TypeError(f"start must be a Mesh or a shapely polygon, not {type(start).__name__}")
    mesh = start if isinstance(start, Mesh) else from_polygon(start)
    if mesh.dim != dim:
        raise ValueError(f"start is {mesh.dim}-D, but X has {dim} columns")
    used, cells = np.unique(mesh.simplices[~mesh.is_flat], return_inverse=True)
    whole = len(used) == mesh.n_nodes and not mesh.is_flat.any()
    return mesh if whole else Mesh(mesh.points[used], cells.reshape(-1, dim + 1))


def _settings(given: dict[str, Any], dim: int) -> Settings:
    n_nodes, smoothing, order, start = (given[name] for name in ("n_nodes", "smoothing", "order", "start"))
    check_choice(given["refinement"], "refinement", ("residual", "count"))
    if not (_is_auto(smoothing) or (isinstance(smoothing, numbers.Real) and 0 <= float(smoothing) <= 1e8)):
        raise ValueError(f'smoothing must be "auto" or a number from 0 to 1e8, not {smoothing!r}')
    if not (_is_auto(order) or (isinstance(order, numbers.Integral) and 1 <= int(order) <= 3)):
        raise ValueError(f'order must be "auto", 1, 2 or 3, not {order!r}')
    degree = given["degree"]
    if not (_is_auto(degree) or (isinstance(degree, numbers.Integral) and 1 <= int(degree) <= 3)):
        raise ValueError(f'degree must be "auto", 1, 2 or 3, not {degree!r}')
    if degree == 1 and order == 3:
        raise ValueError("order 3 needs degree 2 or 3: linear cells have no third derivative to penalise")
    return Settings(
        None if n_nodes is None else as_count(n_nodes, "n_nodes"),
        None if _is_auto(smoothing) else float(smoothing),
        None if _is_auto(order) else int(order),
        None if _is_auto(degree) else int(degree),
        given["refinement"] == "count",
        None if start is None else _start_mesh(start, dim),
    )


def _schedule(given: dict[str, Any]) -> Schedule | None:
    check_choice(given["solver"], "solver", ("direct", "adam", "sgd"))
    rate: Any = given["learning_rate"]
    if not (rate is None or (isinstance(rate, numbers.Real) and 0 < float(rate) < np.inf)):
        raise ValueError(f"learning_rate must be None or a positive number, not {rate!r}")
    epochs, batch_size = (as_size(given[name], name, 1, 2**62) for name in ("epochs", "batch_size"))
    seed = as_count(given["random_state"] or 0, "random_state")
    schedule = Schedule(given["solver"], epochs, given["learning_rate"], batch_size, seed)
    return None if schedule.solver == "direct" else schedule


def _check_size(settings: Settings, dim: int) -> None:
    if dim > MAX_DIM:
        raise ValueError(f"X has {dim} columns, but a mesh has at most {MAX_DIM} dimensions")
    fewest = settings.start.n_nodes if settings.start else 2**dim
    if settings.n_nodes is not None and settings.n_nodes < fewest:
        raise ValueError(
            f"too few nodes: n_nodes is {settings.n_nodes:,}, but the mesh starts with {fewest:,}"
        )
    if (count := settings.n_nodes or fewest) > MAX_NODES[dim - 1]:
        raise ValueError(
            f"too many nodes: {count:,}, and the limit for a fit in {dim}-D is {MAX_NODES[dim - 1]:,}"
        )


def plan_for(given: dict[str, Any], dim: int) -> Plan:
    """From the estimator's parameters, for so many columns."""
    check_choice(given["loss"], "loss", ("squared_error", "huber"))
    if not (_is_auto(given["additive"]) or isinstance(given["additive"], bool | np.bool_)):
        raise ValueError(f'additive must be "auto", True or False, not {given["additive"]!r}')
    settings, schedule = _settings(given, dim), _schedule(given)
    shapes_a_mesh = settings != Settings() or schedule is not None
    additive = given["additive"]
    if _is_auto(additive):
        additive = dim > (MAX_DIM if shapes_a_mesh else constants.JOINT_COLUMNS)
    if not additive:
        _check_size(settings, dim)
    elif shapes_a_mesh:
        raise ValueError(
            f"the additive model of X's {dim} columns tunes itself: leave n_nodes, smoothing, order, "
            "degree, refinement, start and solver at their defaults"
        )
    elif dim > MAX_COLUMNS:
        raise ValueError(f"too many columns: X has {dim:,}, and the limit is {MAX_COLUMNS:,}")
    return Plan(settings, schedule, bool(additive), _is_auto(given["additive"]), given["loss"] == "huber")


def weights_inside(x: Floats, weights: Floats, start: Mesh | None) -> Floats:
    """The weights [m], with 0 for the rows [m, d] that lie outside the start."""
    if start is None:
        return weights
    used, inside = weights > 0, start.locate(x)[0] >= 0
    if not (used & inside).any():
        raise ValueError(f"no row of X lies in the start, whose bounds are {start.bounds.tolist()}")
    if outside := (used & ~inside).sum():
        warn(f"left out {outside:,} of {used.sum():,} rows that lie outside the start")
    return weights * inside
