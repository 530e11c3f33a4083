"""Point location in three kernels, so that a slow query never holds up a warp of quick ones.

The first walks, and settles nearly all queries. It lists the others for the cell tree or for the face tree,
whose kernels then have a full warp of work at a time. Those read the lists' lengths on the device, so nothing
waits for the host. The rule and the number of channels are plain arguments, and cause no compilation.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..dtypes import sum_dtype
from ..locator import layout
from .blend import blend_into
from .cell_search import may_be_inside, search_cells
from .face_search import search_faces
from .launch import launch, program_rows, steps_of
from .query import OUTSIDE, UNSURE, append, beyond_box, listed_rows, precision_of, read_query, write_results
from .records import NEAREST, RECORDS, ZERO, any_lane, section
from .walk import jump, walk

_FUSED_CHANNELS = 4  # a lane blends these one by one. With more, the blend's own kernel reads whole rows
_PART = 2**23  # rows at a time, which bounds the lists and the pairs that only the blend reads
_LISTED_AT_ONCE = 2**17  # lanes that work through a list, about as many as a large GPU runs together
_PLAIN = ["rule", "keep", "channels", "count"]


@triton.jit
def _by_lane(rule: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """The interpreter gives a mask the wrong dtype if a comparison of scalars goes into it."""
    return tl.zeros(mask.shape, tl.int32) + rule


@triton.jit(do_not_specialize=_PLAIN)
def walk_kernel(
    locator: tl.tensor,
    x: tl.tensor,
    steps: tl.tuple,
    results: tl.tuple,
    lists: tl.tensor,
    lengths: tl.tensor,
    rule: tl.tensor,
    keep: tl.tensor,
    channels: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    STEPS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write each row's results, and for those that it lists the results of a query without a place."""
    rows, mask = program_rows(count, BLOCK)
    query, point, moved = read_query(locator, x, steps, rows, mask, D)
    cell, weights = walk(section(locator, RECORDS), point, jump(locator, point, D), mask, D, STEPS)
    clamped = tl.zeros(mask.shape, tl.int32)
    if any_lane(mask & (moved | (cell < 0))):
        _, rounding, clamped = beyond_box(locator, x, query, point, D)
        valid, rules = mask, _by_lane(rule, mask)
        for j in tl.static_range(D):
            valid &= query[j] == query[j]
        wanted = valid & ((rules == NEAREST) | (clamped == 0))
        lost = wanted & (cell < 0)
        if any_lane(lost):
            unsure = may_be_inside(locator, cell, point, rounding, lost, D)
            append(lists, lengths, UNSURE, rows, unsure, count)
            append(lists, lengths, OUTSIDE, rows, lost & ~unsure & (rules == NEAREST), count)
        cell = tl.where(wanted, cell, -1)
        filler = tl.where(valid & (rules == ZERO), 0.0, float("nan")).to(tl.float64)
        filled = ()
        for k in tl.static_range(D + 1):
            filled += (tl.where(cell >= 0, weights[k], filler),)
        weights = filled
    write_results(locator, results, keep, channels, rows, mask, cell, clamped, weights, D)


@triton.jit(do_not_specialize=_PLAIN)
def cell_tree_kernel(
    locator: tl.tensor,
    x: tl.tensor,
    steps: tl.tuple,
    results: tl.tuple,
    lists: tl.tensor,
    lengths: tl.tensor,
    rule: tl.tensor,
    keep: tl.tensor,
    channels: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Place the unsure rows that have a cell, and list the others as outside."""
    first, length = tl.program_id(0) * BLOCK, tl.load(lengths + UNSURE)
    while first < length:
        rows, mask = listed_rows(lists, UNSURE, first, length, count, BLOCK)
        query, point, _moved = read_query(locator, x, steps, rows, mask, D)
        _excess, rounding, clamped = beyond_box(locator, x, query, point, D)
        cell, weights = search_cells(locator, point, rounding, precision_of(x), mask, D)
        append(lists, lengths, OUTSIDE, rows, mask & (cell < 0) & (_by_lane(rule, mask) == NEAREST), count)
        write_results(locator, results, keep, channels, rows, cell >= 0, cell, clamped, weights, D)
        first += tl.num_programs(0) * BLOCK


@triton.jit(do_not_specialize=_PLAIN[1:])
def face_tree_kernel(
    locator: tl.tensor,
    x: tl.tensor,
    steps: tl.tuple,
    results: tl.tuple,
    lists: tl.tensor,
    lengths: tl.tensor,
    keep: tl.tensor,
    channels: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Place the rows that are outside on their nearest face."""
    first, length = tl.program_id(0) * BLOCK, tl.load(lengths + OUTSIDE)
    while first < length:
        rows, mask = listed_rows(lists, OUTSIDE, first, length, count, BLOCK)
        query, point, _moved = read_query(locator, x, steps, rows, mask, D)
        face, weights = search_faces(locator, point, beyond_box(locator, x, query, point, D)[0], mask, D)
        write_results(locator, results, keep, channels, rows, face >= 0, face, 0, weights, D)
        first += tl.num_programs(0) * BLOCK


def _room(x: Tensor, rows: int, table: Tensor) -> tuple[Tensor, ...]:
    """For place, index and weight."""
    pairs = rows, x.shape[1] + 1
    place, index = x.new_empty(rows, dtype=torch.int64), x.new_empty(pairs, dtype=torch.int32)
    return place, index, x.new_empty(pairs, dtype=sum_dtype(table.dtype))


def _locate_part(locator: Tensor, x: Tensor, rule: int, table: Tensor, out: Tensor, *kept: Tensor) -> None:
    (rows, dim), is_fused = x.shape, table.shape[1] <= _FUSED_CHANNELS
    keep = bool(kept) or not is_fused
    kept = kept or _room(x, rows * keep, table)
    lists, lengths = x.new_empty((2, rows), dtype=torch.int32), x.new_zeros(2, dtype=torch.int32)
    shared = locator, x, steps_of(x), (table, out, *kept), lists, lengths
    wanted = int(keep), table.shape[1] * is_fused
    launch(walk_kernel, rows, None, *shared, rule, *wanted, D=dim, STEPS=layout.walk_limit(dim))
    launch(cell_tree_kernel, rows, None, *shared, rule, *wanted, most_lanes=_LISTED_AT_ONCE, D=dim)
    if rule == layout.NEAREST:
        launch(face_tree_kernel, rows, None, *shared, *wanted, most_lanes=_LISTED_AT_ONCE, D=dim)
    if not is_fused:
        blend_into(out, kept[1], kept[2], table)


def _locate_all(locator: Tensor, x: Tensor, rule: int, table: Tensor, *kept: Tensor) -> Tensor:
    by_row = x, table.new_empty((len(x), table.shape[1])), *kept
    parts = [by_row] if len(x) <= _PART else zip(*(tensor.split(_PART) for tensor in by_row), strict=True)
    for queries, *results in parts:
        _locate_part(locator, queries, rule, table, *results)
    return by_row[1]


def locate(locator: Tensor, x: Tensor, rule: int, table: Tensor | None) -> tuple[Tensor, ...]:
    table = x.new_empty((0, 0)) if table is None else table
    kept = _room(x, len(x), table)
    return _locate_all(locator, x, rule, table, *kept), *kept[::-1]


def interpolate(locator: Tensor, x: Tensor, rule: int, table: Tensor) -> Tensor:
    return _locate_all(locator, x, rule, table)
