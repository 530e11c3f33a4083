"""A `Gam` as a torch module."""

import numpy as np
import torch
from torch import Tensor, nn

from ...nn import HatLinear, LagLinear
from ...nn.knots import filled_in, spread_apart
from .model import Gam


class TermSum(nn.Module):
    """The sum of a `LagLinear` for each term, on its columns: [..., d] -> [..., c].

    NaN is a missing value. A log link is undone, and a classifier gives a logit for each class.
    """

    bounds: Tensor
    blanks: Tensor
    is_categorical: Tensor

    def __init__(self, model: Gam, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.link, self.columns = model.link, [list(effect.columns) for effect in model.effects]
        self.terms = nn.ModuleList(
            LagLinear(effect.mesh, len(model.unit), dtype=dtype) for effect in model.effects
        )
        for term, effect in zip(self.terms, model.effects, strict=True):
            term.get_parameter("weight").data.copy_(torch.from_numpy(effect.values))
        self.bias = nn.Parameter(torch.tensor(model.intercept, dtype=dtype or torch.get_default_dtype()))
        self.register_buffer("bounds", torch.tensor(model.bounds))
        self.register_buffer("blanks", torch.tensor(model.blanks))
        self.register_buffer("is_categorical", torch.tensor(model.is_categorical))

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1:] != self.blanks.shape:
            raise ValueError(f"x must have shape [..., {len(self.blanks)}], but has {list(x.shape)}")
        known = x.clamp(self.bounds[0], self.bounds[1]).masked_fill(self.is_categorical & (x < 0), torch.nan)
        x = torch.where(x.isnan(), self.blanks, known)
        is_known, x, total = ~x.isnan(), torch.where(x.isnan(), self.bounds[0], x), self.bias
        for term, columns in zip(self.terms, self.columns, strict=True):
            total = total + term(x[..., columns]) * is_known[..., columns].all(-1, keepdim=True)
        if self.link == "logit" and total.shape[-1] == 1:
            return nn.functional.pad(total, (1, 0))
        return total.exp() if self.link == "log" else total


def gam_layer(model: Gam, dtype: torch.dtype | None) -> TermSum | HatLinear:
    """A plain sum of curves needs only one kernel."""
    if (
        model.is_categorical.any()
        or model.link != "identity"
        or len(model.effects) > len(model.blanks)
        or not np.isnan(model.blanks).all()
    ):
        return TermSum(model, dtype)
    # Columns with fewer knots get more, on the same lines.
    effects, n = model.effects, max(effect.mesh.n_nodes for effect in model.effects)
    knots = spread_apart(np.stack([filled_in(effect.mesh.points[:, 0], n) for effect in effects]))
    layer = HatLinear(len(effects), len(model.unit), n, dtype=dtype).set_knots(knots)
    values = np.stack([np.column_stack([filled_in(c, n) for c in effect.values.T]) for effect in effects])
    layer.weight.data.copy_(torch.from_numpy(values + model.intercept / len(effects)))
    return layer
