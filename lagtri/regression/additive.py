"""The additive model of the paper's Eq. 6: one function of each column, on knots of its own."""

from functools import partial

import numpy as np

from .._inputs import Floats, Ints
from .._progress import Report
from ..meshing import grid
from ..meshing.multiscale import roomy_box
from . import spectrum
from .model import Term
from .sites import Sites

MAX_COLUMNS = 1000
_KNOTS, _KNOT_ROWS = 65, 50_000
_MODES, _MODES_PER_COLUMN = 1000, 32
_CHUNK_ITEMS = 2**22


def _knots(column: Floats) -> Floats:
    """The distinct values if they are few, and else halfway between even and at the quantiles."""
    (low,), (high,) = roomy_box(column[:, None])
    levels = np.unique(np.concatenate([[low, high], column]))
    if len(levels) > _KNOTS:
        shares = (np.linspace(0, 1, len(levels)) + (levels - low) / (high - low)) / 2
        levels = np.interp(np.linspace(0, 1, _KNOTS), shares, levels)
    apart = np.diff(levels) > 1e-9 * (high - low)
    return np.append(levels[:-1][apart], high)


def _shapes(knots: Floats, column: Floats, weights: Floats, count: int) -> Floats:
    """Functions [k, n] on the knots, each of mean 0: a straight line, then the modes along the knots."""
    line = (knots - np.average(column, weights=weights)) / (knots[-1] - knots[0])
    spread = np.sqrt(np.average(np.interp(column, knots, line) ** 2, weights=weights))
    waves = spectrum.modes_at(np.linspace(0, 1, len(knots)), min(count, len(knots) - 1))[1:]
    means = _at(waves, knots, column) @ weights / weights.sum()
    return np.vstack([line / spread if spread > 1e-9 else 0 * line, waves - means[:, None]])


def _at(shapes: Floats, knots: Floats, column: Floats) -> Floats:
    position = np.interp(column, knots, np.arange(len(knots)))
    left = position.astype(np.intp).clip(max=len(knots) - 2)
    return shapes.take(left, axis=1) + np.diff(shapes).take(left, axis=1) * (position - left)


def _equations(sites: Sites, knots: list[Floats], shapes: list[Floats], report: Report) -> spectrum.Equations:
    size = sum(map(len, shapes))
    gram, moments, step = np.zeros((size, size)), np.zeros((size, sites.y.shape[1])), _CHUNK_ITEMS // size
    relative = sites.weights / sites.weights.mean()
    for first in range(0, len(sites.x), step):
        report(0.8 * first / len(sites.x), "summing the rows")
        x, y, weights = (array[first : first + step] for array in (sites.x, sites.y, relative))
        design = np.vstack(list(map(_at, shapes, knots, x.T, strict=True))) * np.sqrt(weights)
        gram += design @ design.T
        moments += design @ (y * np.sqrt(weights)[:, None])
    return spectrum.Equations(gram, moments, float(relative @ (sites.y**2).mean(axis=1)), len(relative))


def _learned(equations: spectrum.Equations, owner: Ints, wave: Ints) -> spectrum.Posterior:
    """With one prior for all columns or, if that is clearly better, with one for each of those that matter.

    Each mode [k] has its column, and its number there.
    """

    def learn(kept: np.ndarray, apart: bool) -> spectrum.Posterior:
        bent, pace = (wave > 0)[:, None], np.log(wave.clip(1))[:, None]
        own = np.eye(len(kept))[owner][:, kept & apart]
        each = [own, own * bent, own * pace] if bent.any() else [own]
        features = np.hstack([np.ones_like(pace), bent, pace, ~kept[owner, None], *each])
        guess = np.concatenate([[3, -1, -1.5, -60], np.zeros(features.shape[1] - 4)])
        return spectrum.learn(equations, features, guess, guess, np.full(len(guess), np.inf))[1]

    everything = np.ones(owner.max() + 1, bool)
    alike, apart = learn(everything, False), learn(everything, True)
    # Among many columns, some look useful by chance.
    evidence = np.bincount(owner, apart.surprise / (1 - apart.hat.diagonal()).clip(1e-12))
    kept = evidence > 2 * np.log(len(evidence)) + 1
    apart = apart if kept.all() else learn(kept, True)
    price = kept.sum() * 2 * np.log(np.e * len(kept) / max(kept.sum(), 1))
    return apart if apart.cost + price < alike.cost else alike


def additive_fit(sites: Sites, report: Report) -> tuple[list[Term], float]:
    """A term for each column, with spreads for unit noise, and their sum's degrees of freedom."""
    (rows, columns), extremes = sites.x.shape, [sites.x.argmin(axis=0), sites.x.argmax(axis=0)]
    some = np.union1d(np.arange(0, rows, rows // _KNOT_ROWS + 1), extremes)
    count = int(np.clip(min(_MODES, rows) // columns, 1, _MODES_PER_COLUMN))
    knots = [_knots(column) for column in sites.x[some].T]
    shapes = [_shapes(*pair, sites.weights[some], count) for pair in zip(knots, sites.x[some].T, strict=True)]
    equations = _equations(sites, knots, shapes, report)

    report(0.8, "choosing the penalties")
    owner = np.arange(columns).repeat([len(shape) for shape in shapes])
    wave = np.concatenate([np.arange(len(shape)) for shape in shapes])
    result = _learned(equations, owner, wave)

    terms, root = [], spectrum.error_root(result)
    for column, (ticks, shape) in enumerate(zip(knots, shapes, strict=True)):
        variances = ((root[:, owner == column] @ shape) ** 2).sum(axis=0) + 1 / (rows * columns)
        terms.append(
            Term(grid(ticks), shape.T @ result.coefficients[owner == column], partial(np.sqrt, variances))
        )
    return terms, float(result.hat.trace() + 1)
