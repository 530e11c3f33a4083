"""A main block that solves Gaussian processes whose mean, warp and amplitude are learned.

A bank of plain processes (kernel_bank.py) gives a first fit. Then each stage describes every position by a
network, which sees a summary of the task and the last stage's fit there. The description gives a mean, and a
covariance that is the sum of a linear term, a product of learned features, and squared exponentials on warped
positions with an amplitude each. The solve is in float64.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .kernel_bank import Bank, bank_lengths

MAX_POINTS = 4096
_BUMPS = 2  # squared exponentials in a stage
_EXTRA_AXES = 3  # that a warp adds to those of x
_FEATURES = 56
_WAVES = 32
_SPOTS = 324
_JITTER = 1e-9


class _Description(NamedTuple):
    mean: Tensor  # [B, T, dy]
    line: Tensor  # [B, T, dx + 1]
    features: Tensor  # [B, T, f]
    warped: Tensor  # [B, bumps, T, a]
    log_amplitude: Tensor  # [B, bumps, T, 1]

    def bumps(self, other: "_Description") -> Tensor:
        """The squared exponentials [B, bumps, T, n]."""
        # With two more columns, one product gives the whole exponent.
        near, far = (d.log_amplitude - d.warped.square().sum(dim=-1, keepdim=True) / 2 for d in (self, other))
        left, right = (
            torch.cat([self.warped, near, torch.ones_like(near)], -1),
            torch.cat([other.warped, torch.ones_like(far), far], -1),
        )
        return (left @ right.mT).clamp_min(-100).exp()

    def covariance(self, other: "_Description", bumps: Tensor) -> Tensor:
        """[B, T, n]."""
        left, right = (torch.cat([d.line, d.features], dim=-1) for d in (self, other))
        return torch.baddbmm(bumps.sum(dim=1), left, right.mT)

    def variance(self) -> Tensor:
        return torch.cat([self.line, self.features], -1).square().sum(-1, keepdim=True) + (
            2 * self.log_amplitude
        ).exp().sum(1)


class _Solved(NamedTuple):
    context: Tensor  # [B, 1, ...]
    observed: _Description
    inverse: Tensor  # [B, n, n]
    weights: Tensor  # [B, n, dy]

    def parts(self, here: _Description, bumps: Tensor) -> Tensor:
        """The terms [B, T, dy, 3 + bumps] of the posterior mean."""
        there, weights = self.observed, self.weights
        plain = (
            here.mean,
            here.line @ (there.line.mT @ weights),
            here.features @ (there.features.mT @ weights),
        )
        return torch.cat([torch.stack(plain, dim=-1), (bumps @ weights[:, None]).permute(0, 2, 3, 1)], dim=-1)


class KernelMemory(NamedTuple):
    centre: Tensor  # [B, 1, dy]
    spread: Tensor  # [B, 1, dy]
    bank: Bank
    trust: Tensor  # [B, k, 1, 1]: in each process of the bank
    stages: list[_Solved]
    is_real: Tensor  # [B, n, 1]
    surprise: Tensor  # [B, 1, dy]: the typical leave-one-out residual, over its expected size
    for_loss: bool  # the loss takes the standard errors and the residuals as given, which is far quicker


def _network(*sizes: int) -> nn.Sequential:
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


def _fact_count(x_dim: int, y_dim: int) -> int:
    return 2 * y_dim + 1 + 2 * len(bank_lengths(x_dim))


class _Stage(nn.Module):
    def __init__(self, x_dim: int, y_dim: int, width: int) -> None:
        super().__init__()
        self.axes, clues = x_dim + _EXTRA_AXES, y_dim * (5 + _BUMPS)
        self.summarise = _network(width + 4 * y_dim, width, width)
        self.decide = _network(
            2 * width + _fact_count(x_dim, y_dim), 2 * width, 2 * width + _BUMPS * (x_dim + 1) + 4
        )
        self.take_fit, self.update = nn.Linear(clues, width), _network(width, 2 * width, width)
        self.splits = [y_dim, _FEATURES, _BUMPS * self.axes, _BUMPS]
        self.emit, self.width = nn.Linear(width, sum(self.splits)), width
        with torch.no_grad():  # at first it is nearly a plain Gaussian process
            for layer in (self.emit, self.decide[-1]):
                layer.weight.mul_(0.1), layer.bias.zero_()  # type: ignore[operator]

    def context(self, state: Tensor, evidence: Tensor, shares: Tensor, facts: Tensor) -> Tensor:
        each = self.summarise(torch.cat([state, evidence], dim=-1))
        peaks = each.masked_fill(shares == 0, -torch.inf).amax(dim=1, keepdim=True)
        return self.decide(torch.cat([shares.mT @ each, peaks, facts], dim=-1))

    def describe(
        self, x: Tensor, state: Tensor, clues: Tensor, shared: Tensor, context: Tensor
    ) -> tuple[Tensor, _Description]:
        dim = x.shape[-1]
        gain, shift, lengths, heights, linear, _ = context.split(
            [self.width, self.width, _BUMPS * dim, _BUMPS, 3, 1], dim=-1
        )
        state = state + self.take_fit(clues)
        state = state + self.update(torch.addcmul(shift, state, 1 + gain))
        mean, features, warp, amplitude = self.emit(state).double().split(self.splits, dim=-1)
        x, octaves = x.double(), torch.arange(_BUMPS, device=x.device)[:, None, None]
        scales = (
            lengths.unflatten(-1, (_BUMPS, dim)).transpose(1, 2).double().clamp(-8, 6).exp()
            * 3.0**octaves
            / math.sqrt(dim)
        )
        warped = functional.pad(x[:, None] * scales, (0, _EXTRA_AXES)) + warp.unflatten(
            -1, (_BUMPS, -1)
        ).transpose(1, 2)
        log_amplitude = (amplitude + heights).clamp(-15, 8).mT[..., None] - 1.5 * octaves
        slope, level, sharing = linear.double().clamp(-8, 4).exp().split(1, dim=-1)
        line = torch.cat([x * slope / math.sqrt(dim), level.expand(-1, x.shape[1], -1)], dim=-1)
        return state, _Description(mean, line, features + shared * sharing, warped, log_amplitude)


class KernelBlock(nn.Module):
    def __init__(self, x_dim: int, y_dim: int, stages: int, width: int) -> None:
        super().__init__()
        self.y_dim, self.waves = y_dim, nn.Linear(x_dim, _WAVES)
        nn.init.normal_(self.waves.weight, std=4 / x_dim)
        nn.init.uniform_(self.waves.bias, -math.pi, math.pi)
        self.embed = nn.Linear(x_dim + 1 + _WAVES, width)
        # Features that all tasks share are learned far sooner from a fixed, local basis than by a network.
        self.spots: Tensor
        side = int(_SPOTS ** (1 / x_dim) + 1e-9) if x_dim <= 3 else 0
        axes = torch.meshgrid(*[torch.linspace(-1.05, 1.05, side)] * x_dim, indexing="ij")
        self.register_buffer("spots", torch.stack(axes, dim=-1).view(-1, x_dim), persistent=False)
        self.sharpness, self.shared = (
            (side / 2.1) ** 2 / 2,
            nn.Parameter(0.1 * torch.randn(len(self.spots), _FEATURES)),
        )
        self.judge = _network(_fact_count(x_dim, y_dim), width, len(bank_lengths(x_dim)))
        self.stages = nn.ModuleList(_Stage(x_dim, y_dim, width) for _ in range(stages))

    def _start(self, x: Tensor, memory: KernelMemory) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The state before any stage, the shared features, and the bank's fit with its clues."""
        squares = x.square().sum(dim=-1, keepdim=True)
        radius = (3 * squares - x.shape[-1]) / math.sqrt(x.shape[-1])
        with torch.autocast(x.device.type, enabled=False):
            near = (
                (self.sharpness * (2 * x @ self.spots.T - squares - self.spots.square().sum(dim=1)))
                .clamp_min(-30)
                .exp()
            )
        state = self.embed(torch.cat([x, radius, self.waves(x).sin()], dim=-1))
        parts = functional.pad((memory.trust * memory.bank.fits(x)).sum(dim=1)[..., None], (0, 2 + _BUMPS))
        return state, near @ self.shared * 0.3, *self._clues(parts, memory)

    @staticmethod
    def _clues(parts: Tensor, memory: KernelMemory) -> tuple[Tensor, Tensor]:
        """The fit [B, T, dy] in the model's units, and what the next stage sees of it."""
        standard = parts.sum(dim=-1)
        fit = memory.centre + memory.spread * standard
        return fit, torch.cat([parts.flatten(2), standard, fit], dim=-1).asinh().to(memory.centre.dtype)

    def observe(
        self, x: Tensor, y: Tensor, is_real: Tensor | None, for_loss: bool
    ) -> tuple[KernelMemory, Tensor]:
        """What targets need of the observed points, and their scaled leave-one-out residuals [B, n, dy]."""
        real = torch.ones_like(x[..., :1]) if is_real is None else is_real[..., None].to(x.dtype)
        shares = real / (count := real.sum(dim=1, keepdim=True))
        spread = (shares.mT @ (y - (centre := shares.mT @ y)).square() + 1e-8).sqrt()
        bank = Bank.solve(x, standard := (y - centre) / spread, real)
        scores = (
            (bank.evidence / 2).asinh() / 2 + 1,
            (bank.misses.square().mean(dim=3) @ shares + 1e-8)[..., 0].log() / 4 + 1,
        )
        facts = torch.cat(
            [centre.asinh(), spread.log() / 2, (count / 32).log(), *(score[:, None] for score in scores)],
            dim=-1,
        )
        trust = (bank.evidence / 2 + 2 * self.judge(facts[:, 0])).softmax(dim=1)[..., None, None]
        memory, misses = (
            KernelMemory(centre, spread, bank, trust, [], real, spread, for_loss),
            (trust * bank.misses).sum(dim=1),
        )
        (state, shared, _, clues), surprises = self._start(x, memory), 0 * misses
        for stage in self.stages:
            evidence = torch.cat(
                [standard, (3 * misses).asinh(), (misses.square() + 1e-8).log() / 8, surprises.asinh()],
                dim=-1,
            )
            context = stage.context(state, evidence, shares, facts)  # type: ignore[operator]
            state, here = stage.describe(x, state, clues, shared, context)  # type: ignore[operator]
            gram = here.covariance(here, bumps := here.bumps(here))
            noise = here.variance() * (_JITTER + (3 * context[..., -1:].double() - 9).clamp(-40, 5).exp())
            if is_real is not None:
                gram, noise = gram * (real @ real.mT), noise + 1 - real
            inverse = torch.linalg.inv_ex(gram + torch.diag_embed(noise[..., 0]))[0]
            weights, precision = (
                inverse @ ((standard - here.mean) * real),
                inverse.diagonal(dim1=1, dim2=2)[..., None].abs(),
            )
            memory.stages.append(solved := _Solved(context, here, inverse, weights))
            misses, surprises = (weights / precision).to(x.dtype), (weights / precision.sqrt()).to(x.dtype)
            clues = self._clues(solved.parts(here, bumps), memory)[1]
        surprises = surprises.detach() if for_loss else surprises
        typical = (shares.mT @ surprises.square() + 1e-20).sqrt()
        return memory._replace(surprise=typical), surprises / typical

    def forward(self, x: Tensor, memory: KernelMemory) -> tuple[list[Tensor], Tensor]:
        """Each stage's fit [B, T, dy], and the last one's standard error."""
        state, shared, fit, clues = self._start(x, memory)
        fits = [fit]
        for stage, solved in zip(self.stages, memory.stages, strict=True):
            state, here = stage.describe(x, state, clues, shared, solved.context)  # type: ignore[operator]
            fit, clues = self._clues(solved.parts(here, bumps := here.bumps(solved.observed)), memory)
            fits.append(fit.to(x.dtype))
        with torch.set_grad_enabled(torch.is_grad_enabled() and not memory.for_loss):
            cross = here.covariance(solved.observed, bumps) * memory.is_real.mT
            left = here.variance() - (cross @ solved.inverse * cross).sum(dim=-1, keepdim=True)
        return fits, (left.clamp_min(1e-20).sqrt() * memory.surprise * memory.spread).to(x.dtype)
