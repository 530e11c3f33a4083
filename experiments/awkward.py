"""Synthetic cases that are hard in ways the suite is not. Every second one of each kind is set aside."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin, tanh
from suite import clustered, distance, franke, friedman, peak, skewed, uniform

type Noise = Callable[[np.random.Generator, np.ndarray], np.ndarray]

TEST_ROWS = 5000


def normal(share: float) -> Noise:
    return lambda rng, mean: mean + share * mean.std() * rng.standard_normal(len(mean))


def student(dof: float, share: float) -> Noise:
    return lambda rng, mean: mean + share * mean.std() * rng.standard_t(dof, len(mean))


def lognormal(sigma: float) -> Noise:
    return lambda rng, mean: mean * rng.lognormal(-(sigma**2) / 2, sigma, len(mean))


def claims(rate: float) -> Noise:
    return lambda rng, mean: (rng.random(len(mean)) < rate) * rng.exponential(mean / rate)


def counts(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    return rng.poisson(mean).astype(float)


def blunders(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    """One row in a hundred is far off, either way."""
    return normal(0.2)(rng, mean) + (rng.random(len(mean)) < 0.01) * rng.normal(0, 30, len(mean))


def tracks(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Along twelve straight lines."""
    ends = rng.random((2, 12, shape[1]))[:, rng.integers(12, size=shape[0])]
    return ends[0] + rng.random((shape[0], 1)) * (ends[1] - ends[0])


def with_hole(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    x = rng.random((4 * shape[0], shape[1]))
    return x[np.linalg.norm(x - 0.55, axis=1) > 0.2][: shape[0]]


def inner(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.uniform(0.15, 0.85, shape)


def hills(*x: np.ndarray) -> np.ndarray:
    return sin(4 * x[0]) * cos(3 * x[-1]) + sum(x) / len(x)


def positive(*x: np.ndarray) -> np.ndarray:
    return 2 * exp(hills(*x))


def branin(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Branin (1972)."""
    x, y = 15 * x - 5, 15 * y
    return (y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(x)


class Case(NamedTuple):
    name: str
    dim: int
    rows: int
    mean: Callable[..., np.ndarray]
    noise: Noise = normal(0)
    inputs: Callable[..., np.ndarray] = uniform
    tests: Callable[..., np.ndarray] | None = None  # where to test, if not where the inputs are

    def draw(self, seed: int) -> tuple[np.ndarray, ...]:
        """Training inputs and targets; test inputs, with the function's values and new observations."""
        rng = np.random.default_rng(seed)
        x, test = (
            self.inputs(rng, (self.rows, self.dim)),
            (self.tests or self.inputs)(rng, (TEST_ROWS, self.dim)),
        )
        mean = self.mean(*np.vstack([x, test]).T)
        y = self.noise(rng, mean)
        return x, y[: self.rows], test, mean[self.rows :], y[self.rows :]


CASES = {
    "exact": [
        Case("Franke", 2, 2000, franke),
        Case("Branin", 2, 300, branin),
        Case("twisted wave", 3, 1000, lambda x, y, z: sin(4 * x + 3 * y * z) * cos(3 * z)),
        Case("bump", 3, 3000, lambda *x: peak(x, 0.25, 0.4, 0.6, 0.5)),
        Case("Runge", 1, 60, lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2)),
        Case("chirp", 1, 400, lambda x: sin(30 * x**2)),
        Case("Friedman", 4, 2000, friedman),
        Case("logarithm", 4, 800, lambda a, b, c, d: np.log(1 + a + 2 * b * c + d**2)),
        Case("hills", 2, 30_000, hills),
        Case("waves, clustered inputs", 2, 5000, lambda x, y: sin(9 * x) * cos(7 * x * y), inputs=clustered),
    ],
    "local": [
        Case("steps", 1, 2000, lambda x: np.floor(5 * x**2) % 3, normal(0.1)),
        Case(
            "sine with jumps",
            1,
            1500,
            lambda x: sin(4 * pi * x) - (x > 0.3) / 2 + (x > 0.72) / 2,
            normal(0.05),
        ),
        Case("narrow peak", 1, 1000, lambda *x: sin(3 * x[0]) + peak(x, 0.006, 0.6), normal(0.1)),
        Case("shock", 1, 3000, lambda x: tanh(200 * (x - 0.4)) + cos(6 * x), normal(0.1), skewed),
        Case("wavy front", 2, 5000, lambda x, y: tanh(40 * (y - 0.5 - 0.15 * sin(6 * x))), normal(0.1)),
        Case("slanted front", 2, 4000, lambda x, y: tanh(30 * (x + 0.6 * y - 0.8)) + x * y, normal(0.15)),
        Case("peak on hills", 2, 6000, lambda *x: hills(*x) + 2 * peak(x, 0.02, 0.6, 0.4), normal(0.1)),
        Case(
            "three peaks",
            2,
            6000,
            lambda *x: sum(peak(x, 0.015 * k, 0.25 * k, 0.8 - 0.2 * k) for k in (1, 2, 3)),
            normal(0.2),
        ),
        Case("disc", 2, 5000, lambda *x: x[0] + (distance(x, 0.45, 0.5) < 0.25), normal(0.1)),
        Case("crater", 2, 5000, lambda *x: exp(-(((distance(x, 0.5, 0.5) - 0.2) / 0.025) ** 2)), normal(0.1)),
        Case("blob", 3, 6000, lambda *x: x[1] / 3 + peak(x, 0.08, 0.6, 0.4, 0.5), normal(0.2)),
        Case("curved wall", 3, 6000, lambda x, y, z: tanh(15 * (x - 0.3 - 0.5 * y * z)), normal(0.15)),
    ],
    "noise": [
        Case("Student's t, 2 degrees", 2, 2000, hills, student(2, 0.2)),
        Case("Student's t, 3 degrees", 1, 300, hills, student(3, 0.3)),
        Case("lognormal", 2, 3000, positive, lognormal(1)),
        Case("lognormal, wide", 3, 5000, positive, lognormal(1.3)),
        Case("rare events", 2, 5000, positive, claims(0.05)),
        Case("rarer events", 1, 6000, positive, claims(0.02)),
        Case("counts", 2, 1000, positive, counts),
        Case("few counts", 3, 2000, lambda *x: positive(*x) / 10, counts),
        Case("blunders", 2, 2000, hills, blunders),
        Case("blunders", 3, 1000, hills, blunders),
    ],
    "sparse": [
        Case("20 rows", 1, 20, hills, normal(0.3)),
        Case("20 rows", 2, 20, franke, normal(0.2)),
        Case("20 rows", 3, 20, hills, normal(0.2)),
        Case("25 rows", 4, 25, friedman, normal(0.1)),
        Case("tracks", 2, 3000, franke, normal(0.1), tracks, uniform),
        Case("tracks", 2, 2000, hills, normal(0.2), tracks, uniform),
        Case("a hole", 2, 1000, franke, normal(0.05), with_hole, uniform),
        Case("a gap", 1, 300, lambda x: sin(9 * x) + x, normal(0.1), with_hole, uniform),
        Case("beyond the data", 1, 200, lambda x: 3 * x + 0.3 * sin(15 * x), normal(0.1), inner, uniform),
        Case("beyond the data", 2, 1000, hills, normal(0.1), inner, uniform),
    ],
}


def cases(kind: str, set_aside: bool) -> list[Case]:
    return CASES[kind][set_aside::2]
