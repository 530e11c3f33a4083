"""The cell and the weights of each feature among its own knots, as cpu/hat_search.py defines them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..locator import layout
from .launch import THREADS, launch, offsets, program_rows, steps_of

_NEAREST, _ZERO = tl.constexpr(layout.NEAREST), tl.constexpr(layout.ZERO)
_MAX_TILE = 64
_TILE_ITEMS = 1024


@triton.jit
def _divide(above: tl.tensor, below: tl.tensor) -> tl.tensor:
    """Rounded correctly, unlike `/` in float32, so that the weight at a knot is exactly 1."""
    if above.dtype == tl.float32:
        return tl.div_rn(above, below)
    else:
        return above / below


@triton.jit
def search(
    values: tl.tensor,
    features: tl.tensor,
    mask: tl.tensor,
    knots: tl.tensor,
    N: tl.constexpr,
    DEPTH: tl.constexpr,
    RULE: tl.constexpr,
) -> tl.tuple:
    """Cells, shares and the shares' slopes, in the shape of the values. Masked ones get no weight."""
    first = tl.where(mask, features * N, 0)
    cells = first
    for level in tl.static_range(DEPTH):
        ahead = tl.minimum(cells + (1 << DEPTH - 1 - level), first + (N - 2))
        cells = tl.where(values >= tl.load(knots + ahead), ahead, cells)
    low, high = tl.load(knots + cells), tl.load(knots + cells + 1)
    inside, is_nan = mask & (values >= low) & (values <= high), mask & (values != values)
    counts = mask & ~is_nan if RULE == _NEAREST else inside
    shares = _divide(tl.where(values > low, tl.where(values < high, values, high), low) - low, high - low)
    otherwise = tl.where(is_nan if RULE == _ZERO else mask, float("nan"), 0.0)
    return (
        tl.where(counts, cells, -1),
        tl.where(counts, shares, otherwise),
        tl.where(inside, 1 / (high - low), 0.0),
    )


def search_constants(knots: Tensor, rule: int) -> dict[str, int]:
    features, n = knots.shape
    return {"FEATURES": features, "N": n, "DEPTH": (n - 2).bit_length(), "RULE": rule}


@triton.jit(do_not_specialize=["count"])
def hat_basis_kernel(
    x: tl.tensor,
    steps: tl.tuple,
    knots: tl.tensor,
    out: tl.tensor,
    index: tl.tensor,
    count: tl.tensor,
    FEATURES: tl.constexpr,
    N: tl.constexpr,
    DEPTH: tl.constexpr,
    RULE: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fill out and index [q, F, 2] or, if the index is None, out [q, F, n]. A lane has one item of x."""
    items, mask = program_rows(count, BLOCK)
    features = (items % FEATURES).to(tl.int32)
    values = tl.load(
        x + (items if steps is None else offsets(items // FEATURES, features, steps, FEATURES)), mask
    )
    cells, shares, _ = search(values, features, mask, knots, N, DEPTH, RULE)
    cells, shares, items = cells[:, None], shares[:, None], items[:, None]
    for first in range(0, N if index is None else 2, TILE):
        slots = first + tl.arange(0, TILE)[None, :]
        if index is None:
            ahead, at = slots + features[:, None] * N - cells, items * N + slots
        else:
            ahead, at = slots, items * 2 + slots
            tl.store(index + at, tl.where(cells < 0, -1, cells + slots), mask[:, None])
        weights = tl.where((cells < 0) | (ahead == 1), shares, tl.where(ahead == 0, 1 - shares, 0.0))
        tl.store(out + at, weights, mask[:, None] & (slots < N))


def _basis(x: Tensor, knots: Tensor, rule: int, width: int, index: Tensor | None) -> Tensor:
    out, tile = x.new_empty((*x.shape, width)), min(triton.next_power_of_2(width), _MAX_TILE)
    block, constants = min(_TILE_ITEMS // tile, THREADS), search_constants(knots, rule)
    launch(hat_basis_kernel, x.numel(), block, x, steps_of(x), knots, out, index, TILE=tile, **constants)
    return out


def hat_pairs(x: Tensor, knots: Tensor, rule: int) -> tuple[Tensor, Tensor]:
    index = x.new_empty((*x.shape, 2), dtype=torch.int32)
    return _basis(x, knots, rule, 2, index), index


def hat_encode(x: Tensor, knots: Tensor, rule: int) -> Tensor:
    return _basis(x, knots, rule, knots.shape[1], None)
