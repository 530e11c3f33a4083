"""The derivative of the weights by the query, which is constant at each place, and its transpose."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._inputs import MAX_DIM
from ..._jit import Axes, address, kernel, pointer_to, shift, stack
from ..locator import layout
from ..locator.factors import nodes_of, record_at, solve, solve_transposed
from .memory import Operand, location, stored_as
from .threads import over_rows
from .walk import section


@kernel
def _slope_rows(
    start: int,
    stop: int,
    axes: Axes,
    locator: int,
    place: int,
    change: int,
    dtype: np.dtype,
    transposed: bool,
    out: NDArray,
) -> None:
    d = len(axes)
    records, vector = section(pointer_to(locator, np.int64), layout.RECORDS), stack(MAX_DIM, np.float64)
    for row in range(start, stop):
        source = shift(pointer_to(change, dtype), row * (d + transposed))
        result = shift(address(out), row * out.shape[1])
        where = pointer_to(place, np.int64)[row]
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


def slope(locator: Operand, place: Operand, change: Operand, transposed: bool, dtype: Any) -> NDArray:
    """A change of the queries [q, d] as one of the weights [q, d + 1]; if transposed, the other way."""
    rows, dim = place.shape[0], change.shape[1] - transposed
    out = np.empty((rows, dim + 1 - transposed), stored_as(dtype))
    operands = location(locator), location(place), location(change), stored_as(change.dtype)
    over_rows(_slope_rows, rows, 2 * dim, tuple(range(dim)), *operands, transposed, out)
    return out
