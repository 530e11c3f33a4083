"""The basis on tensors: validation and batch shapes round the operators."""

from functools import cache
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from torch import Tensor

from ..kernels import ops
from ..kernels.locator import layout
from ..kernels.locator.build import locator_of
from ..kernels.ops.hosts import host_of
from ..kernels.ops.register import at_static_address, runs_while_compiling, untraced
from ..kernels.queries import Outside, check_shape, rule_for
from ..meshing.mesh import LIVING, Mesh
from .shared import as_rows, check_device, check_tensor

_copies: "WeakKeyDictionary[Mesh, WeakValueDictionary[tuple, Tensor]]" = WeakKeyDictionary()


@cache
def _locator_name(rule: int, device: torch.device) -> str:
    return f"_locator_{rule}_{device.type}_{device.index}"


def shared_locator(mesh: Mesh, outside: Outside, device: torch.device) -> Tensor:
    """The mesh's locator for a device. The copy there is freed with the last of those who hold it."""
    rule, device = rule_for(outside), host_of(device)
    copies = _copies.setdefault(mesh, WeakValueDictionary())
    if (locator := copies.get(key := (rule == layout.NEAREST, device))) is None:
        with untraced():
            locator = copies[key] = at_static_address(torch.from_numpy(locator_of(mesh, rule)).to(device))
    return locator


@runs_while_compiling
def _attach_locator(mesh_id: int, outside: Outside, device: torch.device) -> str:
    """The name of the mesh's attribute that holds the locator. Compiled code can read that, but no cache."""
    mesh, name = LIVING[mesh_id], _locator_name(rule_for(outside), device)
    if name not in vars(mesh):
        vars(mesh)[name] = shared_locator(mesh, outside, device)
    return name


def locator_on(mesh: Mesh, outside: Outside, device: torch.device) -> Tensor:
    """The mesh's locator for a rule, copied once to the device of some tensor and kept with the mesh."""
    return getattr(mesh, _attach_locator(id(mesh), outside, device))


def _query_rows(locator: Tensor, dim: int, x: Tensor) -> Tensor:
    check_tensor(x, "x")
    check_shape(x.shape, dim)
    check_device(x, locator, "the mesh and its values")
    rows = as_rows(x, dim)
    return rows.float() if x.itemsize == 2 else rows


def pairs(
    locator: Tensor, nodes: Tensor | None, dim: int, x: Tensor, outside: Outside
) -> tuple[Tensor, Tensor]:
    """Index (-1 where there is no node) and weight [q, d + 1] of queries [..., d], flattened."""
    _, weight, index, _ = ops.locate(locator, _query_rows(locator, dim, x), rule_for(outside), None, nodes)
    return index, weight.to(x.dtype) if x.itemsize == 2 else weight


def evaluate(
    locator: Tensor,
    nodes: Tensor | None,
    dim: int,
    table: Tensor,
    x: Tensor,
    outside: Outside,
    sparse: bool = False,
) -> Tensor:
    """Rows of table [n, c] blended at queries [..., d]: [..., c]. Derivatives also reach `nodes` [n, d]."""
    rows, rule = _query_rows(locator, dim, x), rule_for(outside)
    if sparse and table.requires_grad and torch.is_grad_enabled():
        _, weight, index, _ = ops.locate(locator, rows, rule, table.new_empty((0, 0)), nodes)
        out = _blend_sparsely(index, weight, table)
    else:
        out = ops.interpolate(locator, rows, rule, table, nodes)
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], table.shape[1])


def _blend_sparsely(index: Tensor, weight: Tensor, table: Tensor) -> Tensor:
    """A blend whose gradient to the table is sparse, with one row for each node in use."""
    used, compact = torch.unique(torch.cat([index.new_full((1,), -1), index.flatten()]), return_inverse=True)
    rows = torch.nn.functional.embedding(used[1:], table, sparse=True)
    return ops.blend((compact[1:] - 1).int().view_as(index), weight, rows)
