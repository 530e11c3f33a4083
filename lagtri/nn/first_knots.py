"""Place knots that nobody has set, by the first rows of training.

A feature that stays within [0, 1], as the output of a sigmoid does, keeps its even knots. The others get
the quantiles of the rows so far, anew each time that those have doubled.
"""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, distributed

from .._warn import warn
from ..kernels.ops.register import ddp_group, define_side_effect, is_real_forward, untraced, unwrapped
from ..meshing.inputs import as_array
from .knots import quantiles, spread_apart
from .shared import is_distributed

_ENOUGH_ROWS = 1024
_MOST_ROWS, _MOST_ITEMS = 4096, 2**25  # that are kept of one batch
_SLACK = 0.05  # beyond [0, 1]
_TINY = 1e-3  # a feature that stays below this lies in a corner of its first cell

_layers: "WeakValueDictionary[int, Any]" = (
    WeakValueDictionary()
)  # by `id`, which is all that a graph can hold


class FirstRows:
    """The rows that a layer has met, and the knots that they gave it."""

    def __init__(self) -> None:
        self.parts: list[np.ndarray] = []
        self.count = self.placed_at = 0
        self.knots: np.ndarray | None = None


def enlist(layer: Any) -> None:
    _layers[id(layer)] = layer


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
    return layer._stored.clone()  # the next batch may move them before this one's backward pass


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


def _meet(layer: Any, batch: Tensor) -> None:
    seen, knots = layer._first_rows, as_array(layer._stored)
    expected = as_array(layer._even_knots(layer._stored.dtype)) if seen.knots is None else seen.knots
    # Knots may also have been edited in place, or have come from the first rank or from `functional_call`.
    if (not seen.count and layer.knots_are_set) or not np.allclose(knots, expected, rtol=1e-6, atol=0):
        layer._stop_placing()
        return
    most = min(_MOST_ROWS, _MOST_ITEMS // layer.in_features)
    # Every k-th row of a grid could show one value only.
    chosen = np.random.default_rng(0).choice(len(batch), min(len(batch), most), replace=False)
    rows = as_array(batch[torch.from_numpy(chosen).to(batch.device)])
    parts = [rows]
    if is_distributed():
        if (group := ddp_group()) is None:  # the other ranks need not be here too, and would be waited for
            if _are_raw(rows).any():
                warn("outside DistributedDataParallel, the ranks cannot agree on knots: call fit_knots(x)")
            return
        parts *= distributed.get_world_size(group)
        distributed.all_gather_object(parts, rows, group)
    seen.parts += parts
    seen.count += sum(map(len, parts))
    is_enough = seen.count >= min(_ENOUGH_ROWS, most)
    if seen.count and (is_enough or seen.count >= 2 * seen.placed_at):
        layer._take_knots(_placed(knots, np.concatenate(seen.parts)))
        seen.placed_at, seen.knots = seen.count, as_array(layer._stored).copy()
    if is_enough:
        layer._stop_placing()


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
