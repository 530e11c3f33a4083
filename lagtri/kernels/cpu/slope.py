"""The derivative of the weights by the query, which is constant at each place, and its transpose."""

import numpy as np
from numpy.typing import NDArray

from ..._jit import Axes, address, kernel, shift, stack
from ...meshing.factors import nodes_of, record_at, solve, solve_transposed
from ...meshing.inputs import MAX_DIM
from ..locator import layout
from .threads import over_rows
from .walk import section


@kernel
def _slope_rows(
    start: int,
    stop: int,
    axes: Axes,
    locator: NDArray,
    place: NDArray,
    change: NDArray,
    transposed: bool,
    out: NDArray,
) -> None:
    d = len(axes)
    records, vector = section(address(locator), layout.RECORDS), stack(MAX_DIM, np.float64)
    for row in range(start, stop):
        source, result = (
            shift(address(change), row * change.shape[1]),
            shift(address(out), row * out.shape[1]),
        )
        where = address(place)[row]
        if where < 0:
            for k in range(out.shape[1]):
                result[k] = 0
            continue
        record = record_at(axes, records, where >> layout.PLACE_BITS)
        nodes = nodes_of(axes, record)
        if transposed:
            for k in range(d):
                vector[k] = np.float64(source[k + 1]) - source[0] if nodes[k + 1] >= 0 else 0.0
            solve_transposed(axes, record, vector)
            for j in range(d):
                result[j] = 0.0 if where >> j & 1 else vector[j]
        else:
            for j in range(d):
                vector[j] = 0.0 if where >> j & 1 else source[j]
            solve(axes, record, vector)
            rest = 0.0
            for k in range(d):
                rise = vector[k] if nodes[k + 1] >= 0 else 0.0
                result[k + 1] = rise
                rest -= rise
            result[0] = rest


def slope(locator: NDArray, place: NDArray, change: NDArray, transposed: bool, dtype: np.dtype) -> NDArray:
    """A change of the queries [q, d] as one of the weights [q, d + 1]; if transposed, the other way."""
    rows, dim = len(place), change.shape[1] - transposed
    out = np.empty((rows, dim + 1 - transposed), dtype)
    over_rows(_slope_rows, rows, dim, tuple(range(dim)), locator, place, change, transposed, out)
    return out
