"""The integrals of a function's squared derivatives of orders 0 to 3, on a basis of degree 1 or 2.

Within a cell they are exact or lumped at its corners. The derivatives that a basis lacks show as jumps across
facets. No form reaches further than a neighbouring cell, so none crosses a hole.
"""

import math
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from ..elements import Basis
from . import constants
from .cholesky import Squares

ORDERS = 4


class Penalty(NamedTuple):
    squares: Squares
    orders: Ints  # [r]: of the derivative in each row of a block


def penalties(basis: Basis, points: Floats, highest: int) -> list[Penalty]:
    """Those within cells and those across facets, up to an order, with the nodes at `points` [n, d]."""
    mesh, dim, width = basis.mesh, basis.dim, basis.cells.shape[1]
    sides = points[mesh.simplices[:, 1:]] - points[mesh.simplices[:, :1]]
    volumes, steps = np.abs(np.linalg.det(sides)) / math.factorial(dim), np.linalg.inv(sides).mT
    steps = np.concatenate([-steps.sum(axis=1, keepdims=True), steps], axis=1)  # each weight's gradient
    by_weight = basis.element.derivatives(np.eye(dim + 1)[: 1 if basis.degree == 1 else None])
    corners = len(by_weight)
    gradients = steps.mT.reshape(-1, dim + 1) @ by_weight.swapaxes(0, 1).reshape(dim + 1, -1)
    gradients = gradients.reshape(-1, dim, corners, width)

    inner = [np.broadcast_to(np.eye(width) / width**0.5, (mesh.n_cells, width, width))]
    inner.append(gradients.reshape(mesh.n_cells, -1, width) / corners**0.5)
    if basis.degree == 2 and highest >= 2:
        one, other = np.triu_indices(dim)
        hessians = np.einsum("tca,tack->tak", steps[:, :, one], gradients[:, other])
        inner.append(hessians * np.where(one == other, 1, 2**0.5)[:, None])
    within = _penalty(basis.cells, np.arange(mesh.n_cells)[:, None], volumes, inner, [0, 1, 2])
    cell, corner = np.nonzero(mesh.neighbors > np.arange(mesh.n_cells)[:, None])
    if highest < 2 or not len(cell):
        return [within]

    pairs = np.column_stack([cell, mesh.neighbors[cell, corner]])
    heights = 1 / np.linalg.norm(steps[cell, corner], axis=1)
    normals, areas = steps[cell, corner] * heights[:, None], dim * volumes[cell] / heights
    apart = (volumes[pairs].sum(axis=1) * dim / (dim + 1) / areas)[:, None, None]  # the cells' centres
    across = np.einsum("fd,fsdck->fsck", normals, gradients[pairs]) * np.array([1, -1])[:, None, None]
    if basis.degree == 1:
        jumps, orders = [across.reshape(len(cell), 1, -1)], [2]
    else:
        shared = mesh.simplices[cell[:, None], (corner[:, None] + np.arange(1, dim + 1)) % (dim + 1)]
        slots = (mesh.simplices[pairs][:, :, None] == shared[:, None, :, None]).argmax(axis=3)
        kinks = (
            np.take_along_axis(across, slots[..., None], axis=2).swapaxes(1, 2).reshape(len(cell), dim, -1)
        )
        jumps, orders = [kinks * (constants.KINK_COSTS[0] / dim) ** 0.5], [2]
        if highest == 3:
            bends = np.einsum("fsc,fsck->fsk", np.einsum("fscd,fd->fsc", steps[pairs], normals), across)
            jumps += [
                kinks * ((constants.KINK_COSTS[1] / dim) ** 0.5 / apart),
                bends.reshape(len(cell), 1, -1),
            ]
            orders += [3, 3]
    nodes = basis.cells[pairs].reshape(len(cell), -1)
    return [within, _penalty(nodes, pairs, areas / apart[:, 0, 0], jumps, orders)]


def _penalty(nodes: Ints, cells: Ints, sizes: Floats, parts: list[Floats], orders: list[int]) -> Penalty:
    rows = np.concatenate(parts, axis=1)
    rows *= np.sqrt(sizes)[:, None, None]
    counts = [part.shape[1] for part in parts]
    return Penalty(
        Squares(nodes.astype(np.int64), np.ascontiguousarray(rows), cells),
        np.repeat(orders[: len(parts)], counts),
    )
