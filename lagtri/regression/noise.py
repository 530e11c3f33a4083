"""What the noise is like: where it is larger, and which targets are outliers."""

import numpy as np
from scipy.spatial import KDTree

from .._inputs import Floats, Ints
from ..meshing.extent import data_scales
from ..meshing.multiscale import roomy_box
from .samples import Samples
from .smooth import Pilot, pilot_fit, values_at

_NEIGHBOUR_ROWS = 30_000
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


def noise_bound(samples: Samples) -> float:
    """A variance that the noise stays below, from the differences between neighbours. It needs no fit."""
    some = samples.at_most(_NEIGHBOUR_ROWS)
    other = nearest_other(some.x)
    halves = ((some.y - some.y[other]) ** 2).mean(axis=1) / (1 / some.weights + 1 / some.weights[other])
    return float(halves.mean() + 4 * halves.std() / np.sqrt(len(halves))) * len(samples.x) / samples.size


def noise_levels(some: Samples, pilot: Pilot, x: Floats) -> Floats | None:
    """The relative size of the noise [m] at x, from a pilot's residuals at `some`; None if it is even.

    Differences between neighbours leave out most of what the pilot has missed. Their square roots are close
    to normal, so a few large ones do not count for much.
    """
    scaled = pilot.residuals * np.sqrt(some.weights)[:, None]
    apart, squares = (
        (part**2).mean(axis=1, keepdims=True) for part in (scaled - scaled[nearest_other(some.x)], scaled)
    )
    # Where neighbours' residuals agree, they are a feature that the pilot missed, which weights would bury.
    is_misfit = apart.mean() < 0.5 * squares.mean() or np.median(apart) < 0.2 * np.median(squares)
    if is_misfit or not (roots := apart**0.25).std() > 0:
        return None
    fit = pilot_fit(
        Samples(some.x, (roots - roots.mean()) / roots.std(), np.ones(len(roots))), pilot.axes, _MODES
    )

    def levels(standard: Floats) -> Floats:
        return ((1 + standard[:, 0] * roots.std() / roots.mean()).clip(0) ** 2).clip(*_LEVELS)

    own = levels((roots - roots.mean()) / roots.std() - fit.residuals)
    if np.log(own).std() < _UNEVEN:
        return None
    return own if x is some.x else levels(values_at(fit, x))


def local_medians(x: Floats, y: Floats) -> Floats:
    """A rough fit [m, c] that outliers do not move."""
    return np.median(y[nearest_rows(x, 9)], axis=1)


def huber_band(y: Floats, fitted: Floats) -> Floats:
    """The size [c] of the residuals beyond which a row's pull stops growing."""
    typical = [np.median(column[column > 0]) if column.any() else 0.0 for column in np.abs(y - fitted).T]
    return _HUBER * _MAD_TO_DEVIATION * np.array(typical)
