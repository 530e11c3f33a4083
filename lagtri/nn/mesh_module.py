"""A module whose mesh travels with it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._inputs import Floats, Ints
from ..kernels.ops.hosts import host_of
from ..kernels.ops.register import require
from ..kernels.queries import Outside
from ..meshing import Mesh
from ..meshing.mesh import check_mesh
from .basis import locator_on, shared_locator
from .reach import is_looking, look_at
from .saved import as_bits, checksum, intact, lost, resize
from .shared import is_distributed


class MeshModule(nn.Module):
    """The mesh follows `.to()`, is part of the `state_dict`, and keeps its precision.

    Each of the module's own parameters has one row per node.
    """

    _locator: Tensor  # kernels trust it and the dimension, so neither is there to be set

    def __init__(self, mesh: Mesh, outside: Outside, device: torch.device | str | None) -> None:
        super().__init__()
        check_mesh(mesh)
        self._outside = outside
        self._locator = torch.empty(0, dtype=torch.int64, device=device)
        self._adopt(mesh)

    @property
    def mesh(self) -> Mesh:
        return self._mesh

    @property
    def in_features(self) -> int:
        return self._mesh.dim

    @property
    def n_nodes(self) -> int:
        return self._mesh.n_nodes

    @property
    def outside(self) -> Outside:
        return self._outside

    @outside.setter
    def outside(self, outside: Outside) -> None:
        self._locator, self._outside = shared_locator(self._mesh, outside, self._locator.device), outside

    def _adopt(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._place(self._locator.device)

    def _first_mesh(self) -> Mesh:
        """The mesh that was adopted, before any node moved."""
        return self._mesh

    def _place(self, device: torch.device) -> None:
        self._locator = shared_locator(self._mesh, self._outside, device)
        if is_distributed():
            # DistributedDataParallel copies the first rank's buffers, which gives away a mesh that differs.
            first = self._first_mesh()
            self._checksum = int.from_bytes(checksum(first.points, first.simplices).tolist())
            self.register_buffer(
                "_first_ranks_checksum", torch.tensor(self._checksum, device=device), persistent=False
            )

    def _locator_on(self, device: torch.device) -> Tensor:
        """Parameters also change device without `.to()`, as in `functional_call` and `DataParallel`."""
        if (checksum := self._buffers.get("_first_ranks_checksum")) is not None:
            require(
                checksum == self._checksum,
                "this rank has another mesh than the first: build all from the same points",
            )
        return (
            self._locator
            if device == self._locator.device or host_of(device) == self._locator.device
            else locator_on(self._mesh, self._outside, device)
        )

    def _look_at(self, x: Tensor) -> None:
        """At queries that have passed their checks."""
        if is_looking(self, x):
            low, high = self._mesh.bounds.copy()
            look_at(self, x.reshape(-1, self.in_features), low, high, "mesh: build one that covers x")

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        # The locator is no buffer: `.type()` and `.to_empty()` would wreck it, and distributed training
        # would broadcast it at every step. Only its device follows the module.
        super()._apply(fn, recurse)
        self._place(fn(torch.empty(0, dtype=torch.int64, device=self._locator.device)).device)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_locator": self._locator.new_empty(0)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_locator" if key == "locator" else key: item for key, item in state.items()})
        self._place(self._locator.device)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[prefix + "mesh_point_bits"] = as_bits(self._mesh.points)
        destination[prefix + "mesh_simplices"] = torch.tensor(self._mesh.simplices, device="cpu")
        destination[prefix + "mesh_checksum"] = checksum(self._mesh.points, self._mesh.simplices)

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *rest: Any
    ) -> None:
        if absent := [
            key for key in (prefix + "mesh_point_bits", prefix + "mesh_simplices") if key not in state
        ]:
            missing.extend(absent)
        else:
            self._load_geometry(state, prefix)
            for name in ("mesh_point_bits", "mesh_simplices", "mesh_checksum"):
                state.pop(prefix + name, None)
        super()._load_from_state_dict(state, prefix, metadata, strict, missing, *rest)
        self._place(next(self.parameters(recurse=False), self._locator).device)  # `assign=True` can change it

    def _saved_mesh(self, state: dict[str, Any], prefix: str, which: str, own: Mesh) -> list[Any] | None:
        """The points and simplices of the "mesh" or its "start"."""
        keys = [f"{prefix}{which}_point_bits", prefix + "mesh_simplices"]
        return intact(state, keys, f"{prefix}{which}_checksum", [own.points, own.simplices])

    def _load_geometry(self, state: dict[str, Any], prefix: str) -> None:
        if (saved := self._saved_mesh(state, prefix, "mesh", self._mesh)) is None:
            raise lost(prefix + "mesh_point_bits")
        self._load_mesh(saved[0], saved[1], state, prefix)

    def _load_mesh(self, points: Floats, simplices: Ints, state: dict[str, Any], prefix: str) -> None:
        """Adopt a saved mesh, with room in the parameters for the rows that the state has for it."""
        own = self._first_mesh()
        if np.array_equal(points, own.points) and np.array_equal(simplices, own.simplices):
            return
        mesh = Mesh(points, simplices)
        if mesh.dim != self.in_features:
            raise ValueError(
                f"the saved mesh is {mesh.dim}-D, but this module takes {self.in_features}-D queries"
            )
        resize(self, state, prefix, lambda shape: (mesh.n_nodes, *shape[1:]))
        self._adopt(mesh)

    def extra_repr(self) -> str:
        return f"{self._mesh}, outside={self.outside!r}"
