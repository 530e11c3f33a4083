"""The paper's way to fit the head: gradient descent from zero, with no penalty."""

from typing import NamedTuple

import numpy as np
lazy import torch

from .._inputs import Floats
from .._progress import Report
from ..elements import Basis
from .sites import Sites
lazy from ..nn import LagLinear


class Schedule(NamedTuple):
    solver: str  # "adam" or "sgd"
    epochs: int
    learning_rate: float | None
    batch_size: int
    seed: int


def descend(basis: Basis, sites: Sites, schedule: Schedule, report: Report) -> list[Floats]:
    """The values [n, c] after each epoch. The learning rate falls to zero along a cosine."""

    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.device("cpu"):
        layer = LagLinear(basis, sites.y.shape[1], dtype=torch.float64)
        torch.nn.init.zeros_(layer.weight)
        x, y, weights = (torch.tensor(array) for array in (sites.x, sites.y, sites.weights))
        weights = (weights / weights.mean())[:, None]
        size = min(schedule.batch_size, len(x))
        if schedule.solver == "adam":
            optimiser: torch.optim.Optimizer = torch.optim.Adam(
                layer.parameters(), schedule.learning_rate or 0.05
            )
        else:
            # A step of 1 is stable even if all rows of a batch fall on the busiest node's cells.
            busiest = torch.autograd.grad((layer(x)[:, :1] * weights).mean(), layer.weight)[0].max().item()
            optimiser = torch.optim.SGD(
                layer.parameters(), (schedule.learning_rate or 1) / (busiest + 1 / size)
            )
        annealing = torch.optim.lr_scheduler.CosineAnnealingLR(
            optimiser, schedule.epochs * -(-len(x) // size)
        )
        shuffler, fits = torch.Generator().manual_seed(schedule.seed), []
        for epoch in range(schedule.epochs):
            report(epoch / schedule.epochs, f"epoch {epoch + 1}")
            for rows in torch.randperm(len(x), generator=shuffler).split(size):
                optimiser.zero_grad()
                ((weights[rows] * (layer(x[rows]) - y[rows]) ** 2).sum() / (2 * size)).backward()
                optimiser.step()
                annealing.step()
            values = layer.weight.detach().numpy().copy()
            if not np.abs(values).max() < 1e12:
                raise ValueError(f"{schedule.solver} diverged in epoch {epoch + 1}: lower the learning_rate")
            fits.append(values)
    return fits
