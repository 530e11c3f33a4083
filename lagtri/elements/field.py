"""A function on a mesh, for the code that works on arrays."""

import math
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike, NDArray

from .._inputs import as_floats
from ..kernels import arrays
from ..kernels.queries import Outside
from ..meshing.mesh import Mesh
from .basis import Basis, check_rows

if TYPE_CHECKING:
    from .smooth import CubicPieces


class Field:
    """A basis, and its values as float64 [n, c]. Further axes of the values become channels."""

    def __init__(self, basis: "Mesh | Basis | CubicPieces", values: ArrayLike) -> None:
        self.basis = Basis(basis) if isinstance(basis, Mesh) else basis
        table = as_floats(values, "values")
        if isinstance(self.basis, Basis):
            check_rows(self.basis, table.shape)
        self.values = table.reshape(len(table), math.prod(table.shape[1:]))

    @property
    def mesh(self) -> Mesh:
        return self.basis.mesh

    def __call__(self, x: NDArray, outside: Outside = "nearest") -> NDArray:
        """Float queries [q, d] -> [q, c]."""
        return arrays.interpolate(self.mesh.locator, self.basis.table, self.values, x, outside)
