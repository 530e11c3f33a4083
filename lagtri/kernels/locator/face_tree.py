"""The boundary's faces of every dimension, in a tree of oriented boxes: the search for the closest point.

The closest point lies inside exactly one face (a corner, an edge, a triangle, ...), where it is the plain
projection. A face's edges are completed by normals to a square matrix, so a face is a record like a cell,
and the same solve gives its weights and their slopes. Its first link names a cell that it belongs to.

The tree is a complete binary heap with the root at 1. A box is d rows of d + 2 float64: a unit direction and
the interval along it. Boxes follow the principal axes: round a curved boundary, a search through upright
boxes would open about the square root of their number.
"""

import itertools
from typing import NamedTuple

import numpy as np

from ..._inputs import EPS, Floats, Ints, frozen
from ..._rows import number_rows
from .cells import Cells
from .factors import factorize

_LEAF = 4


class FaceTree(NamedTuple):
    records: Floats  # [leaves * per_leaf, record], some of them twice
    boxes: Floats  # [2 * leaves, d, d + 2]
    leaves: int
    per_leaf: int


NO_FACES = FaceTree(np.empty(0), np.empty(0), 0, 0)


def build_face_tree(mesh: Cells, owners: Ints, facets: Ints) -> FaceTree:
    """The tree over the boundary's facets [b, d], whose cells are `owners` [b], and their faces."""
    dim = mesh.points.shape[1]
    # A face of several cells goes to the one whose weights are least steep, and so best to continue.
    ranked = np.argsort(mesh.shapes.sensitivity[owners], kind="stable")
    faces, owners = _all_faces(np.sort(facets[ranked], axis=1), owners[ranked])
    leaves = 1 << ((len(faces) - 1) // _LEAF).bit_length()
    per_leaf = -(-len(faces) // leaves)
    picks = np.arange(leaves * per_leaf) * len(faces) // (leaves * per_leaf)
    corners = mesh.points[np.where(faces < 0, faces[:, :1], faces)[:, :dim]]
    boxes, order = _fit_boxes(corners[picks], leaves)
    normals = _normals(corners, np.ptp(mesh.bounds, axis=0))
    records, _ = factorize(mesh.points, frozen(faces), mesh.bounds, normals)
    records.view(np.int32)[:, (2 * dim + 1) * (dim + 1)] = owners
    return FaceTree(records[picks[order]], boxes, leaves, per_leaf)


def _all_faces(facets: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """Each face of the sorted facets [b, d] once, as [f, d + 1] filled up with -1, and an owner [f]."""
    dim = facets.shape[1]
    found, cells = [facets], [owners]
    for size in range(dim - 1, 0, -1):
        faces = found[-1][:, list(itertools.combinations(range(size + 1), size))].reshape(-1, size)
        first = number_rows(faces)[1]
        found.append(faces[first])
        cells.append(cells[-1][first // (size + 1)])
    padded = [np.pad(f, ((0, 0), (0, dim + 1 - f.shape[1])), constant_values=-1) for f in found]
    return np.concatenate(padded), np.concatenate(cells)


def _normals(corners: Floats, width: Floats) -> Floats:
    """Orthogonal matrices [f, d, d] whose leading columns span the edges of the faces [f, d, d]."""
    widest_first = np.argsort(-width)  # in this order QR is accurate on each axis, whatever its scale
    edges = (corners[:, 1:] - corners[:, :1])[:, :, widest_first].transpose(0, 2, 1)
    return np.ascontiguousarray(np.linalg.qr(edges, mode="complete").Q[:, np.argsort(widest_first)])


def _fit_boxes(corners: Floats, leaves: int) -> tuple[Floats, Ints]:
    """Boxes over the faces' corners [f, d, d], and the order of the faces in the leaves."""
    count, _, dim = corners.shape
    boxes = np.zeros((2 * leaves, dim, dim + 2))
    order = np.arange(count)
    for depth in range(leaves.bit_length()):
        nodes = 1 << depth
        points = corners.take(order, axis=0).reshape(nodes, -1, dim)
        origin = points[:, :1]
        offsets = (points - origin).transpose(0, 2, 1).copy()
        centred = offsets - offsets.mean(axis=2, keepdims=True)
        frames = np.linalg.eigh(centred @ centred.transpose(0, 2, 1)).eigenvectors.transpose(0, 2, 1)
        along = frames @ offsets
        base = (frames * origin).sum(axis=2)
        margin = 8 * EPS * (np.abs(frames) @ (np.abs(origin[:, 0]) + np.abs(offsets).max(axis=2))[..., None])
        level = boxes[nodes : 2 * nodes]
        level[..., :dim] = frames
        level[..., dim] = base + along.min(axis=2) - margin[..., 0]
        level[..., dim + 1] = base + along.max(axis=2) + margin[..., 0]
        if nodes < leaves:
            centres = along[:, -1].reshape(nodes, -1, dim) @ np.ones(dim)
            halves = np.argpartition(centres, centres.shape[1] // 2, axis=1)
            order = np.take_along_axis(order.reshape(nodes, -1), halves, axis=1).ravel()
    return boxes, order
