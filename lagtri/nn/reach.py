"""Tell of first rows that lie beyond a layer's nodes. There the layer is constant, and cannot learn."""

from typing import Any

import torch
from torch import Tensor

from .._warn import warn
from ..kernels.ops.register import is_plain

_LEAST_ROWS = 16


def is_looking(layer: Any, rows: Tensor, in_any_mode: bool = False) -> bool:
    """Only at the first rows, since looking at the values waits for the GPU."""
    if torch.compiler.is_compiling() or "_has_looked" in vars(layer):
        return False
    return (layer.training or in_any_mode) and layer.outside == "nearest" and is_plain(rows)


def look_at(layer: Any, rows: Tensor, low: Any, high: Any, remedy: str) -> None:
    """At rows [q, F], for ranges [F]. Small batches add up until there are enough rows."""
    low, high = (torch.as_tensor(end, dtype=rows.dtype, device=rows.device) for end in (low, high))
    beyond, count = vars(layer).pop("_beyond", (0, 0))
    beyond, count = beyond + ((rows < low) | (rows > high)).sum(dim=0).cpu(), count + len(rows)
    if count < _LEAST_ROWS:
        layer._beyond = beyond, count
        return
    layer._has_looked = True
    share, column = (beyond / count).max(dim=0)
    if share > 0.5:
        warn(
            f"in {share:.0%} of the first rows, column {column} is outside {low[column]:g} to "
            f"{high[column]:g}, where the output is constant. That is the range of the {remedy}, "
            "or squash x into it"
        )
