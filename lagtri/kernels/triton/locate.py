"""Point location, alone and fused with the blend."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..locator import layout
from .blend import blend_rows
from .launch import launch, program_rows
from .records import HIGH, LOW, PLACE_BITS, RECORDS, any_lane, header_float, nodes_of, record_at, section
from .search import settle
from .walk import jump, walk

_FUSED_BYTES = 64  # of a table row per pass: a lane holds them for all d + 1 nodes in registers


@triton.jit
def _locate_rows(
    locator: tl.tensor,
    x: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    D: tl.constexpr,
    STEPS: tl.constexpr,
    RULE: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tuple:
    """Place, nodes and float64 weights."""
    records = section(locator, RECORDS)
    moved = tl.zeros(mask.shape, tl.int1)
    query = ()
    point = ()
    for j in tl.static_range(D):
        value = tl.load(x + rows * D + j, mask, other=0.0).to(tl.float64)
        low, high = header_float(locator, LOW + j), header_float(locator, HIGH + j)
        inner = tl.where(value > low, value, low)  # NaN becomes low
        inner = tl.where(inner < high, inner, high)
        moved |= ~(inner == value)
        query += (value,)
        point += (inner,)
    cell, weights = walk(records, point, jump(locator, point, D), mask, D, STEPS)
    place = cell.to(tl.int64) << PLACE_BITS
    if any_lane(mask & (moved | (cell < 0))):
        place, weights = settle(locator, query, point, cell, weights, mask, D, RULE, PRECISION)
    return place, nodes_of(record_at(records, place >> PLACE_BITS, D), mask & (place >= 0), D), weights


@triton.jit(do_not_specialize=["count"])
def locate_kernel(
    locator: tl.tensor,
    x: tl.tensor,
    place: tl.tensor,
    index: tl.tensor,
    weight: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    STEPS: tl.constexpr,
    RULE: tl.constexpr,
    PRECISION: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    places, nodes, weights = _locate_rows(locator, x, rows, mask, D, STEPS, RULE, PRECISION)
    tl.store(place + rows, places, mask)
    for k in tl.static_range(D + 1):
        tl.store(index + rows * (D + 1) + k, nodes[k], mask)
        tl.store(weight + rows * (D + 1) + k, weights[k], mask)


@triton.jit(do_not_specialize=["count"])
def interpolate_kernel(
    locator: tl.tensor,
    x: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    STEPS: tl.constexpr,
    RULE: tl.constexpr,
    PRECISION: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    nodes, weights = _locate_rows(locator, x, rows, mask, D, STEPS, RULE, PRECISION)[1:]
    blend_rows(nodes, weights, table, out, rows, mask, D + 1, CHANNELS, TILE)


def _search_constants(x: Tensor, rule: int) -> dict[str, Any]:
    dim = x.shape[1]
    return {"D": dim, "STEPS": layout.walk_limit(dim), "RULE": rule, "PRECISION": torch.finfo(x.dtype).eps}


def locate(locator: Tensor, x: Tensor, rule: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Place [q], index [q, d + 1] and weight [q, d + 1] of queries [q, d]."""
    rows, dim = x.shape
    place = x.new_empty(rows, dtype=torch.int64)
    index, weight = x.new_empty((rows, dim + 1), dtype=torch.int32), x.new_empty((rows, dim + 1), dtype=dtype)
    launch(locate_kernel, rows, None, locator, x, place, index, weight, **_search_constants(x, rule))
    return place, index, weight


def interpolate(locator: Tensor, x: Tensor, rule: int, table: Tensor) -> Tensor:
    """Rows of table [n, c] blended at queries [q, d]: [q, c]."""
    channels = table.shape[1]
    out = table.new_empty((len(x), channels))
    if channels:
        tiling = {
            "CHANNELS": channels,
            "TILE": min(triton.next_power_of_2(channels), _FUSED_BYTES // table.element_size()),
        }
        launch(
            interpolate_kernel, len(x), None, locator, x, table, out, **_search_constants(x, rule), **tiling
        )
    return out
