"""A module whose nodes can be trained."""

from functools import cache
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._inputs import Floats
from ..kernels.ops.hosts import host_of, moved, on_host
from ..kernels.ops.register import is_recording, keep_if_captured, read, require, untraced
from ..kernels.queries import Outside
from ..meshing import Mesh
from ..meshing.motion import MIN_VOLUME, hold_back, node_units
from .basis import locator_on
from .mesh_module import MeshModule
from .saved import as_bits, checksum, lost


class LearnedNodes(MeshModule):
    """With `learn_nodes`, the parameter `node_shift` [n, d] moves each node in units of its cells' size.

    In those units one learning rate suits every mesh and every part of it, and weight decay draws the nodes
    back to where they started. The mesh in use is the one for `_settled`, the last shift that was checked.
    """

    node_shift: nn.Parameter | None
    _settled: Floats

    def __init__(
        self,
        mesh: Mesh,
        outside: Outside,
        learn_nodes: bool,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        self.learn_nodes = bool(learn_nodes)
        super().__init__(mesh, outside, device)
        dtype = torch.promote_types(dtype or torch.get_default_dtype(), torch.float32)
        shift = (
            nn.Parameter(torch.zeros(mesh.points.shape, device=device, dtype=dtype)) if learn_nodes else None
        )
        self.register_parameter("node_shift", shift)

    @property
    def mesh(self) -> Mesh:
        """The mesh, with the nodes where they are now."""
        self.settle_nodes()
        return self._mesh

    @property
    def nodes(self) -> Tensor:
        """The nodes' positions [n, d] in float64, differentiable if they are learned."""
        if self.node_shift is None:
            return torch.tensor(self._mesh.points, device=self._locator.device)
        return self._geometry(self.node_shift.device)[1]  # type: ignore[return-value]

    def distortion(self) -> Tensor:
        """How far the cells are from their first shapes and sizes: 0 at the start, and steep as one flattens.

        It is the mean over cells of |J|² + |J⁻¹|² - 2d, where J maps a cell's first edges to its new ones.
        Add a small multiple to the loss to keep the mesh well shaped.
        """
        if not self.learn_nodes:
            raise ValueError("distortion needs learn_nodes=True")
        cells = self._solid_cells
        first, now = (nodes[cells[:, 1:]] - nodes[cells[:, :1]] for nodes in (self._frame[0], self.nodes))
        maps = now @ torch.linalg.inv(first)
        penalty = (maps.square() + torch.linalg.inv(maps).square()).sum(
            dim=(1, 2)
        ).mean() - 2 * self.in_features
        return moved(penalty, self.node_shift.device)  # type: ignore[union-attr]

    def reset_parameters(self) -> None:
        if self.node_shift is not None:
            nn.init.zeros_(self.node_shift)

    def settle_nodes(self) -> None:
        """Shorten the nodes' last step where it would crush a cell, and bring the locator up to date.

        Each optimiser step and each eager call does this. Call it yourself only if you change `node_shift`
        by other means and then run compiled code.
        """
        shift = self.node_shift
        if shift is None or (wanted := self._new_shift(shift)) is None:
            return
        allowed = hold_back(self._start, self._units, self._settled, wanted)
        self._mesh, self._settled = self._mesh_for(allowed), allowed
        self._place_moved(shift.device)
        if not np.array_equal(allowed, wanted):
            with untraced(), torch.inference_mode(shift.is_inference()), torch.no_grad():
                shift.copy_(torch.from_numpy(allowed).to(shift.dtype))

    def _geometry(self, device: torch.device) -> tuple[Tensor, Tensor | None]:
        """The locator, and the positions that take the derivatives if they are learned."""
        shift = self.node_shift if self.learn_nodes else None
        if shift is None:
            return self._locator_on(device), None
        if is_recording(shift):
            stale = "node_shift has changed outside an optimiser: call the layer's settle_nodes() first"
            require((on_host(shift) == self._settled_tensor).all(), stale)
            keep_if_captured(locator := self._locator_on(device), self._settled_tensor)
        elif isinstance(shift, nn.Parameter):
            self.settle_nodes()
            locator = self._locator_on(device)
        else:
            locator = locator_on(self._mesh_for_stand_in(shift), self._outside, device)
        start, units = self._frame.to(host_of(device))
        return locator, start + units * on_host(shift)

    def _new_shift(self, shift: Tensor) -> Floats | None:
        """The values of a shift, unless they are those in use."""
        if shift.is_meta:
            return None
        values = read(shift)
        if values.shape != self._settled.shape:
            raise ValueError(f"node_shift must have shape {self._settled.shape}, but has {values.shape}")
        if np.array_equal(values, self._settled):
            return None
        if not np.isfinite(values).all():
            raise ValueError("node_shift is not finite: training has diverged")
        return values

    def _mesh_for(self, shift: Floats) -> Mesh:
        return Mesh(self._start.points + self._units * shift, self._start.simplices)

    def _mesh_for_stand_in(self, shift: Tensor) -> Mesh:
        """`functional_call` passes a tensor that is the caller's, so neither it nor the module may change."""
        wanted = self._new_shift(shift)
        if wanted is None:
            return self._mesh
        if not np.array_equal(hold_back(self._start, self._units, self._settled, wanted), wanted):
            raise ValueError(
                f"this node_shift turns a cell over, or leaves it under {MIN_VOLUME:.0%} of its volume: "
                "take a smaller step"
            )
        return self._mesh_for(wanted)

    def _adopt(self, mesh: Mesh) -> None:
        if self.learn_nodes:
            self._start, self._units, self._settled = mesh, node_units(mesh), np.zeros(mesh.points.shape)
        super()._adopt(mesh)

    def _first_mesh(self) -> Mesh:
        return self._start if self.learn_nodes else self._mesh

    def _place(self, device: torch.device) -> None:
        device = host_of(device)
        if not self.learn_nodes:
            super()._place(device)
            return
        _watched().add(self)
        with untraced():
            self._frame = torch.from_numpy(np.stack([self._start.points, self._units])).to(device)
            self._solid_cells = torch.from_numpy(self._start.simplices[~self._start._shapes.flat]).to(device)
        self._place_moved(device)

    def _place_moved(self, device: torch.device) -> None:
        super()._place(device)
        with untraced():
            self._settled_tensor = torch.from_numpy(self._settled).to(host_of(device))

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        shift = self.node_shift

        def keeping_geometry(tensor: Tensor) -> Tensor:
            result = fn(tensor)
            is_geometry = shift is not None and (tensor is shift or tensor is shift.grad)
            return tensor.to(result.device) if is_geometry and result.itemsize < 4 else result

        return super()._apply(keeping_geometry, recurse)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self.settle_nodes()
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.learn_nodes:
            destination[prefix + "start_point_bits"] = as_bits(self._start.points)
            destination[prefix + "start_checksum"] = checksum(self._start.points, self._start.simplices)

    def _load_geometry(self, state: dict[str, Any], prefix: str) -> None:
        if not self.learn_nodes:
            super()._load_geometry(state, prefix)
            return
        # The state of a layer with fixed nodes is a start.
        which, key = "start" if prefix + "start_point_bits" in state else "mesh", prefix + "node_shift"
        if (start := self._saved_mesh(state, prefix, which, self._start)) is None:
            raise lost(f"{prefix}{which}_point_bits")
        first, simplices = start
        # In an average of states, only the shift tells where the nodes are.
        current = self._saved_mesh(state, prefix, "mesh", self._mesh) if which == "start" else start
        points = current[0] if current else first
        for name in ("start_point_bits", "start_checksum"):
            state.pop(prefix + name, None)
        # With `assign=True`, a shift that the state lacks has to land beside the weights.
        beside: Any = state.get(prefix + "weight", self.node_shift)
        device = "cpu" if beside.is_meta else beside.device
        saved = state.setdefault(key, torch.zeros(points.shape, dtype=self.node_shift.dtype, device=device))  # type: ignore[union-attr]
        self._load_mesh(first, simplices, state, prefix)
        shift = np.divide(points - first, self._units, np.zeros(points.shape), where=self._units > 0)
        if current and saved.itemsize < 4:  # the coordinates have kept the precision that the shift has lost
            state[key] = torch.from_numpy(shift).float().to(saved.device)
        self._mesh, self._settled = Mesh(points, simplices), shift

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self.settle_nodes()

    def extra_repr(self) -> str:
        return super().extra_repr() + ", learn_nodes=True" * self.learn_nodes


@cache
def _watched() -> WeakSet[LearnedNodes]:
    """The modules that settle after each step of an optimiser that holds their shift."""
    modules: WeakSet[LearnedNodes] = WeakSet()

    @torch.compiler.disable
    def settle(optimiser: torch.optim.Optimizer, *_: Any) -> None:
        if modules:
            stepped = {id(parameter) for group in optimiser.param_groups for parameter in group["params"]}
            for module in list(modules):
                if id(module.node_shift) in stepped:
                    module.settle_nodes()

    register_optimizer_step_post_hook(settle)
    return modules
