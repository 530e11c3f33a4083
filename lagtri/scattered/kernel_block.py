"""A main block that solves Gaussian processes whose mean, warp and amplitude are learned.

A bank of plain processes (kernel_bank.py) gives a first fit. Then each stage describes every position by a
network, which sees a summary of the task and the last stage's fit there. The description gives a mean, and a
covariance that is the sum of a linear term, a product of learned features, and squared exponentials on warped
positions with an amplitude each. The solve is in float64.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .kernel_bank import Bank, bank_settings
from .kernel_stage import FEATURES, PARTS, Solved, Stage, network

MAX_POINTS = 4096
_WAVES = 32  # sines of x that the networks get
_SPOTS = 324  # Gaussians on a grid, in up to three dimensions


class KernelMemory(NamedTuple):
    centre: Tensor  # [B, 1, dy]
    spread: Tensor  # [B, 1, dy]
    bank: Bank
    trust: Tensor  # [B, k, 1, 1]: in each process of the bank
    stages: list[Solved]
    is_real: Tensor  # [B, n, 1]
    surprise: Tensor  # [B, 1, dy]: the typical leave-one-out residual, over its expected size
    for_loss: bool  # the loss takes the standard errors and the residuals as given, which is far quicker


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
        self.sharpness = (side / 2.1) ** 2 / 2
        self.shared = nn.Parameter(0.1 * torch.randn(len(self.spots), FEATURES))
        facts = 2 * y_dim + 1 + 2 * (processes := len(bank_settings(x_dim)))
        self.judge = network(facts, width, processes)
        self.stages: Any = nn.ModuleList(Stage(x_dim, y_dim, width, facts) for _ in range(stages))

    def _start(self, x: Tensor, memory: KernelMemory) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The state before any stage, the shared features, and the bank's fit with its clues."""
        squares = x.square().sum(dim=-1, keepdim=True)
        radius = (3 * squares - x.shape[-1]) / math.sqrt(x.shape[-1])
        distances = squares + self.spots.square().sum(dim=1) - 2 * x @ self.spots.T
        near = (-self.sharpness * distances).clamp_min(-30).exp()
        state = self.embed(torch.cat([x, radius, self.waves(x).sin()], dim=-1))
        parts = functional.pad((memory.trust * memory.bank.fits(x)).sum(dim=1)[..., None], (0, PARTS - 1))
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
        # The networks' inputs are squeezed to about unit size.
        scores = (
            (bank.evidence / 2).asinh() / 2 + 1,
            (bank.misses.square().mean(dim=3) @ shares + 1e-8)[..., 0].log() / 4 + 1,
        )
        facts = torch.cat(
            [centre.asinh(), spread.log() / 2, (count / 32).log(), *(score[:, None] for score in scores)],
            dim=-1,
        )
        trust = (bank.evidence / 2 + 2 * self.judge(facts[:, 0])).softmax(dim=1)[..., None, None]
        memory = KernelMemory(centre, spread, bank, trust, [], real, spread, for_loss)
        misses = (trust * bank.misses).sum(dim=1)
        anchor = trust[:, None, :, 0, 0] @ bank.settings.log().to(trust.dtype)
        (state, shared, _, clues), surprises = self._start(x, memory), 0 * misses
        for stage in self.stages:
            evidence = torch.cat(
                [standard, (3 * misses).asinh(), (misses.square() + 1e-8).log() / 8, surprises.asinh()],
                dim=-1,
            )
            context = stage.context(state, evidence, shares, facts, anchor)
            state, here = stage.describe(x, state, clues, shared, context)
            solved = Solved.of(context, here, bumps := here.bumps(here), standard, real)
            memory.stages.append(solved)
            misses, surprises = (residuals.to(x.dtype) for residuals in solved.left_out())
            if stage is not self.stages[-1]:
                clues = self._clues(solved.parts(here, bumps), memory)[1]
        surprises = surprises.detach() if for_loss else surprises
        typical = (shares.mT @ surprises.square() + 1e-20).sqrt()
        return memory._replace(surprise=typical), surprises / typical

    def forward(self, x: Tensor, memory: KernelMemory) -> tuple[list[Tensor], Tensor]:
        """Each stage's fit [B, T, dy], and the last one's standard error."""
        state, shared, fit, clues = self._start(x, memory)
        fits = [fit]
        for stage, solved in zip(self.stages, memory.stages, strict=True):
            state, here = stage.describe(x, state, clues, shared, solved.context)
            fit, clues = self._clues(solved.parts(here, bumps := here.bumps(solved.observed)), memory)
            fits.append(fit.to(x.dtype))
        with torch.set_grad_enabled(torch.is_grad_enabled() and not memory.for_loss):
            cross = here.covariance(solved.observed, bumps) * memory.is_real.mT
            left = here.variance() - (cross @ solved.inverse * cross).sum(dim=-1, keepdim=True)
        return fits, (left.clamp_min(1e-20).sqrt() * memory.surprise * memory.spread).to(x.dtype)
