"""What the three kernels of point location share: reading queries, listing rows and writing results."""

import triton
import triton.language as tl

from .blend import widen
from .launch import offsets
from .records import (
    FAR,
    HIGH,
    LOW,
    OWN_STEPS,
    PLACE_BITS,
    RECORDS,
    ROUNDING,
    any_lane,
    header_float,
    nodes_of,
    record_at,
    section,
)

# The lists of rows that are left for the cell tree and for the face tree.
UNSURE, OUTSIDE = tl.constexpr(0), tl.constexpr(1)
_SINGLE_EPS, _DOUBLE_EPS = tl.constexpr(2.0**-23), tl.constexpr(2.0**-52)


@triton.jit
def read_query(
    locator: tl.tensor, x: tl.tensor, steps: tl.tuple, rows: tl.tensor, mask: tl.tensor, D: tl.constexpr
) -> tl.tuple:
    """The query in float64, its clamp to the bounding box, and whether the two differ."""
    moved = tl.zeros(mask.shape, tl.int1)
    query, point = (), ()
    for j in tl.static_range(D):
        value = tl.load(x + offsets(rows, j, steps, D), mask, other=0.0).to(tl.float64)
        low, high = header_float(locator, LOW + j), header_float(locator, HIGH + j)
        is_low, is_high = ~(value >= low), value > high  # NaN becomes low
        moved |= is_low | is_high
        query += (value,)
        point += (tl.where(is_low, low, tl.where(is_high, high, value)),)
    return query, point, moved


@triton.jit
def precision_of(x: tl.tensor) -> tl.tensor:
    return tl.full((), _DOUBLE_EPS if x.dtype.element_ty == tl.float64 else _SINGLE_EPS, tl.float64)


@triton.jit
def beyond_box(
    locator: tl.tensor, x: tl.tensor, query: tl.tuple, point: tl.tuple, D: tl.constexpr
) -> tl.tuple:
    """The query less its clamp, its rounding, and a bit for each axis on which the first is the larger."""
    clamped = tl.zeros(query[0].shape, tl.int32)
    excess, rounding = (), ()
    for j in tl.static_range(D):
        excess += (tl.maximum(tl.minimum(query[j] - point[j], FAR), -FAR),)
        rounding += (header_float(locator, ROUNDING + j) + tl.abs(point[j]) * (OWN_STEPS * precision_of(x)),)
        clamped |= (tl.abs(excess[j]) > rounding[j]).to(tl.int32) << j
    return excess, rounding, clamped


@triton.jit
def append(
    lists: tl.tensor,
    lengths: tl.tensor,
    which: tl.constexpr,
    rows: tl.tensor,
    mask: tl.tensor,
    count: tl.tensor,
) -> None:
    """To one of the lists [2, count]. Their order has no effect on the results."""
    if any_lane(mask):
        # One lane takes room for all, since atomics on one address queue up.
        ranks = tl.cumsum(mask.to(tl.int32), 0)
        is_first = mask & (ranks == 1)
        start = tl.atomic_add(lengths + which + 0 * ranks, tl.max(ranks) + 0 * ranks, is_first, sem="relaxed")
        slots = tl.max(tl.where(is_first, start, 0)) + ranks - 1
        tl.store(lists + which * count + slots, rows.to(tl.int32), mask)


@triton.jit
def listed_rows(
    lists: tl.tensor,
    which: tl.constexpr,
    first: tl.tensor,
    length: tl.tensor,
    count: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tuple:
    slots = first + tl.arange(0, BLOCK)
    return tl.load(lists + which * count + slots, slots < length, other=0).to(tl.int64), slots < length


@triton.jit
def keep_pairs(
    results: tl.tuple,
    rows: tl.tensor,
    mask: tl.tensor,
    where: tl.tensor,
    nodes: tl.tuple,
    weights: tl.tuple,
    D: tl.constexpr,
) -> None:
    place, index, weight = results[2:]
    tl.store(place + rows, where, mask)
    for k in tl.static_range(D + 1):
        tl.store(index + rows * (D + 1) + k, nodes[k], mask)
        tl.store(weight + rows * (D + 1) + k, weights[k], mask)


@triton.jit
def write_results(
    locator: tl.tensor,
    results: tl.tuple,
    keep: tl.tensor,
    channels: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    record: tl.tensor,
    clamped: tl.tensor,
    exact: tl.tuple,
    D: tl.constexpr,
) -> None:
    """Blend so many channels, and if asked keep place, index and weight. A negative record is no place."""
    table, out, _, _, weight = results
    nodes = nodes_of(record_at(section(locator, RECORDS), record, D), mask & (record >= 0), D)
    weights = ()
    for k in tl.static_range(D + 1):
        weights += (exact[k].to(weight.dtype.element_ty),)
    if keep:
        where = tl.where(record >= 0, record.to(tl.int64) << PLACE_BITS | clamped, -1)
        keep_pairs(results, rows, mask, where, nodes, weights, D)
    channel = 0
    while channel < channels:
        total = tl.zeros(mask.shape, weight.dtype.element_ty)
        for k in tl.static_range(D + 1):
            item = table + nodes[k].to(tl.int64) * channels + channel
            total += weights[k] * widen(tl.load(item, nodes[k] >= 0, other=0.0))
        tl.store(out + rows * channels + channel, total, mask, eviction_policy="evict_first")
        channel += 1
