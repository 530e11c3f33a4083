"""From checked rows to a `Gam`: the link, the calibration and the noise, on rows left out one by one."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from ..._inputs import Floats, Ints
from ..._progress import Report
from . import constants
from .axis import Axis
from .likelihoods import Gaussian, Multinomial, Tweedie, contrasts, inverse_link
from .model import Effect, Gam
from .rows import Rows, trust_in
from .search import Search, first_curves
from .table import Table, table_of

type Loss = Literal["squared_error", "huber", "poisson", "log_loss"]


class Fitted(NamedTuple):
    model: Gam
    dof: float
    r2: float  # of a regression, on the rows left out


def _baked(search: Search) -> Gam:
    """The last fit as values at the nodes, and deviations whose products are about its covariances."""
    fit, rng = search.fit, np.random.default_rng(0)
    width, outputs = fit.coefficients.shape
    white = np.linalg.qr(rng.standard_normal((width, min(width, constants.DRAWS))))[0]
    deviations = (fit.root.T @ white.astype(np.float32)) * (width / white.shape[1]) ** 0.5
    shares, effects = fit.rows.weights / fit.rows.weights.sum(), []
    for space, functions, place in zip(
        fit.design.spaces, fit.design.functions, fit.design.places, strict=True
    ):
        values = functions @ fit.coefficients[place]
        own = (functions @ deviations[place]).astype(np.float32).astype(np.float64)  # as a file holds them
        sizes = np.sqrt(shares @ (space.design @ values) ** 2)
        spread = np.sqrt(space.omitted * fit.variances[place.stop - 1])
        effects.append(Effect(space.columns, space.mesh, values, own, spread, space.shares, sizes))
    effects.sort(
        key=lambda effect: (0, effect.columns) if len(effect.columns) == 1 else (1, -effect.sizes.sum())
    )
    return Gam(
        effects,
        fit.coefficients[0],
        deviations[0].astype(np.float64),
        fit.rows.likelihood.link,
        bounds=np.transpose([axis.values[[0, -1]] for axis in search.axes]),
        blanks=np.array([axis.blank for axis in search.axes]),
        is_categorical=np.array([axis.is_categorical for axis in search.axes]),
        unit=np.ones(outputs),
        noise=np.ones(outputs),
    )


def _classification(table: Table, highest_order: int, report: Report) -> Fitted:
    """The posterior's mode is too timid where classes part sharply, so the logits get one more factor."""
    y, tests = table.y, table.tests
    rows = Rows(Multinomial(y), table.weights, False, table.are_counts)
    search = Search(
        table.axes, table.x, rows, first_curves(table.axes, table.x, table.weights), np.ones(len(y))
    )
    fit = search.complete(highest_order, report)
    base = rows.likelihood.start(table.weights)
    moves, tested = fit.left_out(tests) - base, Multinomial(y[tests])

    def cost(log_factor: float) -> float:
        losses = tested.losses(base + np.exp(log_factor) * moves)
        return float(table.weights[tests] @ losses + (log_factor / constants.TEMPERATURE_SPREAD) ** 2 / 2)

    factor = np.exp(minimize_scalar(cost, bounds=(-1, 1), method="bounded").x)
    matrix = contrasts(y.shape[1]) if y.shape[1] > 2 else np.ones((1, 1))
    return Fitted(_baked(search).mapped(factor * matrix, (1 - factor) * base @ matrix), fit.dof, np.nan)


def _levels(search: Search, model: Gam, tests: Ints, squares: Floats) -> Gam:
    """A gamma regression of squared residuals [s, c], of mean 1, on the main columns and on the fit."""
    curves = sorted(model.effects[: len(search.axes)], key=lambda effect: -effect.sizes.max())
    columns = sorted(effect.columns[0] for effect in curves[: constants.NOISE_COLUMNS])
    ones = np.ones(len(tests))
    x = np.where(search.x[tests] == model.blanks, np.nan, search.x[tests])
    axes = [*search.axes, Axis(predictor := model.predictor(x)[:, 0], ones, False)]
    x = np.column_stack([search.x[tests], predictor])
    rows = Rows(Tweedie(squares.clip(1e-4), 2), ones, False, usual_dispersion=2 / constants.NOISE_SHARE)
    return _baked(Search(axes, x, rows, first_curves(axes, x, ones, [*columns, len(axes) - 1]), ones))


class _Link(NamedTuple):
    """A search whose means, times a factor plus an offset [c], are those of the targets."""

    search: Search
    offset: Floats
    factor: Floats

    def means(self, predictor: Floats) -> Floats:
        return self.offset + self.factor * inverse_link(self.search.rows.likelihood.link, predictor)


def _variance_power(search: Search) -> float:
    """Of the mean, from how the residuals of a fit with a log link grow."""
    logs, y = search.fit.predictor[:, 0], search.rows.likelihood.y[:, 0]
    sizes, offsets = np.log(np.abs(y - np.exp(logs)) + 0.01 * np.exp(logs)), logs - logs.mean()
    return min(2 * float(offsets @ sizes) / (float(offsets @ offsets) + 1), 2)


def _best_link(table: Table, y: Floats, loss: Loss, may_multiply: bool) -> _Link:
    """Effects on a positive target often multiply, so its curves are also tried under a log link."""
    robust, median = None if loss == "poisson" else loss == "huber", np.median(y, axis=0)
    offsets = (y - median) / np.abs(y - median).max(axis=0).clip(1e-300)
    trust = trust_in((offsets**2).mean(axis=1), robust)
    shares = table.weights * trust / (table.weights @ trust)
    mean = median + shares @ (y - median)  # which keeps a constant exact
    spread, curves, links = (
        np.sqrt(shares @ (y - mean) ** 2),
        first_curves(table.axes, table.x, table.weights),
        [],
    )

    def add(likelihood: Gaussian, offset: Floats, factor: Floats) -> None:
        usual = float(np.mean((spread / factor.clip(1e-300)) ** 2)) if likelihood.link == "log" else 1.0
        rows = Rows(likelihood, table.weights, robust, usual_dispersion=usual)
        links.append(_Link(Search(table.axes, table.x, rows, curves, trust), offset, factor))

    if loss != "poisson":
        add(Gaussian((y - mean) / spread.clip(1e-300)), mean, spread)
    if loss == "poisson" or (may_multiply and y.shape[1] == 1 and y.min() >= 0 and spread.any()):
        add(Tweedie(y / mean.clip(1e-300), 1), 0 * mean, mean.clip(1e-300))
        if loss != "poisson" and y.all() and (power := _variance_power(links[-1].search)) > 1.2:
            del links[-1]
            add(Tweedie(y / mean, power), 0 * mean, mean)
    if len(links) == 1:
        return links[0]
    tests = table.tests
    weights = (table.weights * np.min([link.search.state.trust for link in links], axis=0))[tests]
    return min(
        links,
        key=lambda link: weights @ (y[tests] - link.means(link.search.fit.left_out(tests)))[:, 0] ** 2,
    )


def _regression(table: Table, loss: Loss, highest_order: int, report: Report) -> Fitted:
    largest, tests = np.abs(table.y).max(axis=0).clip(1e-300), table.tests
    y = table.y / largest  # so that no square overflows
    search, offset, factor = link = _best_link(table, y, loss, highest_order > 1)
    fit = search.complete(highest_order, report)

    report(0.95, "learning the noise")
    # A row's residual is too small, and its miss when it is left out too large, by the same factor.
    residuals, misses = (y[tests] - link.means(each) for each in (fit.predictor[tests], fit.left_out(tests)))
    weights = (table.weights * fit.state.trust)[tests]
    variances = (squares := weights[:, None] * np.abs(misses * residuals)).mean(axis=0)
    if (model := _baked(search)).link == "log":
        model = model.mapped(np.eye(len(factor)), np.log(factor) + np.log(largest))
    else:  # the outputs were fitted as if their noise were alike
        own = variances / (factor**2).clip(1e-300)
        model = model.mapped(np.diag(factor * largest), offset * largest)
        model = replace(model, unit=model.unit * np.sqrt(own / max(own.mean(), 1e-300)))
    relative = np.where(variances > 0, squares / variances.clip(1e-300), 1)
    is_telling = len(tests) >= constants.NOISE_ROWS and variances.any()
    model = replace(
        model,
        noise=np.sqrt(variances) * largest,
        residual_dof=max(len(y) - fit.dof, 1),
        floor=np.where(y.min(axis=0) >= 0, 0, -np.inf),
        levels=_levels(search, model, tests, relative) if is_telling else None,
    )
    totals = weights @ (y[tests] - weights @ y[tests] / weights.sum()) ** 2
    return Fitted(model, fit.dof, 1 - float(np.mean(weights @ misses**2 / totals.clip(1e-300))))


def fit_gam(
    x: Floats,
    y: Floats,
    weights: Floats,
    is_categorical: list[bool],
    loss: Loss,
    highest_order: int,
    report: Report,
) -> Fitted:
    """Of rows x [m, d] with positive weights [m], and targets y [m, c], which for "log_loss" are one-hot."""
    report(0, "fitting a curve for each column")
    table = table_of(x, y, weights, is_categorical, loss == "log_loss")
    if loss == "log_loss":
        return _classification(table, highest_order, report)
    return _regression(table, loss, highest_order, report)
