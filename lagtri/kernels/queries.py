"""What a query means on any device: its shape, and the rules for points outside the mesh."""

from typing import Any, Literal, get_args

from ..meshing.inputs import check_choice
from .locator import layout

Outside = Literal["nearest", "zero", "nan", "raise"]
_RULES = dict(zip(get_args(Outside), (layout.NEAREST, layout.ZERO, layout.NAN, layout.NAN), strict=True))


def rule_for(outside: Outside) -> int:
    """The kernels' rule. "raise" runs as "nan", and `refuse_outside` then reads the places."""
    check_choice(outside, "outside", tuple(_RULES))
    return _RULES[outside]


def check_shape(shape: tuple[int, ...], dim: int) -> None:
    if len(shape) == 0 or shape[-1] != dim:
        hint = ". In one dimension, pass x[..., None]" if dim == 1 else ""
        raise ValueError(f"x must have shape [..., {dim}] for a {dim}-D mesh, but has {tuple(shape)}{hint}")


def refuse_outside(place: Any, x: Any) -> None:
    """Raise if a query [q, d] has no place [q] and is not NaN. Takes arrays or tensors."""
    outside = (place < 0) & (x == x).all(-1)
    if outside.any():
        row = int((outside * 1).argmax())
        raise ValueError(
            f"{int(outside.sum()):,} of {len(x):,} queries lie outside the mesh; the first is number {row}, "
            f'at {x[row].tolist()}. Pass outside="nearest", "zero" or "nan" to allow them'
        )
