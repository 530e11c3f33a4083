"""What a user should hear about a fit."""

import numpy as np

from .._warn import warn
from .fitting import Plan
from .samples import Samples
from .search import PILOT_DIMS

_STRAY_SHARE = 0.02
_STRAY_GAP = 20  # times the range of all other targets


class AdditiveWarning(UserWarning):
    """The fit leaves out interactions between columns."""


def _strays(column: np.ndarray) -> np.ndarray:
    """The few values that a wide gap parts from the rest, as it does codes such as -999."""
    low, high = np.quantile(column, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    is_far = np.abs(column - (low + high) / 2) > _STRAY_GAP * (high - low)
    if not is_far.any() or is_far.all():
        return column[:0]
    distances = np.abs(column[is_far] - (low + high) / 2)
    is_tail = distances.min() < 1e-3 * distances.max()  # that of a peak runs through many decades
    return column[is_far & (not is_tail and 0 < _STRAY_GAP * np.ptp(column[~is_far]) < distances.min())]


def warn_of_doubts(samples: Samples, plan: Plan, terms: int) -> None:
    if terms > 1 and plan.is_auto:
        message = (
            f"X has {terms} columns, more than a full mesh serves well ({PILOT_DIMS}). The fit is a sum of "
            "one function of each column, and leaves out interactions. Pass additive=True to accept that"
        )
        warn(message, AdditiveWarning)
    if not plan.robust and samples.y.shape[1] == 1 and len(strays := _strays(samples.y[:, 0])):
        warn(
            f"{len(strays):,} targets, such as {strays[0]:g}, lie far from all others and pull the fit. "
            'If they are codes or errors, leave them out, or pass loss="huber" (--robust)',
        )
