"""Which observed points each token attends to, and the attention itself."""

__lazy_modules__ = ["scipy.spatial"]

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from .._inputs import as_array
from ..kernels import ops

_TREE_FROM = 16  # observed points for each neighbour, from which a tree beats comparing with all
# Of the points as neighbours. On a CPU, fused attention trains 1 to 2 times as fast as the sparse kernel at
# a half, and 0.3 to 0.8 times at a quarter.
_FUSED_FROM = 0.4
_PAIRS = 2**22  # distances that are held at a time


class Neighbours(NamedTuple):
    """For some tokens in one block: their numbers or, for PyTorch's fused attention, a mask."""

    numbers: Tensor | None  # [B, T, K], padded with -1
    mask: Tensor | None  # [B, T or 1, n]; without either, all points count

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """[B, T, H, w] from keys and values [B, n, H, w]."""
        if self.numbers is None:
            mask = None if self.mask is None else self.mask[:, None]
            q, k, v = (tensor.transpose(1, 2) for tensor in (queries, keys, values))
            return functional.scaled_dot_product_attention(q, k, v, mask, scale=scale).transpose(1, 2)
        width, dtype = queries.shape[-1], torch.promote_types(queries.dtype, torch.float32)
        spare = (1 << (width - 1).bit_length()) - width
        operands = (
            functional.pad(t.to(dtype), (0, spare)) if spare else t.to(dtype) for t in (queries, keys, values)
        )
        out = ops.attend(*operands, self.numbers, scale)
        return (out[..., :width] if spare else out).to(queries.dtype)


class Search:
    """One search serves all blocks, since it lists the nearest first.

    Args:
        x: observed positions [B, n, d], with the real ones first.
        sizes: how many are real in each task.
        wanted: for each block, the neighbours that each task takes.
    """

    def __init__(self, x: Tensor, sizes: list[int], wanted: Sequence[Sequence[int]]) -> None:
        self._x, self._sizes = x.detach().to(torch.promote_types(x.dtype, torch.float32)), sizes
        self._wanted = [tuple(map(min, counts, sizes)) for counts in wanted]
        self._most = max((max(counts) for counts in self._wanted if list(counts) != sizes), default=0)
        is_padded = min(sizes) < x.shape[1]
        self.is_real = (
            torch.arange(x.shape[1], device=x.device) < x.new_tensor(sizes, dtype=torch.int64)[:, None]
            if is_padded
            else None
        )
        self._trees = []
        if self._most and x.shape[1] >= _TREE_FROM * self._most and x.shape[1] > (256 if x.is_cpu else 2**14):
            self._trees = [KDTree(points[:size]) for points, size in zip(as_array(x), sizes, strict=True)]

    def __call__(self, tokens: Tensor) -> list[Neighbours]:
        """The neighbours in each block of positions [B, T, d]."""
        nearest = self._nearest(tokens.detach().to(self._x.dtype)) if self._most else None
        found = {
            tuple(self._sizes): Neighbours(None, None if self.is_real is None else self.is_real[:, None])
        }
        for counts in set(self._wanted) - set(found):
            assert nearest is not None
            index = nearest[..., : max(counts)].contiguous()
            if len(set(counts)) > 1:
                is_wanted = (
                    torch.arange(max(counts), device=index.device) < index.new_tensor(counts)[:, None, None]
                )
                index = torch.where(is_wanted, index, -1)
            found[counts] = self._in_fastest_form(index)
        return [found[counts] for counts in self._wanted]

    def _in_fastest_form(self, index: Tensor) -> Neighbours:
        if index.shape[2] < _FUSED_FROM * (n := self._x.shape[1]):
            return Neighbours(index, None)
        numbers = torch.where(index < 0, index[..., :1], index).long()
        return Neighbours(
            None, index.new_zeros((*index.shape[:2], n), dtype=torch.bool).scatter_(2, numbers, True)
        )

    def _nearest(self, tokens: Tensor) -> Tensor:
        """int32 [B, T, K]. Beyond a task's own points the entries mean nothing."""
        if self._trees:
            pairs, ranks = zip(self._trees, as_array(tokens), strict=True), range(1, self._most + 1)
            found = [
                tree.query(points, ranks, workers=torch.get_num_threads())[1].clip(max=tree.n - 1)
                for tree, points in pairs
            ]
            return torch.from_numpy(np.stack(found)).to(tokens.device, torch.int32)
        parts = []
        for some in tokens.split(max(1, _PAIRS // self._x[..., 0].numel()), dim=1):
            distances = _squared_distances(some, self._x)
            if self.is_real is not None:
                distances = distances.nan_to_num_().masked_fill_(~self.is_real[:, None], torch.inf)
            parts.append(distances.topk(self._most, largest=False).indices.int())
        return torch.cat(parts, dim=1)


def _squared_distances(tokens: Tensor, x: Tensor) -> Tensor:
    """[B, T, n]. On CUDA `cdist` launches a block for each distance, and a product loses small ones."""
    total = tokens.new_zeros((*tokens.shape[:2], x.shape[1]))
    for own, theirs in zip(tokens.unbind(2), x.movedim(2, 0).contiguous(), strict=True):
        total.addcmul_(offsets := own[:, :, None] - theirs[:, None], offsets)
    return total
