"""One hat basis for each feature. cpu/hat_search.py and cpu/hat_slabs.py give the shapes.

The fused kernels serve the value and the first backward pass. All other derivatives, and the rules under vmap
that are not just more rows, are written with the pairs, blend, scatter and row-dot.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..locator import layout
from ..queries import raises_outside
from .batching import member_shape, side_by_side, stacked
from .blend import Dims, blend, row_dot, save, scatter, tied_to
from .devices import check_operands, run
from .register import define


def _linearised(x: Tensor, knots: Tensor, rule: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Weight and index [q, F, 2]; and [q, F], whether x is within its knots, and its cell's width."""
    fixed, index = hat_pairs(x.detach(), knots.detach(), rule)
    low, high = (knots.flatten()[index[..., 0].clamp_min(0).long() + side] for side in (0, 1))
    inside, width = (index[..., 0] >= 0) & (x >= low) & (x <= high), high - low
    share = (torch.where(inside, x, low) - low) / width
    if share.requires_grad:  # so that its slope has a derivative too, and that one another
        share = tied_to(share.exp(), share)
    return torch.where(inside[..., None], torch.stack([1 - share, share], -1), fixed), index, inside, width


def _composed_pairs(x: Tensor, knots: Tensor, rule: int) -> tuple[Tensor, Tensor]:
    return _linearised(x, knots, rule)[:2]


def _composed_encode(x: Tensor, knots: Tensor, rule: int) -> Tensor:
    weight, index = hat_pairs(x, knots, rule)
    background = weight[..., :1].detach() * 0  # NaN weights make all of a feature's hats NaN
    n = knots.shape[1]
    return background.expand(*x.shape, n).scatter_add(2, index.long() % n, weight)


def _by_member(pairs: Tensor, members: int) -> Tensor:
    return pairs.reshape(pairs.shape[0] * members, 2 * pairs.shape[1] // members)


def _composed_backward(
    x: Tensor, knots: Tensor, rule: int, table: Tensor, rows: Tensor, wanted: list[bool], members: int = 1
) -> tuple[Tensor, ...]:
    """With several `members`, each has its share of the features, and rows are [q * members, c]."""
    weight, index, inside, width = _linearised(x, knots, rule)
    weight = torch.where(index < 0, 0, weight)
    to_x, to_knots, to_table = _fake_backward(x, knots, rule, table, rows, [False] * 3)
    if wanted[0] or wanted[1]:
        dots = row_dot(_by_member(index, members), rows, table.flatten(0, 1)).view_as(index)
        slopes = torch.where(inside, dots[..., 1] - dots[..., 0], 0) / width
        slopes = tied_to(weight[..., 0], slopes)
        to_x = slopes if wanted[0] else to_x
        if wanted[1]:
            pulls = scatter(
                index.flatten(0, 1), weight.flatten(0, 1), slopes.flatten()[:, None], knots.numel()
            )
            to_knots = -pulls.view_as(knots)
    if wanted[2]:
        to_table = scatter(
            _by_member(index, members), _by_member(weight, members), rows, knots.numel()
        ).view_as(table)
    return to_x, to_knots, to_table


class _HatBlend:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        x, knots, ctx.rule, table = inputs
        ctx.set_materialize_grads(False)
        save(ctx, x, knots, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple:
        if grad is None:
            return None, None, None, None
        (x, knots, table), needs = ctx.saved_tensors, ctx.needs_input_grad
        to_x, to_knots, to_table = hat_backward(
            x, knots, ctx.rule, table, grad, [needs[0], needs[1], needs[3]]
        )
        return (
            to_x if needs[0] else None,
            to_knots if needs[1] else None,
            None,
            to_table if needs[3] else None,
        )

    @staticmethod
    def tangent(ctx: Any, saved: list, of_x: Any, of_knots: Any, _: None, of_table: Any) -> Tensor:
        x, knots, table = saved
        of_out: Any = 0 if of_table is None else hat_blend(x, knots, ctx.rule, of_table.to(table.dtype))
        if of_x is None and of_knots is None:
            return of_out
        weight, index, inside, width = _linearised(x, knots, ctx.rule)
        motion = 0 if of_x is None else of_x
        if of_knots is not None:
            motion = motion - (of_knots.flatten()[index.long()] * torch.where(index < 0, 0, weight)).sum(-1)
        of_share = torch.where(inside, motion, 0) / width
        of_weight = torch.stack([-of_share, of_share], -1)
        return of_out + blend(index.flatten(1), of_weight.flatten(1), table.flatten(0, 1))


def _check_inside(x: Tensor, knots: Tensor, rule: int) -> None:
    if rule == layout.RAISE and (outside := (x < knots[:, 0]) | (x > knots[:, -1])).any():
        row, feature = outside.nonzero()[0].tolist()
        raise ValueError(
            f"{int(outside.sum()):,} of {x.numel():,} values lie outside their knots; the first is feature "
            f'{feature} of row {row}, at {x[row, feature].item()}. Pass outside="nearest", "zero" or "nan" '
            "to allow them"
        )


def _run(name: str, x: Tensor, knots: Tensor, rule: int, *table: Tensor) -> Any:
    check_operands((torch.float32, torch.float64), knots, table[0] if table else x)
    check_operands((knots.dtype,), x, knots)
    _check_inside(x, knots, rule)
    return run(name, x, knots.contiguous(), rule, *map(Tensor.contiguous, table))


def _run_backward(
    x: Tensor, knots: Tensor, rule: int, table: Tensor, rows: Tensor, wanted: list[bool]
) -> Any:
    if not x.is_cpu and torch.are_deterministic_algorithms_enabled():  # `scatter` then needs no atomics
        return _composed_backward(x, knots, rule, table, rows, wanted)
    rows = rows if rows.dtype == table.dtype else rows.to(table.dtype)
    return run("hat_backward", x, knots.contiguous(), rule, table.contiguous(), rows, wanted)


def _fake_backward(
    x: Tensor, knots: Tensor, rule: int, table: Tensor, rows: Tensor, wanted: list[bool]
) -> tuple[Tensor, ...]:
    pairs = zip((x, knots, table), wanted, strict=True)
    return tuple(like.new_empty(like.shape if on else (0, *like.shape[1:])) for like, on in pairs)


def _as_features(size: int, dims: Dims, x: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
    """The members of a batch as more features: x [q, size * F] and knots [size * F, n]."""
    return side_by_side(x, dims[0], size), stacked(knots, dims[1], size)


def _batched_pairs(info: Any, dims: Dims, x: Tensor, knots: Tensor, rule: int) -> tuple:
    size, (features, n) = info.batch_size, member_shape(knots, dims[1])
    pairs = hat_pairs(*_as_features(size, dims, x, knots), rule)
    weight, index = (tensor.unflatten(1, (size, features)) for tensor in pairs)
    return (weight, torch.where(index < 0, -1, index % (features * n))), (1, 1)


def _batched_encode(info: Any, dims: Dims, x: Tensor, knots: Tensor, rule: int) -> tuple[Tensor, int]:
    hats = hat_encode(*_as_features(info.batch_size, dims, x, knots), rule)
    return hats.unflatten(1, (info.batch_size, member_shape(knots, dims[1])[0])), 1


def _batched_blend(
    info: Any, dims: Dims, x: Tensor, knots: Tensor, rule: int, table: Tensor
) -> tuple[Tensor, int]:
    size, count = info.batch_size, member_shape(x, dims[0])[0]
    if dims[1] is None and dims[3] is None:
        return hat_blend(stacked(x, dims[0], size), knots, rule, table).unflatten(0, (size, count)), 0
    weight, index = hat_pairs(*_as_features(size, dims, x, knots), rule)
    out = blend(
        _by_member(index, size), _by_member(weight, size), stacked(table, dims[3], size).flatten(0, 1)
    )
    return out.unflatten(0, (count, size)), 1


def _batched_backward(
    info: Any,
    dims: Dims,
    x: Tensor,
    knots: Tensor,
    rule: int,
    table: Tensor,
    rows: Tensor,
    wanted: list[bool],
) -> tuple:
    size, (count, features) = info.batch_size, member_shape(x, dims[0])
    if dims[1] is None and dims[3] is None and not (wanted[1] or wanted[2]):
        to_x, *rest = hat_backward(
            stacked(x, dims[0], size), knots, rule, table, stacked(rows, dims[4], size), wanted
        )
        return (to_x.unflatten(0, (size, count * wanted[0])), *rest), (0, None, None)
    rows = side_by_side(rows, dims[4], size).reshape(count * size, member_shape(rows, dims[4])[1])
    to_x, *rest = _composed_backward(
        *_as_features(size, dims, x, knots), rule, stacked(table, dims[3], size), rows, wanted, size
    )
    rest = [sums.unflatten(0, (size, len(sums) // size)) for sums in rest]
    return (to_x.unflatten(1, (size, features)), *rest), (1, 0, 0)


hat_pairs = define(
    "hat_pairs(Tensor x, Tensor knots, int rule) -> (Tensor weight, Tensor index)",
    partial(_run, "hat_pairs"),
    lambda x, knots, rule: (x.new_empty((*x.shape, 2)), x.new_empty((*x.shape, 2), dtype=torch.int32)),
    _composed_pairs,
    _batched_pairs,
    waits=raises_outside,
)
hat_encode = define(
    "hat_encode(Tensor x, Tensor knots, int rule) -> Tensor",
    partial(_run, "hat_encode"),
    lambda x, knots, rule: x.new_empty((*x.shape, knots.shape[1])),
    _composed_encode,
    _batched_encode,
    waits=raises_outside,
)
hat_blend = define(
    "hat_blend(Tensor x, Tensor knots, int rule, Tensor table) -> Tensor",
    partial(_run, "hat_blend"),
    lambda x, knots, rule, table: table.new_empty((x.shape[0], table.shape[2])),
    _HatBlend,
    _batched_blend,
    waits=raises_outside,
)
hat_backward = define(
    "hat_backward(Tensor x, Tensor knots, int rule, Tensor table, Tensor rows, bool[3] wanted) "
    "-> (Tensor, Tensor, Tensor)",
    _run_backward,
    _fake_backward,
    _composed_backward,
    _batched_backward,
)
