"""A sum of one-dimensional layers."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from ..kernels.queries import check_shape
from .linear import LagLinear


class AdditiveLinear(nn.Module):
    """Eq. 6 on given knots: [..., F] -> [..., c], with one 1-D `LagLinear` for each column."""

    def __init__(self, layers: Iterable[LagLinear]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        check_shape(x.shape, len(self.layers))
        return torch.stack([layer(x[..., j : j + 1]) for j, layer in enumerate(self.layers)]).sum(dim=0)
