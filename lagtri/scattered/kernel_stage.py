"""One stage of the kernel block: a network describes each position, which gives a covariance."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .kernel_bank import LEAST_NOISE, offset_products

_BUMPS = 2  # squared exponentials, each a third as long as the last at first
_EXTRA_AXES = 3  # that a warp adds to those of x
FEATURES = 56
PARTS = 3 + _BUMPS  # of the posterior mean: the prior's mean, the line, the features and the bumps
CLUES = PARTS + 2  # what a stage sees of the last one's fit, for each value
_JITTER = 1e-9


class Description(NamedTuple):
    mean: Tensor  # [B, T, dy]
    line: Tensor  # [B, T, dx + 1]
    features: Tensor  # [B, T, f]
    warped: Tensor  # [B, bumps, T, a]
    log_amplitude: Tensor  # [B, bumps, T, 1]

    def bumps(self, other: "Description") -> Tensor:
        """The squared exponentials [B, bumps, T, n]."""
        near, far = (d.log_amplitude - d.warped.square().sum(dim=-1, keepdim=True) / 2 for d in (self, other))
        return offset_products(self.warped, near, other.warped, far).clamp_min(-100).exp()

    def covariance(self, other: "Description", bumps: Tensor) -> Tensor:
        """[B, T, n]."""
        left, right = (torch.cat([d.line, d.features], dim=-1) for d in (self, other))
        return torch.baddbmm(bumps.sum(dim=1), left, right.mT)

    def variance(self) -> Tensor:
        """[B, T, 1]."""
        products = torch.cat([self.line, self.features], dim=-1).square().sum(dim=-1, keepdim=True)
        return products + (2 * self.log_amplitude).exp().sum(dim=1)


class Solved(NamedTuple):
    context: Tensor  # [B, 1, ...]
    observed: Description
    inverse: Tensor  # [B, n, n]
    weights: Tensor  # [B, n, dy]

    @classmethod
    def of(cls, context: Tensor, observed: Description, bumps: Tensor, y: Tensor, real: Tensor) -> "Solved":
        """`real` [B, n, 1] is 1 for a point and 0 for padding."""
        noise = observed.variance() * (_JITTER + (3 * context[..., -1:].double() - 9).clamp(-40, 5).exp())
        gram = observed.covariance(observed, bumps) * (real @ real.mT)
        inverse = torch.linalg.inv_ex(gram + torch.diag_embed((noise + (1 - real))[..., 0]))[0]
        return cls(context, observed, inverse, inverse @ ((y - observed.mean) * real))

    def left_out(self) -> tuple[Tensor, Tensor]:
        """Each point's residual [B, n, dy] when it is left out, and the same over its expected size."""
        precision = self.inverse.diagonal(dim1=1, dim2=2)[..., None].abs()
        return self.weights / precision, self.weights / precision.sqrt()

    def parts(self, here: Description, bumps: Tensor) -> Tensor:
        """The terms [B, T, dy, PARTS] of the posterior mean."""
        there, weights = self.observed, self.weights
        plain = (
            here.mean,
            here.line @ (there.line.mT @ weights),
            here.features @ (there.features.mT @ weights),
        )
        return torch.cat([torch.stack(plain, dim=-1), (bumps @ weights[:, None]).permute(0, 2, 3, 1)], dim=-1)


def network(*sizes: int) -> nn.Sequential:
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


def _bounded(state: Tensor) -> Tensor:
    """Each stage multiplies the state by a function of it, so on an odd task its size would run away."""
    return functional.layer_norm(state, state.shape[-1:])


class Stage(nn.Module):
    def __init__(self, x_dim: int, y_dim: int, width: int, facts: int) -> None:
        super().__init__()
        self.axes, clues = x_dim + _EXTRA_AXES, y_dim * CLUES
        self.summarise = network(width + 4 * y_dim, width, width)
        self.decide = network(2 * width + facts, 2 * width, 2 * width + _BUMPS * (x_dim + 1) + 4)
        self.take_fit, self.update = nn.Linear(clues, width), network(width, 2 * width, width)
        self.splits = [y_dim, FEATURES, _BUMPS * self.axes, _BUMPS]
        self.emit, self.width = nn.Linear(width, sum(self.splits)), width
        with torch.no_grad():  # at first it is nearly a plain Gaussian process
            for layer in (self.emit, self.decide[-1]):
                layer.weight.mul_(0.1), layer.bias.zero_()  # type: ignore[operator]

    def context(
        self, state: Tensor, evidence: Tensor, shares: Tensor, facts: Tensor, anchor: Tensor
    ) -> Tensor:
        """A summary [B, 1, ...] of the task. `shares` [B, n, 1] weigh the observed points, and sum to one.

        Lengths and noise are learned as changes to the logs of the bank's, `anchor` [B, 1, dx + 1]. So they
        follow a field that is rougher than any in training.
        """
        each = self.summarise(torch.cat([_bounded(state), evidence], dim=-1))
        peaks = each.masked_fill(shares == 0, -torch.inf).amax(dim=1, keepdim=True)
        changes = self.decide(torch.cat([shares.mT @ each, peaks, facts], dim=-1))
        inverse_lengths = (math.log(anchor.shape[-1] - 1) / 2 - anchor[..., :-1]).repeat(1, 1, _BUMPS)
        log_noise = (anchor[..., -1:] - math.log(LEAST_NOISE)) / 6
        return changes + functional.pad(
            torch.cat([inverse_lengths, log_noise], dim=-1), (2 * self.width + _BUMPS + 3, 0)
        )

    def describe(
        self, x: Tensor, state: Tensor, clues: Tensor, shared: Tensor, context: Tensor
    ) -> tuple[Tensor, Description]:
        """The new state [B, T, width] of some positions, and their description."""
        dim = x.shape[-1]
        gain, shift, heights, linear, lengths, _ = context.split(
            [self.width, self.width, _BUMPS, 3, _BUMPS * dim, 1], dim=-1
        )
        state = state + self.take_fit(clues)
        state = state + self.update(torch.addcmul(shift, _bounded(state), 1 + gain))
        mean, features, warp, amplitude = self.emit(state).double().split(self.splits, dim=-1)
        x, octaves = x.double(), torch.arange(_BUMPS, device=x.device)[:, None, None]
        lengths, warp = (part.unflatten(-1, (_BUMPS, -1)).transpose(1, 2) for part in (lengths, warp))
        scales = lengths.double().clamp(-8, 6).exp() * 3.0**octaves / math.sqrt(dim)
        warped = functional.pad(x[:, None] * scales, (0, _EXTRA_AXES)) + warp
        log_amplitude = (amplitude + heights).clamp(-15, 8).mT[..., None] - 1.5 * octaves
        slope, level, sharing = linear.double().clamp(-8, 4).exp().split(1, dim=-1)
        line = torch.cat([x * slope / math.sqrt(dim), level.expand(-1, x.shape[1], -1)], dim=-1)
        return state, Description(mean, line, features + shared * sharing, warped, log_amplitude)
