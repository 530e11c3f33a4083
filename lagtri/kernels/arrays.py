"""The basis on NumPy arrays, without torch and without gradients."""

import numpy as np
from numpy.typing import NDArray

from ..meshing import Mesh
from . import cpu, queries
from .locator import layout
from .locator.build import locator_of
from .queries import Outside, rule_for


def interpolate(mesh: Mesh, table: NDArray, x: NDArray, outside: Outside) -> NDArray:
    """Rows of a float table [n, c] blended at float queries [q, d]: [q, c]."""
    rule, table = rule_for(outside), np.ascontiguousarray(table)
    return queries.interpolate(cpu.interpolate, cpu.locate, locator_of(mesh, rule), x, rule, table)


def cells_and_pairs(mesh: Mesh, x: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The cell [q] (-1 outside), index and float64 weight [q, d + 1] of queries [q, d]."""
    _, weight, index, place = cpu.locate(locator_of(mesh, layout.NAN), x, layout.NAN, np.empty((0, 0)))
    return place >> layout.PLACE_BITS, index, weight


def slopes(mesh: Mesh, table: NDArray, x: NDArray) -> NDArray:
    """The derivative [q, c, d] of `interpolate` by float64 queries, under the rule "nearest"."""
    locator = locator_of(mesh, layout.NEAREST)
    _, _, index, place = cpu.locate(locator, x, layout.NEAREST, None)
    result = np.stack([cpu.slope(locator, place, column[index], True, x.dtype) for column in table.T], axis=1)
    result[place < 0] = np.nan
    return result
