"""The basis on NumPy arrays, without torch and without gradients."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..meshing import Mesh
from . import cpu, queries
from .locator.build import locator_of
from .queries import Outside, rule_for

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def interpolate(mesh: Mesh, table: NDArray, x: NDArray, outside: Outside) -> NDArray:
    """Rows of a float table [n, c] blended at float queries [q, d]: [q, c]."""
    rule, table = rule_for(outside), np.ascontiguousarray(table)
    return queries.interpolate(cpu.interpolate, cpu.locate, locator_of(mesh, rule), x, rule, table)


def design_matrix(mesh: Mesh, x: NDArray, outside: Outside) -> "csr_array":
    """Every basis function at every query [q, n], in float64."""
    from scipy.sparse import csr_array

    rule = rule_for(outside)
    _, weight, index, _ = queries.locate(cpu.locate, locator_of(mesh, rule), x, rule, np.empty((0, 0)))
    starts = np.arange(len(x) + 1) * (mesh.dim + 1)
    return csr_array((weight.ravel(), index.ravel().clip(0), starts), shape=(len(x), mesh.n_nodes))
