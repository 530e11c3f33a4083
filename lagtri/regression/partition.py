"""Orders of points: by repeated halving, which keeps neighbours together, and farthest first."""

import numpy as np

from .._inputs import Floats, Ints
from .._jit import address, inline, kernel, shift, summing_kernel


def run_starts(count: int, levels: int) -> Ints:
    """Where the 2^levels runs of `halving_order` begin, and then `count`."""
    return np.arange(2**levels + 1) * count >> levels


def halving_order(points: Floats, levels: int) -> Ints:
    """The order of points [m, d] in a k-d tree that cuts each run's longest side at the median."""
    order = np.arange(len(points))
    _halve(np.array(points, order="C"), order, levels)
    return order


def run_numbers(points: Floats, levels: int) -> Ints:
    """Which of the 2^levels runs of `halving_order` each of the points [m, d] is in."""
    numbers, counts = np.empty(len(points), np.int64), np.diff(run_starts(len(points), levels))
    numbers[halving_order(points, levels)] = np.arange(2**levels).repeat(counts)
    return numbers


@kernel
def _halve(points: Floats, order: Ints, levels: int) -> None:
    count, dim = points.shape
    for level in range(levels):
        for run in range(1 << level):
            first, stop = run * count >> level, (run + 1) * count >> level
            axis, longest = 0, 0.0
            for j in range(dim):
                low, high = np.inf, -np.inf
                for row in range(first, stop):
                    low, high = min(low, points[row, j]), max(high, points[row, j])
                if high - low > longest:
                    axis, longest = j, high - low
            _select(points, order, axis, first, stop - 1, (2 * run + 1) * count >> (level + 1))


@inline
def _select(points: Floats, order: Ints, axis: int, first: int, last: int, middle: int) -> None:
    """Hoare's selection: no row before `middle` lies beyond a later one along the axis."""
    dim, items, rows = points.shape[1], address(points), address(order)
    while first < last:
        pivot, i, j = items[middle * dim + axis], first, last
        while i <= j:
            while items[i * dim + axis] < pivot:
                i += 1
            while items[j * dim + axis] > pivot:
                j -= 1
            if i <= j:
                for a in range(dim):
                    items[i * dim + a], items[j * dim + a] = items[j * dim + a], items[i * dim + a]
                rows[i], rows[j] = rows[j], rows[i]
                i, j = i + 1, j - 1
        first, last = i if j < middle else first, j if middle < i else last


def farthest_first(axes: Floats, count: int) -> tuple[Ints, float]:
    """Of points [d, m], so many that are each farthest from those before, and how far the rest can be."""
    chosen, squares = np.zeros(count, np.int64), np.full(axes.shape[1], np.inf)
    _spread(np.ascontiguousarray(axes), chosen, squares, np.empty_like(squares))
    return chosen, float(np.sqrt(max(squares.max(), 0)))


@summing_kernel
def _spread(axes: Floats, chosen: Ints, squares: Floats, room: Floats) -> None:
    dim, count = axes.shape
    nearest, latest, best = address(squares), address(room), 0
    for turn in range(len(chosen)):
        chosen[turn], nearest[best] = best, -1.0
        for row in range(count):
            latest[row] = 0.0
        for j in range(dim):
            axis = shift(address(axes), j * count)
            at = axis[best]
            for row in range(count):
                latest[row] += (axis[row] - at) * (axis[row] - at)
        for row in range(count):
            nearest[row] = min(nearest[row], latest[row])
        farthest = -1.0
        for row in range(count):
            if nearest[row] > farthest:
                best, farthest = row, nearest[row]
