"""An element's shape functions of the weights. Their derivatives are calls of the same operator."""

from typing import Any

import torch
from torch import Tensor

from ..locator.layout import FACTORS, FIRST_PLACE, PLACE_BITS
from .batching import member_shape, refuse_batched_mesh, stacked
from .blend import Dims, save
from .devices import run
from .register import define


def element_pairs(element: Tensor, place: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Index and weight [q, k] of an element, from places [q] and the cells' weights [q, d + 1]."""
    rows = place >> PLACE_BITS
    if element.ndim == 3:
        piece = weight.argmin(dim=1, keepdim=True)
        others, least = weight.gather(1, (piece + torch.arange(1, 4, device=place.device)) % 3).split(
            2, dim=1
        )
        weight, rows = torch.cat([others - least, 3 * least], dim=1), 3 * rows + piece[:, 0]
    return element.flatten(0, -2).index_select(0, rows + FIRST_PLACE), _along(element, weight, [], None)


def _along(element: Tensor, weight: Tensor, directions: list, rows: Tensor | None) -> Any:
    """The operator, along those directions that are not None; or None past the order of a cubic."""
    given = [direction for direction in directions if direction is not None]
    if len(given) + (rows is not None) > FACTORS:
        return None
    return shapes(element, weight, *given, *[None] * (FACTORS - len(given)), rows)


class _Shapes:
    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        ctx.set_materialize_grads(False)
        ctx.out_shape = output.shape
        save(ctx, *inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple:
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        element, weight, *directions, rows = ctx.saved_tensors
        # What the result is paired with becomes the rows, or one more direction if there are rows already.
        more, summed = ([], grad) if rows is None else ([grad], rows)
        others = [directions, *([*directions[:i], *directions[i + 1 :]] for i in range(FACTORS))]
        calls = [*((each + more, summed) for each in others), (directions + more, None)]
        wanted = zip(calls, ctx.needs_input_grad[1:], strict=True)
        return None, *(_along(element, weight, *call) if is_wanted else None for call, is_wanted in wanted)

    @staticmethod
    def tangent(ctx: Any, saved: list, _: None, of_weight: Tensor | None, *of_rest: Tensor | None) -> Tensor:
        element, weight, *rest = saved
        terms = [None if of_weight is None else _along(element, weight, [*rest[:-1], of_weight], rest[-1])]
        for i, change in enumerate(of_rest):
            if change is not None:
                changed = [*rest[:i], change, *rest[i + 1 :]]
                terms.append(_along(element, weight, changed[:-1], changed[-1]))
        first, *others = [term for term in terms if term is not None] or [weight.new_zeros(ctx.out_shape)]
        return sum(others, first)


def _run(element: Tensor, weight: Tensor, *rest: Tensor | None) -> Tensor:
    *directions, rows = (None if each is None else each.to(weight.dtype).contiguous() for each in rest)
    return run(
        "shapes", element, weight.contiguous(), [each for each in directions if each is not None], rows
    )


def _fake(element: Tensor, weight: Tensor, *rest: Tensor | None) -> Tensor:
    return weight.new_empty((weight.shape[0], (element if rest[-1] is None else weight).shape[-1]))


def _batched(info: Any, dims: Dims, element: Tensor, *operands: Tensor | None) -> tuple[Tensor, int]:
    refuse_batched_mesh(dims[0])
    size, count = info.batch_size, member_shape(operands[0], dims[1])[0]  # type: ignore[arg-type]
    rows = (
        None if each is None else stacked(each, dim, size)
        for each, dim in zip(operands, dims[1:], strict=True)
    )
    return shapes(element, *rows).unflatten(0, (size, count)), 0


shapes = define(
    "shapes(Tensor element, Tensor weight, Tensor? first, Tensor? second, Tensor? third, Tensor? rows) "
    "-> Tensor",
    _run,
    _fake,
    _Shapes,
    _batched,
)
