"""Meshes that remember how they were refined."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs import Floats, Ints, as_count, as_floats, frozen, is_tensor
from .._jit import kernel
from .mesh import Mesh


@kernel
def _generations(n_old: int, parents: Ints, generation: Ints) -> None:
    for step in range(len(parents)):
        generation[n_old + step] = 1 + max(generation[parents[step, 0]], generation[parents[step, 1]])


def fill_midpoints(values: Any, parents: Ints) -> Any:
    """Values [n, ...], an array or a tensor, followed by the mean of the two parents of each new node."""
    n_old = len(values)
    generation = np.zeros(n_old + len(parents), np.int32)
    _generations(n_old, frozen(parents), generation)
    order = np.argsort(generation, kind="stable")
    filled = values[np.minimum(np.arange(len(generation)), n_old - 1)]
    for nodes in np.split(order, np.bincount(generation).cumsum())[1:-1]:
        one, other = parents[nodes - n_old].T.astype(np.int64)
        filled[nodes] = (filled[one] + filled[other]) / 2
    return filled


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Every mesh on the way to a refined one. Each step adds one node, and keeps the numbers of the others.

    Attributes:
        points: all nodes [n, d], in the order of their making.
        parents: [steps, 2], the ends of the edge that each step bisected.
        cells: every cell that ever existed [c, d + 1].
        born, split: [c]; a cell is in the mesh of m nodes if born <= m < split.
    """

    points: Floats
    parents: Ints
    cells: Ints
    born: Ints
    split: Ints

    @property
    def sizes(self) -> range:
        """The node counts that `mesh_at` takes."""
        return range(len(self.points) - len(self.parents), len(self.points) + 1)

    def mesh_at(self, n_nodes: int) -> "RefinedMesh":
        """The mesh as it was when it had `n_nodes` nodes."""
        n_nodes = as_count(n_nodes, "n_nodes")
        if n_nodes not in self.sizes:
            raise ValueError(f"this history has {self.sizes[0]} to {self.sizes[-1]} nodes, not {n_nodes}")
        made = int(self.born.searchsorted(n_nodes, side="right"))
        steps = n_nodes - self.sizes[0]
        per_cell = (array[:made] for array in (self.cells, self.born, self.split))
        return RefinedMesh(History(self.points[:n_nodes], self.parents[:steps], *per_cell))

    def transfer(self, values: Any, basis: Any = None) -> Any:
        """Nodal values [m, ...] of an earlier mesh as those [n, ...] of the same function on the last.

        A tensor gives a tensor, and gradients flow back. For a higher degree, pass the earlier `basis`: the
        result is then for the basis of that degree on the last mesh.
        """
        if basis is not None and not isinstance(basis, Mesh):
            if not np.array_equal(basis.mesh.points, self.points[: basis.mesh.n_nodes]):
                raise ValueError("basis must be on an earlier mesh of this history")
            return basis.transfer_to_refined(values, self.mesh_at(len(self.points)))
        if not is_tensor(values):
            values = as_floats(values, "values")
        elif not values.is_floating_point():
            raise TypeError(f"values must have a floating dtype, but has {values.dtype}")
        if values.ndim == 0 or len(values) not in self.sizes:
            raise ValueError(
                f"values must have a row for each node of an earlier mesh, {self.sizes[0]} to "
                f"{self.sizes[-1]}, but has shape {tuple(values.shape)}"
            )
        return fill_midpoints(values, self.parents[len(values) - self.sizes[0] :])


class RefinedMesh(Mesh):
    """A Mesh with the `history` of its refinement."""

    history: History

    def __init__(self, history: History) -> None:
        super().__init__(history.points, history.cells[history.split > len(history.points)])
        for array in vars(history).values():
            frozen(array)
        vars(self)["history"] = history

    def __reduce__(self) -> tuple[Any, ...]:
        return RefinedMesh, (self.history,)
