"""Rules for integrals over a simplex."""

__lazy_modules__ = ["scipy.special"]

from functools import cache

import numpy as np
from scipy.special import roots_jacobi

from .._inputs import Floats, frozen

MAX_ORDER, MAX_POINTS = 30, 2**28


def rule_size(dim: int, order: int) -> int:
    return (order // 2 + 1) ** dim


@cache
def simplex_rule(dim: int, order: int) -> tuple[Floats, Floats]:
    """Points as weights of the corners [m, d + 1], and their shares [m] of the volume, exact up to a degree.

    It is Stroud's conical product of Gauss-Jacobi rules: in every dimension its points are inside the cell,
    and its shares positive.
    """
    points, shares = np.ones((1, 1)), np.ones(1)
    for power in range(dim):
        # Each step joins the simplex so far to a new corner.
        roots, weights = roots_jacobi(order // 2 + 1, power, 0)
        heights = (1 + roots) / 2
        points = np.column_stack([np.kron(1 - heights[:, None], points), heights.repeat(len(points))])
        shares = np.kron(weights / weights.sum(), shares)
    return frozen(points), frozen(shares)
