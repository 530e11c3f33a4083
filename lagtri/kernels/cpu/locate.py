"""Point location, alone and fused with the blend."""

import numpy as np
from numpy.typing import NDArray

from ..._jit import Axes, Pointer, address, kernel, shift, stack, subroutine, view
from ...meshing.factors import nodes_of, record_at
from ...meshing.inputs import MAX_CORNERS, MAX_DIM
from ..locator import layout
from .blend import blend_row
from .search import settle
from .threads import over_rows
from .walk import BLOCK, BLOCK_ROOM, jump, reach, section

_WORK_PER_AXIS = 4  # locating costs about as much per axis as blending this many items


@subroutine
def _locate_block(
    axes: Axes,
    locator: Pointer,
    x: Pointer,
    count: int,
    steps: int,
    precision: float,
    rule: int,
    place: Pointer,
    weights: Pointer,
) -> None:
    """Fill place [count] and float64 weights [count, d + 1] for at most BLOCK queries."""
    d = len(axes)
    header = view(locator, np.float64)
    points, query = stack(BLOCK_ROOM, np.float64), stack(MAX_DIM, np.float64)
    cells, moved = stack(BLOCK, np.int32), stack(BLOCK, np.int32)
    for i in range(count):
        differs = False
        for j in range(d):
            low, high, value = header[layout.LOW + j], header[layout.HIGH + j], np.float64(x[i * d + j])
            inner = value if value > low else low  # NaN becomes low
            inner = inner if inner < high else high
            points[i * d + j] = inner
            differs |= inner != value
        moved[i] = differs
    jump(axes, locator, points, count, cells)
    reach(axes, locator, points, count, steps, cells, weights)
    for i in range(count):
        place[i] = np.int64(cells[i]) << layout.PLACE_BITS
        if moved[i] | (cells[i] < 0):
            for j in range(d):
                query[j] = x[i * d + j]
            point, row = shift(points, i * d), shift(weights, i * (d + 1))
            place[i] = settle(axes, locator, query, point, cells[i], precision, rule, row)


@kernel
def _locate_rows(
    start: int,
    stop: int,
    axes: Axes,
    locator: NDArray,
    x: NDArray,
    steps: int,
    precision: float,
    rule: int,
    place: NDArray,
    index: NDArray,
    weight: NDArray,
    table: NDArray,
    out: NDArray,
) -> None:
    """Fill `out` if it has rows, else place, index and weight: one kernel halves the compile time."""
    d, channels = len(axes), table.shape[1]
    records = section(address(locator), layout.RECORDS)
    places, weights = stack(BLOCK, np.int64), stack(BLOCK_ROOM, np.float64)
    nowhere = stack(MAX_CORNERS, np.int32)
    for k in range(d + 1):
        nowhere[k] = -1
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        queries = shift(address(x), first * d)
        _locate_block(axes, address(locator), queries, count, steps, precision, rule, places, weights)
        for i in range(count):
            record = record_at(axes, records, places[i] >> layout.PLACE_BITS)
            nodes = nodes_of(axes, record) if places[i] >= 0 else nowhere
            row = first + i
            if len(out):
                result = shift(address(out), row * channels)
                blend_row(axes, nodes, shift(weights, i * (d + 1)), address(table), channels, result)
            else:
                address(place)[row] = places[i]
                for k in range(d + 1):
                    address(index)[row * (d + 1) + k] = nodes[k]
                    address(weight)[row * (d + 1) + k] = weights[i * (d + 1) + k]


def _launch(locator: NDArray, x: NDArray, rule: int, table: NDArray, fused: bool) -> tuple[NDArray, ...]:
    rows, dim = x.shape
    located = 0 if fused else rows
    place, index = np.empty(located, np.int64), np.empty((located, dim + 1), np.int32)
    weight = np.empty((located, dim + 1), table.dtype)
    out = np.empty((rows - located, table.shape[1]), table.dtype)
    if len(place) or out.size:
        search = tuple(range(dim)), locator, x, layout.walk_limit(dim), float(np.finfo(x.dtype).eps), rule
        work = _WORK_PER_AXIS * dim + table.shape[1]
        over_rows(_locate_rows, rows, work, *search, place, index, weight, table, out)
    return place, index, weight, out


def locate(locator: NDArray, x: NDArray, rule: int, dtype: np.dtype) -> tuple[NDArray, ...]:
    """Place [q], index [q, d + 1] and weight [q, d + 1] of queries [q, d]."""
    return _launch(locator, x, rule, np.empty((0, 0), dtype), fused=False)[:3]


def interpolate(locator: NDArray, x: NDArray, rule: int, table: NDArray) -> NDArray:
    """Rows of table [n, c] blended at queries [q, d]: [q, c]."""
    return _launch(locator, x, rule, table, fused=True)[3]
