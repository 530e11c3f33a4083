"""Place knots that nobody has set, by the first rows of training.

A feature that stays within [0, 1], as the output of a sigmoid does, keeps its even knots. The others get
the quantiles of the first batch, and then of all rows that an optimiser has learned from, anew each time
that those have doubled. So no forward pass but the first moves a knot.
"""

from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, distributed
from torch.optim.optimizer import register_optimizer_step_pre_hook

from .._inputs import as_array
from .._warn import warn
from ..kernels.ops.register import ddp_group, define_side_effect, is_real_forward, untraced, unwrapped
from .knots import quantiles, spread_apart
from .shared import is_distributed

_ENOUGH_ROWS = 1024
_MOST_IDLE_CALLS = 100  # without a step, after which nothing seems to be training
_MOST_ROWS, _MOST_ITEMS = 4096, 2**25  # that are kept of one batch
_SLACK = 0.05  # beyond [0, 1]
_TINY = 1e-3  # a feature that stays below this lies in a corner of its first cell

# A compiled graph can hold a layer's `id`, but not the layer.
_layers = WeakValueDictionary[int, Any]()


class FirstRows:
    """The rows that a layer has met, and the knots that they gave it."""

    def __init__(self) -> None:
        self.parts: list[np.ndarray] = []
        self.latest: list[np.ndarray] = []  # from each rank, the batch that the next step will learn from
        self.count = self.placed_at = self.idle_calls = 0
        self.knots: np.ndarray | None = None


def enlist(layer: Any) -> None:
    _layers[id(layer)] = layer
    if layer._first_rows.count:  # it is a copy, perhaps in a new process
        _watch_optimisers()


def knots_for(layer: Any, rows: Tensor) -> Tensor:
    """The layer's stored knots [F, n] after it has met training rows [q, F]."""
    if torch.compiler.is_compiling():
        return (
            layer._stored
            if torch.compiler.is_exporting()
            else _in_graph(rows.detach(), layer._stored, id(layer))
        )
    plain = unwrapped(rows)
    if (
        is_real_forward(plain)
        and plain.shape[-2:] == rows.shape
        and unwrapped(layer._stored) is layer._stored
    ):
        with untraced():
            _meet(layer, plain.flatten(0, -2))
    return layer._stored


def _run_in_graph(rows: Tensor, knots: Tensor, layer_id: int) -> Tensor:
    before, layer = knots.clone(), _layers[layer_id]
    if layer._is_placing and is_real_forward(rows):
        _meet(layer, rows)
    # Knots that need float64 serve from the next step on, which is compiled for them.
    return layer._stored.clone() if layer._stored.dtype == knots.dtype else before


_in_graph = define_side_effect(
    "place_knots(Tensor rows, Tensor knots, int layer) -> Tensor",
    _run_in_graph,
    lambda rows, knots, layer: torch.empty_like(knots),
)


def _is_still_unset(layer: Any) -> bool:
    """Knots may have been edited in place, or have come from the first rank or from `functional_call`."""
    seen = layer._first_rows
    expected = as_array(layer._even_knots(layer._stored.dtype)) if seen.knots is None else seen.knots
    is_own = seen.count or not layer.knots_are_set
    return bool(is_own) and np.allclose(as_array(layer._stored), expected, rtol=1e-6, atol=0)


def _most_rows(layer: Any) -> int:
    return min(_MOST_ROWS, _MOST_ITEMS // layer.in_features)


def _meet(layer: Any, batch: Tensor) -> None:
    seen = layer._first_rows
    if not _is_still_unset(layer) or seen.idle_calls > _MOST_IDLE_CALLS:
        layer._stop_placing()
        return
    # Every k-th row of a grid could show one value only.
    chosen = np.random.default_rng(0).choice(len(batch), min(len(batch), _most_rows(layer)), replace=False)
    parts = [rows := as_array(batch[torch.from_numpy(chosen).to(batch.device)])]
    if is_distributed():
        if (group := ddp_group()) is None:  # the other ranks need not be here too, and would be waited for
            if _are_raw(rows).any():
                warn("outside DistributedDataParallel, the ranks cannot agree on knots: call fit_knots(x)")
            return
        parts *= distributed.get_world_size(group)
        distributed.all_gather_object(parts, rows, group)
    seen.latest, seen.idle_calls = parts, seen.idle_calls + 1
    if not seen.count:
        _learn(layer)
        _watch_optimisers()


def _learn(layer: Any) -> None:
    seen = layer._first_rows
    seen.parts += seen.latest
    seen.count, seen.latest, seen.idle_calls = sum(map(len, seen.parts)), [], 0
    is_enough = seen.count >= min(_ENOUGH_ROWS, _most_rows(layer))
    if seen.count and (is_enough or seen.count >= 2 * seen.placed_at):
        layer._take_knots(_placed(as_array(layer._stored), np.concatenate(seen.parts)))
        seen.placed_at, seen.knots = seen.count, as_array(layer._stored).copy()
    if is_enough:
        layer._stop_placing()


@cache
def _watch_optimisers() -> None:
    @torch.compiler.disable
    def before_step(optimiser: torch.optim.Optimizer, *_: Any) -> None:
        if waiting := [layer for layer in _layers.values() if layer._first_rows.latest]:
            stepped = {id(parameter) for group in optimiser.param_groups for parameter in group["params"]}
            for layer in waiting:  # an encoder has no weight to tell whose step it is
                if (not hasattr(layer, "weight") or id(layer.weight) in stepped) and _is_still_unset(layer):
                    _learn(layer)

    register_optimizer_step_pre_hook(before_step)


def _are_raw(rows: np.ndarray) -> np.ndarray:
    """[F]: whether knots on [0, 1] would not serve a feature."""
    low, high = (end(rows, axis=0, where=np.isfinite(rows), initial=0) for end in (np.min, np.max))
    return (low < -_SLACK) | (high > 1 + _SLACK) | ((high > low) & (high - low < _TINY))


def _placed(knots: np.ndarray, rows: np.ndarray) -> np.ndarray:
    result, features = knots.astype(np.float64), np.flatnonzero(_are_raw(rows))
    for feature in features:
        column = rows[:, feature]
        result[feature] = quantiles(column[np.isfinite(column)], knots.shape[1])
    result[features] = spread_apart(result[features])
    return result
