"""From checked rows to a model: which fit to run."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._inputs import Floats
from .._interrupts import stoppable
from .._progress import Report
from ..elements import Basis
from . import constants
from .blas import one_blas_thread
from .descent import Schedule, descend
from .gam.fitting import Fitted, Loss, fit_gam
from .model import Model
from .noise import Noise, first_noise
from .posterior import DetailedPosterior
from .results import Result, joint_result, round_stage, trained_result
from .scale import Scale, standardised
from .search import posteriors, smoothed
from .sites import sites_of
from .task import Settings, Task


class Plan(NamedTuple):
    settings: Settings
    schedule: Schedule | None  # None solves directly
    loss: Loss
    is_categorical: list[bool]
    highest_order: int  # of the terms of a sum
    may_be_sum: bool
    may_be_joint: bool  # if it may be either, the better one is taken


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
    basis, sites = Basis(mesh, degree), noise.sites._replace(weights=noise.sites.weights * noise.trust)
    results = [
        trained_result(basis, values, sites, scale) for values in descend(basis, sites, schedule, task.report)
    ]
    return results[-1]._replace(path=[result.path[0] for result in results])


def _sum(x: Floats, y: Floats, weights: Floats, plan: Plan, report: Report) -> Fitted:
    return fit_gam(x, y, weights, plan.is_categorical, plan.loss, plan.highest_order, report)


def _neighbours_r2(noise: Noise) -> float:
    """An R² that some fit can reach, from the differences between closest sites."""
    halves = (np.diff(noise.sites.y[noise.neighbours.closest_pairs], axis=0)[0] ** 2).mean(axis=1) / 2
    return 1 - float(halves.mean() + constants.SIGNIFICANT * halves.std() / np.sqrt(len(halves)))


def _joint_unless(
    rival: Fitted | None, x: Floats, y: Floats, weights: Floats, plan: Plan, report: Report
) -> Result | None:
    """One field over all columns, or None if it is not clearly better than the sum of terms."""
    settings, robust = plan.settings, plan.loss == "huber"
    has_tails = robust or (settings.smoothing is None and not plan.schedule)
    sites = sites_of(x, y, weights, robust)
    noise, scale = standardised(first_noise(sites, robust, has_tails))
    if rival and (sites.places < 2 or _neighbours_r2(noise) < rival.r2):
        return None
    if plan.schedule:
        finding = settings._replace(smoothing=constants.DESCENT_SMOOTHING, order=None, degree=None)
        return _trained(Task(noise, finding, report), scale, plan.schedule, settings.degree or 1)
    result = _joint(Task(noise, settings, report), scale)
    if rival and 1 - result.r2 > constants.CLEARLY_BETTER * (1 - rival.r2):
        return None
    model = result.model
    assert isinstance(model, Model)
    if result.may_have_floor and (is_bounded := _are_bounded(x, y, model)).any():
        return result._replace(model=replace(model, floor=np.where(is_bounded, 0, -np.inf)))
    return result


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


def _fit(x: Floats, y: Floats, weights: Floats, plan: Plan, report: Report) -> Result:
    rival = _sum(x, y, weights, plan, report) if plan.may_be_sum else None
    if plan.may_be_joint and (result := _joint_unless(rival, x, y, weights, plan, report)):
        return result
    assert rival is not None
    return Result(rival.model, [], {"order": 0, "freedom": rival.dof}, rival.r2)


@stoppable
def fit_model(x: Floats, y: Floats, weights: Floats, plan: Plan, report: Report) -> Result:
    """Of rows x [m, d] and y [m, c], with positive weights [m]."""
    with one_blas_thread():
        if plan.may_be_sum or not (is_blank := np.isnan(x).any(axis=1)).any():
            return _fit(x, y, weights, plan, report)
        # A sum of terms serves only the rows that lack a value, so a sample of the others is enough for it.
        share = constants.ROWS_BESIDE_BLANKS / len(x)
        some = is_blank | (np.random.default_rng(0).random(len(x)) < share)
        for_blanks = _sum(x[some], y[some], weights[some], plan, report).model
        return _fit(x[~is_blank], y[~is_blank], weights[~is_blank], plan, report)._replace(
            for_blanks=for_blanks
        )


@stoppable
def fit_classes(
    x: Floats, y: Floats, weights: Floats, is_categorical: list[bool], highest_order: int, report: Report
) -> Fitted:
    """Of rows x [m, d] and one-hot classes y [m, k], with positive weights [m]."""
    with one_blas_thread():
        return fit_gam(x, y, weights, is_categorical, "log_loss", highest_order, report)
