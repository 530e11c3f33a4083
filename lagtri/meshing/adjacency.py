"""Which cells share a facet, and whether they lie on opposite sides of it."""

import numpy as np
from numpy.typing import NDArray

from .._inputs import EPS, Ints
from .._jit import Pointer, address, inline, kernel, prefetch, shift
from ..kernels.locator.factors import Shapes

_AHEAD = 8  # cells


@inline
def _scramble(node: int) -> int:
    mixed = (node + 1) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 29)) * 0x14057B7EF767814F


@inline
def _cell_key(corners: int, nodes: Pointer) -> int:
    """Less the scramble of one node, it is the key of the facet opposite."""
    total = 0
    for k in range(corners):
        total += _scramble(nodes[k])
    return total


@inline
def _relative_orientation(corners: int, one: Pointer, slot: int, other: Pointer, other_slot: int) -> int:
    """0 if the facets opposite two slots differ, else the sign of the permutation between the two cells."""
    taken, swaps = 0, 0
    for k in range(corners):
        match = other_slot if k == slot else -1
        for m in range(corners):
            if k != slot and m != other_slot and one[k] == other[m]:
                match = m
        if match < 0:
            return 0
        for m in range(match + 1, corners):
            swaps += (taken >> m) & 1
        taken |= 1 << match
    return 1 - 2 * (swaps & 1)


@kernel
def _match_facets(
    simplices: Ints, flat: NDArray[np.bool_], sign: Ints, table: NDArray[np.int64], neighbors: Ints
) -> tuple[int, int]:
    """Fill neighbors through a hash table of facets. Returns two cells that overlap, or -1 twice."""
    corners = simplices.shape[1]
    mask = len(table) - 1
    for cell in range(len(simplices)):
        if flat[cell]:
            continue
        nodes = shift(address(simplices), cell * corners)
        # On a large mesh each visit to the table misses the cache.
        coming = shift(address(simplices), min(cell + _AHEAD, len(simplices) - 1) * corners)
        total = _cell_key(corners, coming)
        for slot in range(corners):
            prefetch(shift(address(table), (total - _scramble(coming[slot])) >> 32 & mask))
        total = _cell_key(corners, nodes)
        for slot in range(corners):
            key = total - _scramble(nodes[slot])
            tag, at = key & 0x7FFFFFFF, (key >> 32) & mask
            while table[at] >= 0:
                if table[at] >> 32 == tag:
                    other, other_slot = (table[at] & 0xFFFFFFFF) >> 3, table[at] & 7
                    other_nodes = shift(address(simplices), other * corners)
                    parity = _relative_orientation(corners, nodes, slot, other_nodes, other_slot)
                    if parity:
                        if neighbors[other, other_slot] >= 0 or parity * sign[cell] * sign[other] > 0:
                            return other, cell
                        neighbors[cell, slot], neighbors[other, other_slot] = other, cell
                        break
                at = (at + 1) & mask
            else:
                table[at] = tag << 32 | cell << 3 | slot
    return -1, -1


def find_neighbors(simplices: Ints, shapes: Shapes) -> Ints:
    """The cell opposite each corner [t, d + 1], or -1. Flat cells neither have nor are neighbours."""
    # Beyond this, rounding, here or in Qhull, may have turned the cell over.
    certain = shapes.sensitivity * EPS < 1e-3
    return match_facets(simplices, shapes.flat, (np.sign(shapes.determinant) * certain).astype(np.int8))


def match_facets(simplices: Ints, skipped: NDArray[np.bool_], sign: Ints) -> Ints:
    """Neighbours among the cells not `skipped` [t], whose orientation is `sign` [t] or, if unknown, 0."""
    neighbors = np.full(simplices.shape, -1, dtype=np.int32)
    table = np.full(1 << simplices.size.bit_length(), -1, dtype=np.int64)
    one, other = _match_facets(simplices, skipped, sign, table, neighbors)
    if one >= 0:
        raise ValueError(
            f"overlapping cells: cell {one} (nodes {simplices[one].tolist()}) and cell {other} "
            f"(nodes {simplices[other].tolist()}) share a facet, and the mesh is folded or repeats "
            "a cell there"
        )
    return neighbors
