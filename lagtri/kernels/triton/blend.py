"""Blend, scatter and row-dot, as cpu/blend.py defines them."""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..dtypes import sum_dtype
from ..queries import LONGEST_SUM
from .launch import THREADS, launch, offsets, program_rows, steps_of

_TILE_BYTES = 4096  # rows x channels of a program: two 16-byte loads a thread
_MAX_TILE = 128
_MAX_GROUP = tl.constexpr(8)  # channels in 16 bytes of half precision
_UNROLLED = tl.constexpr(4)  # pairs of a row; hat bases have hundreds
# Atomics on a small table would queue up, so programs spread them over copies of about this size in all.
_SPREAD_ITEMS = 2**18
_ORDERED_ITEMS = 2**24  # bounds the products that a deterministic scatter holds at a time


@triton.jit
def widen(values: tl.tensor) -> tl.tensor:
    """In the dtype that they are summed in."""
    return values.to(tl.float64 if values.dtype == tl.float64 else tl.float32)


@triton.jit
def _tile(
    matrix: tl.tensor,
    steps: tl.tuple,
    rows: tl.tensor,
    mask: tl.tensor,
    first: tl.tensor,
    channels: tl.tensor,
    TILE: tl.constexpr,
) -> tl.tuple:
    """Addresses and mask [rows, TILE] of the channels from `first` on."""
    columns = first + tl.arange(0, TILE)[None, :]
    addresses = matrix + offsets(rows.to(tl.int64)[:, None], columns, steps, channels)
    return addresses, mask[:, None] & (columns < channels)


@triton.jit
def _load_tile(
    matrix: tl.tensor,
    steps: tl.tuple,
    rows: tl.tensor,
    mask: tl.tensor,
    first: tl.tensor,
    channels: tl.tensor,
    TILE: tl.constexpr,
) -> tl.tensor:
    """The tile, in the dtype that it is summed in."""
    addresses, present = _tile(matrix, steps, rows, mask, first, channels, TILE)
    return widen(tl.load(addresses, present, other=0.0))


@triton.jit
def _store_tile(
    out: tl.tensor,
    values: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    first: tl.tensor,
    channels: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    addresses, present = _tile(out, None, rows, mask, first, channels, TILE)
    tl.store(addresses, values, present, eviction_policy="evict_first")  # the cache is for the table


@triton.jit
def _load_pair(
    index: tl.tensor, weight: tl.tensor, rows: tl.tensor, mask: tl.tensor, k: tl.tensor, WIDTH: tl.constexpr
) -> tl.tuple:
    at = rows * WIDTH + k
    return tl.load(index + at, mask, other=-1), tl.load(weight + at, mask, other=0.0)[:, None]


@triton.jit
def _channels(groups: tl.tensor, GROUP: tl.constexpr, TILE: tl.constexpr) -> tl.tensor:
    """As a product, so that the compiler can widen the loads without a variant for each number."""
    return TILE if GROUP == TILE and TILE < _MAX_GROUP else groups * GROUP


@triton.jit(do_not_specialize=["groups", "count"])
def blend_kernel(
    index: tl.tensor,
    weight: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    groups: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    channels = _channels(groups, GROUP, TILE)
    first = 0
    while first < channels:  # the interpreter of Triton 3.6 fails on a `range` of an argument
        total = tl.zeros((BLOCK, TILE), weight.dtype.element_ty)
        for k in tl.range(WIDTH, loop_unroll_factor=_UNROLLED):
            node, factor = _load_pair(index, weight, rows, mask, k, WIDTH)
            total += factor * _load_tile(table, None, node, node >= 0, first, channels, TILE)
        _store_tile(out, total, rows, mask, first, channels, TILE)
        first += TILE


@triton.jit(do_not_specialize=["n_nodes", "copies", "groups", "count"])
def scatter_kernel(
    index: tl.tensor,
    weight: tl.tensor,
    source: tl.tensor,
    steps: tl.tuple,
    out: tl.tensor,
    n_nodes: tl.tensor,
    copies: tl.tensor,
    groups: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    channels = _channels(groups, GROUP, TILE)
    copy_start = (tl.program_id(0) % copies) * n_nodes
    first = 0
    while first < channels:
        values = _load_tile(source, steps, rows, mask, first, channels, TILE)
        for k in tl.range(WIDTH, loop_unroll_factor=_UNROLLED):
            node, factor = _load_pair(index, weight, rows, mask, k, WIDTH)
            addresses, present = _tile(out, None, copy_start + node, node >= 0, first, channels, TILE)
            tl.atomic_add(addresses, (factor * values).to(out.dtype.element_ty), present, sem="relaxed")
        first += TILE


@triton.jit(do_not_specialize=["groups", "count"])
def row_dot_kernel(
    index: tl.tensor,
    source: tl.tensor,
    steps: tl.tuple,
    table: tl.tensor,
    out: tl.tensor,
    groups: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    channels = _channels(groups, GROUP, TILE)
    for k in range(WIDTH):
        node = tl.load(index + rows * WIDTH + k, mask, other=-1)
        total = tl.zeros((BLOCK, TILE), out.dtype.element_ty)
        first = 0
        while first < channels:
            values = _load_tile(table, None, node, node >= 0, first, channels, TILE)
            total += values * _load_tile(source, steps, rows, node >= 0, first, channels, TILE)
            first += TILE
        tl.store(out + rows * WIDTH + k, tl.sum(total, axis=1), mask)


def _tiling(index: Tensor, matrix: Tensor) -> tuple[int, int, dict[str, Any]]:
    """Rows of a program, groups of channels, and the constants that the three kernels take."""
    channels = matrix.shape[1]
    tile, group = (
        min(triton.next_power_of_2(max(channels, 1)), _MAX_TILE),
        math.gcd(channels, _MAX_GROUP.value),
    )
    block = min(_TILE_BYTES // (tile * max(matrix.itemsize, 4)), THREADS)
    return block, channels // group, {"WIDTH": index.shape[1], "GROUP": group, "TILE": tile}


def blend_into(out: Tensor, index: Tensor, weight: Tensor, table: Tensor) -> Tensor:
    block, groups, constants = _tiling(index, table)
    launch(blend_kernel, len(index), block, index, weight, table, out, groups, **constants)
    return out


def blend(index: Tensor, weight: Tensor, table: Tensor) -> Tensor:
    return blend_into(table.new_empty((len(index), table.shape[1])), index, weight, table)


def spread_copies(table_items: int, rows_per_node: int) -> int:
    """Over how many copies of a table the programs spread their atomics."""
    return max(1, min(_SPREAD_ITEMS // (table_items or 1), rows_per_node // 16))


def atomic_dtype(dtype: torch.dtype, rows: int, copies: int) -> torch.dtype:
    """Any item of a copy may get all of that copy's rows, and the host does not look whether one does."""
    return torch.float64 if rows > LONGEST_SUM * copies else dtype


def scatter(index: Tensor, weight: Tensor, rows: Tensor, n_nodes: int) -> Tensor:
    count, channels = rows.shape
    if torch.are_deterministic_algorithms_enabled():
        return _scatter_in_order(index, weight, rows, n_nodes)
    block, groups, constants = _tiling(index, rows)
    copies = spread_copies(n_nodes * channels, count // (n_nodes or 1))
    sums = weight.new_zeros((copies * n_nodes, channels), dtype=atomic_dtype(weight.dtype, count, copies))
    launch(
        scatter_kernel,
        count,
        block,
        index,
        weight,
        rows,
        steps_of(rows),
        sums,
        n_nodes,
        copies,
        groups,
        **constants,
    )
    return (sums.unflatten(0, (copies, n_nodes)).sum(dim=0) if copies > 1 else sums).to(rows.dtype)


def _scatter_in_order(index: Tensor, weight: Tensor, rows: Tensor, n_nodes: int) -> Tensor:
    """Atomics add in any order. With deterministic algorithms, `index_add_` does not."""
    sums = weight.new_zeros((n_nodes + 1, rows.shape[1]), dtype=atomic_dtype(weight.dtype, len(rows), 1))
    size = max(1, _ORDERED_ITEMS // (index.shape[1] * rows.shape[1] or 1))
    for nodes, weights, part in zip(index.split(size), weight.split(size), rows.split(size), strict=True):
        sums.index_add_(
            0, nodes.flatten() + 1, (weights[..., None] * part[:, None]).flatten(0, 1).to(sums.dtype)
        )
    return sums[1:].to(rows.dtype, copy=True)


def row_dot(index: Tensor, rows: Tensor, table: Tensor) -> Tensor:
    out = table.new_empty(index.shape, dtype=sum_dtype(table.dtype))
    block, groups, constants = _tiling(index, table)
    launch(row_dot_kernel, len(index), block, index, rows, steps_of(rows), table, out, groups, **constants)
    return out
