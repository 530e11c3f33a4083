"""The derivative of the weights by the query, and its transpose, as cpu/slope.py defines them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .launch import THREADS, launch, program_rows
from .records import (
    PLACE_BITS,
    RECORDS,
    factors_of,
    nodes_of,
    real_slots,
    record_at,
    section,
    solve,
    with_rest,
)


@triton.jit(do_not_specialize=["count"])
def slope_kernel(
    locator: tl.tensor,
    place: tl.tensor,
    change: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    where = tl.load(place + rows, mask, other=-1)  # -1 has every axis clamped and no nodes, so it gives zeros
    placed = where >= 0
    record = record_at(section(locator, RECORDS), where >> PLACE_BITS, D)
    nodes = nodes_of(record, placed, D)
    factors, vector = factors_of(record, placed, D)[1], ()
    if TRANSPOSED:
        base = tl.load(change + rows * (D + 1), mask, other=0.0).to(tl.float64)
        for k in tl.static_range(D):
            vector += (tl.load(change + rows * (D + 1) + (k + 1), mask, other=0.0).to(tl.float64) - base,)
        result = solve(factors, real_slots(vector, nodes, D), D, True)
        for j in tl.static_range(D):
            tl.store(out + rows * D + j, tl.where((where >> j & 1) == 0, result[j], 0.0), mask)
    else:
        for j in tl.static_range(D):
            vector += (tl.load(change + rows * D + j, (where >> j & 1) == 0, other=0.0).to(tl.float64),)
        result = with_rest(real_slots(solve(factors, vector, D, False), nodes, D), 0.0, D)
        for k in tl.static_range(D + 1):
            tl.store(out + rows * (D + 1) + k, result[k], mask)


def slope(locator: Tensor, place: Tensor, change: Tensor, transposed: bool, dtype: torch.dtype) -> Tensor:
    rows, dim = len(place), change.shape[1] - transposed
    out = change.new_empty((rows, dim + 1 - transposed), dtype=dtype)
    launch(slope_kernel, rows, THREADS, locator, place, change, out, D=dim, TRANSPOSED=transposed)
    return out
