"""A layer with a continuous slope."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx import Proxy

from .._inputs import as_floats, as_size
from ..elements import Field
from ..elements.smooth import CubicPieces, Frame, coefficients, frame_of
from ..kernels.dtypes import sum_dtype
from ..kernels.ops.hosts import host_of, moved, on_host
from ..kernels.ops.register import untraced
from ..kernels.queries import Outside
from ..meshing import Mesh
from ..meshing.motion import node_extents
from .evaluation import evaluate
from .geometry import Geometry
from .mesh_module import MeshModule
from .motion import Motion
from .shared import MAX_OUTPUTS, as_leaf, check_tensor


class LagSpline(MeshModule):
    """A piecewise cubic with a continuous slope, which learns a value and a slope at each node.

    It is Hermite's cubic in 1-D and Clough-Tocher's in 2-D. Use it for a loss on second derivatives.

    Args:
        mesh: the mesh, with n nodes in one or two dimensions.
        out_features, outside: as in `LagLinear`.

    Attributes:
        weight: [n, out_features], the outputs at the nodes; at first uniform in ±1/√n.
        rise: [n, d, out_features], at first 0: the slopes times `spacing`, so that one learning rate serves.
        spacing: [n, d], the mean extent of each node's cells along each axis.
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
        super().__init__(CubicPieces(mesh), outside, False, device, dtype)
        self.out_features = as_size(out_features, "out_features", 1, MAX_OUTPUTS)
        self.weight = nn.Parameter(torch.empty((mesh.n_nodes, self.out_features), device=device, dtype=dtype))
        self.rise = nn.Parameter(self.weight.new_empty((mesh.n_nodes, mesh.dim, self.out_features)))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -(self.n_nodes**-0.5), self.n_nodes**-0.5)
        nn.init.zeros_(self.rise)

    @property
    def spacing(self) -> Tensor:
        return moved(self._spacing, self.weight.device)

    def forward(self, x: Tensor) -> Tensor:
        """[..., d] -> [..., out_features], in the dtype of `weight`."""
        if isinstance(x, Proxy):
            return as_leaf(self, x)
        out = evaluate(self._search(self.weight.device), self._coefficients(), x)
        self._look_at(x)
        return moved(out.to(self.weight.dtype), self.weight.device)

    def field(self) -> Field:
        return Field(self._geometry.basis, as_floats(self._coefficients(), "weight"))

    def _coefficients(self) -> Tensor:
        weight, rise, shape = self.weight, self.rise, (self.n_nodes, self.in_features)
        check_tensor(weight, "weight")
        if weight.ndim != 2 or len(weight) != shape[0] or rise.shape != (*shape, weight.shape[1]):
            raise ValueError(
                f"weight and rise must have shapes [{shape[0]}, out_features] and [{shape[0]}, {shape[1]}, "
                f"out_features], but have {tuple(weight.shape)} and {tuple(rise.shape)}"
            )
        # In half precision, the differences of coefficients that make up a slope would be noise.
        dtype, device = sum_dtype(weight.dtype), host_of(weight.device)
        corners, *lengths = self._frame
        frame = Frame(corners.to(device), *(part.to(device, dtype) for part in lengths))
        slopes = on_host(rise).to(dtype) / self._spacing.to(device, dtype)[..., None]
        return coefficients(torch, frame, on_host(weight).to(dtype), slopes)

    def _hold(self, geometry: Geometry, motion: Motion | None) -> None:
        super()._hold(geometry, motion)
        mesh = geometry.basis.mesh
        extents = node_extents(mesh)
        with untraced():
            self._spacing = torch.from_numpy(np.where(extents > 0, extents, 1)).to(geometry.device)
            self._frame = tuple(
                torch.from_numpy(part).to(geometry.device) for part in frame_of(np, mesh, mesh.points)
            )

    def _basis_for(self, mesh: Mesh, degree: int) -> Any:
        return CubicPieces(mesh)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_frame": None, "_spacing": None}

    def extra_repr(self) -> str:
        return f"{self.mesh}, outside={self.outside!r}, out_features={self.out_features}"
