"""Draw a mesh."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..meshing import Mesh
from ..meshing.inputs import as_points
from ..meshing.mesh import check_mesh
from .style import DATA_COLOR, MESH_COLOR, axes_for, dots, frame, input_names, label


def draw_edges(ax: Any, mesh: Mesh, **style: Any) -> None:
    """All edges as one broken line, which matplotlib draws many times faster than a collection."""
    ends = np.full((len(mesh.edges), 3, mesh.dim), np.nan)
    ends[:, :2] = mesh.points[mesh.edges]
    width = float(np.clip(25 / np.sqrt(len(ends)), 0.12, 1)) / (2 if mesh.dim == 3 else 1)
    ax.plot(*ends.reshape(-1, mesh.dim).T, **{"color": MESH_COLOR, "linewidth": width, "snap": False} | style)


def plot_mesh(mesh: Mesh, x: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a mesh in 1 to 3 dimensions, over the points x [m, d] if given.

    In 1-D it draws the basis functions, whose peaks are the nodes.
    """
    check_mesh(mesh)
    if mesh.dim > 3:
        raise ValueError(f"plot_mesh draws 1 to 3 dimensions, but the mesh has {mesh.dim}")
    points = None if x is None else as_points(x, "x")
    if points is not None and points.shape[1] != mesh.dim:
        raise ValueError(f"x must have shape [m, {mesh.dim}] for this mesh, but has {points.shape}")
    axes = axes_for(ax, "3d" if mesh.dim == 3 else None)
    names = input_names(x, mesh.dim)

    if mesh.dim == 1:
        left, right = mesh.points[mesh.simplices, 0].T
        gap = np.full_like(left, np.nan)
        along = np.column_stack([left, right, gap, left, right, gap]).ravel()
        width = float(np.clip(40 / mesh.n_cells, 0.2, 1))
        axes.plot(along, np.tile([1, 0, np.nan, 0, 1, np.nan], len(left)), color=MESH_COLOR, linewidth=width)
        if points is not None:
            axes.plot(points[:, 0], np.full(len(points), -0.04), "|", color=DATA_COLOR, alpha=0.4)
        names.append("basis functions")
    else:
        if points is not None:
            axes.plot(*points.T, color=DATA_COLOR, alpha=0.6, **dots(len(points)))
        draw_edges(axes, mesh)
        if mesh.dim == 2:
            frame(axes, mesh)
    label(axes, names)
    return axes
