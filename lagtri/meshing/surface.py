"""Meshes as trimesh surfaces."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from matplotlib import colormaps, colors
lazy from trimesh import Trimesh

from .._inputs import Ints, as_floats
from .mesh import Mesh, check_mesh

_OUTWARD = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])  # facets of a positive tetrahedron


def is_inverted(mesh: Mesh) -> NDArray[np.bool_]:
    """Whether each cell [t] has negative orientation."""
    return mesh._shapes.determinant < 0


def positive_cells(mesh: Mesh) -> Ints:
    """The simplices, with two nodes swapped in those of negative orientation."""
    cells, negative = mesh.simplices.copy(), is_inverted(mesh)
    cells[negative, :2] = cells[negative, 1::-1]
    return cells


def outer_faces(mesh: Mesh, kept: NDArray[np.bool_]) -> tuple[Ints, Ints, Ints]:
    """The outside of some 3-D cells [t]: each face's cell and slot [b], and nodes [b, 3] facing out."""
    is_open = ~np.append(kept, False)[mesh.neighbors]
    cell, slot = np.nonzero(is_open & (kept & ~mesh.is_flat)[:, None])
    faces = mesh.simplices[cell[:, None], _OUTWARD[slot]]
    return cell, slot, np.where(mesh._shapes.determinant[cell, None] < 0, faces[:, ::-1], faces)


def to_trimesh(
    mesh: Mesh, values: ArrayLike | None = None, *, height: float = 1.0, cmap: str = "viridis"
) -> Trimesh:
    """A 2-D mesh, or the outside of a 3-D one, as a Trimesh on the same nodes, to `show` or `export`.

    Nodal values [n] colour it, grey where they are not finite. They also lift a 2-D mesh to
    z = height * values.
    """

    check_mesh(mesh)
    if mesh.dim not in (2, 3):
        raise ValueError(f"a surface comes from a mesh in 2 or 3 dimensions, but this one has {mesh.dim}")
    lift, shades = np.zeros(mesh.n_nodes), None
    if values is not None:
        nodal = as_floats(values, "values")
        if nodal.shape not in ((mesh.n_nodes,), (mesh.n_nodes, 1)):
            raise ValueError(f"values must have shape ({mesh.n_nodes},), one per node, but has {nodal.shape}")
        finite = np.ma.masked_invalid(nodal.ravel())
        shades = colormaps[cmap].with_extremes(bad="grey")(colors.Normalize()(finite), bytes=True)
        lift = height * finite.filled(0)

    if mesh.dim == 2:
        vertices, faces = np.column_stack([mesh.points, lift]), positive_cells(mesh)
    else:
        vertices, faces = mesh.points.copy(), mesh.boundary.copy()
    return Trimesh(vertices, faces, vertex_colors=shades, process=False)
