"""Meshes from a padded table of faces, as UGRID has them."""

import numpy as np
from numpy.typing import ArrayLike

from ..._inputs import Ints, as_array, as_points, check_fixed
from ..mesh import Mesh
from .cells import split_cells
from .contents import Block, polygon_blocks


def from_faces(points: ArrayLike, faces: ArrayLike) -> Mesh:
    """A 2-D mesh from triangles, quadrilaterals and other polygons, which are split on their own corners.

    Args:
        points: [n, 2].
        faces: [t, k], the nodes round each face, counted from 0. A face with fewer than k corners is padded
            with a negative number, NaN, a mask or its last node.
    """
    check_fixed(points, "points")
    nodes, table = as_points(points, "points", item="node"), as_array(faces)
    if nodes.shape[1] != 2 or table.ndim != 2 or not table.size:
        raise ValueError(
            f"points and faces must have shapes [n, 2] and [t, k], not {nodes.shape} and {table.shape}"
        )
    if table.dtype.kind not in "iuf" or ((table := np.nan_to_num(table, nan=-1)) % 1).any():
        raise TypeError("faces must hold integers")
    blocks = padded_blocks(table.astype(np.int64))
    return Mesh(nodes, split_cells(np.pad(nodes, ((0, 0), (0, 1))), blocks)[0])


def padded_blocks(faces: Ints) -> list[Block]:
    is_corner = faces >= 0
    is_corner[:, 1:] &= (faces[:, 1:] != faces[:, :-1]) & (faces[:, 1:] != faces[:, :1])
    return polygon_blocks(faces[is_corner], is_corner.sum(axis=1))
