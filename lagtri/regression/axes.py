"""Maps from each axis of a box to the unit interval: linear, or drawing in a long tail."""

from typing import NamedTuple

import numpy as np

from .._inputs import Floats

_CROWDED = 0.4  # distance of the rows from an even spread, from which an axis is worth warping
_LINEAR = 1e9  # a width, as a multiple of the range, at which arcsinh is the identity to rounding


class Axes(NamedTuple):
    """Position goes with arcsinh((x - centre) / width): linear near the centre, logarithmic far from it."""

    box: Floats  # [2, d]
    centres: Floats  # [d]
    widths: Floats  # [d]

    def _warped(self, x: Floats) -> Floats:
        return np.arcsinh((x - self.centres) / self.widths)

    @property
    def spans(self) -> Floats:
        """How strongly each axis [d] is warped: about the log of the ratio of its slopes."""
        return np.ptp(self._warped(self.box), axis=0)

    def unit(self, x: Floats) -> Floats:
        """[m, d] -> [m, d]."""
        return (self._warped(x) - self._warped(self.box[0])) / self.spans

    def ticks(self, axis: int, count: int) -> Floats:
        """Coordinates that are evenly spread in position."""
        first, last = self._warped(self.box)[:, axis]
        even = np.linspace(first, last, count)[1:-1]
        low, high = self.box[:, axis]
        return np.unique(
            [low, *(self.centres[axis] + self.widths[axis] * np.sinh(even)).clip(low, high), high]
        )


def linear_axes(box: Floats) -> Axes:
    return Axes(box, box[0], _LINEAR * (box[1] - box[0]))


def warped_axes(x: Floats, box: Floats) -> Axes | None:
    """Of a few warps, those that spread rows [m, d] most evenly. None if no axis is crowded."""
    shares = np.linspace(0.05, 0.95, 19)
    quantiles, linear = np.quantile(x, shares, axis=0), linear_axes(box)
    choices = [
        (linear.centres, linear.widths),
        (quantiles[9], (quantiles[14] - quantiles[4]) / 2),
        (box[0], quantiles[1] - box[0]),
        (box[1], box[1] - quantiles[-2]),
    ]
    centres, widths = np.array(choices).swapaxes(0, 1)
    widths = np.where(widths > 1e-9 * (box[1] - box[0]), widths, linear.widths)
    options = (Axes(box, *choice) for choice in zip(centres, widths, strict=True))
    crowding = np.array([np.abs(axes.unit(quantiles) - shares[:, None]).max(axis=0) for axes in options])
    best = np.where(
        (crowding[0] > _CROWDED) & (crowding.min(axis=0) < 0.8 * crowding[0]), crowding.argmin(axis=0), 0
    )
    columns = np.arange(len(best))
    return Axes(box, centres[best, columns], widths[best, columns]) if best.any() else None
