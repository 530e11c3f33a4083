"""The inputs as the broad field sees them: centred, scaled, and with long tails drawn in."""

from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from ..meshing.extent import bounding_box
from . import constants

_SHARES = np.linspace(0, 1, 21).clip(0.02, 0.98)
_TENTHS = [2, -3]  # the places of the 10% and 90% quantiles among those
_NORMAL_TENTHS = 2.56  # standard deviations between them


class Axes(NamedTuple):
    """Position goes with arcsinh(strength * (x - pole) / width), which is logarithmic far from the pole.

    Each part has an entry for each input [d], and `ends` two.
    """

    means: Floats
    deviations: Floats
    poles: Floats
    widths: Floats
    ends: Floats  # [2, d]: in widths from the pole. Whatever the strength, they keep their distance
    log_strengths: Floats  # at which the rows are spread most evenly; NaN if they need no warp

    @property
    def is_warped(self) -> np.ndarray:
        return np.isfinite(self.log_strengths)

    @property
    def spreads(self) -> Floats:
        """The length [d] of a unit of position."""
        return np.where(self.is_warped, self.widths / _NORMAL_TENTHS, self.deviations)

    def standard(self, x: Floats) -> Floats:
        """[m, d] -> [d, m]."""
        return np.ascontiguousarray(((x - self.means) / self.deviations).T)

    def warped(self, x: Floats, log_strengths: Floats) -> tuple[Floats, Floats]:
        """The positions [d, m] of x [m, d], and their derivatives by the log strengths [d]."""
        positions = self.standard(x)
        changes = np.zeros_like(positions)
        for axis in np.flatnonzero(self.is_warped):
            offsets = np.append(self.ends[:, axis], (x[:, axis] - self.poles[axis]) / self.widths[axis])
            offsets *= np.exp(log_strengths[axis])
            bent, rates = np.arcsinh(offsets), offsets / np.hypot(1, offsets)
            unit = _NORMAL_TENTHS / (bent[1] - bent[0])
            positions[axis] = bent[2:] * unit
            changes[axis] = (rates[2:] - bent[2:] * (rates[1] - rates[0]) / (bent[1] - bent[0])) * unit
        return positions, changes

    def _units(self) -> Floats:
        """The length [d] that keeps the middle 80% of the rows as wide as they were."""
        return self.widths / np.diff(np.arcsinh(self.ends * np.exp(self.log_strengths)), axis=0)[0]

    def drawn_in(self, x: Floats) -> Floats:
        """[m, d] -> [m, d], in the same units."""
        bent = np.arcsinh((x - self.poles) / self.widths * np.exp(self.log_strengths)) * self._units()
        return np.where(np.isnan(self.log_strengths), x - self.poles, bent)

    def drawn_out(self, positions: Floats, axis: int) -> Floats:
        """The inverse [m], along a warped axis."""
        offsets = np.sinh(positions / self._units()[axis]) * np.exp(-self.log_strengths[axis])
        return self.poles[axis] + self.widths[axis] * offsets


def axes_of(x: Floats) -> Axes:
    """For the distinct places [m, d]."""
    quantiles, (low, high) = np.quantile(x[:: len(x) // 20_000 + 1], _SHARES, axis=0), bounding_box(x)
    varies = high - low > 1e-14 * np.maximum(-low, high)
    ranges = np.where(varies, high - low, 1)
    means, deviations = x.mean(axis=0), np.where(varies, (x / ranges).std(axis=0) * ranges, np.inf)
    widths = np.diff(quantiles[_TENTHS], axis=0)[0]
    may_warp = varies & (widths > 1e-12 * ranges)
    widths = np.where(may_warp, widths, ranges)

    def crowding(positions: Floats) -> Floats:
        """How far quantiles [share, ...] are from being evenly spread."""
        spread = (positions - positions[0]) / (positions[-1] - positions[0]).clip(1e-300)
        return np.abs(spread.T - _SHARES).T.max(axis=0)

    poles, log_strengths, columns = (
        np.array([quantiles[10], low, high]),
        np.arange(-1.0, 10),
        np.arange(len(low)),
    )
    offsets = (quantiles[:, None] - poles) / widths
    warped = crowding(np.arcsinh(offsets[:, :, None] * np.exp(log_strengths)[:, None])).reshape(-1, len(low))
    is_crowded = (crowding(quantiles) > constants.CROWDED) & (warped.min(axis=0) < 0.8 * crowding(quantiles))
    # Where only a few rows lie far out, the weakest warp round the median keeps the others as they are.
    pole, strength = np.divmod(warped.argmin(axis=0) * is_crowded, len(log_strengths))
    is_warped = may_warp & (is_crowded | (ranges > constants.FAR_OUT * widths))
    strengths = np.where(is_warped, log_strengths[strength], np.nan)
    return Axes(
        means, deviations, poles[pole, columns], widths, offsets[_TENTHS][:, pole, columns], strengths
    )
