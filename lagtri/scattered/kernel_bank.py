"""Plain Gaussian processes with fixed lengths. How well each explains a task tells a network its scales."""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor

_NOISE = 1e-7


def bank_lengths(dim: int) -> Tensor:
    """[k, d]: in two dimensions every pair, and else the same along all axes."""
    lengths = 0.3, 0.7, 1.5, 4.0
    rows = (
        itertools.product(lengths, repeat=2)
        if dim == 2
        else ([length * math.sqrt(dim / 2)] * dim for length in lengths)
    )
    return torch.tensor(list(rows), dtype=torch.float64)


def _covariances(x: Tensor, other: Tensor) -> Tensor:
    """[B, k, T, n]: a squared exponential with a rougher tail, and a constant."""
    left, right = (
        points.double()[:, None] / bank_lengths(x.shape[-1]).to(x.device)[:, None] for points in (x, other)
    )
    squares = (
        (left @ right.mT)
        .mul_(-2)
        .add_(left.square().sum(-1, keepdim=True))
        .add_(right.square().sum(-1)[..., None, :])
    )
    return squares.div_(8).add_(1).reciprocal().square().square() + 1


class Bank(NamedTuple):
    x: Tensor  # [B, n, dx]
    weights: Tensor  # [B, k, n, dy]
    misses: Tensor  # [B, k, n, dy]: the residuals when a point is left out
    evidence: Tensor  # [B, k]: the log marginal likelihood, less the best

    @classmethod
    def solve(cls, x: Tensor, y: Tensor, real: Tensor) -> "Bank":
        """`real` [B, n, 1] is 1 for a point and 0 for padding."""
        real, y = real.double()[:, None], (y * real).double()[:, None]
        gram = _covariances(x, x) * (real @ real.mT)
        gram.diagonal(dim1=2, dim2=3).add_(_NOISE + 1 - real[..., 0])
        factor = torch.linalg.cholesky_ex(gram)[0]
        inverse = torch.cholesky_inverse(factor)
        weights = inverse @ y
        fit = (weights * y).sum(dim=2).clamp_min(1e-12).log().mean(dim=2) * real.sum(dim=(2, 3)) / 2
        evidence = -fit - factor.diagonal(dim1=2, dim2=3).log().sum(dim=2)
        misses = weights / inverse.diagonal(dim1=2, dim2=3)[..., None]
        return cls(
            x, weights, misses.to(x.dtype), (evidence - evidence.amax(dim=1, keepdim=True)).to(x.dtype)
        )

    def fits(self, x: Tensor) -> Tensor:
        """[B, k, T, dy]."""
        return (_covariances(x, self.x) @ self.weights).to(x.dtype)
