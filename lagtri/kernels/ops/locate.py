"""Point location fused with the blend. `interpolate` keeps nothing; `locate` keeps what derivatives need.

Queries x are [q, d] with any strides. `nodes` is as in slope.py. `element` is the table of
locator/element.py, or None for degree 1. Derivatives on a higher degree go through `shapes` and `blend` too.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import queries
from ..dtypes import sum_dtype
from .batching import member_shape, refuse_batched_mesh, side_by_side, stacked
from .blend import Dims, batched_blend, blend, row_dot, scatter, tied_to
from .devices import check_operands, run
from .register import EagerFunction, define
from .shapes import element_pairs
from .slope import drift, pull, slope


def _run(
    name: str, locator: Tensor, x: Tensor, rule: int, table: Tensor | None, element: Tensor | None
) -> Any:
    check_operands((torch.float32, torch.float64), x, locator)
    return run(name, locator, x, rule, table, element)


_run_locate, _run_interpolate = partial(_run, "locate"), partial(_run, "interpolate")


class _Locate:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
        locator, x, _, table, nodes = inputs
        _, weight, index, place = output
        ctx.x_dtype, ctx.weight_dtype = x.dtype, weight.dtype
        ctx.n_nodes = 0 if table is None else table.shape[0]
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(locator, place, index, weight, table, nodes)
        if ctx.needs_input_grad[1] or ctx.needs_input_grad[4]:
            ctx.save_for_backward(locator, place, index, weight, table, nodes)
        else:
            ctx.save_for_backward(None, None, index, weight, None, None)

    @staticmethod
    def backward(ctx: Any, to_out: Tensor | None, to_weight: Tensor | None, *_: None) -> tuple:
        locator, place, index, weight, table, nodes = ctx.saved_tensors
        to_x = to_table = to_nodes = None
        if to_out is not None and ctx.needs_input_grad[3]:
            to_table = scatter(index, weight, to_out, ctx.n_nodes)
        if to_out is not None and table is not None:
            dots = row_dot(index, to_out, table)
            to_weight = dots if to_weight is None else to_weight + dots
        if to_weight is not None and locator is not None:
            to_weight = tied_to(weight, to_weight)
            to_x = slope(locator, place, index, nodes, to_weight, True, ctx.x_dtype)
            to_nodes = pull(index, weight, to_x, nodes) if ctx.needs_input_grad[4] else None
        return None, to_x, None, to_table, to_nodes

    @staticmethod
    def tangent(ctx: Any, saved: list, _: None, of_x: Any, __: None, of_table: Any, of_nodes: Any) -> tuple:
        locator, place, index, weight, table, nodes = saved
        if of_nodes is not None:
            of_x = (0 if of_x is None else of_x) - drift(index, weight, of_nodes)
        if of_x is None:
            return blend(index, weight, of_table), torch.zeros_like(weight), None, None
        of_weight = slope(locator, place, index, nodes, of_x, False, ctx.weight_dtype)
        of_out = of_weight.new_zeros((len(index), 0)) if table is None else blend(index, of_weight, table)
        return of_out if of_table is None else of_out + blend(index, weight, of_table), of_weight, None, None


class _InterpolateTable(EagerFunction):
    """The usual case, in which only the table is trained, at half the overhead of `_Locate`."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, search: tuple) -> Tensor:
        locator, x, rule, element = search
        out, weight, index, _ = queries.locate(_run_locate, locator, x, rule, table.contiguous(), element)
        ctx.save_for_backward(index, weight)
        ctx.n_nodes = table.shape[0]
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return scatter(*ctx.saved_tensors, grad, ctx.n_nodes), None


def pairs(
    locator: Tensor, x: Tensor, rule: int, like: Tensor | None, nodes: Tensor | None, element: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Index and weight [q, k], in the dtype in which `like` is summed, or else that of x."""
    _, weight, index, place = locate(
        locator, x, rule, None if like is None else like.new_empty((0, 0)), nodes
    )
    return (index, weight) if element is None else element_pairs(element, place, weight)


def _composed(
    locator: Tensor, x: Tensor, rule: int, table: Tensor, nodes: Tensor | None, element: Tensor | None
) -> Tensor:
    if element is None:
        return locate(locator, x, rule, table, nodes)[0]
    return blend(*pairs(locator, x, rule, table, nodes, element), table)


def _eager_interpolate(
    locator: Tensor, x: Tensor, rule: int, table: Tensor, nodes: Tensor | None, element: Tensor | None
) -> Tensor:
    if nodes is None and not x.requires_grad:
        return _InterpolateTable.apply(table, (locator, x, rule, element))
    return _composed(locator, x, rule, table, nodes, element)


def _fake_locate(locator: Tensor, x: Tensor, rule: int, table: Tensor | None, nodes: Tensor | None) -> tuple:
    count, pairs = x.shape[0], (x.shape[0], x.shape[1] + 1)
    out = x.new_empty((count, 0)) if table is None else table.new_empty((count, table.shape[1]))
    place, index = x.new_empty(count, dtype=torch.int64), x.new_empty(pairs, dtype=torch.int32)
    return out, x.new_empty(pairs, dtype=sum_dtype(out.dtype)), index, place


def _batched_locate(
    info: Any, dims: Dims, locator: Tensor, x: Tensor, rule: int, table: Any, nodes: Any
) -> tuple:
    refuse_batched_mesh(dims[0], dims[4])
    size, count = info.batch_size, member_shape(x, dims[1])[0]
    if dims[1] is None and dims[3] is not None:
        out, *pairs = locate(locator, x, rule, side_by_side(table, dims[3], size), nodes)
        return (out.unflatten(1, (size, member_shape(table, dims[3])[1])), *pairs), (1, None, None, None)
    shared = table if dims[3] is None else table.new_empty((0, 0))  # it still sets the weights' dtype
    results = locate(locator, stacked(x, dims[1], size), rule, shared, nodes)
    out, weight, index, place = (result.unflatten(0, (size, count)) for result in results)
    if dims[3] is not None:
        out = batched_blend(info, (0, 0, dims[3]), index, weight, table)[0]
    return (out, weight, index, place), (0, 0, 0, 0)


def _batched_interpolate(
    info: Any, dims: Dims, locator: Tensor, x: Tensor, rule: int, table: Tensor, nodes: Any, element: Any
) -> tuple[Tensor, int]:
    refuse_batched_mesh(dims[0], dims[4], dims[5])
    size, count = info.batch_size, member_shape(x, dims[1])[0]
    if dims[1] is None and dims[3] is not None:
        out = interpolate(locator, x, rule, side_by_side(table, dims[3], size), nodes, element)
        return out.unflatten(1, (size, member_shape(table, dims[3])[1])), 1
    rows = stacked(x, dims[1], size)
    if dims[3] is None:
        return interpolate(locator, rows, rule, table, nodes, element).unflatten(0, (size, count)), 0
    index, weight = (
        each.unflatten(0, (size, count)) for each in pairs(locator, rows, rule, table, nodes, element)
    )
    return batched_blend(info, (0, 0, dims[3]), index, weight, table)


locate = define(
    "locate(Tensor locator, Tensor x, int rule, Tensor? table, Tensor? nodes) "
    "-> (Tensor out, Tensor weight, Tensor index, Tensor place)",
    lambda locator, x, rule, table, nodes: queries.locate(
        _run_locate, locator, x, rule, None if table is None else table.contiguous()
    ),
    _fake_locate,
    _Locate,
    _batched_locate,
    waits=queries.raises_outside,
)
interpolate = define(
    "interpolate(Tensor locator, Tensor x, int rule, Tensor table, Tensor? nodes, Tensor? element) -> Tensor",
    lambda locator, x, rule, table, nodes, element: queries.interpolate(
        _run_interpolate, _run_locate, locator, x, rule, table.contiguous(), element
    ),
    lambda *args: _fake_locate(*args[:5])[0],
    _composed,
    _batched_interpolate,
    _eager_interpolate,
    waits=queries.raises_outside,
)
