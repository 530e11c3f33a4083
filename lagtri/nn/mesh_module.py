"""A module whose mesh travels with it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..elements import Basis, as_basis
from ..kernels.ops.hosts import moved, on_host
from ..kernels.ops.register import is_recording, keep_if_captured, require, untraced
from ..kernels.queries import Outside
from ..meshing import Mesh
from . import mesh_state
from .geometry import Geometry, Search, search_on
from .motion import Motion, watched
from .reach import is_looking, look_at
from .saved import GeometryModule, checksum, resize
from .shared import is_distributed


class MeshModule(GeometryModule):
    """The basis follows `.to()`, is part of the `state_dict`, and keeps its precision.

    It is no buffer: `.type()` and `.to_empty()` would wreck its locator, and distributed training would
    broadcast that at every step. Each parameter but `node_shift` has a row for each of the basis' nodes.
    """

    node_shift: nn.Parameter | None
    _geometry: Geometry
    _motion: Motion | None

    def __init__(
        self,
        basis: Any,
        outside: Outside,
        learn_nodes: bool,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        self.learn_nodes, where = bool(learn_nodes), torch.empty(0, device=device).device
        self._hold(Geometry(basis, outside, where), Motion(basis.mesh, where) if learn_nodes else None)
        dtype = torch.promote_types(dtype or torch.get_default_dtype(), torch.float32)
        shift = (
            nn.Parameter(torch.zeros(basis.mesh.points.shape, device=device, dtype=dtype))
            if learn_nodes
            else None
        )
        self.register_parameter("node_shift", shift)

    @property
    def basis(self) -> Basis:
        """The basis, with the nodes where they are now."""
        self.settle_nodes()
        return self._geometry.basis

    @property
    def mesh(self) -> Mesh:
        """The mesh, with the nodes where they are now."""
        return self.basis.mesh

    @property
    def in_features(self) -> int:
        return self._geometry.search.dim

    @property
    def n_nodes(self) -> int:
        return self._geometry.basis.n_nodes

    @property
    def outside(self) -> Outside:
        return self._geometry.outside

    @outside.setter
    def outside(self, outside: Outside) -> None:
        self._geometry = Geometry(self._geometry.basis, outside, self._geometry.device)

    @property
    def nodes(self) -> Tensor:
        """The positions [n, d] of the mesh's nodes in float64, differentiable if they are learned."""
        if self.node_shift is None:
            return torch.tensor(self.mesh.points, device=self._geometry.device)
        return self._search(self.node_shift.device).nodes  # type: ignore[return-value]

    def distortion(self) -> Tensor:
        """How far the cells are from their first shapes and sizes: 0 at the start, and steep as one flattens.

        It is the mean over cells of |J|² + |J⁻¹|² - 2d, where J maps a cell's first edges to its new ones.
        Add a small multiple to the loss to keep the mesh well shaped.
        """
        if self._motion is None or self.node_shift is None:
            raise ValueError("distortion needs learn_nodes=True")
        return moved(self._motion.distortion(self.nodes), self.node_shift.device)

    def reset_parameters(self) -> None:
        if self.node_shift is not None:
            nn.init.zeros_(self.node_shift)

    def settle_nodes(self) -> None:
        """Shorten the nodes' last step where it would crush a cell, and bring the locator up to date.

        Each optimiser step and each eager call does this. Call it yourself only if you change `node_shift`
        by other means and then run compiled code.
        """
        motion, shift = self._motion, self.node_shift
        if motion is None or shift is None or (wanted := motion.new_values(shift)) is None:
            return
        allowed = motion.allowed(wanted)
        self._adopt(self._geometry.basis.on(motion.mesh_at(allowed)), motion.at(allowed), shift.device)
        if not np.array_equal(allowed, wanted):
            with untraced(), torch.inference_mode(shift.is_inference()), torch.no_grad():
                shift.copy_(torch.from_numpy(allowed).to(shift.dtype))

    def _search(self, device: torch.device) -> Search:
        """For the device of the parameters or the queries."""
        if (first := self._buffers.get("_first_ranks_checksum")) is not None:
            require(
                first == self._checksum,
                "this rank has another mesh than the first: build all from the same points",
            )
        if (motion := self._motion) is None:
            return self._geometry.on(device)
        shift: Any = self.node_shift
        if isinstance(shift, nn.Parameter) and not is_recording(shift):
            self.settle_nodes()
        search = self._geometry.on(device)
        if is_recording(shift):
            stale = "node_shift has changed outside an optimiser: call the layer's settle_nodes() first"
            require((on_host(shift) == motion.settled_tensor).all(), stale)
            keep_if_captured(search.locator, search.element, motion.settled_tensor)
        elif not isinstance(shift, nn.Parameter) and (mesh := motion.mesh_for_stand_in(shift)):
            search = search_on(mesh, self._geometry.basis.on(mesh).table, self.outside, device)
        return Search(*search[:-1], motion.positions(shift, device))

    def _look_at(self, x: Tensor) -> None:
        """At queries that have passed their checks."""
        if is_looking(self, x):
            low, high = self._geometry.basis.mesh.bounds.copy()
            look_at(self, x.reshape(-1, self.in_features), low, high, "mesh: build one that covers x")

    def _adopt(self, basis: Any, motion: Motion | None, device: torch.device) -> None:
        self._hold(Geometry(basis, self.outside, device), motion and motion.to(device))

    def _hold(self, geometry: Geometry, motion: Motion | None) -> None:
        self._geometry, self._motion = geometry, motion
        if motion is not None:
            watched().add(self)
        if is_distributed():
            # DistributedDataParallel copies the first rank's buffers, which gives away a mesh that differs.
            first = motion.start if motion else geometry.basis.mesh
            self._checksum = int.from_bytes(checksum(first.points, first.simplices).tolist())
            own = torch.tensor(self._checksum, device=geometry.device)
            self.register_buffer("_first_ranks_checksum", own, persistent=False)

    def _precise(self) -> nn.Parameter | None:
        return self.node_shift

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        super()._apply(fn, recurse)
        device = fn(torch.empty(0, dtype=torch.int64, device=self._geometry.device)).device
        self._adopt(self._geometry.basis, self._motion, device)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """An empty tensor stands for the device, so that `map_location` can change it."""
        state = super().__getstate__()
        geometry, motion = state.pop("_geometry"), state.pop("_motion")
        state |= {
            "_mesh": geometry.basis,
            "_outside": geometry.outside,
            "locator": geometry.search.locator.new_empty(0),
        }
        return state | ({"_start": motion.start, "_settled": motion.settled} if motion else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        pop = vars(self).pop
        basis, device = pop("_mesh"), pop("locator").device
        motion = Motion(pop("_start"), device, pop("_settled")) if self.learn_nodes else None
        self._hold(
            Geometry(as_basis(basis) if isinstance(basis, Mesh) else basis, pop("_outside"), device), motion
        )

    def _geometry_state(self) -> dict[str, Tensor]:
        basis = self.basis
        return mesh_state.entries(basis.mesh, basis.degree, self._motion.start if self._motion else None)

    def _load_geometry(self, state: dict[str, Any], prefix: str, missing: list[str]) -> None:
        if absent := [prefix + name for name in mesh_state.REQUIRED if prefix + name not in state]:
            missing.extend(absent)
            return
        basis, motion, device = self._geometry.basis, self._motion, self._geometry.device
        saved = mesh_state.take(state, prefix, basis.mesh, motion.start if motion else None)
        start = motion.start if motion else basis.mesh
        if not saved.starts_as(start) or saved.degree != basis.degree:
            start = Mesh(saved.start, saved.simplices)
            if start.dim != self.in_features:
                raise ValueError(
                    f"the saved mesh is {start.dim}-D, but this module takes {self.in_features}-D queries"
                )
            basis, motion = self._basis_for(start, saved.degree), motion and Motion(start, device)
        if motion is not None:
            points = start.points if saved.points is None else saved.points
            basis, motion = basis.on(Mesh(points, start.simplices)), motion.at(motion.shift_to(points))
            self._complete_shift(state, prefix, motion, is_exact=saved.points is not None)
        if basis is not self._geometry.basis:
            resize(
                self,
                state,
                prefix,
                lambda name, shape: ((start if name == "node_shift" else basis).n_nodes, *shape[1:]),
            )
            self._adopt(basis, motion, device)

    def _basis_for(self, mesh: Mesh, degree: int) -> Any:
        return Basis(mesh, degree)

    def _complete_shift(self, state: dict[str, Any], prefix: str, motion: Motion, is_exact: bool) -> None:
        own: Any = self.node_shift
        # With `assign=True`, a shift that the state lacks has to land beside the weights.
        beside, key = state.get(prefix + "weight", own), prefix + "node_shift"
        zeros = torch.zeros(
            motion.settled.shape, dtype=own.dtype, device="cpu" if beside.is_meta else beside.device
        )
        saved = state.setdefault(key, zeros)
        if is_exact and saved.itemsize < 4:  # the coordinates have kept the precision that the shift has lost
            state[key] = torch.from_numpy(motion.settled).float().to(saved.device)

    def _after_loading(self) -> None:
        """`assign=True` can change the device."""
        device = next(self.parameters(recurse=False), self._geometry).device
        self._adopt(self._geometry.basis, self._motion, device)
        self.settle_nodes()

    def extra_repr(self) -> str:
        basis = self._geometry.basis
        return (
            f"{basis.mesh if basis.degree == 1 else basis}, outside={self.outside!r}"
            + ", learn_nodes=True" * self.learn_nodes
        )
