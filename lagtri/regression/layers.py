"""A fit as a torch layer."""

import torch

from ..nn import LagLinear
from .gam.layer import gam_layer
from .gam.model import Gam
from .model import Model


def as_layer(model: Model | Gam, dtype: torch.dtype | None) -> torch.nn.Module:
    if isinstance(model, Gam):
        return gam_layer(model, dtype)
    layer = LagLinear(model.term.basis, len(model.unit), dtype=dtype)
    layer.weight.data.copy_(torch.from_numpy(model.term.values))
    return layer
