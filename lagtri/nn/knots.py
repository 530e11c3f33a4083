"""Where knots [F, n] go. Neighbours stay many roundings apart, so that any cell can be split or shrunk."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._inputs import EPS, Floats
from ..kernels.ops.hosts import on_host

_ROUNDINGS = 512
_LEAST_STRETCH = 0.01  # of a cell, which still leaves it five roundings
_LARGEST = 1e37, 1e300  # in float32 and float64, such that no difference overflows


def _is_resolved(knots: Tensor, dtype: torch.dtype) -> Tensor:
    """[F, n - 1]: whether each cell is wide enough for a dtype."""
    sizes, limits = torch.maximum(knots[:, :-1].abs(), knots[:, 1:].abs()), torch.finfo(dtype)
    is_wide = knots.diff() >= _ROUNDINGS * (limits.eps * sizes + limits.tiny)
    return is_wide & (sizes <= _LARGEST[dtype == torch.float64])


def in_precision(knots: Tensor, dtype: torch.dtype) -> Tensor:
    """Valid knots in float32, unless `dtype` is float64 or they need that."""
    exact = on_host(knots.detach()).double()
    if dtype != torch.float64 and _is_resolved(exact, torch.float32).all():
        single = exact.float()
        for end, outward in ((0, -torch.inf), (-1, torch.inf)):  # what was within the knots stays so
            is_short = (exact[:, end] - single[:, end]) * outward > 0
            single[is_short, end] = single[is_short, end].nextafter(single.new_tensor(outward))
        return single
    if not (resolved := _is_resolved(exact, torch.float64)).all():
        feature, cell = (~resolved).nonzero()[0].tolist()
        raise ValueError(
            "knots must be within ±1e300 and increase by more than rounding, but those of feature "
            f"{feature} have {exact[feature, cell].item()} and then {exact[feature, cell + 1].item()}"
        )
    return exact


def spread_apart(knots: Floats) -> Floats:
    """Sorted knots, with those that float64 can hardly tell apart moved up."""
    result = knots.copy()
    room = 2 * _ROUNDINGS * (EPS * np.abs(knots) + np.finfo(float).tiny)
    while (crowded := result[:, 1:] < result[:, :-1] + room[:, :-1]).any():
        result[:, 1:][crowded] = (result[:, :-1] + room[:, :-1])[crowded]
    return result


def halved(knots: Any) -> Any:
    """Knots and the midpoints between them [F, 2n - 1], of an array or a tensor."""
    count = 2 * knots.shape[1] - 1
    places: Any = torch.arange(count, device=knots.device) if isinstance(knots, Tensor) else np.arange(count)
    return (knots[:, places // 2] + knots[:, (places + 1) // 2]) / 2


def filled_in(levels: Floats, n: int) -> Floats:
    """`n` knots among which are all the sorted levels, of which there are 2 to `n`."""
    return np.interp(np.arange(n), np.linspace(0, n - 1, len(levels)).round(), levels)


def quantiles(column: Floats, n: int) -> Floats:
    """`n` knots for finite values. A value that repeats takes one knot at most."""
    levels, counts = np.unique(column, return_counts=True)
    levels = levels.astype(np.float64)
    if len(levels) == 1:
        return levels + np.linspace(-1, 1, n) * max(0.5, abs(levels[0]) / 2)
    if len(levels) <= n:
        return filled_in(levels, n)
    # With the k commonest values held to one cell's share of the rows, that share is shares[k].
    commonest = -np.sort(np.partition(-counts, n - 2)[: n - 1])
    shares = (len(column) - 1 - commonest.cumsum() + commonest) / np.arange(n - 1, 0, -1)
    masses = np.minimum(counts, shares[np.argmax(commonest <= shares)])
    ends = masses.cumsum() - 1
    targets = np.linspace(0, ends[-1], n)
    above = np.searchsorted(ends, targets)
    short = (ends[above] - (masses[above] - 1) - targets).clip(0, 1)
    return levels[above] - short * (levels[above] - levels[np.maximum(above - 1, 0)])


def stretched(start: Tensor, stretch: Tensor) -> Tensor:
    """Knots [F, n] whose cells span exp(stretch [F, n - 1]) of the start's cells, in proportion.

    Counting in cells and not in units of x lets one learning rate suit all features, long tails included.
    """
    start, stretch, n = on_host(start).double(), on_host(stretch).double(), start.shape[1]
    spans = (stretch - stretch.detach().amax(dim=1, keepdim=True)).exp()
    moves = ((1 - _LEAST_STRETCH) * (spans / spans.mean(dim=1, keepdim=True) - 1)).cumsum(dim=1)[:, :-1]
    places = moves + torch.arange(1, n - 1, device=start.device)
    cells = places.detach().long().clamp(0, n - 2)
    inner = torch.lerp(start.gather(1, cells), start.gather(1, cells + 1), places - cells)
    return torch.cat([start[:, :1], inner, start[:, -1:]], dim=1)
