"""Attention over listed neighbours, and its backward pass, as cpu/attend.py defines them.

A row is one head of one token. A program takes its rows' neighbours one at a time, with a running softmax.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .launch import launch, program_rows

_TILE_BYTES = 2048


@triton.jit
def _places(
    count: tl.tensor,
    tokens: tl.tensor,
    n: tl.tensor,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tuple:
    """Each row's token and mask [BLOCK], and offsets [BLOCK, WIDTH] of its query and its first key."""
    rows, mask = program_rows(count, BLOCK)
    lanes, token = tl.arange(0, WIDTH)[None, :], rows // HEADS
    return (
        token,
        mask,
        rows[:, None] * WIDTH + lanes,
        ((token // tokens) * n * HEADS + rows % HEADS)[:, None] * WIDTH + lanes,
    )


@triton.jit
def _neighbour(
    slots: tl.tensor,
    mask: tl.tensor,
    query: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    first: tl.tensor,
    PITCH: tl.constexpr,
) -> tl.tuple:
    """The offsets, mask, key, value and score of one neighbour of each row."""
    number = tl.load(slots, mask, other=-1)
    at, used = first + number.to(tl.int64)[:, None] * PITCH, (number >= 0)[:, None]
    key, value = tl.load(keys + at, used, other=0.0), tl.load(values + at, used, other=0.0)
    return at, used, key, value, tl.where(used, tl.sum(query * key, axis=1)[:, None], -float("inf"))


@triton.jit
def _attend(
    slots: tl.tensor,
    most: tl.tensor,
    mask: tl.tensor,
    query: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    first: tl.tensor,
    PITCH: tl.constexpr,
) -> tl.tuple:
    """The result [BLOCK, WIDTH], and the top score and the sum of the exponentials [BLOCK, 1]."""
    top = tl.full((mask.shape[0], 1), -1e30, query.dtype)
    total, sums, j = tl.zeros_like(top), tl.zeros_like(query), 0
    while j < most:
        _, _, _, value, score = _neighbour(slots + j, mask, query, keys, values, first, PITCH)
        higher = tl.where(score > top, score, top)
        fade, weight = tl.exp(top - higher), tl.exp(score - higher)
        top, total, sums, j = higher, total * fade + weight, sums * fade + weight * value, j + 1
    total = tl.where(total == 0, 1.0, total)
    return sums / total, top, total


@triton.jit(do_not_specialize=["tokens", "n", "most", "count"])
def attend_kernel(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    index: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    n: tl.tensor,
    most: tl.tensor,
    count: tl.tensor,
    SCALE: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    token, mask, own, first = _places(count, tokens, n, HEADS, WIDTH, BLOCK)
    query = tl.load(queries + own, mask[:, None], other=0.0)
    query *= tl.full((), SCALE, query.dtype)
    tl.store(
        out + own,
        _attend(index + token * most, most, mask, query, keys, values, first, HEADS * WIDTH)[0],
        mask[:, None],
    )


@triton.jit(do_not_specialize=["tokens", "n", "most", "count"])
def attend_backward_kernel(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    index: tl.tensor,
    grads: tl.tensor,
    to_queries: tl.tensor,
    to_keys: tl.tensor,
    to_values: tl.tensor,
    tokens: tl.tensor,
    n: tl.tensor,
    most: tl.tensor,
    count: tl.tensor,
    SCALE: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    token, mask, own, first = _places(count, tokens, n, HEADS, WIDTH, BLOCK)
    query = tl.load(queries + own, mask[:, None], other=0.0)
    grad = tl.load(grads + own, mask[:, None], other=0.0)
    scale, slots = tl.full((), SCALE, query.dtype), index + token * most
    query *= scale
    out, top, total = _attend(slots, most, mask, query, keys, values, first, HEADS * WIDTH)
    sums, j = tl.zeros_like(query), 0
    while j < most:
        at, used, key, value, score = _neighbour(slots + j, mask, query, keys, values, first, HEADS * WIDTH)
        weight = tl.exp(score - top) / total
        pull = weight * tl.sum(grad * (value - out), axis=1)[:, None]
        tl.atomic_add(to_keys + at, pull * query, used, sem="relaxed")
        tl.atomic_add(to_values + at, weight * grad, used, sem="relaxed")
        sums, j = sums + pull * key, j + 1
    tl.store(to_queries + own, sums * scale, mask[:, None])


def _launch(
    kernel: Any, queries: Tensor, keys: Tensor, values: Tensor, index: Tensor, scale: float, *rest: Tensor
) -> None:
    tasks, tokens, heads, width = queries.shape
    block = max(1, min(_TILE_BYTES // (width * queries.itemsize), 128))
    sizes = (tokens, keys.shape[1], index.shape[2])
    operands = queries, keys, values, index, *rest, *sizes
    launch(kernel, tasks * tokens * heads, block, *operands, SCALE=scale, HEADS=heads, WIDTH=width)


def attend(queries: Tensor, keys: Tensor, values: Tensor, index: Tensor, scale: float) -> Tensor:
    _launch(attend_kernel, queries, keys, values, index, scale, out := torch.empty_like(queries))
    return out


def attend_backward(
    queries: Tensor, keys: Tensor, values: Tensor, index: Tensor, scale: float, grad: Tensor
) -> tuple[Tensor, ...]:
    results = torch.empty_like(queries), torch.zeros_like(keys), torch.zeros_like(values)
    _launch(attend_backward_kernel, queries, keys, values, index, scale, grad, *results)
    return results
