"""The slopes at the nodes with which smooth cubics interpolate values, as SciPy chooses them.

They are linear in the values. `xp` is numpy or torch, and `kernels` has its `blend` and `scatter`. The work
is a fixed sequence of steps, so autograd can follow it and nothing waits for a GPU.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..meshing.mesh import Mesh

# The system in 2-D has its eigenvalues from 1 to 3 on any mesh. A step for each root of a Chebyshev
# polynomial over that range leaves 2e-8 of the error.
_ROOTS = (2 + np.cos(np.pi * (np.arange(14) + 0.5) / 14)).tolist()


def fit_slopes(
    xp: Any, kernels: Any, mesh: Mesh, points: Any, values: Any, is_known: NDArray[np.bool_]
) -> Any:
    """Slopes [n, d, c] for points [n, d] and values [n, c] in float64. Only known nodes [n] have a say."""

    def beside(array: np.ndarray) -> Any:
        return xp.asarray(array, device=points.device, copy=True)

    if mesh.dim == 2:
        edges = mesh.edges if is_known.all() else mesh.edges[is_known[mesh.edges].all(axis=1)]
        index = np.add(2 * edges.astype(np.int32).repeat(2, axis=1), [0, 1, 0, 1], dtype=np.int32)
        return _least_bending(xp, kernels, [beside(end) for end in edges.T], beside(index), points, values)
    order = np.argsort(mesh.points[:, 0])
    order = order[is_known[order]]
    if len(order) < 2:
        return xp.zeros_like(values)[:, None]
    rank = np.zeros(mesh.n_nodes, np.int64)
    rank[order] = np.arange(len(order))
    return _not_a_knot(xp, points[beside(order)], values[beside(order)])[beside(rank), None]


def _least_bending(xp: Any, kernels: Any, ends: list, index: Any, points: Any, values: Any) -> Any:
    """Nielson's network: the cubics along the edges have the least integral of their squared curvature.

    With w = edge / length^1.5, that is (D + B'B) slopes = 3 B' rise / length^1.5. B takes w times the sum of
    the slopes at an edge's ends, and D has each node's sum of w w'. Scaled by its Cholesky factors, D is 1.
    """
    (low, high), count = ends, len(points)
    x, y = (axis[high] - axis[low] for axis in points.T)
    scale = (x * x + y * y) ** -0.75
    x, y, rises = x * scale, y * scale, 3 * (values[high] - values[low]) * scale[:, None]
    nodes, ones = xp.stack([index[:, 0], index[:, 2]], 1) >> 1, xp.ones_like(xp.stack([x, x], 1))
    xx, xy, yy = kernels.scatter(nodes, ones, xp.stack([x * x, x * y, y * y], 1), count).T
    # A node may have no known neighbours, or have them in a line.
    first = xp.sqrt(xx + 1e-200)
    shear = xy / first
    second = xp.sqrt(yy * (1 + 1e-15) - shear * shear + 1e-200)
    columns = []
    for end in ends:
        along = x / first[end]
        columns += [along, (y - shear[end] * along) / second[end]]
    weight = xp.stack(columns, 1)
    scaled = kernels.scatter(index, weight, rises, 2 * count) / _ROOTS[0]
    for root in _ROOTS[1:]:
        misses = rises - kernels.blend(index, weight, scaled)
        scaled = scaled + (kernels.scatter(index, weight, misses, 2 * count) - scaled) / root
    up = scaled[1::2] / second[:, None]
    return xp.stack([(scaled[::2] - shear[:, None] * up) / first[:, None], up], 1)


def _not_a_knot(xp: Any, x: Any, y: Any) -> Any:
    """The slopes [n, c] of the C2 spline through y [n, c] at ascending x [n, 1]."""
    widths = x[1:] - x[:-1]
    secants, left, right = (y[1:] - y[:-1]) / widths, widths[:-1], widths[1:]
    if len(x) == 2:
        return xp.concatenate([secants, secants])
    spans = left + right
    parabolas = (right * secants[:-1] + left * secants[1:]) / spans  # their slopes at the inner nodes
    if len(x) == 3:
        return xp.concatenate([2 * secants[:1] - parabolas, parabolas, 2 * secants[1:] - parabolas])
    # The first two cells share a cubic, which ties the first slope to the second. So do the last two.
    first = 2 * right[:1] * secants[:1] + left[:1] * parabolas[:1]
    last = 2 * left[-1:] * secants[-1:] + right[-1:] * parabolas[-1:]
    sums, zero = 3 * spans * parabolas, xp.zeros_like(spans[:1])
    inner = _solve_tridiagonal(
        xp,
        xp.concatenate([zero, right[1:]]),
        xp.concatenate([spans[:1], 2 * spans[1:-1], spans[-1:]]),
        xp.concatenate([left[:-1], zero]),
        xp.concatenate([sums[:1] - first, sums[1:-1], sums[-1:] - last]),
    )
    ends = (first - spans[:1] * inner[:1]) / right[:1], (last - spans[-1:] * inner[-1:]) / left[-1:]
    return xp.concatenate([ends[0], inner, ends[1]])


def _solve_tridiagonal(xp: Any, lower: Any, middle: Any, upper: Any, sums: Any) -> Any:
    """By cyclic reduction, for diagonals [m, 1] of which the middle one dominates, and sums [m, c]."""
    if (count := len(sums)) == 1:
        return sums / middle
    if count % 2 == 0:
        lower, upper, sums = (
            xp.concatenate([part, xp.zeros_like(part[:1])]) for part in (lower, upper, sums)
        )
        middle = xp.concatenate([middle, middle[:1]])
    above, below = lower[1::2] / middle[:-1:2], upper[1::2] / middle[2::2]
    odd = _solve_tridiagonal(
        xp,
        -above * lower[:-1:2],
        middle[1::2] - above * upper[:-1:2] - below * lower[2::2],
        -below * upper[2::2],
        sums[1::2] - above * sums[:-1:2] - below * sums[2::2],
    )
    odd = xp.concatenate([xp.zeros_like(odd[:1]), odd, xp.zeros_like(odd[:1])])
    even = (sums[::2] - lower[::2] * odd[:-1] - upper[::2] * odd[1:]) / middle[::2]
    return xp.stack([even, odd[1:]], 1).reshape(2 * len(even), even.shape[1])[:count]
