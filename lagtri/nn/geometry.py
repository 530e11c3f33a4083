"""What the operators need of a basis, on a device."""

from functools import cache
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from ..kernels.locator.element import ElementTable
from ..kernels.locator.resident import LIVING, Resident
from ..kernels.ops.hosts import host_of
from ..kernels.ops.register import at_static_address, runs_while_compiling, untraced
from ..kernels.queries import Outside, rule_for
from ..meshing import Mesh


class Search(NamedTuple):
    """The operands that lead from queries [q, dim] to their pairs. The kernels trust them."""

    locator: Tensor
    element: Tensor | None
    dim: int
    rule: int
    nodes: Tensor | None = None  # the positions [n, dim] that take derivatives


def _upload(array: NDArray, device: torch.device) -> Tensor:
    with untraced():
        return at_static_address(torch.from_numpy(array).to(device))


@cache
def _name_of_copy(rule: int, device: torch.device) -> str:
    return f"kept_{rule}_{device.type}_{device.index}"


@runs_while_compiling
def _keep(number: int, rule: int, device: torch.device) -> str:
    array, name = LIVING[number], _name_of_copy(rule, device)
    if name not in vars(array):
        array.keep(name, array.copy_on(host_of(device), rule, _upload))
    return name


def _kept(array: Resident, rule: int, device: torch.device) -> Tensor:
    return getattr(array, _keep(id(array), rule, device))


def search_on(
    mesh: Mesh,
    table: ElementTable | None,
    outside: Outside,
    device: torch.device,
    nodes: Tensor | None = None,
) -> Search:
    """For the device of some tensor. The copies there stay for as long as the mesh and its basis do."""
    rule = rule_for(outside)
    element = None if table is None else _kept(table, rule, device)
    return Search(_kept(mesh.locator, rule, device), element, mesh.dim, rule, nodes)


class Geometry:
    """A layer's basis and rule, with copies on its device that are freed with it. It never changes."""

    def __init__(self, basis: Any, outside: Outside, device: torch.device) -> None:
        rule, device = rule_for(outside), host_of(device)
        locator, element = (
            part and part.copy_on(device, rule, _upload) for part in (basis.mesh.locator, basis.table)
        )
        self.basis, self.outside, self.device = basis, outside, device
        self.search = Search(locator, element, basis.mesh.dim, rule)

    def on(self, device: torch.device) -> Search:
        """Parameters also change device without `.to()`, as in `functional_call` and `DataParallel`."""
        if device == self.device or host_of(device) == self.device:
            return self.search
        return search_on(self.basis.mesh, self.basis.table, self.outside, device)
