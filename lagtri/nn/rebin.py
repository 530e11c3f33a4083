"""One V-cycle on arrays: new knots from a histogram, and the table that goes with them.

Histograms [F, 2 (n - 1)] have a bin for each half of each cell.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from .._inputs import Floats
from ..kernels import cpu
from ..kernels.locator import layout
from .knots import halved, spread_apart

_NARROWEST = 0.01  # of an even cell. A value that many rows share would draw all knots to itself
_UNSEEN = 1e-3  # the weight, in all, that the head's carry gives to places without data


def _cumulative(masses: Floats) -> Floats:
    return np.pad(masses, ((0, 0), (1, 0))).cumsum(axis=1)


def _interpolated(at: Floats, x: Floats, y: Floats) -> Floats:
    return np.stack(list(map(np.interp, at, x, y)))


def rebinned(histogram: Floats, old: Floats, new: Floats) -> Floats:
    """The same masses, in the bins of new knots."""
    return np.diff(_interpolated(halved(new), halved(old), _cumulative(histogram)))


def equal_mass_knots(knots: Floats, histogram: Floats, bisect: int, floor: float) -> Floats:
    """Bisect the fullest cells, then coarsen to as many cells as before, each of equal mass."""
    edges, n = halved(knots), knots.shape[1]
    halves = histogram.reshape(len(knots), -1, 2)
    is_bisected = (-halves.sum(axis=2)).argsort(axis=1, kind="stable").argsort(axis=1) < bisect
    masses = np.where(is_bisected[..., None], halves, halves.mean(axis=2, keepdims=True))
    masses = masses.reshape(histogram.shape)
    span = knots[:, -1:] - knots[:, :1]
    masses += 1e-100  # what is left of a histogram that gets no rows
    masses = (1 - floor) * masses / masses.sum(axis=1, keepdims=True) + floor * np.diff(edges) / span
    result = _interpolated(np.broadcast_to(np.linspace(0, 1, n), knots.shape), _cumulative(masses), edges)

    # Less the room that each cell must have, knots only have to be sorted. Crowds spread both ways.
    room = np.minimum(_NARROWEST * span / (n - 1), np.diff(knots).min(axis=1, keepdims=True)) * np.arange(n)
    slack = result - room
    slack = (
        np.maximum.accumulate(slack, axis=1) + np.minimum.accumulate(slack[:, ::-1], axis=1)[:, ::-1]
    ) / 2
    result = slack.clip(knots[:, :1], knots[:, -1:] - room[:, -1:]) + room
    result[:, -1] = knots[:, -1]
    return spread_apart(result)


def design(knots: Floats, points: Floats) -> sparse.csr_array:
    """The hats [F * m, F * n] at each feature's own points [F, m]."""
    weight, index = (pairs.swapaxes(0, 1).ravel() for pairs in cpu.hat_pairs(points.T, knots, layout.NEAREST))
    return sparse.csr_array((weight, index, np.arange(0, len(index) + 1, 2)), (points.size, knots.size))


def carried(table: Floats, old: Floats, new: Floats, density: Floats) -> Floats:
    """The table [F * n, c] on new knots that changes the predictions least, in the mean square.

    Interpolation would cut each peak that loses its knot.
    """
    edges = halved(old)
    cuts = np.sort(np.hstack([edges, new]), axis=1)
    masses = np.diff(
        _interpolated(cuts, edges, _cumulative(density / density.sum(axis=1, keepdims=True).clip(1e-100)))
    )
    masses += _UNSEEN * np.diff(
        _interpolated(cuts, new, np.broadcast_to(np.linspace(0, 1, new.shape[1]), new.shape))
    )
    # Two Gauss points between cuts integrate the products of lines exactly.
    points = np.hstack([cuts[:, :-1] + np.diff(cuts) * (1 + side / np.sqrt(3)) / 2 for side in (-1, 1)])
    after = design(new, points)
    weighted = after.T * np.tile(masses, 2).ravel()
    gram = weighted @ after
    bands = np.stack([gram.diagonal(), np.append(gram.diagonal(1), 0)])
    return solveh_banded(bands, (weighted @ design(old, points)) @ table, lower=True, check_finite=False)
