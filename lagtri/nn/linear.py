"""The encoder and a linear head in one layer."""

import torch
from torch import Tensor, nn

from ..kernels.queries import Outside
from ..meshing import Mesh
from ..meshing.inputs import as_count
from .basis import check_tensor, evaluate
from .mesh_module import MeshModule


class LagLinear(MeshModule):
    """`LagEncoder(mesh)(x) @ weight` (Eq. 3), without ever making the encoding.

    There is no bias: the basis functions sum to one, so the weights can hold it.

    Args:
        mesh: the mesh, with n nodes in d dimensions.
        out_features: outputs per query.
        outside: as in `lagtri.interpolate`.

    Attributes:
        weight: [n, out_features], the outputs at the nodes; at first uniform in ±1/√n, as in `nn.Linear`.
    """

    def __init__(
        self,
        mesh: Mesh,
        out_features: int,
        outside: Outside = "nearest",
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(mesh, outside, device)
        self.out_features = as_count(out_features, "out_features")
        if self.out_features < 1:
            raise ValueError(f"out_features must be at least 1, not {out_features}")
        self.weight = nn.Parameter(torch.empty((mesh.n_nodes, self.out_features), device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -(self.n_nodes**-0.5), self.n_nodes**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        """[..., d] -> [..., out_features], in the dtype of `weight`."""
        weight = self.weight
        check_tensor(weight, "weight")
        if weight.ndim != 2 or weight.shape[0] != self.n_nodes or weight.device != self.locator.device:
            raise ValueError(
                f"weight must have shape [{self.n_nodes}, out_features] and be on device "
                f"{self.locator.device}, but has {tuple(weight.shape)} on {weight.device}"
            )
        return evaluate(self.locator, self.in_features, weight, x, self.outside)

    def extra_repr(self) -> str:
        return f"{self.mesh}, out_features={self.out_features}, outside={self.outside!r}"
