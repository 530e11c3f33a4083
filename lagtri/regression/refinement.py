"""The detail's meshes: the first one, and where the next is finer."""

import math
from functools import partial

import numpy as np

from .._inputs import Floats, Ints
from ..meshing import Mesh, RefinedMesh, priority
from ..meshing.growth import Start, grow, start_from
from ..meshing.mesh import edge_lengths
from ..meshing.multiscale import roomy_box
from . import constants
from .chart import Chart
from .partition import run_starts
from .posterior import DetailedPosterior, Posterior

_ERROR_DIVISORS = {1: 12, 2: 720, 3: 100_800}  # of the best polynomial below that order, on an interval


def _start(mesh: Mesh, chart: Chart) -> Start:
    return start_from(mesh)._replace(unit=(unit := chart(mesh.points)) / unit.max())


def filled(mesh: Mesh, chart: Chart, x: Floats, n_nodes: int) -> Mesh:
    """Refined where the sites [m, d] are, up to so many nodes."""
    if n_nodes <= mesh.n_nodes:
        return mesh
    cells, weights = mesh.locate(x[:: len(x) // (50 * n_nodes) + 1])
    start = _start(mesh, chart)._replace(homes=cells, samples=np.column_stack([weights, np.ones(len(cells))]))
    return grow(start, n_nodes, priority.refine_fullest)


def refined(mesh: Mesh, chart: Chart, log_sizes: Floats, most: int, exactly: bool = False) -> Mesh:
    """With no edge longer than its nodes' sizes [n] allow, as far as `most` nodes go."""
    if most <= mesh.n_nodes:
        return mesh
    rule = partial(
        priority.refine_to_sizes, log_sizes=log_sizes - np.log(chart(mesh.bounds).max()) - 1000 * exactly
    )
    finer: RefinedMesh = grow(_start(mesh, chart), most, rule)
    return finer if finer.n_nodes > mesh.n_nodes else mesh


def even_scales(posterior: Posterior, extents: Floats) -> Floats:
    """A length [d] along each input over which the fit bends about equally.

    The search starts from `extents`.
    """
    x, dim, scales = posterior.noise.sites.x, len(extents), extents
    if dim == 1:
        return scales
    low, high = roomy_box(x)
    x, reach = x[:: len(x) // (constants.TEST_SITES // 3) + 1], 0.7 / max(posterior.dof, 2**dim) ** (1 / dim)
    for _ in range(2):
        steps = np.minimum(reach * scales * np.exp(np.log((high - low) / scales).mean()), (high - low) / 2)
        points = x.clip(low + steps, high - steps)[:, None, None] + np.multiply.outer(
            [-1, 0, 1], np.diag(steps)
        )
        values = posterior.process.mean(points.reshape(-1, dim)).reshape(len(x), 3, dim, -1)
        bends = (np.diff(values, 2, axis=1) ** 2).mean(axis=(0, 1, 3)) + 1e-24
        stretch = steps / extents * bends**-0.25
        scales = extents * (stretch / stretch.min()).clip(max=constants.STRETCH)
    return scales if (scales / extents).max() > constants.LEAST_STRETCH else extents


def is_rough(posterior: Posterior) -> bool:
    """Whether the residuals of closest neighbours agree, so that the field goes on below their spacing.

    Their signs must, or a front alone would do; and their sizes must, or a skewed noise would.
    """
    pairs = posterior.residuals[posterior.noise.neighbours.closest_pairs]
    bound = 3 * pairs.std()
    agreements = (
        np.mean(part[0] * part[1]) / (np.mean(part**2) + 1e-300)
        for part in (np.sign(pairs), pairs.clip(-bound, bound))
    )
    least = max(constants.ROUGH_AGREEMENT, constants.SIGNIFICANT / pairs.shape[1] ** 0.5)
    is_busy = (
        posterior.dof
        > constants.ROUGH_DOF * len(posterior.residuals)
        > constants.ROUGH_DOF * constants.EXACT_SITES
    )
    return posterior.variance > constants.EXACT and (is_busy or bool(min(agreements) > least))


def cell_sizes(mesh: Mesh, chart: Chart) -> Floats:
    """The longest edge [t] of each cell, in the chart."""
    one, other = np.triu_indices(mesh.dim + 1, 1)
    ends = np.column_stack([mesh.simplices[:, one].ravel(), mesh.simplices[:, other].ravel()])
    return edge_lengths(chart(mesh.points), ends).reshape(mesh.n_cells, -1).max(axis=1)


def node_means(mesh: Mesh, by_cell: Floats) -> Floats:
    """[t] -> [n]."""
    nodes = mesh.simplices.ravel()
    return np.bincount(nodes, by_cell.repeat(mesh.dim + 1)) / np.bincount(nodes)


def _peaks(posterior: Posterior, chart: Chart) -> tuple[Ints, Floats]:
    """The sites [s] of large residuals that their neighbours share, and the widths [s] of those groups.

    Boxes can miss a peak that only a dozen sites show, since they cut it.
    """
    noise, bar = posterior.noise, constants.SIGNIFICANT
    scaled = posterior.residuals * np.sqrt(noise.precisions / noise.levels / posterior.variance)[:, None]
    sites = np.flatnonzero((scaled**2).mean(axis=1) > bar**2)
    near = noise.neighbours.nearest(sites, 2 * noise.sites.x.shape[1] + 2)
    shared = scaled[near].clip(-constants.PATTERN_CLIP, constants.PATTERN_CLIP).sum(axis=1) * np.sign(
        scaled[sites]
    )
    is_shared = shared.mean(axis=1) > bar * near.shape[1] ** 0.5
    ends = chart(noise.sites.x[sites[is_shared]]), chart(noise.sites.x[near[is_shared, -1]])
    widths = 2 * np.linalg.norm(ends[0] - ends[1], axis=1)
    return sites[is_shared], np.where(widths > 0, widths, np.inf)


def pattern_sizes(posterior: Posterior, chart: Chart) -> Floats:
    """At each site [m], the width of the smallest box whose halves differ in their residuals; else infinity.

    One box can show a peak. Many together show a wave that is far shorter than the cells, which the fit takes
    for noise. So the yardstick is the scatter among the closest neighbours.
    """
    neighbours, bar = posterior.noise.neighbours, constants.SIGNIFICANT
    scaled = (posterior.residuals * np.sqrt(posterior.noise.weights)[:, None])[neighbours.order]
    bound = constants.PATTERN_CLIP * np.sqrt(np.mean(scaled**2))
    scaled = scaled.clip(-bound, bound)
    starts, points = (
        run_starts(len(scaled), neighbours.levels),
        chart(posterior.noise.sites.x)[neighbours.order],
    )
    counts, sums = np.diff(starts), np.add.reduceat(scaled, starts[:-1])
    scatter = (np.add.reduceat(scaled**2, starts[:-1]) - sums**2 / counts[:, None]).mean(axis=1) / (
        counts - 1
    ).clip(1)
    low, high = (ends.reduceat(points, starts[:-1]) for ends in (np.minimum, np.maximum))
    sizes, overall = np.full(len(sums), np.inf), max(scatter.mean(), 1e-13)
    while len(sums) >= 2:
        contrasts = np.diff((sums / counts[:, None]).reshape(-1, 2, sums.shape[1]), axis=1)[:, 0] ** 2
        contrasts = contrasts.mean(axis=1) / (1 / counts[::2] + 1 / counts[1::2])
        sums, counts, scatter = (
            sums[::2] + sums[1::2],
            counts[::2] + counts[1::2],
            (scatter[::2] + scatter[1::2]) / 2,
        )
        low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])
        yardstick = np.maximum(scatter, overall)
        is_odd = contrasts > bar**2 * yardstick
        if len(sums) >= constants.POOL:
            pools = ((contrasts - scatter) / (contrasts + scatter + overall)).reshape(-1, constants.POOL)
            is_odd |= (pools.sum(axis=1) > 0.6 * bar * np.linalg.norm(pools, axis=1)).repeat(constants.POOL)
        widths = np.linalg.norm(high - low, axis=1)
        sizes = np.minimum(
            sizes, np.where(is_odd & (widths > 0), widths, np.inf).repeat(len(sizes) // len(widths))
        )
    result = np.empty(len(scaled))
    result[neighbours.order] = sizes.repeat(np.diff(starts))
    sites, widths = _peaks(posterior, chart)
    result[sites] = np.minimum(result[sites], widths)
    return result


def _pattern_edges(posterior: DetailedPosterior) -> Floats:
    """The log of the longest edge [m] that would resolve the pattern at each site."""
    space = posterior.space
    return np.log(pattern_sizes(posterior, space.chart) * space.basis.degree * constants.PATTERN_SIZE)


def has_finer_patterns(posterior: DetailedPosterior) -> bool:
    space = posterior.space
    return bool(
        (_pattern_edges(posterior) + 0.3 < np.log(cell_sizes(space.mesh, space.chart))[space.cells]).any()
    )


def wanted_sizes(posterior: DetailedPosterior, by_dof: bool) -> tuple[Floats, np.ndarray]:
    """The log of the longest edge [n] that each node should have, and whether a pattern is next to it [n].

    Cells also shrink where the fit has so many degrees of freedom that the mesh, not the prior, limits it.
    """
    space, mesh = posterior.space, posterior.space.mesh
    sizes = np.log(cell_sizes(mesh, space.chart))
    now = node_means(mesh, sizes)
    dof = np.bincount(space.cells, posterior.leverages, mesh.n_cells) * (mesh.n_cells / space.basis.n_nodes)
    excess = np.log(node_means(mesh, dof).clip(1e-9) / constants.DOF_PER_NODE) / mesh.dim
    # The derivative that the cells lack shows in the jumps between them, and bounds their error.
    order = space.highest
    misfits = np.bincount(space.cells, posterior.noise.weights, mesh.n_cells) * posterior.roughness
    misfits *= np.exp((2 * order - mesh.dim) * sizes) * math.factorial(mesh.dim) / _ERROR_DIVISORS[order]
    excess = np.maximum(
        excess,
        np.log(node_means(mesh, misfits).clip(1e-9) / constants.CELL_MISFIT[mesh.dim - 1])
        / (2 * order + mesh.dim),
    )
    # A bisection halves the volume, so a cell is left alone until it is too large by half of that.
    wanted = (
        now + np.log(2) / (2 * mesh.dim) - np.maximum(excess, 1.3 * excess).clip(-1, None if by_dof else -1)
    )

    patterns = _pattern_edges(posterior)
    is_coarse = patterns < sizes[space.cells]
    corners = mesh.simplices[space.cells[is_coarse]].ravel()
    least = now[corners] - np.log(4) / min(mesh.dim, 2)  # in one round
    np.minimum.at(wanted, corners, np.maximum(patterns[is_coarse].repeat(mesh.dim + 1), least))
    has_pattern = np.zeros(mesh.n_nodes, bool)
    has_pattern[mesh.simplices[space.cells[patterns < np.inf]]] = True
    return wanted, has_pattern
