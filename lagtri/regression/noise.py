"""What the noise is like: where it is larger, and which targets are outliers."""

import numpy as np
from scipy.spatial import KDTree

from ..meshing.inputs import Floats, Ints, data_scales
from ..meshing.multiscale import roomy_box
from .samples import Samples
from .smooth import Pilot, pilot_fit, values_at

_MODES = 40
_UNEVEN = 0.2  # standard deviation of the noise's log from which weighting pays
_LEVELS = 0.25, 4.0  # times the typical noise
_HUBER = 2.0  # standard deviations
_MAD_TO_DEVIATION = 1.4826


def nearest_rows(x: Floats, count: int) -> Ints:
    """Each row's nearest rows [m, count], itself among them."""
    unit = x / data_scales(x, np.array(roomy_box(x)))
    return KDTree(unit, balanced_tree=False).query(unit, k=range(1, min(count, len(x)) + 1))[1]


def nearest_other(x: Floats) -> Ints:
    pair = nearest_rows(x, 2)
    return np.where(pair[:, 0] == np.arange(len(x)), pair[:, -1], pair[:, 0])


def noise_levels(some: Samples, pilot: Pilot, x: Floats) -> Floats | None:
    """The relative size of the noise [m] at x, from a pilot's residuals at `some`; None if it is even.

    Differences between neighbours leave out most of what the pilot has missed. Their square roots are close
    to normal, so a few large ones do not count for much.
    """
    scaled = pilot.residuals * np.sqrt(some.weights)[:, None]
    roots = ((scaled - scaled[nearest_other(some.x)]) ** 2).mean(axis=1, keepdims=True) ** 0.25
    if not roots.std() > 0:
        return None
    fit = pilot_fit(
        Samples(some.x, (roots - roots.mean()) / roots.std(), np.ones(len(roots))), pilot.box, _MODES
    )

    def levels(standard: Floats) -> Floats:
        return ((1 + standard[:, 0] * roots.std() / roots.mean()).clip(0) ** 2).clip(*_LEVELS)

    own = levels((roots - roots.mean()) / roots.std() - fit.residuals)
    if np.log(own).std() < _UNEVEN:
        return None
    return own if x is some.x else levels(values_at(fit, x))


def local_medians(samples: Samples) -> Floats:
    """A rough fit [m, c] that outliers do not move."""
    near = nearest_rows(samples.x, 9)
    return np.median(samples.y[near], axis=1)


def winsorised(y: Floats, fitted: Floats) -> Floats:
    """Targets [m, c] drawn in to a band round a fit. Least squares on them is a step toward Huber's loss."""
    residuals = np.abs(y - fitted)
    typical = [np.median(column[column > 0]) if column.any() else 0.0 for column in residuals.T]
    band = _HUBER * _MAD_TO_DEVIATION * np.array(typical)
    return y.clip(fitted - band, fitted + band)
