"""Barycentric coordinates from LU factors of each simplex's edge matrix.

The paper stores the inverse matrix. Factors take the same room and are backward stable: in the thinnest
sliver the weights still reproduce the point to rounding. At a node the solve repeats the operations of the
factorisation, so the weights are exactly 0 and 1. That needs true divisions and no fused multiply-adds.

A simplex is a record of (d + 1)² 64-bit words, made even so that a GPU can load them in pairs:

    origin    d float64         the corner in slot 0
    factors   d x d float64     L on and below the diagonal, U (unit diagonal) above it
    nodes     d + 1 int32       the node in each slot
    links     d + 1 int32       the cell across the facet opposite each slot, or -1

Pivoting permutes the columns, that is, the corners: slots are not in the order of `Mesh.simplices`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._inputs import EPS, MAX_CORNERS, MAX_DIM, Floats, Ints
from ..._jit import Axes, Pointer, address, inline, kernel, shift, stack, view


class Shapes(NamedTuple):
    """What the factors say of each cell [t]."""

    determinant: Floats  # signed, for the corners in the order given
    sensitivity: Floats  # bounds the change of a weight per relative rounding of the mesh's coordinates
    flat: NDArray[np.bool_]  # no volume beyond rounding: no point is ever placed in it


@inline
def record_at(axes: Axes, records: Pointer, index: int) -> Pointer:
    return shift(records, index * (((len(axes) + 1) * (len(axes) + 1) + 1) & -2))


@inline
def nodes_of(axes: Axes, record: Pointer) -> Pointer:
    """The record's nodes; its links follow them."""
    return view(shift(record, len(axes) * (len(axes) + 1)), np.int32)


@inline
def corner_of(corners: int, simplex: Pointer, node: int) -> int:
    """Where a slot's node stands in its simplex."""
    corner = 0
    for k in range(corners):
        corner = k if simplex[k] == node else corner
    return corner


@inline
def solve(axes: Axes, record: Pointer, vector: Pointer) -> None:
    """In place: an offset [d] from the origin becomes the weights of slots 1 to d."""
    d = len(axes)
    for j in range(d):
        for k in range(j):
            vector[j] -= record[d + j * d + k] * vector[k]
        vector[j] /= record[d + j * d + j]
    for j in range(d - 2, -1, -1):
        for k in range(j + 1, d):
            vector[j] -= record[d + j * d + k] * vector[k]


@inline
def solve_transposed(axes: Axes, record: Pointer, vector: Pointer) -> None:
    """In place: the rise [d] of a linear function from slot 0 to slots 1 to d becomes its gradient."""
    d = len(axes)
    for j in range(d):
        for k in range(j):
            vector[j] -= record[d + k * d + j] * vector[k]
    for j in range(d - 1, -1, -1):
        for k in range(j + 1, d):
            vector[j] -= record[d + k * d + j] * vector[k]
        vector[j] /= record[d + j * d + j]


@inline
def barycentric(axes: Axes, record: Pointer, point: Pointer, weights: Pointer) -> tuple[float, int]:
    """Fill weights [d + 1] for point [d]; return the smallest and its slot."""
    d = len(axes)
    for j in range(d):
        weights[j + 1] = point[j] - record[j]
    solve(axes, record, shift(weights, 1))
    rest = 1.0
    for j in range(d):
        rest -= weights[j + 1]
    weights[0] = rest
    least, slot = rest, 0
    for k in range(1, d + 1):
        slot += (k - slot) * (weights[k] < least)
        least = min(least, weights[k])
    return least, slot


@inline
def weight_gradient(axes: Axes, record: Pointer, slot: int, gradient: Pointer) -> None:
    """Fill gradient [d] of one slot's weight. It is normal to the opposite facet."""
    for j in range(len(axes)):
        gradient[j] = (slot == j + 1) - (slot == 0)
    solve_transposed(axes, record, gradient)


@inline
def factorize_record(axes: Axes, record: Pointer) -> float:
    """Replace the record's edge matrix by its factors, moving nodes along. Returns the determinant."""
    d = len(axes)
    matrix, nodes = shift(record, d), nodes_of(axes, record)
    determinant = 1.0
    for j in range(d):
        pivot = j
        for k in range(j + 1, d):
            if abs(matrix[j * d + k]) > abs(matrix[j * d + pivot]):
                pivot = k
        for i in range(d):
            matrix[i * d + j], matrix[i * d + pivot] = matrix[i * d + pivot], matrix[i * d + j]
        nodes[j + 1], nodes[pivot + 1] = nodes[pivot + 1], nodes[j + 1]
        determinant *= matrix[j * d + j] if pivot == j else -matrix[j * d + j]
        for k in range(j + 1, d):
            matrix[j * d + k] /= matrix[j * d + j]
            for i in range(j + 1, d):
                matrix[i * d + k] -= matrix[i * d + j] * matrix[j * d + k]
    return determinant


@kernel
def _fill_records(
    axes: Axes, points: Floats, simplices: Ints, normals: Floats, box: Floats, records: Floats, shapes: Floats
) -> None:
    d = len(axes)
    extent, magnitude = stack(MAX_DIM, np.float64), stack(MAX_DIM, np.float64)
    gradient = stack(MAX_CORNERS, np.float64)
    for cell in range(len(simplices)):
        record = record_at(axes, address(records), cell)
        nodes = nodes_of(axes, record)
        for k in range(d + 1):
            nodes[k], nodes[d + 1 + k] = simplices[cell, k], -1
        size = 0.0
        for j in range(d):
            record[j] = points[nodes[0], j]
            extent[j] = 0.0
            for k in range(d):
                edge = points[nodes[k + 1], j] - record[j] if nodes[k + 1] >= 0 else normals[cell, j, k]
                record[d + j * d + k] = edge
                extent[j] = max(extent[j], abs(edge))
            magnitude[j] = abs(record[j]) + extent[j]
            size = max(size, extent[j] / (box[1, j] - box[0, j]))
        shapes[0, cell] = factorize_record(axes, record)

        # How far the weights move when the point moves by: the cell's extent, a box of the cell's size
        # and the mesh's proportions, the cell's coordinates, the mesh's coordinates.
        condition = aspect = local = overall = 0.0
        for k in range(d + 1):
            weight_gradient(axes, record, k, gradient)
            for j in range(d):
                steepness = abs(gradient[j])
                condition += steepness * extent[j]
                aspect += steepness * (box[1, j] - box[0, j]) * size
                local += steepness * magnitude[j]
                overall += steepness * max(-box[0, j], box[1, j])
        shapes[1, cell] = overall
        # Flat is a sliver thinner than rounding, so that the crack it leaves counts as inside. Small cells of
        # good shape are not, even with nodes a few floats apart; nor are thin ones along an axis near 0.
        slanted = condition > 1e6 and overall * EPS > 1
        shapes[2, cell] = not condition < np.inf or slanted or (local * EPS > 1 and aspect > 1e4)


@kernel
def link_records(axes: Axes, simplices: Ints, neighbors: Ints, records: Floats) -> None:
    """Write the neighbours [t, d + 1] opposite each corner into the records' links."""
    corners = len(axes) + 1
    for cell in range(len(simplices)):
        nodes = nodes_of(axes, record_at(axes, address(records), cell))
        for slot in range(corners):
            corner = corner_of(corners, shift(address(simplices), cell * corners), nodes[slot])
            nodes[corners + slot] = address(neighbors)[cell * corners + corner]


def factorize(
    points: Floats, simplices: Ints, box: Floats, normals: Floats | None = None
) -> tuple[Floats, Shapes]:
    """Records [t, words] and shapes of simplices [t, d + 1] in a bounding box [2, d]. Links are -1.

    A simplex of lower dimension has node -1 in its last slots, and their columns come from normals [t, d, d].
    """
    dim = points.shape[1]
    records = np.zeros((len(simplices), ((dim + 1) ** 2 + 1) & -2))
    shapes = np.empty((3, len(simplices)))
    if normals is None:
        normals = np.empty((0, dim, dim))
    _fill_records(tuple(range(dim)), points, simplices, normals, box, records, shapes)
    return records, Shapes(np.where(np.isnan(shapes[0]), 0, shapes[0]), shapes[1].copy(), shapes[2] > 0)


@kernel
def _fill_gradients(
    axes: Axes, records: Floats, simplices: Ints, flat: NDArray[np.bool_], out: Floats
) -> None:
    corners = len(axes) + 1
    for cell in range(len(simplices)):
        record = record_at(axes, address(records), cell)
        for slot in range(0 if flat[cell] else corners):
            corner = corner_of(
                corners, shift(address(simplices), cell * corners), nodes_of(axes, record)[slot]
            )
            weight_gradient(axes, record, slot, shift(address(out), (cell * corners + corner) * len(axes)))


def corner_gradients(records: Floats, simplices: Ints, flat: NDArray[np.bool_]) -> Floats:
    """Of the weights [t, d + 1, d], in the order of the simplices' corners."""
    dim = simplices.shape[1] - 1
    _fill_gradients(tuple(range(dim)), records, simplices, flat, out := np.zeros((*simplices.shape, dim)))
    return out
