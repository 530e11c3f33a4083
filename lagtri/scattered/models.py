"""NIERT and HINT."""

from typing import Any

import torch
from torch import Tensor, nn

from .._inputs import as_size
from .block import Block
from .interpolator import Interpolator, Observed
from .kernel_block import MAX_POINTS, KernelBlock
from .neighbours import Neighbours
from .presets import Preset, preset_with


def _sums(errors: Tensor, preset: Preset) -> Tensor:
    """[B, k, dy, ...] -> [B, ...], summed over the points."""
    return (50 * errors.abs() if preset.absolute else errors.square()).mean(dim=2).sum(dim=1)


def _count(is_real: Tensor) -> Tensor:
    return is_real.sum(dim=(1, 2)).clamp_min(1)


def _own_precision(x: Tensor) -> torch.autocast:
    """For the kernel block, whose small variances round to 0 in float16."""
    return torch.autocast(x.device.type, enabled=False)


class NIERT(Interpolator):
    """One transformer block in which every token attends to all observed points.

    Args:
        preset: "perlin", "mathit", "ptv", "tfrd", "tfrd-hsink" or "small".
        changes: any of the `Preset`'s settings.
    """

    def __init__(self, x_dim: int, y_dim: int, *, preset: str = "perlin", **changes: Any) -> None:
        super().__init__(x_dim, y_dim)
        self.preset = own = preset_with(preset, changes)
        self.settings = {"x_dim": x_dim, "y_dim": y_dim, **own._asdict()}
        self.block = Block(x_dim, y_dim, own.depth + 2 * (own.blocks - 1), own.width, own.heads, own.inner)

    def neighbour_counts(self, n: int) -> list[int]:
        return [n]

    def _zero_at_first(self) -> list[Tensor]:
        return [self.block.no_value]

    def _observe(self, observed: Observed, for_loss: bool) -> tuple[Any, list[tuple[Tensor, Tensor]]]:
        x, y, search = observed
        memory, out = self.block.observe(x, y, search(x)[0], for_loss)
        return memory, [] if out is None else [(out, y)]

    def _answer(self, memory: Any, x: Tensor, neighbours: list[Neighbours]) -> Tensor:
        return self.block(x, memory, neighbours[0])[..., None]

    def _loss(
        self, errors: Tensor, is_target: Tensor, auxiliary: list[Tensor], is_observed: Tensor
    ) -> Tensor:
        total = _sums(errors[..., -1], self.preset) + _sums(auxiliary[0], self.preset)
        return total / (_count(is_target) + _count(is_observed))


class HINT(Interpolator):
    """A main block, and then blocks that each fit what is left from fewer neighbours.

    Args:
        neighbors: those of the first block that attends. By default it is a share of the observed points;
            a fixed number makes time and memory linear in the points.
        kernel: make the main block a learned Gaussian process, for up to 4,096 observed points. The others
            then get its leave-one-out residuals.
        preset: as for `NIERT`. By default "small" with the kernel block, and else "perlin".
        changes: any of the `Preset`'s settings.
    """

    def __init__(
        self,
        x_dim: int,
        y_dim: int,
        neighbors: int | None = None,
        *,
        kernel: bool = False,
        preset: str | None = None,
        **changes: Any,
    ) -> None:
        super().__init__(x_dim, y_dim)
        self.preset = own = preset_with(preset or ("small" if kernel else "perlin"), changes)
        self.neighbors = None if neighbors is None else as_size(neighbors, "neighbors", 1, 2**16)
        self.settings = {
            "x_dim": x_dim,
            "y_dim": y_dim,
            "neighbors": self.neighbors,
            "kernel": bool(kernel),
            **own._asdict(),
        }
        self.kernel = KernelBlock(x_dim, y_dim, own.stages, own.stage_width) if kernel else None
        depths = [own.depth, *[2] * (own.blocks - 1)][bool(kernel) :]
        self.blocks: Any = nn.ModuleList(
            Block(x_dim, y_dim, depth, own.width, own.heads, own.inner) for depth in depths
        )
        for block in self.blocks if kernel else ():
            block.silence()  # type: ignore[operator]

    def _zero_at_first(self) -> list[Tensor]:
        stages = [] if self.kernel is None else self.kernel.stages
        return [*(stage.emit.bias for stage in stages), *(block.no_value for block in self.blocks)]

    def neighbour_counts(self, n: int) -> list[int]:
        own, has_kernel = self.preset, self.kernel is not None
        first = self.neighbors or int(n * own.first_share)
        least = min(int(own.least if own.least >= 1 else own.least * n), self.neighbors or n)
        levels = range(int(has_kernel and not self.neighbors), own.blocks)[: len(self.blocks)]
        return [max(first >> (level if own.progressive else min(level, 1)), least, 1) for level in levels]

    def _observe(self, observed: Observed, for_loss: bool) -> tuple[Any, list[tuple[Tensor, Tensor]]]:
        (x, residuals, search), solved, memories, pairs = observed, None, [], []
        if self.kernel is not None:
            if x.shape[1] > MAX_POINTS:
                raise ValueError(
                    f"the kernel block takes {MAX_POINTS:,} observed points, not {x.shape[1]:,}: "
                    "use HINT(neighbors=32)"
                )
            with _own_precision(x):
                solved, residuals = self.kernel.observe(x, residuals, search.is_real, for_loss)
        for block, neighbours in zip(self.blocks, search(x), strict=True):
            memory, out = block.observe(x, residuals, neighbours, for_loss and solved is None)
            memories.append(memory)
            pairs += [] if out is None else [(out, residuals)]
            if block is not self.blocks[-1]:  # the masked copies are just targets at the observed positions
                residuals = residuals - block(x, memory, neighbours)
        return (solved, memories), pairs

    def _answer(self, memory: Any, x: Tensor, neighbours: list[Neighbours]) -> Tensor:
        solved, memories = memory
        total: Any = sum(
            block(x, *own) for block, *own in zip(self.blocks, memories, neighbours, strict=True)
        )
        if self.kernel is None:
            return total[..., None]
        with _own_precision(x):
            fits, doubt = self.kernel(x, solved)
        return torch.stack([*fits[:-1], fits[-1] + doubt * total], dim=-1)

    def _loss(
        self, errors: Tensor, is_target: Tensor, auxiliary: list[Tensor], is_observed: Tensor
    ) -> Tensor:
        means = _sums(errors, self.preset) / _count(is_target)[:, None]
        if self.kernel is not None:
            # Errors span decades from task to task, and under a root the hardest do not drown the rest.
            roots = (means + 1e-10) ** self.preset.power
            return roots[:, -1] + self.preset.auxiliary * roots[:, :-1].sum(dim=1)
        extra = sum(_sums(part, self.preset) for part in auxiliary) / _count(is_observed)
        return means[:, -1] + self.preset.auxiliary * extra


def restore(description: dict[str, Any], content: dict[str, Any]) -> Interpolator:
    """The model that `save`, or a checkpoint of `train`, wrote; on the CPU."""
    model = {"NIERT": NIERT, "HINT": HINT}[description["model"]](**description["settings"])
    state = {name: torch.tensor(content[name]) for name in model.state_dict() if name in content}
    model.to(state[next(model.named_parameters())[0]].dtype).load_state_dict(state)
    model.x_names, model.y_names = description["x"], description["y"]
    return model
