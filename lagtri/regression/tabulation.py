"""The posterior as values on one Lagrange basis, which is fine enough to add nothing to its error."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from .._inputs import Floats
from ..elements import Basis, Field
from ..elements.shapes import MAX_DEGREE
from ..kernels import arrays
from ..meshing import Mesh, delaunay
from ..meshing.mesh import points_in_cells
from ..meshing.multiscale import roomy_box
from . import constants
from .chart import Chart, even_grid
from .posterior import DetailedPosterior, Posterior, SmoothedPosterior, TexturedPosterior
from .process import Process, Table
from .refinement import cell_sizes, filled, node_means, refined
from .task import Task
from .texture import as_matrix


class Tabulated(NamedTuple):
    basis: Basis
    table: Table
    missed: float  # the variance of what the basis misses of the mean


def _node_count(mesh: Mesh, degree: int) -> int:
    """About that of a basis. A large mesh has degree^d times its own, and a small one is mostly boundary."""
    return int(min(mesh.n_nodes, 2 * mesh.n_cells / math.factorial(mesh.dim)) * degree**mesh.dim)


def _mesh_of_sites(posterior: TexturedPosterior) -> Mesh:
    """A node at each site, where the texture has its kinks, and graded nodes in the gaps up to the box."""
    x, scales = posterior.process.kriging.x, 1 / np.linalg.norm(posterior.texture.metric, axis=1)
    box, dim = np.array(roomy_box(x)), x.shape[1]
    x = x[: constants.SITE_NODES[dim - 1]]
    # Powers of two scale exactly, so that the box's sides stay flat.
    scales = 2.0 ** np.round(np.log2(scales / scales.min())) * 2.0 ** np.round(np.log2(scales.min()))
    count = max(int(constants.FILLER_SHARE * len(x)), 2**dim)
    frame, chart = even_grid(box, scales, max(count // 4, 2**dim))
    frame = filled(frame, chart, x, count)
    distances = KDTree(x / scales, balanced_tree=False).query(frame.points / scales)[0]
    is_kept = distances > 0.25 * node_means(frame, cell_sizes(frame, chart))
    points = np.vstack([x, frame.points[is_kept | Basis(frame).on_boundary]])
    mesh = delaunay(points / scales, rescale=False)
    return Mesh(mesh.points * scales, mesh.simplices)


class _Errors:
    """Of interpolating the terms that the mesh does not hold already, in units of what is tolerated."""

    def __init__(self, posterior: Posterior, is_held: bool) -> None:
        self.process, self.profile, x = posterior.process, posterior.noise.profile, posterior.noise.sites.x
        self.is_held = is_held
        self.least = max(posterior.typical_error, constants.LEAST_ERROR)
        self.x = np.vstack([self.process.features.knots, x[:: len(x) // constants.TEST_SITES + 1]])
        if isinstance(posterior, DetailedPosterior) and not is_held:
            self.x = np.vstack([self.x, posterior.space.mesh.points])
        self.wanted = self._values(self.x)

    def _values(self, x: Floats) -> Floats:
        mean = Process.mean(self.process, x) if self.is_held else self.process.mean(x)
        mean /= constants.TABLE_ERROR * self.least * mean.shape[1] ** 0.5
        return (
            np.column_stack([mean, np.log(self.profile(x)) / constants.LEVEL_ERROR]) if self.profile else mean
        )

    def __call__(self, basis: Basis) -> tuple[Floats, float]:
        """The largest [t] at a point of each cell and at the sites in it, and their root mean square."""
        mesh, values = basis.mesh, self._values(basis.points)
        inner = np.arange(1.0, mesh.dim + 2)[None] ** 2
        points = points_in_cells(mesh, slice(None), inner := inner / inner.sum())[:, 0]
        blended = np.einsum("k,tkc->tc", basis.element.values(inner)[0], values[basis.cells])
        by_cell = np.linalg.norm(blended - self._values(points), axis=1)
        # Away from the sites the fit is less sure, and may be less exact.
        large = np.flatnonzero(by_cell > 1)
        by_cell[large] /= (np.sqrt(self.process.broad_variances(points[large], True)) / self.least).clip(1)
        cells, weights = mesh.locate(self.x)
        blended = np.einsum("qk,qkc->qc", basis.element.values(weights), values[basis.cells[cells]])
        at_sites = np.linalg.norm(blended - self.wanted, axis=1)
        typical = max(np.mean(at_sites**2), np.mean(by_cell**2)) ** 0.5
        np.maximum.at(by_cell, cells, at_sites)
        return by_cell, float(typical)


def _first_mesh(task: Task, posterior: Posterior) -> tuple[Mesh, Chart]:
    nodes = min(posterior.dof * constants.NODES_PER_DOF, constants.TABLE_NODES[task.dim - 1] / 4)
    # Bisection cannot grade along one axis alone, so long tails need their ticks from the start.
    ticks = math.prod(np.where(task.axes.is_warped, constants.WARPED_TICKS, 2))
    count = min(
        max(nodes / MAX_DEGREE**task.dim, ticks), constants.TABLE_NODES[task.dim - 1] / MAX_DEGREE**task.dim
    )
    return task.first_mesh(task.scales(posterior), int(count))


def _basis_for(task: Task, posterior: Posterior) -> tuple[Basis, float]:
    """The lowest degree that serves on the first mesh, or the highest on a finer; and the variance missed."""
    settings, budget = task.settings, constants.TABLE_NODES[task.dim - 1]
    has_tails = task.dim > 1 and task.axes.is_warped.any() and not (settings.start or settings.by_count)
    space = posterior.space if isinstance(posterior, DetailedPosterior) and not has_tails else None
    mesh, chart = (space.mesh, space.chart) if space else _first_mesh(task, posterior)
    errors, lowest = _Errors(posterior, space is not None), space.basis.degree if space else 1
    nodes = max(settings.n_nodes or 0, mesh.n_nodes) / mesh.n_nodes
    highest = max([lowest, *(p for p in (2, 3) if nodes * _node_count(mesh, p) <= 3 * budget)])
    highest = settings.degree or highest
    tries_lowest = (
        not settings.degree
        and lowest < highest
        and (lowest > 1 or posterior.weights.dof < task.dim + 2 or _node_count(mesh, highest) > budget)
    )
    basis = Basis(mesh, lowest if tries_lowest else highest)
    ratios, typical = errors(basis)
    if tries_lowest and typical > 1:
        ratios, typical = errors(basis := Basis(mesh, highest))
    most = (
        mesh.n_nodes
        if settings.by_count
        else settings.n_nodes or max(budget // basis.degree**task.dim, 2 * 2**task.dim)
    )
    for turn in range(10 * constants.ROUNDS):
        exactly = settings.n_nodes is not None
        if mesh.n_nodes >= most or not (exactly or (typical > 1 and turn < constants.ROUNDS)):
            break
        shrink = (np.log(ratios.clip(1e-3) / 0.7) / (basis.degree + 1)).clip(max=np.log(4))
        sizes = np.log(cell_sizes(mesh, chart)) - shrink
        least = np.full(mesh.n_nodes, np.inf)
        np.minimum.at(least, mesh.simplices.ravel(), sizes.repeat(mesh.dim + 1))
        finer = refined(
            mesh,
            chart,
            (least + node_means(mesh, sizes)) / 2,
            min(most, (3 if exactly else 8) * mesh.n_nodes),
            exactly,
        )
        if finer is mesh and (finer := refined(mesh, chart, least, min(most, 2 * mesh.n_nodes))) is mesh:
            break
        ratios, typical = errors(basis := Basis(mesh := finer, basis.degree))
    return basis, (typical * constants.TABLE_ERROR * errors.least) ** 2


def _projected(basis: Basis, values: Floats, posterior: Posterior) -> Floats:
    """Values [n, c] that come closer to the fit at the sites than interpolating it does."""
    sites, weights = posterior.noise.sites, posterior.noise.weights
    index, shapes = arrays.pairs(basis.mesh.locator, basis.table, sites.x, "nearest")
    design = as_matrix(shapes, index, basis.n_nodes)
    misses, weighted = sites.y - posterior.residuals - design @ values, design.T @ diags_array(weights)
    system = weighted @ design + diags_array(
        np.full(basis.n_nodes, constants.PROJECTION_RIDGE * weights.mean())
    )
    scaling = diags_array(1 / system.diagonal())
    changes = np.column_stack(
        [cg(system, side, rtol=1e-3, maxiter=50, M=scaling)[0] for side in (weighted @ misses).T]
    )
    return values + changes


def _basis_at_sites(task: Task, posterior: TexturedPosterior) -> Basis:
    mesh, budget = _mesh_of_sites(posterior), constants.SITE_BASIS_NODES[task.dim - 1]
    degree = max(p for p in (1, 2, 3) if p == 1 or mesh.n_nodes * p**task.dim <= budget / (p - 1) ** 2)
    return Basis(mesh, task.settings.degree or degree)


def tabulate(task: Task, posterior: Posterior) -> Tabulated:
    settings, process, has_every_site = task.settings, posterior.process, False
    if isinstance(posterior, SmoothedPosterior):
        basis, missed = posterior.space.basis, 0.0
        table = process.table((basis := Basis(basis.mesh, 3) if settings.degree == 3 else basis).points)
    elif isinstance(posterior, TexturedPosterior) and not (
        settings.n_nodes or settings.start or settings.by_count
    ):
        table = process.table((basis := _basis_at_sites(task, posterior)).points)
        between, has_every_site = (
            posterior.noise.neighbours.between,
            len(task.x) <= constants.SITE_NODES[task.dim - 1],
        )
        missed = float(np.mean((Field(basis, table.means)(between) - process.mean(between)) ** 2))
    else:
        basis, missed = _basis_for(task, posterior)
        table = process.table(basis.points)
    if profile := posterior.noise.profile:
        table = table._replace(levels=profile(basis.points))
    if missed and not has_every_site and missed > (constants.TABLE_ERROR * posterior.typical_error) ** 2:
        table = table._replace(means=_projected(basis, table.means, posterior))
    return Tabulated(basis, table, missed)
