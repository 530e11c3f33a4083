"""How a layer's parameter `node_shift` [n, d] moves the nodes of its mesh.

The shift is in units of each node's cells. So one learning rate suits every mesh and every part of it, and
weight decay draws the nodes back to where they started.
"""

import copy
from functools import cache
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._inputs import Floats
from ..kernels.ops.hosts import host_of, on_host
from ..kernels.ops.register import read, untraced
from ..meshing import Mesh
from ..meshing.motion import MIN_VOLUME, hold_back, node_units


class Motion:
    """The mesh at the `start`, and `settled`: the last shift that was checked. It never changes."""

    def __init__(self, start: Mesh, device: torch.device, settled: Floats | None = None) -> None:
        self.start, self.units, self.device = start, node_units(start), host_of(device)
        with untraced():
            self._frame = torch.from_numpy(np.stack([start.points, self.units])).to(self.device)
            self._solid_cells = torch.from_numpy(start.simplices[~start.is_flat]).to(self.device)
        self._settle(np.zeros(start.points.shape) if settled is None else settled)

    def _settle(self, shift: Floats) -> None:
        with untraced():
            self.settled, self.settled_tensor = shift, torch.from_numpy(shift).to(self.device)

    def at(self, shift: Floats) -> "Motion":
        (moved := copy.copy(self))._settle(shift)
        return moved

    def to(self, device: torch.device) -> "Motion":
        return self if host_of(device) == self.device else Motion(self.start, device, self.settled)

    def mesh_at(self, shift: Floats) -> Mesh:
        return Mesh(self.start.points + self.units * shift, self.start.simplices)

    def shift_to(self, points: Floats) -> Floats:
        return np.divide(points - self.start.points, self.units, np.zeros(points.shape), where=self.units > 0)

    def positions(self, shift: Tensor, device: torch.device) -> Tensor:
        start, units = self._frame.to(host_of(device))
        return start + units * on_host(shift)

    def new_values(self, shift: Tensor) -> Floats | None:
        """The values of a shift, unless they are the settled ones."""
        if shift.is_meta:
            return None
        values = read(shift)
        if values.shape != self.settled.shape:
            raise ValueError(f"node_shift must have shape {self.settled.shape}, but has {values.shape}")
        if np.array_equal(values, self.settled):
            return None
        if not np.isfinite(values).all():
            raise ValueError("node_shift is not finite: training has diverged")
        return values

    def allowed(self, wanted: Floats) -> Floats:
        """The step to a shift, shortened where it would crush a cell."""
        return hold_back(self.start, self.units, self.settled, wanted)

    def mesh_for_stand_in(self, shift: Tensor) -> Mesh | None:
        """None for the settled mesh. The tensor is that of `functional_call`, so it may not be changed."""
        if (wanted := self.new_values(shift)) is None:
            return None
        if not np.array_equal(self.allowed(wanted), wanted):
            raise ValueError(
                f"this node_shift turns a cell over, or leaves it under {MIN_VOLUME:.0%} of its volume: "
                "take a smaller step"
            )
        return self.mesh_at(wanted)

    def distortion(self, positions: Tensor) -> Tensor:
        cells = self._solid_cells
        first, now = (nodes[cells[:, 1:]] - nodes[cells[:, :1]] for nodes in (self._frame[0], positions))
        maps = now @ torch.linalg.inv(first)
        return (maps.square() + torch.linalg.inv(maps).square()).sum(dim=(1, 2)).mean() - 2 * self.start.dim


@cache
def watched() -> WeakSet:
    """The modules that settle after each step of an optimiser that holds their shift."""
    modules: WeakSet = WeakSet()

    @torch.compiler.disable
    def settle(optimiser: torch.optim.Optimizer, *_: Any) -> None:
        if modules:
            stepped = {id(parameter) for group in optimiser.param_groups for parameter in group["params"]}
            for module in list(modules):
                if id(module.node_shift) in stepped:
                    module.settle_nodes()

    register_optimizer_step_post_hook(settle)
    return modules
