"""From checked rows to a model: which fit to run."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._inputs import MAX_DIM, Floats
from .._interrupts import stoppable
from .._progress import Report
from ..elements import Basis
from . import constants, spectrum
from .additive import additive_fit
from .blas import one_blas_thread
from .descent import Schedule, descend
from .model import Model, Term
from .noise import Noise, first_noise
from .posterior import DetailedPosterior
from .results import Result, joint_result, plain_result, round_stage, stage
from .scale import Scale, standardised
from .search import posteriors, smoothed
from .sites import sites_of, typical_sizes
from .task import Settings, Task


class Plan(NamedTuple):
    settings: Settings
    schedule: Schedule | None  # None solves directly
    additive: bool
    is_auto: bool  # `additive` was left open, so a mesh may take its place
    robust: bool


def _joint(task: Task, scale: Scale) -> Result:
    last, path = None, []
    for following in posteriors(task):
        if isinstance(last, DetailedPosterior):
            path.append(round_stage(last, scale))
        last = following
    assert last is not None
    task.report(0.9, "tabulating the fit")
    return joint_result(task, last, scale, path)


def _trained(task: Task, scale: Scale, schedule: Schedule, degree: int) -> Result:
    """The task has the smoothing that finds the mesh, and the outliers if the loss is robust."""
    if task.settings.by_count and not task.noise.robust:
        mesh, noise = task.counted_mesh(), task.noise
    else:
        *_, last = smoothed(task)
        mesh, noise = last.space.mesh, last.noise
    basis, sites, path = (
        Basis(mesh, degree),
        noise.sites._replace(weights=noise.sites.weights * noise.trust),
        [],
    )
    for values in descend(basis, sites, schedule, task.report):
        result = plain_result([Term(basis, values, None)], sites, scale, 0, basis.n_nodes)
        path.append(stage(basis, result.model.terms[0].values, result.r2))
    return result._replace(path=path)


def _additive(x: Floats, y: Floats, weights: Floats, report: Report) -> Result:
    sites = sites_of(x, y, weights, robust=False, binned=False)
    noise, scale = standardised(first_noise(sites, robust=False, has_tails=False))
    terms, dof = additive_fit(noise.sites, report)
    return plain_result(terms, noise.sites, scale, spectrum.ORDER, dof)


def _robust_additive(x: Floats, y: Floats, weights: Floats, report: Report) -> Result:
    """Least squares on targets that are drawn in to a band round the last fit, until that stands still.

    The band starts wide, and narrows no faster than the fit can follow.
    """
    fitted = _additive(x, y, weights, report).model.predict(x)
    band = np.abs(y - fitted).max(axis=0)
    for _ in range(constants.ROBUST_PASSES):
        final = constants.OUTLIER_CUTOFFS[1] * typical_sizes(y - fitted)
        band = np.maximum(final, np.minimum(band / 2, 3 * (y - fitted).clip(-band, band).std(axis=0)))
        result = _additive(x, y.clip(fitted - band, fitted + band), weights, report)
        before, fitted = fitted, result.model.predict(x)
        if (np.sqrt(((fitted - before) ** 2).mean(axis=0)) <= 0.05 * band).all() and (band == final).all():
            break
    return result


def _neighbours_r2(noise: Noise) -> float:
    """An R² that some fit can reach, from the differences between closest sites."""
    halves = (np.diff(noise.sites.y[noise.neighbours.closest_pairs], axis=0)[0] ** 2).mean(axis=1) / 2
    return 1 - float(halves.mean() + constants.SIGNIFICANT * halves.std() / np.sqrt(len(halves)))


def _fit(x: Floats, y: Floats, weights: Floats, plan: Plan, report: Report) -> Result:
    additive = (
        (_robust_additive if plan.robust else _additive)(x, y, weights, report) if plan.additive else None
    )
    if additive and not (plan.is_auto and x.shape[1] <= MAX_DIM and len(x) >= constants.ROWS_FOR_A_MESH):
        return additive
    settings, has_tails = (
        plan.settings,
        plan.robust or (plan.settings.smoothing is None and not plan.schedule),
    )
    sites = sites_of(x, y, weights, plan.robust, binned=True)
    noise, scale = standardised(first_noise(sites, plan.robust, has_tails))
    if additive and (sites.places < 2 or _neighbours_r2(noise) < additive.r2):
        return additive
    if plan.schedule:
        finding = settings._replace(smoothing=constants.DESCENT_SMOOTHING, order=None, degree=None)
        return _trained(Task(noise, finding, report), scale, plan.schedule, settings.degree or 1)
    result = _joint(Task(noise, settings, report), scale)
    return additive if additive and 1 - result.r2 > constants.CLEARLY_BETTER * (1 - additive.r2) else result


def _are_bounded(x: Floats, y: Floats, model: Model) -> np.ndarray:
    """Which outputs [c] cannot be negative. That none is so far may be chance, so it takes more.

    Rows must pile up at 0 or just above it, or the noise must be so large that some would have crossed it.
    """
    if not (is_positive := y.min(axis=0) >= 0).any():
        return is_positive
    step = len(x) // (8 * constants.TEST_SITES) + 1
    x, y = np.ascontiguousarray(x[::step]), y[::step]
    low, high = np.quantile(y, [constants.PILED_SHARE, 0.99], axis=0)
    crossings = step * ndtr(-model.predict(x) / model.noise_at(x).clip(1e-300)).sum(axis=0)
    return is_positive & ((low < high / 10) | ((y == 0).sum(axis=0) > 2) | (crossings > constants.CROSSINGS))


@stoppable
def fit_model(x: Floats, y: Floats, weights: Floats, plan: Plan, report: Report) -> Result:
    """Of rows x [m, d] and y [m, c], with positive weights [m]."""
    with one_blas_thread():
        result = _fit(x, y, weights, plan, report)
    if not (result.may_have_floor and (is_bounded := _are_bounded(x, y, result.model)).any()):
        return result
    return result._replace(model=replace(result.model, floor=np.where(is_bounded, 0, -np.inf)))
