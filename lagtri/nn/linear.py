"""The encoder and a linear head in one layer."""

import torch
from torch import Tensor, nn
from torch.fx import Proxy

from .._inputs import as_size
from ..kernels.queries import Outside
from ..meshing import Mesh
from .basis import evaluate
from .learned_nodes import LearnedNodes
from .shared import MAX_OUTPUTS, as_leaf, check_tensor


class LagLinear(LearnedNodes):
    """`LagEncoder(mesh)(x) @ weight` (Eq. 3), without ever making the encoding.

    There is no bias: the basis functions sum to one, so the weights can hold it.

    Args:
        mesh: the mesh, with n nodes in d dimensions.
        out_features: outputs per query.
        outside: as in `lagtri.interpolate`.
        learn_nodes: also train the nodes' positions. The mesh keeps its region, and no cell turns over.
        sparse: give `weight` a sparse gradient, as `nn.Embedding` does: for few queries on a large table.

    Attributes:
        weight: [n, out_features], the outputs at the nodes; at first uniform in ±1/√n, as in `nn.Linear`.
        node_shift: [n, d] with `learn_nodes`, else None: each node's move, in units of its cells' size.
        nodes: [n, d], the nodes' positions.
    """

    def __init__(
        self,
        mesh: Mesh,
        out_features: int,
        outside: Outside = "nearest",
        *,
        learn_nodes: bool = False,
        sparse: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(mesh, outside, learn_nodes, device, dtype)
        self.sparse = sparse
        self.out_features = as_size(out_features, "out_features", 1, MAX_OUTPUTS)
        self.weight = nn.Parameter(torch.empty((mesh.n_nodes, self.out_features), device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.uniform_(self.weight, -(self.n_nodes**-0.5), self.n_nodes**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        """[..., d] -> [..., out_features], in the dtype of `weight`."""
        if isinstance(x, Proxy):
            return as_leaf(self, x)
        weight = self.weight
        check_tensor(weight, "weight")
        if weight.ndim != 2 or weight.shape[0] != self.n_nodes:
            raise ValueError(
                f"weight must have shape [{self.n_nodes}, out_features], but has {tuple(weight.shape)}"
            )
        locator, nodes = self._geometry(weight.device)
        out = evaluate(locator, nodes, self.in_features, weight, x, self._outside, self.sparse)
        self._look_at(x)
        return out

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, out_features={self.out_features}" + ", sparse=True" * self.sparse
