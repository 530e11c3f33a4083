"""What the modules on a mesh share."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..kernels.queries import Outside
from ..meshing import Mesh
from ..meshing.mesh import check_mesh
from .basis import locator_on


class MeshModule(nn.Module):
    """A module whose mesh follows `.to()`, is part of its `state_dict`, and keeps its precision."""

    locator: Tensor

    def __init__(self, mesh: Mesh, outside: Outside, device: torch.device | str | None) -> None:
        super().__init__()
        check_mesh(mesh)
        self._outside = outside
        self._adopt(mesh, torch.device(device or torch.get_default_device()))

    @property
    def mesh(self) -> Mesh:
        return self._mesh

    @property
    def outside(self) -> Outside:
        return self._outside

    @outside.setter
    def outside(self, outside: Outside) -> None:
        self.locator, self._outside = locator_on(self._mesh, outside, self.locator.device), outside

    def _adopt(self, mesh: Mesh, device: torch.device) -> None:
        self._mesh, self.in_features, self.n_nodes = mesh, mesh.dim, mesh.n_nodes
        self.locator = locator_on(mesh, self._outside, device)

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        # The locator is no buffer: `.type()` and `.to_empty()` would wreck it, and distributed training
        # would broadcast it at every step. Only its device follows the module.
        self._adopt(self._mesh, fn(self.locator.new_empty(0)).device)
        return super()._apply(fn, recurse)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "locator": self.locator.new_empty(0)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._adopt(self._mesh, self.locator.device)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # As integer bits, the coordinates survive code that casts a checkpoint's floats to half.
        destination[prefix + "mesh_point_bits"] = torch.tensor(self._mesh.points.view(np.int64), device="cpu")
        destination[prefix + "mesh_simplices"] = torch.tensor(self._mesh.simplices, device="cpu")

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *rest: Any
    ) -> None:
        keys = prefix + "mesh_point_bits", prefix + "mesh_simplices"
        if all(key in state for key in keys):
            bits, simplices = (state.pop(key).numpy(force=True) for key in keys)
            if bits.dtype != np.int64:
                raise ValueError(
                    f"{keys[0]} must stay int64, but is {bits.dtype}: cast or average only weights"
                )
            self._load_mesh(bits.view(np.float64), simplices)
        else:
            missing.extend(key for key in keys if key not in state)
        super()._load_from_state_dict(state, prefix, metadata, strict, missing, *rest)

    def _load_mesh(self, points: np.ndarray, simplices: np.ndarray) -> None:
        if points.shape != self._mesh.points.shape:
            raise ValueError(
                f"the saved mesh has {points.shape[0]:,} nodes in {points.shape[1]}-D, but this module "
                f"has {self.n_nodes:,} in {self.in_features}-D"
            )
        if not (
            np.array_equal(points, self._mesh.points) and np.array_equal(simplices, self._mesh.simplices)
        ):
            self._adopt(Mesh(points, simplices), self.locator.device)

    def extra_repr(self) -> str:
        return f"{self._mesh}, outside={self.outside!r}"
