"""A tree of slabs over the cells, through which cpu/cell_search.py finds a point's cell in any mesh.

Each node holds its cells between two parallel planes. The planes are normal to an axis or, where that would
cut most cells (fans, slanted slivers), parallel to a facet. No cell is stored twice, so memory is linear.
Nodes are in depth-first order and know where their subtree ends, so a search needs no stack.

A node is d + 4 words: the normal (d float64); the lower and upper offset (float64); two int32, the node after
its subtree and the start of its cells in `order`; and the offset that parts the centres of its cells from
its sibling's (float64). Cells end where the next node's start, so only leaves have any. A last node closes
the list.
"""

from typing import NamedTuple

import numpy as np

from ..._inputs import MAX_DIM, Floats, Ints
from ..._jit import Axes, Pointer, address, inline, kernel, shift, stack, view
from .factors import record_at, weight_gradient

# A weight this far below zero always counts as rounding.
SLACK = 1e-11
_LEAF = 4
_SMALL = 64  # fewer cells overlap in any mesh, so slanted planes are tried only below other slanted ones
_SAMPLE = 15


class CellTree(NamedTuple):
    nodes: Floats  # [n + 1, d + 4]
    order: Ints  # int32: the cells that are not flat, leaf by leaf


@inline
def node_links(axes: Axes, nodes: Pointer, node: int) -> Pointer:
    return view(shift(nodes, node * (len(axes) + 4) + len(axes) + 2), np.int32)


@inline
def axis_span(axes: Axes, corners: Pointer, cell: int, axis: int) -> tuple[float, float]:
    """The interval that a cell covers along an axis, from the corners [t, d + 1, d] of all."""
    d = len(axes)
    low, high = np.inf, -np.inf
    for k in range(d + 1):
        value = corners[(cell * (d + 1) + k) * d + axis]
        low, high = min(low, value), max(high, value)
    return low, high


@inline
def _shadow(axes: Axes, corners: Pointer, cell: int, normal: Pointer) -> tuple[float, float]:
    """The interval that a cell covers along a normal."""
    d = len(axes)
    low, high = np.inf, -np.inf
    for k in range(d + 1):
        height = 0.0
        for j in range(d):
            height += normal[j] * corners[(cell * (d + 1) + k) * d + j]
        low, high = min(low, height), max(high, height)
    return low, high


@inline
def _try_normal(
    axes: Axes, corners: Pointer, sample: Pointer, size: int, normal: Pointer
) -> tuple[float, float, int]:
    """Cut a sample of cells at its median: the overlap of the halves from 0 to 1, the cut, the cell there."""
    lows, highs = stack(_SAMPLE, np.float64), stack(_SAMPLE, np.float64)
    for i in range(size):
        lows[i], highs[i] = _shadow(axes, corners, sample[i], normal)
    median = 0
    for i in range(size):
        below = 0
        for other in range(size):
            below += lows[other] + highs[other] < lows[i] + highs[i]
        median = i if below <= size // 2 and (below > size // 2 - 1 or median == 0) else median
    cut = (lows[median] + highs[median]) / 2
    top, bottom, width = -np.inf, np.inf, 0.0
    for i in range(size):
        below = (lows[i] + highs[i]) / 2 < cut
        top = max(top, highs[i] if below else -np.inf)
        bottom = min(bottom, np.inf if below else lows[i])
    for i in range(size):
        width += max(0.0, min(highs[i], top) - max(lows[i], bottom)) / (highs[i] - lows[i])
    return width / size if top > -np.inf else 1.0, cut, sample[median]


@inline
def _choose_axis(axes: Axes, corners: Pointer, cells: Pointer, count: int, normal: Pointer) -> float:
    """Fill the axis along which the cells are spread most for their width, and return their middle on it."""
    d = len(axes)
    best, best_axis, cut = -1.0, 0, 0.0
    for j in range(d):
        lowest, highest, widths, centres = np.inf, -np.inf, 0.0, 0.0
        for i in range(count):
            low, high = axis_span(axes, corners, cells[i], j)
            lowest, highest = min(lowest, low), max(highest, high)
            widths, centres = widths + (high - low), centres + (low + high) / 2
        if (highest - lowest) / widths > best:
            best, best_axis, cut = (highest - lowest) / widths, j, centres / count
    for j in range(d):
        normal[j] = j == best_axis
    return cut


@inline
def _choose_plane(
    axes: Axes, corners: Pointer, records: Pointer, cells: Pointer, count: int, normal: Pointer
) -> float:
    """Fill the normal along which a sample of the cells overlaps least, and return where to cut."""
    d = len(axes)
    sample, trial = stack(_SAMPLE, np.int64), stack(MAX_DIM, np.float64)
    size = _SAMPLE if count > 256 else min(count, 7)
    for i in range(size):
        sample[i] = cells[(2 * i + 1) * count // (2 * size)]
    best, best_cut, middle_cell = np.inf, 0.0, 0
    for candidate in range(2 * d + 1):
        if candidate < d:
            for j in range(d):
                trial[j] = j == candidate
        elif best < 0.5:
            break
        else:
            weight_gradient(axes, record_at(axes, records, middle_cell), candidate - d, trial)
        overlap, cut, cell = _try_normal(axes, corners, sample, size, trial)
        if overlap < best:
            best, best_cut = overlap, cut
            middle_cell = cell if candidate < d else middle_cell
            for j in range(d):
                normal[j] = trial[j]
    return best_cut


@kernel
def _grow(axes: Axes, corners: Floats, records: Floats, order: Ints, spare: Ints, nodes: Floats) -> int:
    """Fill nodes from the cells' corners [t, d + 1, d], permuting order. Returns the number of nodes."""
    d = len(axes)
    all_corners, all_nodes = address(corners), address(nodes)
    normal, words = stack(MAX_DIM, np.float64), view(all_nodes, np.int64)
    # The free end of `nodes` is the stack of those that wait; their links are their run in `order`.
    made, waiting = 0, len(nodes) - 1
    for j in range(d + 4):
        nodes[waiting, j] = 0.0
    node_links(axes, all_nodes, waiting)[0], node_links(axes, all_nodes, waiting)[1] = len(order), 0
    while waiting < len(nodes):
        for j in range(d + 4):
            words[made * (d + 4) + j] = words[waiting * (d + 4) + j]
        stop, start = node_links(axes, all_nodes, made)[0], node_links(axes, all_nodes, made)[1]
        made, waiting = made + 1, waiting + 1
        count, cells = stop - start, shift(address(order), start)
        if count <= _LEAF:
            continue

        slanted = 0
        for j in range(d):
            slanted += nodes[made - 1, j] != 0
        if count > _SMALL or slanted > 1:
            cut = _choose_plane(axes, all_corners, address(records), cells, count, normal)
        else:
            cut = _choose_axis(axes, all_corners, cells, count, normal)
        left = right = 0
        lowest, top, bottom, highest = np.inf, -np.inf, np.inf, -np.inf
        for i in range(count):
            cell = cells[i]
            low, high = _shadow(axes, all_corners, cell, normal)
            below = (low + high) / 2 < cut
            margin = SLACK * (high - low)
            low, high = low - margin, high + margin
            lowest, highest = min(lowest, low), max(highest, high)
            top = max(top, high if below else -np.inf)
            bottom = min(bottom, np.inf if below else low)
            cells[left] = address(spare)[right] = cell
            left, right = left + below, right + 1 - below
        for i in range(right):
            cells[left + i] = address(spare)[i]
        if left == 0 or right == 0:  # the centres coincide
            left, top, bottom = count // 2, highest, lowest

        for is_left in range(2):
            waiting -= 1
            for j in range(d):
                nodes[waiting, j] = normal[j]
            nodes[waiting, d], nodes[waiting, d + 1] = (lowest, top) if is_left else (bottom, highest)
            nodes[waiting, d + 3] = cut
            links = node_links(axes, all_nodes, waiting)
            links[0], links[1] = (start + left, start) if is_left else (stop, start + left)

    # A subtree ends at the first node whose cells start where its own stop.
    opener = address(spare)
    for j in range(d + 4):
        nodes[made, j] = 0.0
    node_links(axes, all_nodes, made)[0] = node_links(axes, all_nodes, made)[1] = len(order)
    for node in range(made, -1, -1):
        links = node_links(axes, all_nodes, node)
        opener[links[1]] = node
        links[0] = opener[links[0]]
    return made


def build_cell_tree(corners: Floats, records: Floats, cells: Ints) -> CellTree:
    """The tree over some `cells`, from the corners [t, d + 1, d] and records of all."""
    dim = corners.shape[2]
    order = cells.astype(np.int32)
    nodes = np.empty((2 * len(order) + 1, dim + 4))
    made = _grow(tuple(range(dim)), corners, records, order, np.empty(len(order) + 1, np.int32), nodes)
    return CellTree(nodes[: made + 1], order)
