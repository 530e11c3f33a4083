"""From a fit of standardised sites to a model in the data's units, and the record of its choices."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs import Floats
from ..elements import Basis, Field
from . import constants
from .blas import one_blas_thread
from .gam.model import Gam
from .model import Beyond, Model, Stage, Term
from .posterior import DetailedPosterior, Posterior
from .process import Process
from .scale import Scale
from .sites import Sites
from .tabulation import tabulate
from .task import Task


class Result(NamedTuple):
    model: Model | Gam
    path: list[Stage]
    choices: dict[str, Any]  # the estimator's attributes, as JSON can hold them
    r2: float
    may_have_floor: bool = False
    for_blanks: Gam | None = None  # predicts the rows with a missing value, which a joint model cannot


def _r2(residuals: Floats, weights: Floats, dof: float) -> float:
    """By generalised cross-validation, for standardised targets."""
    spared = max(1 - dof / len(residuals), 1e-3)
    return 1 - float(np.average((residuals**2).mean(axis=1), weights=weights)) / spared**2


def stage(basis: Basis, values: Floats, r2: float) -> Stage:
    return Stage(basis.mesh, values[: basis.mesh.n_nodes], r2, basis, values)


def round_stage(posterior: DetailedPosterior, scale: Scale) -> Stage:
    """A round of refinement, at the nodes of its mesh alone."""
    mesh = posterior.space.mesh
    values = Process.mean(posterior.process, mesh.points) + posterior.values[: mesh.n_nodes]
    return stage(Basis(mesh), scale(values), _r2(posterior.residuals, posterior.noise.weights, posterior.dof))


def _spread(variances: Callable[[], Floats], factor: float, missed: float) -> Floats:
    with one_blas_thread():
        return np.sqrt(factor * variances() + missed)


def joint_result(task: Task, posterior: Posterior, scale: Scale, path: list[Stage]) -> Result:
    noise, sites, process = posterior.noise, posterior.noise.sites, posterior.process
    basis, table, missed = tabulate(task, posterior)
    values, outputs = scale(table.means), sites.y.shape[1]
    # Outputs share one variance, so the errors of each are rescaled by the size of its own residuals.
    common = np.sqrt(np.average((posterior.residuals**2).mean(axis=1), weights=noise.weights))
    unit = (
        scale.sizes(posterior.residuals, noise.weights) / common
        if common
        else scale.deviations(np.ones(outputs))
    )
    residual_dof, level = (
        max(len(sites.x) - posterior.weights.dof, 1) + sites.repeats,
        float(noise.levels.mean()),
    )
    spread = partial(_spread, table.variances, 1 + constants.HYPERPARAMETER_DOF / residual_dof, missed)
    broad = Process(process.features, process.weights, process.root)
    # A trend goes on for a width of the data for each site. Along a long tail, a few rows alone have set it.
    reach = np.where(task.axes.is_warped, 1, sites.places - 1) * np.ptp(basis.mesh.bounds, axis=0)
    model = Model(
        Term(basis, values, spread),
        process=process,
        noise=unit * np.sqrt(noise.row_variance(posterior.variance) * level),
        unit=unit,
        residual_dof=residual_dof,
        levels=np.sqrt(table.levels / level) if np.ptp(table.levels) else None,
        beyond=Beyond(
            broad, scale, *posterior.far_field(1 / task.extents), basis.mesh.bounds + np.outer([-1, 1], reach)
        )
        if task.has_fields
        else None,
    )
    choices = {
        "order": task.order,
        "freedom": posterior.dof,
        "term_dof": posterior.term_dof,
        "length_scales": posterior.covariance.lengths.tolist() if task.has_fields else None,
        "site_noise": (unit * np.sqrt(noise.own_scatter(posterior.variance))).tolist(),
        "n_sites": sites.places,
        "n_outliers": int((noise.trust < 1).sum()),
    }
    r2 = _r2(posterior.residuals, noise.weights, posterior.dof) - missed
    # An exact, smooth fit, such as a plane, shows well enough that the function does cross zero.
    is_exact = posterior.variance < constants.EXACT and type(posterior) is Posterior
    return Result(model, [*path, stage(basis, values, r2)], choices, r2, task.has_fields and not is_exact)


def trained_result(basis: Basis, values: Floats, sites: Sites, scale: Scale) -> Result:
    """Of values [n, c] that were trained on standardised targets, with even noise."""
    step, dof = len(sites.x) // constants.MOST_SITES + 1, basis.n_nodes
    residuals = sites.y[::step] - Field(basis, values)(sites.x[::step])
    weights, residual_dof = sites.weights[::step], max(len(sites.x) - dof, 1)
    unit = scale.sizes(residuals, weights) * np.sqrt(len(sites.x) / residual_dof)
    typical = unit * np.sqrt(weights.mean() / np.median(weights))
    noise = np.hypot(
        typical, scale.deviations(sites.scatter) * np.sqrt(max(1 - np.mean(1 / sites.weights), 0))
    )
    model, r2 = (
        Model(Term(basis, scale(values), None), noise, unit, residual_dof + sites.repeats),
        _r2(residuals, weights, dof / step),
    )
    return Result(model, [stage(basis, model.term.values, r2)], {"order": 0, "freedom": dof}, r2)
