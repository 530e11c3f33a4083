"""Attention over listed neighbours. cpu/attend.py gives the shapes.

The kernels serve the value and the first backward pass. All other derivatives gather the neighbours.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .batching import stacked
from .blend import Dims, save
from .devices import check_operands, run
from .register import define


def _gathered(source: Tensor, index: Tensor) -> Tensor:
    """[B, T, K, H, w]."""
    return source[torch.arange(index.shape[0], device=index.device)[:, None, None], index.long()]


def _dots(tokens: Tensor, source: Tensor, index: Tensor) -> Tensor:
    """[B, T, K, H, 1]."""
    return (tokens[:, :, None] * _gathered(source, index)).sum(dim=-1, keepdim=True)


def _weights(queries: Tensor, keys: Tensor, index: Tensor, scale: float) -> Tensor:
    used = (index >= 0)[..., None, None]
    return torch.where(used, scale * _dots(queries, keys, index), -1e30).softmax(dim=2) * used


def _through_softmax(weights: Tensor, change: Tensor) -> Tensor:
    return weights * (change - (weights * change).sum(dim=2, keepdim=True))


def _composed_backward(
    queries: Tensor, keys: Tensor, values: Tensor, index: Tensor, scale: float, grad: Tensor
) -> tuple[Tensor, ...]:
    weights = _weights(queries, keys, index, scale)
    pulls = scale * _through_softmax(weights, _dots(grad, values, index))
    starts = torch.arange(index.shape[0], device=index.device)[:, None, None] * keys.shape[1]
    rows = (starts + index.clamp_min(0)).flatten()

    def scattered(parts: Tensor) -> Tensor:
        sums = torch.zeros_like(keys).flatten(0, 1)
        return sums.index_add(0, rows, parts.flatten(0, 2)).view(keys.shape)

    return (
        (pulls * _gathered(keys, index)).sum(dim=2),
        scattered(pulls * queries[:, :, None]),
        scattered(weights * grad[:, :, None]),
    )


class _Attend:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        save(ctx, *inputs[:4])
        ctx.scale = inputs[4]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return *attend_backward(*ctx.saved_tensors, ctx.scale, grad), None, None

    @staticmethod
    def tangent(
        ctx: Any, saved: list, of_queries: Tensor, of_keys: Tensor, of_values: Tensor, *_: None
    ) -> Tensor:
        queries, keys, values, index = saved
        weights = _weights(queries, keys, index, ctx.scale)
        change = _through_softmax(
            weights, ctx.scale * (_dots(of_queries, keys, index) + _dots(queries, of_keys, index))
        )
        return (change * _gathered(values, index) + weights * _gathered(of_values, index)).sum(dim=2)


def _run(
    name: str, queries: Tensor, keys: Tensor, values: Tensor, index: Tensor, scale: float, *grad: Tensor
) -> Any:
    check_operands((torch.float32, torch.float64), queries, index)
    if grad and not queries.is_cpu and torch.are_deterministic_algorithms_enabled():
        return _composed_backward(queries, keys, values, index, scale, *grad)
    floats = [tensor.to(queries.dtype).contiguous() for tensor in (queries, keys, values, *grad)]
    return run(name, *floats[:3], index.contiguous(), scale, *floats[3:])


def _batched(operator: Any, info: Any, dims: Dims, *args: Any) -> tuple:
    """Members are more tasks."""
    size = info.batch_size
    out = operator(
        *(stacked(a, dim, size) if isinstance(a, Tensor) else a for a, dim in zip(args, dims, strict=True))
    )
    if isinstance(out, Tensor):
        return out.unflatten(0, (size, len(out) // size)), 0
    return tuple(each.unflatten(0, (size, len(each) // size)) for each in out), (0, 0, 0)


_OPERANDS = "Tensor queries, Tensor keys, Tensor values, Tensor index, float scale"
attend: Any = define(
    f"attend({_OPERANDS}) -> Tensor",
    partial(_run, "attend"),
    lambda queries, *_: queries.new_empty(queries.shape),
    _Attend,
    lambda *args: _batched(attend, *args),
)
attend_backward: Any = define(
    f"attend_backward({_OPERANDS}, Tensor grad) -> (Tensor, Tensor, Tensor)",
    partial(_run, "attend_backward"),
    lambda *args: tuple(args[0].new_empty(like.shape) for like in args[:3]),
    _composed_backward,
    lambda *args: _batched(attend_backward, *args),
)
