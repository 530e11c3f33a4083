"""Plain Gaussian processes with fixed lengths and noise. How well each explains a task tells its scales."""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor

LEAST_NOISE = 1e-7
_CPU_ITEMS, _GPU_ITEMS = 2**17, 2**24  # the first stay in the cache
_SMOOTH_LENGTHS = 0.3, 0.7, 1.5, 4.0
# Length and noise. Without these, every process swings wildly on a field that is rough or noisy.
_ROUGH = (0.04, 1e-4), (0.11, 1e-4), (0.11, 0.1), (0.3, 1e-3), (0.3, 0.1), (1.2, 1e-4), (1.2, 0.02)


def bank_settings(dim: int) -> Tensor:
    """[k, d + 1]: a length for each axis, and the noise. Only in two dimensions do the axes differ."""
    stretch = math.sqrt(dim / 2)
    smooth = itertools.product(_SMOOTH_LENGTHS, repeat=2 if dim == 2 else 1)
    rows = [(*(lengths * dim)[:dim], LEAST_NOISE) for lengths in smooth]
    rows += [(*[length] * dim, noise) for length, noise in _ROUGH]
    return torch.tensor(rows, dtype=torch.float64) * torch.tensor([stretch] * dim + [1])


def offset_products(left: Tensor, near: Tensor, right: Tensor, far: Tensor) -> Tensor:
    """`left @ right.mT + near + far.mT`, for offsets [..., 1]. With two more columns it is one product."""
    left = torch.cat([left, near, torch.ones_like(near)], dim=-1)
    right = torch.cat([right, torch.ones_like(far), far], dim=-1)
    return left @ right.mT


def _covariances(x: Tensor, other: Tensor, settings: Tensor) -> Tensor:
    """[B, k, T, n]: a squared exponential with a rougher tail, and a constant."""
    left, right = (points.double()[:, None] / (8**0.5 * settings[:, None, :-1]) for points in (x, other))
    near, far = (points.square().sum(dim=-1, keepdim=True) for points in (left, right))
    return offset_products(-2 * left, near + 1, right, far).reciprocal().square().square() + 1


def _at_once(x: Tensor, other: Tensor) -> int:
    """The processes whose covariances between two sets of points are held together."""
    return max(1, (_CPU_ITEMS if x.is_cpu else _GPU_ITEMS) // (x[..., 0].numel() * other.shape[1] or 1))


class Bank(NamedTuple):
    settings: Tensor  # [k, dx + 1]
    x: Tensor  # [B, n, dx]
    weights: Tensor  # [B, k, n, dy]
    misses: Tensor  # [B, k, n, dy]: the residuals when a point is left out
    evidence: Tensor  # [B, k]: the log marginal likelihood, less the best

    @classmethod
    def solve(cls, x: Tensor, y: Tensor, real: Tensor) -> "Bank":
        """`real` [B, n, 1] is 1 for a point and 0 for padding."""
        settings = bank_settings(x.shape[-1]).to(x.device)
        real, y = real.double()[:, None], (y * real).double()[:, None]
        groups = settings.split(_at_once(x, x))
        solved = zip(*(_solve(x, y, real, group) for group in groups), strict=True)
        weights, precisions, log_roots = (torch.cat(parts, dim=1) for parts in solved)
        fit = (weights * y).sum(dim=2).clamp_min(1e-12).log().mean(dim=2) * real.sum(dim=(2, 3)) / 2
        evidence = -fit - log_roots
        evidence = evidence - evidence.amax(dim=1, keepdim=True)
        return cls(settings, x, weights, (weights / precisions).to(x.dtype), evidence.to(x.dtype))

    def fits(self, x: Tensor) -> Tensor:
        """[B, k, T, dy]."""
        size = _at_once(x, self.x)
        groups = zip(self.settings.split(size), self.weights.split(size, dim=1), strict=True)
        fits = [_covariances(x, self.x, settings) @ weights for settings, weights in groups]
        return torch.cat(fits, dim=1).to(x.dtype)


def _solve(x: Tensor, y: Tensor, real: Tensor, settings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Weights [B, k, n, dy], the inverse's diagonal [B, k, n, 1], and half the log determinant [B, k]."""
    gram = _covariances(x, x, settings) * (real @ real.mT)
    gram.diagonal(dim1=2, dim2=3).add_(torch.where(real[..., 0] > 0, settings[:, -1:], 1))
    factor = torch.linalg.cholesky_ex(gram)[0]
    inverse = torch.cholesky_inverse(factor)
    precisions = inverse.diagonal(dim1=2, dim2=3)[..., None].clone()
    return inverse @ y, precisions, factor.diagonal(dim1=2, dim2=3).log().sum(dim=2)
