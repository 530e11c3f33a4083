"""A fit's sites and settings, and the choices that follow from them alone."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from .._inputs import Floats
from .._progress import Report
from ..meshing import Mesh, multiscale
from ..meshing.extent import axis_scales, data_scales
from ..meshing.multiscale import roomy_box
from . import constants
from .axes import axes_of
from .broad import features_at, hyperprior
from .chart import Chart, even_grid, linear_chart
from .covariance import Covariance
from .detail import Space
from .noise import Noise
from .posterior import Broad, Posterior
from .profile import ProfileFitter
from .refinement import even_scales, filled


class Settings(NamedTuple):
    """None leaves a choice to the data."""

    n_nodes: int | None = None
    smoothing: float | None = None
    order: int | None = None
    degree: int | None = None
    by_count: bool = False  # Algorithm 1 in place of refinement by residuals
    start: Mesh | None = None


def _is_convex(mesh: Mesh) -> bool:
    """A slit has no volume, but it adds to the boundary."""
    if mesh.dim == 1:
        return len(mesh.boundary) == 2
    widths = np.ptp(mesh.bounds, axis=0)
    unit = (mesh.points - mesh.bounds[0]) / widths
    sides = unit[mesh.boundary[:, 1:]] - unit[mesh.boundary[:, :1]]
    area = np.sqrt(np.abs(np.linalg.det(sides @ sides.mT))).sum() / math.factorial(mesh.dim - 1)
    hull = ConvexHull(unit[np.unique(mesh.boundary)])
    return area < hull.area * (1 + 1e-6) and mesh.volumes.sum() / widths.prod() > hull.volume * (1 - 1e-6)


class Task:
    """The standardised sites, with their first noise model, and what the user has set.

    Attributes:
        has_fields: whether there is a broad field and may be a texture, or only a trend and the detail.
        usual: the covariance at the hyperpriors' means.
        degree, order: the detail's, and the highest of its penalties.
    """

    def __init__(self, noise: Noise, settings: Settings, report: Report) -> None:
        self.noise, self.settings, self.report = noise, settings, report
        self.x, self.dim, self.places = noise.sites.x, noise.sites.x.shape[1], noise.sites.places
        self.axes, self.box = axes_of(self.x), np.array(roomy_box(self.x))
        # A covariance function knows of no holes, and a given smoothing is the whole prior.
        is_set = settings.smoothing is not None
        self.has_fields = not is_set and (settings.start is None or _is_convex(settings.start))
        self.usual = Covariance(self.axes, hyperprior(self.axes, self.has_fields)[0], self.has_fields)
        usual_degree = 1 if is_set else constants.DETAIL_DEGREES[self.dim - 1]
        usual_degree = max(usual_degree, (settings.order or 0) - 1)
        self.degree = min(settings.degree or usual_degree, 2 if is_set else usual_degree)
        self.order = settings.order or (2 if is_set else self.degree + 1)
        self._scaled: tuple[Posterior, Floats] | None = None

    @cached_property
    def extents(self) -> Floats:
        """The unit of length [d], before a fit shows better. Inputs of like range, as on a map, share one."""
        if self.settings.start:
            return axis_scales(self.settings.start.bounds)
        extents = data_scales(self.x, self.box)
        is_map = self.has_fields and extents.max() <= constants.MAP_ASPECT * extents.min()
        return np.full(self.dim, extents.max()) if is_map else extents

    def scales(self, posterior: Posterior) -> Floats:
        """The unit of length [d] that a fit shows."""
        if self._scaled is None or self._scaled[0] is not posterior:
            self._scaled = (
                posterior,
                even_scales(posterior, self.extents) if self.has_fields else self.extents,
            )
        return self._scaled[1]

    def broad(self, covariance: Covariance, knots: int, steps: int) -> Broad:
        knots = min(knots if self.has_fields else self.dim + 1, self.places)
        features, design = features_at(covariance, self.x, knots)
        return Broad(features, design, [[features.covariance]], steps)

    def knots_after(self, last: Posterior) -> int:
        is_alone = type(last) is Posterior
        if is_alone and len(self.x) <= constants.EXACT_SITES:
            return self.places
        most = int(
            np.clip(
                (constants.KNOT_WORK / len(self.x)) ** 0.5, 2 * constants.FIRST_KNOTS, constants.MOST_KNOTS
            )
        )
        wanted = min(
            self.places, most, int(constants.KNOTS_PER_DOF * last.weights.dof) + constants.SPARE_KNOTS
        )
        # Above 2-D the finer terms' meshes are too coarse to take a rough field over.
        if (
            wanted > constants.ROUGH_KNOTS
            and self.dim <= 2
            and (not is_alone or last.weights.rough_dof > last.weights.dof / 2)
        ):
            return constants.ROUGH_KNOTS
        return wanted

    @cached_property
    def _profile_fitter(self) -> ProfileFitter:
        return ProfileFitter(self.axes, self.x, self.places)

    def noise_after(self, last: Posterior, with_levels: bool = True) -> Noise:
        noise = last.noise.with_site_scatter(last.variance)
        if last.variance < constants.EXACT:  # the residuals are then those of rounding
            return noise
        if with_levels and len(self.x) >= constants.PROFILE_SITES:
            noise = noise.with_levels(self._profile_fitter, last.residuals, last.spared_by_site)
        return noise.with_outliers(last.residuals, last.spared)

    @cached_property
    def most_nodes(self) -> int:
        """Of the detail's mesh itself."""
        settings = self.settings
        if settings.n_nodes:
            return settings.n_nodes
        # A given smoothing does not stiffen as the mesh grows, so each node needs rows of its own.
        per_site = constants.NODES_PER_SITE if settings.smoothing is None else 0.5
        nodes = int(min(constants.MOST_NODES[self.dim - 1], per_site * self.places)) // self.degree**self.dim
        return max(nodes, 2**self.dim) + (settings.start.n_nodes if settings.start else 0)

    def counted_mesh(self) -> Mesh:
        """The paper's Algorithm 1."""
        settings, weights = self.settings, self.noise.sites.weights
        start: Any = settings.start or "box"
        usual = np.clip(
            2 * len(self.x) ** 0.75 / self.dim, 2**self.dim, constants.MOST_NODES[self.dim - 1] // 2
        )
        count = settings.n_nodes or int(usual) + (settings.start.n_nodes if settings.start else 0)
        return multiscale(self.x, count, weights=weights, start=start)

    def first_mesh(self, scales: Floats, most: int) -> tuple[Mesh, Chart]:
        """The mesh that the settings ask for, or else a grid of at most so many nodes."""
        settings = self.settings
        if mesh := self.counted_mesh() if settings.by_count else settings.start:
            return mesh, linear_chart(mesh.bounds, scales)
        count = max(min(most, settings.n_nodes or most), 2**self.dim)
        return even_grid(self.box, scales, count, self.axes if self.has_fields else None)

    def first_space(self, scales: Floats) -> Space:
        """Half of its nodes make a grid, and half go where the sites are.

        Long tails need the grid's ticks.
        """
        count = min(constants.FIRST_NODES[self.dim - 1] // self.degree**self.dim, self.most_nodes)
        mesh, chart = self.first_mesh(
            scales, count if self.has_fields and self.axes.is_warped.any() else count // 2
        )
        return self.space(mesh if self.settings.by_count else filled(mesh, chart, self.x, count), chart)

    def space(self, mesh: Mesh, chart: Chart) -> Space:
        return Space(mesh, self.degree, chart, self.x, self.order)
