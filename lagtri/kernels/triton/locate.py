"""Point location, fused with the blend."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..dtypes import sum_dtype
from ..locator import layout
from .blend import blend_rows
from .launch import launch, offsets, program_rows, steps_of
from .records import HIGH, LOW, PLACE_BITS, RECORDS, any_lane, header_float, nodes_of, record_at, section
from .search import settle
from .walk import jump, walk

_FUSED_BYTES = 64  # of a table row per pass: a lane holds them for all d + 1 nodes in registers


@triton.jit
def _locate_rows(
    locator: tl.tensor,
    x: tl.tensor,
    steps: tl.tuple,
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
        value = tl.load(x + offsets(rows, j, steps, D), mask, other=0.0).to(tl.float64)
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
    steps: tl.tuple,
    table: tl.tensor,
    place: tl.tensor,
    index: tl.tensor,
    weight: tl.tensor,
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
    """Fill `out`, and place, index and weight unless they are None."""
    rows, mask = program_rows(count, BLOCK)
    places, nodes, exact = _locate_rows(locator, x, steps, rows, mask, D, STEPS, RULE, PRECISION)
    weights = ()
    for k in tl.static_range(D + 1):
        weights += (exact[k].to(tl.float64 if out.dtype.element_ty == tl.float64 else tl.float32),)
    if place is not None:
        tl.store(place + rows, places, mask)
        for k in tl.static_range(D + 1):
            tl.store(index + rows * (D + 1) + k, nodes[k], mask)
            tl.store(weight + rows * (D + 1) + k, weights[k], mask)
    if CHANNELS > 0:
        blend_rows(nodes, weights, table, out, rows, mask, D + 1, CHANNELS, TILE)


def _launch(locator: Tensor, x: Tensor, rule: int, table: Tensor, kept: tuple[Tensor | None, ...]) -> Tensor:
    (rows, dim), channels = x.shape, table.shape[1]
    out = table.new_empty((rows, channels))
    constants = {
        "D": dim,
        "STEPS": layout.walk_limit(dim),
        "RULE": rule,
        "PRECISION": torch.finfo(x.dtype).eps,
        "CHANNELS": channels,
        "TILE": min(triton.next_power_of_2(channels or 1), _FUSED_BYTES // table.itemsize),
    }
    launch(locate_kernel, rows, None, locator, x, steps_of(x), table, *kept, out, **constants)
    return out


def locate(locator: Tensor, x: Tensor, rule: int, table: Tensor | None) -> tuple[Tensor, ...]:
    table, pairs = x.new_empty((0, 0)) if table is None else table, (len(x), x.shape[1] + 1)
    place, index = x.new_empty(len(x), dtype=torch.int64), x.new_empty(pairs, dtype=torch.int32)
    kept = place, index, x.new_empty(pairs, dtype=sum_dtype(table.dtype))
    return _launch(locator, x, rule, table, kept), *kept[::-1]


def interpolate(locator: Tensor, x: Tensor, rule: int, table: Tensor) -> Tensor:
    return _launch(locator, x, rule, table, (None, None, None))
