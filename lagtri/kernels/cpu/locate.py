"""Point location, fused with the blend."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..._inputs import EPS, MAX_CORNERS
from ..._jit import Axes, Pointer, address, inline, kernel, pointer_to, shift, stack, stack_like, view
from ..locator import layout
from ..locator.factors import nodes_of, record_at
from .blend import blend_block
from .halves import sum_dtype
from .memory import Operand, Strided, location, stored_as, strided
from .search import settle
from .shapes import element_index, element_weights
from .threads import over_rows, over_slow_rows
from .walk import BLOCK, BLOCK_ROOM, jump, reach, section

_WORK_PER_AXIS = 4  # locating costs about as much per axis as blending this many items
_PAIR_ROOM = BLOCK * layout.MAX_WIDTH
_SINGLE_EPS = float(np.finfo(np.float32).eps)


@inline
def _read_queries(axes: Axes, x: Strided, single: bool, first: int, count: int, queries: Pointer) -> None:
    """Fill float64 queries [count, d]. One kernel serves both dtypes, which spares a compilation."""
    d = len(axes)
    origin, row_step, column_step = x
    for i in range(count):
        for j in range(d):
            at = (first + i) * row_step + j * column_step
            queries[i * d + j] = (
                pointer_to(origin, np.float32)[at] if single else pointer_to(origin, np.float64)[at]
            )


@inline
def _clamp(axes: Axes, locator: Pointer, queries: Pointer, count: int, points: Pointer) -> bool:
    """Fill points [count, d] in the bounding box; NaN becomes its lowest. Returns whether any moved."""
    d = len(axes)
    header, moved = view(locator, np.float64), False
    for i in range(count):
        for j in range(d):
            low, high, value = header[layout.LOW + j], header[layout.HIGH + j], queries[i * d + j]
            inner = value if value > low else low
            inner = inner if inner < high else high
            points[i * d + j] = inner
            moved |= inner != value
    return moved


@kernel
def _locate_rows(
    start: int,
    stop: int,
    axes: Axes,
    locator: int,
    x: Strided,
    single: bool,
    steps: int,
    rule: int,
    element: tuple[int, bool] | None,
    slots: Axes,
    table: int,
    out: NDArray,
    weight: NDArray,
    index: NDArray,
    place: NDArray,
) -> None:
    """Fill `out`, and place, index and weight if they have rows. `slots` is as in `blend_block`.

    `element` is the address of its table, and whether its cells are split.
    """
    d, width, channels, keep = len(axes), len(slots) + 1, out.shape[1], len(place) > 0
    blob, precision = pointer_to(locator, np.int64), _SINGLE_EPS if single else EPS
    records, values = section(blob, layout.RECORDS), pointer_to(table, out.dtype)
    queries, points = stack(BLOCK_ROOM, np.float64), stack(BLOCK_ROOM, np.float64)
    cells, exact = stack(BLOCK, np.int32), stack(BLOCK_ROOM, np.float64)
    places, nodes = stack(BLOCK, np.int64), stack(BLOCK_ROOM, np.int32)
    weights = stack_like(BLOCK_ROOM, address(weight))
    if element is not None:
        nodes, weights = stack(_PAIR_ROOM, np.int32), stack_like(_PAIR_ROOM, address(weight))
    nowhere = stack(MAX_CORNERS, np.int32)
    for k in range(d + 1):
        nowhere[k] = -1
    for first in range(start, stop, BLOCK):
        count = BLOCK if first + BLOCK < stop else stop - first
        if keep:
            places, nodes = shift(address(place), first), shift(address(index), first * width)
            weights = shift(address(weight), first * width)
        _read_queries(axes, x, single, first, count, queries)
        any_moved = _clamp(axes, blob, queries, count, points)
        jump(axes, blob, points, count, cells)
        reach(axes, blob, points, count, steps, cells, exact)
        signs = 0
        for i in range(count):
            places[i] = int(cells[i]) << layout.PLACE_BITS
            signs |= places[i]
        for i in range(count if any_moved or signs < 0 else 0):
            query, point, unsettled = shift(queries, i * d), shift(points, i * d), cells[i] < 0
            for j in range(d):
                unsettled |= query[j] != point[j]
            if unsettled:
                places[i] = settle(
                    axes, blob, query, point, cells[i], precision, rule, shift(exact, i * (d + 1))
                )
        if element is not None:
            functions = pointer_to(element[0], np.int32)
            element_index(d + 1, width, functions, element[1], count, places, exact, nodes)
            element_weights(d + 1, width, functions, count, exact, nodes, values, channels, weights)
        else:
            for i in range(count):
                corners = nodes_of(axes, record_at(axes, records, places[i] >> layout.PLACE_BITS))
                corners = corners if places[i] >= 0 else nowhere
                for k in range(d + 1):
                    nodes[i * (d + 1) + k] = corners[k]
            for at in range(count * (d + 1)):
                weights[at] = exact[at]
        if channels:
            result = shift(address(out), first * channels)
            blend_block(slots, count, nodes, weights, values, channels, result)


def _launch(
    locator: Operand, x: Operand, rule: int, element: Operand | None, table: int, out: NDArray, kept: tuple
) -> None:
    rows, dim = x.shape
    axes = tuple(range(dim))
    search = axes, location(locator), strided(x), x.itemsize == 4, layout.walk_limit(dim), rule
    pairs = (
        (None, axes)
        if element is None
        else ((location(element), element.ndim == 3), tuple(range(element.shape[-1] - 1)))
    )
    # In many dimensions, the nearest point of a ragged boundary can take milliseconds to find.
    run = over_slow_rows if dim > 3 and rule in layout.WITH_FACES else over_rows
    run(_locate_rows, rows, _WORK_PER_AXIS * dim + out.shape[1], *search, *pairs, table, out, *kept)


def _room(rows: int, width: int, dtype: np.dtype) -> tuple[NDArray, ...]:
    return (
        np.empty((rows, width), sum_dtype(dtype)),
        np.empty((rows, width), np.int32),
        np.empty(rows, np.int64),
    )


_cached_room = cache(_room)


def locate(
    locator: Operand, x: Operand, rule: int, table: Operand | None, element: Operand | None = None
) -> tuple[NDArray, ...]:
    """Blend [q, c], weight [q, k], index [q, k] and place [q] of queries [q, d].

    No table is one without channels, in the dtype of `x`. No element is the linear one, with k = d + 1.
    """
    rows, dim = x.shape
    channels, dtype, source = (
        (0, x.dtype, 0) if table is None else (table.shape[1], table.dtype, location(table))
    )
    out = np.empty((rows, channels), stored_as(dtype))
    kept = _room(rows, dim + 1 if element is None else element.shape[-1], out.dtype)
    _launch(locator, x, rule, element, source, out, kept)
    return out, *kept


def interpolate(
    locator: Operand, x: Operand, rule: int, table: Operand, element: Operand | None = None
) -> NDArray:
    """Only the blend [q, c] of table [n, c] at queries [q, d]."""
    out = np.empty((x.shape[0], table.shape[1]), stored_as(table.dtype))
    _launch(locator, x, rule, element, location(table), out, _cached_room(0, 0, out.dtype))
    return out
