"""Blend, scatter and row-dot, as cpu/blend.py defines them."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .launch import launch, program_rows

_TILE_BYTES = 4096  # rows x channels of a program: two 16-byte loads a thread
_MAX_TILE = 128
# Atomics on a small table would queue up, so programs spread them over copies of about this size in all.
_SPREAD_ITEMS = 2**18


@triton.jit
def _tile(
    matrix: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    first: tl.tensor,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
) -> tl.tuple:
    """Addresses and mask [rows, TILE] of the channels from `first` on."""
    channels = first + tl.arange(0, TILE)[None, :]
    return matrix + rows.to(tl.int64)[:, None] * CHANNELS + channels, mask[:, None] & (channels < CHANNELS)


@triton.jit
def _load_tile(
    matrix: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    first: tl.tensor,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
) -> tl.tensor:
    addresses, present = _tile(matrix, rows, mask, first, CHANNELS, TILE)
    return tl.load(addresses, present, other=0.0)


@triton.jit
def _load_pairs(pairs: tl.tensor, rows: tl.tensor, mask: tl.tensor, WIDTH: tl.constexpr) -> tl.tuple:
    result = ()
    for k in tl.static_range(WIDTH):
        result += (tl.load(pairs + rows * WIDTH + k, mask, other=-1),)
    return result


@triton.jit
def blend_rows(
    nodes: tl.tuple,
    weights: tl.tuple,
    table: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    for first in range(0, CHANNELS, TILE):
        total = tl.zeros((rows.shape[0], TILE), table.dtype.element_ty)
        for k in tl.static_range(WIDTH):
            values = _load_tile(table, nodes[k], nodes[k] >= 0, first, CHANNELS, TILE)
            total += weights[k].to(values.dtype)[:, None] * values
        addresses, present = _tile(out, rows, mask, first, CHANNELS, TILE)
        tl.store(addresses, total, present)


@triton.jit(do_not_specialize=["count"])
def blend_kernel(
    index: tl.tensor,
    weight: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    nodes, weights = _load_pairs(index, rows, mask, WIDTH), _load_pairs(weight, rows, mask, WIDTH)
    blend_rows(nodes, weights, table, out, rows, mask, WIDTH, CHANNELS, TILE)


@triton.jit(do_not_specialize=["n_nodes", "copies", "count"])
def scatter_kernel(
    index: tl.tensor,
    weight: tl.tensor,
    source: tl.tensor,
    out: tl.tensor,
    n_nodes: tl.tensor,
    copies: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    nodes, weights = _load_pairs(index, rows, mask, WIDTH), _load_pairs(weight, rows, mask, WIDTH)
    copy_start = (tl.program_id(0) % copies) * n_nodes
    for first in range(0, CHANNELS, TILE):
        values = _load_tile(source, rows, mask, first, CHANNELS, TILE)
        for k in tl.static_range(WIDTH):
            addresses, present = _tile(out, copy_start + nodes[k], nodes[k] >= 0, first, CHANNELS, TILE)
            tl.atomic_add(addresses, weights[k][:, None] * values, present, sem="relaxed")


@triton.jit(do_not_specialize=["count"])
def row_dot_kernel(
    index: tl.tensor,
    source: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    for k in range(WIDTH):
        node = tl.load(index + rows * WIDTH + k, mask, other=-1)
        total = tl.zeros((BLOCK, TILE), table.dtype.element_ty)
        for first in range(0, CHANNELS, TILE):
            values = _load_tile(table, node, node >= 0, first, CHANNELS, TILE)
            total += values * _load_tile(source, rows, node >= 0, first, CHANNELS, TILE)
        tl.store(out + rows * WIDTH + k, tl.sum(total, axis=1), mask)


def _tiling(index: Tensor, matrix: Tensor) -> tuple[int, dict[str, Any]]:
    """Rows of a program, and the constants that the three kernels take."""
    channels = matrix.shape[1]
    tile = min(triton.next_power_of_2(max(channels, 1)), _MAX_TILE)
    return min(_TILE_BYTES // (tile * matrix.element_size()), 256), {
        "WIDTH": index.shape[1],
        "CHANNELS": channels,
        "TILE": tile,
    }


def blend(index: Tensor, weight: Tensor, table: Tensor) -> Tensor:
    out = table.new_empty((len(index), table.shape[1]))
    block, constants = _tiling(index, table)
    launch(blend_kernel, len(index), block, index, weight, table, out, **constants)
    return out


def scatter(index: Tensor, weight: Tensor, rows: Tensor, n_nodes: int) -> Tensor:
    count, channels = rows.shape
    if torch.are_deterministic_algorithms_enabled():  # atomics add in any order; index_add_ then does not
        sums = rows.new_zeros((n_nodes + 1, channels))
        for nodes, weights in zip(index.T, weight.T, strict=True):
            sums.index_add_(0, nodes + 1, weights[:, None] * rows)
        return sums[1:].clone()
    block, constants = _tiling(index, rows)
    copies = max(1, min(_SPREAD_ITEMS // (n_nodes * channels or 1), count // (16 * n_nodes or 1)))
    sums = rows.new_zeros((copies, n_nodes, channels))
    launch(scatter_kernel, count, block, index, weight, rows, sums, n_nodes, copies, **constants)
    return sums.sum(dim=0) if copies > 1 else sums[0]


def row_dot(index: Tensor, rows: Tensor, table: Tensor) -> Tensor:
    out = table.new_empty(index.shape)
    block, constants = _tiling(index, table)
    launch(row_dot_kernel, len(index), block, index, rows, table, out, **constants)
    return out
