"""What the rules under vmap share: a batch becomes more rows or more channels of one call."""

import torch
from torch import Tensor


def stacked(tensor: Tensor, dim: int | None, size: int) -> Tensor:
    """[size * m, ...]: the members of a batch one below another. Without `dim` they are all the same."""
    return (tensor.expand(size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)).flatten(0, 1)


def side_by_side(matrix: Tensor, dim: int | None, size: int) -> Tensor:
    """[m, size * c]: the members of a batch as channels."""
    return matrix.repeat(1, size) if dim is None else matrix.movedim(dim, 1).flatten(1)


def member_shape(tensor: Tensor, dim: int | None) -> list[int]:
    return [length for axis, length in enumerate(tensor.shape) if axis != dim]


def into_stacked(index: Tensor, dim: int | None, size: int, n_nodes: int) -> Tensor:
    """A stacked index [size * q, k] whose members each point into their own of the stacked tables."""
    if size * n_nodes >= 2**31:
        raise ValueError(f"vmap over {size:,} tables of {n_nodes:,} nodes passes the limit of 2^31 rows")
    members = index if dim is None else index.movedim(dim, 0)
    starts = torch.arange(size, dtype=index.dtype, device=index.device)[:, None, None] * n_nodes
    return torch.where(members < 0, members, members + starts).flatten(0, 1)


def refuse_batched_mesh(*dims: int | None) -> None:
    if any(dim is not None for dim in dims):
        raise ValueError("vmap cannot run over meshes or node positions: loop over them")
