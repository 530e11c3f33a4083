"""SciPy's `griddata`, for arrays and tensors. As in interpolation.py, torch is imported where it is used."""

__lazy_modules__ = ["scipy.interpolate"]

import math
from importlib import import_module
from typing import Any

import numpy as np
import scipy.interpolate

from ._inputs import Ints, as_array, as_points, check_choice, is_tensor
from ._interrupts import stoppable
from .interpolation import as_operand, interpolate
from .meshing import delaunay
from .meshing.duplicates import lexical_order, number_points
from .meshing.extent import axis_scales, bounding_box


def griddata(
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    fill_value: Any = np.nan,
    rescale: bool | None = None,
) -> Any:
    """Interpolate scattered data linearly, as `scipy.interpolate.griddata` does.

    Args:
        points: [n, d], or a tuple of d arrays [n].
        values: [n, ...], real or complex. One that is masked or NaN gives NaN where it has a say.
        xi: [..., d], or a tuple of d arrays that broadcast together.
        method: "linear". SciPy's other methods are handed to SciPy, for arrays only.
        fill_value: the result outside the convex hull of the points.
        rescale: triangulate with each axis scaled to its range. By default only if the ranges differ more
            than 10,000-fold, as those of different units do.

    Returns:
        A float64 or complex128 array; or, if any input is a tensor, a tensor in the dtype of `values` that is
        differentiable by `values`, `xi` and `points`.
    """
    given = [part for item in (values, xi, points) for part in (item if isinstance(item, tuple) else [item])]
    tensor = next(filter(is_tensor, given), None)
    check_choice(method, "method", ("linear", "nearest", "cubic"))
    if method != "linear":
        if tensor is not None:
            raise ValueError(f'tensors can be interpolated by method="linear" only, not {method!r}')
        return _by_scipy(points, values, xi, method, fill_value, rescale)
    xp: Any = np if tensor is None else import_module("torch")
    if tensor is not None and xp.compiler.is_dynamo_compiling():  # it cannot trace a triangulation
        return xp.compiler.disable(griddata)(points, values, xi, method, fill_value, rescale)

    if tensor is not None:
        from .kernels.ops.hosts import has_kernels, through_host

        if not has_kernels(tensor):
            return through_host(griddata, tensor.device, points, values, xi, method, fill_value, rescale)

    sites = _coordinates(points, "points")
    positions = import_module("lagtri.kernels.ops.register").read(sites) if is_tensor(sites) else sites
    mesh = delaunay(positions, rescale=rescale)
    queries = _queries(xi, mesh.dim, tensor)

    is_complex = values.is_complex() if is_tensor(values) else np.iscomplexobj(values)
    if is_complex:
        values = values if is_tensor(values) else as_array(values)
        values = (xp if is_tensor(values) else np).stack([values.real, values.imag], -1)
    values = as_operand(values, "values", tensor)
    _check_rows(values, len(sites))
    nodal = _average_repeats(mesh.node_of_input, values.astype(np.float64) if tensor is None else values)

    out: Any
    if is_tensor(sites):
        from .nn import basis

        nodes = _average_repeats(mesh.node_of_input, sites.reshape(-1, mesh.dim))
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


@stoppable
def _by_scipy(points: Any, values: Any, xi: Any, method: str, fill_value: Any, rescale: bool | None) -> Any:
    """SciPy reads under a mask, spreads one NaN over a cubic surface, and follows the rows' order."""
    sites, given = as_points(_coordinates(points, "points"), "points"), as_array(values)
    _check_rows(given, len(sites))
    queries, (number, first) = _queries(xi, sites.shape[1], None), number_points(sites)
    order = lexical_order(sites[first])
    # The nearest value may be a class, of which there is no mean.
    is_numeric = method != "nearest" or given.dtype.kind in "fc"
    sites, nodal = (
        sites[first[order]],
        (_average_repeats(number, given) if is_numeric else given[first])[order],
    )
    table, rows = nodal.reshape(len(sites), -1), queries.reshape(-1, sites.shape[1])
    box, rescale = np.array(bounding_box(sites)), bool(rescale) if method == "nearest" else rescale
    scales = axis_scales(box, rescale) if (box[1] > box[0]).all() else 1  # "nearest" takes points in a line
    is_known = np.isfinite(rows).all(axis=1)
    sites, known_rows = ((part - box.mean(axis=0)) / scales for part in (sites, rows[is_known]))

    def solve(kept: Any, columns: Any, how: str = method) -> Any:
        solved = scipy.interpolate.griddata(sites[kept], columns[kept], known_rows, how, fill_value)
        return solved.reshape(len(known_rows), columns.shape[1])

    if method == "nearest" or np.isfinite(table).all():
        found = solve(slice(None), table)
    else:
        found = solve(slice(None), table, "linear")
        for channel in np.flatnonzero(np.isfinite(table).sum(axis=0) > 3):
            smooth = solve(np.isfinite(table[:, channel]), table[:, [channel]])[:, 0]
            found[:, channel] = np.where(np.isfinite(found[:, channel]), smooth, found[:, channel])
    out = found
    if not is_known.all():
        out = np.full((len(rows), table.shape[1]), np.nan, np.result_type(found, np.float64))
        out[is_known] = found
    return out.reshape(queries.shape[:-1] + nodal.shape[1:])


def _check_rows(values: Any, count: int) -> None:
    if values.shape[:1] != (count,):
        raise ValueError(f"there are {count:,} points, but values has shape {tuple(values.shape)}")


def _queries(xi: Any, dim: int, tensor: Any) -> Any:
    """[..., d] from any of the forms that SciPy takes."""
    queries, stacked = _coordinates(xi, "xi"), isinstance(xi, tuple) and len(xi) > 1
    if dim == 1 and not stacked:
        queries = queries[..., None]
    elif not stacked and queries.ndim == 1 and len(queries) % dim == 0:
        queries = queries.reshape(-1, dim)
    queries = as_operand(queries, "xi", tensor)
    if queries.shape[-1:] != (dim,):
        raise ValueError(f"xi must have shape [..., {dim}] like points, but has {tuple(queries.shape)}")
    return queries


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


def _average_repeats(node_of_input: Ints, values: Any) -> Any:
    """Nodal values [n, ...] from one row per input point."""
    if len(values) == (n_nodes := int(node_of_input.max()) + 1):
        return values
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    counts = np.bincount(node_of_input)[:, None]
    if is_tensor(values):
        torch = import_module("torch")
        nodes, divisors = (torch.tensor(array, device=rows.device) for array in (node_of_input, counts))
        exact = rows.to(torch.promote_types(rows.dtype, torch.float32))
        means = exact.new_zeros((n_nodes, rows.shape[1])).index_add(0, nodes, exact) / divisors
        means = means.to(rows.dtype)
    else:
        means = np.zeros((n_nodes, rows.shape[1]), np.result_type(rows, np.float64))
        np.add.at(means, node_of_input, rows)
        means /= counts
    return means.reshape(n_nodes, *values.shape[1:])
