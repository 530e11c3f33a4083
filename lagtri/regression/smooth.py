"""The fit for smooth targets: a grid, with its values made of the products of modes that the data support.

The grid can then be far finer than the number of unknowns, which is what three and four dimensions need.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from ..meshing import grid
from . import spectrum
from .axes import Axes
from .normal import normal_equations, residual_sums
from .samples import Fit, Samples, cross_validated, within_reach
from .spectrum import Equations, Posterior

_PER_AXIS = {1: 160, 2: 48, 3: 24, 4: 12}  # modes
_MAX_ITEMS = 3 * 10**7  # nodes times modes
_GRID_ERROR = 0.01  # as a share of the squared error that the noise causes


class Pilot(NamedTuple):
    """A fit of the modes themselves, before there is a grid."""

    axes: Axes
    modes: Ints  # [k, d]
    parameters: Floats
    log_variances: Floats  # [k]
    result: Posterior
    residuals: Floats  # [m, c]
    score: float

    @property
    def is_saturated(self) -> bool:
        """Whether the data would use more modes."""
        return self.result.hat.trace() > 0.65 * len(self.modes)


def _features(modes: Ints) -> tuple[Floats, Floats, Floats]:
    """Features [k, p] of modes [k, d], and a first guess and a ceiling for their parameters."""
    dim, used = modes.shape[1], modes > 0
    waves = (modes - 1).clip(0)
    overall = [
        np.ones(len(modes)),
        np.log1p((waves**2).sum(axis=1)),
        used.sum(axis=1) > 1,
        used.sum(axis=1) > 2,
    ]
    features = np.column_stack([*overall, used, np.log1p(waves), (waves / 10) ** 2])
    guess = np.array([8, -1, 0, 0, *np.repeat([-1, -0.5, 0], dim)], np.float64)
    return features, guess, np.array([np.inf, 0, np.inf, np.inf, *np.repeat([np.inf, 2, 0], dim)])


def values_at(pilot: Pilot, x: Floats) -> Floats:
    """The pilot's function [m, c] at x [m, d]."""
    parts = np.array_split(x, len(x) // 2**15 + 1)
    designs = (_products(_tables(pilot.axes, part, pilot.modes), pilot.modes) for part in parts)
    return np.vstack([design.T @ pilot.result.coefficients for design in designs])


def _products(tables: list[Floats], modes: Ints) -> Floats:
    """The modes [k, m] from each axis' own."""
    design = tables[0][modes[:, 0]]
    for table, column in zip(tables[1:], modes.T[1:], strict=True):
        design *= table[column]
    return design


def _tables(axes: Axes, x: Floats, modes: Ints) -> list[Floats]:
    unit = axes.unit(x)
    return [spectrum.modes_at(axis, count) for axis, count in zip(unit.T, modes.max(axis=0) + 1, strict=True)]


def pilot_fit(samples: Samples, axes: Axes, most: int, earlier: Pilot | None = None) -> Pilot:
    """Learn the variances on the smoothest modes, take those that they favour, and learn again."""
    dim = len(axes.widths)
    every = np.indices((_PER_AXIS[dim],) * dim).reshape(dim, -1).T
    features, guess, ceiling = _features(every)
    roots, parameters = np.sqrt(samples.weights), guess if earlier is None else earlier.parameters
    targets, tables = samples.y * roots[:, None], _tables(axes, samples.x, every)
    tables[0] *= roots
    for size in (most,) if earlier else (most // 2, most):
        log_variances = features @ parameters
        chosen = np.argsort(-log_variances, kind="stable")[:size]
        if size == most:
            chosen = chosen[: max(most // 4, (log_variances > -4).sum())]
        design = _products(tables, every[chosen])
        equations = Equations(
            design @ design.T, design @ targets, (targets**2).mean(axis=1).sum(), samples.size
        )
        parameters, result = spectrum.learn(equations, features[chosen], guess, parameters, ceiling)
    log_variances = spectrum.bounded(equations, features[chosen] @ parameters, result.noise)
    if (log_variances < features[chosen] @ parameters).any():
        result = spectrum.posterior(equations, log_variances)
    residuals = samples.y - design.T @ result.coefficients / roots[:, None]
    squares = float(samples.weights @ (residuals**2).mean(axis=1))
    score = cross_validated(squares, result.hat.trace(), samples.size)
    return Pilot(axes, every[chosen], parameters, log_variances, result, residuals, score)


def roughness(pilot: Pilot) -> Floats:
    """The mean squared second derivative [d] that each axis has a part in, on the unit box."""
    table = spectrum.mode_table()[: pilot.modes.max() + 1]
    first, second = (((np.diff(table, k) * spectrum.TICKS**k) ** 2).mean(axis=1)[pilot.modes] for k in (1, 2))
    mixed = first * (first.sum(axis=1, keepdims=True) - first)
    from_warp = first * pilot.axes.spans**2
    return (pilot.result.coefficients**2).mean(axis=1) @ (second + 4 * mixed + from_warp) + 1e-12


def _segments(roughness: Floats, error: float, max_cells: int) -> Ints:
    """Along each axis [d], for a mean squared error. Linear pieces of length h miss by h² f'' / √720."""
    counts = (len(roughness) * roughness / (720 * error)) ** 0.25
    while math.factorial(len(counts)) * np.ceil(counts).prod() > max_cells and counts.max() > 1:
        counts *= 0.97
    return np.ceil(counts).astype(np.intp)


def smooth_fit(samples: Samples, pilot: Pilot, max_cells: int) -> Fit:
    """The pilot's modes on a grid that is as fine along each axis as they need, fitted to all rows."""
    error = _GRID_ERROR * (pilot.residuals**2).mean() * pilot.result.hat.trace() / samples.size + 1e-14
    fitting = math.factorial(len(pilot.axes.widths)) * _MAX_ITEMS // len(pilot.modes)
    segments = _segments(roughness(pilot), error, min(max_cells, fitting))
    mesh = grid(*(pilot.axes.ticks(axis, count + 1) for axis, count in enumerate(segments)))
    log_variances = pilot.log_variances + np.log(max(len(samples.x) / len(pilot.residuals), 1))
    useful = log_variances >= min(-5, log_variances.max())
    modes, log_variances = pilot.modes[useful], log_variances[useful]
    design = _products(_tables(pilot.axes, mesh.points, modes), modes)
    samples = samples._replace(x=samples.x.clip(*pilot.axes.box))
    normal = normal_equations(mesh, samples)
    squares = float(samples.weights @ (samples.y**2).mean(axis=1))
    equations = Equations(design @ (normal.gram @ design.T), design @ normal.moments, squares, samples.size)
    result = spectrum.posterior(equations, log_variances)
    values, freedom = design.T @ result.coefficients, result.hat.trace()
    score = cross_validated(residual_sums(mesh, samples, values, False)[0].sum(), freedom, samples.size)
    values = within_reach(values, normal.gram.diagonal() == 0, samples)
    # What the grid misses counts too, where a limit keeps it coarse.
    missed = (roughness(pilot) / (720 * segments**4.0)).sum() / max(score, 1e-14)
    spread = partial(_spread, pilot.axes, mesh.points, modes, spectrum.error_root(result), missed)
    return Fit(mesh, values, spectrum.ORDER, freedom, score, spread)


def _spread(axes: Axes, nodes: Floats, modes: Ints, root: Floats, missed: float) -> Floats:
    return np.sqrt(((root @ _products(_tables(axes, nodes, modes), modes)) ** 2).sum(axis=0) + missed)
