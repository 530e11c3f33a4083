"""The matrix [m, p] of all terms' functions at the rows. It is only ever held as its two factors."""

from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..._inputs import Floats, Ints
from ..._jit import address, kernel, shift
from ...kernels.cpu.threads import run_tasks, thread_count
from ..process import chunks
from . import constants
from .space import Space


class _Part(NamedTuple):
    nodal: csr_array  # [m, n], with the same number of items in each row
    functions: Floats  # [n, k]
    place: slice


class Design:
    """Column 0 is the intercept. `places` has the columns of each space."""

    def __init__(self, spaces: list[Space]) -> None:
        self.spaces, self.rows = spaces, spaces[0].design.shape[0]
        self.functions = [np.ascontiguousarray(space.functions) for space in spaces]
        ends = np.cumsum([1, *(each.shape[1] for each in self.functions)])
        self.places, self.width = list(map(slice, ends[:-1], ends[1:], strict=True)), int(ends[-1])
        parts = map(_Part, (space.design for space in spaces), self.functions, self.places, strict=True)
        self._parts = [part for part in parts if part.functions.size]
        self._transposed = [part.nodal.T for part in self._parts]

    def times(self, coefficients: Floats) -> Floats:
        """[p, c] -> [m, c]."""
        total = np.tile(coefficients[0], (self.rows, 1))
        for nodal, functions, place in self._parts:
            total += nodal @ (functions @ coefficients[place])
        return total

    def transposed_times(self, values: Floats) -> Floats:
        """[m, c] -> [p, c]."""
        values, pairs = np.ascontiguousarray(values), zip(self._parts, self._transposed, strict=True)
        sums = (part.functions.T @ (transposed @ values) for part, transposed in pairs)
        return np.concatenate([values.sum(axis=0, keepdims=True), *sums])

    def at(self, rows: Ints) -> Floats:
        """[s] -> [s, p], in single precision."""
        return _written_out(self._parts, rows)

    def gram(self, weights: Floats) -> Floats:
        """[p, p] under weights [m], in single precision.

        Terms of few functions are written out, for one product of matrices. The others are summed at their
        nodes first, which costs each row only a few products.
        """
        narrow = [part for part in self._parts if part.functions.shape[1] <= constants.DENSE_MODES]
        wide = [
            part._replace(functions=part.functions.astype(np.float32))
            for part in sorted(self._parts, key=lambda part: -part.functions.shape[1])
            if part.functions.shape[1] > constants.DENSE_MODES
        ]
        gram: NDArray = np.empty((self.width, self.width), np.float32)
        tasks = [partial(_fill_narrow, narrow, wide)]
        tasks += [partial(_fill_wide, *pair) for pair in combinations_with_replacement(wide, 2)]
        run_tasks(
            lambda number: tasks[number](weights, gram), len(tasks), thread_count(len(tasks) * self.rows)
        )
        return gram


def _fill_narrow(narrow: list[_Part], wide: list[_Part], weights: Floats, gram: Floats) -> None:
    inner = np.r_[0, *(part.place for part in narrow)]
    own = np.zeros((len(inner), len(inner)))
    crossed = [np.zeros((len(part.functions), len(inner)), np.float32) for part in wide]
    for rows in chunks(np.arange(len(weights)), len(inner)):
        roots = np.sqrt(weights[rows])
        dense = _written_out(narrow, rows) * roots[:, None].astype(np.float32)
        own += dense.T @ dense
        for total, part in zip(crossed, wide, strict=True):
            nodes, shapes = _items(part)
            _add_rows(nodes[rows[0] :], shapes[rows[0] :], roots, dense, total)
    gram[np.ix_(inner, inner)] = own
    for total, (_, functions, place) in zip(crossed, wide, strict=True):
        gram[place, inner] = block = functions.T @ total
        gram[inner, place] = block.T


def _fill_wide(one: _Part, other: _Part, weights: Floats, gram: Floats) -> None:
    total = np.zeros((len(one.functions), len(other.functions)))
    _add_products(*_items(one), *_items(other), weights, total)
    block = one.functions.T @ (total.astype(np.float32) @ other.functions)
    gram[one.place, other.place], gram[other.place, one.place] = block, block.T


def _items(part: _Part) -> tuple[Ints, Floats]:
    """Each row's nodes and their weights, both [m, k]."""
    rows = part.nodal.shape[0]
    return part.nodal.indices.reshape(rows, -1), part.nodal.data.reshape(rows, -1)


def _written_out(parts: list[_Part], rows: Ints) -> Floats:
    total: NDArray = np.ones((len(rows), 1 + sum(part.functions.shape[1] for part in parts)), np.float32)
    first = 1
    for nodal, functions, _ in parts:
        total[:, first : (first := first + functions.shape[1])] = nodal[rows] @ functions
    return total


@kernel
def _add_rows(nodes: Ints, shapes: Floats, factors: Floats, rows: NDArray, total: NDArray) -> None:
    width = rows.shape[1]
    for row in range(len(rows)):
        for a in range(nodes.shape[1]):
            factor = np.float32(factors[row] * shapes[row, a])
            source, target = shift(address(rows), row * width), shift(address(total), nodes[row, a] * width)
            for column in range(width):
                target[column] += factor * source[column]


@kernel
def _add_products(
    nodes: Ints, shapes: Floats, other_nodes: Ints, other_shapes: Floats, weights: Floats, total: Floats
) -> None:
    width, other_width = nodes.shape[1], other_nodes.shape[1]
    for row in range(len(weights)):
        theirs = shift(address(other_nodes), row * other_width)
        their_shapes = shift(address(other_shapes), row * other_width)
        for a in range(row * width, (row + 1) * width):
            factor = weights[row] * address(shapes)[a]
            target = shift(address(total), address(nodes)[a] * total.shape[1])
            target[theirs[0]] += factor * their_shapes[0]
            target[theirs[1]] += factor * their_shapes[1]
            if other_width > 2:
                target[theirs[2]] += factor * their_shapes[2]
            if other_width > 3:
                target[theirs[3]] += factor * their_shapes[3]
