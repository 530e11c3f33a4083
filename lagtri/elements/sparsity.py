"""Where each item of each cell's matrix goes in the sparse matrix of a basis."""

from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from .._jit import address, inline, kernel, shift
from ..kernels.cpu.threads import over_rows


class Sparsity(NamedTuple):
    columns: Ints  # this and the next as in a CSR matrix, with sorted rows
    starts: Ints
    places: Ints  # [t, k²], among its entries


def sparsity_of(cells: Ints, n_nodes: int) -> Sparsity:
    """Of the cells' nodes [t, k]."""
    width, nodes = cells.shape[1], cells.astype(np.int32)
    firsts, uses = np.zeros(n_nodes + 2, np.int64), np.empty((nodes.size, 2), np.int32)
    _list_uses(nodes, firsts, uses)
    starts, none = np.zeros(n_nodes + 1, np.int32), np.empty(0, np.int32)
    work = width * nodes.size // n_nodes
    over_rows(_fill_rows, n_nodes, work, nodes, firsts, uses, starts, none, none)
    np.cumsum(starts, out=starts)
    columns, places = np.empty(starts[-1], np.int32), np.empty(nodes.size * width, np.int32)
    over_rows(_fill_rows, n_nodes, work, nodes, firsts, uses, starts, columns, places)
    return Sparsity(columns, starts, places.reshape(len(cells), -1))


@kernel
def _list_uses(cells: Ints, firsts: Ints, uses: Ints) -> None:
    """List the cell and the slot of each use of a node, from `firsts[node]` to `firsts[node + 1]`."""
    nodes, at, width = address(cells), address(firsts), cells.shape[1]
    for item in range(cells.size):
        at[nodes[item] + 2] += 1
    for node in range(2, len(firsts)):
        at[node] += at[node - 1]
    for cell in range(len(cells)):
        for slot in range(width):
            use = at[nodes[cell * width + slot] + 1]
            address(uses)[2 * use], address(uses)[2 * use + 1] = cell, slot
            at[nodes[cell * width + slot] + 1] = use + 1


@kernel
def _fill_rows(
    start: int, stop: int, cells: Ints, firsts: Ints, uses: Ints, starts: Ints, columns: Ints, places: Ints
) -> None:
    """With no room for columns, only count each row's into `starts`."""
    width, nodes, used, found = cells.shape[1], address(cells), address(uses), address(columns)
    marks = np.zeros(len(starts), np.int32)  # of each column: -1 less the last row that had it, or its entry
    for row in range(start, stop):
        first, count = starts[row] if len(columns) else 0, 0
        for use in range(firsts[row], firsts[row + 1]):
            for item in range(used[2 * use] * width, (used[2 * use] + 1) * width):
                is_new = address(marks)[nodes[item]] != -1 - row
                address(marks)[nodes[item]] = -1 - row
                if len(columns) and is_new:
                    found[first + count] = nodes[item]
                count += is_new
        if not len(columns):
            starts[row + 1] = count
            continue
        _sort(columns, first, count)
        for entry in range(first, first + count):
            address(marks)[found[entry]] = entry
        for use in range(firsts[row], firsts[row + 1]):
            cell, slot = used[2 * use] * width, used[2 * use + 1]
            for j in range(width):
                address(places)[(cell + slot) * width + j] = address(marks)[nodes[cell + j]]


@inline
def _sort(items: Ints, first: int, count: int) -> None:
    """Shell's sort: by insertion for the usual short rows, and not quadratic for the hub of a fan."""
    gap, run = 1, shift(address(items), first)
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for at in range(gap, count):
            item, slot = run[at], at
            while slot >= gap and run[slot - gap] > item:
                run[slot], slot = run[slot - gap], slot - gap
            run[slot] = item
        gap //= 3


@kernel
def add_at(places: Ints, items: Floats, entries: Floats) -> None:
    for at in range(places.size):
        address(entries)[address(places)[at]] += address(items)[at]
