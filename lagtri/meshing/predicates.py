"""Orientation and in-sphere signs that are right for any input, in any dimension.

A determinant is first taken in float64. If it is too small to trust, it is taken again in double-double
arithmetic (32 digits) on points that are jiggled far below float64's resolution, so it is never a tie.
"""

import numpy as np

from .._jit import Pointer, inline, stack, subroutine
from .inputs import MAX_CORNERS

Pair = tuple[float, float]  # a number as the sum of two floats
_ROOM = MAX_CORNERS**2
_TRUSTED = 1e-11  # for a matrix scaled to entries of at most 1


@inline
def _exact_sum(a: float, b: float) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@inline
def _halves(a: float) -> Pair:
    spread = (2.0**27 + 1) * a
    high = spread - (spread - a)
    return high, a - high


@inline
def _add(a: Pair, b: Pair) -> Pair:
    total, error = _exact_sum(a[0], b[0])
    return _exact_sum(total, error + (a[1] + b[1]))


@inline
def _times(a: Pair, b: Pair) -> Pair:
    product = a[0] * b[0]
    (a1, a2), (b1, b2) = _halves(a[0]), _halves(b[0])
    error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return _exact_sum(product, error + (a[0] * b[1] + a[1] * b[0]))


@inline
def _pivot(matrix: Pointer, low: Pointer, size: int, k: int) -> float:
    """Bring the largest entry of column k to the diagonal. Returns -1 if that swaps rows."""
    best = k
    for i in range(k + 1, size):
        if abs(matrix[i * size + k]) > abs(matrix[best * size + k]):
            best = i
    for j in range(k, size):
        one, other = k * size + j, best * size + j
        matrix[one], matrix[other], low[one], low[other] = matrix[other], matrix[one], low[other], low[one]
    return 1.0 if best == k else -1.0


@subroutine
def is_positive(d: int, sites: Pointer, metric: Pointer, rows: Pointer, size: int, origin: int) -> bool:
    """Whether the determinant of `size` sites, less the site `origin`, is positive.

    A site is 2d + 1 floats: coordinates, their jiggle, and a weight. With size = d the matrix holds the
    offsets. With size = d + 1 a last column holds their squared lengths, each axis times `metric`, less the
    difference of the weights.
    """
    matrix, low = stack(_ROOM, np.float64), stack(_ROOM, np.float64)
    stride = 2 * d + 1
    for precise in (False, True):
        for i in range(size):
            site, base = rows[i] * stride, origin * stride
            height = _exact_sum(sites[base + 2 * d], -sites[site + 2 * d])
            for j in range(d):
                jiggle = sites[site + d + j] - sites[base + d + j]
                if precise:
                    offset = _add(_exact_sum(sites[site + j], -sites[base + j]), (jiggle, 0.0))
                    height = _add(height, _times(_times(offset, offset), (metric[j], 0.0)))
                else:
                    offset = sites[site + j] - sites[base + j] + jiggle, 0.0
                    height = height[0] + offset[0] * offset[0] * metric[j], 0.0
                matrix[i * size + j], low[i * size + j] = offset
            if size > d:
                matrix[i * size + d], low[i * size + d] = height

        for step, across in ((size, 1), (1, size)):  # scale the columns, then the rows
            for line in range(size):
                largest = 1e-300
                for k in range(size):
                    largest = max(largest, abs(matrix[line * across + k * step]))
                factor = 1 / largest
                for k in range(size):
                    at = line * across + k * step
                    if precise:
                        matrix[at], low[at] = _times((matrix[at], low[at]), (factor, 0.0))
                    else:
                        matrix[at] *= factor

        determinant = 1.0
        for k in range(size):
            determinant *= _pivot(matrix, low, size, k)
            pivot = matrix[k * size + k], low[k * size + k]
            determinant *= pivot[0]
            for i in range(k + 1, size):
                ratio = -matrix[i * size + k] / pivot[0], 0.0
                if precise:
                    rest = _add((matrix[i * size + k], low[i * size + k]), _times(ratio, pivot))
                    ratio = _exact_sum(ratio[0], -rest[0] / pivot[0])
                for j in range(k + 1, size):
                    at, above = i * size + j, k * size + j
                    if precise:
                        change = _times(ratio, (matrix[above], low[above]))
                        matrix[at], low[at] = _add((matrix[at], low[at]), change)
                    else:
                        matrix[at] += ratio[0] * matrix[above]
        if abs(determinant) > _TRUSTED:
            break
    return determinant > 0
