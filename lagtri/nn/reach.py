"""Tell of a first batch that lies beyond a layer's nodes. There the layer is constant, and cannot learn."""

import warnings
from typing import Any

import torch
from torch import Tensor

from ..kernels.ops.register import is_plain

_LEAST_ROWS = 16


def is_first_batch(layer: Any, rows: Tensor) -> bool:
    """True once at most, since looking at the values waits for the GPU."""
    if torch.compiler.is_compiling() or "_has_looked" in vars(layer):
        return False
    is_watched = layer.training and layer.outside == "nearest" and is_plain(rows)
    if not is_watched or rows.numel() < _LEAST_ROWS * rows.shape[-1]:
        return False
    layer._has_looked = True
    return True


def warn_if_beyond(rows: Tensor, low: Any, high: Any, remedy: str) -> None:
    """Of rows [q, F], for ranges [F]."""
    low, high = (torch.as_tensor(end, device=rows.device) for end in (low, high))
    share, column = ((rows < low) | (rows > high)).float().mean(dim=0).max(dim=0)
    if share > 0.5:
        warnings.warn(
            f"in {share:.0%} of this first batch, column {column} is outside {low[column]:g} to "
            f"{high[column]:g}, where the output is constant. That is the range of the {remedy}, "
            "or squash x into it",
            stacklevel=2,
        )
