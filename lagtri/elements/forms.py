"""The mass and stiffness matrices.

A cell's matrix is linear in a few numbers: its volume, the coefficient, and the products of its weights'
gradients. So all cells take one matrix product with a reference, which the element alone decides.
"""

__lazy_modules__ = ["scipy.sparse"]

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from .._inputs import Floats, Ints, as_floats
from .._jit import address, kernel
from ..kernels.cpu.threads import over_rows
from ..meshing.mesh import points_in_cells
from ..meshing.quadrature import rule_size, simplex_rule

if TYPE_CHECKING:
    from .basis import Basis

_EXTRA_ORDER = 2  # of the rule for a coefficient that is a function: exact if that is a quadratic
_CHUNK, _MAX_REFERENCE, _MAX_ENTRIES = 2**18, 2**28, 2**30


def mass(basis: "Basis", coefficient: Any) -> csr_array:
    points, shares = _rule(basis, coefficient, 2 * basis.degree, 1)
    values = basis.element.values(points)[:, None]
    samples = _coefficient(basis, coefficient, points, takes_matrices=False)
    return _assemble(basis, _reference(values, shares, callable(coefficient)), samples)


def stiffness(basis: "Basis", coefficient: Any) -> csr_array:
    points, shares = _rule(basis, coefficient, 2 * basis.degree - 2, basis.dim**2)
    # The first weight follows from the others.
    derivatives = basis.element.derivatives(points)
    reference = _reference(derivatives[:, 1:] - derivatives[:, :1], shares, callable(coefficient))
    samples, gradients = (
        _coefficient(basis, coefficient, points, takes_matrices=True),
        basis.mesh.weight_gradients(),
    )

    def factors(cells: slice) -> Floats:
        own, given = gradients[cells, None, 1:], samples(cells)
        return own @ given @ own.mT if given.ndim == 4 else given[..., None, None] * _products(own)

    return _assemble(basis, reference, factors)


def _products(rows: Floats) -> Floats:
    """`rows @ rows.mT`, which is slow for many small matrices."""
    return sum(column[..., None] * column[..., None, :] for column in np.moveaxis(rows, -1, 0))  # type: ignore[return-value]


def _rule(basis: "Basis", coefficient: Any, order: int, terms: int) -> tuple[Floats, Floats]:
    entries = basis.cells.shape[1] ** 2
    if entries * len(basis.cells) > _MAX_ENTRIES:
        raise ValueError(
            f"too many cells: the limit for the matrices of this element is {_MAX_ENTRIES // entries:,}"
        )
    order += _EXTRA_ORDER * callable(coefficient)
    if callable(coefficient) and rule_size(basis.dim, order) * terms * entries > _MAX_REFERENCE:
        raise ValueError(
            f"a function is too costly a coefficient for degree {basis.degree} in {basis.dim}-D: pass one "
            "value for each cell"
        )
    return simplex_rule(basis.dim, order)


def _reference(parts: Floats, shares: Floats, by_point: bool) -> Floats:
    """The products of parts [m, a, k] at the rule's points, as [m a², k²] or summed as [a², k²]."""
    products = np.einsum(
        "mai,mbj->" + "mabij"[not by_point :], parts * shares[:, None, None], parts, optimize=True
    )
    return products.reshape(-1, parts.shape[2] ** 2)


def _coefficient(
    basis: "Basis", coefficient: Any, points: Floats, takes_matrices: bool
) -> Callable[[slice], Floats]:
    """For some cells, its values [t, m] or [t, m, d, d] times their volumes. A constant has m = 1."""
    mesh, matrix = basis.mesh, (basis.dim, basis.dim)

    def checked(given: Any, count: int, each: str) -> Floats:
        values = as_floats(given, "the coefficient")
        if values.shape not in [(), (count,), matrix, (count, *matrix)][: 4 if takes_matrices else 2]:
            raise ValueError(
                f"the coefficient must be a number{f' or a matrix {list(matrix)}' * takes_matrices}, or one "
                f"for each of the {count:,} {each}, but has shape {values.shape}. For values at nodes, pass a "
                "function that interpolates them"
            )
        if not np.isfinite(values).all():
            raise ValueError("the coefficient is not finite everywhere")
        return np.broadcast_to(values, (count, *matrix[: values.ndim // 2 * 2]))

    per_cell = None if callable(coefficient) else checked(coefficient, mesh.n_cells, "cells")

    def samples(cells: slice) -> Floats:
        volumes = mesh.volumes[cells] * ~mesh.is_flat[cells]
        if per_cell is None:
            x = points_in_cells(mesh, cells, points).reshape(-1, mesh.dim)
            values = checked(coefficient(x), len(x), "points")
            values = values.reshape(len(volumes), len(points), *values.shape[1:])
        else:
            values = per_cell[cells, None]
        return values * volumes.reshape(-1, *[1] * (values.ndim - 1))

    return samples


def _assemble(basis: "Basis", reference: Floats, factors: Callable[[slice], Floats]) -> csr_array:
    count, width = basis.cells.shape
    local, step = np.empty((count, width**2)), max(_CHUNK // len(reference), 1)
    for first in range(0, count, step):
        cells = slice(first, first + step)
        np.matmul(factors(cells).reshape(-1, len(reference)), reference, out=local[cells])
    nodes, size = basis.cells.astype(np.int32), basis.n_nodes
    starts, places = np.zeros(size + 2, np.int64), np.empty(nodes.size, np.int32)
    _list_places(nodes, starts, places)
    ends = np.zeros(size + 1, np.int32)
    work = width * nodes.size // size
    over_rows(_merge_rows, size, work, nodes, starts, places, local, ends, np.empty(0, np.int32), np.empty(0))
    np.cumsum(ends, out=ends)
    columns, entries = np.empty(ends[-1], np.int32), np.empty(ends[-1])
    over_rows(_merge_rows, size, work, nodes, starts, places, local, ends, columns, entries)
    return csr_array((entries, columns, ends), (size, size))


@kernel
def _list_places(cells: Ints, starts: Ints, places: Ints) -> None:
    """List each node's places in the flattened cells, from `starts[node]` to `starts[node + 1]`."""
    nodes, at = address(cells), address(starts)
    for place in range(cells.size):
        at[nodes[place] + 2] += 1
    for node in range(2, len(starts)):
        at[node] += at[node - 1]
    for place in range(cells.size):
        address(places)[at[nodes[place] + 1]] = place
        at[nodes[place] + 1] += 1


@kernel
def _merge_rows(
    start: int,
    stop: int,
    cells: Ints,
    starts: Ints,
    places: Ints,
    local: Floats,
    ends: Ints,
    columns: Ints,
    entries: Floats,
) -> None:
    """Sum the cells' matrices [t, k²] into sorted rows. With no room for entries, only count them."""
    width, nodes, found = cells.shape[1], address(cells), address(columns)
    marks = np.zeros(len(ends), np.int32)  # for each column, one past the last row that had it, or its entry
    for row in range(start, stop):
        first, count = ends[row] if len(columns) else 0, 0
        for at in range(starts[row], starts[row + 1]):
            cell = address(places)[at] // width
            for j in range(cell * width, (cell + 1) * width):
                if address(marks)[nodes[j]] != -1 - row:
                    address(marks)[nodes[j]], count = -1 - row, count + 1
                    if len(columns):
                        found[first + count - 1] = nodes[j]
        if not len(columns):
            ends[row + 1] = count
            continue
        for at in range(first, first + count):  # rows are short, and sorting by insertion is quickest
            column, slot = found[at], at
            while slot > first and found[slot - 1] > column:
                found[slot], slot = found[slot - 1], slot - 1
            found[slot] = column
        for at in range(first, first + count):
            address(marks)[found[at]], address(entries)[at] = at, 0.0
        for at in range(starts[row], starts[row + 1]):
            place = np.int64(address(places)[at])
            for j in range(width):
                entry = address(marks)[nodes[place // width * width + j]]
                address(entries)[entry] += address(local)[place * width + j]
