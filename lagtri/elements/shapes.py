"""The shape functions of all elements, as the tables that both devices evaluate (kernels/locator/element.py).

A function of degree p is named by p corners, with repeats. Its node lies at their mean.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from .._inputs import Floats, Ints, frozen
from ..kernels import cpu
from ..kernels.locator.layout import DIVISOR, FACTORS, OFFSETS, SCALES, SLOTS

MAX_DEGREE = FACTORS


class Element(NamedTuple):
    corners: Ints  # [k, p], ascending in each row
    functions: Ints  # [DIVISOR + 1, k]

    @property
    def nodes(self) -> Floats:
        """The weights [k, d + 1] of the nodes in their cell."""
        return np.eye(self.corners.max() + 1)[self.corners].mean(axis=1)

    def values(self, weights: Floats) -> Floats:
        """[q, d + 1] -> [q, k]."""
        return cpu.shapes(self.functions, np.ascontiguousarray(weights), [], None)

    def derivatives(self, weights: Floats) -> Floats:
        """By each of the weights [q, d + 1]: [q, d + 1, k]."""
        count, slots = weights.shape
        points, directions = weights.repeat(slots, axis=0), np.tile(np.eye(slots), (count, 1))
        return cpu.shapes(self.functions, points, [directions], None).reshape(count, slots, len(self.corners))


def _element(corners: Sequence[tuple[int, ...]], scales: Any, offsets: Any, divisors: Any) -> Element:
    """A degree below three is filled up with factors of 1."""
    degree, functions = len(corners[0]), np.zeros((DIVISOR + 1, len(corners)), np.int32)
    functions[OFFSETS:DIVISOR], functions[DIVISOR] = -1, divisors
    for first, part in ((SLOTS, corners), (SCALES, scales), (OFFSETS, offsets)):
        functions[first : first + degree] = np.transpose(part)
    return Element(frozen(np.array(corners)), frozen(functions))


@cache
def lagrange(dim: int, degree: int) -> Element:
    """The corners' functions, then the edges', then the triangles'. Each is 1 at its node, 0 at the others.

    The r-th repeat of a corner, counted from 0, gives the factor (degree * weight - r) / (r + 1).
    """
    names = combinations_with_replacement(range(dim + 1), degree)
    corners = sorted(names, key=lambda name: (len(set(name)), sorted(set(name))))
    repeats = np.array([[name[:m].count(name[m]) for m in range(degree)] for name in corners])
    return _element(corners, degree, repeats, (repeats + 1).prod(axis=1))


@cache
def bernstein(dim: int) -> Element:
    """The cubic Bernstein polynomials."""
    corners = list(combinations_with_replacement(range(dim + 1), 3))
    return _element(corners, [([1, 3, 6][len(set(name)) - 1], 1, 1) for name in corners], 0, 1)
