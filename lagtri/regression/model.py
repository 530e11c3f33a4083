"""A fitted field over all columns, in the units of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from .._interrupts import stoppable
from ..elements import Basis, Field
from ..kernels import arrays
from ..meshing import Mesh
from .process import Process, chunks
from .scale import Scale

_FARTHEST = 1e9  # widths of the mesh. A query beyond counts as there, so that no square overflows


class Term(Field):
    """Values [n, c] on a basis.

    `spread` gives their standard error [n] in the model's unit, if it is known.
    """

    basis: Basis

    def __init__(self, basis: Basis | Mesh, values: Floats, spread: Callable[[], Floats] | None) -> None:
        super().__init__(basis, values)
        self._spread = spread

    @cached_property
    def spread(self) -> Floats | None:
        return None if self._spread is None else stoppable(self._spread)()

    def nearest(self, x: Floats) -> Floats:
        """The closest points [q, d] of the mesh."""
        return Field(self.mesh, self.mesh.points)(x)

    def slopes(self, x: Floats) -> Floats:
        """[q, d] -> [q, c, d]; above degree 1, NaN beyond the mesh."""
        if self.basis.degree == 1:
            return arrays.slopes(self.mesh.locator, self.values, x)
        cells, weights = self.mesh.locate(x)
        by_weight = self.basis.element.derivatives(weights) @ self.values[self.basis.cells[cells]]
        return np.where(cells[:, None, None] < 0, np.nan, by_weight.mT @ self._weight_gradients[cells])

    @cached_property
    def _weight_gradients(self) -> Floats:
        return self.mesh.weight_gradients()


class Stage(NamedTuple):
    """One fit on the way to the final one."""

    mesh: Mesh
    values: Floats  # [n] or [n, c], at the mesh's nodes
    r2: float  # on new rows, as generalised cross-validation estimates it
    basis: Basis
    coefficients: Floats  # at the basis' nodes


class Beyond(NamedTuple):
    """Beyond the mesh the trend and the broad field go on, and the finer terms fade away."""

    broad: Process
    scale: Scale
    fading: Floats  # [d, d]: takes an offset to units of the finer terms' range
    fine_variance: float  # theirs where no site is near
    box: Floats  # [2, d]: as far as the data can vouch for a trend

    def _kept(self, x: Floats, nearest: Floats) -> Floats:
        return np.exp(-np.linalg.norm((x - nearest) @ self.fading, axis=1, keepdims=True))

    def mean(self, x: Floats, nearest: Floats, edge: Floats) -> Floats:
        """At x [q, d], given the fit [q, c] at the nearest points [q, d] of the mesh."""
        here, there = (self.scale(self.broad.mean(points)) for points in (x.clip(*self.box), nearest))
        return here + self._kept(x, nearest) * (edge - there)

    def spread(self, x: Floats, nearest: Floats, edge: Floats) -> Floats:
        """The same for the standard error [q, 1]."""
        here, there = (self.broad.variances(points)[:, None] for points in (x, nearest))
        unknown = (there + self.fine_variance - edge**2).clip(0)
        return np.sqrt(edge**2 + (here - there).clip(0) + (1 - self._kept(x, nearest) ** 2) * unknown)


@dataclass(frozen=True)
class Model:
    term: Term
    noise: Floats  # [c]: the standard deviation of a new row
    unit: Floats  # [c]: of the term's spread
    residual_dof: float = np.inf  # of the estimate of the noise
    levels: Floats | None = None  # [n]: factors on `noise` at the nodes
    beyond: Beyond | None = None  # None keeps the value at the nearest point
    floor: Floats | None = None  # [c]: 0 or -inf
    process: Process | None = None  # that the term tabulates, to draw from

    def _within_reach(self, x: Floats) -> Floats:
        low, high = self.term.mesh.bounds
        return x.clip(low - _FARTHEST * (high - low), high + _FARTHEST * (high - low))

    def _continued(self, field: Field, x: Floats, rule: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        values = field(x, "nan")
        rows = np.flatnonzero(np.isnan(values[:, 0]))
        if len(rows := rows[~np.isnan(x[rows]).any(axis=1)]):
            far = self._within_reach(x[rows])
            values[rows] = rule(far, self.term.nearest(far), field(far))
        return values

    def held(self, values: Floats) -> Floats:
        """Values [..., c], none below the floor."""
        return values if self.floor is None else np.maximum(values, self.floor)

    def predict(self, x: Floats) -> Floats:
        """[q, d] -> [q, c]."""
        if self.beyond:
            return self.held(self._continued(self.term, x, self.beyond.mean))
        return self.held(self.term(x))

    def standard_error(self, x: Floats) -> Floats:
        """[q, d] -> [q, c]."""
        term = self.term
        if term.spread is None:
            raise ValueError('a fit by gradient descent has no standard errors: use solver="direct"')
        spread = Field(term.basis, term.spread)
        if self.beyond:
            return np.abs(self._continued(spread, x, self.beyond.spread)) * self.unit
        # With nothing to go by, the function may change by its whole range for each width of the mesh.
        offsets = ((x - term.nearest(x)) / np.ptp(term.mesh.bounds, axis=0)).clip(-1e150, 1e150)
        distances = np.linalg.norm(offsets, axis=1, keepdims=True)
        return np.hypot(spread(x) * self.unit, distances * np.ptp(term.values, axis=0))

    def noise_at(self, x: Floats) -> Floats:
        """[q, d] -> [q, c], or [c] if it is even."""
        if self.levels is None:
            return self.noise
        return self.noise * Field(self.term.basis, self.levels)(x).clip(self.levels.min(), self.levels.max())

    def draws(self, x: Floats, count: int, rng: np.random.Generator) -> Floats:
        """[q, d] -> [q, c, count]. NaN where x is not finite."""
        if (process := self.process) is None:
            raise ValueError('a mesh has draws only if it was fitted here, with solver="direct"')
        draws, rows = np.full((len(x), len(self.unit), count), np.nan), np.isfinite(x).all(axis=1)
        if not rows.any():
            return draws
        points = self._within_reach(x[rows])
        deviations = process.deviations(points, len(self.unit) * count, rng).reshape(len(points), -1, count)
        sizes = np.tile(self.unit, (len(points), 1))
        # A detail ends with its mesh, so beyond that its draws are widened to the model's errors.
        if (is_outer := self.term.mesh.locate(points)[0] < 0).any():
            own = np.sqrt(process.variances(points[is_outer])).clip(1e-150)
            sizes[is_outer] = self.standard_error(points[is_outer]) / own[:, None]
        draws[rows] = self.predict(points)[..., None] + sizes[..., None] * deviations
        return self.held(draws.mT).mT

    def slopes(self, x: Floats) -> Floats:
        """[q, d] -> [q, c, d]."""
        slopes = np.concatenate([self.term.slopes(some) for some in chunks(x, 64)])
        if self.beyond or self.term.basis.degree > 1:
            mesh = self.term.mesh
            rows = np.flatnonzero(
                np.isnan(slopes[:, 0, 0]) if self.term.basis.degree > 1 else mesh.locate(x)[0] < 0
            )
            for axis, step in enumerate(np.diag(1e-6 * np.ptp(mesh.bounds, axis=0))):
                after, before = x[rows] + step, x[rows] - step
                slopes[rows, :, axis] = (self.predict(after) - self.predict(before)) / (2 * step[axis])
        if self.floor is not None:
            slopes[self.predict(x) == self.floor] = 0
        slopes[np.isnan(x).any(axis=1)] = np.nan
        return slopes
