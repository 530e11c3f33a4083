"""The regression sets of the LagEncoder paper."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, check_choice
from .elliptic import solutions

Function = Callable[[Floats], Floats]


class Dataset(NamedTuple):
    """Inputs [m, d] and noisy targets [m] or [m, c].

    Attributes:
        mean: the function under the noise, of inputs [m, d].
        ceiling: the R² of that function on endless data, which no fit can expect to pass.
    """

    x_train: Floats
    y_train: Floats
    x_test: Floats
    y_test: Floats
    mean: Function
    ceiling: float


class _Recipe(NamedTuple):
    ranges: list[tuple[float, float]]  # on each axis, of x or, if `inverse`, of 1 / x
    train: int
    mean: Function
    variance: Function | None = None
    inverse: bool = False


def _waves(
    dim: int,
    span: tuple[float, float],
    train: int,
    phase: Function,
    deviation: Function | None,
    inverse: bool = False,
) -> _Recipe:
    """The target is the mean over the axes of sin(phase) and independent noise."""

    def variance(x: Floats) -> Floats:
        assert deviation is not None
        return (deviation(x) ** 2).mean(axis=1) / dim

    return _Recipe(
        [span] * dim, train, lambda x: np.sin(phase(x)).mean(axis=1), deviation and variance, inverse
    )


def _harmonic(x: Floats) -> Floats:
    """Real and imaginary part [m, 2] of Y₄² at azimuth and polar angle [m, 2]."""
    azimuth, polar = x.T
    size = 3 / 8 * np.sqrt(5 / (2 * np.pi)) * np.sin(polar) ** 2 * (7 * np.cos(polar) ** 2 - 1)
    return size[:, None] * np.column_stack([np.cos(2 * azimuth), np.sin(2 * azimuth)])


_RECIPES = {
    "A1": _waves(1, (-np.pi, np.pi), 1000, np.positive, lambda x: np.cos(x) ** 2 / 5),
    "A2": _waves(2, (-np.pi, np.pi), 7500, np.positive, lambda x: np.cos(x) ** 2 / 10),
    "B1": _waves(1, (1, 50), 1000, np.reciprocal, lambda x: np.full_like(x, 0.01), inverse=True),
    "B2": _waves(2, (2, 20), 50_000, np.reciprocal, lambda x: np.full_like(x, 0.01), inverse=True),
    "A": _waves(1, (0, np.pi / 4), 5000, lambda x: 8 * x, lambda x: np.abs(np.cos(8 * x))),
    "B": _waves(1, (2, 50), 5000, np.reciprocal, None, inverse=True),
    "C": _waves(1, (2, 50), 5000, np.reciprocal, lambda x: x**2 / 2, inverse=True),
    "E2": _waves(1, (-4, 4), 5000, np.positive, lambda x: np.cos(x) ** 2 / 5),
    "E4": _Recipe([(0, 2 * np.pi), (0, np.pi)], 40_000, _harmonic),
    "E5": _Recipe([(-np.pi / 2, np.pi / 2), (0, 2 * np.pi)], 10_000, lambda x: solutions(x[:, 0]) + x[:, 1:]),
}
NAMES = tuple(_RECIPES)


def _ceiling(recipe: _Recipe) -> float:
    if recipe.variance is None:
        return 1.0
    dim = len(recipe.ranges)
    midpoints = (np.arange(side := round(40_000 ** (1 / dim))) + 0.5) / side
    axes = (low + (high - low) * midpoints for low, high in recipe.ranges)
    x = np.stack(np.meshgrid(*axes), -1).reshape(-1, dim)
    x = 1 / x if recipe.inverse else x
    signal = recipe.mean(x).var()
    return float(signal / (signal + recipe.variance(x).mean()))


def paper(name: str, seed: int = 0) -> Dataset:
    """One of `NAMES`, with the paper's number of training rows and a fifth as many test rows.

    "B" is also the set of its section E.3. "E4" is a spherical harmonic, with two outputs. "E5" maps the two
    parameters of an equation to its solution on a grid of 33 x 33 points.
    """
    check_choice(name, "name", NAMES)
    recipe, rng = _RECIPES[name], np.random.default_rng(seed)
    train, (low, high) = recipe.train, np.transpose(recipe.ranges)
    drawn = rng.uniform(low, high, (train + train // 5, len(recipe.ranges)))
    x = 1 / drawn if recipe.inverse else drawn
    y = recipe.mean(x) if recipe.variance is None else rng.normal(recipe.mean(x), np.sqrt(recipe.variance(x)))
    return Dataset(x[:train], y[:train], x[train:], y[train:], recipe.mean, _ceiling(recipe))
