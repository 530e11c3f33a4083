"""Batches of interpolation tasks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..meshing.inputs import as_floats


class Tasks(NamedTuple):
    """Tasks of different sizes are padded with NaN."""

    x_obs: Tensor  # [B, n, dx]
    y_obs: Tensor  # [B, n, dy]
    x_target: Tensor  # [B, m, dx]
    y_target: Tensor  # [B, m, dy]

    @classmethod
    def of(cls, tasks: Sequence[Sequence[Any]]) -> "Tasks":
        """From each task's four arrays, without the batch axis."""
        parts = (
            [as_matrix(part, name) for part in column]
            for name, column in zip(cls._fields, zip(*tasks, strict=True), strict=True)
        )
        return cls(*(pad_sequence(column, batch_first=True, padding_value=torch.nan) for column in parts))

    def to(self, device: Any) -> "Tasks":
        return Tasks(*(part.to(device) for part in self))

    def take(self, tasks: Any) -> "Tasks":
        return Tasks(*(part[tasks] for part in self))


Source = Callable[[int, int], Tasks]  # so many tasks, from a seed


def as_matrix(data: Any, name: str) -> Tensor:
    """float64 [rows, columns]; one axis means one column."""
    matrix = torch.tensor(as_floats(data, name))
    if matrix.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have shape [points] or [points, columns], but has {tuple(matrix.shape)}"
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def split(x: Any, y: Any, observed: int) -> Tasks:
    """The first points [B, N, ...] as the observed ones, and the others as targets."""
    x, y = torch.as_tensor(x), torch.as_tensor(y)
    return Tasks(x[:, :observed], y[:, :observed], x[:, observed:], y[:, observed:])
