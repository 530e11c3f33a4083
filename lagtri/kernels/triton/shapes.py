"""The shape functions of an element and their derivatives, as cpu/shapes.py defines them.

A program works on [BLOCK queries, TILE functions] at a time, so its loads and stores are whole rows.
"""

import math
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from ..locator import layout
from .blend import widen
from .launch import launch, program_rows
from .records import PLACE_BITS, pick

_SLOTS, _SCALES, _OFFSETS = map(tl.constexpr, (layout.SLOTS, layout.SCALES, layout.OFFSETS))
_DIVISOR, _FIRST_PLACE = tl.constexpr(layout.DIVISOR), tl.constexpr(layout.FIRST_PLACE)
_TILE_ITEMS = 512


@triton.jit
def _header(element: tl.tensor, row: tl.constexpr, WIDTH: tl.constexpr, TILE: tl.constexpr) -> tl.tensor:
    """[1, TILE]. The spare columns repeat the last function."""
    return tl.load(element + row * WIDTH + tl.minimum(tl.arange(0, TILE), WIDTH - 1))[None, :]


@triton.jit
def _read(matrix: tl.tensor, rows: tl.tensor, mask: tl.tensor, SLOTS: tl.constexpr) -> tl.tuple:
    """The columns [BLOCK, 1] of some rows."""
    columns = ()
    for slot in tl.static_range(SLOTS):
        columns += (tl.load(matrix + rows[:, None] * SLOTS + slot, mask[:, None], other=0.0),)
    return columns


@triton.jit
def _factors(
    element: tl.tensor,
    columns: tl.tuple,
    IS_POINT: tl.constexpr,
    SLOTS: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
) -> tl.tuple:
    """The functions' three factors [BLOCK, TILE] at a point, or their rise along a direction."""
    factors = ()
    for m in tl.static_range(3):
        slots, weight = _header(element, _SLOTS + m, WIDTH, TILE), columns[0]
        for slot in tl.static_range(1, SLOTS):
            weight = tl.where(slots == slot, columns[slot], weight)
        factor = weight * _header(element, _SCALES + m, WIDTH, TILE).to(weight.dtype)
        if IS_POINT:
            factor -= _header(element, _OFFSETS + m, WIDTH, TILE).to(weight.dtype)
        factors += (factor,)
    return factors


@triton.jit
def _values(
    element: tl.tensor, columns: tl.tuple, SLOTS: tl.constexpr, WIDTH: tl.constexpr, TILE: tl.constexpr
) -> tl.tensor:
    first, second, third = _factors(element, columns, True, SLOTS, WIDTH, TILE)
    return first * second * third * _share(element, first, WIDTH, TILE)


@triton.jit
def _share(element: tl.tensor, like: tl.tensor, WIDTH: tl.constexpr, TILE: tl.constexpr) -> tl.tensor:
    """One over the divisor, which is 1, 2 or 6. Division in float32 is not rounded correctly."""
    divisor, one = _header(element, _DIVISOR, WIDTH, TILE), tl.full((1, TILE), 1, like.dtype)
    return tl.where(
        divisor == 6, tl.full((1, TILE), 1 / 6, like.dtype), tl.where(divisor == 2, 0.5 * one, one)
    )


@triton.jit
def _operand(
    element: tl.tensor,
    matrix: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
    IS_POINT: tl.constexpr,
    SLOTS: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
) -> tl.tuple:
    factors = _factors(element, _read(matrix, rows, mask, SLOTS), IS_POINT, SLOTS, WIDTH, TILE)
    known = ()
    for m in tl.static_range(3):
        known += (tl.where(factors[m] == factors[m], factors[m], 0.0) if IS_POINT else factors[m],)
    return known


@triton.jit(do_not_specialize=["count"])
def shapes_kernel(
    element: tl.tensor,
    operands: tl.tuple,
    summed: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    ORDER: tl.constexpr,
    SCALE: tl.constexpr,
    SLOTS: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    rows, mask = program_rows(count, BLOCK)
    at = rows[:, None] * WIDTH + tl.arange(0, TILE)[None, :]
    present = mask[:, None] & (tl.arange(0, TILE)[None, :] < WIDTH)
    if ORDER == 0:
        tl.store(
            out + at, _values(element, _read(operands[0], rows, mask, SLOTS), SLOTS, WIDTH, TILE), present
        )
    else:
        b = _operand(element, operands[1], rows, mask, ORDER < 2, SLOTS, WIDTH, TILE)
        c = _operand(element, operands[2], rows, mask, ORDER < 3, SLOTS, WIDTH, TILE)
        minors = b[1] * c[2] + b[2] * c[1], b[2] * c[0] + b[0] * c[2], b[0] * c[1] + b[1] * c[0]
        share = _share(element, b[0], WIDTH, TILE) * SCALE
        if summed is None:
            a = _operand(element, operands[0], rows, mask, False, SLOTS, WIDTH, TILE)
            tl.store(out + at, (a[0] * minors[0] + a[1] * minors[1] + a[2] * minors[2]) * share, present)
        else:
            source = tl.load(summed + at, present, other=0.0) * share
            for slot in tl.static_range(SLOTS):
                total = tl.zeros_like(source)
                for m in tl.static_range(3):
                    rise = _header(element, _SCALES + m, WIDTH, TILE).to(source.dtype)
                    total += (
                        tl.where(_header(element, _SLOTS + m, WIDTH, TILE) == slot, rise, 0.0) * minors[m]
                    )
                tl.store(out + rows * SLOTS + slot, tl.sum(total * source, axis=1), mask)


@triton.jit(do_not_specialize=["keep", "channels", "count"])
def element_kernel(
    element: tl.tensor,
    place: tl.tensor,
    linear: tl.tensor,
    results: tl.tuple,
    keep: tl.tensor,
    channels: tl.tensor,
    count: tl.tensor,
    CORNERS: tl.constexpr,
    IS_SPLIT: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """From places and the cells' weights, blend so many channels, and if asked keep index and weight."""
    table, out, index, weight = results
    rows, mask = program_rows(count, BLOCK)
    functions = tl.arange(0, TILE)[None, :]
    present = mask[:, None] & (functions < WIDTH)
    record = tl.load(place + rows[:, None], mask[:, None], other=-1) >> PLACE_BITS
    columns = _read(linear, rows, mask, CORNERS)
    if IS_SPLIT:
        a, b, c = columns
        piece = tl.where((c < a) & (c < b), 2, tl.where(b < a, 1, 0))
        least = pick(columns, piece, 3)
        columns = pick((b, c, a), piece, 3) - least, pick((c, a, b), piece, 3) - least, 3 * least
        record = 3 * record + piece
    nodes = tl.load(element + (record + _FIRST_PLACE) * WIDTH + functions, present, other=-1)
    weights = _values(element, columns, CORNERS, WIDTH, TILE)
    if keep:
        tl.store(index + rows[:, None] * WIDTH + functions, nodes, present)
        tl.store(weight + rows[:, None] * WIDTH + functions, weights, present)
    channel = 0
    while channel < channels:
        values = widen(tl.load(table + nodes.to(tl.int64) * channels + channel, nodes >= 0, other=0.0))
        total = tl.sum(tl.where(functions < WIDTH, weights * values, 0.0), axis=1)
        tl.store(out + rows * channels + channel, total, mask, eviction_policy="evict_first")
        channel += 1


def _tiling(element: Tensor) -> tuple[int, dict[str, int]]:
    tile = triton.next_power_of_2(width := element.shape[-1])
    return _TILE_ITEMS // tile, {"WIDTH": width, "TILE": tile}


def shapes(element: Tensor, weight: Tensor, directions: list[Tensor], rows: Tensor | None) -> Tensor:
    (count, slots), (block, constants) = weight.shape, _tiling(element)
    order = len(directions) + (rows is not None)
    operands = tuple(
        ([weight] * (rows is not None) + directions + [weight] * layout.FACTORS)[: layout.FACTORS]
    )
    out = weight.new_empty((count, element.shape[-1] if rows is None else slots))
    how: dict[str, Any] = {
        "ORDER": order,
        "SCALE": 1 / math.factorial(layout.FACTORS - order),
        "SLOTS": slots,
    }
    launch(shapes_kernel, count, block, element, operands, rows, out, **how, **constants)
    return out


def element_pairs(
    element: Tensor, place: Tensor, linear: Tensor, results: tuple[Tensor, ...], keep: bool, channels: int
) -> None:
    """`results` are the table, and room for the blend, index and weight."""
    block, constants = _tiling(element)
    operands = element, place, linear, results, int(keep), channels
    launch(
        element_kernel,
        len(place),
        block,
        *operands,
        CORNERS=linear.shape[1],
        IS_SPLIT=element.ndim == 3,
        **constants,
    )
