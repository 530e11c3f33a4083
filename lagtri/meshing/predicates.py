"""Orientation and in-sphere signs that are right for any input, in any dimension.

A determinant is first taken in float64. If it is too small to trust, it is taken again in double-double
arithmetic (32 digits) on points that are jiggled far below float64's resolution, so it is never a tie.
"""

import numpy as np

from .._inputs import MAX_CORNERS
from .._jit import Axes, Pointer, inline, stack, subroutine

Pair = tuple[float, float]  # a number as the sum of two floats
_ROOM = MAX_CORNERS**2
_SUBSETS = 2**MAX_CORNERS
_TRUSTED = 2e-14  # of the product of the columns' absolute sums, which bounds every term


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
def _precise_sign(d: int, sites: Pointer, metric: Pointer, rows: Pointer, size: int, origin: int) -> float:
    """The determinant's sign, by elimination in double-double."""
    matrix, low = stack(_ROOM, np.float64), stack(_ROOM, np.float64)
    for i in range(size):
        site, base = rows[i] * (2 * d + 1), origin * (2 * d + 1)
        height = _exact_sum(sites[base + 2 * d], -sites[site + 2 * d])
        for j in range(d):
            jiggle = sites[site + d + j] - sites[base + d + j]
            offset = _add(_exact_sum(sites[site + j], -sites[base + j]), (jiggle, 0.0))
            height = _add(height, _times(_times(offset, offset), (metric[j], 0.0)))
            matrix[i * size + j], low[i * size + j] = offset
        if size > d:
            matrix[i * size + d], low[i * size + d] = height

    for step, across in ((size, 1), (1, size)):  # scale the columns, then the rows, for the choice of pivots
        for line in range(size):
            largest = 1e-300
            for k in range(size):
                largest = max(largest, abs(matrix[line * across + k * step]))
            for k in range(size):
                at = line * across + k * step
                matrix[at], low[at] = _times((matrix[at], low[at]), (1 / largest, 0.0))

    sign = 1.0
    for k in range(size):
        sign *= _pivot(matrix, low, size, k)
        pivot = matrix[k * size + k], low[k * size + k]
        sign *= 1.0 if pivot[0] > 0 else -1.0
        for i in range(k + 1, size):
            guess = -matrix[i * size + k] / pivot[0]
            rest = _add((matrix[i * size + k], low[i * size + k]), _times((guess, 0.0), pivot))
            ratio = _exact_sum(guess, -rest[0] / pivot[0])
            for j in range(k + 1, size):
                at, above = i * size + j, k * size + j
                matrix[at], low[at] = _add((matrix[at], low[at]), _times(ratio, (matrix[above], low[above])))
    return sign


@subroutine
def is_positive(
    axes: Axes, columns: Axes, sites: Pointer, metric: Pointer, rows: Pointer, origin: int
) -> bool:
    """Whether the determinant of as many sites as `columns`, less the site `origin`, is positive.

    A site is 2d + 1 floats: coordinates, their jiggle, and a weight. The first d columns hold the offsets.
    One more holds their squared lengths, each axis times `metric`, less the difference of the weights.
    """
    d, size = len(axes), len(columns)
    matrix, minors = stack(_ROOM, np.float64), stack(_SUBSETS, np.float64)
    for i in range(size):
        site, base = rows[i] * (2 * d + 1), origin * (2 * d + 1)
        height = sites[base + 2 * d] - sites[site + 2 * d]
        for j in range(d):
            offset = (sites[site + j] - sites[base + j]) + (sites[site + d + j] - sites[base + d + j])
            matrix[j * size + i] = offset
            height += offset * offset * metric[j]
        matrix[d * size + i] = height
    bound = _TRUSTED
    for j in range(size):
        total = 0.0
        for i in range(size):
            total += abs(matrix[j * size + i])
        bound *= total

    # The minor of each set of rows on the first columns, from the smaller ones: no division and no branch.
    minors[0] = 1.0
    for subset in range(1, 1 << size):
        column, total = -1, 0.0
        for i in range(size):
            column += subset >> i & 1
        for i in range(size):
            if subset >> i & 1:
                total = matrix[column * size + i] * minors[subset ^ 1 << i] - total
        minors[subset] = total
    if abs(minors[(1 << size) - 1]) > bound:
        return minors[(1 << size) - 1] > 0
    return _precise_sign(d, sites, metric, rows, size, origin) > 0
