"""SciPy's `griddata`, for arrays and tensors. As in interpolation.py, torch is imported where it is used."""

__lazy_modules__ = ["lagtri.meshing.nearest"]

import math
from importlib import import_module
from typing import Any

import numpy as np

from ._inputs import Ints, as_array, as_points, check_choice, is_tensor
from ._interrupts import LONG_WORK, stoppable_if
from .elements.slopes import fit_slopes
from .elements.smooth import CubicPieces, coefficients, frame_of
from .interpolation import as_operand, evaluate
from .kernels import cpu
from .kernels.queries import Outside
from .meshing import Mesh, delaunay
from .meshing.duplicates import number_points
from .meshing.extent import axis_scales
from .meshing.nearest import nearest_points


def griddata(
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    fill_value: Any = np.nan,
    rescale: bool | None = None,
) -> Any:
    """Interpolate scattered data, as `scipy.interpolate.griddata` does.

    Args:
        points: [n, d], or a tuple of d arrays [n].
        values: [n, ...], real or complex. One that is masked or NaN gives NaN where it has a say.
        xi: [..., d], or a tuple of d arrays that broadcast together.
        method: "linear", "nearest", or in one and two dimensions "cubic", whose slope is continuous.
        fill_value: the result outside the convex hull of the points, or "extrapolate". "nearest" needs none.
        rescale: measure lengths with each axis scaled to its range. By default "nearest" does not, and the
            others only if the ranges differ more than 10,000-fold, as those of different units do.

    Returns:
        A float64 or complex128 array; or, if any input is a tensor, a tensor in the dtype of `values` that is
        differentiable by `values` and, unless the method is "nearest", by `xi` and `points`.
    """
    given = [part for item in (values, xi, points) for part in (item if isinstance(item, tuple) else [item])]
    tensor = next(filter(is_tensor, given), None)
    check_choice(method, "method", ("linear", "nearest", "cubic"))
    if extrapolates := isinstance(fill_value, str):
        check_choice(fill_value, "a fill_value that is no number", ("extrapolate",))
    xp: Any = np if tensor is None else import_module("torch")
    if tensor is not None and xp.compiler.is_dynamo_compiling():  # it cannot trace a triangulation
        return xp.compiler.disable(griddata)(points, values, xi, method, fill_value, rescale)

    if tensor is not None:
        from .kernels.ops.hosts import has_kernels, through_host

        if not has_kernels(tensor):
            return through_host(griddata, tensor.device, points, values, xi, method, fill_value, rescale)

    sites = _coordinates(points, "points")
    values = values if is_tensor(values) else as_array(values)
    _check_rows(values, len(sites))
    if method != "nearest" and not extrapolates:
        _check_fill(fill_value, tuple(values.shape[1:]))
    queries = _queries(xi, sites.shape[1] if sites.ndim > 1 else 1, tensor)
    if is_complex := values.is_complex() if is_tensor(values) else np.iscomplexobj(values):
        values = (xp if is_tensor(values) else np).stack([values.real, values.imag], -1)
    # The nearest value may be a class, of which there is no mean.
    is_class = method == "nearest" and (
        not values.is_floating_point() if is_tensor(values) else values.dtype.kind != "f"
    )
    values = as_operand(values, "values", tensor)
    values = values.astype(np.float64) if tensor is None else values

    if method == "nearest":
        out = _nearest(xp, _numbers(sites), values, queries, bool(rescale), is_class)
    else:
        if method == "cubic" and queries.shape[-1] > 2:
            raise ValueError(f'method="cubic" takes points in 1 or 2 dimensions, not {queries.shape[-1]}')
        mesh = delaunay(_numbers(sites), rescale=rescale)
        nodal, outside = _average_repeats(mesh.node_of_input, values), "linear" if extrapolates else "nan"
        nodes = (
            _average_repeats(mesh.node_of_input, sites.reshape(-1, mesh.dim)).to(nodal.device)
            if is_tensor(sites)
            else None
        )
        if method == "linear":
            out = evaluate(mesh, None, nodal, queries, outside, nodes)  # type: ignore[arg-type]
        else:
            cubic = stoppable_if(tensor is None and mesh.simplices.size > LONG_WORK, _cubic)
            out = cubic(xp, mesh, nodes, nodal, queries, outside, rescale)  # type: ignore[arg-type]
    if is_complex:
        out = out.view(np.complex128)[..., 0] if tensor is None else xp.view_as_complex(out)
    if method != "nearest" and not extrapolates and fill_value == fill_value:
        is_out = evaluate(mesh, None, as_operand(np.ones(mesh.n_nodes), "ones", tensor), queries, "zero") == 0
        out = xp.where(is_out[(..., *[None] * (out.ndim - is_out.ndim))], fill_value, out)
    return out


def _numbers(data: Any) -> np.ndarray:
    return import_module("lagtri.kernels.ops.register").read(data) if is_tensor(data) else data


def _nearest(xp: Any, sites: np.ndarray, values: Any, queries: Any, rescale: bool, is_class: bool) -> Any:
    number, first = number_points(points := as_points(sites, "points"))
    nodal = values[first] if is_class else _average_repeats(number, values)
    found = nearest_points(points[first], _numbers(queries).reshape(-1, points.shape[1]), rescale)
    if (found < 0).any():
        if is_tensor(nodal) and not nodal.is_floating_point():
            raise ValueError(
                f"xi has a row that is not finite, and values of {nodal.dtype} have no NaN for it"
            )
        nodal = xp.concatenate([nodal, xp.full_like(nodal[:1], np.nan)])
    return nodal[found].reshape((*queries.shape[:-1], *nodal.shape[1:]))


def _cubic(
    xp: Any, mesh: Mesh, nodes: Any, nodal: Any, queries: Any, outside: Outside, rescale: bool | None
) -> Any:
    """`nodes` are the mesh's points as a tensor that takes gradients, or None."""
    tensor, kernels, pieces = None, cpu, CubicPieces(mesh)
    table = nodal.reshape(mesh.n_nodes, math.prod(nodal.shape[1:]))
    is_known = np.isfinite(table) if xp is np else _are_known(table)
    if xp is not np:
        tensor, kernels, table = nodal, import_module("lagtri.kernels.ops"), table.double()
    points = as_operand(mesh.points, "points", tensor) if nodes is None else nodes.double()
    low, scales = (
        as_operand(row, "box", tensor) for row in (mesh.bounds[0], axis_scales(mesh.bounds, rescale))
    )
    if is_known.all():
        slopes = fit_slopes(xp, kernels, mesh, (points - low) / scales, table, is_known.all(axis=1))
    else:  # each channel has its own gaps
        channels = [(table[:, [c]], known) for c, known in enumerate(is_known.T)]
        slopes = xp.concatenate(
            [fit_slopes(xp, kernels, mesh, (points - low) / scales, *each) for each in channels], 2
        )
    slopes = slopes / scales[:, None]
    cubics = coefficients(xp, frame_of(xp, mesh, points), table, slopes)
    if outside == "linear" and mesh.dim == 2:
        # The hull has slivers, whose cubics would soar. So the tangent plane at the nearest point goes on.
        out = evaluate(mesh, pieces.table, cubics, queries, "nearest", nodes)
        beyond = queries - low - evaluate(mesh, None, points - low, queries, "nearest", nodes)
        # A query that is not finite stays out of the product, whose gradients it would make NaN.
        is_finite = xp.isfinite(beyond).all(-1)[..., None]
        rises = xp.where(is_finite, beyond, 0)[..., None] * evaluate(
            mesh, None, slopes, queries, "nearest", nodes
        )
        out = xp.where(is_finite, out + rises.sum(-2), np.nan)
    else:
        out = evaluate(mesh, pieces.table, cubics, queries, outside, nodes)
    return (out if xp is np else out.to(nodal.dtype)).reshape((*queries.shape[:-1], *nodal.shape[1:]))


def _are_known(table: Any) -> np.ndarray:
    """Whether the items of a tensor [n, c] are finite."""
    from .kernels.ops.register import untraced, unwrapped
    from .nn.shared import check_tensor

    check_tensor(table, "values")
    with untraced():
        is_whole = bool(unwrapped(table).isfinite().all())  # this also serves a batch of `vmap`
    return np.ones(table.shape, bool) if is_whole else np.isfinite(_numbers(table))


def _check_rows(values: Any, count: int) -> None:
    if values.shape[:1] != (count,):
        raise ValueError(f"there are {count:,} points, but values has shape {tuple(values.shape)}")


def _check_fill(fill_value: Any, channels: tuple[int, ...]) -> None:
    shape = tuple(np.shape(fill_value))
    if fill_value is None or (math.prod(shape) != 1 and shape != channels[-len(shape) :]):
        raise ValueError(f'fill_value must be a number or "extrapolate", not {fill_value!r}')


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
