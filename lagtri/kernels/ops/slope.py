"""The slope S of the weights by the query, and how it and the weights depend on the nodes.

Moving the nodes by dP moves the point that weights w make by blend(w, dP), and the weights make up for that:
dw = S (dx - blend(w, dP)). The same holds for S u in place of w, so the operators are closed under
differentiation. On the boundary it holds while nodes move along their facets, as `meshing/motion.py` has it.

`nodes` [n, d] only takes derivatives. Its values are those that the locator was built from.
"""

from typing import Any

import torch
from torch import Tensor

from ..dtypes import sum_dtype
from .batching import member_shape, refuse_batched_mesh, stacked
from .blend import Dims, blend, row_dot, save, scatter
from .devices import run
from .register import define


def drift(index: Tensor, weight: Tensor, motion: Tensor) -> Tensor:
    """How far the nodes' motion [n, d] carries the points [q, d] that the weights [q, d + 1] make."""
    return blend(index, weight, motion.to(weight.dtype))


def pull(index: Tensor, weight: Tensor, gradient: Tensor, nodes: Tensor) -> Tensor:
    """The gradient to the nodes [n, d] that goes with one to the queries [q, d]."""
    return -scatter(index, weight, gradient.to(weight.dtype), nodes.shape[0]).to(nodes.dtype)


class _Slope:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        locator, place, index, nodes, change, ctx.transposed, ctx.out_dtype = inputs
        ctx.in_dtype = change.dtype
        save(ctx, locator, place, index, nodes, None if nodes is None else output)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        locator, place, index, nodes, out = ctx.saved_tensors
        back = slope(locator, place, index, nodes, grad, not ctx.transposed, ctx.in_dtype)
        weight, gradient = (back, out) if ctx.transposed else (out, back)
        to_nodes = pull(index, weight, gradient, nodes) if ctx.needs_input_grad[3] else None
        return None, None, None, to_nodes, back, None, None

    @staticmethod
    def tangent(ctx: Any, saved: list, *tangents: Tensor) -> Tensor:
        locator, place, index, nodes, out = saved
        motion, change = tangents[3:5]
        if nodes is not None:
            moved = row_dot(index, out, motion.to(out.dtype)) if ctx.transposed else drift(index, out, motion)
            change = change - moved
        return slope(locator, place, index, nodes, change, ctx.transposed, ctx.out_dtype)


def _run(
    locator: Tensor, place: Tensor, index: Tensor, nodes: Tensor | None, change: Tensor, *how: Any
) -> Tensor:
    return run("slope", locator, place.contiguous(), change.to(sum_dtype(change.dtype)).contiguous(), *how)


def _fake(
    locator: Tensor,
    place: Tensor,
    index: Tensor,
    nodes: Tensor | None,
    change: Tensor,
    transposed: bool,
    dtype: torch.dtype,
) -> Tensor:
    return change.new_empty((change.shape[0], change.shape[1] + (-1 if transposed else 1)), dtype=dtype)


def _batched(info: Any, dims: Dims, *args: Any) -> tuple[Tensor, int]:
    refuse_batched_mesh(dims[0], dims[3])
    place, index, change = (stacked(args[i], dims[i], info.batch_size) for i in (1, 2, 4))
    out = slope(args[0], place, index, args[3], change, *args[5:])
    return out.unflatten(0, (info.batch_size, member_shape(args[1], dims[1])[0])), 0


slope = define(
    "slope(Tensor locator, Tensor place, Tensor index, Tensor? nodes, Tensor change, bool transposed, "
    "ScalarType dtype) -> Tensor",
    _run,
    _fake,
    _Slope,
    _batched,
)
