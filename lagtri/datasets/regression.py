"""The regression sets of the LagEncoder paper's Table 2."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..meshing.inputs import Floats, check_choice


class Dataset(NamedTuple):
    """Inputs [m, d] and noisy targets [m], and `mean`, the function under the noise: [m, d] -> [m]."""

    x_train: Floats
    y_train: Floats
    x_test: Floats
    y_test: Floats
    mean: Callable[[Floats], Floats]


class _Recipe(NamedTuple):
    """A phase is drawn uniformly per axis. The target averages sin(phase) + noise over the axes."""

    dim: int
    phases: tuple[float, float]
    inverse: bool  # x is 1 / phase
    deviation: Callable[[Floats], Floats | float]
    train: int


_RECIPES = {
    "A1": _Recipe(1, (-np.pi, np.pi), False, lambda phase: np.cos(phase) ** 2 / 5, 1000),
    "A2": _Recipe(2, (-np.pi, np.pi), False, lambda phase: np.cos(phase) ** 2 / 10, 7500),
    "B1": _Recipe(1, (1, 50), True, lambda phase: 0.01, 1000),
    "B2": _Recipe(2, (2, 20), True, lambda phase: 0.01, 50_000),
}
NAMES = tuple(_RECIPES)


def paper(name: str, seed: int = 0) -> Dataset:
    """One of `NAMES`, with the paper's number of training rows and a fifth as many test rows."""
    check_choice(name, "name", NAMES)
    dim, phases, inverse, deviation, train = _RECIPES[name]
    rng = np.random.default_rng(seed)
    phase = rng.uniform(*phases, (train + train // 5, dim))
    x, y = 1 / phase if inverse else phase, rng.normal(np.sin(phase), deviation(phase)).mean(axis=1)

    def mean(x: Floats) -> Floats:
        return np.sin(1 / x if inverse else x).mean(axis=1)

    return Dataset(x[:train], y[:train], x[train:], y[train:], mean)
