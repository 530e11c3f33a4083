"""The targets in units of their spread, and back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from . import constants
from .noise import Noise


class Scale(NamedTuple):
    """y = mean + standard @ axes."""

    mean: Floats  # [c]
    axes: Floats  # [r, c]

    def __call__(self, standard: Floats) -> Floats:
        return standard @ self.axes + self.mean

    def sizes(self, rows: Floats, weights: Floats | None = None) -> Floats:
        """The root mean square [c] of standardised differences [m, r], in the data's units."""
        step = len(rows) * self.axes.shape[1] // constants.CHUNK_ITEMS + 1
        largest = np.abs(self.axes).max(axis=0).clip(1e-300)  # so that no square overflows
        squares = (rows[::step] @ (self.axes / largest)) ** 2
        return largest * np.sqrt(
            np.average(squares, axis=0, weights=None if weights is None else weights[::step])
        )

    def deviations(self, standard: Floats) -> Floats:
        """Those [c] of independent standardised outputs with the standard deviations [r]."""
        return self.sizes(np.diag(standard)) * len(standard) ** 0.5


def standardised(noise: Noise) -> tuple[Noise, Scale]:
    """Outputs count alike, whatever their units. Many that move together are fitted as a few."""
    sites, shares = noise.sites, noise.weights / noise.weights.sum()
    largest = np.abs(sites.y).max(axis=0).clip(1e-300)
    standard, scatter = sites.y / largest, sites.scatter / largest
    # Offsets from one row keep a constant output exact.
    offset = shares @ (standard - standard[0])
    mean, standard = standard[0] + offset, standard - standard[0] - offset
    deviation = np.hypot(np.sqrt(shares @ standard**2), scatter / np.sqrt(sites.weights.mean()))
    varies = deviation > 1e-14 * np.abs(mean)
    factors, axes = varies / np.where(varies, deviation, 1), np.diag(deviation * varies * largest)
    standard, scatter = standard * factors, scatter * factors
    if len(axes) > constants.MANY_OUTPUTS and standard.any():
        variances, directions = np.linalg.eigh(standard.T @ standard)
        directions = directions[:, variances > 1e-13 * variances[-1]]
        share = np.sqrt(directions.shape[1] / varies.sum())
        standard, axes = standard @ directions * share, directions.T @ axes / share
        scatter = np.sqrt(scatter**2 @ directions**2) * share
    return replace(noise, sites=sites._replace(y=standard, scatter=scatter)), Scale(mean * largest, axes)
