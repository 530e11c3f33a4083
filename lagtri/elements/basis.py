"""The Lagrange basis of a mesh."""

__lazy_modules__ = ["lagtri.elements.forms", "lagtri.elements.transfer"]

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._inputs import Floats, Ints, as_size, frozen
from .._interrupts import LONG_WORK, stoppable_if
from ..kernels.locator.element import ElementTable
from ..meshing.mesh import Mesh, check_mesh
from . import forms, transfer
from .numbering import Numbering, number_nodes
from .shapes import MAX_DEGREE, Element, lagrange
from .sparsity import Sparsity, sparsity_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_PAIRS = 2**29  # cells times their nodes


class Basis:
    """The continuous piecewise polynomials of a degree on a mesh, with one function for each of n nodes.

    It goes wherever a mesh does, and values then have a row for each of its `points`. It is immutable.

    Args:
        mesh: the mesh, with t cells in d dimensions.
        degree: 1, 2 or 3. Degree 2 adds a node on each edge; degree 3 two, and one on each triangle.

    Attributes:
        points: [n, d], the nodes, of which the mesh's own come first.
        cells: [t, k], each cell's nodes: its corners, then those on its edges 01, 02, ..., 12, ..., then
            those on its triangles.
        on_boundary: [n], whether a node is on the boundary.
        mesh, degree, dim, n_nodes: the mesh, the degree, d and n.
    """

    mesh: Mesh
    degree: int
    dim: int
    n_nodes: int
    cells: Ints
    element: Element
    table: ElementTable | None  # what the kernels read beside the mesh's locator
    _numbering: Numbering

    def __init__(self, mesh: Mesh, degree: int = 1) -> None:
        check_mesh(mesh)
        degree = as_size(degree, "degree", 1, MAX_DEGREE)
        if mesh.n_cells > (most := MAX_PAIRS // math.comb(mesh.dim + degree, degree)):
            raise ValueError(
                f"too many cells: {mesh.n_cells:,}, and the limit for degree {degree} in {mesh.dim}-D "
                f"is {most:,}"
            )
        self._set(mesh, degree, number_nodes(mesh.simplices, mesh.n_nodes, degree))

    def _set(self, mesh: Mesh, degree: int, numbering: Numbering) -> None:
        element = lagrange(mesh.dim, degree)
        vars(self).update(
            mesh=mesh,
            degree=degree,
            dim=mesh.dim,
            n_nodes=mesh.n_nodes + len(numbering.parents),
            cells=numbering.cells,
            element=element,
            table=None
            if degree == 1
            else ElementTable(mesh.locator, element.functions, numbering.cells, element.corners),
            _numbering=numbering,
        )

    def on(self, mesh: Mesh) -> "Basis":
        """The basis of the same degree on another mesh."""
        check_mesh(mesh)
        if mesh.n_nodes != self.mesh.n_nodes or not np.array_equal(mesh.simplices, self.mesh.simplices):
            return Basis(mesh, self.degree)
        (moved := object.__new__(Basis))._set(mesh, self.degree, self._numbering)
        return moved

    @cached_property
    def points(self) -> Floats:
        if self.degree == 1:
            return self.mesh.points
        # As offsets, so that the nodes on a side along an axis have exactly its coordinate.
        first, *others = (self.mesh.points.take(nodes, axis=0) for nodes in self._numbering.parents.T)
        return frozen(
            np.vstack([self.mesh.points, first + sum(other - first for other in others) / self.degree])
        )

    @cached_property
    def on_boundary(self) -> NDArray[np.bool_]:
        cells, corners = np.nonzero((self.mesh.neighbors < 0) & ~self.mesh.is_flat[:, None])
        is_outer = np.zeros(self.n_nodes, bool)
        is_outer[self.cells[cells][self.element.nodes.T[corners] == 0]] = True
        return frozen(is_outer)

    @cached_property
    def sparsity(self) -> Sparsity:
        return stoppable_if(self.cells.size > LONG_WORK, sparsity_of)(self.cells, self.n_nodes)

    def mass(self, coefficient: Any = 1.0) -> "csr_array":
        """The integrals [n, n] of the coefficient times each pair of basis functions.

        The coefficient is a number, one for each cell [t], or a function of points, [q, d] -> [q].
        """
        return forms.mass(self, coefficient)

    def stiffness(self, coefficient: Any = 1.0) -> "csr_array":
        """The integrals [n, n] of the coefficient times the dot product of each pair of gradients.

        The coefficient is as for `mass`, or a matrix [d, d] in the place of each number.
        """
        return forms.stiffness(self, coefficient)

    def transfer(self, values: Any, target: "Basis | Mesh", *, conservative: bool = False) -> Any:
        """Values [n, ...], an array or a tensor, as those of another mesh or basis.

        Args:
            conservative: False takes the function's value at the target's nodes, and gradients flow back.
                True gives the closest function in the L2 norm, which has the same integral if both meshes
                cover the same region. Either way, the nearest value serves where this mesh has no cell.
        """
        check_rows(self, np.shape(values))
        return transfer.transfer(self, values, as_basis(target, "target"), conservative)

    def transfer_to_refined(self, values: Any, fine: Mesh) -> Any:
        """What `History.transfer` does for a basis."""
        check_rows(self, np.shape(values))
        return transfer.to_refined(self, values, self.on(fine))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Basis is immutable: make a new one instead of setting {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Basis, (self.mesh, self.degree)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Basis":
        return self

    def __repr__(self) -> str:
        return f"Basis(degree {self.degree}, {self.n_nodes:,} nodes, on {self.mesh})"


def check_basis(basis: Any, name: str = "mesh") -> None:
    if not isinstance(basis, (Mesh, Basis)):
        raise TypeError(f"{name} must be a lagtri.Mesh or a lagtri.Basis, not {type(basis).__name__}")


def as_basis(basis: Basis | Mesh, name: str = "mesh") -> Basis:
    """A mesh means degree 1."""
    check_basis(basis, name)
    return basis if isinstance(basis, Basis) else Basis(basis)


def check_rows(basis: Basis | Mesh, shape: tuple[int, ...], axis: int = 0, hint: str = "") -> None:
    """Of values. The hint is for those that have the nodes on their second axis."""
    if shape[axis : axis + 1] == (basis.n_nodes,):
        return
    if isinstance(basis, Basis) and shape[axis : axis + 1] == (basis.mesh.n_nodes,):
        hint = f". Degree {basis.degree} has more nodes than the mesh: they are at basis.points"
    elif shape[1:2] != (basis.n_nodes,):
        hint = ""
    raise ValueError(
        f"values must have shape [{'B, ' * axis}{basis.n_nodes}, ...], one row per node, but has "
        f"{tuple(shape)}{hint}"
    )
