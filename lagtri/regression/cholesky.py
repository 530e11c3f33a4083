"""Cholesky factors of a sum of squares on a mesh, by nested dissection and dense fronts.

SciPy has only a sparse LU, which gives neither draws nor half solves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .._inputs import Floats, Ints
from .._jit import address, kernel, shift, summing_kernel
from ..elements import Basis
from .partition import run_numbers

_LEAF_NODES = 128  # fewer would spend the time in Python, and more on zeros
_RIDGE = 1e-12  # of the diagonal, so that rounding cannot make a pivot negative


class Squares(NamedTuple):
    """Blocks of r linear forms, each in w nodes.

    With weights [b, r], their squares sum to a quadratic form.
    """

    nodes: Ints  # [b, w]
    rows: Floats  # [b, r, w]
    cells: Ints  # [b, 1] or [b, 2]: the cell or the two neighbours that the nodes are from

    def of(self, values: Floats) -> Floats:
        """The squared forms [b, r] of values [n, c], as means over the columns."""
        squares = np.empty(self.rows.shape[:2])
        _mean_squares(self.nodes, self.rows, np.ascontiguousarray(values), squares)
        return squares


class _Front(NamedTuple):
    own: slice  # the ranks of the nodes that it eliminates
    ranks: Ints  # of those, then of the later nodes that they touch
    leaf: int  # or -1 if it joins the last two fronts that are still open


class Dissection:
    """An order of elimination: the nodes of each half of the cells come before those between the halves."""

    def __init__(self, basis: Basis, centres: Floats) -> None:
        """`centres` [t, d] are the cells', in the units that the mesh is even in."""
        mesh = basis.mesh
        self.levels = min((basis.n_nodes // _LEAF_NODES).bit_length(), mesh.n_cells.bit_length() - 1)
        self.leaves, n_leaves = run_numbers(centres, self.levels), 2**self.levels

        # A block of two cells is added in the earlier leaf, which so touches the nodes of the later cell.
        touched = np.where(mesh.neighbors < 0, self.leaves[:, None], self.leaves[mesh.neighbors])
        touched = np.minimum(np.column_stack([touched, self.leaves]), self.leaves[:, None])
        first, last = np.full(basis.n_nodes, n_leaves + 1), np.zeros(basis.n_nodes, np.int64)
        np.minimum.at(first, basis.cells.ravel(), touched.min(axis=1).repeat(basis.cells.shape[1]))
        np.maximum.at(last, basis.cells.ravel(), self.leaves.repeat(basis.cells.shape[1]))
        heights = np.frexp(first ^ last)[1].astype(np.int64)
        keys = (last | (1 << heights) - 1) * 64 + heights
        self.order = np.argsort(keys, kind="stable")
        self.rank = np.empty_like(self.order)
        self.rank[self.order] = np.arange(basis.n_nodes)

        leaves, cells = np.divmod(
            np.unique(touched * mesh.n_cells + np.arange(mesh.n_cells)[:, None]), mesh.n_cells
        )
        ranks, bounds = self.rank[basis.cells[cells]], leaves.searchsorted(np.arange(n_leaves + 1))
        self.fronts, keys, waiting, done = list[_Front](), keys[self.order], list[Ints](), 0
        for leaf in range(n_leaves):
            for height in range(((leaf + 1) & -(leaf + 1)).bit_length()):
                parts = (
                    np.concatenate([waiting.pop(), waiting.pop()])
                    if height
                    else ranks[bounds[leaf] : bounds[leaf + 1]]
                )
                parts, stop = np.sort(parts, axis=None), int(keys.searchsorted(leaf * 64 + height, "right"))
                members = np.concatenate([parts[:1], parts[1:][parts[1:] != parts[:-1]]])
                self.fronts.append(_Front(slice(done, stop), members, -1 if height else leaf))
                waiting.append(members[stop - done :])
                done = stop


class Factor:
    """L, with L L' the matrix of the weighted squares.

    Arrays between L and L' are in the order of elimination.
    """

    def __init__(self, dissection: Dissection, terms: Sequence[tuple[Squares, Floats]]) -> None:
        self.dissection, self.panels = dissection, list[tuple[slice, Ints, Floats, Floats]]()
        groups = []
        for squares, weights in terms:
            leaves = dissection.leaves[squares.cells].min(axis=1)
            by_leaf = np.argsort(leaves.astype(np.min_scalar_type(2**dissection.levels)), kind="stable")
            starts = leaves[by_leaf].searchsorted(np.arange(2**dissection.levels + 1))
            groups.append(
                (starts, by_leaf, dissection.rank[squares.nodes], squares.rows, np.ascontiguousarray(weights))
            )

        slots, waiting, pivots = (
            np.empty_like(dissection.rank),
            list[tuple[Ints, Floats]](),
            np.empty(len(dissection.rank)),
        )
        for own, ranks, leaf in dissection.fronts:
            front, count = np.zeros((len(ranks), len(ranks))), own.stop - own.start
            slots[ranks] = np.arange(len(ranks))
            for group in groups if leaf >= 0 else ():
                _add_squares(leaf, *group, slots, front)
            for _ in range(2 * (leaf < 0)):
                _add_update(*waiting.pop(), slots, front)
            update = front.T[count:, count:]
            if count:
                corner, failed = lapack.dpotrf(front.T[:count, :count], lower=1, clean=0)
                if failed:
                    raise np.linalg.LinAlgError("the system of the fit is not positive definite")
                side = blas.dtrsm(1.0, corner, front.T[count:, :count], side=1, lower=1, trans_a=1)
                update = blas.dsyrk(-1.0, side, 1.0, update, lower=1) if len(side) else update
                self.panels.append((own, ranks[count:], corner, side))
                pivots[own] = corner.diagonal()
            waiting.append((ranks[count:], np.ascontiguousarray(update.T)))
        self.log_determinant = 2 * float(np.log(pivots).sum())

    def forward(self, sides: Floats) -> Floats:
        """L⁻¹ times [n, c]."""
        result = sides[self.dissection.order]
        for own, later, corner, side in self.panels:
            blas.dtrsm(1.0, corner, result[own].T, side=1, lower=1, trans_a=1, overwrite_b=1)
            _subtract_rows(later, side @ result[own], result)
        return result

    def backward(self, sides: Floats) -> Floats:
        """L'⁻¹ times [n, c]. Of white noise, it is a draw that has the matrix as its precision."""
        result = np.array(sides, order="C")
        for own, later, corner, side in reversed(self.panels):
            result[own] -= side.T @ result.take(later, axis=0)
            blas.dtrsm(1.0, corner, result[own].T, side=1, lower=1, overwrite_b=1)
        return result[self.dissection.rank]


@kernel
def _add_squares(
    leaf: int,
    starts: Ints,
    by_leaf: Ints,
    ranks: Ints,
    rows: Floats,
    weights: Floats,
    slots: Ints,
    front: Floats,
) -> None:
    _, count, width = rows.shape
    size, entries, room, places = (
        len(front),
        address(front),
        np.empty(width * width),
        np.empty(width, np.int64),
    )
    for turn in range(starts[leaf], starts[leaf + 1]):
        block, sums, at = by_leaf[turn], address(room), address(places)
        for a in range(width * width):
            sums[a] = 0.0
        for r in range(count):
            row, weight = (
                shift(address(rows), (block * count + r) * width),
                address(weights)[block * count + r],
            )
            for a in range(width):
                for b in range(width if row[a] else 0):
                    sums[a * width + b] += weight * row[a] * row[b]
        for a in range(width):
            at[a] = address(slots)[address(ranks)[block * width + a]]
            sums[a * width + a] *= 1 + _RIDGE
        for a in range(width):
            for b in range(width):
                entries[at[a] * size + at[b]] += sums[a * width + b]


@kernel
def _add_update(ranks: Ints, update: Floats, slots: Ints, front: Floats) -> None:
    """Only the upper triangles count."""
    size, places = len(ranks), np.empty(len(ranks), np.int64)
    for a in range(size):
        places[a] = slots[ranks[a]]
    for a in range(size):
        into, row, at = (
            shift(address(front), places[a] * len(front)),
            shift(address(update), a * size),
            address(places),
        )
        for b in range(a, size):
            into[at[b]] += row[b]


@kernel
def _subtract_rows(index: Ints, rows: Floats, table: Floats) -> None:
    width = table.shape[1]
    for a in range(len(index)):
        into, row = shift(address(table), index[a] * width), shift(address(rows), a * width)
        for c in range(width):
            into[c] -= row[c]


@summing_kernel
def _mean_squares(nodes: Ints, rows: Floats, values: Floats, squares: Floats) -> None:
    (blocks, count, width), columns = rows.shape, values.shape[1]
    room = np.empty((columns, width))
    for block in range(blocks):
        near = address(room)
        for a in range(width):
            for c in range(columns):
                near[c * width + a] = address(values)[address(nodes)[block * width + a] * columns + c]
        for r in range(count):
            row, total = shift(address(rows), (block * count + r) * width), 0.0
            for c in range(columns):
                form = 0.0
                for a in range(width):
                    form += row[a] * near[c * width + a]
                total += form * form
            address(squares)[block * count + r] = total / columns
