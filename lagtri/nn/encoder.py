"""The Lagrange basis as features."""

import math

import torch
from torch import Tensor
from torch.fx import Proxy

from ..elements import Basis, as_basis
from ..kernels.queries import Outside
from ..meshing import Mesh
from .evaluation import pairs
from .mesh_module import MeshModule
from .shared import as_leaf, check_dense_size, check_tensor


class LagEncoder(MeshModule):
    """The value of each of a mesh's n basis functions at a point (Eq. 5).

    Only the k of one cell are not zero, so prefer `sparse`, `design_matrix` or `LagLinear` on a large
    mesh. All outputs have the dtype of `x` and are differentiable by it.

    Args:
        mesh: a mesh or a `Basis`, with n nodes in d dimensions.
        outside: as in `lagtri.interpolate`.
        learn_nodes: as in `LagLinear`. Without it the encoder has no parameters.
        max_dense_bytes: a larger dense encoding raises MemoryError.
    """

    def __init__(
        self,
        mesh: Mesh | Basis,
        outside: Outside = "nearest",
        *,
        learn_nodes: bool = False,
        max_dense_bytes: int = 2**32,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__(as_basis(mesh), outside, learn_nodes, device, None)
        self.max_dense_bytes = max_dense_bytes

    def forward(self, x: Tensor) -> Tensor:
        """[..., d] -> [..., n]."""
        if isinstance(x, Proxy):
            return as_leaf(self, x)
        check_tensor(x, "x")
        instead = "encoder.sparse(x), encoder.design_matrix(x) or LagLinear"
        check_dense_size(
            math.prod(x.shape[:-1]), self.n_nodes, x.element_size(), self.max_dense_bytes, instead
        )
        index, weight = self.sparse(x)
        background = weight[..., :1].detach() * 0  # NaN weights make the whole row NaN
        return background.expand(*x.shape[:-1], self.n_nodes).scatter_add(-1, index, weight)

    def sparse(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """[..., d] -> int64 nodes and their weights, both [..., k]; k is d + 1 for degree 1.

        A query outside may need fewer nodes. Spare slots hold node 0 with weight 0 (NaN in a NaN row).
        """
        index, weight = self._pairs(x)
        index = index.long().clamp_min_(0)
        if x.ndim == 2:
            return index, weight
        shape = *x.shape[:-1], index.shape[1]
        return index.view(shape), weight.view(shape)

    def design_matrix(self, x: Tensor) -> Tensor:
        """[..., d] -> a coalesced sparse COO matrix [q, n], with a row for each query."""
        index, weight = self._pairs(x)
        # Sorting each row does what `coalesce` would, in a fraction of its time and memory.
        index, order = index.sort(dim=1)
        weight, is_used = weight.gather(1, order), index >= 0
        is_used[:, -1] |= weight[:, -1].isnan()  # a row of NaN keeps one entry
        slots = is_used.flatten().nonzero()[:, 0]
        entries = torch.stack([slots // index.shape[1], index.flatten()[slots].clamp_min_(0)])
        values, shape = weight.flatten()[slots], (len(index), self.n_nodes)
        return torch.sparse_coo_tensor(entries, values, shape, check_invariants=False, is_coalesced=True)

    def _pairs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        check_tensor(x, "x")
        result = pairs(self._search(x.device), x)
        self._look_at(x)
        return result
