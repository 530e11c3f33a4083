"""Simple kriging of many points, each from a few others, with a rough and a rougher covariance summed."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from .._jit import address, inline, kernel, shift, stack
from ..kernels.cpu.threads import over_rows
from .covariance import vector_exp

_LANES = 32  # systems that are solved side by side, so that each step is a vector operation
_JITTER = 1e-10  # of the variance, against rounding


class Shape(NamedTuple):
    """At a distance r: `smooth` (1 + r) exp(-r) + `rough` exp(-`rate` r)."""

    smooth: float
    rough: float
    rate: float


def krige(shape: Shape, points: Floats, noises: Floats, queries: Floats, near: Ints) -> tuple[Floats, Floats]:
    """The weights [q, k] of the points `near` [q, k] each query [q, d], and the variance [q] that is left.

    The points [m, d] have noise of variances [m]. An index of -1 is no point.
    """
    weights, variances = np.empty(near.shape), np.empty(len(near))
    arrays = map(np.ascontiguousarray, (points, noises, queries, near))
    over_rows(_krige_rows, len(near), near.shape[1] ** 2, *map(float, shape), *arrays, weights, variances)
    return weights, variances


@inline
def _entry(matrix: Floats, size: int, row: int, column: int) -> Floats:
    return shift(address(matrix), (row * size + column) * _LANES)


@partial(kernel, fastmath={"contract"})
def _krige_rows(
    start: int,
    stop: int,
    smooth: float,
    rough: float,
    rate: float,
    points: Floats,
    noises: Floats,
    queries: Floats,
    near: Ints,
    weights: Floats,
    variances: Floats,
) -> None:
    """The query comes last in a Cholesky factor, whose last row then holds the weights and the variance."""
    count, dim, size = near.shape[1], points.shape[1], near.shape[1] + 1
    offsets, factor = np.zeros(size * dim * _LANES), np.empty(size * size * _LANES)
    sums, inverses = stack(_LANES, np.float64), np.empty(size * _LANES)
    for first in range(start, stop, _LANES):
        for lane in range(_LANES):
            row = min(first + lane, stop - 1)
            for a in range(count):
                point = near[row, a]
                for j in range(dim):
                    offset = points[point, j] - queries[row, j] if point >= 0 else 1e30 * (a + 1)
                    _entry(offsets, dim, a, j)[lane] = offset
                _entry(factor, size, a, a)[lane] = noises[point] + (smooth + rough) * _JITTER
            _entry(factor, size, count, count)[lane] = (smooth + rough) * _JITTER
        for a in range(size):
            for b in range(a + 1):
                for lane in range(_LANES):
                    sums[lane] = 0.0
                for j in range(dim):
                    one, other = _entry(offsets, dim, a, j), _entry(offsets, dim, b, j)
                    for lane in range(_LANES):
                        sums[lane] += (one[lane] - other[lane]) * (one[lane] - other[lane])
                for lane in range(_LANES):
                    r = np.sqrt(sums[lane])
                    sums[lane] = smooth * (1 + r) * vector_exp(-r) + rough * vector_exp(-rate * r)
                for c in range(b):
                    one, other = _entry(factor, size, a, c), _entry(factor, size, b, c)
                    for lane in range(_LANES):
                        sums[lane] -= one[lane] * other[lane]
                into, inverse = _entry(factor, size, a, b), _entry(inverses, 1, b, 0)
                if b < a:
                    for lane in range(_LANES):
                        into[lane] = sums[lane] * inverse[lane]
                else:
                    for lane in range(_LANES):
                        into[lane] = max(into[lane] + sums[lane], (smooth + rough) * _JITTER)
                        inverse[lane] = 1 / np.sqrt(into[lane])
        for a in range(count - 1, -1, -1):
            into, inverse = _entry(factor, size, count, a), _entry(inverses, 1, a, 0)
            for lane in range(_LANES):
                sums[lane] = into[lane]
            for b in range(a + 1, count):
                one, other = _entry(factor, size, b, a), _entry(factor, size, count, b)
                for lane in range(_LANES):
                    sums[lane] -= one[lane] * other[lane]
            for lane in range(_LANES):
                into[lane] = sums[lane] * inverse[lane]
        for lane in range(min(_LANES, stop - first)):
            variances[first + lane] = _entry(factor, size, count, count)[lane]
            for a in range(count):
                weights[first + lane, a] = _entry(factor, size, count, a)[lane] * (near[first + lane, a] >= 0)
