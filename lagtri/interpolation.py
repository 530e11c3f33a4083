"""Interpolation of nodal values, for arrays and tensors. Arrays alone never load torch.

The imports for tensors stand inside the functions, since `torch.compile` cannot trace a lazy import.
"""

import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs import as_array, as_floats, is_tensor
from .kernels import arrays
from .kernels.queries import Outside, check_shape
from .meshing import Mesh
from .meshing.mesh import check_mesh

if TYPE_CHECKING:
    from torch import Tensor


@overload
def interpolate(mesh: Mesh, values: "Tensor", x: ArrayLike, outside: Outside = ...) -> "Tensor": ...
@overload
def interpolate(mesh: Mesh, values: ArrayLike, x: "Tensor", outside: Outside = ...) -> "Tensor": ...
@overload
def interpolate(mesh: Mesh, values: ArrayLike, x: ArrayLike, outside: Outside = ...) -> NDArray: ...
def interpolate(mesh: Mesh, values: Any, x: Any, outside: Outside = "nearest") -> Any:
    """The piecewise linear function with the given values at the nodes, at `x`.

    Args:
        mesh: the mesh, with n nodes in d dimensions.
        values: [n, *channels].
        x: queries [*batch, d]. A NaN query gives NaN in its own row.
        outside: what a query outside the mesh gets: the value at the "nearest" point of the mesh, "zero",
            "nan", or "raise" for a ValueError.

    Returns:
        [*batch, *channels] in the dtype of `values`: a tensor, differentiable by `values` and `x`, if either
        is a tensor, and else a NumPy array.
    """
    check_mesh(mesh)
    tensor = values if is_tensor(values) else x if is_tensor(x) else None
    values, x = as_operand(values, "values", tensor), as_operand(x, "x", tensor)
    if values.shape[:1] != (mesh.n_nodes,):
        raise ValueError(
            f"values must have shape [{mesh.n_nodes}, ...], one row per node, but has {tuple(values.shape)}"
        )
    table = values if values.ndim == 2 else values.reshape(mesh.n_nodes, math.prod(values.shape[1:]))
    if tensor is None:
        check_shape(x.shape, mesh.dim)
        out: Any = arrays.interpolate(mesh, table, x.reshape(-1, mesh.dim), outside)
    else:
        from .nn import basis

        basis.check_tensor(table, "values")
        out = basis.evaluate(basis.locator_on(mesh, outside, table.device), None, mesh.dim, table, x, outside)
    shape = x.shape[:-1] + values.shape[1:]
    return out if out.shape == shape else out.reshape(shape)


def as_operand(data: Any, name: str, tensor: "Tensor | None") -> Any:
    """Tensors stay; the rest becomes float32 or float64, and moves to `tensor` if there is one."""
    if is_tensor(data):
        return data
    array = as_array(data)
    if not (array.dtype in (np.float32, np.float64) and array.flags.aligned):
        array = np.require(as_floats(array, name), requirements="A")
    if tensor is None:
        return array
    import torch

    from .kernels.ops.hosts import host_of

    return torch.from_numpy(array.copy()).to(host_of(tensor.device))
