"""Interpolators that need no training. Each maps `Tasks` to predictions [B, m, dy]."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.interpolate import NearestNDInterpolator, RBFInterpolator, griddata
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from torch import Tensor

from lagtri.scattered import Tasks
from lagtri.scattered.fields import merged


def _each(interpolate: Callable[..., np.ndarray], tasks: Tasks) -> Tensor:
    out = np.full(tasks.y_target.shape, np.nan)
    for result, *parts in zip(out, *(part.double().numpy() for part in tasks[:3]), strict=True):
        wanted = np.isfinite(parts[2]).all(axis=1)
        result[wanted] = interpolate(*merged(*parts[:2]), parts[2][wanted])
    return torch.from_numpy(out)


def linear(tasks: Tasks) -> Tensor:
    """On the Delaunay mesh, and the nearest point's value outside it."""

    def interpolate(x: np.ndarray, y: np.ndarray, targets: np.ndarray) -> np.ndarray:
        out = griddata(x, y, targets)
        outside = np.isnan(out[:, 0])
        out[outside] = NearestNDInterpolator(x, y)(targets[outside])
        return out

    return _each(interpolate, tasks)


def thin_plate(tasks: Tasks) -> Tensor:
    return _each(lambda x, y, targets: RBFInterpolator(x, y)(targets), tasks)


def _kernel(squares: np.ndarray, is_smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """The squared exponential or Matérn 5/2 of scaled squared distances, and its derivative by them."""
    if is_smooth:
        return (value := np.exp(-squares / 2)), -value / 2
    decay = np.exp(-(r := np.sqrt(5 * squares)))
    return (1 + r + r**2 / 3) * decay, -5 / 6 * (1 + r) * decay


def _tuned(least_noise: float, x: np.ndarray, y: np.ndarray, targets: np.ndarray) -> np.ndarray:
    n = len(x)
    groups = [slice(j, j + 1) for j in range(x.shape[1])] if x.shape[1] == 2 else [slice(None)]
    apart = np.stack([cdist(x[:, group], x[:, group], "sqeuclidean") for group in groups])

    def cost(logs: np.ndarray, is_smooth: bool) -> tuple[float, np.ndarray]:
        """Less the log marginal likelihood, at the best amplitude for each column; and its gradient."""
        parts = apart * np.exp(-2 * logs[:-2, None, None])
        value, slope = _kernel(parts.sum(axis=0), is_smooth)
        factor = cho_factor(value + np.exp(logs[-2]) + np.exp(logs[-1]) * np.eye(n), check_finite=False)
        inverse = cho_solve(factor, np.eye(n), check_finite=False)
        sizes = (y * (weights := inverse @ y)).sum(axis=0).clip(1e-300)
        pull = (y.shape[1] * inverse - n * (weights / sizes) @ weights.T) / 2
        gradient = np.append(
            -2 * (parts * (pull * slope)).sum(axis=(1, 2)), np.exp(logs[-2:]) * [pull.sum(), pull.trace()]
        )
        return n / 2 * np.log(sizes).sum() + y.shape[1] * np.log(factor[0].diagonal()).sum(), gradient

    fits, bounds = [], [(-4, 4)] * len(groups) + [(-8, 5), (np.log(least_noise), 0)]
    for is_smooth in (True, False):
        starts = [
            np.append([length] * len(groups), [0, max(-12, np.log(least_noise))])
            for length in (-2.0, -1, 0, 1)
        ]
        start = min(starts, key=lambda logs: cost(logs, is_smooth)[0])
        result = minimize(cost, start, (is_smooth,), "L-BFGS-B", jac=True, bounds=bounds, tol=1e-7)
        fits.append((result.fun, is_smooth, result.x))
    _, is_smooth, logs = min(fits, key=lambda fit: fit[0])
    own, cross = (
        np.exp(logs[-2])
        + _kernel(cdist(*(p / np.exp(logs[:-2]) for p in (points, x)), "sqeuclidean"), is_smooth)[0]
        for points in (x, targets)
    )
    return cross @ np.linalg.solve(own + np.exp(logs[-1]) * np.eye(n), y)


def gaussian_process(tasks: Tasks, least_noise: float = 1e-10) -> Tensor:
    """Each task gets the likeliest kernel, noise, offset and length (in 2-D, one for each axis)."""
    return _each(partial(_tuned, least_noise), tasks)
