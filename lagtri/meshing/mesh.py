"""The mesh type."""

import math
from functools import cached_property
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import Floats, Ints, as_array, as_points, check_cell_count, check_fixed, frozen
from .._interrupts import stoppable_if
from .adjacency import find_neighbors
from .extent import bounding_box, check_span, precision_of
from .factors import Shapes, factorize, link_records

LONG_WORK = 100_000  # corners of cells, from which on building a mesh or its locator can take seconds
# By `id`. torch.compile 2.11 hands only numbers, not objects, to the code that builds a locator.
LIVING: "WeakValueDictionary[int, Mesh]" = WeakValueDictionary()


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
        dim, n_nodes, n_cells: d, n and t.
    """

    points: Floats
    simplices: Ints
    neighbors: Ints
    bounds: Floats
    dim: int
    n_nodes: int
    n_cells: int
    _records: Floats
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
            _records=records,
            _shapes=shapes,
        )
        LIVING[id(self)] = self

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

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Mesh is immutable: make a new one instead of setting {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self.points, self.simplices)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Mesh":
        return self

    def _repr_png_(self) -> bytes | None:
        """Jupyter's picture of the mesh. It is the one place where `meshing` reaches up to `viz`."""
        return import_module("lagtri.viz.report").thumbnail(self) if self.dim <= 3 else None

    def __repr__(self) -> str:
        return f"Mesh({self.dim}-D, {self.n_nodes:,} nodes, {self.n_cells:,} cells)"


def edge_lengths(points: Floats, edges: Ints) -> Floats:
    """The lengths [e] of edges [e, 2] between points [n, d]."""
    return np.linalg.norm(points[edges[:, 1]] - points[edges[:, 0]], axis=1)


def boundary_facets(mesh: Mesh) -> tuple[Ints, Ints]:
    """The cell [b] and the nodes [b, d] of each facet that has only one cell. Flat cells do not count."""
    corners = mesh.dim + 1
    owners, slots = np.divmod(np.flatnonzero(mesh.neighbors.ravel() < 0), corners)
    solid = ~mesh._shapes.flat[owners]
    owners, slots = owners[solid], slots[solid]
    return owners, mesh.simplices[owners[:, None], (slots[:, None] + np.arange(1, corners)) % corners]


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
