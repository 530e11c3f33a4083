"""What one term can be: a mesh on a few columns, and the smoothest functions on it."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from ..._inputs import Floats
from ...kernels import arrays
from ...meshing import Mesh, grid
from ..chart import Chart
from ..refinement import filled
from ..texture import as_matrix
from . import constants
from .axis import Axis


class Space(NamedTuple):
    """The modes are the prior's eigenfunctions under the rows' weights, so the first r say the most."""

    columns: tuple[int, ...]
    mesh: Mesh
    design: csr_array  # [m, n]: the nodes' weights at the rows
    modes: Floats  # [n, r], each with a mean square of 1 over the rows
    eigenvalues: Floats  # [r], falling
    line: Floats  # [n, 1] for a curve of numbers, else [n, 0]
    shares: Floats  # [n]: of the rows, at each node
    variances: Floats  # [n]: of the prior whose eigenfunctions the modes are
    is_smooth: bool  # whether that prior is
    most_modes: int  # that finer meshes could have

    @property
    def functions(self) -> Floats:
        """[n, k]: the line, then the modes."""
        return np.hstack([self.line, self.modes]) if self.line.size else self.modes

    @property
    def omitted(self) -> Floats:
        """The prior's variance [n] that the modes leave out, over the last one's eigenvalue."""
        if not self.modes.size:
            return np.zeros(len(self.modes))
        return (self.variances - self.modes**2 @ self.eigenvalues).clip(0) / self.eigenvalues[-1]

    def truncated(self, count: int) -> Space:
        return self._replace(modes=self.modes[:, :count], eigenvalues=self.eigenvalues[:count])


def _mesh(axes: list[Axis], x: Floats, weights: Floats, n_nodes: int) -> Mesh:
    """A grid that is even in the axes' positions, bisected where the rows [m, d] of most weight are."""
    order = len(axes) - 1
    most = [
        min(len(axis.values), (constants.LEVELS if axis.is_categorical else constants.TICKS)[order])
        for axis in axes
    ]
    counts = np.array(
        [top if axis.is_categorical else min(top, 3) for axis, top in zip(axes, most, strict=True)]
    )
    while math.prod(counts) < n_nodes and (counts < most).any():
        counts[np.argmin(np.where(counts < most, counts, np.inf))] += 1
    ticks = [axis.ticks(count) for axis, count in zip(axes, counts, strict=True)]
    mesh = grid(*ticks)
    has_more = [
        not axis.is_categorical and len(axis.values) > count for axis, count in zip(axes, counts, strict=True)
    ]
    if order == 0 or not any(has_more):
        return mesh
    # Rows lie on the ticks of the other axes, which are therefore made too short to be bisected.
    positions: list[np.ndarray] = [
        np.maximum(axis.position(at), 1e-3 * np.arange(len(at))) if more else 1e-3 * np.arange(len(at))
        for axis, at, more in zip(axes, ticks, has_more, strict=True)
    ]
    count = min(len(x), 20 * n_nodes)
    picks = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * weights.sum() / count)
    points = x[picks].clip(*mesh.bounds)
    # Nodes that no row is near cost little, so they are not counted.
    idle = mesh.n_nodes - len(np.unique(mesh.simplices[mesh.locate(points)[0]]))
    return filled(mesh, Chart(ticks, positions), points, n_nodes + idle)


def _modes(
    axes: list[Axis], points: Floats, shares: Floats, count: int, is_smooth: bool
) -> tuple[Floats, Floats, Floats]:
    """Eigenfunctions [n, r], eigenvalues [r] and variances [n], at nodes [n, d] with shares [n] of the rows.

    The prior is a sum of fields of ever shorter length and less variance, much like Matérn's.
    """
    used = np.flatnonzero(shares > 1e-12)
    distinct = [np.unique(column, return_inverse=True) for column in points.T]
    finest = 0.5 / max(len(values) for values, _ in distinct)
    lengths = constants.SCALE_RATIO ** -np.arange(1 + np.log(1 / finest) / np.log(constants.SCALE_RATIO))
    dtype = np.float32 if len(used) > 500 and len(axes) > 1 and not is_smooth else np.float64
    factors = [
        (axis.covariances(values, np.bincount(number, shares), lengths).astype(dtype), number)
        for axis, (values, number) in zip(axes, distinct, strict=True)
    ]
    covariance, variances = np.zeros((len(points), len(used)), dtype), np.zeros(len(points))
    for scale, length in enumerate(lengths):
        parts = [each[scale][:, number[used]] for each, number in factors]
        parts[0] *= (size := length ** (2 * constants.SMOOTHNESS[is_smooth]))
        variances += size * np.prod([each[scale].diagonal()[number] for each, number in factors], axis=0)
        covariance += reduce(
            np.multiply, (part[number] for part, (_, number) in zip(parts, factors, strict=True))
        )
    covariance *= (roots := np.sqrt(shares[used]).astype(dtype))
    values, vectors = eigh(covariance[used] * roots[:, None], driver="evd", check_finite=False)
    count = min(count, int((values > max(2 * np.finfo(dtype).eps * values[-1], 1e-11)).sum()))
    values, vectors = values[::-1][:count], np.ascontiguousarray(vectors[:, ::-1][:, :count])
    return (covariance @ (vectors / values)).astype(np.float64), values.astype(np.float64), variances


def space_for(
    columns: tuple[int, ...],
    axes: list[Axis],
    x: Floats,
    weights: Floats,
    n_modes: int,
    is_smooth: bool = False,
) -> Space:
    """On those of the axes and of the coordinates x [m, d], with enough nodes for so many modes."""
    order, axes, x = len(columns) - 1, [axes[j] for j in columns], x[:, columns]
    wanted = max(int(constants.NODES_PER_MODE[order] * n_modes), constants.LEAST_NODES[order])
    mesh = _mesh(axes, x, weights, min(wanted, constants.MOST_NODES[order]))
    index, shapes = arrays.pairs(mesh.locator, None, np.ascontiguousarray(x.clip(*mesh.bounds)), "nearest")
    design = as_matrix(shapes, index, mesh.n_nodes)
    design.indices, design.indptr = design.indices.astype(np.int32), design.indptr.astype(np.int32)
    shares = (weights @ design).clip(0) / weights.sum()
    modes, eigenvalues, priors = _modes(
        axes, mesh.points, shares, 0 if axes[0].is_constant else n_modes, is_smooth
    )
    line = np.empty((mesh.n_nodes, 0))
    if order == 0 and not axes[0].is_categorical and len(axes[0].values) > 2:
        is_seen = mesh.points >= axes[0].values[0]
        line = (mesh.points - mesh.bounds[0]) / np.ptp(mesh.bounds)
        line = (line - np.average(line[:, 0], weights=shares * is_seen[:, 0])) * is_seen
        line /= np.sqrt(shares @ line**2)
    most = int(constants.MOST_NODES[order] / 1.3) if len(eigenvalues) == n_modes else len(eigenvalues)
    return Space(columns, mesh, design, modes, eigenvalues, line, shares, priors, is_smooth, most)
