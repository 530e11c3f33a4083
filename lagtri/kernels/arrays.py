"""The basis on NumPy arrays, without torch and without gradients. Queries are floats [q, d]."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._inputs import MAX_CORNERS, Floats, Ints
from .._jit import address, kernel, shift, stack
from . import cpu, queries
from .cpu.threads import over_rows
from .locator import layout
from .locator.build import Locator
from .locator.element import ElementTable
from .locator.factors import corner_of
from .queries import Outside, rule_for


def interpolate(
    locator: Locator, element: ElementTable | None, table: NDArray, x: NDArray, outside: Outside
) -> NDArray:
    """Rows of a float table [n, c] blended at the queries: [q, c]."""
    rule, table = rule_for(outside), np.ascontiguousarray(table)
    return queries.interpolate(
        cpu.interpolate, cpu.locate, locator.array(rule), x, rule, table, element and element.array(rule)
    )


def pairs(
    locator: Locator,
    element: ElementTable | None,
    x: NDArray,
    outside: Outside,
    dtype: DTypeLike = np.float64,
) -> tuple[Ints, Floats]:
    """Index (-1 where there is no node) and weight [q, k]."""
    rule, table = rule_for(outside), np.empty((0, 0), dtype)
    _, weight, index, _ = queries.locate(
        cpu.locate, locator.array(rule), x, rule, table, element and element.array(rule)
    )
    return index, weight


def cells_and_pairs(locator: Locator, x: NDArray) -> tuple[Ints, Ints, Floats]:
    """The cell [q] (-1 outside), and index and float64 weight [q, d + 1] in the order of its slots."""
    _, weight, index, place = cpu.locate(locator.array(layout.NAN), x, layout.NAN, np.empty((0, 0)))
    return np.right_shift(place, layout.PLACE_BITS, out=place), index, weight


@kernel
def _sort_rows(start: int, stop: int, simplices: Ints, cells: Ints, index: Ints, weight: Floats) -> None:
    corners, by_slot = simplices.shape[1], stack(MAX_CORNERS, np.float64)
    for row in range(start, stop):
        weights, simplex = (
            shift(address(weight), row * corners),
            shift(address(simplices), cells[row] * corners),
        )
        for slot in range(corners):
            by_slot[slot] = weights[slot]
        for slot in range(corners if cells[row] >= 0 else 0):
            weights[corner_of(corners, simplex, address(index)[row * corners + slot])] = by_slot[slot]


def sort_by_corner(simplices: Ints, cells: Ints, index: Ints, weight: Floats) -> None:
    """Put the weights of `cells_and_pairs` in the order of the simplices' corners."""
    over_rows(_sort_rows, len(cells), 2 * simplices.shape[1], simplices, cells, index, weight)


def slopes(locator: Locator, table: NDArray, x: NDArray) -> NDArray:
    """The derivative [q, c, d] of a linear field by float64 queries, under the rule "nearest"."""
    array = locator.array(layout.NEAREST)
    _, _, index, place = cpu.locate(array, x, layout.NEAREST, None)
    result = np.stack([cpu.slope(array, place, column[index], True, x.dtype) for column in table.T], axis=1)
    result[place < 0] = np.nan
    return result
