"""Blend, scatter and row-dot, which are each other's derivatives. cpu/blend.py gives their shapes."""

from typing import Any

import torch
from torch import Tensor

from ..dtypes import sum_dtype
from .batching import into_stacked, member_shape, side_by_side, stacked
from .devices import run
from .register import define

Dims = tuple[int | None, ...]


def save(ctx: Any, *tensors: Tensor | None) -> None:
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)


def tied_to(source: Tensor, value: Tensor) -> Tensor:
    """`value`, with a derivative of 0 by `source`. Autograd raises where it finds no path at all."""
    if not (torch.is_grad_enabled() and source.requires_grad):
        return value
    return torch.where(value.new_zeros((), dtype=torch.bool), source.to(value.dtype), value)


class _Bilinear:
    """An operator (index, a, b, ...) that is linear in a and in b."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        save(ctx, *inputs[:3])
        ctx.rest = inputs[3:]


def _product_rule(operator: Any, saved: list, tangent_a: Tensor, tangent_b: Tensor, *rest: int) -> Tensor:
    index, a, b = saved
    return operator(index, tangent_a, b, *rest) + operator(index, a, tangent_b, *rest)


class _Blend(_Bilinear):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        index, weight, table = ctx.saved_tensors
        return (
            None,
            row_dot(index, grad, table) if ctx.needs_input_grad[1] else None,
            scatter(index, weight, grad, table.shape[0]) if ctx.needs_input_grad[2] else None,
        )

    @staticmethod
    def tangent(ctx: Any, saved: list, _: None, weight: Tensor, table: Tensor) -> Tensor:
        return _product_rule(blend, saved, weight, table)


class _Scatter(_Bilinear):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        index, weight, rows = ctx.saved_tensors
        return (
            None,
            row_dot(index, rows, grad) if ctx.needs_input_grad[1] else None,
            blend(index, weight, grad) if ctx.needs_input_grad[2] else None,
            None,
        )

    @staticmethod
    def tangent(ctx: Any, saved: list, _: None, weight: Tensor, rows: Tensor, n_nodes: None) -> Tensor:
        return _product_rule(scatter, saved, weight, rows, *ctx.rest)


class _RowDot(_Bilinear):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        index, rows, table = ctx.saved_tensors
        return (
            None,
            blend(index, grad, table) if ctx.needs_input_grad[1] else None,
            scatter(index, grad, rows, table.shape[0]) if ctx.needs_input_grad[2] else None,
        )

    @staticmethod
    def tangent(ctx: Any, saved: list, _: None, rows: Tensor, table: Tensor) -> Tensor:
        return _product_rule(row_dot, saved, rows, table)


def _stacked_index(index: Tensor, dim: int | None, table: Tensor, table_dim: int | None, size: int) -> tuple:
    """Index and table for stacked rows. A table that all members share is not copied."""
    if table_dim is None:
        return stacked(index, dim, size), table
    return into_stacked(index, dim, size, member_shape(table, table_dim)[0]), stacked(table, table_dim, size)


def batched_blend(info: Any, dims: Dims, index: Tensor, weight: Tensor, table: Tensor) -> tuple[Tensor, int]:
    size, count = info.batch_size, member_shape(index, dims[0])[0]
    if dims[0] is None and dims[1] is None and dims[2] is not None:
        out = blend(index, weight, side_by_side(table, dims[2], size))
        return out.unflatten(1, (size, member_shape(table, dims[2])[1])), 1
    index, table = _stacked_index(index, dims[0], table, dims[2], size)
    return blend(index, stacked(weight, dims[1], size), table).unflatten(0, (size, count)), 0


def _batched_scatter(
    info: Any, dims: Dims, index: Tensor, weight: Tensor, rows: Tensor, n_nodes: int
) -> tuple:
    size = info.batch_size
    if dims[0] is None and dims[1] is None and dims[2] is not None:
        out = scatter(index, weight, side_by_side(rows, dims[2], size), n_nodes)
        return out.unflatten(1, (size, member_shape(rows, dims[2])[1])), 1
    index = into_stacked(index, dims[0], size, n_nodes)
    out = scatter(index, stacked(weight, dims[1], size), stacked(rows, dims[2], size), size * n_nodes)
    return out.unflatten(0, (size, n_nodes)), 0


def _batched_row_dot(info: Any, dims: Dims, index: Tensor, rows: Tensor, table: Tensor) -> tuple[Tensor, int]:
    size, count = info.batch_size, member_shape(index, dims[0])[0]
    index, table = _stacked_index(index, dims[0], table, dims[2], size)
    return row_dot(index, stacked(rows, dims[1], size), table).unflatten(0, (size, count)), 0


def _pairs(index: Tensor, weight: Tensor, matrix: Tensor) -> tuple[Tensor, Tensor]:
    """As the kernels read them. torch lets a tangent have another dtype than its primal."""
    dtype = sum_dtype(matrix.dtype)
    return index.contiguous(), (weight if weight.dtype == dtype else weight.to(dtype)).contiguous()


blend = define(
    "blend(Tensor index, Tensor weight, Tensor table) -> Tensor",
    lambda index, weight, table: run("blend", *_pairs(index, weight, table), table.contiguous()),
    lambda index, weight, table: table.new_empty((index.shape[0], table.shape[1])),
    _Blend,
    batched_blend,
)
scatter = define(
    "scatter(Tensor index, Tensor weight, Tensor rows, SymInt n_nodes) -> Tensor",
    lambda index, weight, rows, n_nodes: run("scatter", *_pairs(index, weight, rows), rows, n_nodes),
    lambda index, weight, rows, n_nodes: rows.new_empty((n_nodes, rows.shape[1])),
    _Scatter,
    _batched_scatter,
)
row_dot = define(
    "row_dot(Tensor index, Tensor rows, Tensor table) -> Tensor",
    lambda index, rows, table: run("row_dot", index.contiguous(), rows.to(table.dtype), table.contiguous()),
    lambda index, rows, table: table.new_empty(index.shape, dtype=sum_dtype(table.dtype)),
    _RowDot,
    _batched_row_dot,
)
