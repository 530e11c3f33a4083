"""Carry values from one basis to another."""

__lazy_modules__ = ["scipy.sparse", "scipy.sparse.linalg"]

import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import cg

from .._inputs import Floats, Ints, as_floats, is_tensor
from .._interrupts import stoppable
from ..kernels import arrays, cpu
from ..meshing.quadrature import simplex_rule
from . import overlap

if TYPE_CHECKING:
    from .basis import Basis


def transfer(source: "Basis", values: Any, target: "Basis", conservative: bool) -> Any:
    if target.dim != source.dim:
        raise ValueError(f"the target is {target.dim}-D, but this basis is {source.dim}-D")
    if not conservative:
        return _blended(values, *_at_nodes(source, target))
    if source.dim > overlap.MAX_DIM:
        raise ValueError(
            f"a conservative transfer takes up to {overlap.MAX_DIM} dimensions, not {source.dim}"
        )
    if is_tensor(values) and values.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError(
            "values requires a gradient, but a conservative transfer gives none: pass it detached"
        )
    table = as_floats(_checked(values), "values")
    if not np.isfinite(table).all():
        raise ValueError("a conservative transfer needs finite values, since each has a say in all results")
    projected = _project(source, table.reshape(len(table), math.prod(table.shape[1:])), target)
    projected = projected.reshape(target.n_nodes, *table.shape[1:])
    return values.new_tensor(projected) if is_tensor(values) else projected


def to_refined(coarse: "Basis", values: Any, fine: "Basis") -> Any:
    index, weight = _at_nodes(coarse, fine)
    # Along a slit two nodes share a place, so a boundary node takes the cell that its own was cut from.
    cells, slots = np.nonzero(fine.on_boundary[fine.cells])
    nodes, mesh = fine.cells[cells, slots], coarse.mesh
    homes = mesh.locate(fine.mesh.points[fine.mesh.simplices[cells]].mean(axis=1))[0]
    nodes, homes = nodes[homes >= 0], homes[homes >= 0]
    offsets = fine.points[nodes] - mesh.points[mesh.simplices[homes, 0]]
    linear = np.einsum("tkd,td->tk", mesh.weight_gradients()[homes], offsets) + np.eye(mesh.dim + 1)[0]
    index[nodes], weight[nodes] = coarse.cells[homes], coarse.element.values(linear)
    return _blended(values, index, weight)


def _at_nodes(source: "Basis", target: "Basis") -> tuple[Ints, Floats]:
    return arrays.pairs(source.mesh.locator, source.table, target.points, "nearest")


def _checked(values: Any) -> Any:
    if is_tensor(values) and not values.is_floating_point():
        raise TypeError(f"values must have a floating dtype, but has {values.dtype}")
    return values


def _blended(values: Any, index: Ints, weight: Floats) -> Any:
    """Of values [n, ...]. Plain indexing serves tensors on every device, with their gradients."""
    shape = len(index), *np.shape(values)[1:]
    if not is_tensor(_checked(values)):
        return cpu.blend(index, weight, as_floats(values, "values").reshape(len(values), -1)).reshape(shape)
    torch = sys.modules["torch"]
    table = values.reshape(len(values), -1).to(torch.promote_types(values.dtype, torch.float32))
    nodes = torch.tensor(np.where(index < 0, index[:, :1], index).T, device=table.device)
    terms = (
        table[rows] * shares[:, None] for rows, shares in zip(nodes, table.new_tensor(weight.T), strict=True)
    )
    return sum(terms, next(terms)).to(values.dtype).reshape(shape)


@stoppable
def _project(source: "Basis", table: Floats, target: "Basis") -> Floats:
    """The values at the target's nodes, plus the L2 projection of what those miss in the shared region."""
    start = cpu.blend(*_at_nodes(source, target), table)
    points, shares = simplex_rule(source.dim, target.degree + max(source.degree, target.degree))
    spread, moments = np.kron(points, np.eye(source.dim + 1)).T, np.zeros(start.shape)
    for cells, corners, volumes in overlap.shared_pieces(source.mesh, target.mesh):
        ours, theirs = (
            (
                basis.cells[own].astype(np.int32).repeat(len(points), axis=0),
                basis.element.values((weights.reshape(len(own), -1) @ spread).reshape(-1, source.dim + 1)),
            )
            for basis, own, weights in zip((source, target), cells, corners, strict=True)
        )
        misses = (cpu.blend(*ours, table) - cpu.blend(*theirs, start)) * np.outer(volumes, shares).reshape(
            -1, 1
        )
        # A batch touches few nodes, so it is summed on those alone.
        nodes, compact = np.unique(target.cells[cells[1]], return_inverse=True)
        moments[nodes] += cpu.scatter(
            compact.astype(np.int32).repeat(len(points), axis=0), theirs[1], misses, len(nodes)
        )
    mass = target.mass()
    scaling = diags_array(1 / np.where(mass.diagonal() > 0, mass.diagonal(), 1) ** 0.5)
    mass = scaling @ mass @ scaling  # which leaves it well conditioned on any mesh
    for channel, column in enumerate((scaling @ moments).T):
        start[:, channel] += scaling @ cg(mass, column, rtol=1e-13)[0]
    return start
