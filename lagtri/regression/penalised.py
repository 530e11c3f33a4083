"""Penalised least squares on one mesh, with a stiffness that varies from node to node."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array

from .._inputs import Floats
from ..meshing import Mesh
from . import solver
from .normal import normal_equations, residual_sums
from .penalty import BY_ORDER, Stencils, geometry_of
from .samples import Fit, Samples, cross_validated, within_reach

# Mesh and stiffness are chosen on the same rows, so each degree of freedom costs this many.
_CAUTION = 1.4
# Bending alone carries slopes on across empty regions: the land beside the Baja soundings rises to 10,000 m.
_EMPTY_TENSION = 0.01
_STIFFEST = 1e8  # as a multiple of the data's term. Beyond it the factors lose the data to rounding
_LOOSEST = 1e-8  # below it, the ridge against rounding would draw nodes between the rows to the mean
# The constants of tuning were chosen on the suite in experiments/, where none of them matters much.
_BLUR = {1: 20, 2: 5}  # steps along edges that make a neighbourhood; 2 in more dimensions
_PRIOR = 0.5  # degrees of freedom, in a neighbourhood, that speak for leaving its stiffness alone
_STIFFER = 1.3, 1.6, 2.5, 3, 3, 3  # than the marginal likelihood asks, by dimension
_WITNESSES = 3  # rows that must agree before a residual is a feature and not an outlier
_HASTE = 1.5  # Schall's rule loosens at once, but stiffens slowly
_PER_ORDER = 3.0  # log stiffness that one more order needs


class Problem:
    """The normal equations on a mesh. Stiffness is the log of the penalty's weight at each node [n]."""

    def __init__(self, mesh: Mesh, scales: Floats, samples: Samples) -> None:
        self.mesh, self.samples = mesh, samples
        self.geometry, self.normal = geometry_of(mesh, scales), normal_equations(mesh, samples)
        self.mass = self.normal.gram.sum(axis=1)
        self._stencils: dict[int, Stencils] = {}
        self._even: dict[int, Floats] = {}

    def stencils(self, order: int) -> Stencils:
        if order not in self._stencils:
            self._stencils[order] = BY_ORDER[order](self.geometry)
        return self._stencils[order]

    def blurred(self, amounts: Floats, steps: int | None = None) -> Floats:
        """Means of nodal amounts [n] over a few edges."""
        links = self.geometry.links
        counts = np.diff(links.indptr).clip(1)
        for _ in range(steps or _BLUR.get(self.mesh.dim, 2)):
            amounts = 0.3 * amounts + 0.7 * (links @ amounts) / counts
        return amounts

    def even_stiffness(self, order: int) -> Floats:
        """That at which the penalty is as large as the data's mean term at each node."""
        if order not in self._even:
            rows, homes = self.stencils(order)
            own = self.blurred(homes.T @ (rows**2).sum(axis=1), 1)
            self._even[order] = np.log(self.mass.mean() / own.clip(1e-200))
        return self._even[order]


class Solution:
    """The optimum of a problem."""

    def __init__(self, problem: Problem, order: int, stiffness: Floats) -> None:
        mesh, normal, samples = problem.mesh, problem.normal, problem.samples
        even = problem.even_stiffness(order)
        self.problem, self.order = problem, order
        self.stiffness = stiffness.clip(even + np.log(_LOOSEST), even + np.log(_STIFFEST))
        rows, homes = problem.stencils(order)
        weights = np.exp(homes @ self.stiffness)
        weighted = diags_array(weights) @ rows
        system = normal.gram + rows.T.tocsr() @ weighted + self._levelling(self.stiffness - even)
        system.setdiag(system.diagonal() * (1 + 1e-13) + 1e-16)

        solved = solver.factorise(system, mesh.dim).solve(np.hstack([normal.moments, normal.probes]))
        self.values, echoes = np.hsplit(solved, [samples.y.shape[1]])
        self.freedoms = (echoes * normal.probes).mean(axis=1)  # Hutchinson's estimate, by node
        self.squares, gains, witnesses = residual_sums(mesh, samples, self.values)
        self.gains = gains * (witnesses / _WITNESSES).clip(max=1) ** 2
        freedom = min(float(self.freedoms.sum()), mesh.n_nodes)
        self.noise = max(self.squares.sum() / max(samples.size - freedom, 1), 1e-14)
        self.energies = homes.T @ (weights * ((rows @ self.values) ** 2).mean(axis=1)) / self.noise
        score = cross_validated(self.squares.sum(), _CAUTION * freedom, samples.size)
        values = within_reach(self.values, problem.mass == 0, samples)
        self.fit = Fit(mesh, values, order, freedom, score, partial(solver.spread, system, mesh.dim))

    def _levelling(self, excess: Floats) -> csr_array:
        """A little tension on the edges of nodes without data."""
        mesh, mass = self.problem.mesh, self.problem.mass
        edges = mesh.edges[(mass[mesh.edges] == 0).any(axis=1)]
        weights = _EMPTY_TENSION * mass.mean() * np.exp(excess[edges].mean(axis=1).clip(max=0))
        entries = edges[:, [0, 1, 0, 1]].ravel(), edges[:, [0, 1, 1, 0]].ravel()
        return csr_array((np.outer(weights, [1, 1, -1, -1]).ravel(), entries), shape=(mesh.n_nodes,) * 2)

    def retuned(self) -> Floats:
        """A better stiffness, by Schall's rule in each neighbourhood.

        The marginal likelihood is highest where the penalty, in units of the noise, equals the degrees of
        freedom.
        """
        problem = self.problem
        freedoms, energies = (problem.blurred(a).clip(0) for a in (self.freedoms, self.energies))
        overall = max(self.fit.freedom - problem.mesh.dim, 1) / max(self.energies.sum(), 1e-3)
        prior = _PRIOR / (4 * problem.mesh.dim**1.65)  # about the nodes in a neighbourhood
        change = np.log(
            (_STIFFER[problem.mesh.dim - 1] * freedoms + prior) / (energies + prior / max(overall, 1))
        )
        return np.maximum(self.stiffness + np.maximum(change, _HASTE * change).clip(-5, 3), self._loosest())

    def _loosest(self) -> Floats:
        """The stiffness at which a node may differ from its neighbours by the target's standard deviation.

        Any less, and two rows that conflict across a short distance would throw a node far off.
        """
        problem = self.problem
        left = problem.blurred(problem.mass - self.freedoms, 2).clip(0)
        nearby = (problem.blurred(self.squares, 2) + 0.2 * self.noise) / (left + 0.2)
        return problem.even_stiffness(self.order) + np.log(nearby.clip(self.noise) / problem.mass.mean())

    def stiffness_for(self, order: int) -> Floats:
        """The stiffness at which another order smooths over the same distances."""
        problem = self.problem
        excess = self.stiffness - problem.even_stiffness(self.order)
        crowding = np.log(problem.blurred(problem.mass).clip(1e-3) / problem.mass.mean())
        reach = excess - crowding
        reach = np.where(reach > 0, reach * order / self.order, reach)
        return problem.even_stiffness(order) + crowding + reach + _PER_ORDER * (order - self.order)
