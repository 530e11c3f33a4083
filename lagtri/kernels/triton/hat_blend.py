"""The fused hat layer and its backward pass, as cpu/hat_blend.py and hat_backward.py define them.

A program works on [BLOCK rows, GROUP features, TILE channels] at a time.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from ..dtypes import sum_dtype
from .blend import atomic_dtype, spread_copies, widen
from .hat_search import search, search_constants
from .launch import launch, offsets, program_rows, steps_of

_TILE_BYTES = 4096
_MAX_TILE, _MAX_GROUP, _MAX_SEARCHES = 128, 32, 256


@triton.jit
def _table_rows(table: tl.tensor, cells: tl.tensor, channels: tl.tensor, CHANNELS: tl.constexpr) -> tl.tuple:
    """Addresses and mask [BLOCK, GROUP, TILE] of the cells' first rows."""
    cells = cells[:, :, None]
    return table + cells.to(tl.int64) * CHANNELS + channels, (cells >= 0) & (channels < CHANNELS)


@triton.jit(do_not_specialize=["count"])
def hat_blend_kernel(
    x: tl.tensor,
    steps: tl.tuple,
    knots: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    FEATURES: tl.constexpr,
    N: tl.constexpr,
    DEPTH: tl.constexpr,
    RULE: tl.constexpr,
    CHANNELS: tl.constexpr,
    GROUP: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The grid's second axis is the tile of channels."""
    rows, mask = program_rows(count, BLOCK)
    channels = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = widen(tl.zeros((BLOCK, GROUP, TILE), table.dtype.element_ty))
    for first in range(0, FEATURES, GROUP):
        features = first + tl.arange(0, GROUP)[None, :]
        present = mask[:, None] & (features < FEATURES)
        values = tl.load(x + offsets(rows[:, None], features, steps, FEATURES), present)
        cells, shares, _ = search(values, features, present, knots, N, DEPTH, RULE)
        left, used = _table_rows(table, cells, channels[None, None, :], CHANNELS)
        total += (1 - shares).to(total.dtype)[:, :, None] * widen(tl.load(left, used, other=0.0))
        total += shares.to(total.dtype)[:, :, None] * widen(tl.load(left + CHANNELS, used, other=0.0))
    at = rows[:, None] * CHANNELS + channels[None, :]
    tl.store(out + at, tl.sum(total, axis=1), mask[:, None] & (channels[None, :] < CHANNELS))


@triton.jit(do_not_specialize=["copies", "count"])
def hat_backward_kernel(
    x: tl.tensor,
    steps: tl.tuple,
    knots: tl.tensor,
    table: tl.tensor,
    source: tl.tensor,
    source_steps: tl.tuple,
    to_x: tl.tensor,
    to_knots: tl.tensor,
    to_table: tl.tensor,
    copies: tl.tensor,
    count: tl.tensor,
    FEATURES: tl.constexpr,
    N: tl.constexpr,
    DEPTH: tl.constexpr,
    RULE: tl.constexpr,
    CHANNELS: tl.constexpr,
    GROUP: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fill to_x and add to a copy of the other two, unless None. The grid's second axis is the group."""
    rows, mask = program_rows(count, BLOCK)
    features = tl.program_id(1) * GROUP + tl.arange(0, GROUP)[None, :]
    present = mask[:, None] & (features < FEATURES)
    values = tl.load(x + offsets(rows[:, None], features, steps, FEATURES), present)
    cells, shares, rates = search(values, features, present, knots, N, DEPTH, RULE)
    in_copy = tl.where(cells < 0, -1, cells + (tl.program_id(0) % copies) * (FEATURES * N))
    dots = widen(tl.zeros((BLOCK, GROUP, TILE), table.dtype.element_ty))
    lefts, rights = (1 - shares).to(dots.dtype)[:, :, None], shares.to(dots.dtype)[:, :, None]
    for first in range(0, CHANNELS, TILE):
        channels = first + tl.arange(0, TILE)[None, None, :]
        at = offsets(rows[:, None, None], channels, source_steps, CHANNELS)
        items = widen(tl.load(source + at, mask[:, None, None] & (channels < CHANNELS), other=0.0))
        if to_table is not None:
            target, used = _table_rows(to_table, in_copy, channels, CHANNELS)
            tl.atomic_add(target, lefts * items, used, sem="relaxed")
            tl.atomic_add(target + CHANNELS, rights * items, used, sem="relaxed")
        if to_x is not None or to_knots is not None:
            left, used = _table_rows(table, cells, channels, CHANNELS)
            dots += items * (
                widen(tl.load(left + CHANNELS, used, other=0.0)) - widen(tl.load(left, used, other=0.0))
            )
    slopes = tl.where(rates > 0, tl.sum(dots, axis=2) * rates, 0.0)
    if to_x is not None:
        tl.store(to_x + rows[:, None] * FEATURES + features, slopes, present)
    if to_knots is not None:
        tl.atomic_add(to_knots + in_copy, (shares - 1) * slopes, rates > 0, sem="relaxed")
        tl.atomic_add(to_knots + in_copy + 1, -shares * slopes, rates > 0, sem="relaxed")


def _tiling(knots: Tensor, rule: int, table: Tensor) -> tuple[int, dict[str, Any]]:
    """Rows of a program, and the constants that both kernels take."""
    features, _, channels = table.shape
    tile = min(triton.next_power_of_2(channels), _MAX_TILE)
    searches = min(_TILE_BYTES // (tile * max(table.itemsize, 4)), _MAX_SEARCHES)
    group = min(triton.next_power_of_2(features), _MAX_GROUP, searches)
    constants = {"CHANNELS": channels, "GROUP": group, "TILE": tile}
    return searches // group, search_constants(knots, rule) | constants


def hat_blend(x: Tensor, knots: Tensor, rule: int, table: Tensor) -> Tensor:
    """A product with the dense basis would follow TF32, and spread one infinite weight to all rows."""
    channels = table.shape[2]
    out, (block, constants) = table.new_empty((len(x), channels)), _tiling(knots, rule, table)
    tiles = triton.cdiv(channels, constants["TILE"])
    launch(hat_blend_kernel, len(x), block, x, steps_of(x), knots, table, out, columns=tiles, **constants)
    return out


def hat_backward(
    x: Tensor, knots: Tensor, rule: int, table: Tensor, rows: Tensor, wanted: list[bool]
) -> tuple[Tensor, ...]:
    count, (features, n, _) = len(x), table.shape
    copies = spread_copies(table.numel(), count // n)
    to_x = x.new_empty((count * wanted[0], features))
    to_knots, to_table = (
        like.new_zeros(
            (copies, features * on, *like.shape[1:]), dtype=atomic_dtype(sum_dtype(like.dtype), count, copies)
        )
        for like, on in ((knots, wanted[1]), (table, wanted[2]))
    )
    if any(wanted):
        outputs = (t if on else None for t, on in zip((to_x, to_knots, to_table), wanted, strict=True))
        block, constants = _tiling(knots, rule, table)
        operands = x, steps_of(x), knots, table, rows, steps_of(rows), *outputs, copies
        groups = triton.cdiv(features, constants["GROUP"])
        launch(hat_backward_kernel, count, block, *operands, columns=groups, **constants)
    to_knots, to_table = (sums.sum(dim=0) if copies > 1 else sums[0] for sums in (to_knots, to_table))
    return to_x, to_knots.to(knots.dtype), to_table.to(table.dtype)
