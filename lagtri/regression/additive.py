"""The additive model of the paper's Eq. 6: one function of each column, on knots of its own."""

from functools import partial

import numpy as np

from .._inputs import Floats, Ints
from .._progress import Report
from ..meshing import grid
from ..meshing.multiscale import roomy_box
from . import spectrum
from .samples import Fit, Samples, cross_validated

MAX_COLUMNS = 1000
_KNOTS = 65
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


def _equations(
    samples: Samples, knots: list[Floats], shapes: list[Floats], report: Report
) -> spectrum.Equations:
    size = sum(map(len, shapes))
    gram, moments, step = np.zeros((size, size)), np.zeros((size, samples.y.shape[1])), _CHUNK_ITEMS // size
    for first in range(0, len(samples.x), step):
        report(0.8 * first / len(samples.x), "summing the rows")
        x, y, weights = (array[first : first + step] for array in samples)
        design = np.vstack(list(map(_at, shapes, knots, x.T, strict=True))) * np.sqrt(weights)
        gram += design @ design.T
        moments += design @ (y * np.sqrt(weights)[:, None])
    return spectrum.Equations(
        gram, moments, float(samples.weights @ (samples.y**2).mean(axis=1)), samples.size
    )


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


def additive_fit(samples: Samples, report: Report) -> list[Fit]:
    """One fit for each column. Their sum is the model, and each carries its score and freedom."""
    some, columns = samples.at_most(50_000, keep_extremes=True), samples.x.shape[1]
    count = int(np.clip(min(_MODES, len(samples.x)) // columns, 1, _MODES_PER_COLUMN))
    knots = [_knots(column) for column in some.x.T]
    shapes = [_shapes(*pair, some.weights, count) for pair in zip(knots, some.x.T, strict=True)]
    equations = _equations(samples, knots, shapes, report)

    report(0.8, "choosing the penalties")
    owner = np.arange(columns).repeat([len(shape) for shape in shapes])
    wave = np.concatenate([np.arange(len(shape)) for shape in shapes])
    result = _learned(equations, owner, wave)

    fitted = result.coefficients
    squares = (
        equations.squares
        - ((2 * equations.moments - equations.gram @ fitted) * fitted).sum() / fitted.shape[1]
    )
    freedom = result.hat.trace() + 1
    score = cross_validated(max(squares, 0), freedom, samples.size)
    fits, root = [], spectrum.error_root(result)
    for column, (ticks, shape) in enumerate(zip(knots, shapes, strict=True)):
        variances = ((root[:, owner == column] @ shape) ** 2).sum(axis=0) + 1 / (samples.size * columns)
        values = shape.T @ fitted[owner == column]
        fits.append(Fit(grid(ticks), values, spectrum.ORDER, freedom, score, partial(np.sqrt, variances)))
    return fits
