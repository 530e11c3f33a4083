"""Interpolation of nodal values, for arrays and tensors. Arrays alone never load torch.

The imports for tensors stand inside the functions, since `torch.compile` cannot trace a lazy import.
"""

import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs import as_float_array, is_tensor
from .elements.basis import Basis, check_basis, check_rows
from .kernels import arrays, cpu
from .kernels.locator.element import ElementTable
from .kernels.queries import Outside, check_shape
from .meshing import Mesh

if TYPE_CHECKING:
    from torch import Tensor


@overload
def interpolate(
    mesh: Mesh | Basis, values: "Tensor", x: ArrayLike, outside: Outside = ..., *, batched: bool = ...
) -> "Tensor": ...
@overload
def interpolate(
    mesh: Mesh | Basis, values: ArrayLike, x: "Tensor", outside: Outside = ..., *, batched: bool = ...
) -> "Tensor": ...
@overload
def interpolate(
    mesh: Mesh | Basis, values: ArrayLike, x: ArrayLike, outside: Outside = ..., *, batched: bool = ...
) -> NDArray: ...
def interpolate(
    mesh: Mesh | Basis, values: Any, x: Any, outside: Outside = "nearest", *, batched: bool = False
) -> Any:
    """The piecewise polynomial with the given values at the nodes, at `x`.

    Args:
        mesh: a `Basis` with n nodes in d dimensions, or a mesh for the piecewise linear function.
        values: [n, *channels].
        x: queries [*queries, d]. A NaN query gives NaN in its own row.
        outside: what a query outside the mesh gets: the value at the "nearest" point of the mesh, that of the
            nearest cell's function continued ("linear"), "zero", "nan", or "raise" for a ValueError.
        batched: values are B fields [B, n, *channels], and the result is [B, *queries, *channels]. x is
            [B, *queries, d]; or, if all fields share it, [1, *queries, d] or [q, d].

    Returns:
        [*queries, *channels] in the dtype of `values`: a tensor, differentiable by `values` and `x`, if
        either is a tensor, and else a NumPy array.
    """
    check_basis(mesh)
    tensor = values if is_tensor(values) else x if is_tensor(x) else None
    values, x = as_operand(values, "values", tensor), as_operand(x, "x", tensor)
    geometry = (mesh.mesh, mesh.table) if isinstance(mesh, Basis) else (mesh, None)
    if batched:
        check_rows(mesh, values.shape, axis=1)
        return _evaluate_batch(*geometry, values, x, outside)
    check_rows(mesh, values.shape, hint=". For a batch of fields [B, n, ...], pass batched=True")
    return evaluate(*geometry, values, x, outside)


def evaluate(
    mesh: Mesh, element: ElementTable | None, values: Any, x: Any, outside: Outside, nodes: Any = None
) -> Any:
    """`interpolate` on operands of one kind. Derivatives also reach a tensor of the mesh's `nodes` [n, d]."""
    table = values if values.ndim == 2 else values.reshape(len(values), math.prod(values.shape[1:]))
    if isinstance(table, np.ndarray):
        check_shape(x.shape, mesh.dim)
        out: Any = arrays.interpolate(mesh.locator, element, table, x.reshape(-1, mesh.dim), outside)
    else:
        from .nn import evaluation

        out = evaluation.evaluate(evaluation.search_for(table, mesh, element, outside, nodes), table, x)
    shape = x.shape[:-1] + values.shape[1:]
    return out if out.shape == shape else out.reshape(shape)


def _evaluate_batch(mesh: Mesh, element: ElementTable | None, values: Any, x: Any, outside: Outside) -> Any:
    (size, n_nodes, *channels), width = values.shape, math.prod(values.shape[2:])
    check_shape(x.shape, mesh.dim)
    x = x if x.ndim > 2 else x[None]
    if len(x) not in (1, size):
        raise ValueError(
            f"x must have shape [{size}, ..., {mesh.dim}] for {size} fields, or [1, ..., {mesh.dim}] or "
            f"[q, {mesh.dim}] if they share it, but has {tuple(x.shape)}"
        )
    shape, count = (size, *x.shape[1:-1], *channels), math.prod(x.shape[1:-1])
    if len(x) == 1:  # one search serves all fields, as channels
        out = evaluate(mesh, element, values.swapaxes(0, 1), x.reshape(count, mesh.dim), outside).swapaxes(
            0, 1
        )
        return (out.contiguous() if is_tensor(out) else np.ascontiguousarray(out)).reshape(shape)
    if size * n_nodes >= 2**31:
        raise ValueError(f"{size:,} fields of {n_nodes:,} nodes pass the limit of 2^31 rows")
    table = values.reshape(size * n_nodes, width)
    if isinstance(table, np.ndarray):
        index, weight = arrays.pairs(mesh.locator, element, x.reshape(-1, mesh.dim), outside, table.dtype)
        members = index.reshape(size, count * index.shape[1])
        members += (members >= 0) * (n_nodes * np.arange(size, dtype=np.int32)[:, None])
        return cpu.blend(index, weight, np.ascontiguousarray(table)).reshape(shape)
    from .kernels.ops import batching, blend
    from .nn import evaluation

    found, shares = evaluation.pairs(evaluation.search_for(table, mesh, element, outside), x, table)
    return blend(
        batching.into_stacked(found.unflatten(0, (size, count)), 0, size, n_nodes), shares, table
    ).reshape(shape)


def as_operand(data: Any, name: str, tensor: "Tensor | None") -> Any:
    """Tensors stay; the rest becomes float32 or float64, and moves to `tensor` if there is one."""
    if is_tensor(data):
        return data
    array = as_float_array(data, name)
    if tensor is None:
        return array
    import torch

    from .kernels.ops.hosts import host_of

    return torch.from_numpy(array.copy()).to(host_of(tensor.device))
