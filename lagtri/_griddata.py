"""SciPy's `griddata`, for arrays and tensors."""

import math
from importlib import import_module
from typing import Any

import numpy as np

from .interpolation import as_operand, interpolate
from .meshing import DelaunayMesh, delaunay
from .meshing.inputs import as_array, is_tensor


def griddata(
    points: Any, values: Any, xi: Any, method: str = "linear", fill_value: Any = np.nan, rescale: bool = False
) -> Any:
    """Interpolate scattered data linearly, as `scipy.interpolate.griddata` does.

    Args:
        points: [n, d], or a tuple of d arrays [n].
        values: [n, ...], real or complex.
        xi: [..., d], or a tuple of d arrays that broadcast together.
        method: "linear". SciPy's other methods are handed to SciPy, for arrays only.
        fill_value: the result outside the convex hull of the points.
        rescale: triangulate with each axis scaled to its range.

    Returns:
        A float64 or complex128 array; or, if any input is a tensor, a tensor in the dtype of `values` that is
        differentiable by `values`, `xi` and `points`.
    """
    given = [part for item in (values, xi, points) for part in (item if isinstance(item, tuple) else [item])]
    tensor = next(filter(is_tensor, given), None)
    if method != "linear":
        if tensor is not None:
            raise ValueError(f'tensors can be interpolated by method="linear" only, not {method!r}')
        return import_module("scipy.interpolate").griddata(points, values, xi, method, fill_value, rescale)
    xp: Any = np if tensor is None else import_module("torch")
    if tensor is not None and xp.compiler.is_dynamo_compiling():  # it cannot trace a triangulation
        return xp.compiler.disable(griddata)(points, values, xi, method, fill_value, rescale)

    sites = _coordinates(points, "points")
    positions = import_module("lagtri.kernels.ops.register").read(sites) if is_tensor(sites) else sites
    mesh = delaunay(positions, rescale=rescale or None)
    queries = _coordinates(xi, "xi")
    stacked = isinstance(xi, tuple) and len(xi) > 1
    if mesh.dim == 1 and not stacked:
        queries = queries[..., None]
    elif not stacked and queries.ndim == 1 and len(queries) % mesh.dim == 0:
        queries = queries.reshape(-1, mesh.dim)
    queries = as_operand(queries, "xi", tensor)
    if queries.shape[-1:] != (mesh.dim,):
        raise ValueError(f"xi must have shape [..., {mesh.dim}] like points, but has {tuple(queries.shape)}")

    is_complex = values.is_complex() if is_tensor(values) else np.iscomplexobj(values)
    if is_complex:
        values = values if is_tensor(values) else as_array(values)
        values = (xp if is_tensor(values) else np).stack([values.real, values.imag], -1)
    values = as_operand(values, "values", tensor)
    if values.shape[:1] != (len(sites),):
        raise ValueError(f"there are {len(sites):,} points, but values has shape {tuple(values.shape)}")
    nodal = _average_repeats(mesh, values.astype(np.float64) if tensor is None else values)

    out: Any
    if is_tensor(sites):
        from .nn import basis

        nodes = _average_repeats(mesh, sites.reshape(-1, mesh.dim))
        table = nodal.reshape(mesh.n_nodes, math.prod(nodal.shape[1:]))
        basis.check_tensor(table, "values")
        locator = basis.locator_on(mesh, "nan", table.device)
        out = basis.evaluate(locator, nodes.to(table.device), mesh.dim, table, queries, "nan")
        out = out.reshape(queries.shape[:-1] + nodal.shape[1:])
    else:
        out = interpolate(mesh, nodal, queries, "nan")
    if is_complex:
        out = out.view(np.complex128)[..., 0] if tensor is None else xp.view_as_complex(out)
    if fill_value == fill_value:
        outside = interpolate(mesh, np.ones(mesh.n_nodes), queries, "zero") == 0
        out = xp.where(outside[(..., *[None] * (out.ndim - outside.ndim))], fill_value, out)
    return out


def _coordinates(data: Any, name: str) -> Any:
    """Floats, as a tensor only if some part is one. The parts of a tuple are stacked on a last axis."""
    parts = data if isinstance(data, tuple) else (data,)
    tensor = next(filter(is_tensor, parts), None)
    floats = [as_operand(part, name, tensor) for part in parts]
    if tensor is None:
        return floats[0] if len(floats) == 1 else np.stack(np.broadcast_arrays(*floats), -1)
    import torch

    floats = [part if part.is_floating_point() else part.double() for part in floats]
    return floats[0] if len(floats) == 1 else torch.stack(torch.broadcast_tensors(*floats), -1)


def _average_repeats(mesh: DelaunayMesh, values: Any) -> Any:
    """Nodal values [n, ...] from one row per input point."""
    if len(values) == mesh.n_nodes:
        return values
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    counts = np.bincount(mesh.node_of_input)[:, None]
    if is_tensor(values):
        torch = import_module("torch")
        nodes, divisors = (torch.tensor(array, device=rows.device) for array in (mesh.node_of_input, counts))
        exact = rows.to(torch.promote_types(rows.dtype, torch.float32))
        means = exact.new_zeros((mesh.n_nodes, rows.shape[1])).index_add(0, nodes, exact) / divisors
        means = means.to(rows.dtype)
    else:
        means = np.zeros((mesh.n_nodes, rows.shape[1]))
        np.add.at(means, mesh.node_of_input, rows)
        means /= counts
    return means.reshape(mesh.n_nodes, *values.shape[1:])
