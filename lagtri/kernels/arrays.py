"""The basis on NumPy arrays, without torch and without gradients."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..meshing import Mesh
from . import cpu
from .locator.build import locator_of
from .queries import Outside, refuse_outside, rule_for

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def locate(mesh: Mesh, x: NDArray, outside: Outside, dtype: np.dtype) -> tuple[NDArray, NDArray]:
    """Index and weight [q, d + 1] of contiguous float queries [q, d]."""
    rule = rule_for(outside)
    place, index, weight = cpu.locate(locator_of(mesh, rule), x, rule, dtype)
    if outside == "raise":
        refuse_outside(place, x)
    return index, weight


def interpolate(mesh: Mesh, table: NDArray, x: NDArray, outside: Outside) -> NDArray:
    """Rows of a contiguous float table [n, c] blended at queries [q, d]: [q, c]."""
    if outside == "raise":
        return cpu.blend(*locate(mesh, x, outside, table.dtype), table)
    rule = rule_for(outside)
    return cpu.interpolate(locator_of(mesh, rule), x, rule, table)


def design_matrix(mesh: Mesh, x: NDArray, outside: Outside) -> "csr_array":
    """Every basis function at every query [q, n], in float64."""
    from scipy.sparse import csr_array

    index, weight = locate(mesh, x, outside, np.dtype(np.float64))
    starts = np.arange(len(x) + 1) * (mesh.dim + 1)
    return csr_array((weight.ravel(), index.ravel().clip(0), starts), shape=(len(x), mesh.n_nodes))
