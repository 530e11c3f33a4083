"""The differentiable operators. Callers validate; shapes and the meaning of index -1 are in cpu/blend.py.

Blend, scatter and row-dot are each other's derivatives, and slope is its own, so gradients of any order work.
"""

from typing import Any

import torch
from torch import Tensor

from .register import define


def _save(ctx: Any, *tensors: Tensor) -> None:
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)


class _Bilinear:
    """An operator (index, a, b, ...) that is linear in a and in b."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        _save(ctx, *inputs[:3])
        ctx.rest = inputs[3:]


def _product_rule(operator: Any, ctx: Any, tangent_a: Tensor, tangent_b: Tensor) -> Tensor:
    index, a, b = ctx.saved_tensors
    return operator(index, tangent_a, b, *ctx.rest) + operator(index, a, tangent_b, *ctx.rest)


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
    def jvp(ctx: Any, _: None, weight: Tensor, table: Tensor) -> Tensor:
        return _product_rule(blend, ctx, weight, table)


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
    def jvp(ctx: Any, _: None, weight: Tensor, rows: Tensor, n_nodes: None) -> Tensor:
        return _product_rule(scatter, ctx, weight, rows)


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
    def jvp(ctx: Any, _: None, rows: Tensor, table: Tensor) -> Tensor:
        return _product_rule(row_dot, ctx, rows, table)


class _Slope:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        locator, place, change, ctx.transposed, ctx.out_dtype = inputs
        ctx.in_dtype = change.dtype
        _save(ctx, locator, place)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return None, None, slope(*ctx.saved_tensors, grad, not ctx.transposed, ctx.in_dtype), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        return slope(*ctx.saved_tensors, tangents[2], ctx.transposed, ctx.out_dtype)


class _Locate:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
        locator, x, _, ctx.out_dtype = inputs
        ctx.in_dtype = x.dtype
        ctx.set_materialize_grads(False)
        _save(ctx, locator, output[0])

    @staticmethod
    def backward(ctx: Any, place: None, index: None, grad: Tensor | None) -> tuple:
        return None, None if grad is None else slope(*ctx.saved_tensors, grad, True, ctx.in_dtype), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> tuple:
        return None, None, slope(*ctx.saved_tensors, tangents[1], False, ctx.out_dtype)


def _fake_locate(locator: Tensor, x: Tensor, rule: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    pairs = x.shape[0], x.shape[1] + 1
    place = x.new_empty(x.shape[0], dtype=torch.int64)
    return place, x.new_empty(pairs, dtype=torch.int32), x.new_empty(pairs, dtype=dtype)


def _fake_slope(
    locator: Tensor, place: Tensor, change: Tensor, transposed: bool, dtype: torch.dtype
) -> Tensor:
    return change.new_empty((change.shape[0], change.shape[1] + (-1 if transposed else 1)), dtype=dtype)


def _locate_then_blend(locator: Tensor, x: Tensor, rule: int, table: Tensor) -> Tensor:
    return blend(*locate(locator, x, rule, table.dtype)[1:], table)


blend = define(
    "blend(Tensor index, Tensor weight, Tensor table) -> Tensor",
    lambda index, weight, table: table.new_empty((index.shape[0], table.shape[1])),
    _Blend,
)
scatter = define(
    "scatter(Tensor index, Tensor weight, Tensor rows, SymInt n_nodes) -> Tensor",
    lambda index, weight, rows, n_nodes: rows.new_empty((n_nodes, rows.shape[1])),
    _Scatter,
)
row_dot = define(
    "row_dot(Tensor index, Tensor rows, Tensor table) -> Tensor",
    lambda index, rows, table: table.new_empty(index.shape),
    _RowDot,
)
slope = define(
    "slope(Tensor locator, Tensor place, Tensor change, bool transposed, ScalarType dtype) -> Tensor",
    _fake_slope,
    _Slope,
)
locate = define(
    "locate(Tensor locator, Tensor x, int rule, ScalarType dtype) -> (Tensor, Tensor, Tensor)",
    _fake_locate,
    _Locate,
)
interpolate = define(
    "interpolate(Tensor locator, Tensor x, int rule, Tensor table) -> Tensor",
    lambda locator, x, rule, table: table.new_empty((x.shape[0], table.shape[1])),
    _locate_then_blend,
)
