"""The basis on tensors: validation and batch shapes round the operators."""

import math
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..kernels import ops
from ..kernels.locator.build import locator_of
from ..kernels.queries import Outside, check_shape, refuse_outside, rule_for
from ..meshing import Mesh

_copies: WeakKeyDictionary[Mesh, dict[tuple[torch.device, int], Tensor]] = WeakKeyDictionary()


def locator_on(mesh: Mesh, outside: Outside, device: torch.device) -> Tensor:
    """The mesh's locator for a rule, copied to a device once."""
    locator, copies = locator_of(mesh, rule_for(outside)), _copies.setdefault(mesh, {})
    key = device, len(locator)  # one that has the boundary's faces is longer
    if key not in copies:
        with torch.inference_mode(False):  # later calls may need to save it for backward
            copy = torch.from_numpy(locator).to(device)
        if type(copy) is not Tensor:  # a stand-in from tracing must not outlive it
            return copy
        copies[key] = copy
    return copies[key]


def check_tensor(tensor: Tensor, name: str) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}: use torch.as_tensor({name})")
    if tensor.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"{name} must have dtype float32 or float64, but has {tensor.dtype}")
    if not (tensor.is_cpu or tensor.is_cuda or tensor.is_meta):
        raise ValueError(f"{name} is on device {tensor.device}, but lagtri runs on cpu and cuda")


def _query_rows(locator: Tensor, dim: int, x: Tensor) -> Tensor:
    check_tensor(x, "x")
    check_shape(x.shape, dim)
    if x.device != locator.device:
        raise ValueError(
            f"x is on device {x.device}, but the mesh and its values are on {locator.device}: "
            "move one of them with .to()"
        )
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), dim)


def pairs(
    locator: Tensor, dim: int, x: Tensor, outside: Outside, dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """Index (-1 where there is no node) and weight [q, d + 1] of queries [..., d], flattened."""
    rows = _query_rows(locator, dim, x)
    place, index, weight = ops.locate(locator, rows, rule_for(outside), dtype or x.dtype)
    if outside == "raise":
        refuse_outside(place, rows)
    return index, weight


def evaluate(locator: Tensor, dim: int, table: Tensor, x: Tensor, outside: Outside) -> Tensor:
    """Rows of table [n, c] blended at queries [..., d]: [..., c]."""
    if outside == "raise":
        out = ops.blend(*pairs(locator, dim, x, outside, table.dtype), table)
    else:
        out = ops.interpolate(locator, _query_rows(locator, dim, x), rule_for(outside), table)
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], table.shape[1])


def evaluate_on_moving_nodes(mesh: Mesh, nodes: Tensor, values: Tensor, x: Tensor) -> Tensor:
    """Values [n, ...] at queries [..., d], NaN outside, differentiable by the mesh's nodes [n, d]."""
    check_tensor(values, "values")
    index, weight = pairs(locator_on(mesh, "nan", values.device), mesh.dim, x.detach(), "nan", values.dtype)
    inside = index[:, 0] >= 0
    corners = nodes.double()[index[inside]]
    offsets = x.reshape(-1, mesh.dim)[inside] - corners[:, 0]
    solved = torch.linalg.solve((corners[:, 1:] - corners[:, :1]).mT, offsets[..., None])[..., 0]
    # The kernel's weights keep their values and take on the derivatives of the solve.
    change = (solved - solved.detach()).to(weight.dtype)
    weight = weight.index_put(
        (inside,), torch.cat([-change.sum(1, keepdim=True), change], 1), accumulate=True
    )
    table = values.reshape(mesh.n_nodes, math.prod(values.shape[1:]))
    return ops.blend(index, weight, table).reshape(x.shape[:-1] + values.shape[1:])
