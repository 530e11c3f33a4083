"""From checked rows to a model: the targets' scale, the robust loss, and which fit to run."""

from typing import NamedTuple

import numpy as np

from .._inputs import MAX_DIM, Floats
from .._interrupts import stoppable
from .._progress import Report
from .additive import additive_fit
from .blas import one_blas_thread
from .descent import Schedule, descend
from .model import Model, Stage, Term
from .noise import huber_band, local_medians, noise_bound
from .samples import Fit, Samples
from .search import Outcome, Settings, counted_mesh, search

_ROBUST_PASSES = 10, 30  # on a mesh, and for the additive model
_MANY_OUTPUTS = 8
_ROWS_FOR_A_MESH = 500  # in five or six dimensions
_CLEARLY_BETTER = 0.8


class Plan(NamedTuple):
    settings: Settings
    schedule: Schedule | None  # None solves directly
    additive: bool
    is_auto: bool  # `additive` was left open, so a mesh may take its place
    robust: bool


class Result(NamedTuple):
    model: Model
    path: list[Stage]
    order: int
    freedom: float


class _Scale(NamedTuple):
    """y = mean + standard @ axes."""

    mean: Floats  # [c]
    axes: Floats  # [r, c]


def _standardised(samples: Samples) -> tuple[Samples, _Scale]:
    """Outputs count alike, whatever their units. Many that move together are fitted as a few."""
    largest = np.abs(samples.y).max(axis=0).clip(1e-300)
    standard = samples.y / largest
    mean = samples.weights @ standard / samples.size
    standard -= mean
    deviation = np.sqrt(samples.weights @ standard**2 / samples.size)
    varies = deviation > 1e-14
    standard *= varies / deviation.clip(1e-14)
    axes = np.diag(deviation * varies * largest)
    if len(axes) > _MANY_OUTPUTS and varies.any():
        variances, directions = np.linalg.eigh(standard.T @ standard)
        directions = directions[:, variances > 1e-13 * variances[-1]]
        share = np.sqrt(directions.shape[1] / varies.sum())
        standard, axes = standard @ directions * share, directions.T @ axes / share
    return samples._replace(y=standard), _Scale(mean * largest, axes)


def _mesh_may_win(fit: Fit, samples: Samples) -> bool:
    """Whether one can be made, and the nearest row alone tells more than the additive fit."""
    rows, dim = samples.x.shape
    return dim <= MAX_DIM and rows >= _ROWS_FOR_A_MESH and fit.score > noise_bound(samples)


def _least_squares(given: Samples, plan: Plan, report: Report) -> Result:
    samples, scale = _standardised(given)
    fits, path = additive_fit(samples, report) if plan.additive else [], []
    if not plan.additive or (plan.is_auto and _mesh_may_win(fits[0], samples)):
        outcome = _descend(samples, plan, report) if plan.schedule else search(samples, plan.settings, report)
        if not fits or outcome.best.score < _CLEARLY_BETTER * fits[0].score:
            fits, path, samples = [outcome.best], outcome.path, outcome.samples
    terms = [Term(fit.mesh, fit.values @ scale.axes + scale.mean / len(fits), fit.spread) for fit in fits]
    stages = [Stage(fit.mesh, fit.values @ scale.axes + scale.mean, 1 - fit.score) for fit in path]

    model, some = Model(terms, scale.mean), given._replace(weights=samples.weights).at_most(200_000)
    residuals = some.y - model.predict(some.x)
    unit = np.abs(residuals).max(axis=0).clip(1e-300)
    left = max(1 - fits[0].freedom / samples.size, 1 / samples.size)
    noise = unit * np.sqrt(some.weights @ (residuals / unit) ** 2 / (some.size * left))
    if fits[0].freedom >= len(samples.x) / 2 and np.isfinite(fits[0].score):  # residuals then say little
        noise = np.sqrt(fits[0].score) * np.linalg.norm(scale.axes, axis=0)
    return Result(model._replace(noise=noise), stages, fits[0].order, fits[0].freedom)


def _descend(samples: Samples, plan: Plan, report: Report) -> Outcome:
    assert plan.schedule is not None
    if plan.settings.by_count:
        mesh = counted_mesh(samples, plan.settings)
    else:
        mesh = search(samples, plan.settings._replace(order=2), report).best.mesh
    fits = descend(mesh, samples, plan.schedule, report)
    return Outcome(fits[-1], fits, samples)


def _huber(samples: Samples, plan: Plan, report: Report) -> Result:
    """Least squares on targets that are drawn in to a band round the last fit, until that stands still."""
    x, y, _ = samples
    # A refined mesh would chase outliers, so it starts from medians. Many columns have no neighbours for
    # those, so there the band starts wide and narrows no faster than the fit can follow.
    fitted = _least_squares(samples, plan, report).model.predict(x) if plan.additive else local_medians(x, y)
    band = np.abs(y - fitted).max(axis=0)
    for _ in range(_ROBUST_PASSES[plan.additive]):
        final = huber_band(y, fitted)
        narrowed = np.minimum(band / 2, 3 * (y - fitted).clip(-band, band).std(axis=0))
        band = np.maximum(final, narrowed) if plan.additive else final
        result = _least_squares(samples._replace(y=y.clip(fitted - band, fitted + band)), plan, report)
        before, fitted = fitted, result.model.predict(x)
        if (np.sqrt(((fitted - before) ** 2).mean(axis=0)) <= 0.05 * band).all() and (band == final).all():
            break
        if not plan.additive:  # where most neighbours are far off too, it is the fit that is wrong
            shared = local_medians(x, y - fitted)
            fitted += np.where(np.abs(shared) > band, shared, 0)
    return result


@stoppable
def fit_model(samples: Samples, plan: Plan, report: Report) -> Result:
    with one_blas_thread():
        return (_huber if plan.robust else _least_squares)(samples, plan, report)
