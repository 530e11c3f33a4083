"""The direct solve for the head's weights, and the choice of how much to smooth."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import splu

from ..kernels.arrays import design_matrix
from ..meshing import Mesh
from ..meshing.duplicates import number_rows
from ..meshing.inputs import Floats, data_scales
from .penalty import bending, stretching

# A trace of stretching makes the system definite when the data do not fix a plane.
_STRETCHING = 1e-9
# Bending alone carries slopes on across empty regions: the land beside the Baja soundings rose to 10,600 m.
# This much stretching at nodes without data keeps it below 2,000 m at the same held-out error.
_EMPTY_STRETCHING = 0.01
_NEAR = 1e-3  # of the data's range
_PROBES = 8
# Plain cross-validation undersmooths now and then; counting degrees of freedom this much more cures it.
_CAUTION = 1.4
_EXPONENTS = range(-6, 11, 2)


class Solution(NamedTuple):
    values: Floats  # [n, c]
    smoothing: float
    score: float  # generalised cross-validation; lower is better


def _count_independent(unit: Floats, y: Floats) -> int:
    """Rows that repeat a target at nearly the same place are one observation. Counted as several, they would
    confirm each other, and an exact fit that swings wildly between them would score best."""
    targets = y.sum(axis=1)
    count = len(number_rows(np.column_stack([np.floor(unit / _NEAR), targets]))[1])
    return count if 2 * len(np.unique(targets)) > count else len(y)  # a few levels repeat by chance


class PenalisedFit:
    """Minimises the weighted squared error of targets [m, c] at x [m, d], plus smoothing * bending.

    The paper trains the head by gradient descent. It is linear, so one sparse solve gives the optimum.
    """

    def __init__(self, mesh: Mesh, x: Floats, y: Floats, weights: Floats) -> None:
        weights = weights / weights.mean()
        roots = np.sqrt(weights)[:, None]
        self.mean = weights @ y / len(y)
        targets = (y - self.mean) * roots
        self.scale = np.abs(targets).max(axis=0)  # outputs then count alike, whatever their units
        self.scale[self.scale == 0] = 1
        self.targets = targets / self.scale
        scales = data_scales(x, mesh.bounds)
        self.independent = _count_independent((x - mesh.bounds[0]) / scales, y)
        self.design = design_matrix(mesh, x, "nearest")
        self.design.data *= roots.repeat(mesh.dim + 1)
        self.moments = self.design.T @ self.targets

        gram, penalty = self.design.T @ self.design, bending(mesh, scales)
        typical = gram.trace() / mesh.n_nodes
        self.fixed = (gram + _STRETCHING * typical * stretching(mesh.edges, mesh.n_nodes)).tocsc()
        empty_edges = mesh.edges[(gram.diagonal()[mesh.edges] == 0).any(axis=1)]
        self.levelling = (_EMPTY_STRETCHING * typical * stretching(empty_edges, mesh.n_nodes)).tocsc()
        self.penalty = (penalty * (typical / (np.median(penalty.diagonal()) or 1))).tocsc()
        # Hutchinson's estimate of the degrees of freedom; the same probes serve every smoothing.
        signs = np.random.default_rng(0).integers(2, size=(_PROBES, len(x)), dtype=np.int8) * 2 - 1
        self.probes = np.column_stack([self.design.T @ row for row in signs])

    def solve(self, smoothing: float) -> Solution:
        system = self.fixed + smoothing * self.penalty + min(smoothing, 1) * self.levelling
        factors = splu(
            system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        values = factors.solve(self.moments)
        freedom = (self.probes * factors.solve(self.probes)).sum() / _PROBES
        left = 1 - _CAUTION * freedom / self.independent
        error = ((self.design @ values - self.targets) ** 2).mean()
        return Solution(self.mean + values * self.scale, smoothing, error / left**2 if left > 0 else np.inf)

    def solve_best(self) -> Solution:
        """Scan the powers of 100 until the score has clearly turned, then narrow in on the best."""
        best = self.solve(10.0 ** _EXPONENTS[0])
        for exponent in _EXPONENTS[1:]:
            trial = self.solve(10.0**exponent)
            if trial.score <= best.score:
                best = trial
            elif trial.score > 1.5 * best.score:
                break
        for factor in (10, 10**0.5):
            trials = best, self.solve(best.smoothing * factor), self.solve(best.smoothing / factor)
            best = min(trials, key=lambda solution: solution.score)
        return best
