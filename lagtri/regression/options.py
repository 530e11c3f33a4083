"""Check the estimator's parameters, and turn them into a plan."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from .._inputs import MAX_DIM, Floats, as_count, as_size, check_choice
from .._warn import warn
from ..meshing import Mesh, from_polygon
from . import constants
from .descent import Schedule
from .fitting import Plan
from .task import Settings

# By dimension. The factors fill in quickly as it grows: at these sizes one solve takes up to a minute.
MAX_NODES = 1_000_000, 500_000, 30_000, 12_000, 8000, 5000
MAX_COLUMNS, MAX_CELLS = 1000, 200_000_000  # of a sum of terms, which takes about 100 bytes a cell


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
    fewest = settings.start.n_nodes if settings.start else 2**dim
    if settings.n_nodes is not None and settings.n_nodes < fewest:
        raise ValueError(
            f"too few nodes: n_nodes is {settings.n_nodes:,}, but the mesh starts with {fewest:,}"
        )
    if (count := settings.n_nodes or fewest) > MAX_NODES[dim - 1]:
        raise ValueError(
            f"too many nodes: {count:,}, and the limit for a fit in {dim}-D is {MAX_NODES[dim - 1]:,}"
        )


def check_table_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"too many columns: X has {columns:,}, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"X is too large: it has {rows * columns:,} cells, and the limit is {MAX_CELLS:,}")


def highest_order(additive: Any) -> int:
    """The most columns that a term of a sum may have."""
    if not (_is_auto(additive) or isinstance(additive, bool | np.bool_)):
        raise ValueError(f'additive must be "auto", True or False, not {additive!r}')
    return 3 if _is_auto(additive) or not additive else 1


def plan_for(given: dict[str, Any], x: Floats, categorical: Collection[int]) -> Plan:
    """From the estimator's parameters, for rows x [m, d] of which some columns hold categories."""
    check_choice(loss := given["loss"], "loss", ("squared_error", "huber", "poisson"))
    (rows, dim), order = x.shape, highest_order(given["additive"])
    settings, schedule = _settings(given, dim), _schedule(given)
    shapes_a_mesh = settings != Settings() or schedule is not None
    causes = {
        f"X's {dim} columns": dim > MAX_DIM,
        "text or categories": bool(categorical),
        'loss="poisson"': loss == "poisson",
        "additive=True": order == 1,
    }
    cause = next((cause for cause, holds in causes.items() if holds), None)
    if cause and shapes_a_mesh:
        raise ValueError(
            f"with {cause} the fit is a sum of terms, which tunes itself: leave n_nodes, smoothing, order, "
            "degree, refinement, start and solver at their defaults"
        )
    complete = rows - int(np.isnan(x).any(axis=1).sum())
    is_open = dim > constants.JOINT_COLUMNS and _is_auto(given["additive"])
    # A mesh of the complete rows would waste most of the others.
    may_be_sum = bool(cause) or (not shapes_a_mesh and (is_open or 2 * complete < rows))
    may_be_joint = not may_be_sum or (not cause and complete == rows >= constants.ROWS_FOR_A_MESH)
    if may_be_sum:
        check_table_size(rows, dim)
    else:
        _check_size(settings, dim)
    return Plan(
        settings, schedule, loss, [at in categorical for at in range(dim)], order, may_be_sum, may_be_joint
    )


def weights_on_mesh(x: Floats, weights: Floats, plan: Plan) -> Floats:
    """The weights [m], with 0 for the rows [m, d] that have no place on a mesh that the user has shaped."""
    start, used = plan.settings.start, weights > 0
    if plan.settings == Settings() and plan.schedule is None:
        return weights
    is_blank = np.isnan(x).any(axis=1)
    if not (used := used & ~is_blank).any():
        raise ValueError("every row of X has a NaN")
    if is_blank.any():
        warn(f"left out {is_blank.sum():,} of {len(x):,} rows that have NaN in X")
    inside = used if start is None else used & (start.locate(x)[0] >= 0)
    if start and not inside.any():
        raise ValueError(f"no row of X lies in the start, whose bounds are {start.bounds.tolist()}")
    if outside := used.sum() - inside.sum():
        warn(f"left out {outside:,} of {used.sum():,} rows that lie outside the start")
    return weights * inside
