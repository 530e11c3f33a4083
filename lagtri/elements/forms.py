"""The mass and stiffness matrices.

A cell's matrix is linear in a few numbers: its volume, the coefficient, and the products of its weights'
gradients. So all cells take one matrix product with a reference, which the element alone decides.
"""

__lazy_modules__ = ["scipy.sparse"]

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from .._inputs import Floats, as_floats
from ..meshing.mesh import points_in_cells
from ..meshing.quadrature import rule_size, simplex_rule
from .sparsity import add_at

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
                f"for each of the {count:,} {each}, but has shape {values.shape}. For values at nodes, pass "
                "a function that interpolates them"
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
    columns, starts, places = basis.sparsity
    entries, step = np.zeros(len(columns)), max(_CHUNK // max(reference.shape), 1)
    for first in range(0, len(places), step):
        cells = slice(first, first + step)
        add_at(places[cells], np.dot(factors(cells).reshape(-1, len(reference)), reference), entries)
    return csr_array((entries, columns.copy(), starts.copy()), (basis.n_nodes, basis.n_nodes))
