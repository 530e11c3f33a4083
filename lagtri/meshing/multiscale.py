"""Algorithm 1 of the LagEncoder paper: a mesh that is fine where the data are dense."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import EPS, Floats, as_count, as_points, as_points_in, as_weights, check_choice, max_cells
from .._interrupts import stoppable
from . import priority
from .extent import bounding_box, data_scales
from .grid import grid, kuhn_cells
from .growth import Start, grow, start_from
from .history import RefinedMesh
from .mesh import Mesh

_FAR = 10  # an axis this many times its bulk's scale has outliers that get cells of their own
_RULES = {"fullest": priority.refine_fullest, "ratio": priority.refine_ratio}


@stoppable
def multiscale(
    x: ArrayLike,
    n_nodes: int,
    *,
    weights: ArrayLike | None = None,
    rule: Literal["fullest", "ratio"] = "fullest",
    start: Literal["box", "simplex"] | Mesh = "box",
) -> RefinedMesh:
    """A conforming mesh of exactly `n_nodes` nodes that covers `x`, with about as many points in each cell.

    Lengths are measured with each axis scaled to the range of the data, so units do not matter; where
    outliers make that range several times the bulk's, the bulk sets the scale.

    Args:
        x: points [m, d], or [m] in one dimension.
        n_nodes: at least 2^d, the corners of the box (d + 1 with `start="simplex"`).
        weights: [m], how much each point draws refinement. Points of weight 0 are still covered.
        rule: "fullest" refines the cell with the most weight by longest-edge bisection, which keeps cells
            well shaped. "ratio" is the paper's rule, which does not.
        start: the data's bounding "box", or one "simplex" round that box, as in the paper; or a Mesh,
            which keeps its region, node numbers and units of length. Points outside it are ignored.

    Returns:
        The mesh. `mesh.history.mesh_at(k)` is the mesh that `n_nodes=k` gives.
    """
    check_choice(rule, "rule", tuple(_RULES))
    if isinstance(start, Mesh):
        data, fewest = as_points_in(start.dim, x), start.n_nodes
    else:
        check_choice(start, "start", ("box", "simplex"))
        data = as_points(x, "x")
        fewest = 2 ** data.shape[1] if start == "box" else data.shape[1] + 1
    dim, n_nodes = data.shape[1], as_count(n_nodes, "n_nodes")
    if n_nodes < fewest:
        raise ValueError(
            f"too few nodes: n_nodes is {n_nodes:,}, but the starting {start} has {fewest:,} corners"
        )
    if n_nodes > (most := max_cells(dim) // (2 * math.factorial(dim))):
        raise ValueError(f"too many nodes: n_nodes is {n_nodes:,}, and the limit in {dim}-D is {most:,}")
    loads = as_weights(weights, len(data), "weights")

    low, high = roomy_box(data)
    if not loads.all():
        data, loads = data[loads > 0], loads[loads > 0]
    if isinstance(start, Mesh):
        return grow(_given_mesh(start, data, loads), n_nodes, _RULES[rule])
    scales = data_scales(data, np.array([low, high]))
    # Without ticks at the ends of the bulk, slivers from outliers would run through it along the box's sides.
    ticks = [np.unique(axis) for axis in np.vstack([low, high, bulk_box(data, np.array([low, high]))]).T]
    if start == "box" and 2**dim < math.prod(map(len, ticks)) <= n_nodes:
        first = _given_mesh(grid(*ticks), data, loads)
        unit = (first.points - low) / scales
        return grow(first._replace(unit=unit / unit.max()), n_nodes, _RULES[rule])
    unit, cells, homes, barycentric = (_kuhn_box if start == "box" else _corner_simplex)(
        (data - low) / (high - low)
    )
    points = np.where(unit == 1, high, low + unit * (high - low))
    stretch = (high - low) / scales
    first = Start(
        points, unit * (stretch / stretch.max()), cells, homes, np.column_stack([barycentric, loads])
    )
    return grow(first, n_nodes, _RULES[rule])


def _given_mesh(mesh: Mesh, data: Floats, loads: Floats) -> Start:
    cells, barycentric = mesh.locate(data)
    inside = cells >= 0
    if not inside.any():
        raise ValueError(f"no point of x lies in the starting mesh, whose bounds are {mesh.bounds.tolist()}")
    homes = ((~mesh.is_flat).cumsum() - 1)[cells[inside]]
    return start_from(mesh)._replace(homes=homes, samples=np.column_stack([barycentric, loads])[inside])


def roomy_box(data: Floats) -> tuple[Floats, Floats]:
    """The bounding box, widened along axes that are constant to rounding."""
    low, high = bounding_box(data)
    magnitude = np.maximum(-low, high)
    margin = np.where(high - low <= 64 * EPS * magnitude, np.maximum(0.5, magnitude * 2.0**-20), 0.0)
    return low - margin, high + margin


def _bulk_ends(column: Floats, low: float, high: float, scale: float) -> tuple[float, float]:
    """The ends of an axis or, where outliers lie far beyond the bulk, the ends of that."""
    if high - low <= _FAR * scale:
        return low, high
    bulk = column[np.abs(column - np.median(column)) <= 2 * scale]
    if len(bulk) == 0 or bulk.min() == bulk.max():
        return low, high
    return bulk.min() if bulk.min() - low > scale else low, bulk.max() if high - bulk.max() > scale else high


def bulk_box(data: Floats, box: Floats) -> Floats:
    """A box [2, d] round points [m, d], less the room that only far outliers take."""
    return np.transpose(
        [_bulk_ends(*axis) for axis in zip(data.T, *box, data_scales(data, box), strict=True)]
    )


def _kuhn_box(unit: Floats) -> tuple[np.ndarray, ...]:
    """The cube's corners and d! cells, and the cell and weights of points in it: they follow from sorting."""
    dim = unit.shape[1]
    points, cells = np.indices((2,) * dim, dtype=np.float64).reshape(dim, -1).T, kuhn_cells((2,) * dim)[0]
    orders = np.diff(points[cells], axis=1).argmax(axis=2)
    descending = np.argsort(-unit, axis=1, kind="stable")
    digits = dim ** np.arange(dim)[::-1]
    barycentric = -np.diff(np.take_along_axis(unit, descending, axis=1), axis=1, prepend=1.0, append=0.0)
    return points, cells, np.searchsorted(orders @ digits, descending @ digits), barycentric


def _corner_simplex(unit: Floats) -> tuple[np.ndarray, ...]:
    """The same for one cell on the cube's lowest corner. Its legs are d long, so it reaches the highest."""
    dim = unit.shape[1]
    barycentric = np.column_stack([1 - unit.sum(axis=1) / dim, unit / dim])
    return (
        dim * np.eye(dim + 1, dim, k=-1),
        np.arange(dim + 1)[None],
        np.zeros(len(unit), np.intp),
        barycentric,
    )
