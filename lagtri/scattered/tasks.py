"""Batches of interpolation tasks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .._inputs import as_floats


class Tasks(NamedTuple):
    """Tasks of different sizes are padded with NaN."""

    x_obs: Tensor  # [B, n, dx]
    y_obs: Tensor  # [B, n, dy]
    x_target: Tensor  # [B, m, dx]
    y_target: Tensor  # [B, m, dy]

    @classmethod
    def of(cls, tasks: Sequence[Sequence[Any]]) -> "Tasks":
        """From each task's four arrays, without the batch axis."""
        matrices = [list(map(as_matrix, task, cls._fields)) for task in tasks]
        if not matrices:
            raise ValueError("there is no task")
        for number, parts in enumerate(matrices):
            shapes = [tuple(part.shape) for part in parts]
            x_dim, y_dim = (part.shape[1] for part in matrices[0][:2])
            if shapes != [(len(rows), dim) for rows in parts[::2] for dim in (x_dim, y_dim)]:
                raise ValueError(
                    f"task {number} needs shapes [n, {x_dim}], [n, {y_dim}], [m, {x_dim}] and [m, {y_dim}], "
                    f"but has {shapes}"
                )
        return cls(*(pad_sequence(list(column), True, torch.nan) for column in zip(*matrices, strict=True)))

    def errors(self, predictions: Tensor) -> Tensor:
        """The mean squared error [B] over each task's targets."""
        if predictions.shape != self.y_target.shape:
            raise ValueError(
                f"y_target must have shape {tuple(predictions.shape)}, but has {tuple(self.y_target.shape)}"
            )
        counts = self.y_target.isfinite() & self.x_target.isfinite().all(dim=2, keepdim=True)
        squares = torch.where(counts, predictions - self.y_target, 0).square()
        return squares.sum(dim=(1, 2)) / counts.sum(dim=(1, 2))

    def to(self, device: Any) -> "Tasks":
        return Tasks(*(part.to(device) for part in self))

    def take(self, tasks: Any) -> "Tasks":
        return Tasks(*(part[tasks] for part in self))


Source = Callable[[int, int], Tasks]  # so many tasks, from a seed


def as_matrix(data: Any, name: str) -> Tensor:
    """float64 [rows, columns]; one axis means one column."""
    matrix = torch.tensor(as_floats(data, name), device="cpu")
    if matrix.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have shape [points] or [points, columns], but has {tuple(matrix.shape)}"
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def split(x: Any, y: Any, observed: int) -> Tasks:
    """The first points [B, N, ...] as the observed ones, and the others as targets."""
    if not 0 < observed < x.shape[1]:
        raise ValueError("observed and targets must be at least 1")
    x, y = torch.as_tensor(x), torch.as_tensor(y)
    return Tasks(x[:, :observed], y[:, :observed], x[:, observed:], y[:, observed:])
