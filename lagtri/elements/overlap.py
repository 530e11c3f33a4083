"""Cut the region that two meshes share into simplices that each lie in one cell of both."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from .._jit import Axes, Pointer, address, inline, kernel, shift, stack, view
from ..kernels.cpu.walk import section
from ..kernels.locator import layout
from ..kernels.locator.cell_tree import node_links
from ..kernels.locator.factors import barycentric, corner_of, nodes_of, record_at
from ..meshing.mesh import Mesh

MAX_DIM = 3  # the pieces of a pair of cells multiply with each further dimension
_ON_FACET = 1e-13  # a weight this small is rounding, and cutting there would only make slivers
_BATCH = 2**13  # pieces
# A piece is its corners' weights in both cells, then its share of the first. Each cut adds one to the pile,
# and there are at most d cuts for each of the d + 1 facets.
_PILE = (MAX_DIM * (MAX_DIM + 1) + 2) * (2 * (MAX_DIM + 1) ** 2 + 1)
_CORNERS = MAX_DIM + 1


class Pieces(NamedTuple):
    cells: Ints  # [2, p], in either mesh
    corners: Floats  # [2, p, d + 1, d + 1], the weights of each corner in either cell
    volumes: Floats  # [p]


@inline
def _clip(axes: Axes, pile: Pointer, out: Floats, count: int) -> int:
    """Append the parts of the pile's first piece that lie in the second cell. Returns the new count."""
    corners = len(axes) + 1
    size, height = 2 * corners * corners, 1
    while height:
        piece, inner, outer, facet = shift(pile, (height - 1) * (size + 1)), -1, -1, -1
        while outer < 0 and facet < corners - 1:
            facet, inner = facet + 1, -1
            for k in range(corners):
                weight = piece[(2 * k + 1) * corners + facet]
                inner, outer = k if weight > _ON_FACET else inner, k if weight < -_ON_FACET else outer
        if outer < 0:
            for at in range(size + 1 if count < len(out) else 0):
                address(out)[count * (size + 1) + at] = piece[at]
            count += 1
        if outer < 0 or inner < 0:
            height -= 1
            continue
        # The edge between the two corners crosses the facet. Each half keeps one of them.
        other, kept, lost = shift(piece, size + 1), 2 * inner * corners, 2 * outer * corners
        share = piece[kept + corners + facet] / (
            piece[kept + corners + facet] - piece[lost + corners + facet]
        )
        for at in range(size):
            other[at] = piece[at]
        for at in range(2 * corners):
            piece[lost + at] = other[kept + at] = piece[kept + at] + share * (
                piece[lost + at] - piece[kept + at]
            )
        piece[size], other[size], height = piece[size] * share, piece[size] * (1 - share), height + 1
    return count


@inline
def _start_piece(axes: Axes, corners: Pointer, record: Pointer, simplex: Pointer, piece: Pointer) -> bool:
    """A whole cell [d + 1, d] as a piece of another. Returns whether no facet of that one parts them."""
    d, by_slot, reached = len(axes), stack(_CORNERS, np.float64), 0
    for k in range(d + 1):
        barycentric(axes, record, shift(corners, k * d), by_slot)
        for slot in range(d + 1):
            piece[2 * k * (d + 1) + slot] = k == slot
            piece[(2 * k + 1) * (d + 1) + corner_of(d + 1, simplex, nodes_of(axes, record)[slot])] = by_slot[
                slot
            ]
            reached |= (by_slot[slot] > _ON_FACET) << slot
    piece[2 * (d + 1) * (d + 1)] = 1.0
    return reached == (1 << d + 1) - 1


@kernel
def _cut(
    axes: Axes, cells: Floats, first: int, locator: Ints, simplices: Ints, owners: Ints, out: Floats
) -> tuple[int, int]:
    """Cut cells [t, d + 1, d] from the first on while they fit. Returns the next, and the count of pieces."""
    d, blob, count = len(axes), address(locator), 0
    tree, order = section(blob, layout.CELL_NODES), view(section(blob, layout.CELL_ORDER), np.int32)
    pile = stack(_PILE, np.float64)
    for cell in range(first, len(cells)):
        corners, before, node = shift(address(cells), cell * (d + 1) * d), count, 0
        while node < node_links(axes, tree, 0)[0]:
            slab, links, low, high = (
                shift(tree, node * (d + 4)),
                node_links(axes, tree, node),
                np.inf,
                -np.inf,
            )
            for k in range(d + 1):
                height = 0.0
                for j in range(d):
                    height += slab[j] * corners[k * d + j]
                low, high = min(low, height), max(high, height)
            if high < slab[d] or low > slab[d + 1]:
                node = links[0]
                continue
            node += 1
            for at in range(links[1], node_links(axes, tree, node)[1]):
                record = record_at(axes, section(blob, layout.RECORDS), order[at])
                if _start_piece(axes, corners, record, shift(address(simplices), order[at] * (d + 1)), pile):
                    start, count = count, _clip(axes, pile, out, count)
                    if count > len(out):
                        return cell, before
                    for row in range(start, count):
                        owners[0, row], owners[1, row] = cell, order[at]
    return len(cells), count


def shared_pieces(one: Mesh, other: Mesh) -> Iterator[Pieces]:
    """A batch at a time."""
    solid, corners = np.flatnonzero(~one.is_flat), one.dim + 1
    cells, locator = one.points.take(one.simplices[solid], axis=0), other.locator.array(layout.NAN)
    first, room = 0, _BATCH
    while first < len(cells):
        owners, out = np.empty((2, room), np.int64), np.empty((room, 2 * corners**2 + 1))
        last, count = _cut(tuple(range(one.dim)), cells, first, locator, other.simplices, owners, out)
        first, room = last, room if last > first else 2 * room
        if count:
            owners[0, :count] = solid[owners[0, :count]]
            weights = out[:count, :-1].reshape(count, corners, 2, corners).transpose(2, 0, 1, 3)
            yield Pieces(owners[:, :count], weights, out[:count, -1] * one.volumes[owners[0, :count]])
