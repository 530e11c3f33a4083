"""Perlin noise and sums of Gaussians, at positions that are uniform on [-1, 1]."""

import itertools

import numpy as np

from .._inputs import Floats
from .tasks import Tasks, split

_GRADIENTS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1], *[[1, 0], [-1, 0], [0, 1], [0, -1]] * 3])
_OCTAVES = (0.5, 1.0), (1.0, 0.5), (2.0, 0.25)  # frequency and weight


def perlin_noise(gradients: Floats, x: Floats) -> Floats:
    """[B, N] at x [B, N, 2], from the gradients [B, 5, 5, 2] at the lattice points from -2 to 2."""
    total, (across, up) = np.zeros(x.shape[:2]), gradients.reshape(-1, 2).T
    for frequency, weight in _OCTAVES:
        places = np.moveaxis(x, -1, 0) * frequency
        low = np.floor(places).clip(-2, 1)
        u, v = (t := places - low)
        first = (25 * np.arange(len(x))[:, None] + 5 * low[0] + low[1] + 12).astype(np.intp)
        fades = t**3 * (10 + t * (6 * t - 15))
        for i, j in itertools.product((0, 1), repeat=2):
            corner = first + 5 * i + j
            share = (fades[0] if i else 1 - fades[0]) * (fades[1] if j else 1 - fades[1])
            total += weight * share * (across[corner] * (u - i) + up[corner] * (v - j))
    return total / 1.75


def perlin(count: int, seed: int = 0, *, observed: int = 64, targets: int = 192) -> Tasks:
    """Three octaves of Perlin noise in 2-D. Gradients are drawn independently, not hashed."""
    rng = np.random.default_rng(seed)
    gradients, x = rng.choice(_GRADIENTS, (count, 5, 5)), rng.uniform(-1, 1, (count, observed + targets, 2))
    return split(x, perlin_noise(gradients, x)[..., None], observed)


def d10(count: int, seed: int = 0, *, observed: int = 64, targets: int = 192, gamma: float = 0.5) -> Tasks:
    """Five Gaussians A exp(-gamma |x - c|² / s²) in 10-D. The supplement has 0.5, and NIERT's code 1."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-1, 1, (count, 10, 5))
    widths = rng.uniform(1, 2, (count, 1, 5))
    heights = rng.uniform(-1, 1, (count, 5, 1))
    x = rng.uniform(-1, 1, (count, observed + targets, 10))
    squares = (x**2).sum(axis=2, keepdims=True) - 2 * x @ centres + (centres**2).sum(axis=1, keepdims=True)
    return split(x, np.exp(-gamma * squares / widths**2) @ heights, observed)
