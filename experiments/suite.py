"""Noisy test functions on the unit cube, in 1 to 4 dimensions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin, tanh

TEST_ROWS = 20_000


def uniform(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.random(shape)


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.beta(1, 3, shape)


def clustered(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    centres = np.random.default_rng(0).uniform(0.15, 0.85, (6, shape[1]))
    blob = rng.integers(6, size=shape[0])
    return centres[blob] + rng.normal(size=shape) * np.geomspace(0.02, 0.12, 6)[blob, None]


class Problem(NamedTuple):
    name: str
    kind: str  # "smooth" or "local"
    dim: int
    rows: int
    noise: float  # as a share of the function's standard deviation
    mean: Callable[..., np.ndarray]  # of one array for each axis
    inputs: Callable[..., np.ndarray] = uniform
    uneven_noise: bool = False  # from 0.1 to 1.9 times `noise`, along the first axis

    def draw(self, seed: int) -> tuple[np.ndarray, ...]:
        """Training inputs and targets, and test inputs with the function's own values."""
        rng = np.random.default_rng(seed)
        x, test = (self.inputs(rng, (rows, self.dim)) for rows in (self.rows, TEST_ROWS))
        truth = self.mean(*test.T)
        deviation = self.noise * truth.std() * (0.1 + 1.8 * x[:, 0] if self.uneven_noise else 1)
        return x, rng.normal(self.mean(*x.T), deviation), test, truth


def distance(axes: tuple[np.ndarray, ...], *centre: float) -> np.ndarray:
    return np.sqrt(sum((axis - at) ** 2 for axis, at in zip(axes, centre, strict=True)))


def peak(axes: tuple[np.ndarray, ...], width: float, *centre: float) -> np.ndarray:
    return exp(-0.5 * (distance(axes, *centre) / width) ** 2)


def franke(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Franke (1979)."""
    x, y = 9 * x, 9 * y
    hills = 0.75 * exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4) + 0.5 * exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
    return hills + 0.75 * exp(-((x + 1) ** 2) / 49 - (y + 1) / 10) - 0.2 * exp(-((x - 4) ** 2) - (y - 7) ** 2)


def ishigami(*unit: np.ndarray) -> np.ndarray:
    """Ishigami and Homma (1990)."""
    x, y, z = (pi * (2 * axis - 1) for axis in unit)
    return sin(x) * (1 + 0.1 * z**4) + 7 * sin(y) ** 2


def friedman(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Friedman (1991), less its fifth input."""
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d


def doppler(x: np.ndarray) -> np.ndarray:
    """Donoho and Johnstone (1994)."""
    return np.sqrt(x * (1 - x)) * sin(2.1 * pi / (x + 0.05))


SUITE = [
    Problem("damped wave", "smooth", 1, 2000, 0.3, lambda x: exp(-2 * x) * sin(9 * x)),
    Problem("oscillation, uneven noise", "smooth", 1, 3000, 0.3, lambda x: sin(40 * x) + x, uniform, True),
    Problem("Doppler", "local", 1, 4000, 0.2, doppler),
    Problem("spikes", "local", 1, 3000, 0.3, lambda *x: x[0] / 2 + peak(x, 0.004, 0.3) + peak(x, 0.015, 0.7)),
    Problem("jump, skewed inputs", "local", 1, 2000, 0.2, lambda x: sin(5 * x) + (x > 0.3), skewed),
    Problem("Franke", "smooth", 2, 5000, 0.2, franke),
    Problem("oscillation", "smooth", 2, 5000, 0.3, lambda x, y: sin(14 * x) * cos(11 * y)),
    Problem(
        "hills, clustered inputs", "smooth", 2, 5000, 0.2, lambda x, y: sin(7 * x + 3 * y * y), clustered
    ),
    Problem(
        "ridge, uneven noise", "smooth", 2, 5000, 0.4, lambda x, y: cos(5 * x - 4 * y) + y, uniform, True
    ),
    Problem("ring front", "local", 2, 10_000, 0.15, lambda *x: tanh(50 * (distance(x, 0.5, 0.5) - 0.3))),
    Problem(
        "peaks",
        "local",
        2,
        10_000,
        0.3,
        lambda *x: x[1] / 4 + peak(x, 0.02, 0.3, 0.6) + peak(x, 0.05, 0.7, 0.3),
    ),
    Problem("cliff", "local", 2, 5000, 0.2, lambda x, y: x * y + (y > 0.3 + 0.4 * x)),
    Problem("Ishigami", "smooth", 3, 10_000, 0.2, ishigami),
    Problem("twisted wave", "smooth", 3, 10_000, 0.3, lambda x, y, z: sin(4 * x + 3 * y * z) * cos(3 * z)),
    Problem("ball front", "local", 3, 20_000, 0.2, lambda *x: tanh(20 * (distance(x, 0.4, 0.5, 0.5) - 0.3))),
    Problem("peak", "local", 3, 20_000, 0.3, lambda *x: x[0] / 5 + peak(x, 0.07, 0.4, 0.6, 0.5)),
    Problem("Friedman", "smooth", 4, 10_000, 0.2, friedman),
    Problem(
        "sum of waves", "smooth", 4, 10_000, 0.3, lambda a, b, c, d: sin(6 * a) + cos(5 * b) + sin(4 * c + d)
    ),
    Problem("peak", "local", 4, 20_000, 0.3, lambda *x: x[3] / 5 + peak(x, 0.12, 0.4, 0.6, 0.5, 0.45)),
]

# Kinds of function on which lagtri is known to lose.
WEAK_SPOTS = [
    Problem("step along the axes", "local", 2, 5000, 0.2, lambda x, y: 0.3 * x + ((x > 0.37) & (y > 0.55))),
    Problem("bump, little noise", "smooth", 4, 10_000, 0.1, lambda *x: peak(x, 0.3, 0.5, 0.5, 0.5, 0.5)),
]
