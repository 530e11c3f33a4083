"""Meshes that remember how they were refined."""

from dataclasses import dataclass
from typing import Any

from .inputs import Floats, Ints, as_count, frozen
from .mesh import Mesh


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
