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
from .launch import THREADS, launch, program_rows, steps_of
from .query import (
    OUTSIDE,
    UNSURE,
    append,
    beyond_box,
    keep_pairs,
    listed_rows,
    precision_of,
    read_query,
    write_results,
)
from .records import (
    N_CELLS,
    NEAREST,
    PLACE_BITS,
    RECORDS,
    ZERO,
    any_lane,
    barycentric,
    factors_of,
    less,
    link_of,
    nodes_of,
    record_at,
    section,
)
from .shapes import element_pairs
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


@triton.jit(do_not_specialize=["count"])
def continue_kernel(
    locator: tl.tensor,
    x: tl.tensor,
    steps: tl.tuple,
    results: tl.tuple,
    count: tl.tensor,
    D: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Move the rows that have the place of their nearest point into its cell, with weights beyond 0 to 1."""
    rows, mask = program_rows(count, BLOCK)
    place = tl.load(results[2] + rows, mask, other=-1)
    record, records = (place >> PLACE_BITS).to(tl.int32), section(locator, RECORDS)
    on_face = record >= tl.load(locator + N_CELLS)
    outside = on_face | ((place >= 0) & (place != place >> PLACE_BITS << PLACE_BITS))
    cell = link_of(record_at(records, record, D), 0, on_face, record, D)
    origin, factors = factors_of(record_at(records, cell, D), outside, D)
    query = read_query(locator, x, steps, rows, outside, D)[0]
    weights = barycentric(factors, less(query, origin, D), D)[0]
    nodes = nodes_of(record_at(records, cell, D), outside, D)
    keep_pairs(results, rows, outside, cell.to(tl.int64) << PLACE_BITS, nodes, weights, D)


def _room(x: Tensor, rows: int, width: int, table: Tensor) -> tuple[Tensor, ...]:
    """For place, index and weight."""
    place, index = x.new_empty(rows, dtype=torch.int64), x.new_empty((rows, width), dtype=torch.int32)
    return place, index, x.new_empty((rows, width), dtype=sum_dtype(table.dtype))


def _search(locator: Tensor, x: Tensor, rule: int, results: tuple, keep: bool, channels: int) -> None:
    rows, dim = x.shape
    lists, lengths = x.new_empty((2, rows), dtype=torch.int32), x.new_zeros(2, dtype=torch.int32)
    shared, wanted = (locator, x, steps_of(x), results, lists, lengths), (int(keep), channels)
    first = layout.NEAREST if rule == layout.LINEAR else rule
    launch(walk_kernel, rows, None, *shared, first, *wanted, D=dim, STEPS=layout.walk_limit(dim))
    launch(cell_tree_kernel, rows, None, *shared, first, *wanted, most_lanes=_LISTED_AT_ONCE, D=dim)
    if first == layout.NEAREST:
        launch(face_tree_kernel, rows, None, *shared, *wanted, most_lanes=_LISTED_AT_ONCE, D=dim)
    if rule == layout.LINEAR:
        launch(continue_kernel, rows, THREADS, *shared[:4], D=dim)


def _locate_part(
    locator: Tensor, x: Tensor, rule: int, table: Tensor, element: Tensor | None, out: Tensor, *kept: Tensor
) -> None:
    """The last kernel that touches the weights also blends, unless the table is wide."""
    (rows, dim), channels = x.shape, table.shape[1]
    is_fused = channels <= _FUSED_CHANNELS and (element is not None or rule != layout.LINEAR)
    keep = bool(kept) or not is_fused
    if element is None:
        place, index, weight = kept or _room(x, rows * keep, dim + 1, table)
        _search(locator, x, rule, (table, out, place, index, weight), keep, channels * is_fused)
    else:
        place, nodes, linear = _room(x, rows, dim + 1, table)
        place = kept[0] if kept else place
        _, index, weight = kept or _room(x, rows * keep, element.shape[-1], table)
        _search(locator, x, rule, (table, out, place, nodes, linear), True, 0)
        element_pairs(element, place, linear, (table, out, index, weight), keep, channels * is_fused)
    if channels and not is_fused:
        blend_into(out, index, weight, table)


def _locate_all(
    locator: Tensor, x: Tensor, rule: int, table: Tensor, element: Tensor | None, *kept: Tensor
) -> Tensor:
    by_row = x, table.new_empty((len(x), table.shape[1])), *kept
    parts = [by_row] if len(x) <= _PART else zip(*(tensor.split(_PART) for tensor in by_row), strict=True)
    for queries, *results in parts:
        _locate_part(locator, queries, rule, table, element, *results)
    return by_row[1]


def locate(
    locator: Tensor, x: Tensor, rule: int, table: Tensor | None, element: Tensor | None = None
) -> tuple[Tensor, ...]:
    table = x.new_empty((0, 0)) if table is None else table
    kept = _room(x, len(x), x.shape[1] + 1 if element is None else element.shape[-1], table)
    return _locate_all(locator, x, rule, table, element, *kept), *kept[::-1]


def interpolate(
    locator: Tensor, x: Tensor, rule: int, table: Tensor, element: Tensor | None = None
) -> Tensor:
    return _locate_all(locator, x, rule, table, element)
