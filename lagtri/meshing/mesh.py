"""The mesh type."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._display import DRAWERS
from .._inputs import (
    Floats,
    Ints,
    as_array,
    as_float_array,
    as_points,
    as_size,
    check_cell_count,
    check_fixed,
    frozen,
)
from .._interrupts import LONG_WORK, stoppable_if
from ..kernels import arrays, cpu
from ..kernels.locator.build import Locator
from ..kernels.locator.cells import Cells
from ..kernels.locator.factors import Shapes, corner_gradients, factorize, link_records
from ..kernels.queries import check_shape
from .adjacency import find_neighbors
from .extent import bounding_box, check_span, precision_of
from .quadrature import MAX_ORDER, MAX_POINTS, rule_size, simplex_rule


class Mesh:
    """An immutable mesh of simplices in 1 to 6 dimensions. Node and cell numbers stay as given.

    Args:
        points: node coordinates [n, d], or [n] in one dimension.
        simplices: the nodes of each cell [t, d + 1], counted from 0, in either orientation.

    Attributes:
        points: [n, d] float64.
        simplices: [t, d + 1] int64.
        neighbors: [t, d + 1] int32, the cell across the facet opposite each corner, or -1.
        bounds: [2, d], the lowest and highest corner of the box round the cells.
        is_flat: [t], whether a cell has no volume beyond rounding. No point is ever placed in those.
        dim, n_nodes, n_cells: d, n and t.
    """

    points: Floats
    simplices: Ints
    neighbors: Ints
    bounds: Floats
    dim: int
    n_nodes: int
    n_cells: int
    is_flat: NDArray[np.bool_]
    locator: Locator
    _shapes: Shapes

    def __init__(self, points: ArrayLike, simplices: ArrayLike) -> None:
        check_fixed(points, "points")
        nodes = frozen(as_points(points, "points", item="node").copy())
        cells = frozen(_as_simplices(simplices, *nodes.shape))
        stoppable_if(cells.size > LONG_WORK, self._build)(nodes, cells, precision_of(points))

    def _build(self, nodes: Floats, cells: Ints, precision: float) -> None:
        used = np.zeros(len(nodes), dtype=bool)
        used[cells] = True
        spanning = nodes if used.all() else nodes[used]
        check_span(spanning, precision)
        bounds = frozen(np.array(bounding_box(spanning)))
        records, shapes = factorize(nodes, cells, bounds)
        if shapes.flat.all():
            raise ValueError("every cell is flat: none has any volume")
        neighbors = frozen(find_neighbors(cells, shapes))
        link_records(tuple(range(nodes.shape[1])), cells, neighbors, records)
        vars(self).update(
            points=nodes,
            simplices=cells,
            neighbors=neighbors,
            bounds=bounds,
            dim=nodes.shape[1],
            n_nodes=len(nodes),
            n_cells=len(cells),
            is_flat=frozen(shapes.flat),
            locator=Locator(Cells(nodes, cells, neighbors, bounds, records, shapes)),
            _shapes=shapes,
        )

    @cached_property
    def volumes(self) -> Floats:
        """Length, area or volume of each cell [t]."""
        return frozen(np.abs(self._shapes.determinant) / math.factorial(self.dim))

    @cached_property
    def edges(self) -> Ints:
        """Each edge once [e, 2], lower node first."""
        return stoppable_if(self.simplices.size > LONG_WORK, self._find_edges)()

    def _find_edges(self) -> Ints:
        first, second = (self.simplices[:, ends] for ends in np.triu_indices(self.dim + 1, 1))
        keys = np.sort(np.minimum(first, second) * self.n_nodes + np.maximum(first, second), axis=None)
        low, high = np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.n_nodes)
        return frozen(np.column_stack([low, high])[low < high])  # a flat cell may name a node twice

    @cached_property
    def boundary(self) -> Ints:
        """The facets [f, d] that have only one cell, facing outward: counterclockwise in 2-D."""
        return frozen(self.locator.cells.boundary()[1])

    def weight_gradients(self) -> Floats:
        """The gradient [t, d + 1, d] of each corner's weight in each cell, and 0 in flat cells."""
        return corner_gradients(self.locator.cells.records, self.simplices, self.is_flat)

    def locate(self, x: ArrayLike) -> tuple[Ints, Floats]:
        """The cell [...] of each point of x [..., d], and the weights [..., d + 1] of `simplices[cell]`.

        A point outside has cell -1 and NaN weights. Both are arrays: for tensors, use `LagEncoder.sparse`.
        """
        queries = as_float_array(x, "x")
        check_shape(queries.shape, self.dim)
        cells, index, weight = arrays.cells_and_pairs(self.locator, queries.reshape(-1, self.dim))
        arrays.sort_by_corner(self.simplices, cells, index, weight)
        return cells.reshape(queries.shape[:-1]), weight.reshape(*queries.shape[:-1], self.dim + 1)

    def quadrature(self, order: int) -> tuple[Floats, Floats]:
        """Points [q, d] and weights [q] that integrate polynomials up to that degree exactly in each cell.

        Each cell has (order // 2 + 1)^d points, which are inside it. They come cell by cell.
        """
        order = as_size(order, "order", 0, MAX_ORDER)
        if (count := self.n_cells * rule_size(self.dim, order)) > MAX_POINTS:
            raise ValueError(
                f"order {order} takes {count:,} points on this mesh, and the limit is {MAX_POINTS:,}"
            )
        corners, shares = simplex_rule(self.dim, order)
        points = points_in_cells(self, slice(None), corners)
        return points.reshape(-1, self.dim), np.outer(self.volumes, shares).ravel()

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Floats:
        """n random points [n, d], uniform over the mesh's region."""
        rng, n = np.random.default_rng(seed), as_size(n, "n", 0, MAX_POINTS)
        cells = rng.permutation(
            np.arange(self.n_cells).repeat(rng.multinomial(n, self.volumes / self.volumes.sum()))
        )
        weights = rng.standard_exponential((n, self.dim + 1))
        weights /= (weights @ np.ones(self.dim + 1))[:, None]
        points = cpu.blend(self.simplices.astype(np.int32).take(cells, axis=0), weights, self.points)
        return points.clip(*self.bounds, out=points)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Mesh is immutable: make a new one instead of setting {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self.points, self.simplices)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Mesh":
        return self

    def _repr_png_(self) -> bytes | None:
        return DRAWERS["mesh"](self) if self.dim <= 3 else None

    def __repr__(self) -> str:
        return f"Mesh({self.dim}-D, {self.n_nodes:,} nodes, {self.n_cells:,} cells)"


def edge_lengths(points: Floats, edges: Ints) -> Floats:
    """The lengths [e] of edges [e, 2] between points [n, d]."""
    return np.linalg.norm(points[edges[:, 1]] - points[edges[:, 0]], axis=1)


def points_in_cells(mesh: Mesh, cells: slice | Ints, weights: Floats) -> Floats:
    """The points [t, m, d] that weights [m, d + 1] make in each of some cells."""
    corners = mesh.points.take(mesh.simplices[cells], axis=0)
    spread = np.kron(weights[:, 1:], np.eye(mesh.dim)).T
    offsets = (corners[:, 1:] - corners[:, :1]).reshape(len(corners), -1) @ spread
    return corners[:, :1] + offsets.reshape(len(corners), len(weights), mesh.dim)


def check_mesh(mesh: Any) -> None:
    if not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a lagtri.Mesh, not {type(mesh).__name__}")


def _as_simplices(data: ArrayLike, n_nodes: int, dim: int) -> Ints:
    cells = as_array(data)
    if cells.ndim != 2 or cells.shape[1] != dim + 1 or len(cells) == 0:
        raise ValueError(
            f"simplices must have shape [t, {dim + 1}] with t > 0 for {dim}-D points, but has {cells.shape}"
        )
    if cells.dtype.kind not in "iu":
        raise TypeError(f"simplices must hold integers, but its dtype is {cells.dtype}")
    check_cell_count(len(cells), dim)
    if cells.min() < 0 or cells.max() >= n_nodes:
        cell = np.flatnonzero(((cells < 0) | (cells >= n_nodes)).any(axis=1))[0]
        one_based = cells.min() == 1 and cells.max() == n_nodes
        raise ValueError(
            f"node index out of range: cell {cell} is {cells[cell].tolist()}, but nodes are 0 to "
            f"{n_nodes - 1}" + (". The connectivity looks 1-based: subtract 1" if one_based else "")
        )
    return np.array(cells, dtype=np.int64, order="C")
