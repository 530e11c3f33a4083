"""Draw a mesh."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..meshing import Mesh
from ..meshing.inputs import as_points_in
from ..meshing.mesh import check_mesh
from ..meshing.surface import boundary_triangles
from .style import DATA_COLOR, MESH_COLOR, axes_for, dots, frame, input_names, label, proportions


def draw_edges(ax: Any, mesh: Mesh, **style: Any) -> None:
    """All edges as one broken line, which matplotlib draws many times faster than a collection."""
    ends = np.full((len(mesh.edges), 3, mesh.dim), np.nan)
    ends[:, :2] = mesh.points[mesh.edges]
    width = float(np.clip(25 / np.sqrt(len(ends)), 0.12, 1))
    ax.plot(*ends.reshape(-1, mesh.dim).T, **{"color": MESH_COLOR, "linewidth": width, "snap": False} | style)


def _draw_boundary(ax: Any, mesh: Mesh, see_through: bool) -> None:
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection

    triangles = mesh.points[boundary_triangles(mesh)]
    width = float(np.clip(15 / np.sqrt(len(triangles)), 0.05, 0.8))
    look = {"facecolors": "#dbe7f0", "edgecolors": MESH_COLOR, "linewidths": width, "shade": True}
    ax.add_collection3d(Poly3DCollection(triangles, alpha=0.15 if see_through else 1, **look))
    ax.auto_scale_xyz(*mesh.bounds.T)
    ax.set_box_aspect(proportions(mesh), zoom=0.85)
    ax.locator_params(nbins=4)


def plot_mesh(mesh: Mesh, x: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a mesh in 1 to 3 dimensions, over the points x [m, d] if given.

    In 1-D it draws the basis functions, whose peaks are the nodes, and in 3-D the mesh's boundary.
    """
    check_mesh(mesh)
    if mesh.dim > 3:
        raise ValueError(f"plot_mesh draws 1 to 3 dimensions, but the mesh has {mesh.dim}")
    points = None if x is None else as_points_in(mesh.dim, x)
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
        if mesh.dim == 2:
            draw_edges(axes, mesh)
            frame(axes, mesh)
        else:
            _draw_boundary(axes, mesh, see_through=points is not None)
    label(axes, names)
    return axes
