"""What a query means on any device: its shape, and the rules for points outside the mesh.

The functions take arrays or tensors, and the kernels' launchers for them.
"""

from collections.abc import Callable
from typing import Any, Literal, get_args

from .._inputs import check_choice
from .locator import layout

Outside = Literal["nearest", "zero", "nan", "raise", "linear"]
LONGEST_SUM = 2**15  # terms of one running sum in float32. If all are equal, it drifts by up to 0.1%
_NAMES = get_args(Outside)
_HAT_NAMES = _NAMES[:-1]
_RULES = dict(
    zip(_NAMES, (layout.NEAREST, layout.ZERO, layout.NAN, layout.RAISE, layout.LINEAR), strict=True)
)


def rule_for(outside: Outside) -> int:
    if outside not in _NAMES:  # spares a call on the path of every query
        check_choice(outside, "outside", _NAMES)
    return _RULES[outside]


def hat_rule_for(outside: Outside) -> int:
    """Hats are not continued beyond their knots."""
    if outside not in _HAT_NAMES:
        check_choice(outside, "outside", _HAT_NAMES)
    return _RULES[outside]


def raises_outside(first: Any, second: Any, rule: int, *_: Any) -> bool:
    """Of an operator's arguments. To raise, the host has to see the result."""
    return rule == layout.RAISE


def check_shape(shape: tuple[int, ...], dim: int) -> None:
    if len(shape) == 0 or shape[-1] != dim:
        hint = ". In one dimension, pass x[..., None]" if dim == 1 else ""
        raise ValueError(f"x must have shape [..., {dim}] for a {dim}-D mesh, but has {tuple(shape)}{hint}")


def locate(
    launch: Callable[..., Any], locator: Any, x: Any, rule: int, table: Any, element: Any = None
) -> tuple:
    """Blend, weight, index and place of queries [q, d]."""
    results = launch(locator, x, rule, table, element)
    if rule == layout.RAISE and (outside := (results[3] < 0) & (x == x).all(-1)).any():
        row = int((outside * 1).argmax())
        raise ValueError(
            f"{int(outside.sum()):,} of {len(x):,} queries lie outside the mesh; the first is number {row}, "
            f'at {x[row].tolist()}. Pass outside="nearest", "linear", "zero" or "nan" to allow them'
        )
    return results


def interpolate(
    launch: Callable[..., Any],
    launch_locate: Callable[..., Any],
    locator: Any,
    x: Any,
    rule: int,
    table: Any,
    element: Any,
) -> Any:
    """Only the blend. Places are made only if it has a NaN, to tell whether a query is outside."""
    out = launch(locator, x, rule, table, element)
    if rule == layout.RAISE and (out.shape[1] == 0 or (out[:, 0] != out[:, 0]).any()):
        locate(launch_locate, locator, x, rule, None)
    return out
