"""The equation of the LagEncoder paper's section E.5, on the unit square.

With w = u - β it reads Δw + w² = (a cos x sin y - 1)² + 1, with w = 0 on the boundary, so β only adds.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
lazy from scipy.sparse import diags_array, kronsum
lazy from scipy.sparse.linalg import spsolve

from .._inputs import Floats

SIDE = 33
_REACH = np.pi / 2  # of the parameter
_DEGREE = 14  # the solution is analytic in the parameter, and this reproduces it to rounding
_NEWTON_STEPS = 5  # from w = 0, three are enough. Another start can reach a second solution


def solve(alpha: float) -> Floats:
    """w [SIDE, SIDE], by x and then y, from five-point differences."""

    inner = np.linspace(0, 1, SIDE)[1:-1]
    along = diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(SIDE - 2,) * 2) * (SIDE - 1) ** 2
    laplacian = kronsum(along, along)
    source = (alpha * np.outer(np.cos(inner), np.sin(inner)).ravel() - 1) ** 2 + 1
    w = np.zeros(len(source))
    for _ in range(_NEWTON_STEPS):
        w -= spsolve((laplacian + diags_array(2 * w)).tocsc(), laplacian @ w + w**2 - source)
    return np.pad(w.reshape(SIDE - 2, SIDE - 2), 1)


@cache
def _series() -> Floats:
    nodes = chebyshev.chebpts1(_DEGREE + 1)
    return np.linalg.solve(
        chebyshev.chebvander(nodes, _DEGREE), [solve(_REACH * node).ravel() for node in nodes]
    ).astype(np.float64)


def solutions(alpha: Floats) -> Floats:
    """w [m, SIDE²] for parameters [m] within ±π/2."""
    if np.abs(alpha).max(initial=0) > _REACH:
        raise ValueError("the first input of E5 must lie within ±π/2")
    return chebyshev.chebvander(alpha / _REACH, _DEGREE) @ _series()
